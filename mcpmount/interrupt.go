package mcpmount

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
)

const (
	modernProtocol = "2026-07-28"
	// stateLifetime is how long a person may take over a link before the call must start anew.
	stateLifetime = time.Hour
	// inputKey names the one thing that we ever ask a client for.
	inputKey = "credential"
)

// opensLinks reports whether a client has declared URL-mode elicitation. An empty declaration means forms only.
func opensLinks(c *mcp.ClientCapabilities) bool {
	return c != nil && c.Elicitation != nil && c.Elicitation.URL != nil
}

// interrupt asks for a credential out of band. There is no form mode to fall back on: through
// one, a secret would pass the client and could reach the model.
func (m *Mount) interrupt(ctx context.Context, req *mcp.CallToolRequest, i *upstream.Interrupt) (*mcp.CallToolResult, error) {
	v := visitOf(ctx)
	ask := &mcp.ElicitParams{Mode: "url", URL: i.ConnectURL, Message: fmt.Sprintf("%s %s. Open this link to connect it.", i.Provider, i.Reason.Words())}
	switch modern := req.ProtocolVersion() >= modernProtocol; {
	case modern && opensLinks(req.ClientCapabilities()):
		expiry, err := time.Now().Add(stateLifetime).MarshalBinary()
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{inputKey: ask}, RequestState: m.states.Seal(expiry, callBinding(v, req))}, err
	case !modern && v.opensLinks:
		ask.ElicitationID = secret.NewID()
		return nil, mcp.URLElicitationRequiredError([]*mcp.ElicitParams{ask})
	}
	return toolError(ctx, i), nil
}

// callBinding ties a request state to one grant or key, and to one call however a client re-encodes it.
func callBinding(v *visit, req *mcp.CallToolRequest) string {
	arguments := map[string]any{}
	decoder := json.NewDecoder(bytes.NewReader(req.Params.Arguments))
	decoder.UseNumber()
	_ = decoder.Decode(&arguments) // they are an object, or there are none
	canonical, _ := json.Marshal(arguments)
	return fmt.Sprintf("%s %s %x", v.Access.GrantOrKeyID(), req.Params.Name, secret.Hash(string(canonical)))
}

// resume judges a retry. It returns nothing for a call that is to go ahead, which looks the
// credential up again: the client's word that the person agreed counts for nothing.
func (m *Mount) resume(v *visit, req *mcp.CallToolRequest, provider string) (*mcp.CallToolResult, error) {
	if req.Params.RequestState == "" {
		return nil, nil
	}
	var expiry time.Time
	sealed, ok := m.states.Open(req.Params.RequestState, callBinding(v, req))
	if !ok || expiry.UnmarshalBinary(sealed) != nil || !live.At(time.Now(), expiry) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the requestState has expired, or is not for this call; call again without it"}
	}
	answer, _ := req.Params.InputResponses[inputKey].(*mcp.ElicitResult)
	switch {
	case answer != nil && answer.Action == "decline":
		return errorResult("connector_auth_declined", "the user declined to connect "+provider+", so the call did not run"), nil
	case answer != nil && answer.Action == "cancel":
		return errorResult("conflict", "the user dismissed the request to connect "+provider+", so the call did not run"), nil
	}
	return nil, nil
}
