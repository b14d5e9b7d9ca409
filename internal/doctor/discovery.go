package doctor

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"switchboard/internal/gate"
	"switchboard/internal/site"
	"switchboard/internal/upstream"
)

const (
	inFront       = "let this path through the CDN, firewall or sign-in wall in front of the server"
	wellKnown     = "make the proxy pass /.well-known/oauth-* at the root of the host on to the server"
	inspector     = "http://localhost:6274" // the origin of a client that runs in a browser
	authenticate  = "WWW-Authenticate"
	allowedOrigin = "Access-Control-Allow-Origin"
)

type serverMetadata = oauthex.AuthServerMeta

func (e *exam) knock(ctx context.Context, headers ...string) (answer, map[string]string, error) {
	a, err := e.ask(ctx, http.MethodPost, e.mount, "{}", append(headers, "Content-Type", "application/json")...)
	return a, upstream.Challenge(a.header), err
}

func (e *exam) challenge(ctx context.Context) (string, error) {
	a, params, err := e.knock(ctx)
	switch {
	case err != nil:
		return "", err
	case a.header.Get("Location") != "":
		return "", found("use the final URL, since clients drop their token on a redirect; if it is a sign-in wall, exempt this path",
			"%s redirects to %s", e.mount, a.header.Get("Location"))
	case a.status == http.StatusNotFound:
		return "", found("copy the URL from the endpoints page, and check the proxy's routes", "%s is not found", e.mount)
	case a.status >= http.StatusInternalServerError:
		return "", found("check that the server is running, and that the proxy can reach it", "a call gets HTTP %d", a.status)
	case a.status != http.StatusUnauthorized:
		return "", found(inFront, "a call with no credential gets HTTP %d, not 401", a.status)
	case params["resource_metadata"] == "":
		return "", found("make the proxy pass the header WWW-Authenticate on unchanged", "the 401 does not say where its metadata is")
	}
	e.metadataURL = params["resource_metadata"]
	return "a call with no credential gets 401, and where to look", nil
}

func (e *exam) bearerHeader(ctx context.Context) (string, error) {
	_, params, err := e.knock(ctx, "Authorization", "Bearer made-up")
	if err == nil && params["error"] != "invalid_token" {
		err = found("make the proxy or CDN pass the header Authorization on", "the server did not see the token that was sent")
	}
	return "tokens reach the server", err
}

func fetch[T any](ctx context.Context, e *exam, url string) (document T, err error) {
	a, err := e.ask(ctx, http.MethodGet, url, "")
	if err == nil && (a.status != http.StatusOK || json.Unmarshal(a.body, &document) != nil) {
		err = found(wellKnown, "%s gives HTTP %d and no JSON document", url, a.status)
	}
	return document, err
}

func (e *exam) resourceMetadata(ctx context.Context) (string, error) {
	m, err := fetch[oauthex.ProtectedResourceMetadata](ctx, e, e.metadataURL)
	switch {
	case err != nil:
		return "", err
	case m.Resource != e.mount:
		return "", found("give clients that URL, or restart the server with --base-url set to the public URL", "the server calls this endpoint %s", m.Resource)
	case len(m.AuthorizationServers) == 0:
		return "", found(wellKnown, "the metadata names no authorization server")
	}
	e.issuer = m.AuthorizationServers[0]
	return "it describes this very URL", nil
}

func (e *exam) serverMetadata(ctx context.Context) (string, error) {
	issuer, err := site.Parse(e.issuer)
	if err != nil {
		return "", err
	}
	if e.server, err = fetch[serverMetadata](ctx, e, issuer.Origin+site.ServerMetadata+issuer.BasePath); err != nil {
		return "", err
	}
	if e.server.Issuer != e.issuer || !slices.Contains(e.server.CodeChallengeMethodsSupported, "S256") {
		return "", found(wellKnown, "the metadata of %s is that of another server, %q", e.issuer, e.server.Issuer)
	}
	if e.server.RegistrationEndpoint == "" && !e.server.ClientIDMetadataDocumentSupported {
		return e.issuer + ", for pre-registered clients only", nil
	}
	return e.issuer, nil
}

func (e *exam) tokenEndpoint(ctx context.Context) (string, error) {
	for _, url := range []string{e.server.TokenEndpoint, e.server.RegistrationEndpoint} {
		if url == "" {
			continue
		}
		a, err := e.ask(ctx, http.MethodPost, url, "", "Content-Type", "application/x-www-form-urlencoded")
		if err != nil {
			return "", err
		}
		var refusal gate.ErrorBody
		if json.Unmarshal(a.body, &refusal) != nil || !strings.HasPrefix(refusal.Error, "invalid_") {
			return "", found(inFront, "an empty post to %s gets HTTP %d and no OAuth error", url, a.status)
		}
	}
	return "posts reach it, and its errors come back whole", nil
}

func (e *exam) cors(ctx context.Context) (string, error) {
	const fix = "make the proxy pass OPTIONS requests and Access-Control headers on, and add none of its own"
	for _, url := range []string{e.metadataURL, e.server.TokenEndpoint, e.mount} {
		a, err := e.ask(ctx, http.MethodOptions, url, "", "Origin", inspector, "Access-Control-Request-Method", http.MethodPost)
		if err != nil {
			return "", err
		}
		if allowed := strings.Join(a.header.Values(allowedOrigin), ", "); a.status/100 != 2 || (allowed != "*" && allowed != inspector) {
			return "", found(fix, "a browser's preflight to %s gets HTTP %d with %s %q", url, a.status, allowedOrigin, allowed)
		}
	}
	a, _, err := e.knock(ctx, "Origin", inspector)
	if err == nil && !strings.Contains(strings.ToLower(a.header.Get("Access-Control-Expose-Headers")), strings.ToLower(authenticate)) {
		err = found(fix, "a page cannot read the challenge")
	}
	return "a client in a browser can discover, exchange and call", err
}
