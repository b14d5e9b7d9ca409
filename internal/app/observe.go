package app

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/felixge/httpsnoop"

	"switchboard/internal/fault"
	"switchboard/internal/metrics"
	"switchboard/internal/secret"
)

// Logging is the flags of the log.
type Logging struct {
	LogLevel  slog.Level `default:"info" help:"debug, info, warn or error. debug logs each request."`
	LogFormat string     `default:"text" enum:"text,json" help:"text or json."`
}

// Logger returns one whose lines name the request that they are about.
func (l Logging) Logger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: l.LogLevel}
	if l.LogFormat == "json" {
		return slog.New(withRequestID{slog.NewJSONHandler(out, options)})
	}
	return slog.New(withRequestID{slog.NewTextHandler(out, options)})
}

type requestIDKey struct{}

type withRequestID struct{ slog.Handler }

func (h withRequestID) Handle(ctx context.Context, r slog.Record) error {
	if id, ok := ctx.Value(requestIDKey{}).(string); ok {
		r.AddAttrs(slog.String("request_id", id))
	}
	return h.Handler.Handle(ctx, r)
}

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

// alive answers while the process does. Restarting it would not bring a database back.
func alive(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n") // a caller that has gone needs no answer
}

// ready answers while requests can be served.
func (a *App) ready(w http.ResponseWriter, r *http.Request) {
	if err := a.store.Ping(r.Context()); err != nil {
		f := fault.Public(r.Context(), err)
		f.SetRetryAfter(w.Header())
		http.Error(w, f.Message, f.Code.Status())
		return
	}
	alive(w, r)
}
