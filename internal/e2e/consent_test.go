package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"switchboard/authz/client"
	"switchboard/vend"
)

func TestConsentBulletsCoverExactlyTheCallableTools(t *testing.T) {
	w := newWorld(t)
	// Written out here, so that a slip in the verb table cannot agree with itself.
	const read, push = "read todos on ci", "add todos to ci"
	bullets := map[string][]string{
		"read":                     {read},
		"push":                     {push},
		"read,push":                {read, push},
		"claim":                    {"claim under a lease on ci"},
		"claim,complete":           {"claim & complete under a lease on ci"},
		"read,claim":               {read, "claim under a lease"},
		"read,claim,complete":      {read, "claim & complete under a lease"},
		"claim,push":               {"claim under a lease", push},
		"claim,complete,push":      {"claim & complete under a lease", push},
		"read,claim,push":          {read, "claim under a lease", push},
		"read,claim,complete,push": {read, "claim & complete under a lease", push},
	}
	toolsOf := map[string][]string{
		"read": {"list_todos", "get_todo", "get_payload"}, "claim": {"claim", "claim_next", "heartbeat", "release", "get_payload"},
		"complete": {"complete", "fail"}, "add": {"push_todo"},
	}
	everyTool := w.DialKey(Older, w.endpoint.URL, w.endpoint.Key).ToolNames()
	c := w.Register()

	for set := range 1 << len(vend.Verbs) {
		var verbs []string
		for i, rule := range vend.Verbs {
			if set&(1<<i) != 0 {
				verbs = append(verbs, string(rule.Verb))
			}
		}
		name := strings.Join(verbs, ",")
		if bullets[name] == nil {
			w.owner.API(http.MethodPost, "/endpoints", `{"name":"bot","queues":["ci"],"verbs":["`+name+`"]}`).Want(http.StatusBadRequest, `"field":"verbs"`)
			continue
		}
		e := w.owner.Vend("ci", name)
		page := w.owner.Open(c.Begin(e.URL).URL())
		Equal(t, name+": the bullets", page.Texts(".promise"), bullets[name])
		Equal(t, name+": the wizard's review", w.owner.Open("/ui/vend/review?name=bot&queues=ci&ttl=1h&verbs="+name).Texts(".bullets li"), page.Texts(".bullets li"))
		Equal(t, name+": says that claiming shows content", strings.Contains(page.Text(".bullets"), "claiming shows a todo's content"), slices.Contains(verbs, "claim"))

		var promised []string
		for word := range strings.FieldsSeq(page.Text(".promise")) {
			promised = append(promised, toolsOf[word]...)
		}
		Equal(t, name+": the tools under the bullets", sorted(page.Texts(".bullets code")), sorted(promised))
		token := c.Connect(w.owner, e.URL).Access
		for _, era := range Eras {
			callable := slices.DeleteFunc(slices.Clone(everyTool), func(tool string) bool {
				return strings.Contains(w.Agent(e.URL, token).In(era).Try(tool, "").Error, "unknown tool")
			})
			Equal(t, name+": the callable tools", callable, sorted(promised))
			Equal(t, name+": the listed tools", w.DialKey(era, e.URL, token).ToolNames(), callable)
		}
	}
}

func TestOnlyTheOwnerCanConsent(t *testing.T) {
	w := newWorld(t)
	admin, c := w.Admin(), w.Register()
	ended := w.owner.Vend("ci", "read")
	w.owner.Revoke(ended)

	pages := map[string]bool{}
	for _, mount := range []string{w.endpoint.URL, ended.URL, w.URL + "/mcp/never-12345678"} {
		page := admin.Open(c.Begin(mount, "state", "same").URL()).Want(http.StatusNotFound, "no such endpoint")
		back := page.Find(`a[href^="`+Callback+`"]`).AttrOr("href", "")
		Contains(t, back, "error=invalid_target", "state=same", "iss=")
		pages[page.Text("body")+back] = true
	}
	Equal(t, "different pages", len(pages), 1)
	w.owner.Open(c.Begin(ended.URL).URL()).Want(http.StatusNotFound, "has ended", "revoked", time.Now().UTC().Format("2006-01"))

	own := admin.Vend("ci", "read")
	picker := admin.Open(c.Begin("").URL()).Want(http.StatusOK, own.URL)
	Lacks(t, picker.Body, w.endpoint.Slug)
	admin.Submit(picker, "/consent", "decision", "approve", "endpoint", w.endpoint.Slug).Want(http.StatusNotFound)
	Equal(t, "grants", w.Count(`SELECT COUNT(*) FROM grants`), 0)
}

