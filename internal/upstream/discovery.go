package upstream

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/site"
)

const (
	fetchTimeout = 10 * time.Second
	maxDocument  = 1 << 20
)

// Client returns the client for short exchanges with URLs that an admin configured.
func (s *Service) Client(urls ...string) *http.Client {
	return s.out.Allowing(urls...).Client(fetchTimeout, maxDocument)
}

func mismatch(format string, args ...any) *fault.Error {
	return fault.New(fault.Mismatch, format, args...)
}

// Challenge returns the parameters of a reply's bearer challenge.
func Challenge(h http.Header) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(h.Values("WWW-Authenticate")) // one that does not parse is none
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params
		}
	}
	return nil
}

// resourceMetadata is what an MCP server says of itself (RFC 9728).
type resourceMetadata struct {
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

// fetchResource asks only the server's own origin. The Resource that it returns is the server's
// canonical URI, which has a final slash only if both the URL and the metadata have one.
func (s *Service) fetchResource(ctx context.Context, serverURL string) (m resourceMetadata, _ error) {
	server, err := url.Parse(serverURL)
	if err != nil {
		return m, err
	}
	origin, path, client := site.Origin(server), server.EscapedPath(), s.Client(serverURL)
	root, trimmed := origin+site.ResourceMetadata, strings.TrimSuffix(path, "/")
	challenge, err := knock(ctx, client, serverURL)
	if err != nil {
		return m, egress.Unreachable(server.Host, err)
	}
	places := slices.Compact([]string{root + trimmed, root})
	if named, err := url.Parse(challenge["resource_metadata"]); err == nil && site.Origin(named) == origin && named.User == nil {
		places = []string{named.String()}
	}
	m, from, err := first[resourceMetadata](ctx, client, server.Host, "protected-resource metadata", places)
	switch {
	case err != nil:
		return m, err
	case m.Resource == origin+trimmed || m.Resource == origin+path:
	case from == root && strings.TrimSuffix(m.Resource, "/") == origin: // the identifier that this place is formed from
		m.Resource = origin + trimmed
	default:
		return m, mismatch("the metadata of %s describes another resource, %.200q", maskURL(origin+trimmed), maskURL(m.Resource))
	}
	if scope := challenge["scope"]; scope != "" {
		m.Scopes = strings.Fields(scope)
	}
	return m, nil
}

// knock returns the server's challenge. It has none if the server challenges only on a call.
func knock(ctx context.Context, client *http.Client, serverURL string) (map[string]string, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, serverURL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := client.Do(r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return Challenge(resp.Header), nil
}

// ServerMetadata is what an authorization server says of itself (RFC 8414).
type ServerMetadata struct {
	Issuer                string   `json:"issuer"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	TokenEndpoint         string   `json:"token_endpoint"`
	RegistrationEndpoint  string   `json:"registration_endpoint"`
	ChallengeMethods      []string `json:"code_challenge_methods_supported"`
	AuthMethods           []string `json:"token_endpoint_auth_methods_supported"`
	TakesDocuments        bool     `json:"client_id_metadata_document_supported"`
	SendsIss              bool     `json:"authorization_response_iss_parameter_supported"`
}

// fetchServer asks an issuer that an admin named, and only if the resource names it too.
func (s *Service) fetchServer(ctx context.Context, resource resourceMetadata, issuer string) (m ServerMetadata, _ error) {
	u, err := url.Parse(issuer)
	if err != nil {
		return m, err
	}
	origin, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	// An empty path equals / (RFC 3986, section 6.2.3). Nothing else is normalised.
	if !slices.ContainsFunc(resource.Issuers, func(listed string) bool {
		return listed == issuer || (path == "" && strings.TrimSuffix(listed, "/") == strings.TrimSuffix(issuer, "/"))
	}) {
		var named []string
		for _, listed := range resource.Issuers[:min(len(resource.Issuers), 5)] {
			named = append(named, maskURL(listed))
		}
		return m, mismatch("%s does not name the issuer %s; it names %.200q", maskURL(resource.Resource), issuer, named)
	}
	const openID = "/.well-known/openid-configuration"
	places := slices.Compact([]string{origin + site.ServerMetadata + path, origin + openID + path, origin + path + openID})
	m, _, err = first[ServerMetadata](ctx, s.Client(issuer), u.Host, "authorization-server metadata", places)
	switch {
	case err != nil:
		return m, err
	case m.Issuer != issuer:
		return m, mismatch("the issuer %s calls itself %.200q", issuer, m.Issuer)
	case !slices.Contains(m.ChallengeMethods, S256):
		return m, mismatch("the issuer %s does not list PKCE with S256, which MCP requires", issuer)
	}
	return m, nil
}

// first returns the first document that is there. An outage is not taken for its absence.
func first[T any](ctx context.Context, client *http.Client, host, what string, places []string) (document T, from string, _ error) {
	for _, place := range places {
		found, err := egress.GetJSON[T](ctx, client, place)
		if err == nil {
			return found, place, nil
		}
		if status, ok := errors.AsType[*egress.StatusError](err); !errors.Is(err, egress.ErrNotJSON) && (!ok || egress.Passing(status.Status)) {
			return document, "", egress.Unreachable(host, err)
		}
	}
	return document, "", mismatch("%s publishes no %s", host, what)
}
