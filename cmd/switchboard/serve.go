package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"switchboard/internal/app"
)

type serveCommand struct {
	app.Config
	app.Logging
}

func (c *serveCommand) Run(ctx context.Context) (err error) {
	slog.SetDefault(c.Logger(os.Stderr))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen or SWITCHBOARD_LISTEN", err)
	}
	defer listener.Close()
	server, err := app.Open(ctx, c.Config, listener.Addr())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	leave, err := server.Join(ctx)
	if err != nil {
		return err
	}
	defer leave()
	if err := server.Greet(ctx, os.Stdout); err != nil {
		return err
	}
	slog.InfoContext(ctx, "serving", "listen", listener.Addr().String(), "base_url", server.Site.String(), "version", app.Version)
	defer slog.InfoContext(ctx, "stopped")
	app.PaceCollector()
	return server.Serve(ctx, listener)
}
