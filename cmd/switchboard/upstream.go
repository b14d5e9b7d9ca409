package main

import (
	"context"
	"net/http"
	"strings"

	"switchboard/internal/operator"
	"switchboard/internal/text"
	"switchboard/web/api"
)

type upstreamCommands struct {
	List       listUpstreamsCommand      `cmd:"" help:"List the upstreams that you may use."`
	Tools      upstreamToolsCommand      `cmd:"" help:"Ask an upstream for its tools."`
	Disconnect disconnectUpstreamCommand `cmd:"" help:"Forget your own credential for an upstream."`
	Set        setUpstreamCommand        `cmd:"" help:"Add a remote upstream, or replace how it is reached."`
	Propose    proposeCommand            `cmd:"" help:"Show the OAuth settings that a server suggests."`
	Policy     policyCommand             `cmd:"" help:"Change who may vend an upstream, and its caps."`
	Remove     removeUpstreamCommand     `cmd:"" help:"Remove an upstream."`
}

type listUpstreamsCommand struct{ remote }

func (*listUpstreamsCommand) Help() string { return examples("switchboard upstream list") }

func (c *listUpstreamsCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		return showList(c.output, operator.List[api.Upstream](ctx, client, "/upstreams", nil), 0, "NAME KIND AT CREDENTIAL CONNECTION", func(u api.Upstream) []string {
			if u.Connection != "" && u.Connection != "connected" {
				u.Connection += ": " + u.ConnectURL
			}
			return []string{u.Name, string(u.Kind), u.Host, string(u.Credential), u.Connection}
		})
	})
}

type oneUpstream struct {
	Name string `arg:"" help:"The upstream's name."`
	remote
}

func (c oneUpstream) on(ctx context.Context, act func(client *operator.Client, path string) error) error {
	return c.callOn(ctx, "/upstreams", "upstream's name", c.Name, act)
}

type upstreamToolsCommand struct{ oneUpstream }

func (*upstreamToolsCommand) Help() string { return examples("switchboard upstream tools github") }

func (c *upstreamToolsCommand) Run(ctx context.Context) error {
	return c.on(ctx, func(client *operator.Client, path string) error { return showTools(ctx, client, c.output, path) })
}

func showTools(ctx context.Context, client *operator.Client, o output, path string) error {
	tools, err := operator.Call[api.Tools](ctx, client, http.MethodGet, path+"/tools")
	if err != nil {
		return err
	}
	rows := [][]string{{"TOOL", "NOTE", "DESCRIPTION"}}
	for _, t := range tools.Items {
		var notes []string
		if t.Definition.Hints.ReadOnly {
			notes = append(notes, "read-only")
		}
		if t.Withheld != "" {
			notes = append(notes, "withheld: "+t.Withheld)
		} else if t.Any() {
			notes = append(notes, "reworded")
		}
		rows = append(rows, []string{t.Name, strings.Join(notes, ", "), text.Clip(strings.Join(strings.Fields(t.Definition.Description), " "), 70)})
	}
	return show(o, tools.Items, rows...)
}

type pinsCommand struct {
	Endpoint string `arg:"" help:"Its slug, URL or name."`
	remote
}

func (*pinsCommand) Help() string {
	return examples("switchboard pins pr-123", "switchboard pins pr-123 --json | jq '.[].differences'")
}

func (c *pinsCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		_, _, err := operator.OnEndpoint(ctx, client, c.Endpoint, func(path string) (struct{}, error) {
			return struct{}{}, showTools(ctx, client, c.output, path)
		})
		return err
	})
}

type disconnectUpstreamCommand struct{ oneUpstream }

func (*disconnectUpstreamCommand) Help() string {
	return examples("switchboard upstream disconnect github")
}

func (c *disconnectUpstreamCommand) Run(ctx context.Context) error {
	return c.on(ctx, deleting(ctx, "/connection", "disconnected; revoke the credential at the provider too"))
}
