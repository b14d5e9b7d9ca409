package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestChallengeTellsNothingOfTheSlug(t *testing.T) {
	w := newWorld(t)
	revoked := w.owner.Vend("ci", "read")
	w.owner.Revoke(revoked)
	answers := map[string]bool{}
	for _, slug := range []string{w.endpoint.Slug, revoked.Slug, "never-12345678"} {
		anonymous := w.Agent(w.URL+"/mcp/"+slug, "").List().Want(http.StatusUnauthorized)
		Lacks(t, anonymous.Header.Get("WWW-Authenticate"), "error=")
		wrong := w.Agent(w.URL+"/mcp/"+slug, revoked.Key).IsRefused()
		metadata := w.Get("/.well-known/oauth-protected-resource/mcp/"+slug).Want(http.StatusOK, `"resource":"`+w.URL+"/mcp/"+slug+`"`)
		all := anonymous.Header.Get("WWW-Authenticate") + anonymous.Body + wrong.Header.Get("WWW-Authenticate") + wrong.Body + metadata.Body
		answers[strings.ReplaceAll(all, slug, "SLUG")] = true
	}
	Equal(t, "different answers", len(answers), 1)
}

func TestOnlyAKeyOrAnAccessTokenOpensAMount(t *testing.T) {
	w := newWorld(t)
	_, tokens := w.connect()
	code := w.Register().Begin(w.endpoint.URL).Code(w.owner)
	last := len(tokens.Access) - 1
	for _, credential := range []string{
		tokens.Refresh, "sba_" + tokens.Refresh[4:], code, w.owner.APIKey, tokens.Access[:last], tokens.Access[:last] + "z",
		tokens.Access[:30] + strings.Repeat("0", 32), w.endpoint.Key[:30] + strings.Repeat("0", 32),
	} {
		w.as(credential).IsRefused()
	}
	w.Agent(w.endpoint.URL+"?access_token="+tokens.Access, "").List().Want(http.StatusUnauthorized)
	w.as("").List("Authorization", "bearer  "+tokens.Access).Want(http.StatusOK)
	w.API(tokens.Access, http.MethodGet, "/endpoints/"+w.endpoint.Slug, "").Want(http.StatusUnauthorized)
	w.API(w.endpoint.Key, http.MethodGet, "/endpoints/"+w.endpoint.Slug, "").Want(http.StatusUnauthorized)
}

func TestTokenResponse(t *testing.T) {
	w := newWorld(t)
	flow := w.Register().Begin(w.endpoint.URL)
	reply := flow.Exchange(flow.Code(w.owner))
	tokens := reply.Tokens()
	Equal(t, "the response", []string{tokens.Access[:4], tokens.Refresh[:4], tokens.Type, tokens.Scope, reply.Header.Get("Cache-Control")},
		[]string{"sba_", "sbr_", "Bearer", "mcp", "no-store"})
}

func TestDenialIsAccessDeniedWithStateAndIss(t *testing.T) {
	w := newWorld(t)
	flow := w.Register("https://app.example/cb?keep=a%20b").Begin(w.endpoint.URL)
	page := w.owner.Open(flow.URL())
	back := w.owner.Submit(page, "/consent", "decision", "deny").Location()
	Contains(t, back.String(), "https://app.example/cb?keep=a%20b&")
	q := back.Query()
	Equal(t, "the response", []string{q.Get("error"), q.Get("state"), q.Get("iss"), q.Get("code")}, []string{"access_denied", flow.Params.Get("state"), w.URL, ""})

	w.owner.Submit(page, "/consent", "decision", "deny").Location() // a double click
	w.owner.Submit(page, "/consent", "decision", "approve").Want(http.StatusConflict, "already answered")
	Equal(t, "grants", w.Count(`SELECT COUNT(*) FROM grants`), 0)
	Equal(t, "audited denials", len(w.trail("grant.denied")), 1)
}

func TestPKCEIsCheckedBeforeAnyoneIsAsked(t *testing.T) {
	w := newWorld(t)
	c := w.Register()
	for name, changes := range map[string][]string{
		"no challenge": {"code_challenge", ""},
		"plain":        {"code_challenge_method", "plain"},
		"no method":    {"code_challenge_method", ""},
		"too short":    {"code_challenge", "abc"},
	} {
		q := w.Get(c.Begin(w.endpoint.URL, changes...).URL()).Location().Query()
		Equal(t, name, []string{q.Get("error"), q.Get("iss")}, []string{"invalid_request", w.URL})
	}
	Equal(t, "the implicit flow", w.Get(c.Begin(w.endpoint.URL, "response_type", "token").URL()).Location().Query().Get("error"), "unsupported_response_type")
	Equal(t, "the control", w.Get(c.Begin(w.endpoint.URL).URL()).Location().Path, "/ui/consent")
}

