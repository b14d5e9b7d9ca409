package e2e

import (
	"net/http"
	"testing"

	"switchboard/internal/upstream"
	"switchboard/web/api"
)

func TestBrowserSecondSwitchboardAsAnOAuthUpstream(t *testing.T) {
	b, near, far := newTab(t), StartBinary(t), populate(StartBinary(t))
	far.owner.Push("ci", "a todo on the far side")
	admin := near.Admin()
	b.open(near.URL + "/ui/add-upstream")
	b.signIn(admin.Email)
	b.see("how it is reached")
	b.fill("name", "far")
	b.fill("url", far.endpoint.URL)
	b.click(`[name="auth"][value="oauth"]`)
	b.click(".propose")
	b.see("has not been asked anything")
	b.click(".propose")
	b.see("these are the issuer's endpoints")
	b.shoot("upstream-proposed")
	b.click(".spec .primary")
	b.see("saved")

	b.open(near.URL + "/ui/vend")
	b.fill("name", "relay")
	b.click(`[name="upstreams"]`)
	b.click(`[name="ttl"][value="1h"]`)
	b.click(`[name="credential"][value="key"]`)
	b.click("main .primary")
	b.see("far is not connected")
	b.shoot("tools-unconnected")
	b.click("fieldset .primary")
	b.see("sent only to")
	b.shoot("connect")
	b.click(".primary")
	b.signIn(far.owner.Email)
	approve := func() {
		b.see("Switchboard wants to connect")
		b.click(`[value="approve"]`)
		b.see("far is connected")
	}
	approve()
	b.click(`[name="tools"][value="far_list_todos"]`)
	b.shoot("tools")
	b.click(".actions .primary")
	b.see("use 1 tool of far")
	b.click(".actions .primary")
	b.see("shown only this once")
	agent := near.Agent(b.eval(`document.querySelector(".endpoint pre").textContent`), b.eval(`document.querySelector(".once pre").textContent`))
	Equal(t, "the far todo", agent.Call("far_list_todos", "").Todos[0].Title, "a todo on the far side")
	Contains(t, agent.Try("far_claim_next", "").Error, "unknown tool")

	grant := Decode[api.Page[api.Grant]](far.owner.API(http.MethodGet, "/grants", "")).Items[0]
	far.owner.API(http.MethodDelete, "/grants/"+grant.ID, "").Want(http.StatusNoContent)
	agent = agent.In(Modern)
	Contains(t, agent.Try("far_list_todos", "").Error, "far no longer accepts its credential")
	agent.Declares = urlMode
	ask := asking(agent.Post("far_list_todos", ""))
	b.open(ask.InputRequests["credential"].Params.URL)
	b.click(".primary")
	approve()
	Equal(t, "todos after the retry", len(agent.retry("far_list_todos", "", ask.RequestState, "accept").Result().Todos), 1)
}

func TestBrowserWizardKeepsTicksOnTheWayBackAndThroughConnecting(t *testing.T) {
	b, fake, own := newTab(t), newFakeServer(t, Modern), newFakeServer(t, Modern)
	own.setGate(func(w http.ResponseWriter, r *http.Request, _ string) (refused bool) {
		if refused = r.Header.Get("Authorization") == ""; refused {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return refused
	})
	w := Start(t)
	admin := w.Admin()
	admin.PutUpstream("fake", fake.spec()).Want(http.StatusOK)
	admin.PutUpstream("drive", upstream.Spec{URL: "https://drive.example.com/v3", Methods: []string{"GET"}, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	admin.PutUpstream("own", upstream.Spec{URL: own.spec().URL, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	b.open(w.URL + "/ui/vend/tools?name=bot&ttl=1h&upstreams=fake&upstreams=own&upstreams=drive&tools=own_echo&tools=drive_get")
	b.signIn(admin.Email)
	b.see("own is not connected")
	b.click(`[value="fake_echo"]`)
	b.click(".actions .button")
	b.see("vend an endpoint")
	b.click(".actions .primary")
	b.see("own is not connected")
	b.click(`[value="fake_write"]`)
	b.click(`[name="connect"][value="own"]`)
	b.see("sent only to")
	b.fill("token", "pasted-token\n")
	b.see("own is connected")
	Equal(t, "ticked", b.eval(`[...document.querySelectorAll("[name=tools]:checked")].map((box) => box.value).sort()`), "drive_get,fake_echo,fake_write,own_echo")
	b.fill("paths.drive", "/files\n")
	b.see("is this what you mean?")
}
