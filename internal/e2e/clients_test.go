package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestRegistrationRefusesBadRedirects(t *testing.T) {
	w := newWorld(t)
	for _, redirect := range []string{"http://127.evil.example/cb", "javascript:alert(1)", "https://*.example.com/cb", "https://app.example/cb#x"} {
		refused := w.Registration(`{"redirect_uris":["`+Callback+`","`+redirect+`"]}`).WantError(http.StatusBadRequest, "invalid_redirect_uri")
		Equal(t, "the type", refused.Header.Get("Content-Type"), "application/json")
	}
	w.Registration(`{"client_name":"none"}`).WantError(http.StatusBadRequest, "invalid_redirect_uri")
	w.Registration(`{"redirect_uris":"`+Callback+`"}`).WantError(http.StatusBadRequest, "invalid_redirect_uri")
	w.Registration(`{"redirect_uris":["`+Callback+`"],"grant_types":["implicit"]}`).WantError(http.StatusBadRequest, "invalid_client_metadata")
	w.Registration(`redirect_uris=x`).WantError(http.StatusBadRequest, "invalid_client_metadata")
	Equal(t, "clients", w.clients(), 0)
}

func TestRegistrationRepliesWithEffectiveValuesOnly(t *testing.T) {
	w := newWorld(t)
	fields := func(more string) []string {
		reply := w.Registration(`{"redirect_uris":["`+Callback+`"],"client_id":"mine","jwks":{"keys":[]},"contacts":7,"grant_types":["authorization_code","x"]`+more+`}`).
			Want(http.StatusCreated, `"grant_types":["authorization_code","refresh_token"]`)
		Lacks(t, reply.Body, "null", `""`, `"mine"`)
		return slices.Sorted(maps.Keys(Decode[map[string]json.RawMessage](reply)))
	}
	Equal(t, "a public client's", fields(`,"token_endpoint_auth_method":"none"`),
		[]string{"client_id", "client_id_issued_at", "grant_types", "redirect_uris", "response_types", "token_endpoint_auth_method"})
	Contains(t, strings.Join(fields(""), " "), "client_secret client_secret_expires_at")
	Equal(t, "the audit trail", w.trail("client.registered"), []string{"client | self-registered | 2"})
}

func TestOnlyALoopbackPortMayDifferAndTheCodeIsBoundToIt(t *testing.T) {
	w := newWorld(t)
	c := w.Register("http://localhost/callback", "https://app.example/cb")
	for _, asked := range []string{"http://127.0.0.1:54321/callback", "http://localhost:54321/other", "http://x@localhost/callback", "https://app.example:8443/cb", ""} {
		w.owner.Open(c.Begin(w.endpoint.URL, "redirect_uri", asked).URL()).Want(http.StatusBadRequest, "redirect_uri")
	}
	flow := c.Begin(w.endpoint.URL, "redirect_uri", "http://localhost:54321/callback")
	code := flow.Code(w.owner)
	flow.Exchange(code, "redirect_uri", "http://localhost/callback").WantError(http.StatusBadRequest, "invalid_grant")
	flow.Exchange(code).Tokens()

	bare := w.Register("http://127.0.0.1:33418/").Begin(w.endpoint.URL, "redirect_uri", "http://127.0.0.1:5000")
	bare.Exchange(bare.Code(w.owner), "redirect_uri", "http://127.0.0.1:5000/").Tokens()
}

