package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"switchboard/internal/upstream"
	"switchboard/web/api"
)

func TestGrantAtAnUpstreamHasPKCEStateAndResource(t *testing.T) {
	w := newOAuthWorld(t)
	before := time.Now()
	asked := w.owner.Post("/ui/upstreams/fake/connect?redirect_uri=https://evil.example", Form("redirect_uri", "https://evil.example"), "X-Forwarded-Host", "evil.example").Location()
	q, resource, redirect := asked.Query(), w.fake.URL+"/mcp", w.URL+"/ui/upstreams/fake/callback"
	Equal(t, "the request", With(q, "state", "", "code_challenge", ""), Form("client_id", "registered", "response_type", "code", "scope", "read",
		"code_challenge_method", "S256", "resource", resource, "redirect_uri", redirect))
	Equal(t, "a state with 160 random bits", len(q.Get("state")), len("sbo_")+26+32)
	Lacks(t, w.owner.pressConnect("fake").Location().String(), q.Get("state"), q.Get("code_challenge"))
	Equal(t, "attempts that last ten minutes", w.Count(`SELECT COUNT(*) FROM trips WHERE expires_at BETWEEN $1 AND $2`,
		before.Add(10*time.Minute).UnixMilli(), time.Now().Add(10*time.Minute).UnixMilli()), 2)

	w.owner.Open(w.Get(asked.String()).Location().String()).Want(http.StatusOK, "fake is connected", "✓ connected")
	agent := w.agentOf(w.owner.VendTools("fake_echo"))
	w.provider.kill("access")
	agent.Call("fake_echo", "")
	requests := w.provider.state().tokenRequests
	Equal(t, "the exchange", With(requests[0], "code", "", "code_verifier", ""),
		Form("grant_type", "authorization_code", "redirect_uri", redirect, "resource", resource, "basic", "registered:upsecret-client"))
	Equal(t, "the refresh", requests[1], Form("grant_type", "refresh_token", "refresh_token", "upsecret-refresh-1", "resource", resource, "basic", "registered:upsecret-client"))
}

func TestBadCallbackCausesNoTokenRequest(t *testing.T) {
	w := newOAuthWorld(t)
	w.admin.PutUpstream("twin", w.spec()).Want(http.StatusOK)
	changed := func(pairs ...string) func(*url.URL) Reply {
		return func(back *url.URL) Reply {
			return w.owner.Open(w.URL + back.Path + "?" + With(back.Query(), pairs...).Encode())
		}
	}
	for _, c := range []struct {
		name, want string
		spends     bool
		arrive     func(back *url.URL) Reply
	}{
		{"no state", "no attempt", false, changed("state", "")},
		{"unknown state", "no attempt", false, changed("state", "sbo_"+strings.Repeat("0", 58))},
		{"wrong iss", "another issuer", true, changed("iss", w.provider.URL+"/")},
		{"missing iss", "does not name its issuer", true, changed("iss", "")},
		{"an error from another issuer", "another issuer", true, changed("iss", "https://evil.example", "error", "access_denied")},
		{"denied", "access_denied", true, changed("code", "", "error", "access_denied")},
		{"two issuers", "repeats a parameter", true, func(back *url.URL) Reply { return w.owner.Open(back.String() + "&iss=x") }},
		{"another person", "someone else began", true, func(back *url.URL) Reply { return w.admin.Open(back.String()) }},
		{"nobody", "sign in", false, func(back *url.URL) Reply { return w.Browser().Open(back.String()) }},
		{"another upstream's redirect", "another upstream", true, func(back *url.URL) Reply { return w.owner.Open(strings.Replace(back.String(), "/fake/", "/twin/", 1)) }},
		{"expired state", "no attempt", true, func(back *url.URL) Reply {
			Must(w.DB().Exec(`UPDATE trips SET expires_at = $1`, time.Now().UnixMilli()))(t)
			return w.owner.Open(back.String())
		}},
	} {
		t.Log(c.name)
		w.Restart() // which forgets the limit on attempts
		back, before := w.owner.authorizeAt("fake"), w.tokenRequests()
		Contains(t, c.arrive(back).Text("body"), c.want)
		Equal(t, "token requests", w.tokenRequests(), before)
		Equal(t, "connections", w.Count(`SELECT COUNT(*) FROM connections`), 0)
		if !c.spends { // the control, and then its replay
			w.owner.Open(back.String()).Want(http.StatusOK, "fake is connected")
			w.owner.API(http.MethodDelete, "/upstreams/fake/connection", "").Want(http.StatusNoContent)
			before++
		}
		w.owner.Open(back.String()).Want(http.StatusBadRequest, "no attempt")
		Equal(t, "token requests after the replay", w.tokenRequests(), before)
	}
	Contains(t, strings.Join(w.trail("connector.refused"), "\n"), "admin@example.com | fake: someone else began")
}

