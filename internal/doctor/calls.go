package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

// harmless lists, for every verb, a tool that changes nothing when it is given no arguments.
var harmless = []string{"list_todos", "heartbeat", "push_todo"}

func (e *exam) toolCall(ctx context.Context) (string, error) {
	// A GET with no session shows whether the key is good, and is not noted as a client's mistake.
	if a, err := e.ask(ctx, http.MethodGet, e.mount, "", "Authorization", "Bearer "+e.key); err != nil {
		return "", err
	} else if a.status == http.StatusUnauthorized {
		return "", found("check on the endpoints page that it is live, and that this is its newest key", "the key is refused")
	}
	withKey := *e.http
	withKey.Transport = &oauth2.Transport{Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: e.key})}
	// The older protocol, since its session id is one more header that a proxy can lose.
	session, err := mcp.NewClient(&mcp.Implementation{Name: "switchboard doctor", Version: "1"}, nil).Connect(ctx,
		&mcp.StreamableClientTransport{Endpoint: e.mount, HTTPClient: &withKey, DisableStandaloneSSE: true},
		&mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		return "", found(inFront, "%v", err)
	}
	defer session.Close()
	e.session = session.ID()

	list, err := session.ListTools(ctx, nil)
	if err != nil {
		return "", found(inFront, "%v", err)
	}
	i := slices.IndexFunc(list.Tools, func(t *mcp.Tool) bool { return slices.Contains(harmless, t.Name) })
	if i < 0 {
		return fmt.Sprintf("%d tools are listed; none is safe to call blindly", len(list.Tools)), nil
	}
	if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: list.Tools[i].Name}); err != nil {
		return "", found(inFront, "%v", err)
	}
	return fmt.Sprintf("%s answers, one of %d tools", list.Tools[i].Name, len(list.Tools)), nil
}

func (e *exam) stream(ctx context.Context) (string, error) {
	if e.session == "" {
		return "", found("make the proxy pass the header Mcp-Session-Id on", "initialize gave no session")
	}
	resp, err := e.open(ctx, http.MethodGet, e.mount, "", "Authorization", "Bearer "+e.key, "Mcp-Session-Id", e.session, "Accept", "text/event-stream")
	if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return "", found("make the proxy pass GET requests and the header Mcp-Session-Id on", "opening a stream gets HTTP %d", resp.StatusCode)
		}
		_, err = resp.Body.Read(make([]byte, 1))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "", found("turn response buffering off in the proxy or tunnel; until then agents can use claim_next with wait_seconds",
			"no byte came in %s, so doorbells would be held back", Timeout)
	}
	return "its first byte comes at once", err
}