func TestCodeIsBoundAndAWrongTryDoesNotSpoilIt(t *testing.T) {
	w := newWorld(t)
	flow := w.Register().Begin(w.endpoint.URL)
	code := flow.Code(w.owner)
	for _, wrong := range [][]string{
		{"code_verifier", strings.Repeat("a", 43)},
		{"code_verifier", ""},
		{"code_verifier", flow.Params.Get("code_challenge")},
		{"redirect_uri", "http://127.0.0.1:2/callback"},
		{"code", code[:30] + strings.Repeat("0", 32)},
	} {
		flow.Exchange(code, wrong...).WantError(http.StatusBadRequest, "invalid_grant")
	}
	thief := w.Register().Begin(w.endpoint.URL)
	thief.Exchange(code, "code_verifier", flow.Verifier).WantError(http.StatusBadRequest, "invalid_grant")

	tokens := flow.Exchange(code, "redirect_uri", "", "resource", "").Tokens()
	flow.Exchange(code[:30]+strings.Repeat("0", 32)).WantError(http.StatusBadRequest, "invalid_grant")
	w.as(tokens.Access).Works() // a part of the code is no replay
}

func TestCodeExpires(t *testing.T) {
	inTime(t, func(_ *testing.T, w world) {
		prompt, late := w.Register().Begin(w.endpoint.URL), w.Register().Begin(w.endpoint.URL)
		promptCode, lateCode := prompt.Code(w.owner), late.Code(w.owner)
		time.Sleep(5*time.Minute - time.Second)
		tokens := prompt.Exchange(promptCode).Tokens()
		time.Sleep(time.Second)
		late.Exchange(lateCode).WantError(http.StatusBadRequest, "invalid_grant")

		time.Sleep(30 * time.Minute)
		w.as(tokens.Access).Works()
		prompt.Exchange(promptCode).WantError(http.StatusBadRequest, "invalid_grant")
		w.as(tokens.Access).IsRefused() // a replay is one however late it comes
	})
}

func TestReplayedCodeEndsItsGrant(t *testing.T) {
	w := newWorld(t)
	c, bystander := w.connect()
	flow := c.Begin(w.endpoint.URL)
	code := flow.Code(w.owner)
	tokens := c.Refresh(flow.Exchange(code).Tokens().Refresh).Tokens()
	stream := w.as(tokens.Access).Listen("ci")

	// Whoever has only seen the code cannot end anything with it.
	flow.Exchange(code, "code_verifier", c.Begin("").Verifier).WantError(http.StatusBadRequest, "invalid_grant")
	w.Register().Begin("").Exchange(code, "code_verifier", flow.Verifier).WantError(http.StatusBadRequest, "invalid_grant")
	w.as(tokens.Access).Works()

	Must(w.DB().Exec(`UPDATE grants SET code_expires_at = 1`))(t) // however late it comes
	flow.Exchange(code).WantError(http.StatusBadRequest, "invalid_grant")

	w.agent().WaitEnd(stream)
	w.as(tokens.Access).IsRefused()
	c.Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
	w.as(bystander.Access).Works() // the same client's other grant
	Equal(t, "audited replays", len(w.trail("grant.code_replayed")), 1)
}

func TestTokensEndNoLaterThanTheirEndpoint(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		w.endpoint = w.owner.VendFor("80m", "ci", "read")
		c, first := w.connect()
		Equal(t, "the first token's lifetime", first.ExpiresIn, 3600)
		time.Sleep(time.Hour)
		w.as(first.Access).IsRefused()
		second := c.Refresh(first.Refresh).Tokens()
		Equal(t, "the second token's lifetime", second.ExpiresIn, 20*60)
		time.Sleep(20 * time.Minute)
		w.as(second.Access).IsRefused()
		c.Refresh(second.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
	})
}

func TestClientRevokesItsOwnGrantOnly(t *testing.T) {
	w := newWorld(t)
	for _, pick := range []func(Tokens) string{func(t Tokens) string { return t.Access }, func(t Tokens) string { return t.Refresh }} {
		c, tokens := w.connect()
		stream := w.as(tokens.Access).Listen("ci")
		w.Register().Post("/oauth/revoke", Form("token", pick(tokens))).WantError(http.StatusBadRequest, "unauthorized_client")
		w.KnownClient("nobody", "", "").Post("/oauth/revoke", Form("token", pick(tokens))).WantError(http.StatusUnauthorized, "invalid_client")
		c.Post("/oauth/revoke", Form("token", "unknown")).Want(http.StatusOK)
		c.Post("/oauth/revoke", Form("token_type_hint", "access_token")).WantError(http.StatusBadRequest, "invalid_request")
		w.as(tokens.Access).Works()

		c.Post("/oauth/revoke", Form("token", pick(tokens), "token_type_hint", "access_token")).Want(http.StatusOK)
		w.agent().WaitEnd(stream)
		w.as(tokens.Access).IsRefused()
		c.Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
		c.Post("/oauth/revoke", Form("token", pick(tokens))).Want(http.StatusOK)
	}
}

