package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"switchboard/internal/gate"
	"switchboard/internal/upstream"
)

// provider is a strict authorization server for a fakeServer. Each of its secrets starts with "upsecret".
type provider struct {
	*httptest.Server
	mu sync.Mutex
	providerState
}

type providerState struct {
	resource struct {
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported"`
	}
	metadata  upstream.ServerMetadata
	challenge string // the server's resource_metadata
	// listsAnonymously makes the server challenge only on a call.
	listsAnonymously bool
	expiresIn        int
	scope            string           // that the token response names
	tokenFault       http.HandlerFunc // answers in place of the token endpoint

	requests      int
	registrations int
	tokenRequests []url.Values
	issued        int
	codes         map[string]url.Values
	live          map[string]bool // access and refresh tokens
}

func (p *provider) set(change func(*providerState)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.providerState)
}

func (p *provider) state() (s providerState) {
	p.set(func(now *providerState) { s = *now })
	return s
}

// kill ends the tokens that have the text in them.
func (p *provider) kill(kind string) {
	p.set(func(s *providerState) {
		for token := range s.live {
			s.live[token] = s.live[token] && !strings.Contains(token, kind)
		}
	})
}

func newProvider(t testing.TB, f *fakeServer) *provider {
	p, mux := &provider{}, http.NewServeMux()
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.set(func(s *providerState) {
			s.requests++
			mux.ServeHTTP(w, r)
		})
	}))
	t.Cleanup(p.Close)
	p.codes, p.live, p.expiresIn = map[string]url.Values{}, map[string]bool{}, 3600
	p.resource.Resource, p.resource.Issuers, p.resource.Scopes = f.URL+"/mcp", []string{p.URL}, []string{"read"}
	p.challenge = f.URL + "/.well-known/oauth-protected-resource/mcp"
	p.metadata = upstream.ServerMetadata{
		Issuer: p.URL, AuthorizationEndpoint: p.URL + "/authorize", TokenEndpoint: p.URL + "/token", RegistrationEndpoint: p.URL + "/register",
		ChallengeMethods: []string{"S256"}, SendsIss: true,
	}
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) { gate.JSON(w, http.StatusOK, p.metadata) })
	mux.HandleFunc("POST /register", func(w http.ResponseWriter, _ *http.Request) {
		p.registrations++
		gate.JSON(w, http.StatusCreated, map[string]string{"client_id": "registered", "client_secret": "upsecret-client"})
	})
	mux.HandleFunc("/authorize", p.authorize)
	mux.HandleFunc("POST /token", p.token)
	f.mux.HandleFunc("/.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) { gate.JSON(w, http.StatusOK, p.state().resource) })
	f.setGate(p.guard)
	return p
}

func (p *provider) guard(w http.ResponseWriter, r *http.Request, body string) (refused bool) {
	p.set(func(s *providerState) {
		refused = !s.live[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")] && (!s.listsAnonymously || strings.Contains(body, "tools/call"))
		if refused {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+s.challenge+`"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	return refused
}

func (p *provider) authorize(w http.ResponseWriter, r *http.Request) {
	q, code := r.URL.Query(), fmt.Sprint("upsecret-code-", p.requests)
	p.codes[code] = q
	http.Redirect(w, r, q.Get("redirect_uri")+"?"+Form("code", code, "state", q.Get("state"), "iss", p.URL).Encode(), http.StatusSeeOther)
}

func (p *provider) token(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm() // a bad form is refused below
	form := r.PostForm
	if id, secret, ok := r.BasicAuth(); ok {
		form.Set("basic", id+":"+secret)
	}
	if p.tokenRequests = append(p.tokenRequests, form); p.tokenFault != nil {
		p.tokenFault(w, r)
		return
	}
	asked, good := p.codes[form.Get("code")]
	good = good && asked.Get("redirect_uri") == form.Get("redirect_uri") &&
		(!asked.Has("code_challenge") || asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")))
	if !good && !p.live[form.Get("refresh_token")] {
		gate.JSON(w, http.StatusBadRequest, gate.ErrorBody{Error: "invalid_grant", Description: "bad: " + form.Encode()})
		return
	}
	delete(p.codes, form.Get("code"))
	delete(p.live, form.Get("refresh_token"))
	p.issued++
	t := Tokens{fmt.Sprint("upsecret-access-", p.issued), fmt.Sprint("upsecret-refresh-", p.issued), "Bearer", p.expiresIn, p.scope}
	p.live[t.Access], p.live[t.Refresh] = true, true
	gate.JSON(w, http.StatusOK, t)
}

func (p *provider) oauth() *upstream.OAuth {
	return &upstream.OAuth{Issuer: p.URL, AuthorizationEndpoint: p.URL + "/authorize", TokenEndpoint: p.URL + "/token", Scopes: []string{"read"}}
}

// oauthWorld is a relayWorld whose upstream takes each person's own OAuth.
type oauthWorld struct {
	relayWorld
	provider *provider
}

func newOAuthWorld(t *testing.T) oauthWorld {
	t.Helper()
	return withProvider(newRelayWorld(t, Modern))
}

func withProvider(r relayWorld) oauthWorld {
	w := oauthWorld{r, newProvider(r.T, r.fake)}
	w.admin.PutUpstream("fake", w.spec()).Want(http.StatusOK)
	return w
}

func (w oauthWorld) spec() upstream.Spec {
	return upstream.Spec{URL: w.fake.URL + "/mcp", OAuth: w.provider.oauth()}
}

// pressConnect presses the button on the connect page of an upstream.
func (p *Person) pressConnect(name string, fields ...string) Reply {
	p.s.T.Helper()
	return p.Submit(p.Open("/ui/upstreams/"+name+"/connect"), "/connect", fields...)
}

// authorizeAt goes as far as the URL that the provider sends the browser back to.
func (p *Person) authorizeAt(name string) *url.URL {
	p.s.T.Helper()
	return p.s.Get(p.pressConnect(name).Location().String()).Location()
}

func (p *Person) connectTo(name string) {
	p.s.T.Helper()
	p.Open(p.authorizeAt(name).String()).Want(http.StatusOK, name+" is connected")
}

// connected connects the member, and vends them the tools.
func (w oauthWorld) connected(tools ...string) *Agent {
	w.T.Helper()
	w.owner.connectTo("fake")
	return w.agentOf(w.owner.VendTools(tools...))
}

func (w oauthWorld) tokenRequests() int { return len(w.provider.state().tokenRequests) }