func TestPickerIsOfferedOnlyWhenNoEndpointIsNamed(t *testing.T) {
	w := newWorld(t)
	second, c := w.owner.Vend("inbox", "push"), w.Register()
	for _, resource := range []string{"", w.URL, w.URL + "/"} {
		flow := c.Begin(resource)
		page := w.owner.Open(flow.URL()).Want(http.StatusOK, "add todos to inbox", "read todos on github · ci")
		page = w.owner.Submit(page, "/consent", "decision", "approve").Want(http.StatusBadRequest, "choose the endpoint")
		code := w.owner.Submit(page, "/consent", "decision", "approve", "endpoint", second.Slug).Location().Query().Get("code")
		token := flow.Exchange(code).Tokens().Access
		w.Agent(second.URL, token).Works()
		w.as(token).IsRefused()
	}

	// With one named, the form cannot pick another.
	flow := c.Begin(w.endpoint.URL)
	code := w.owner.Submit(w.owner.Open(flow.URL()), "/consent", "decision", "approve", "endpoint", second.Slug).Location().Query().Get("code")
	w.as(flow.Exchange(code).Tokens().Access).Works()
}

func TestOneFormMakesAtMostOneGrant(t *testing.T) {
	w := newWorld(t)
	flow := w.Register().Begin(w.endpoint.URL)
	w.owner.Open(flow.URL())
	page := w.owner.Open(flow.URL())
	Equal(t, "what fetching stored", w.Count(`SELECT (SELECT COUNT(*) FROM grants) + (SELECT COUNT(*) FROM consent_forms)`), 0)

	approve := func() Reply { return w.owner.Submit(page, "/consent", "decision", "approve") }
	first, second := approve().Location().Query().Get("code"), approve().Location().Query().Get("code")
	flow.Exchange(first).WantError(http.StatusBadRequest, "invalid_grant")
	tokens := flow.Exchange(second).Tokens()

	approve().Want(http.StatusConflict, "already answered")
	w.owner.Submit(page, "/consent", "decision", "deny").Want(http.StatusConflict, "already answered")
	w.as(tokens.Access).Works()
	Equal(t, "grants", w.Count(`SELECT COUNT(*) FROM grants`), 1)

	w.owner.Submit(w.owner.Open("/ui/endpoints"), "/disconnect").Want(http.StatusOK, "disconnected")
	approve().Want(http.StatusConflict, "already answered")
}

func TestDenyWithdrawsAnUnspentCode(t *testing.T) {
	w := newWorld(t)
	flow := w.Register().Begin(w.endpoint.URL)
	page := w.owner.Open(flow.URL())
	code := w.owner.Submit(page, "/consent", "decision", "approve").Location().Query().Get("code")
	w.owner.Submit(page, "/consent", "decision", "deny").Location()
	flow.Exchange(code).WantError(http.StatusBadRequest, "invalid_grant")
}

func TestConsentFormIsBoundToItsSessionRequestAndTime(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		flow := w.Register().Begin(w.endpoint.URL)
		page := w.owner.Open(flow.URL())
		answer := Form("decision", "approve", "form", page.Find("[name=form]").AttrOr("value", ""))

		elsewhere := w.Browser()
		elsewhere.SignIn(elsewhere.Open("/ui/login"), w.owner.Email)
		elsewhere.Submit(page, "/consent", "decision", "approve").Want(http.StatusConflict)
		for _, swap := range [][]string{
			{"client_id", w.Register().ID}, {"redirect_uri", "http://127.0.0.1:2/callback"}, {"state", "other"},
			{"code_challenge", strings.Repeat("A", 43)}, {"resource", w.owner.Vend("ci", "read").URL},
		} {
			w.owner.Post("/ui/consent?"+With(flow.Params, swap...).Encode(), answer).Want(http.StatusConflict)
		}
		w.owner.Post("/ui/consent?"+flow.Params.Encode(), Form("decision", "approve")).Want(http.StatusConflict)
		w.owner.Submit(page, "/consent").Want(http.StatusBadRequest)
		Equal(t, "grants", w.Count(`SELECT COUNT(*) FROM grants`), 0)

		time.Sleep(30*time.Minute - time.Second)
		w.owner.Post("/ui/consent?"+flow.Params.Encode(), answer).Location()
		time.Sleep(time.Second)
		w.owner.Post("/ui/consent?"+flow.Params.Encode(), answer).Want(http.StatusConflict, "too old")
	})
}

func TestConsentIsAskedEveryTime(t *testing.T) {
	w := newWorld(t)
	c, _ := w.connect()
	w.owner.Open(c.Begin(w.endpoint.URL, "prompt", "none").URL()).Want(http.StatusOK, "wants to connect")
}

