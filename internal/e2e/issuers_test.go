package e2e

import (
	"crypto/x509"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"golang.org/x/oauth2"

	"switchboard/internal/people"
	"switchboard/web/api"
)

// issuer is a real OpenID provider.
type issuer struct {
	*mockoidc.MockOIDC
	t     *testing.T
	keys  sync.Mutex
	asked atomic.Int32
	heard Transcript // every header that it was sent
	down  atomic.Bool
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{MockOIDC: Must(mockoidc.NewServer(nil))(t), t: t}
	Check(t, i.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			i.asked.Add(1)
			_ = r.Header.Write(&i.heard) // to memory
			if i.down.Load() {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			i.keys.Lock()
			defer i.keys.Unlock()
			next.ServeHTTP(w, r)
		})
	}))
	Check(t, i.Start(Must(net.Listen("tcp", "127.0.0.1:0"))(t), nil))
	t.Cleanup(func() { Check(t, i.Server.Close()) })
	return i
}

func (i *issuer) rotate() {
	i.keys.Lock()
	defer i.keys.Unlock()
	i.Keypair = Must(mockoidc.RandomKeypair(2048))(i.t)
}

func (i *issuer) sign(c claims) string {
	i.keys.Lock()
	defer i.keys.Unlock()
	return Must(i.Keypair.SignJWT(c))(i.t)
}

type claims struct {
	jwt.RegisteredClaims
	ClientID     string            `json:"client_id,omitempty"`
	Scope        string            `json:"scope,omitempty"`
	Nonce        string            `json:"nonce,omitempty"`
	AccessHash   string            `json:"at_hash,omitempty"`
	Email        string            `json:"email,omitempty"`
	Confirmation map[string]string `json:"cnf,omitempty"`
	ShoutedSub   string            `json:"SUB,omitempty"`
}

const ciSubject = "repo:example/app:ref:refs/heads/main"

// federation is a world in which the issuer's subject ciSubject acts for the owner.
type federation struct {
	world
	issuer *issuer
	admin  *Person
}

func newFederation(t *testing.T) federation {
	i := newIssuer(t)
	f := federation{world: newWorld(t, "--trust-issuer", i.Issuer()), issuer: i}
	f.admin = f.Admin()
	f.link(" "+ciSubject+" ", " Owner@Example.com").Want(http.StatusOK, "linked")
	return f
}

func (f federation) link(subject, email string) Reply {
	return f.admin.Submit(f.admin.Open("/ui/identities"), "/identities",
		"issuer", f.issuer.Issuer(), "subject", subject, "email", email, "scopes", "endpoints:write todos:read todos:write")
}

func (f federation) claims() claims {
	return claims{RegisteredClaims: jwt.RegisteredClaims{
		Issuer: f.issuer.Issuer(), Subject: ciSubject, Audience: []string{f.URL + "/api"}, ExpiresAt: jwt.NewNumericDate(time.Now().Add(10 * time.Minute)),
	}}
}

func (f federation) me(token string) Reply { return f.API(token, http.MethodGet, "/me", "") }

func TestCIJobVendsWithItsIdentityToken(t *testing.T) {
	f := newFederation(t)
	token := f.issuer.sign(f.claims())
	job := f.owner.with(token)
	e := job.VendFor("20m", "ci", "claim,complete")
	Equal(t, "the endpoint's owner and origin", []string{e.Owner, e.VendedBy}, []string{f.owner.Email, `identity "` + ciSubject + `"`})
	f.Agent(e.URL, e.Key).Works()
	f.Agent(e.URL, token).IsRefused()
	job.API(http.MethodGet, "/audit", "").Want(http.StatusForbidden, "insufficient_scope")
	Lacks(t, f.issuer.heard.String(), token, "Authorization")

	narrow := f.claims()
	narrow.Scope = "openid todos:read audit:read"
	Equal(t, "the scopes of a narrower token", Decode[api.Caller](f.me(f.issuer.sign(narrow))).Scopes, []people.Scope{people.TodosRead})

	f.owner.revokeNewest()
	f.me(token).Want(http.StatusUnauthorized, "linked to nobody")
	f.Agent(e.URL, e.Key).IsRefused()
}