func TestAdminPreRegistersAClientWhenRegistrationIsOff(t *testing.T) {
	w := newWorld(t, "--no-registration", "--allow-redirect-hosts", "claude.ai")
	Lacks(t, w.Get("/.well-known/oauth-authorization-server").Body, "registration_endpoint")
	w.Registration(publicClient("x", claudeCallback)).Want(http.StatusForbidden, "ask an admin")

	admin := w.Admin()
	page := admin.Open("/ui/clients").Want(http.StatusOK, "self-registration is off")
	w.owner.Open("/ui/clients").Want(http.StatusForbidden, "only an admin")
	w.owner.Submit(page, "/clients", "name", "Mine", "redirect_uris", Callback).Want(http.StatusForbidden)
	rejected := admin.Submit(page, "/clients", "name", "Portal", "redirect_uris", "http://portal.example/cb").Want(http.StatusBadRequest, "plain http")
	Equal(t, "what was typed", rejected.Text("textarea"), "http://portal.example/cb")

	shown := admin.Submit(page, "/clients", "name", "Portal", "redirect_uris", " https://portal.example/cb \r\n"+Callback+"\r\n").Texts(".once pre")
	Lacks(t, admin.Open("/ui/clients").Want(http.StatusOK, "Portal", "by "+admin.Email, "last used never").Body, shown[1])
	c := w.KnownClient(shown[0], shown[1], "https://portal.example/cb")
	w.owner.Open(c.Begin(w.endpoint.URL).URL()).Want(http.StatusOK, "registered by an admin")
	tokens := c.Connect(w.owner, w.endpoint.URL)
	w.KnownClient(c.ID, "", "").Refresh(tokens.Refresh).WantError(http.StatusUnauthorized, "invalid_client")
	Equal(t, "an error goes straight back", w.Get(c.Begin(w.endpoint.URL, "code_challenge", "").URL()).Location().Host, "portal.example")
	Lacks(t, admin.Open("/ui/clients").Texts("article")[0], "never")

	admin.Submit(page, "/clients", "name", "Übersetzer", "redirect_uris", Callback).Want(http.StatusOK)
	Contains(t, admin.Open("/ui/clients?q=übersetzeR").Text("article"), "Übersetzer")
}

func TestBlockingAClientEndsAllItsGrantsAtOnce(t *testing.T) {
	w := newWorld(t)
	admin := w.Admin()
	_, bystander := w.connect()
	c, tokens := w.connect()
	theirs := admin.Vend("ci", "read")
	adminTokens := c.Connect(admin, theirs.URL)
	stream, unanswered := w.as(tokens.Access).Listen("ci"), w.owner.Open(c.Begin(w.endpoint.URL).URL())

	page := admin.Open("/ui/clients?q="+c.ID).Want(http.StatusOK, "Test Client", Callback, "by 127.0.0.1")
	w.owner.Submit(page, "/block").Want(http.StatusForbidden)
	w.as(tokens.Access).Works()
	admin.Submit(page, "/block").Want(http.StatusOK, "blocked")

	w.agent().WaitEnd(stream)
	w.as(tokens.Access).IsRefused()
	w.Agent(theirs.URL, adminTokens.Access).IsRefused()
	c.Refresh(tokens.Refresh).Want(http.StatusUnauthorized, "invalid_client", "blocked")
	w.owner.Submit(unanswered, "/consent", "decision", "approve").Want(http.StatusForbidden, "blocked")
	w.as(bystander.Access).Works()

	admin.Submit(page, "/block", "blocked", "false").Want(http.StatusOK, "unblocked")
	c.Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
	w.as(c.Connect(w.owner, w.endpoint.URL).Access).Works()
	Equal(t, "audit entries", []int{len(w.trail("client.blocked")), len(w.trail("grant.ended")), len(w.trail("client.unblocked"))}, []int{1, 2, 1})
}

func TestRedirectHostsCanBeLimited(t *testing.T) {
	w := newWorld(t)
	earlier := w.Register("https://evil.example/cb")
	w.Restart("--allow-redirect-hosts", "Claude.ai, cursor:", "--pin-client-document", writeFile(t, claudeCodeDocument))

	w.Register(claudeCallback).Connect(w.owner, w.endpoint.URL)
	Equal(t, "what is kept of Cursor's", w.RegisterAs(cursorRegistration).Redirects, []string{"cursor://anysphere.cursor-mcp/oauth/callback"})
	for _, redirect := range []string{"https://claude.ai.evil.example/cb", "https://sub.claude.ai/cb", "evil://claude.ai/cb", Callback} {
		w.Registration(publicClient("x", redirect)).WantError(http.StatusBadRequest, "invalid_redirect_uri")
	}
	for _, c := range []*Client{earlier, w.KnownClient(claudeCodeID, "", "http://localhost:1/callback")} {
		w.owner.Open(c.Begin(w.endpoint.URL).URL()).Want(http.StatusBadRequest, "--allow-redirect-hosts")
	}
	w.Registration(publicClient("x", Callback)).Want(http.StatusBadRequest, "can add localhost to")
	for redirect, spellings := range map[string][]string{
		Callback:                           {"localhost", "localhost:6274", "127.0.0.1", "::1", "[::1]:80", "http://localhost/cb"},
		claudeCallback:                     {"https://claude.ai", claudeCallback, "CLAUDE.AI:443", "claude.ai/"},
		"cursor://anysphere.cursor-mcp/cb": {"cursor://", "cursor://anysphere.cursor-mcp"},
	} {
		for _, spelling := range spellings {
			w.Restart("--allow-redirect-hosts", spelling)
			w.Register(redirect)
			w.Registration(publicClient("x", "https://evil.example/cb")).Want(http.StatusBadRequest, "can add evil.example to")
		}
	}
}

