package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"switchboard/internal/egress"
	"switchboard/internal/upstream"
)

// challengeError is an upstream's refusal of a credential, which it gives before it runs anything.
type challengeError struct {
	token  string // the one that it refused
	stepUp bool
	scope  string
}

func (*challengeError) Error() string { return "the upstream asks for a credential" }

// errSessionGone says that the upstream has forgotten the session, and so ran nothing.
var errSessionGone = errors.New("the upstream has forgotten the session")

// authorize is the one place that puts credentials on a request to an upstream.
func authorize(h http.Header, u upstream.Upstream, token string) {
	for name, value := range u.Headers {
		h.Set(name, value)
	}
	if name := u.TokenHeader(); token != "" && name == "Authorization" {
		h.Set(name, "Bearer "+token)
	} else if token != "" {
		h.Set(name, token)
	}
}

// challengeIn returns nil for a reply that a better credential would not change.
func challengeIn(resp *http.Response, token string) error {
	if resp.StatusCode == http.StatusUnauthorized {
		return &challengeError{token: token}
	}
	if resp.StatusCode == http.StatusForbidden {
		if params := upstream.Challenge(resp.Header); params["error"] == "insufficient_scope" {
			return &challengeError{token, true, params["scope"]}
		}
	}
	return nil
}

type tokenKey struct{}

// withToken makes a call's requests carry its own token, so that a refusal is of that one.
func withToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

func (l *link) httpClient() *http.Client {
	client := l.relay.Egress.Allowing(l.upstream.URL).Client(0, maxAnswer)
	client.Transport = linkTransport{l, client.Transport}
	return client
}

// linkTransport adds the credentials, and names the refusals that the SDK would only put in words.
type linkTransport struct {
	link *link
	next http.RoundTripper
}

func (t linkTransport) authorized(ctx context.Context, r *http.Request) (_ *http.Request, token string) {
	token, ok := ctx.Value(tokenKey{}).(string)
	if !ok {
		token = *t.link.token.Load()
	}
	r = r.Clone(ctx)
	authorize(r.Header, t.link.upstream, token)
	return r, token
}

func (t linkTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet && r.Header.Get("Last-Event-ID") == "" {
		return t.listen(r), nil
	}
	r, token := t.authorized(r.Context(), r)
	resp, err := t.next.RoundTrip(r)
	if err != nil || resp.StatusCode/100 == 2 || r.Method != http.MethodPost {
		return resp, err
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20)) // a refusal that breaks off is judged by its status
	if err := challengeIn(resp, token); err != nil {
		return nil, err
	}
	// The protocol says 404. Servers built on the TypeScript SDK's examples say 400, in these words.
	inSession, bad := r.Header.Get("Mcp-Session-Id") != "", resp.StatusCode == http.StatusBadRequest
	if inSession && (resp.StatusCode == http.StatusNotFound || (bad && noSession.Match(body))) {
		return nil, errSessionGone
	}
	message, _ := jsonrpc.DecodeMessage(body)
	answer, ok := message.(*jsonrpc.Response)
	ofArguments := ok && errors.Is(answer.Error, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams})
	if inSession && bad && !ofArguments && bytes.Contains(bytes.ToLower(body), []byte("session")) {
		t.link.work.Cut(errBroken) // other words are enough to open another for the next call, and not to repeat this one
	}
	if !ok || answer.Error == nil || egress.Passing(resp.StatusCode) {
		return nil, &egress.StatusError{Status: resp.StatusCode}
	}
	whole := *resp
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

var noSession = regexp.MustCompile(`(?i)no valid session id|server not initialized`)