func TestStateComesBackByteForByte(t *testing.T) {
	w := newWorld(t)
	c := w.Register()
	for _, state := range []string{"x", "a b+c&d=e;f%25#\"<>/é\x00\xff\r\n", strings.Repeat("{é}", 2048)} {
		browser := w.Browser() // signed out, so that it takes the detour
		consent := browser.SignIn(browser.Open(c.Begin(w.endpoint.URL, "state", state).URL()), w.owner.Email)
		back := browser.Submit(consent, "/consent", "decision", "approve").Location().Query()
		Equal(t, "the response", []string{back.Get("state"), back.Get("iss")}, []string{state, w.URL})
	}
	Equal(t, "a bare semicolon", w.owner.Approve(c.Begin(w.endpoint.URL, "state", "").URL()+"&state=a;b").Query().Get("state"), "a;b")
}

func TestNoStateAndForeignScopesStillGetACode(t *testing.T) {
	w := newWorld(t)
	flow := w.Register().Begin(w.endpoint.URL, "state", "", "scope", "openid email profile", "response_mode", "query",
		"audience", "https://other.example", "request_uri", "http://127.0.0.1:1/never-fetched")
	back := w.owner.Approve(flow.URL()).Query()
	Equal(t, "has a state", back.Has("state"), false)
	Equal(t, "the scope", flow.Exchange(back.Get("code")).Tokens().Scope, "mcp")
}

func TestAuthorizeErrorsNeverMakeAnOpenRedirector(t *testing.T) {
	w := newWorld(t)
	for _, redirect := range []string{Callback, "cursor://anysphere.cursor-mcp/oauth/callback"} {
		back := w.Get(w.Register(redirect).Begin(w.endpoint.URL, "code_challenge", "").URL()).Location()
		Contains(t, back.String(), redirect+"?", "error=invalid_request")
	}
	stranger := w.Register("https://evil.example/cb")
	page := w.Get(stranger.Begin(w.endpoint.URL, "code_challenge", "").URL()).Want(http.StatusBadRequest, "PKCE", "tell the app at evil.example")
	Contains(t, page.Find(`a[href^="https://evil.example/cb?"]`).AttrOr("href", ""), "error=invalid_request", "iss=")

	for _, unverified := range [][]string{{"client_id", "nobody"}, {"client_id", ""}, {"redirect_uri", "http://localhost/other"}} {
		page := w.Get(w.Register().Begin(w.endpoint.URL, unverified...).URL())
		Contains(t, page.Header.Get("Content-Type"), "text/html")
		Lacks(t, page.Header.Get("Location")+page.Body, "127.0.0.1:1", "localhost/other")
	}
	w.Get(stranger.Begin(w.endpoint.URL).URL()+"&redirect_uri=https://other.example/").Want(http.StatusBadRequest, "given twice")
}

func TestClientsNameStaysTextAndIsMarkedAsItsOwnChoice(t *testing.T) {
	w := newWorld(t)
	c := w.RegisterAs(`{"client_name":"<img src=x onerror=alert(1)>\u202e\u001b[2J","logo_uri":"https://evil.example/logo.png","redirect_uris":["https://evil.example/cb"]}`)
	consent := w.owner.Open(c.Begin(w.endpoint.URL).URL()).Want(http.StatusOK, "unverified", "chose this name itself")
	Equal(t, "the destination", consent.Text(".destination strong"), "evil.example")
	c.Connect(w.owner, w.endpoint.URL)
	for _, page := range []Reply{consent, w.owner.Open("/ui/endpoints"), w.Admin().Open("/ui/clients")} {
		page.Want(http.StatusOK, `<img src=x onerror=alert(1)>\u202e\x1b[2J`)
		Lacks(t, page.Body, "<img", "logo.png", "\u202e", "\x1b")
	}
}

func TestPromotionAddsNoScopeToAPageThatDidNotShowIt(t *testing.T) {
	w := newWorld(t)
	flow := w.KnownClient(client.CLI, "", "http://127.0.0.1:2/callback").Begin(w.URL+"/api", "scope", "todos:read admin")
	page := w.owner.Open(flow.URL()).Want(http.StatusOK)
	w.Admin().API(http.MethodPatch, "/people/"+w.owner.Email, `{"admin":true}`).Want(http.StatusNoContent)
	w.owner.Submit(page, "/consent", "decision", "approve").Want(http.StatusConflict, "start again")
	Contains(t, flow.Exchange(flow.Code(w.owner)).Want(http.StatusOK).Body, "admin")
}
