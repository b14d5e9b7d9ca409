package main

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"

	"switchboard/internal/fault"
	"switchboard/internal/operator"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

type upstreamChange struct {
	oneUpstream
	Yes bool `env:"-" help:"Revoke the endpoints and credentials that exceed the change without asking."`
}

// change makes a request that may revoke endpoints. It names them, and goes on only if the person agrees.
func (c upstreamChange) change(ctx context.Context, send func(client *operator.Client, path, query string) error) error {
	return c.on(ctx, func(client *operator.Client, path string) error {
		err := send(client, path, "")
		problem, ok := errors.AsType[*api.Problem](err)
		if !ok || problem.Code != api.ConfirmationRequired {
			return err
		}
		for _, e := range problem.Revokes {
			say("this revokes %s of %s: %s", e.Slug, e.Owner, e.Why)
		}
		for _, email := range problem.Disconnects {
			say("this deletes the credential of %s, who loses the upstream", email)
		}
		if c.Yes {
			return send(client, path, "?confirm="+upstream.ConfirmAll)
		}
		if !onTerminal() || !agrees(ctx, "go on?") {
			return errors.New("nothing was changed; to revoke these, add --yes")
		}
		return send(client, path, "?confirm="+problem.Confirm)
	})
}

func (c upstreamChange) saved(u api.Upstream, err error) error {
	if err != nil {
		return err
	}
	policy := u.Setup.Policy
	rows := [][]string{
		{"name", u.Name}, {"at", u.Host}, {"credential", string(u.Credential)},
		{"people", strings.Join(policy.People, ",")}, {"tools", strings.Join(policy.Tools, ",")}, {"max lifetime", policy.MaxLifetime},
	}
	if u.Setup.RedirectURI != "" {
		rows = append(rows, []string{"redirect URI", u.Setup.RedirectURI})
	}
	return show(c.output, u, rows...)
}

type setUpstreamCommand struct {
	upstreamChange
	ServerURL   string   `arg:"" name:"server-url" help:"The MCP server's URL, or the HTTP API's base URL."`
	Header      []string `env:"-" sep:"none" placeholder:"'NAME: VALUE'" help:"A shared header. A variable in braces and single quotes is expanded here, which keeps its value out of the arguments."`
	TokenHeader string   `env:"-" placeholder:"NAME" help:"Each person pastes a token, which is sent in this header, such as Authorization."`
	Method      []string `env:"-" help:"Makes it a plain HTTP API with these methods."`

	Issuer                  string   `env:"-" group:"OAuth:"`
	AuthorizationEndpoint   string   `env:"-" group:"OAuth:" placeholder:"URL"`
	TokenEndpoint           string   `env:"-" group:"OAuth:" placeholder:"URL"`
	ClientID                string   `env:"-" group:"OAuth:" name:"client-id" help:"Default: the server registers itself."`
	ClientSecret            string   `env:"-" group:"OAuth:" help:"Expanded like a header."`
	TokenEndpointAuthMethod string   `env:"-" group:"OAuth:" placeholder:"METHOD" help:"client_secret_basic or client_secret_post."`
	Scope                   []string `env:"-" group:"OAuth:"`
	PKCE                    string   `env:"-" group:"OAuth:" name:"pkce" help:"unsupported, for an HTTP API that fails on it."`
}

func (*setUpstreamCommand) Help() string {
	return examples(`switchboard upstream set search https://mcp.example.com/mcp --header 'Authorization: Bearer ${SEARCH_KEY}'`,
		"switchboard upstream set github https://api.githubcopilot.com/mcp/ --token-header Authorization")
}

