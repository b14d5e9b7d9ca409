package app

import (
	"log/slog"
	"net/http"
	"strings"

	"github.com/felixge/httpsnoop"
	"github.com/rs/cors"

	"switchboard/authz/bearer"
	"switchboard/internal/gate"
)

// handler serves the routes. A proxy may pass the base URL's path on or strip it: both work.
func (a *App) handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range a.routes() {
		mux.Handle(r.pattern, logged(r.pattern, http.MaxBytesHandler(r.handler, r.maxBody)))
	}
	base := a.Site.BasePath
	below := http.StripPrefix(base, mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case r.URL.Path == base:
			http.Redirect(w, r, base+"/", http.StatusSeeOther)
		case strings.HasPrefix(r.URL.Path, base+"/"):
			below.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// logged logs each request at debug level. It gives the route and never the URL, whose query
// can hold a secret.
func logged(pattern string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slog.Default().Enabled(r.Context(), slog.LevelDebug) {
			next.ServeHTTP(w, r)
			return
		}
		m := httpsnoop.CaptureMetrics(next, w, r)
		slog.DebugContext(r.Context(), "request", "method", r.Method, "route", pattern, "status", m.Code, "took", m.Duration)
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
		gate.JSON(w, http.StatusMethodNotAllowed, gate.Refusal{Error: "invalid_request", Description: "Use " + method + "."})
	}))
}

// endpoints serves those below a prefix, with CORS for the origins that the door allows. Any other
// goes straight to the door, which refuses it, preflight included.
func (a *App) endpoints(prefix string, serve func(*http.Request, bearer.Visit) error) http.Handler {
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
