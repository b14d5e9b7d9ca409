// Package web serves the pages under /ui and keeps the browser's session. Each handler reads a
// form, calls one rule, and draws a view.
package web

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/gorilla/sessions"

	"switchboard/authz"
	"switchboard/authz/bearer"
	"switchboard/authz/client"
	"switchboard/internal/fault"
	"switchboard/internal/gate"
	"switchboard/internal/live"
	"switchboard/internal/oidc"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
	"switchboard/internal/site"
	"switchboard/internal/team"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/relay"
	"switchboard/internal/upstream/vault"
	"switchboard/internal/webhook"
	"switchboard/vend"
	"switchboard/web/view"
)

// Config is what a Console is made of.
type Config struct {
	Site      site.Site
	Key       secret.MasterKey
	People    *people.Service
	Vend      *vend.Service
	Queue     *queue.Service
	Clients   *client.Service
	Authz     *authz.Server
	Issuers   *bearer.Issuers
	Servers   live.Surveyor
	Anonymous *gate.Anonymous

	Upstreams *upstream.Service
	Vault     *vault.Vault
	Relay     *relay.Relay
	Team      *team.Service
	Webhooks  *webhook.Service
	SignOn    *oidc.SignOn // nil without single sign-on
}

// Console serves the pages.
type Console struct {
	Config
	cookies    *sessions.CookieStore
	cookieName string
	csrf       *http.CrossOriginProtection
}

// New returns the console.
func New(cfg Config) (*Console, error) {
	c := &Console{Config: cfg, csrf: http.NewCrossOriginProtection()}
	c.cookies, c.cookieName = newCookies(cfg.Site, cfg.Key)
	// A proxy may rewrite Host, which an older browser's Origin is otherwise compared with.
	return c, c.csrf.AddTrustedOrigin(cfg.Site.Origin)
}

// Page answers one request. An error that it returns is drawn as a page.
type Page func(*Visit) error

// Public serves a page to anyone.
func (c *Console) Public(page Page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &Visit{console: c, w: w, r: r}
		setHeaders(w.Header())
		err := v.begin()
		if err == nil {
			err = page(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

// SignedIn serves a page to a person, and takes anyone else through sign-in first.
func (c *Console) SignedIn(page Page) http.Handler {
	return c.Public(func(v *Visit) error {
		if !v.signedIn() {
			return v.signInFirst()
		}
		return page(v)
	})
}

// begin refuses a forged or oversized request, and finds who is signed in.
func (v *Visit) begin() error {
	c := v.console
	if c.csrf.Check(v.r) != nil {
		return fault.New(fault.Forbidden, "this form was sent from another site, so nothing was done")
	}
	if err := v.loadSession(); err != nil {
		return err
	}
	if v.signedIn() {
		gate.Vouch(v.ctx())
	} else {
		if err := c.Anonymous.Admit(v.r); err != nil {
			return err
		}
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, authz.MaxBody)
	}
	if v.r.Method != http.MethodPost {
		return nil
	}
	if err := v.r.ParseForm(); err != nil {
		return fault.Unreadable(err)
	}
	return v.loadSession() // a form can take a minute, which its session may not have lasted
}

// The size limits of a form, and of the one that carries a payload, whose encoding can triple it.
const (
	MaxForm     = 256 << 10
	MaxTodoForm = 3*queue.MaxContent + MaxForm
)

func (v *Visit) signInFirst() error {
	next := view.Endpoints
	if v.r.Method != http.MethodPost || v.r.URL.Path == view.Consent { // the consent form posts to its own page
		next = v.r.URL.RequestURI()
	}
	return v.redirect(view.Login + "?" + url.Values{"next": {next}}.Encode())
}

// fail draws an error. People get a page that says what happened, never JSON.
func (v *Visit) fail(err error) {
	if refused, ok := errors.AsType[*authz.RefusedError](err); ok {
		v.refuseAuthorization(refused)
		return
	}
	f := fault.Public(v.r.Context(), err)
	if _, short := errors.AsType[*people.ScopeError](err); short {
		f = fault.New(fault.Forbidden, "only an admin can do this")
	}
	f.SetRetryAfter(v.w.Header())
	_ = v.draw(f.Code.Status(), view.FaultPage(f)) // a browser that has gone needs no answer
}

// Home leads to the endpoints.
func (*Console) Home(v *Visit) error { return v.redirect(view.Endpoints) }

// NotFound answers for every page that does not exist.
func (*Console) NotFound(*Visit) error {
	return fault.New(fault.NotFound, "there is no page at this address")
}