func TestMetadataCanRefuseAGrantAndNeverRedirectOne(t *testing.T) {
	w := newOAuthWorld(t)
	stranger := newProvider(t, newFakeServer(t, Modern))
	good := w.provider.state()
	for want, bend := range map[string]func(*providerState){
		"describes another resource": func(s *providerState) { s.resource.Resource += "/other" },
		"does not name the issuer":   func(s *providerState) { s.resource.Issuers = []string{stranger.URL, w.provider.URL + "/tenant"} },
		"calls itself":               func(s *providerState) { s.metadata.Issuer += "/" },
		"does not list PKCE":         func(s *providerState) { s.metadata.ChallengeMethods = []string{"plain"} },
		"authorization_endpoint is":  func(s *providerState) { s.metadata.AuthorizationEndpoint = stranger.URL + "/authorize" },
		"token_endpoint is":          func(s *providerState) { s.metadata.TokenEndpoint = stranger.URL + "/token" },
		"publishes no":               func(s *providerState) { s.challenge = w.fake.URL + "/.well-known/none" },
	} {
		w.Restart()
		back := w.owner.authorizeAt("fake")
		w.provider.set(bend)
		w.owner.Open(back.String()).Want(http.StatusUnprocessableEntity, want)
		w.owner.pressConnect("fake").Want(http.StatusUnprocessableEntity, want)
		w.admin.PutUpstream("second", w.spec()).WantProblem(http.StatusUnprocessableEntity, "connection_auth_metadata_mismatch", "")
		w.provider.set(func(s *providerState) {
			s.resource, s.metadata, s.challenge = good.resource, good.metadata, good.challenge
		})
	}
	for _, bend := range []func(*upstream.OAuth){func(o *upstream.OAuth) { o.Issuer = "" }, func(o *upstream.OAuth) { o.PKCE = "unsupported" }} {
		spec := w.spec()
		bend(spec.OAuth)
		w.admin.PutUpstream("second", spec).WantProblem(http.StatusUnprocessableEntity, "connection_auth_metadata_mismatch", "")
	}
	w.provider.set(func(s *providerState) { s.metadata.RegistrationEndpoint = stranger.URL + "/register" })
	w.owner.pressConnect("fake").Want(http.StatusConflict, "no registration on its own host")
	Equal(t, "token requests", w.tokenRequests(), 0)

	// The controls: a challenge that points elsewhere is ignored, and an empty path equals /.
	w.provider.set(func(s *providerState) {
		s.metadata, s.challenge, s.resource.Issuers = good.metadata, stranger.URL+"/resource", []string{stranger.URL, w.provider.URL + "/"}
	})
	w.owner.connectTo("fake")
	Equal(t, "requests to an issuer that was not configured", stranger.state().requests, 0)
}

func TestAMismatchShowsNoKeyFromTheURL(t *testing.T) {
	const key = "k3y0123456789abcdefghijklmnop"
	w := newOAuthWorld(t)
	spec := w.spec()
	spec.URL = w.fake.URL + "/" + key + "/mcp"
	for want, resource := range map[string]string{"describes another resource": spec.URL + "/other", "does not name the issuer": spec.URL} {
		w.provider.set(func(s *providerState) { s.resource.Resource, s.resource.Issuers = resource, []string{spec.URL} })
		Lacks(t, w.admin.PutUpstream("keyed", spec).Want(http.StatusUnprocessableEntity, want).Body, key)
	}
}

func TestVerifiedMetadataIsPinned(t *testing.T) {
	w := newOAuthWorld(t)
	w.provider.set(func(s *providerState) { s.metadata.SendsIss = false })
	w.Restart()
	back := w.owner.authorizeAt("fake")
	w.owner.Open(w.URL+back.Path+"?"+With(back.Query(), "iss", "").Encode()).Want(http.StatusBadRequest, "does not name its issuer")

	w.admin.PutUpstream("fake", w.spec()).Want(http.StatusOK) // an admin adopts it
	back = w.owner.authorizeAt("fake")
	w.owner.Open(w.URL+back.Path+"?"+With(back.Query(), "iss", "").Encode()).Want(http.StatusOK, "fake is connected")

	slashed := w.spec()
	slashed.URL += "/"
	w.admin.PutUpstream("fake", slashed).Want(http.StatusOK)
	w.provider.set(func(s *providerState) { s.resource.Resource += "/" })
	w.owner.pressConnect("fake").Want(http.StatusUnprocessableEntity, "was verified as the resource")
}

