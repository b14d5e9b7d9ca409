package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

// flags joins the random values to their names, since one can start with a hyphen.
func (i *issuer) flags(more ...string) []string {
	return append([]string{"--sso-issuer", i.Issuer(), "--sso-client-id=" + i.ClientID, "--sso-client-secret=" + i.ClientSecret}, more...)
}

func account(subject, email string, verified bool) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: subject, Email: email, EmailVerified: verified}
}

// visit presses a page's button for the provider, signs in there, and returns the way back.
func (i *issuer) visit(b *Browser, page Reply, action string, as mockoidc.User) *url.URL {
	i.t.Helper()
	i.QueueUser(as)
	return Must(url.Parse(b.s.Get(b.Submit(page, action).Location().String()).Want(http.StatusFound).Header.Get("Location")))(i.t)
}

func (i *issuer) signOn(s *Server, target string, as mockoidc.User) Reply {
	i.t.Helper()
	b := s.Browser()
	return b.Open(i.visit(b, b.Open(target), "/sso", as).String())
}

func TestBrowserSignsOnFromAnAuthorizeRequestToTheCallback(t *testing.T) {
	b, i := newTab(t), newIssuer(t)
	s := StartBinary(t, i.flags()...)
	admin, back := s.Admin(), newCallback(t, page("back in the app"))
	mount := admin.template(`"queues":["ci"],"verbs":["read"],"people":["*"]`)
	i.signOn(s, admin.invite("new@example.com", false), account("invited", "", false)).Want(http.StatusOK, "new@example.com")
	s.Restart(i.flags("--no-passwords")...)

	flow := s.Register(back.uri()).Begin(mount, "state", strings.Repeat("long state ", 500))
	b.open(flow.URL())
	b.see("an app wants to connect")
	Equal(t, "password fields", b.eval(`document.querySelectorAll("[type=password]").length`), "0")
	i.QueueUser(account("stranger", "stranger@example.com", true))
	b.click(".sign-on")
	b.see("that account has no access here")
	b.shoot("sign-on-refused")
	i.QueueUser(account("invited", "renamed@example.com", true))
	b.click(".sign-on")
	b.see("wants to connect")
	b.see("new@example.com")
	b.click(`[value="approve"]`)
	answer := back.arrival(t)
	Equal(t, "the state", answer.Get("state"), flow.Params.Get("state"))
	s.Agent(mount, flow.Exchange(answer.Get("code")).Tokens().Access).Works()
	Equal(t, "people", s.Count(`SELECT COUNT(*) FROM people`), 2)
}

func TestLookAlikeDomainDoesNotEnrol(t *testing.T) {
	i := newIssuer(t)
	w := newWorld(t, i.flags("--sso-domains", "mail.example,kelvin.example")...)
	for _, email := range []string{"ceo@ma\u0130l.example", "ceo@\u212aelvin.example"} {
		i.signOn(w.Server, "/ui/login", account("a", email, true)).Want(http.StatusForbidden, "no access here")
	}
}

func TestLinkedAccountIsShownAndCanBeUnlinked(t *testing.T) {
	i := newIssuer(t)
	w, linked := newWorld(t, i.flags("--sso-domains", "example.com")...), account("subject-7", "", false)
	for _, unlink := range []func(Reply){
		func(page Reply) { w.owner.Submit(page, "/unlink").Want(http.StatusOK, "unlinked") },
		func(Reply) {
			w.RunAdmin(Password+"\n", "reset-password", w.owner.Email, "--password-stdin")
		},
	} {
		page := w.owner.Open(i.visit(w.owner.Browser, w.owner.Open("/ui/account"), "/link", linked).String()).Want(http.StatusOK, "subject-7")
		b := w.Browser()
		b.Open(i.visit(b, b.Open("/ui/login"), "/sso", linked).String()).Want(http.StatusOK, w.owner.Email)
		unlink(page)
		Equal(t, "where its session leads", b.Open("/ui/account").URL.Path, "/ui/login")
		i.signOn(w.Server, "/ui/login", linked).Want(http.StatusForbidden)
	}
	only := w.Browser()
	only.Open(i.visit(only, only.Open("/ui/login"), "/sso", account("new", "new@example.com", true)).String())
	only.Post("/ui/account/unlink", nil).Want(http.StatusConflict, "only way")

	// Linking another in its place is their way to shut the old one out.
	intruder := w.Browser()
	intruder.Open(i.visit(intruder, intruder.Open("/ui/login"), "/sso", account("new", "", false)).String()).Want(http.StatusOK, "new@example.com")
	only.Open(i.visit(only, only.Open("/ui/account"), "/link", account("newer", "", false)).String()).Want(http.StatusOK, "newer", "other sessions have ended")
	Equal(t, "where the old account's session leads", intruder.Open("/ui/account").URL.Path, "/ui/login")
}

