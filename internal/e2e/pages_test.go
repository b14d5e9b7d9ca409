package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"switchboard/web/api"
)

func TestWizardMarksTheFieldAndKeepsWhatWasTyped(t *testing.T) {
	w := newWorld(t)
	good := Form("name", "bot", "queues", "ci", "verbs", "read", "ttl", "custom", "custom_ttl", "90m")
	for _, c := range []struct {
		field, want string
		changes     []string
	}{
		{"name", "give a name", []string{"name", ""}},
		{"name", "not a name", []string{"name", `"><b>`}},
		{"queues", "has a space", []string{"queues", "code review"}},
		{"queues", "at least one", []string{"queues", " , "}},
		{"verbs", "complete needs claim", []string{"verbs", "complete"}},
		{"ttl", "choose a lifetime", []string{"ttl", "", "custom_ttl", ""}},
		{"ttl", "not a duration", []string{"custom_ttl", "90"}},
		{"ttl", "at least 1s", []string{"custom_ttl", "0"}},
	} {
		form := With(good, c.changes...)
		for _, page := range []Reply{w.owner.Open("/ui/vend/review?" + form.Encode()), w.owner.Post("/ui/endpoints", form)} {
			Contains(t, page.Want(http.StatusBadRequest).Text("#"+c.field+"-help.wrong"), c.want)
			for _, name := range []string{"name", "queues", "custom_ttl"} {
				Equal(t, name, page.Find("[name="+name+"]").AttrOr("value", ""), form.Get(name))
			}
		}
	}
	Equal(t, "endpoints", w.Count(`SELECT COUNT(*) FROM endpoints`), 1)
	Equal(t, "preselected lifetimes", w.owner.Open("/ui/vend").Find("[name=ttl][checked]").Length(), 0)
}

func TestWizardResultHasSetUpForEachClient(t *testing.T) {
	w := newWorld(t)
	page := w.owner.Submit(w.owner.Open("/ui/vend/review?name=My.Bot&queues=ci&verbs=read&ttl=7d"), "/endpoints").Want(http.StatusOK, "OAuth only", "ends in 6d 23h")
	Lacks(t, page.Body, "sbk_", "rotate key")
	mount := page.Text(".endpoint pre")
	Equal(t, "the clients", page.Texts(".snippet summary"), []string{"Claude Code", "Claude Desktop", "VS Code", "Cursor", "Codex"})
	for _, snippet := range page.Texts(".snippet pre") {
		Contains(t, snippet, mount, "my-bot")
	}
	Contains(t, page.Texts(".snippet")[1], "mcp-remote", "cloud")
	w.owner.Post(page.URL.Path+"/rotate-key", nil).Want(http.StatusConflict, "OAuth only")
}

func TestAPIVendsAsPeopleType(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		vend := func(body string) Reply { return w.owner.API(http.MethodPost, "/endpoints", body) }
		e := Decode[api.Endpoint](vend(`{"name":" PR 123 ","queues":["CI, github ","ci"],"verbs":["Complete","claim"],"ttl":" 2 W"}`).Want(http.StatusCreated))
		Equal(t, "the endpoint", JSON([]any{e.Name, e.Queues, e.Verbs, time.Until(*e.ExpiresAt).String(), e.URL}),
			`["pr-123",["ci","github"],["claim","complete"],"336h0m0s","`+w.URL+`/mcp/`+e.Slug+`"]`)
		Lacks(t, w.owner.API(http.MethodGet, "/endpoints/"+e.Slug, "").Want(http.StatusOK, e.URL).Body, "sbk_")

		const rest = `"name":"bot","queues":["ci"],"verbs":["read"]`
		vend(`{`+rest+`}`).Want(http.StatusCreated, `"expires_at":null`, `"key":"sbk_`)
		Lacks(t, vend(`{`+rest+`,"key":false}`).Want(http.StatusCreated).Body, "sbk_")
		for body, want := range map[string]string{
			`{` + rest + `,"ttl":""}`:           `"field":"ttl"`,
			`{` + rest + `,"ttl":3600}`:         `"field":"ttl"`,
			`{` + rest + `,"tll":"1h"}`:         `"field":"tll"`,
			`{"name":"bot","verbs":["read"]}`:   "queues",
			`{` + rest:                          "JSON",
			strings.Repeat("[", 20_000) + "]]]": "nested more than",
		} {
			problem := vend(body).Want(http.StatusBadRequest, `"code":"validation_error"`, want)
			Equal(t, "the type", problem.Header.Get("Content-Type"), "application/problem+json")
		}
		Equal(t, "endpoints", w.Count(`SELECT COUNT(*) FROM endpoints`), 4)
	})
}

