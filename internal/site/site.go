// Package site makes every public URL from the one configured base URL, and reads URLs back
// into what they name. Request headers play no part.
package site

import (
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// The well-known documents of RFC 8414 and RFC 9728.
const (
	ServerMetadata   = "/.well-known/oauth-authorization-server"
	ResourceMetadata = "/.well-known/oauth-protected-resource"
)

// The routes of the authorization server.
const (
	AuthorizePath = "/oauth/authorize"
	TokenPath     = "/oauth/token"
	RegisterPath  = "/oauth/register"
	RevokePath    = "/oauth/revoke"
)

// Where the protected resources are, below the base URL.
const (
	MountPrefix = "/mcp/"
	A2APrefix   = "/a2a/"
	APIPath     = "/api"
)

// Site is a deployment's base URL.
type Site struct {
	Origin   string // scheme, host and any port that is not the default, in lowercase
	BasePath string // empty, or a path with no final slash
	Loopback bool
}

var basePathPattern = regexp.MustCompile(`^(/[A-Za-z0-9._~-]+)*$`)

// Parse reads a base URL. It refuses plain http unless the host is loopback.
func Parse(raw string) (Site, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return Site{}, fmt.Errorf("%q is not an http or https URL, such as https://switchboard.example.com", raw)
	}
	s := Site{Origin: Origin(u), BasePath: cleanPath(u), Loopback: IsLoopback(u.Hostname())}
	switch {
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return Site{}, fmt.Errorf("%s must have no user, query or fragment", u.Redacted())
	case u.Scheme == "http" && !s.Loopback:
		return Site{}, fmt.Errorf("%q would carry tokens over the network in the clear; use https, or a loopback host", raw)
	case u.Hostname() == "":
		return Site{}, fmt.Errorf("%q has no host", raw)
	case !basePathPattern.MatchString(s.BasePath):
		return Site{}, fmt.Errorf("the path of %q may use only letters, digits and . _ ~ -", raw)
	}
	return s, nil
}

// String is the base URL, which is also the OAuth issuer.
func (s Site) String() string { return s.Origin + s.BasePath }

// Secure reports whether the site is served over https.
func (s Site) Secure() bool { return strings.HasPrefix(s.Origin, "https:") }

// URL is the public URL of a route.
func (s Site) URL(route string) string { return s.String() + route }

// Path is the public path of a route, for links between pages.
func (s Site) Path(route string) string { return s.BasePath + route }

// Mount is the URL of an endpoint.
func (s Site) Mount(slug string) string { return s.URL(MountPrefix + url.PathEscape(slug)) }

// A2A is the URL of an endpoint as an agent.
func (s Site) A2A(slug string) string { return s.URL(A2APrefix + url.PathEscape(slug)) }

// Hook is the URL of a webhook.
func (s Site) Hook(id string) string { return s.URL("/hooks/" + id) }

// InvitationURL is the link with which someone joins.
func (s Site) InvitationURL(token string) string { return s.URL("/ui/join?token=" + token) }

// MetadataURL is where RFC 9728 puts the metadata of the resource at a route.
func (s Site) MetadataURL(route string) string { return s.Origin + ResourceMetadata + s.Path(route) }

// Route returns the route that a URL names on this site, under ordinary URL normalisation and
// with no final slash. It reports false for a URL anywhere else.
func (s Site) Route(raw string) (string, bool) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || Origin(u) != s.Origin {
		return "", false
	}
	route, ok := strings.CutPrefix(cleanPath(u), s.BasePath)
	return route, ok && (route == "" || route[0] == '/')
}

// Origin returns the normal form of a URL's origin.
func Origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	if port := u.Port(); port == "" || u.Scheme+port == "http80" || u.Scheme+port == "https443" {
		host = strings.TrimSuffix(host, ":"+port)
	}
	return u.Scheme + "://" + host
}

func cleanPath(u *url.URL) string {
	// An escaped slash is data, not a separator (RFC 3986, section 2.2).
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment) // EscapedPath is always well formed
		segments[i] = url.PathEscape(decoded)
	}
	return strings.TrimSuffix(path.Clean("/"+strings.Join(segments, "/")), "/")
}

// IsLoopback reports whether a host name always means this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.IsLoopback())
}