func (c *setUpstreamCommand) Run(ctx context.Context) (err error) {
	var x upstream.Expander
	for i, header := range c.Header {
		c.Header[i] = x.ExpandHidden("--header", header)
	}
	spec := upstream.Spec{URL: x.ExpandHidden("url", c.ServerURL), Methods: c.Method, OAuth: x.ExpandOAuth(upstream.OAuth{
		Issuer: c.Issuer, AuthorizationEndpoint: c.AuthorizationEndpoint, TokenEndpoint: c.TokenEndpoint, ClientID: c.ClientID,
		ClientSecret: c.ClientSecret, AuthMethod: c.TokenEndpointAuthMethod, Scopes: c.Scope, PKCE: c.PKCE,
	})}
	if x.Err != nil {
		return fault.New(fault.Invalid, "%v", x.Err)
	}
	if reflect.ValueOf(*spec.OAuth).IsZero() {
		spec.OAuth = nil
	}
	if c.TokenHeader != "" {
		spec.Token = &upstream.PastedToken{Header: c.TokenHeader}
	}
	if spec.Headers, err = upstream.ParseHeaders(c.Header); err != nil {
		return err
	}
	return c.change(ctx, func(client *operator.Client, path, query string) error {
		return c.saved(operator.Send[api.Upstream](ctx, client, http.MethodPut, path+query, spec))
	})
}

type proposeCommand struct {
	ServerURL string `arg:"" name:"server-url" help:"The MCP server's URL."`
	Issuer    string `env:"-" help:"Confirm one of the issuers that it names, and ask that for its endpoints."`
	remote
}

func (*proposeCommand) Help() string {
	return examples("switchboard upstream propose https://mcp.example.com/mcp",
		"switchboard upstream propose https://mcp.example.com/mcp --issuer https://id.example.com")
}

func (c *proposeCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		p, err := operator.Send[upstream.Proposal](ctx, client, http.MethodPost, "/upstream-proposals", api.ProposalRequest{URL: c.ServerURL, Issuer: c.Issuer})
		if err != nil {
			return err
		}
		o := p.OAuth
		if o.Issuer == "" {
			defer say("if you trust an issuer, run this again with --issuer")
			return show(c.output, p, []string{"issuers", strings.Join(p.Issuers, " ")}, []string{"scopes", strings.Join(o.Scopes, " ")})
		}
		if p.NeedsClient {
			defer say("the issuer offers no registration: register an app there, and give its client_id")
		}
		return show(c.output, p, []string{"issuer", o.Issuer}, []string{"authorization_endpoint", o.AuthorizationEndpoint},
			[]string{"token_endpoint", o.TokenEndpoint}, []string{"scopes", strings.Join(o.Scopes, " ")})
	})
}

type policyCommand struct {
	upstreamChange
	People      []string `env:"-" help:"Emails, or * for everyone. Admins always may. default goes back to the default."`
	Tool        []string `env:"-" help:"Only these can be vended. any lifts the cap."`
	MaxLifetime *string  `env:"-" help:"The longest lifetime of an endpoint. until-revoked lifts the cap."`
}

func (*policyCommand) Help() string {
	return "What is left out stays as it is.\n\n" + examples("switchboard upstream policy search --people '*' --tool search_query --max-lifetime 24h")
}

func (c *policyCommand) Run(ctx context.Context) error {
	return c.change(ctx, func(client *operator.Client, path, query string) error {
		u, err := operator.Call[api.Upstream](ctx, client, http.MethodGet, path)
		if err != nil {
			return err
		}
		var policy upstream.PolicyRequest
		if u.Setup != nil { // without the scope admin, the next request says so
			policy = u.Setup.Policy
		}
		policy.People, policy.Tools = replaced(policy.People, c.People, "default"), replaced(policy.Tools, c.Tool, "any")
		if c.MaxLifetime != nil {
			if policy.MaxLifetime = *c.MaxLifetime; strings.TrimSpace(policy.MaxLifetime) == "" {
				return fault.Field("--max-lifetime", "is empty; give a duration, or until-revoked")
			}
		}
		return c.saved(operator.Send[api.Upstream](ctx, client, http.MethodPut, path+"/policy"+query, policy))
	})
}

// replaced lifts a cap only for the word that says so, and never for a variable that was empty.
func replaced(stored, typed []string, lift string) []string {
	switch joined := strings.Trim(strings.Join(typed, ","), ", "); {
	case joined == "":
		return stored
	case strings.EqualFold(joined, lift):
		return nil
	}
	return typed
}

type removeUpstreamCommand struct{ upstreamChange }

func (*removeUpstreamCommand) Help() string { return examples("switchboard upstream remove search") }

func (c *removeUpstreamCommand) Run(ctx context.Context) error {
	return c.change(ctx, func(client *operator.Client, path, query string) error {
		return deleting(ctx, query, "removed")(client, path)
	})
}