func TestTokenEndpointNamesWhatIsWrong(t *testing.T) {
	w := newWorld(t)
	c, tokens := w.connect()
	c.Refresh(tokens.Refresh, "grant_type", "client_credentials").WantError(http.StatusBadRequest, "unsupported_grant_type")
	c.Refresh(tokens.Refresh, "grant_type", "").WantError(http.StatusBadRequest, "invalid_request").Want(http.StatusBadRequest, "grant_type")
	c.Refresh("").WantError(http.StatusBadRequest, "invalid_request").Want(http.StatusBadRequest, "refresh_token")
	c.Refresh(tokens.Access).WantError(http.StatusBadRequest, "invalid_grant")
	w.Register().Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
	w.KnownClient("nobody", "", "").Refresh(tokens.Refresh).WantError(http.StatusUnauthorized, "invalid_client")
	w.Do(http.MethodPost, "/oauth/token", `{"grant_type":"refresh_token"}`, "Content-Type", "application/json").Want(http.StatusBadRequest, "x-www-form-urlencoded")
	w.Do(http.MethodPost, "/oauth/token", "grant_type=refresh_token&refresh_token=a&refresh_token=b", formHeaders...).Want(http.StatusBadRequest, "given twice")
	w.Get("/oauth/token").Want(http.StatusMethodNotAllowed)
	tokens = c.Refresh(tokens.Refresh, "scope", "openid email").Tokens()
	nameless := w.KnownClient("", "", "")
	nameless.Refresh(tokens.Access).WantError(http.StatusBadRequest, "invalid_grant")
	w.as(nameless.Refresh(tokens.Refresh).Tokens().Access).Works()
	Equal(t, "no response_type", w.owner.Open(c.Begin(w.endpoint.URL, "response_type", "").URL()).Location().Query().Get("error"), "invalid_request")
}

func TestClientSecretIsRequiredAndMayComeEitherWay(t *testing.T) {
	w := newWorld(t)
	for _, method := range []string{"client_secret_post", "client_secret_basic"} {
		c := w.RegisterAs(`{"redirect_uris":["` + Callback + `"],"token_endpoint_auth_method":"` + method + `"}`)
		Equal(t, "the method", c.Method, method)
		tokens := c.Connect(w.owner, w.endpoint.URL)
		for _, secret := range []string{"", "wrong", c.Secret + "x"} {
			impostor := *c
			impostor.Secret = secret
			refused := impostor.Refresh(tokens.Refresh).WantError(http.StatusUnauthorized, "invalid_client")
			Equal(t, "a Basic challenge", refused.Header.Get("WWW-Authenticate") != "", method == "client_secret_basic")
		}
		w.KnownClient("", "", "").Refresh(tokens.Refresh).WantError(http.StatusUnauthorized, "invalid_client")
		if method == "client_secret_basic" {
			c.Refresh(tokens.Refresh, "client_id", "another").WantError(http.StatusBadRequest, "invalid_request")
			tokens = c.Refresh(tokens.Refresh, "client_id", c.ID).Tokens()
		}
		for _, c.Method = range []string{"client_secret_post", "client_secret_basic"} {
			tokens = c.Refresh(tokens.Refresh).Tokens()
		}
	}
}

func TestDatabaseFaultIs503AndCostsNoToken(t *testing.T) {
	w := newWorld(t)
	c, tokens := w.connect()
	flow := c.Begin(w.endpoint.URL)
	code := flow.Code(w.owner)
	db := w.DB()
	unavailable := func(reply Reply) {
		t.Helper()
		Lacks(t, reply.Want(http.StatusServiceUnavailable).Body, "invalid_", "SELECT", "INSERT", "table")
		Equal(t, "Retry-After", reply.Header.Get("Retry-After"), "2")
		Equal(t, "the challenge", reply.Header.Get("WWW-Authenticate"), "")
	}
	// The client's lookup, the token's, and the last write of each act.
	for _, table := range []string{"clients", "grants", "audit"} {
		Must(db.Exec(`ALTER TABLE ` + table + ` RENAME TO broken`))(t)
		unavailable(c.Refresh(tokens.Refresh))
		unavailable(flow.Exchange(code))
		unavailable(c.Post("/oauth/revoke", Form("token", tokens.Refresh)))
		if table == "grants" {
			unavailable(w.as(tokens.Access).List())
		} else {
			unavailable(w.Registration(`{"redirect_uris":["` + Callback + `"]}`))
		}
		Must(db.Exec(`ALTER TABLE broken RENAME TO ` + table))(t)
	}
	w.as(c.Refresh(tokens.Refresh).Tokens().Access).Works()
	w.as(flow.Exchange(code).Tokens().Access).Works()
}
