package app

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"switchboard/internal/site"
	"switchboard/internal/text"
)

// Config is the flags of serve. Each is also an environment variable.
type Config struct {
	Data
	Listen  string `default:"127.0.0.1:8080" help:"Address to listen on."`
	BaseURL string `name:"base-url" placeholder:"URL" help:"The public URL, which may have a path. Plain http only on loopback. Default: http:// and the listen address."`
	TLS
	MetricsListen string `placeholder:"ADDRESS" help:"Serve Prometheus metrics at /metrics on this address, with no authentication."`
	KeepFree      uint32 `default:"128" placeholder:"MIB" help:"Stop taking new work when the data folder's disk has only this much left. Default: 128."`

	AccessTokenTTL      text.Duration `name:"access-token-ttl" default:"1h" help:"Lifetime of an access token."`
	RefreshGrace        text.Duration `default:"10m" help:"How long the named clients may reuse a rotated refresh token."`
	RefreshGraceClients []string      `placeholder:"ID" default:"https://claude.ai/oauth/claude-code-client-metadata,https://chatgpt.com/oauth/codex/client.json,https://opencode.ai/oauth/opencode/client.json" help:"Clients whose processes share a refresh token. * is every client, and empty is none. Default: Claude Code, Codex and opencode."`

	Registration         bool     `default:"true" negatable:"" help:"Let clients register themselves."`
	ClientDocuments      bool     `default:"true" negatable:"" help:"Accept the URL of a metadata document as a client id."`
	AllowRedirectHosts   []string `placeholder:"HOST" help:"Send codes only to these hosts. localhost is all of loopback, and an app is its scheme and a colon, as in cursor:. Pre-registered clients are exempt."`
	AllowClientDocuments []string `placeholder:"URL" help:"Accept only these metadata documents, and pinned ones."`
	PinClientDocument    []string `type:"path" placeholder:"FILE" help:"Use this copy of a client's metadata document, and never fetch it."`

	SSOIssuer       string   `name:"sso-issuer" placeholder:"URL" help:"An OpenID provider for people to sign in at. Its redirect URI is the base URL and /ui/sso/callback."`
	SSOClientID     string   `name:"sso-client-id" placeholder:"ID" help:"This server's client at that provider."`
	SSOClientSecret string   `name:"sso-client-secret" placeholder:"SECRET" help:"Its secret. Other users of this machine can see an argument, so prefer the variable."`
	SSODomains      []string `name:"sso-domains" placeholder:"DOMAIN" help:"Anyone with a verified email at exactly one of these may enrol. Default: only the invited."`
	Passwords       bool     `default:"true" negatable:"" help:"Let people sign in with a password."`

	NotifyURL    string `name:"notify-url" placeholder:"URL" help:"Where to post a message when something needs a person, such as a Slack webhook."`
	NotifySecret string `placeholder:"SECRET" help:"The Standard Webhooks secret that signs those. Default: the one that admin notify-secret prints."`

	KeepTodos text.Duration `placeholder:"DURATION" help:"Delete done, failed and canceled todos this long after they finish, such as 90d. Default: keep them."`
	KeepAudit text.Duration `placeholder:"DURATION" help:"Delete audit entries of this age. Default: keep them."`

	TrustIssuer   []string `placeholder:"URL" help:"Issuers whose JWTs the operator API takes, for the subjects that an admin has linked."`
	TrustAudience string   `placeholder:"AUD" help:"The audience that those JWTs must have. Default: the base URL and /api."`

	Upstreams       string        `type:"path" default:"" placeholder:"FILE" help:"MCP servers to vend the tools of, in the mcpServers JSON that clients keep."`
	UpstreamTimeout text.Duration `default:"2m" help:"How long a relayed call may go without an answer or progress."`
	UpstreamIdle    text.Duration `default:"10m" help:"How long an unused upstream session or process is kept."`
	MaxProcesses    uint16        `default:"32" help:"The most stdio servers that run at once."`

	AllowPrivate   []string `placeholder:"HOST:PORT" help:"Destinations that the server may fetch from although their address is not public."`
	CAFile         string   `name:"ca-file" type:"path" default:"" placeholder:"FILE" help:"Certificates in PEM to trust when fetching, beside the system's."`
	AllowOrigins   []string `placeholder:"ORIGIN" help:"Web origins that may call a mount, beside our own and loopback."`
	TrustedProxies []string `placeholder:"CIDR" help:"Proxies whose X-Forwarded-For is believed."`

	LimitCalls     float64 `default:"1000" help:"Requests a second for each endpoint, API credential or webhook sender. 0 lifts the limit."`
	LimitAnonymous float64 `default:"100" help:"Requests a second from one address without a valid credential. 0 lifts the limit."`
}

