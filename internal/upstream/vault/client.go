package vault

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/site"
	"switchboard/internal/trip"
	"switchboard/internal/upstream"
)

// identity is who we are to a provider, for one grant.
type identity struct {
	ID, Secret string // the secret of a client that was registered for the grant
	AuthMethod string
	Resource   string // what the grant is for
}

func (c identity) secret(u upstream.Upstream) string { return cmp.Or(c.Secret, u.OAuth.ClientSecret) }

// style is never left to the library, which would spend a code on finding it out.
func (c identity) style(u upstream.Upstream) oauth2.AuthStyle {
	if c.secret(u) == "" || cmp.Or(u.OAuth.AuthMethod, c.AuthMethod) == upstream.SecretPost {
		return oauth2.AuthStyleInParams
	}
	return oauth2.AuthStyleInHeader
}

// RedirectURI is the one redirect URI of the upstream with the name. No other shares it, which
// is the defence against mix-up where a provider sends no iss.
func RedirectURI(s site.Site, name string) string {
	return s.URL("/ui/upstreams/" + name + "/callback")
}

// Document is the metadata document of our client for one upstream.
type Document struct {
	ClientID string `json:"client_id"`
	Metadata
}

// Metadata describes our client, in the document and in a registration alike.
type Metadata struct {
	Name          string   `json:"client_name"`
	Redirects     []string `json:"redirect_uris"`
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
	AuthMethod    string   `json:"token_endpoint_auth_method"`
}

// Document is the same for any name, so that it tells a stranger nothing of which upstreams there are.
func (v *Vault) Document(name string) Document {
	return Document{v.site.URL("/oauth/upstreams/" + name + "/client.json"), Metadata{
		Name: "Switchboard", Redirects: []string{RedirectURI(v.site, name)},
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, AuthMethod: "none",
	}}
}

// identify takes the first that the provider allows of a configured client, our document, and a registration.
func (v *Vault) identify(ctx context.Context, u upstream.Upstream, p upstream.Provider, scopes []string) (identity, error) {
	m := p.Metadata
	client := identity{ID: u.OAuth.ClientID, Resource: p.Verified.Resource, AuthMethod: upstream.SecretAuth}
	if slices.Contains(m.AuthMethods, upstream.SecretPost) && !slices.Contains(m.AuthMethods, upstream.SecretAuth) {
		client.AuthMethod = upstream.SecretPost
	}
	switch {
	case client.ID != "":
		return client, nil
	case m.TakesDocuments && v.site.Secure() && !v.site.Loopback: // the provider must be able to fetch it
		client.ID = v.Document(u.Name).ClientID
		return client, nil
	case !sameOrigin(m.RegistrationEndpoint, m.Issuer) && !sameOrigin(m.RegistrationEndpoint, m.TokenEndpoint):
		return client, fault.New(fault.Conflict, "the issuer of %s offers no registration on its own host; an admin must register an app there, "+
			"with the redirect URI %s, and give its client_id", u.Name, RedirectURI(v.site, u.Name))
	}
	return v.register(ctx, u, m, client, scopes)
}

func sameOrigin(a, b string) bool {
	first, errFirst := url.Parse(a)
	second, errSecond := url.Parse(b)
	return errFirst == nil && errSecond == nil && site.Origin(first) == site.Origin(second)
}

// register makes a client for one grant. A shared one that the provider has since purged would
// strand every person on an error page that we never see.
func (v *Vault) register(ctx context.Context, u upstream.Upstream, m upstream.ServerMetadata, client identity, scopes []string) (identity, error) {
	ours := v.Document(u.Name)
	request := &oauthex.ClientRegistrationMetadata{
		ClientName: ours.Name, RedirectURIs: ours.Redirects, GrantTypes: ours.GrantTypes, ResponseTypes: ours.ResponseTypes,
		TokenEndpointAuthMethod: client.AuthMethod, Scope: strings.Join(scopes, " "), ApplicationType: "web",
	}
	if len(m.AuthMethods) > 0 && !slices.Contains(m.AuthMethods, client.AuthMethod) {
		request.TokenEndpointAuthMethod = ours.AuthMethod
	}
	if v.site.Loopback {
		request.ApplicationType = "native"
	}
	got, err := oauthex.RegisterClient(ctx, m.RegistrationEndpoint, request, v.upstreams.Client(m.RegistrationEndpoint))
	if refused, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
		return client, fault.New(fault.Conflict, "the issuer of %s refused to register us, with %s; an admin can register an app there, and give its client_id",
			u.Name, trip.PlainError(refused.ErrorCode))
	} else if err != nil {
		return client, egress.Unreachable("the registration endpoint of "+u.Name, err)
	}
	client.ID, client.AuthMethod = got.ClientID, cmp.Or(got.TokenEndpointAuthMethod, request.TokenEndpointAuthMethod)
	if client.AuthMethod != ours.AuthMethod {
		client.Secret = got.ClientSecret
	}
	return client, nil
}
