package mcpmount

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/fault"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/relay"
)

// relayedTool serves an upstream's tool under its pin.
func (m *Mount) relayedTool(pin upstream.Pin, scope upstream.Scope) tool {
	t, hints := pin.Tool, pin.Tool.Hints
	definition := &mcp.Tool{
		Name: pin.Name, Title: t.Title, Description: t.Description, InputSchema: t.Input,
		Annotations: &mcp.ToolAnnotations{
			Title: hints.Title, ReadOnlyHint: hints.ReadOnly, DestructiveHint: hints.Destructive, IdempotentHint: hints.Idempotent, OpenWorldHint: hints.OpenWorld,
		},
	}
	if t.Output != nil {
		definition.OutputSchema = t.Output
	}
	if len(scope.Paths) > 0 {
		definition.Description += " It reaches only these paths, and those below them: " + strings.Join(scope.Paths, ", ")
	}
	return tool{definition, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return m.relay(ctx, req, relay.Call{Scope: scope, Pin: pin, Arguments: req.Params.Arguments})
	}}
}

var errOwnCredential = fault.New(fault.Invalid, "the arguments hold the credential of this endpoint, or a token of this server's kind, which is never sent to an upstream; leave it out")

var escapedASCII = regexp.MustCompile(`\\u00[0-7][0-9a-fA-F]`)

// holdsCredential also finds one that is spelt with JSON's escapes, as the upstream would read it.
func holdsCredential(arguments []byte, presented string) bool {
	plain := string(escapedASCII.ReplaceAllFunc(arguments, func(escape []byte) []byte {
		char, _ := hex.DecodeString(string(escape[4:])) // the pattern has checked it
		return char
	}))
	return strings.Contains(plain, presented) || secret.AccessToken.In(plain) || secret.RefreshToken.In(plain)
}

func (m *Mount) relay(ctx context.Context, req *mcp.CallToolRequest, call relay.Call) (*mcp.CallToolResult, error) {
	v := visitOf(ctx)
	if holdsCredential(call.Arguments, v.credential) {
		return toolError(ctx, errOwnCredential), nil
	}
	if len(call.Arguments) > 0 && call.Arguments[0] != '{' && !bytes.Equal(call.Arguments, json.RawMessage("null")) {
		return toolError(ctx, fault.New(fault.Invalid, "the arguments must be an object")), nil
	}
	if result, err := m.resume(v, req, call.Pin.Upstream); result != nil || err != nil {
		return result, err
	}
	ctx, done := m.Door.Work.Calls.Cancellable(ctx, v.call)
	defer done()
	e := v.Access.Endpoint
	call.Caller = relay.Caller{EndpointID: e.ID, Slug: e.Slug, PersonID: e.PersonID, GrantID: v.Access.GrantID, ClientID: v.Access.ClientID}
	if token := req.Params.GetProgressToken(); token != nil {
		call.Progress = func(p *mcp.ProgressNotificationParams) {
			p.ProgressToken = token
			_ = req.Session.NotifyProgress(ctx, p) // an agent that has gone has cancelled the call
		}
	}

	result, err := m.Relay.Call(ctx, call)
	if interrupt, ok := errors.AsType[*upstream.Interrupt](err); ok {
		return m.interrupt(ctx, req, interrupt)
	}
	if _, theirs := errors.AsType[*jsonrpc.Error](err); err != nil && !theirs {
		return toolError(ctx, err), nil
	}
	return result, err
}
