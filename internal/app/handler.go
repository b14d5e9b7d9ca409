package app

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/cors"

	"switchboard/authz/bearer"
	"switchboard/internal/gate"
)

// handler serves the routes. A proxy may pass the base URL's path on or strip it: both work.
func (a *App) handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range a.routes() {
		mux.Handle(r.pattern, http.MaxBytesHandler(a.observed(r.handler), r.maxBody))
	}
	base := a.Site.BasePath
	// A browser would hold every other program on localhost to it.
	strict := a.Site.Secure() && !strings.HasPrefix(a.Site.Origin+":", "https://localhost:")
	below := http.StripPrefix(base, mux)
	routed := func(method, path string) bool {
		_, pattern := mux.Handler(&http.Request{Method: method, URL: &url.URL{Path: path}})
		return pattern != "/"
	}
	// With the base /mcp, a proxy that strips it sends /mcp/{slug}, which must not be stripped again.
	stripped := func(r *http.Request) bool {
		return base != "" && routed(r.Method, r.URL.Path) && !routed(r.Method, r.URL.Path[len(base):])
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if strict {
			w.Header().Set("Strict-Transport-Security", "max-age=31536000")
		}
		switch {
		case r.URL.Path == base:
			http.Redirect(w, r, base+"/", http.StatusSeeOther)
		case strings.HasPrefix(r.URL.Path, base+"/") && !stripped(r):
			below.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// browserClients is what a client that runs in a page needs. Cookies are never allowed.
func browserClients(allow func(origin string) bool) *cors.Cors {
	return cors.New(cors.Options{
		AllowOriginFunc: allow, // nil: any
		AllowedMethods:  []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		AllowedHeaders:  []string{"*"},
		ExposedHeaders:  []string{"WWW-Authenticate", "Mcp-Session-Id", "Retry-After"},
		MaxAge:          3600,
	})
}

// anyOrigin serves one method to pages at any origin.
func anyOrigin(method string, next http.HandlerFunc) http.Handler {
	return browserClients(nil).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method || (r.Method == http.MethodHead && method == http.MethodGet) {
			next(w, r)
			return
		}
		w.Header().Set("Allow", method)
		gate.Refuse(w, http.StatusMethodNotAllowed, "invalid_request", "Use "+method+".")
	}))
}

// endpoints serves those below a prefix, with CORS for the origins that the door allows. Any other
// goes straight to the door, which refuses it, preflight included.
func (a *App) endpoints(prefix string, serve func(*http.Request, *bearer.Visit) error) http.Handler {
	door := a.door.Handler(prefix, serve)
	allowed := browserClients(a.door.AllowsOrigin).Handler(door)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" && a.door.AllowsOrigin(origin) {
			allowed.ServeHTTP(w, r)
		} else {
			door.ServeHTTP(w, r)
		}
	})
}
