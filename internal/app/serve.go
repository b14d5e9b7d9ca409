package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"switchboard/internal/gate"
	"switchboard/internal/metrics"
	"switchboard/internal/people"
	"switchboard/internal/text"
	"switchboard/web/view"
)

// shutdownPatience is how long requests that are under way get to finish.
const shutdownPatience = 10 * time.Second

// Greet tells the operator what to do next. It writes to their terminal and not to the log,
// since the set-up link is a secret.
func (a *App) Greet(ctx context.Context, out io.Writer) error {
	before, err := a.store.SwapSetting(ctx, "base_url", a.Site.String())
	if err != nil {
		return err
	}
	token, err := a.people.OfferSetup(ctx)
	if err != nil {
		return err
	}
	greeting := fmt.Sprintf("switchboard is at %s, with its data in %s\n", a.Site, a.where)
	if before != "" && before != a.Site.String() {
		greeting += fmt.Sprintf("\nthe base URL has changed: it was %s. update what still has the old one:\n"+
			"  - each MCP client: replace %[1]s with %s in its URL, and connect again if it asks\n"+
			"  - each webhook's sender: the webhooks page has the new URLs\n"+
			"  - each OAuth provider at which this server has a redirect URL\n"+
			"  - scripts, and SWITCHBOARD_URL\n"+
			"endpoints, keys and todos are unchanged.\n", before, a.Site)
	}
	if token != "" {
		greeting += fmt.Sprintf("\nopen this link to create the admin. it works once, for %s:\n\n  %s?token=%s\n\n",
			text.FormatDuration(people.SetupLifetime), a.Site.URL(view.Setup), token)
	}
	_, err = io.WriteString(out, greeting)
	return err
}

// Join makes the server one of the replicas, if its database can have any, until leave is called.
func (a *App) Join(ctx context.Context) (leave func(), _ error) {
	if bus := a.store.Bus(); bus != nil {
		return a.servers.Join(ctx, bus)
	}
	return func() {}, nil
}

func newServer(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute, // an endpoint moves it with each write
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	gate.BoundStrangers(server)
	return server
}

// Serve answers on the listener until ctx is done. It then cuts the streams, whose clients
// reconnect, and lets the other requests finish.
func (a *App) Serve(ctx context.Context, listener net.Listener) error {
	server := newServer(a.handler())
	if a.tls != nil {
		listener = tls.NewListener(listener, a.tls)
	}
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	var failure error
	running.Go(func() { a.reaper.Run(ctx) })
	running.Go(func() { a.queues.Run(ctx) })
	running.Go(func() { a.upstreams.VerifyFile(ctx) })
	if a.notices != nil {
		running.Go(func() { a.notices.Run(ctx) })
	}
	running.Go(func() {
		defer stop()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			failure = err
		}
	})
	if a.metrics != nil {
		gauges := newServer(metrics.Handler(metrics.Gauges{Streams: a.work.OpenStreams, Totals: a.store.Totals}))
		defer gauges.Close()
		go gauges.Serve(a.metrics) //nolint:errcheck // it ends by being closed
		slog.InfoContext(ctx, "metrics", "listen", a.metrics.Addr().String())
	}
	<-ctx.Done()

	a.work.Drain()
	a.bells.Stop()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownPatience)
	defer cancel()
	if err := server.Shutdown(patience); err != nil {
		slog.WarnContext(ctx, "closing requests that did not finish in time")
		_ = server.Close() // its listener is closed already
	}
	a.relay.Close()
	running.Wait()
	return failure
}
