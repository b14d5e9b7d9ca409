package app

import (
	"context"
	"io"
	"log/slog"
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