func TestFileUpstreamWithNoIssuerLoadsAndGrantsNothing(t *testing.T) {
	w := newOAuthWorld(t)
	w.Restart("--upstreams", writeFile(t, `{"mcpServers":{"bare":{"url":"`+w.fake.URL+`/mcp","oauth":{"clientId":"x"}},"whole":`+JSON(w.spec())+`}}`))
	Eventually(t, "the verification at the start", func() bool {
		return w.Count(`SELECT COUNT(*) FROM upstreams WHERE name = 'whole' AND verified IS NOT NULL`) == 1
	})
	before := w.provider.state().requests
	w.owner.pressConnect("bare").Want(http.StatusUnprocessableEntity, "needs an issuer")
	Equal(t, "requests to the issuer", w.provider.state().requests, before)
	w.owner.connectTo("whole")
}

func TestSetUpFormProposesOneStepAtATime(t *testing.T) {
	w := newRelayWorld(t, Modern)
	p := newProvider(t, w.fake)
	value := func(page Reply, name string) string { return page.Find(`[name=`+name+`]`).AttrOr("value", "") }
	form := Form("name", "Tracker", "url", w.fake.URL+"/mcp", "auth", "oauth", "step", "propose")
	first := w.admin.Post("/ui/add-upstream", form).Want(http.StatusOK, "has not been asked anything")
	Equal(t, "the first step", []string{value(first, "issuer"), value(first, "scopes"), value(first, "token_endpoint")}, []string{p.URL, "read", ""})
	Equal(t, "requests before the admin confirms the issuer", p.state().requests, 0)
	second := w.admin.Post("/ui/add-upstream", With(form, "issuer", p.URL)).Want(http.StatusOK)
	w.admin.API(http.MethodGet, "/upstreams/tracker", "").Want(http.StatusNotFound)
	w.owner.Post("/ui/add-upstream", form).Want(http.StatusForbidden)

	form = With(form, "step", "", "issuer", p.URL, "authorization_endpoint", value(second, "authorization_endpoint"), "token_endpoint", value(second, "token_endpoint"))
	w.admin.Post("/ui/add-upstream", form).Want(http.StatusOK, "saved")
	w.admin.Post("/ui/add-upstream", form).Want(http.StatusBadRequest, "of that name already")
	w.owner.connectTo("tracker")
}

func TestClientIsConfiguredPublishedOrRegistered(t *testing.T) {
	w := newOAuthWorld(t)
	w.provider.set(func(s *providerState) {
		s.metadata.TakesDocuments, s.metadata.AuthMethods = true, []string{"client_secret_post"}
	})
	spec := w.spec()
	spec.OAuth.ClientID, spec.OAuth.ClientSecret = "configured", "upsecret-configured"
	shown := Decode[api.Upstream](w.admin.PutUpstream("known", spec).Want(http.StatusOK))
	Equal(t, "the secret as it is read back", shown.Setup.Spec.OAuth.ClientSecret, upstream.Mask)
	w.admin.PutUpstream("known", shown.Setup.Spec).Want(http.StatusOK)
	w.owner.connectTo("known")
	exchange := w.provider.state().tokenRequests[0]
	Equal(t, "the client", exchange.Get("client_id")+" "+exchange.Get("client_secret"), "configured upsecret-configured")
	Equal(t, "registrations", w.provider.state().registrations, 0)

	w.owner.connectTo("fake") // no provider could fetch a document from loopback
	Equal(t, "registrations", w.provider.state().registrations, 1)

	local := w.URL
	w.Restart("--base-url", "https://switchboard.example")
	signIn := w.PostForm(local+"/ui/login", Form("email", w.owner.Email, "password", Password))
	cookie, _, _ := strings.Cut(signIn.Header.Get("Set-Cookie"), ";")
	authorize := w.PostForm(local+"/ui/upstreams/fake/connect", nil, "Cookie", cookie).Location()
	asked := authorize.Query()
	Equal(t, "the client id", asked.Get("client_id"), "https://switchboard.example/oauth/upstreams/fake/client.json")
	w.Get(local+"/oauth/upstreams/fake/client.json").Want(http.StatusOK, `"client_id":"`+asked.Get("client_id")+`"`, `"redirect_uris":["`+asked.Get("redirect_uri")+`"]`)
	Equal(t, "registrations", w.provider.state().registrations, 1)

	// A provider that cannot fetch the document just now has not lost the grant.
	w.Get(local+w.Get(authorize.String()).Location().RequestURI(), "Cookie", cookie).Want(http.StatusSeeOther)
	w.URL = local
	e := w.owner.VendTools("fake_echo")
	agent := w.Agent(local+"/mcp/"+e.Slug, e.Key)
	w.provider.kill("access")
	w.provider.set(func(s *providerState) { s.tokenFault = refusing(http.StatusUnauthorized, "invalid_client") })
	Contains(t, agent.Try("fake_echo", "").Error, "refused with invalid_client")
	w.provider.set(func(s *providerState) { s.tokenFault = nil })
	agent.Call("fake_echo", "")
}
