package app

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/felixge/httpsnoop"

	"switchboard/internal/metrics"
	"switchboard/internal/secret"
)

// observed gives each request an id, and counts and logs it. It names the route and never the
// URL, whose query can hold a secret.
func (a *App) observed(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r = identified(w, r); a.metrics != nil || slog.Default().Enabled(r.Context(), slog.LevelDebug) {
			measure(next, w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func identified(w http.ResponseWriter, r *http.Request) *http.Request {
	id := secret.Random(16)
	w.Header().Set("X-Request-Id", id)
	return r.WithContext(context.WithValue(r.Context(), requestIDKey{}, id))
}

func measure(next http.Handler, w http.ResponseWriter, r *http.Request) {
	m := httpsnoop.CaptureMetrics(next, w, r) // after which the API's own mux has made r.Pattern exact
	slog.DebugContext(r.Context(), "request", "method", r.Method, "route", r.Pattern, "status", m.Code, "took", m.Duration)
	metrics.Requests.WithLabelValues(r.Pattern, strconv.Itoa(m.Code)).Inc()
	if w.Header().Get("Content-Type") != "text/event-stream" {
		metrics.Latency.WithLabelValues(r.Pattern).Observe(m.Duration.Seconds())
	}
}