func TestEnrolmentTakesAnInvitationOrAVerifiedDomain(t *testing.T) {
	i := newIssuer(t)
	w := newWorld(t, i.flags("--sso-domains", " @Example.com")...)
	for _, refused := range []*mockoidc.MockUser{
		account("a", "a@example.com", false), account("b", "b@sub.example.com", true), account("c", "c@example.com.evil.example", true),
		account("d", `"d@example.com"@evil.example`, true), account("e", "", true),
	} {
		i.signOn(w.Server, "/ui/login", refused).Want(http.StatusForbidden, "no access here")
	}
	Lacks(t, i.signOn(w.Server, "/ui/login", account("f", "F@Example.com", true)).Want(http.StatusOK, "f@example.com").Text("nav"), "people")

	// An email never leads to an account that is there already. Only its signed-in owner links one.
	own := account("own", w.owner.Email, true)
	i.signOn(w.Server, "/ui/login", own).Want(http.StatusForbidden, "not linked to this one")
	w.owner.Open(i.visit(w.owner.Browser, w.owner.Open("/ui/account"), "/link", account("f", "", false)).String()).Want(http.StatusConflict, "linked to someone here already")
	w.owner.Open(i.visit(w.owner.Browser, w.owner.Open("/ui/account"), "/link", own).String()).Want(http.StatusOK, "linked")
	i.signOn(w.Server, "/ui/login", account("own", "f@example.com", true)).Want(http.StatusOK, w.endpoint.Slug)

	back := i.visit(w.owner.Browser, w.owner.Open("/ui/account"), "/link", account("later", "", false))
	w.owner.Post("/ui/logout", nil)
	w.owner.Open(back.String()).Want(http.StatusForbidden, "no longer signed in")

	admin, invited := w.Admin(), account("g", "g@example.com", true)
	admin.change(w.owner.Email, `{"disabled":true}`).Want(http.StatusNoContent)
	i.signOn(w.Server, "/ui/login", own).Want(http.StatusForbidden, "disabled")

	// Someone who is disabled before they have joined cannot come in by their domain.
	admin.invite(invited.Email, false)
	admin.change(invited.Email, `{"disabled":true}`).Want(http.StatusNoContent)
	i.signOn(w.Server, "/ui/login", invited).Want(http.StatusForbidden)
	admin.change(invited.Email, `{"disabled":false}`).Want(http.StatusNoContent)
	i.signOn(w.Server, "/ui/login", invited).Want(http.StatusOK, invited.Email)
	for _, kind := range []string{"person.disabled", "person.enabled"} {
		admin.API(http.MethodGet, "/audit?kind="+kind, "").Want(http.StatusOK, invited.Email)
	}
}

// bent is an account whose ID token has other claims than it should.
type bent struct {
	*mockoidc.MockUser
	bend func(*mockoidc.IDTokenClaims)
}

func (b bent) Claims(scopes []string, claims *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	b.bend(claims)
	return b.MockUser.Claims(scopes, claims)
}

func TestSignOnBelievesOnlyItsOwnTrip(t *testing.T) {
	i := newIssuer(t)
	w := newWorld(t, i.flags("--sso-domains", "example.com")...)
	good := account("new", "new@example.com", true)
	for want, bend := range map[string]func(*mockoidc.IDTokenClaims){
		"for another sign-in": func(c *mockoidc.IDTokenClaims) { c.Nonce = "other" },
		"for another client":  func(c *mockoidc.IDTokenClaims) { c.Audience = append(c.Audience, "other") },
		"is not from":         func(c *mockoidc.IDTokenClaims) { c.Issuer += "/" },
		"has expired":         func(c *mockoidc.IDTokenClaims) { c.ExpiresAt = c.IssuedAt },
	} {
		i.signOn(w.Server, "/ui/login", bent{good, bend}).Want(http.StatusBadRequest, want)
	}
	b := w.Browser()
	asked := b.Submit(b.Open("/ui/login"), "/sso").Location().Query()
	Equal(t, "PKCE and a nonce", []any{asked.Get("code_challenge_method"), len(asked.Get("code_challenge")), len(asked.Get("nonce"))}, []any{"S256", 43, 32})
	trip := func() string { return i.visit(b, b.Open("/ui/login"), "/sso", good).String() }
	w.Browser().Open(trip()).Want(http.StatusForbidden, "another browser")
	b.Open(trip()+"&iss=https://evil.example").Want(http.StatusBadRequest, "another issuer")
	Equal(t, "people", w.Count(`SELECT COUNT(*) FROM people`), 1)

	first, second := trip(), trip() // two tabs
	b.Open(first).Want(http.StatusOK, "new@example.com")
	b.Open(second).Want(http.StatusOK, "new@example.com")
	b.Open(first).Want(http.StatusBadRequest, "no attempt")
}

func TestServerWithoutPasswordsIsSetUpBySigningOn(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	s := Start(t, i.flags("--no-passwords")...)
	link := setupLink.FindString(s.Output.String())
	s.Browser().Post(link, Form("email", "a@example.com", "password", Password)).Want(http.StatusForbidden, "passwords are switched off")
	i.signOn(s, link, account("first", "First@example.com", false)).Want(http.StatusOK, "first@example.com", "people")
	s.Get(link).Want(http.StatusNotFound)
	Equal(t, "add-user", s.RunAdmin(Password, "add-user", "b@example.com", "--password-stdin").Code, 0)
	s.tryPassword("b@example.com", Password).Want(http.StatusForbidden, "passwords are switched off")
	Contains(t, Run(t, "", "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--no-passwords").Stderr, "need --sso-issuer")
}