func TestEachFaultOfAJWTIsRefusedBesideItsControl(t *testing.T) {
	f := newFederation(t)
	stranger, ours := newIssuer(t), f.URL+"/api"
	stranger.rotate()
	past := jwt.NewNumericDate(time.Now().Add(-time.Second))
	unsigned := func(c claims) string {
		return Must(jwt.NewWithClaims(jwt.SigningMethodNone, c).SignedString(jwt.UnsafeAllowNoneSignatureType))(t)
	}
	withPublicKeyAsSecret := func(c claims) string {
		return Must(jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(x509.MarshalPKCS1PublicKey(f.issuer.Keypair.PublicKey)))(t)
	}
	for name, c := range map[string]struct {
		change     func(*claims)
		sign       func(claims) string
		code, says string // no code: accepted
	}{
		"right audience":                     {},
		"access token with more audiences":   {change: func(c *claims) { c.Audience, c.ClientID = []string{"account", ours}, "job" }},
		"wrong audience":                     {change: func(c *claims) { c.Audience = []string{"https://other.example"} }, code: "audience_mismatch", says: ours},
		"access token with wrong audience":   {change: func(c *claims) { c.Audience, c.ClientID = []string{f.URL}, "job" }, code: "audience_mismatch"},
		"no audience":                        {change: func(c *claims) { c.Audience = nil }, code: "audience_mismatch"},
		"ID token with more audiences":       {change: func(c *claims) { c.Audience = []string{ours, "another-app"} }, code: "audience_mismatch"},
		"the same, with a scope and a hash":  {change: func(c *claims) { c.Audience, c.Scope, c.AccessHash = []string{ours, "b"}, "openid", "h" }, code: "audience_mismatch"},
		"the same, with a scope and a nonce": {change: func(c *claims) { c.Audience, c.Scope, c.Nonce = []string{ours, "b"}, "openid", "n" }, code: "audience_mismatch"},
		"wrong audience, and all else too":   {change: func(c *claims) { c.Audience, c.ExpiresAt, c.Issuer = []string{"x"}, past, "y" }, sign: unsigned, code: "audience_mismatch"},
		"expired":                            {change: func(c *claims) { c.ExpiresAt = past }, code: "invalid_token", says: "expired"},
		"no expiry":                          {change: func(c *claims) { c.ExpiresAt = nil }, code: "invalid_token"},
		"not yet valid":                      {change: func(c *claims) { c.NotBefore = c.ExpiresAt }, code: "invalid_token", says: "not valid yet"},
		"unknown issuer":                     {change: func(c *claims) { c.Issuer = stranger.Issuer() }, sign: stranger.sign, code: "invalid_token", says: "--trust-issuer"},
		"another's signature":                {sign: stranger.sign, code: "invalid_token", says: "matches no key"},
		"alg none":                           {sign: unsigned, code: "invalid_token", says: "not signed"},
		"HMAC with the public key":           {sign: withPublicKeyAsSecret, code: "invalid_token", says: "not signed"},
		"bound to a key":                     {change: func(c *claims) { c.Confirmation = map[string]string{"jkt": "x"} }, code: "invalid_token", says: "bound"},
		"subject in another case":            {change: func(c *claims) { c.Subject = strings.ToUpper(ciSubject) }, code: "invalid_token", says: "linked to nobody"},
		"the owner's email":                  {change: func(c *claims) { c.Subject, c.Email = f.owner.Email, f.owner.Email }, code: "invalid_token"},
		"the subject in a custom claim":      {change: func(c *claims) { c.Subject, c.ShoutedSub = "x", ciSubject }, code: "invalid_token"},
	} {
		t.Log(name)
		token := f.claims()
		if c.change != nil {
			c.change(&token)
		}
		if c.sign == nil {
			c.sign = f.issuer.sign
		}
		if reply := f.me(c.sign(token)); c.code == "" {
			reply.Want(http.StatusOK, f.owner.Email)
		} else {
			challenge := `Bearer error="invalid_token", resource_metadata="` + f.URL + `/.well-known/oauth-protected-resource/api"`
			reply.WantProblem(http.StatusUnauthorized, c.code, challenge).Want(http.StatusUnauthorized, c.says)
		}
	}
	f.me("a.b.c").Want(http.StatusUnauthorized, "not a JWT")
	Equal(t, "requests to the issuer that is not trusted", stranger.asked.Load(), 0)
}

