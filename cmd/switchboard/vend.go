package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"switchboard/internal/disk"
	"switchboard/internal/fault"
	"switchboard/internal/operator"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/web/api"
)

// scopeFlags is what an endpoint, or each of a template's, can do.
type scopeFlags struct {
	Queue    []string `env:"-" help:"The queues that it reaches."`
	Verb     []string `env:"-" help:"What it may do there: read, claim, complete, push."`
	Tool     []string `env:"-" help:"Upstream tools, as switchboard upstream tools lists them."`
	ReadOnly []string `env:"-" placeholder:"UPSTREAM" help:"Every tool that these upstreams call read-only."`
	Path     []string `env:"-" placeholder:"UPSTREAM:/PREFIX" help:"The paths that an HTTP API's tools may reach."`
}

func (s scopeFlags) terms(ttl *string) api.Terms {
	return api.Terms{Queues: s.Queue, Verbs: s.Verb, Tools: s.Tool, ReadOnly: s.ReadOnly, Paths: s.Path, TTL: ttl}
}

type vendCommand struct {
	Name string `arg:"" help:"Becomes part of the URL."`
	scopeFlags
	TTL       string `name:"ttl" env:"-" default:"until-revoked" help:"How long it lasts, such as 20m, 7d or 2w."`
	OAuthOnly bool   `name:"oauth-only" env:"-" help:"Make no key: each client needs your consent."`
	keyOutput
	remote
}

func (*vendCommand) Help() string {
	return examples("switchboard vend pr-123 --queue ci --verb claim,complete --ttl 20m --key-file agent.key",
		"switchboard vend triage --tool github_list_issues --read-only files --ttl 1h",
		"switchboard vend desk --queue inbox --verb read,push --ttl 7d --oauth-only")
}

func (c *vendCommand) Run(ctx context.Context) error {
	if c.OAuthOnly && c.KeyFile != nil {
		return fault.New(fault.Invalid, "--oauth-only makes no key for --key-file; leave one of them out")
	}
	req := api.NewEndpoint{Name: c.Name, Terms: c.terms(&c.TTL), Key: new(!c.OAuthOnly)}
	return c.deliver(ctx, c.remote, func(client *operator.Client) (api.Endpoint, error) {
		return operator.Send[api.Endpoint](ctx, client, http.MethodPost, "/endpoints", req)
	})
}

type vendAgainCommand struct {
	Endpoint string `arg:"" help:"Its slug or URL."`
	keyOutput
	remote
}

func (*vendAgainCommand) Help() string {
	return examples("switchboard vend-again pr-123-4k7d2m9a --key-file agent.key")
}

func (c *vendAgainCommand) Run(ctx context.Context) error {
	return c.deliver(ctx, c.remote, func(client *operator.Client) (e api.Endpoint, _ error) {
		slug, err := client.Slug(c.Endpoint)
		if err == nil {
			slug, err = operator.Segment("endpoint", slug)
		}
		if err != nil {
			return e, err
		}
		ended, err := operator.Call[api.Ended](ctx, client, http.MethodGet, "/ended-endpoints"+slug)
		switch {
		case err != nil:
			return e, fmt.Errorf("give the slug of an endpoint of yours that has ended: %w", err)
		case ended.Again == nil:
			return e, fault.New(fault.Conflict, "a template vended it; connect a client to the template's URL again")
		case c.KeyFile != nil && !*ended.Again.Key:
			return e, fault.New(fault.Invalid, "it was for OAuth only, so there is no key for --key-file")
		}
		return operator.Send[api.Endpoint](ctx, client, http.MethodPost, "/endpoints", ended.Again)
	})
}

type rotateKeyCommand struct {
	Endpoint string `arg:"" help:"Its slug, URL or name."`
	keyOutput
	remote
}

func (*rotateKeyCommand) Help() string {
	return examples("switchboard rotate-key pr-123 --key-file agent.key")
}

func (c *rotateKeyCommand) Run(ctx context.Context) error {
	return c.deliver(ctx, c.remote, func(client *operator.Client) (api.Endpoint, error) {
		e, _, err := operator.OnEndpoint(ctx, client, c.Endpoint, func(path string) (api.Endpoint, error) {
			return operator.Call[api.Endpoint](ctx, client, http.MethodPost, path+"/rotate-key")
		})
		return e, err
	})
}

type keyOutput struct {
	KeyFile *string `env:"-" placeholder:"FILE" help:"Write the key to this file, with mode 0600, and do not print it."`
}

// deliver makes a key and hands it over. It is shown only once, so the file is tried first.
func (k keyOutput) deliver(ctx context.Context, r remote, makeKey func(*operator.Client) (api.Endpoint, error)) error {
	if k.KeyFile != nil {
		if err := checkKeyFile(ctx, *k.KeyFile); err != nil {
			return err
		}
	}
	return r.call(ctx, func(client *operator.Client) error {
		e, err := makeKey(client)
		if err != nil {
			return err
		}
		if k.KeyFile != nil {
			if _, err := os.Stat(*k.KeyFile); err == nil {
				say("replacing %s; if it had the key of another endpoint, rotate-key makes that one a new key", *k.KeyFile)
			}
			if err := disk.WriteFile(*k.KeyFile, []byte(e.Key+"\n")); err != nil {
				return fmt.Errorf("the key of %s is lost, so rotate it: %w", e.Slug, err)
			}
			e.Key = ""
			say("the key is in %s", *k.KeyFile)
		}
		rows := [][]string{{"slug", e.Slug}, {"url", e.URL}, {"scope", scopeOf(e)}, {"ends", ends(e.ExpiresAt)}}
		if e.Key != "" {
			rows = append(rows, []string{"key", e.Key})
		}
		return show(r.output, e, rows...)
	})
}

// checkKeyFile refuses a file that cannot be written, or whose content could not be made again.
func checkKeyFile(ctx context.Context, path string) error {
	if path == "-" {
		return fault.Field("--key-file", "takes a file; without it, the key goes to standard output")
	}
	if err := disk.CheckWritable(path); err != nil {
		return fault.Field("--key-file", "%v", err)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	old, err := readInput(ctx, "--key-file", path, 1<<20)
	if _, isKey := secret.EndpointKey.Parse(strings.TrimSpace(old)); err == nil && !isKey && strings.TrimSpace(old) != "" {
		return fault.Field("--key-file", "%s holds something other than an endpoint's key; choose another file, or delete it", path)
	}
	return err
}

func scopeOf(e api.Endpoint) string {
	var parts []string
	if len(e.Queues) > 0 {
		parts = append(parts, text.Join(e.Verbs, ",")+" on "+strings.Join(e.Queues, ","))
	}
	for _, on := range e.Upstreams {
		parts = append(parts, text.Count(len(on.Tools), "tool")+" of "+on.Upstream)
	}
	return strings.Join(parts, "; ")
}
