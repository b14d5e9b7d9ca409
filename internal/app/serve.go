package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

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
	greeting := fmt.Sprintf("switchboard is at %s, with its data in %s\n", a.Site, a.DataDir)
	if before != "" && before != a.Site.String() {
		greeting += fmt.Sprintf("\nthe base URL has changed: it was %s. update what still has the old one:\n"+
			"  - each MCP client: replace %[1]s with %s in its URL, and connect again if it asks\n"+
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

// Serve answers on the listener until ctx is done. It then cuts the streams, whose clients
// reconnect, and lets the other requests finish.
func (a *App) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           a.handler(),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute, // a mount moves it with each write
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    128 << 10,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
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