func TestKeysFollowTheIssuerThroughAnOutageAndARotation(t *testing.T) {
	f := newFederation(t)
	old := f.issuer.sign(f.claims())
	f.issuer.down.Store(true)
	down := f.me(old).WantProblem(http.StatusServiceUnavailable, "internal", "")
	Equal(t, "Retry-After", down.Header.Get("Retry-After"), "5")

	f.issuer.down.Store(false)
	f.me(old).Want(http.StatusOK)
	f.issuer.down.Store(true)
	f.me(old).Want(http.StatusOK) // its key is held

	f.issuer.rotate()
	fresh := f.issuer.sign(f.claims())
	f.me(fresh).Want(http.StatusServiceUnavailable)
	f.issuer.down.Store(false)
	f.me(fresh).Want(http.StatusOK)
	f.me(old).Want(http.StatusUnauthorized, "matches no key")

	before, start := f.issuer.asked.Load(), time.Now()
	for range 50 {
		f.me(old).Want(http.StatusUnauthorized)
	}
	fetches := int(f.issuer.asked.Load()-before) / 2
	Equal(t, "forged tokens cause a fetch a second at most", fetches <= 5+int(time.Since(start).Seconds()), true)
}

func TestIDTokenOfARealSignInIsABearerOnlyForOurAudience(t *testing.T) {
	f := newFederation(t)
	config := oauth2.Config{
		ClientID: f.issuer.ClientID, ClientSecret: f.issuer.ClientSecret, RedirectURL: Callback, Scopes: []string{"openid"},
		Endpoint: oauth2.Endpoint{AuthURL: f.issuer.AuthorizationEndpoint(), TokenURL: f.issuer.TokenEndpoint(), AuthStyle: oauth2.AuthStyleInParams},
	}
	f.issuer.QueueUser(&mockoidc.MockUser{Subject: ciSubject})
	f.issuer.QueueCode("the-code")
	f.Get(config.AuthCodeURL("state")).Want(http.StatusFound)
	idToken := Must(config.Exchange(t.Context(), "the-code"))(t).Extra("id_token").(string)

	f.me(idToken).Want(http.StatusUnauthorized, "audience_mismatch")
	f.Restart("--trust-issuer", f.issuer.Issuer(), "--trust-audience="+f.issuer.ClientID)
	f.me(idToken).Want(http.StatusOK, f.owner.Email)
	f.me(f.issuer.sign(f.claims())).Want(http.StatusUnauthorized, "audience_mismatch")
	f.Restart()
	f.me(idToken).Want(http.StatusUnauthorized, "invalid_token")
}

func TestOnlyAnAdminLinksAnIdentityAndOnlyOnce(t *testing.T) {
	f := newFederation(t)
	f.link(ciSubject, f.admin.Email).Want(http.StatusConflict, "linked already")
	f.link("another", "nobody@example.com").Want(http.StatusBadRequest, "nobody here")
	f.owner.Open("/ui/identities").Want(http.StatusForbidden)
	f.owner.Post("/ui/identities", Form("issuer", f.issuer.Issuer(), "subject", "x", "email", f.owner.Email, "scopes", "todos:read")).Want(http.StatusForbidden)
	f.admin.Post("/ui/identities", Form("issuer", f.issuer.Issuer(), "subject", "x", "email", f.owner.Email, "scopes", "admin")).Want(http.StatusBadRequest, "not an admin")
	Equal(t, "links", f.Count(`SELECT COUNT(*) FROM api_credentials WHERE kind = 'identity'`), 1)
	f.owner.API(http.MethodGet, "/audit?kind=api_credential", "").Want(http.StatusOK, ciSubject, `"actor":"admin@example.com"`)

	f.admin.Submit(f.admin.Open("/ui/identities"), "/revoke").Want(http.StatusOK, "nothing is linked")
	f.me(f.issuer.sign(f.claims())).Want(http.StatusUnauthorized)
	linked := f.RunAdmin("", "link-identity", f.owner.Email, "--issuer", f.issuer.Issuer(), "--subject", ciSubject, "--scope", "todos:read")
	Equal(t, "the command's outcome", linked, Outcome{Stderr: "linked\n"})
	f.me(f.issuer.sign(f.claims())).Want(http.StatusOK)
}
