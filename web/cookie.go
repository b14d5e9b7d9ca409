package web

import (
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/sessions"

	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/site"
	"switchboard/web/view"
)

// flashLifetime is how long a message waits for the page that it is for.
const flashLifetime = time.Minute

// newCookies returns the store of the encrypted cookie that holds a session's secret. Cookies
// ignore ports, so on loopback a client's callback would be sent this one and a second server
// would overwrite it: it is confined to /ui, and named after this instance.
func newCookies(s site.Site, key secret.MasterKey) (*sessions.CookieStore, string) {
	store := sessions.NewCookieStore(key.Derive("cookie signature"), key.Derive("cookie encryption"))
	// Lax, since a person arrives at the consent page from another site.
	store.Options = &sessions.Options{Path: s.Path(view.Root), HttpOnly: true, Secure: s.Secure(), SameSite: http.SameSiteLaxMode}
	store.MaxAge(int(people.SessionLifetime.Seconds()))
	name := "switchboard_" + hex.EncodeToString(key.Derive("cookie name " + s.String())[:4])
	if s.Secure() { // the prefix keeps a neighbouring subdomain from planting one, and allows only this path
		name, store.Options.Path = "__Host-"+name, "/"
	}
	return store, name
}

// open returns one of our cookies. One that is missing or does not open is empty.
func (v *Visit) open(suffix string) *sessions.Session {
	cookie, _ := v.console.cookies.New(v.r, v.console.cookieName+suffix)
	return cookie
}

func (v *Visit) loadSession() error {
	token, ok := v.open("").Values["token"].(string)
	if !ok {
		return nil
	}
	session, err := v.console.People.Session(v.ctx(), token)
	if fault.Is(err, fault.NotFound) {
		v.session = people.Session{}
		return nil
	} else if err == nil {
		v.session = session
	}
	return err
}

func (v *Visit) setSession(token string) error {
	cookie := v.open("")
	cookie.Values["token"] = token
	return cookie.Save(v.r, v.w)
}

func (v *Visit) forget(cookie *sessions.Session) error {
	clear(cookie.Values)
	cookie.Options.MaxAge = -1
	return cookie.Save(v.r, v.w)
}

// pendingFlash is a message on its way to one page of one session. It can hold a new secret, so
// it has an encrypted cookie of its own, which that page deletes.
type pendingFlash struct {
	view.Flash
	Route, SessionID string
	Until            time.Time
}

func (v *Visit) putFlash(route string, flash view.Flash) error {
	route, _, _ = strings.Cut(route, "?")
	encoded, err := json.Marshal(pendingFlash{flash, route, v.session.ID, time.Now().Add(flashLifetime)})
	if err != nil {
		return err
	}
	cookie := v.open("_flash")
	cookie.Values["flash"], cookie.Options.MaxAge = encoded, int(flashLifetime.Seconds())
	return cookie.Save(v.r, v.w)
}

func (v *Visit) takeFlash() view.Flash {
	cookie := v.open("_flash")
	encoded, _ := cookie.Values["flash"].([]byte)
	var p pendingFlash
	if json.Unmarshal(encoded, &p) != nil || p.Route != v.r.URL.Path || p.SessionID != v.session.ID ||
		time.Now().After(p.Until) || v.forget(cookie) != nil {
		return view.Flash{}
	}
	return p.Flash
}