func TestQueuePageAddsATodoAndKeepsItsTextText(t *testing.T) {
	w := newWorld(t)
	page := w.owner.Open("/ui/queues/ci")
	rejected := w.owner.Submit(page, "/queues/ci", "title", " ", "payload", "do not lose me").Want(http.StatusBadRequest, "say in a line")
	Equal(t, "the payload", rejected.Text("textarea"), "do not lose me")

	const markup = `<script>alert(1)</script>`
	added := w.owner.Submit(page, "/queues/ci", "title", markup, "payload", markup+"\r\nline two").Want(http.StatusOK, markup, "pending 1")
	todo := w.agent().Call("claim_next", "").Todo
	Equal(t, "the payload", decode[string](t, todo.Payload), markup+"\nline two")
	Lacks(t, added.Body+w.owner.Open("/ui/todos/"+todo.ID).Want(http.StatusOK, markup, "claimed by "+w.endpoint.Slug).Body, "<script>alert")

	w.owner.Submit(page, "/queues/ci", "title", "json", "payload", " {\"a\": 1}\r\n")
	Equal(t, "a JSON payload", string(w.agent().Call("claim_next", "").Todo.Payload), `{"a":1}`)
}

func TestEndpointsArePagedAndFiltered(t *testing.T) {
	w := newWorld(t)
	for range 25 {
		w.owner.Vend("ci", "read")
	}
	first := w.owner.Open("/ui/endpoints")
	Lacks(t, first.Body, w.endpoint.Slug)
	w.owner.Open(first.Find(".pager a").AttrOr("href", "")).Want(http.StatusOK, w.endpoint.Slug)
	Equal(t, "matches", w.owner.Open("/ui/endpoints?q=+"+strings.ToUpper(w.endpoint.Slug)).Find("article").Length(), 1)
	Equal(t, "matches of a wildcard", w.owner.Open("/ui/endpoints?q=%25").Find("article").Length(), 0)
}

func TestPageOfARefusedFormLinksToItselfAndNotToWhereThatWasPosted(t *testing.T) {
	w := newWorld(t)
	admin := w.Admin()
	hook := "/ui/webhooks/" + admin.Webhook("ci", "github", "").ID
	for _, c := range []struct{ page, act, field string }{
		{"/ui/account", "password", "password"}, {"/ui/people", "invite", "email"}, {"/ui/settings", "keys", "name"},
		{"/ui/queues/ci", "needs", "needs"}, {hook, "filter", "events"}, {hook, "rotate-secret", "overlap"},
	} {
		refused := admin.Post(c.page+"/"+c.act, Form(c.field, "?")).Want(http.StatusBadRequest)
		Equal(t, "what the script fetches after "+c.act, refused.Find("main").AttrOr("data-page", ""), c.page)
		Equal(t, "where a filter leads after "+c.act, refused.Find("form.filter").AttrOr("action", c.page), c.page)
		Equal(t, "links to "+c.act, refused.Find(`a[href*="/`+c.act+`"]`).Length(), 0)
	}
}

func TestTemplatesToolCanBeUntickedWhileItsUpstreamIsDown(t *testing.T) {
	w := newRelayWorld(t, Modern)
	w.admin.template(`"tools":["fake_echo","fake_write"],"people":["*"]`)
	w.fake.stop()
	const answers = "/ui/vend/tools?name=team&ttl=1h&people=*&upstreams=fake&tools=fake_echo&tools=fake_write&template="
	for step, want := range map[string][]int{"edit": {2, 0}, "new": {0, 2}} {
		page := w.admin.Open(answers + step).Want(http.StatusOK)
		Equal(t, "ticked and hidden tools in "+step, []int{page.Find("[name=tools][checked]").Length(), page.Find("[name=tools][type=hidden]").Length()}, want)
	}
}
