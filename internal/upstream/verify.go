package upstream

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/text"
)

// Verified is what discovery confirmed of an MCP server's OAuth. Later discovery must agree with it.
type Verified struct {
	Target   string // of the spec, whose issuer and endpoints it confirmed
	Resource string
	SendsIss bool // once promised, always required
	At       time.Time
}

// Discovers reports whether the upstream is an MCP server with OAuth, which must publish metadata.
func (s Spec) Discovers() bool { return s.OAuth != nil && s.Kind() == Remote }

// IsVerified reports whether discovery has confirmed the spec as it is now.
func (u Upstream) IsVerified() bool { return u.Verified.Target == u.Target() }

// Provider is what a grant may rely on. It is zero for an HTTP API, which publishes nothing.
type Provider struct {
	Verified Verified
	Metadata ServerMetadata
}

// discover checks the spec against the metadata. It can refuse the spec, and never adds to it.
func (s *Service) discover(ctx context.Context, u Upstream) (p Provider, _ error) {
	o := u.OAuth
	switch {
	case o.Issuer == "" || o.AuthorizationEndpoint == "" || o.TokenEndpoint == "":
		return p, mismatch("the oauth of %s needs an issuer, an authorization_endpoint and a token_endpoint; "+
			"switchboard upstream propose shows what the server suggests", u.Name)
	case o.PKCE == NoPKCE:
		return p, mismatch("%s is an MCP server, which needs PKCE; leave pkce out", u.Name)
	}
	resource, err := s.fetchResource(ctx, u.URL)
	if err != nil {
		return p, err
	}
	m, err := s.fetchServer(ctx, resource, o.Issuer)
	switch {
	case err != nil:
		return p, err
	case m.AuthorizationEndpoint != o.AuthorizationEndpoint:
		return p, mismatch("the issuer's authorization_endpoint is %.200q, and not the configured %s", m.AuthorizationEndpoint, o.AuthorizationEndpoint)
	case m.TokenEndpoint != o.TokenEndpoint:
		return p, mismatch("the issuer's token_endpoint is %.200q, and not the configured %s", m.TokenEndpoint, o.TokenEndpoint)
	}
	return Provider{Verified{u.Target(), resource.Resource, m.SendsIss, time.Now()}, m}, nil
}

// Verify runs before each step of a grant. The first success is pinned.
func (s *Service) Verify(ctx context.Context, u Upstream) (Provider, error) {
	if !u.Discovers() {
		return Provider{}, nil
	}
	p, err := s.discover(ctx, u)
	switch pinned := u.Verified; {
	case err != nil:
		return p, err
	case u.IsVerified() && pinned.Resource != p.Verified.Resource:
		return p, mismatch("%s was verified as the resource %s, and now calls itself %s", u.Name, maskURL(pinned.Resource), maskURL(p.Verified.Resource))
	case u.IsVerified() && (pinned.SendsIss || !p.Verified.SendsIss):
		p.Verified = pinned
		return p, nil
	}
	u.Verified = p.Verified
	return p, s.store.PinMetadata(ctx, u.Record)
}

// VerifyFile verifies the file's upstreams. One that fails stays listed, and its grants are refused.
func (s *Service) VerifyFile(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(s.file)) {
		u, err := s.Named(ctx, name)
		if err == nil {
			_, err = s.Verify(ctx, u)
		}
		if err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "nobody can connect this upstream until its OAuth is verified", "upstream", name, "error", err)
		}
	}
}

// Proposal is what a server's metadata suggests, for an admin to confirm.
type Proposal struct {
	Issuers     []string `json:"issuers" doc:"As the server names them. None has been asked anything, unless it was given."`
	OAuth       OAuth    `json:"oauth" doc:"Its scopes and, if an issuer was given, that issuer's endpoints."`
	NeedsClient bool     `json:"needs_client_id,omitempty" doc:"The issuer offers no registration."`
}

// Propose takes one step of setting OAuth up. With no issuer it asks only the server, which is
// how an issuer that no admin has confirmed gets no request.
func (s *Service) Propose(ctx context.Context, by people.Actor, serverURL, issuer string) (p Proposal, err error) {
	if err := by.Require(people.Admin); err != nil {
		return p, err
	}
	if serverURL, err = destination(s.out, "url", serverURL); err != nil {
		return p, err
	}
	resource, err := s.fetchResource(ctx, serverURL)
	if err != nil {
		return p, err
	}
	if len(resource.Issuers) == 0 {
		return p, fault.Field("url", "the server's metadata names no issuer")
	}
	for _, named := range resource.Issuers[:min(len(resource.Issuers), 5)] {
		p.Issuers = append(p.Issuers, text.Clip(text.Visible(named), 500))
	}
	p.OAuth.Scopes, _ = ParseScopes(resource.Scopes...) // scopes that are none are not proposed
	if strings.TrimSpace(issuer) == "" {
		return p, nil
	}
	if p.OAuth.Issuer, err = destination(s.out, "issuer", issuer); err != nil {
		return p, err
	}
	m, err := s.fetchServer(ctx, resource, p.OAuth.Issuer)
	p.OAuth.AuthorizationEndpoint, p.OAuth.TokenEndpoint, p.NeedsClient = m.AuthorizationEndpoint, m.TokenEndpoint, m.RegistrationEndpoint == ""
	return p, err
}
