package main

import (
	"context"
	"os"
	"strings"

	"switchboard/internal/doctor"
	"switchboard/internal/fault"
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
		if strings.TrimSpace(c.Key) == "" { // or the checks that need it would be skipped
			return fault.Field("--key-stdin", "the line is blank")
		}
	}
	return doctor.Run(ctx, os.Stdout, c.URL, c.Key)
}
