package upstream

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// Spec says how an upstream is reached, and with whose credential.
type Spec struct {
	URL     string            `json:"url,omitempty" doc:"A remote MCP server, or with methods the base URL of an HTTP API."`
	Headers map[string]string `json:"headers,omitempty" doc:"Sent with every request. The values are sealed, and read back as a mask that keeps them."`
	Token   *PastedToken      `json:"token,omitempty" doc:"Each person pastes a token of their own."`
	OAuth   *OAuth            `json:"oauth,omitempty" doc:"Each person authorizes Switchboard at the provider."`
	Methods []string          `json:"methods,omitempty" doc:"Makes it a plain HTTP API, with one tool for each of these."`

	Command string            `json:"command,omitempty" doc:"A local stdio server. Only the upstreams file can give one."`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"cwd,omitempty"`
}

// PastedToken says how a person's own token is sent.
type PastedToken struct {
	Header string `json:"header,omitempty" doc:"Default: Authorization, as a bearer. Any other header gets the token alone."`
}

// OAuth is a provider's authorization server. Requests go to these endpoints and to no others.
type OAuth struct {
	Issuer                string   `json:"issuer,omitempty"`
	AuthorizationEndpoint string   `json:"authorization_endpoint,omitempty"`
	TokenEndpoint         string   `json:"token_endpoint,omitempty"`
	ClientID              string   `json:"client_id,omitempty" doc:"Left out: a published metadata document, or else registration at the issuer."`
	ClientSecret          string   `json:"client_secret,omitempty"`
	AuthMethod            string   `json:"token_endpoint_auth_method,omitempty" doc:"client_secret_basic or client_secret_post."`
	Scopes                []string `json:"scopes,omitempty"`
	PKCE                  string   `json:"pkce,omitempty" doc:"S256, the default, or unsupported for an HTTP API that fails on it."`
}

// The values of OAuth.PKCE and OAuth.AuthMethod.
const (
	S256       = "S256"
	NoPKCE     = "unsupported"
	SecretPost = "client_secret_post"
	SecretAuth = "client_secret_basic"
)

// Kind is what an upstream is.
type Kind string

// The kinds.
const (
	Remote Kind = "remote"
	Stdio  Kind = "stdio"
	API    Kind = "api"
)

// Kind follows from which fields are set.
func (s Spec) Kind() Kind {
	switch {
	case s.Command != "":
		return Stdio
	case len(s.Methods) > 0:
		return API
	}
	return Remote
}

// Personal reports whether each person brings a credential of their own.
func (s Spec) Personal() bool { return s.Token != nil || s.OAuth != nil }

// TokenHeader is the header that carries a person's token.
func (s Spec) TokenHeader() string {
	if s.Token != nil {
		return s.Token.Header
	}
	return "Authorization"
}

// Host is where the upstream is, in words that hold no secret.
func (s Spec) Host() string {
	if u, err := url.Parse(s.URL); err == nil && u.Host != "" {
		return u.Host
	}
	return "a process beside this server"
}

// Target identifies where a person's credential goes. One that was given for another target is
// never sent, so that editing an upstream is no way to collect people's tokens.
func (s Spec) Target() string {
	parts := []string{s.URL, s.TokenHeader()}
	if o := s.OAuth; o != nil {
		parts = append(parts, o.Issuer, o.AuthorizationEndpoint, o.TokenEndpoint, o.ClientID)
	}
	return digest(parts...)
}

func digest(parts ...string) string {
	return hex.EncodeToString(secret.Hash(fmt.Sprintf("%q", parts))[:16])
}

// Methods are those that an HTTP API can be given.
var Methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// normal checks the spec, and returns it as it is stored.
func (s Spec) normal(out *egress.Guard) (_ Spec, err error) {
	s.URL, s.Command = strings.TrimSpace(s.URL), strings.TrimSpace(s.Command)
	switch {
	case s.Command != "" && (s.URL != "" || len(s.Headers)+len(s.Methods) > 0 || s.Personal()):
		return s, fault.Field("command", "a local server takes only args, env and cwd; leave out url, headers, token, oauth and methods")
	case s.Command != "":
		return s, nil
	case s.URL == "":
		return s, fault.Field("url", "give the server's URL")
	case len(s.Args)+len(s.Env) > 0 || s.Dir != "":
		return s, fault.Field("url", "args, env and cwd are for a command; a remote server takes headers")
	case s.Token != nil && s.OAuth != nil:
		return s, fault.Field("token", "choose a pasted token or oauth, not both")
	}
	if s.URL, err = destination(out, "url", s.URL); err != nil {
		return s, err
	}
	if s.Methods, err = normalMethods(s.Methods); err != nil {
		return s, err
	}
	if s.Kind() == API && strings.Contains(s.URL, "?") {
		return s, fault.Field("url", "the base URL of an HTTP API must have no query")
	}
	if s.Token != nil {
		name, err := headerName("token", cmp.Or(strings.TrimSpace(s.Token.Header), "Authorization"))
		if s.Token = &(PastedToken{name}); err != nil {
			return s, err
		}
	}
	if s.OAuth != nil {
		if s.OAuth, err = s.OAuth.normal(out, s.Kind()); err != nil {
			return s, err
		}
	}
	s.Headers, err = s.normalHeaders()
	return s, err
}

// destination reads a URL that a credential will be sent to.
func destination(out *egress.Guard, field, raw string) (string, error) {
	if _, err := out.ParseDestination(raw); err != nil {
		return "", fault.Field(field, "%v", err)
	}
	return strings.TrimSpace(raw), nil
}

func normalMethods(typed []string) ([]string, error) {
	names, err := text.List("methods", 4*len(Methods), strings.Fields(strings.Join(typed, " ")))
	for i, name := range names {
		if names[i] = strings.ToUpper(name); !slices.Contains(Methods, names[i]) {
			return nil, fault.Field("methods", "%q is not one of %s", text.Clip(name, 40), strings.Join(Methods, ", "))
		}
	}
	return names, err
}

// ownHeaders belong to the transport or the protocol.
var ownHeaders = regexp.MustCompile(`^(Host|Connection|Upgrade|Te|Trailer|Transfer-Encoding|Content-(Length|Type)|Accept-Encoding|Idempotency-Key|Mcp-.*)$`)

func headerName(field, typed string) (string, error) {
	name := http.CanonicalHeaderKey(strings.TrimSpace(typed))
	if !httpguts.ValidHeaderFieldName(name) {
		return "", fault.Field(field, "a header's name is one word, such as Authorization or X-Api-Key")
	}
	if ownHeaders.MatchString(name) {
		return "", fault.Field(field, "Switchboard sets the header %s itself; leave it out", name)
	}
	return name, nil
}

func (s Spec) normalHeaders() (map[string]string, error) {
	headers := map[string]string{}
	for typed, value := range s.Headers {
		name, err := headerName("headers", typed)
		switch value = strings.TrimSpace(value); {
		case err != nil:
			return nil, err
		case headers[name] != "":
			return nil, fault.Field("headers", "%s is given twice", name)
		case s.Personal() && name == s.TokenHeader():
			return nil, fault.Field("headers", "%s carries each person's own token; leave it out", name)
		case value == "" || strings.EqualFold(value, "Bearer") || !httpguts.ValidHeaderFieldValue(value):
			return nil, fault.Field("headers", "the value of %s is empty, or is not one line", name)
		}
		headers[name] = value
	}
	return headers, nil
}

// ParseHeaders reads lines of the form "Name: value".
func ParseHeaders(lines []string) (map[string]string, error) {
	headers := map[string]string{}
	for i, line := range lines {
		name, value, found := strings.Cut(line, ":")
		if _, twice := headers[name]; twice || (!found && strings.TrimSpace(line) != "") {
			return nil, fault.Field("headers", "write each header once, as Name: value; number %d is not", i+1)
		} else if found {
			headers[name] = value
		}
	}
	return headers, nil
}

// normal lets an MCP server's endpoints be missing: in the file, that refuses a grant and not the start.
func (o OAuth) normal(out *egress.Guard, kind Kind) (_ *OAuth, err error) {
	for _, f := range []struct {
		name  string
		value *string
	}{{"issuer", &o.Issuer}, {"authorization_endpoint", &o.AuthorizationEndpoint}, {"token_endpoint", &o.TokenEndpoint}} {
		if *f.value = strings.TrimSpace(*f.value); *f.value != "" || (kind == API && f.name != "issuer") {
			if *f.value, err = destination(out, f.name, *f.value); err != nil {
				return nil, err
			}
		}
	}
	o.ClientID, o.ClientSecret = strings.TrimSpace(o.ClientID), strings.TrimSpace(o.ClientSecret)
	o.AuthMethod, o.PKCE = text.Fold(o.AuthMethod), text.Fold(o.PKCE)
	if o.PKCE == "" || o.PKCE == "s256" {
		o.PKCE = S256
	}
	switch {
	case o.ClientID == "" && (kind == API || o.ClientSecret != ""):
		return nil, fault.Field("client_id", "register an app at the provider, and give its id")
	case o.PKCE != S256 && o.PKCE != NoPKCE:
		return nil, fault.Field("pkce", "must be %s or %s", S256, NoPKCE)
	case !slices.Contains([]string{"", SecretAuth, SecretPost}, o.AuthMethod):
		return nil, fault.Field("token_endpoint_auth_method", "must be %s or %s", SecretAuth, SecretPost)
	}
	o.Scopes, err = ParseScopes(o.Scopes...)
	return &o, err
}

const maxScopes = 100

var scopeToken = regexp.MustCompile(`^[!#-\[\]-~]{1,200}$`)

// ParseScopes reads a provider's scopes, which keep their letter case.
func ParseScopes(items ...string) ([]string, error) {
	scopes, err := text.Words("scopes", maxScopes, items)
	if i := slices.IndexFunc(scopes, func(s string) bool { return !scopeToken.MatchString(s) }); i >= 0 {
		return nil, fault.Field("scopes", "%q is not an OAuth scope", text.Clip(scopes[i], 40))
	}
	return scopes, err
}