func TestConnectedClientShowsHowFarItGot(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		shown := func() string { return w.owner.Open("/ui/endpoints").Text(".grant") }
		flow := w.Register().Begin(w.endpoint.URL)
		code := flow.Code(w.owner)
		Contains(t, shown(), "✓ approved", "○ token issued", "○ first call")

		tokens := flow.Exchange(code).Tokens()
		Lacks(t, shown(), "never used")
		time.Sleep(time.Minute)
		Contains(t, shown(), "token issued, never used", "CDN or firewall")

		w.as(tokens.Access).Works()
		time.Sleep(time.Minute)
		w.as(tokens.Access).Works()
		Contains(t, shown(), "connected", "✓ first call 1m ago", "✓ last call 0s ago")
		Lacks(t, shown(), "firewall", "refused")

		w.Register().Begin(w.endpoint.URL).Code(w.owner)
		time.Sleep(5 * time.Minute)
		Contains(t, shown(), "approved, no token", "never exchanged")
	})
}

func TestDiagnosisGuessesNoCauseWhenItKnowsOne(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		newest := func() string { return w.owner.Open("/ui/endpoints").Texts(".grant")[0] }
		_, tokens := w.connect()
		w.as(tokens.Access).List("Origin", "https://app.example").Want(http.StatusForbidden)
		time.Sleep(time.Minute)
		Contains(t, newest(), "--allow-origins", "at 127.0.0.1:1")
		Lacks(t, newest(), "firewall")
		w.as(tokens.Access).List("Mcp-Protocol-Version", "1999-01-01").Want(http.StatusBadRequest)
		Contains(t, newest(), "not valid MCP")

		flow := w.Register().Begin(w.endpoint.URL)
		flow.Exchange(flow.Code(w.owner), "code_verifier", strings.Repeat("a", 43))
		time.Sleep(10 * time.Minute)
		Contains(t, newest(), "PKCE")
		Lacks(t, newest(), "not listening")
	})
}

func TestRepeatedScopeAndSlugInCapitalsAreNoReasonToFail(t *testing.T) {
	w := newWorld(t)
	shouted := w.URL + "/mcp/" + strings.ToUpper(w.endpoint.Slug)
	flow := w.Register().Begin(shouted)
	flow.Params["scope"] = []string{"a", "b"}
	tokens := flow.Exchange(flow.Code(w.owner)).Tokens()
	Equal(t, "the scope", tokens.Scope, "mcp")
	w.Agent(shouted, tokens.Access).Works()
}

func TestLastRefusalIsInPlainWordsAndRepeatsShareALine(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		last := func(words string) {
			t.Helper()
			Contains(t, w.owner.Open("/ui/endpoints").Texts(".grant")[0], "last refused 0s ago", words)
		}
		c := w.RegisterAs(`{"redirect_uris":["` + Callback + `"]}`)
		flow := c.Begin(w.endpoint.URL)
		code := flow.Code(w.owner)
		flow.Exchange(code, "code_verifier", strings.Repeat("a", 43))
		last("PKCE verifier")
		flow.Exchange(code, "redirect_uri", "http://127.0.0.1:2/callback")
		last("another redirect URI")
		flow.Exchange(code, "resource", w.URL+"/mcp/other")
		last("a token to another URL")
		tokens := flow.Exchange(code).Tokens()
		w.KnownClient(c.ID, "wrong", "").Refresh(tokens.Refresh)
		last("wrong client secret")
		w.as(tokens.Access).List("Mcp-Session-Id", "junk")
		last("session id")
		for range 20 {
			time.Sleep(2 * time.Second) // quicker ones are not noted
			w.Agent(w.URL+"/mcp/other", tokens.Access).IsRefused()
		}
		last("at another URL")
		for range 11 {
			w.as(tokens.Access).List()
		}
		last("rate limit")
		Equal(t, "audit lines", len(w.trail("request.refused")), 7)
		Contains(t, w.trail("request.refused")[5], "at another URL", "| 20")

		time.Sleep(time.Hour)
		w.as(tokens.Access).IsRefused()
		last("expired credential")
		late := c.Begin(w.endpoint.URL)
		code = late.Code(w.owner)
		time.Sleep(5 * time.Minute)
		late.Exchange(code)
		last("too late")
	}, "--limit-calls", "5")
}