// maxAccessTokenTTL stays below the time for which a rotated token's row is kept.
const maxAccessTokenTTL = 7 * text.Day

func (c Config) check() error {
	switch ttl := time.Duration(c.AccessTokenTTL); {
	case ttl < time.Second || ttl > maxAccessTokenTTL:
		return fmt.Errorf("--access-token-ttl must be from 1s to %s", text.FormatDuration(maxAccessTokenTTL))
	case time.Duration(c.RefreshGrace) > text.Day:
		return errors.New("--refresh-grace must be at most 1d")
	case (c.SSOIssuer == "") != (c.SSOClientID == ""):
		return errors.New("single sign-on needs both --sso-issuer and --sso-client-id")
	case c.SSOIssuer == "" && (!c.Passwords || !text.Blank(c.SSODomains)):
		return errors.New("--no-passwords and --sso-domains need --sso-issuer")
	case tooShort(c.KeepTodos) || tooShort(c.KeepAudit):
		return errors.New("--keep-todos and --keep-audit must be at least 1d; m is minutes, so six months is 180d")
	case min(c.UpstreamTimeout, c.UpstreamIdle) <= 0:
		return errors.New("--upstream-timeout and --upstream-idle must be more than 0")
	case !(c.LimitCalls >= 0 && c.LimitAnonymous >= 0): // NaN too
		return errors.New("--limit-calls and --limit-anonymous must be 0 or more")
	}
	return nil
}

func tooShort(keep text.Duration) bool { return keep != 0 && time.Duration(keep) < text.Day }

// site is the base URL of a server that is listening at the address.
func (c Config) site(listening net.Addr) (site.Site, error) {
	if strings.TrimSpace(c.BaseURL) != "" {
		s, err := site.Parse(c.BaseURL)
		return s, flagError("--base-url", err)
	}
	host, _, _ := net.SplitHostPort(c.Listen)           // it was good enough to listen on
	_, port, _ := net.SplitHostPort(listening.String()) // the real one, if Listen said 0
	if !site.IsLoopback(host) {
		return site.Site{}, fmt.Errorf("--listen %s can be reached from other machines, so --base-url must give the URL that clients use, "+
			"such as https://switchboard.example.com", c.Listen)
	}
	scheme := "http://"
	if c.on() {
		scheme = "https://"
	}
	return site.Parse(scheme + net.JoinHostPort(host, port))
}

func (c Config) origins() ([]string, error) {
	var origins []string
	for _, raw := range c.AllowOrigins {
		u, err := url.Parse(strings.TrimSpace(raw))
		if err != nil || u.Scheme == "" || u.Host == "" || strings.Trim(u.Path, "/") != "" || strings.Contains(raw, "*") {
			return nil, fmt.Errorf("--allow-origins: %q is not one origin, such as https://app.example.com", raw)
		}
		origins = append(origins, site.Origin(u))
	}
	return origins, nil
}

// roots returns nil, which means the system's, unless there are more to trust.
func (c Config) roots() (*x509.CertPool, error) {
	if c.CAFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err == nil && !roots.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s has no certificate in PEM", c.CAFile)
	}
	return roots, err
}

func flagError(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", flag, err)
}
