package e2e

import (
	"net/http"
	"strings"
	"testing"

	"switchboard/internal/people"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

func (p *Person) setPolicy(name, query, body string) Reply {
	p.s.T.Helper()
	return p.API(http.MethodPut, "/upstreams/"+name+"/policy"+query, body)
}

func TestSharedUpstreamIsForAdminsUntilOthersAreListed(t *testing.T) {
	w := newRelayWorld(t, Modern)
	other := w.Other()
	hidden := func(p *Person) {
		t.Helper()
		before := w.fake.seen.String()
		Equal(t, "the refusal", p.TryVend(`"tools":["fake_echo"]`).Want(http.StatusBadRequest).Body,
			strings.ReplaceAll(p.TryVend(`"tools":["none_echo"]`).Body, "none_", "fake_"))
		p.API(http.MethodGet, "/upstreams/fake/tools", "").Want(http.StatusNotFound)
		p.Open("/ui/upstreams/fake/connect").Want(http.StatusNotFound)
		Lacks(t, p.Open("/ui/upstreams").Text("main")+p.Open("/ui/vend").Text("main")+p.Open("/ui/vend/tools?name=x&ttl=1h&upstreams=fake").Text("main")+
			p.API(http.MethodGet, "/upstreams", "").Body, "fake")
		Equal(t, "requests to the upstream", w.fake.seen.String(), before)
	}
	hidden(w.owner)
	w.owner.Open("/ui/upstreams/fake").Want(http.StatusForbidden)
	w.owner.Post("/ui/upstreams/fake/policy", Form("people", "*")).Want(http.StatusForbidden)
	w.admin.setPolicy("fake", "", `{"people":["onwer@example.com"]}`).Want(http.StatusBadRequest, "nobody here has the email")
	w.admin.setPolicy("fake", "", `{"people":[" Owner@Example.com\r\n"]}`).Want(http.StatusOK)
	e := w.owner.VendTools("fake_echo")
	Lacks(t, w.owner.API(http.MethodGet, "/upstreams/fake", "").Want(http.StatusOK).Body, "setup")
	hidden(other)

	const challenge = `scope="endpoints:write upstreams:use"`
	for _, scope := range []people.Scope{people.EndpointsWrite, people.TodosRead} {
		narrow := w.owner.with(w.owner.NewAPIKey(scope))
		Contains(t, narrow.TryVend(`"tools":["fake_echo"]`).Want(http.StatusForbidden).Header.Get("WWW-Authenticate"), challenge)
		Contains(t, narrow.API(http.MethodPost, "/endpoints/"+e.Slug+"/rotate-key", "").Want(http.StatusForbidden).Header.Get("WWW-Authenticate"), challenge)
	}

	// A personal credential opens it to all, unless a shared one goes along.
	spec := upstream.Spec{URL: w.fake.URL + "/mcp", Token: &upstream.PastedToken{}, Headers: map[string]string{"X-Toolsets": "issues"}}
	w.admin.PutUpstream("own", spec).Want(http.StatusOK, `"credential":"personal"`)
	other.API(http.MethodGet, "/upstreams/own", "").Want(http.StatusOK)
	other.pressConnect("own", "token", "others-token").Want(http.StatusOK)
	spec.Headers["X-Api-Key"] = "ours"
	w.admin.PutUpstream("own", spec).Want(http.StatusConflict, `"disconnects":["other@example.com"]`)
	w.admin.Submit(w.admin.Open("/ui/upstreams/own"), "/policy", "people", w.admin.Email).Want(http.StatusConflict, "this disconnects 1 account", other.Email)
	other.API(http.MethodGet, "/upstreams/own", "").Want(http.StatusOK, `"connection":"connected"`)
	w.admin.API(http.MethodPut, "/upstreams/own?confirm=all", JSON(spec)).Want(http.StatusOK, `"credential":"personal+shared"`)
	other.API(http.MethodGet, "/upstreams/own", "").Want(http.StatusNotFound)
	Equal(t, "credentials that their owner cannot see", w.Count(`SELECT COUNT(*) FROM connections`), 0)
}

func TestTighteningShowsAndThenRevokes(t *testing.T) {
	w := newRelayWorld(t, Modern)
	w.admin.setPolicy("fake", "", `{"people":["*"]}`).Want(http.StatusOK)
	vend := func(p *Person, tool, ttl string) api.Endpoint {
		return Decode[api.Endpoint](p.TryVend(`"tools":["` + tool + `"],"ttl":"` + ttl + `"`).Want(http.StatusCreated))
	}
	within, long, writer, members := vend(w.admin, "fake_wait", "1h"), vend(w.admin, "fake_echo", "2h"), vend(w.admin, "fake_write", "1h"), vend(w.owner, "fake_echo", "1h")
	running := w.agentOf(within).inBackground("fake_wait")
	Receive(t, "the call", w.fake.started)

	const tighter = `{"tools":["fake_echo","FAKE_wait"],"max_lifetime":"60m"}`
	shown := Decode[api.Problem](w.admin.setPolicy("fake", "", tighter).WantProblem(http.StatusConflict, "confirmation_required", ""))
	Equal(t, "what it would revoke", shown.Revokes, []upstream.Excess{
		{Slug: long.Slug, Owner: w.admin.Email, Why: "an endpoint with tools of fake may last at most 1h"},
		{Slug: writer.Slug, Owner: w.admin.Email, Why: "fake_write is outside the tools that fake allows"},
		{Slug: members.Slug, Owner: w.owner.Email, Why: "owner@example.com may not use fake"},
	})
	w.agentOf(writer).Call("fake_write", "")
	unseen := w.admin.VendTools("fake_echo")
	again := Decode[api.Problem](w.admin.setPolicy("fake", "?confirm="+shown.Confirm, tighter).Want(http.StatusConflict, unseen.Slug))
	w.admin.setPolicy("fake", "?confirm="+again.Confirm, tighter).Want(http.StatusOK)
	for _, e := range []api.Endpoint{long, writer, members, unseen} {
		w.agentOf(e).IsRefused()
	}
	Equal(t, "cancellations of a call within the caps", len(w.fake.cancelled), 0)
	w.admin.TryVend(`"tools":["fake_echo"]`).Want(http.StatusBadRequest, `"field":"ttl"`, "at most 1h")
	w.admin.TryVend(`"tools":["fake_write"],"ttl":"1h"`).Want(http.StatusBadRequest, "fake offers fake_echo, fake_wait")

	page := w.admin.Submit(w.admin.Open("/ui/upstreams/fake"), "/remove").Want(http.StatusConflict, "this revokes 1 endpoint", within.Slug)
	w.agentOf(within).Works()
	w.admin.Submit(page, "/remove").Want(http.StatusOK, "removed")
	Receive(t, "the reply", running).Want(http.StatusUnauthorized)
}

func TestEditingKeepsASecretOnlyForItsOwnURL(t *testing.T) {
	w := newRelayWorld(t, Modern)
	e := w.admin.VendTools("fake_echo")
	spec := upstream.Spec{URL: w.fake.URL + "/mcp?key=query-secret", Headers: map[string]string{"X-Key": "header-secret"}}
	// What was agreed to with no credential does not silently gain one.
	w.admin.PutUpstream("fake", spec).Want(http.StatusConflict, e.Slug, "another credential")
	shown := w.admin.API(http.MethodPut, "/upstreams/fake?confirm=all", JSON(spec)).Want(http.StatusOK)
	Lacks(t, shown.Body, "-secret")

	page := w.admin.Open("/ui/upstreams/fake")
	form := Form("url", page.Find("[name=url]").AttrOr("value", ""), "headers", page.Text("[name=headers]")+"\r\n\r\nX-More: a: b\r\n")
	revision := func(page Reply) string { return page.Find("[name=revision]").AttrOr("value", "") }
	saved := w.admin.Post("/ui/upstreams/fake", With(form, "revision", revision(page))).Want(http.StatusOK, "saved")
	form.Set("revision", revision(saved))
	w.agentOf(w.admin.VendTools("fake_echo")).Call("fake_echo", "")
	Contains(t, w.fake.seen.String(), "POST /mcp?key=query-secret ", "X-Key: header-secret", "X-More: a: b")
	w.admin.Post("/ui/upstreams/fake", With(form, "url", "https://elsewhere.example/mcp")).Want(http.StatusBadRequest, "give the value of X-Key again")
	w.admin.Post("/ui/upstreams/fake", With(form, "url", "https://elsewhere.example/mcp?"+upstream.Mask)).Want(http.StatusBadRequest, "give its hidden part again")

	const pathKey = "k3y0123456789abcdefghijklmnop/123e4567-e89b-12d3-a456-426614174000/Ab-cd_ef0123456789abcdefgh=="
	spec = upstream.Spec{URL: w.fake.URL + "/" + pathKey + "/mcp", Token: &upstream.PastedToken{}}
	keyed := w.admin.PutUpstream("keyed", spec).Want(http.StatusOK, `"credential":"personal+shared"`)
	Lacks(t, keyed.Body+w.admin.Open("/ui/upstreams/keyed").Body, strings.Split(pathKey, "/")...)
	w.admin.PutUpstream("keyed", Decode[api.Upstream](keyed).Setup.Spec).Want(http.StatusOK)
	w.admin.pressConnect("keyed", "token", "a-token").Want(http.StatusOK)
	w.admin.API(http.MethodGet, "/upstreams/keyed/tools", "")
	Contains(t, w.fake.seen.String(), "POST /"+pathKey+"/mcp ")
	w.admin.Post("/ui/upstreams/keyed", Form("url", Decode[api.Upstream](keyed).Setup.Spec.URL, "step", "propose"))
	Lacks(t, w.fake.seen.String(), upstream.Mask, "%2A")
	w.admin.API(http.MethodDelete, "/upstreams/keyed", "").Want(http.StatusConflict, `"disconnects":["admin@example.com"]`)
}

func TestBadSpecIsRefusedWithItsCause(t *testing.T) {
	w := newRelayWorld(t, Modern)
	for body, want := range map[string]string{
		`{"command":"sh"}`:                  "only the upstreams file can start a program",
		`{}`:                                "give the server's URL",
		`{"url":"http://mcp.internal/mcp"}`: "--allow-private mcp.internal:80",
		`{"url":"https://me:pw@a.example"}`: "no user or fragment",
		`{"url":"https://a.example","headers":{"Host":"b"}}`:                       "sets the header Host itself",
		`{"url":"https://a.example","headers":{"X":"a\r\nY: b"}}`:                  "is not one line",
		`{"url":"https://a.example","headers":{"Authorization":"Bearer "}}`:        "is empty",
		`{"url":"https://a.example","token":{},"headers":{"authorization":"x y"}}`: "each person's own token",
		`{"url":"https://a.example","methods":["TRACE"]}`:                          "is not one of GET",
		`{"url":"https://a.example","methods":["GET"],"oauth":{"client_id":"x"}}`:  `"field":"authorization_endpoint"`,
	} {
		w.admin.API(http.MethodPut, "/upstreams/bad", body).Want(http.StatusBadRequest, want)
	}
	w.admin.API(http.MethodGet, "/upstreams/bad", "").Want(http.StatusNotFound)
	w.Restart("--allow-private", "mcp.internal:80")
	w.admin.API(http.MethodPut, "/upstreams/bad", `{"url":"http://mcp.internal/mcp"}`).Want(http.StatusOK)
}

func TestUpstreamsFormsUndoNoChangeThatTheyDidNotShow(t *testing.T) {
	w := newRelayWorld(t, Modern)
	w.admin.setPolicy("fake", "", `{"people":["*"]}`).Want(http.StatusOK)
	stale := w.admin.Open("/ui/upstreams/fake")
	w.admin.setPolicy("fake", "", `{"people":["admin@example.com"]}`).Want(http.StatusOK)
	// The form that comes back has what was typed, and so hides what is stored.
	retyped := w.admin.Submit(stale, "/upstreams/fake", "url", w.fake.spec().URL).Want(http.StatusConflict, "look at it again", "open it as it is now")
	w.admin.Submit(retyped, "/upstreams/fake", "url", w.fake.spec().URL).Want(http.StatusConflict, "look at it again")
	Lacks(t, stale.Body, "open it as it is now")
	refused := w.admin.Submit(stale, "/policy", "people", "*", "max_lifetime", "1h").Want(http.StatusConflict, "look at it again")
	w.owner.API(http.MethodGet, "/upstreams", "").Want(http.StatusOK, `"items":[]`)
	w.admin.Submit(refused, "/policy", "people", "*", "max_lifetime", "1h").Want(http.StatusOK, "saved")

	w.admin.PutUpstream("api", upstream.Spec{URL: "https://api.example.com", Methods: []string{"GET"}, OAuth: &upstream.OAuth{
		AuthorizationEndpoint: "https://id.example.com/a", TokenEndpoint: "https://id.example.com/t", ClientID: "id", ClientSecret: "secret", AuthMethod: upstream.SecretAuth,
	}}).Want(http.StatusOK)
	Equal(t, "what the form would send", w.admin.Open("/ui/upstreams/api").Find("[name=token_endpoint_auth_method][checked]").AttrOr("value", ""), upstream.SecretAuth)
}
