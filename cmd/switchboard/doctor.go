package main

import (
	"context"
	"os"

	"switchboard/internal/doctor"
)

type doctorCommand struct {
	URL      string `arg:"" help:"An endpoint's URL, or the server's."`
	Key      string `env:"SWITCHBOARD_ENDPOINT_KEY" help:"The endpoint's key. Other users of this machine can see an argument, so prefer the variable or --key-stdin."`
	KeyStdin bool   `env:"-" help:"Read the endpoint's key from standard input."`
}

func (c *doctorCommand) Run(ctx context.Context) (err error) {
	if c.KeyStdin {
		if c.Key, err = stdinLine(ctx); err != nil {
			return err
		}
	}
	return doctor.Run(ctx, os.Stdout, c.URL, c.Key)
}
