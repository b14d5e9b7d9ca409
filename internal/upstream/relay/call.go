package relay

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/fault"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/vault"
)

const mayHaveRun = "the call may have run, so it was not repeated"

// callTool makes one attempt at a tool of an MCP server.
func (r *Relay) callTool(ctx context.Context, u upstream.Upstream, credential vault.Credential, c Call) (_ *mcp.CallToolResult, err error) {
	l, err := r.acquire(ctx, u, credential, c.Caller)
	if err != nil {
		return nil, err
	}
	defer l.release()
	defer func() {
		if err != nil && u.Kind() == upstream.Stdio {
			l.suspectHang(context.Cause(ctx))
		}
	}()
	ctx = withToken(ctx, credential.Token)
	if err := l.checkPin(ctx, c.Pin); err != nil {
		return nil, err
	}

	hide := l.hide.with(credential.Token, *l.token.Load())
	params := &mcp.CallToolParams{Name: c.Pin.Tool.Name}
	if len(c.Arguments) > 0 && string(c.Arguments) != "null" {
		params.Arguments = c.Arguments
	}
	defer l.followProgress(params, c, hide)()
	result, err := l.session.CallTool(ctx, params)
	if answer, ok := ownError(err); ok {
		return nil, relayedError(u, hide, answer)
	} else if errors.Unwrap(err) == mcp.ErrConnectionClosed && l.ctx.Err() == nil { //nolint:errorlint // a real closing has a cause beside it
		return nil, refusedWith(u, codeClosing)
	} else if err != nil {
		if ctx.Err() == nil && l.brokenBy(err) {
			l.work.Cut(errBroken) // now, so that the very next call does not find it
		}
		return nil, l.explain(err, mayHaveRun)
	}
	if result.NeedsInput() || result.InputRequests != nil {
		return nil, needsInput(u)
	}
	// Its _meta stays behind: it names the upstream as the server, and points at resources that are not relayed.
	return scrub(hide, &mcp.CallToolResult{Content: result.Content, StructuredContent: result.StructuredContent, IsError: result.IsError})
}

// brokenBy reports whether the SDK gives a session up on an error. It keeps a remote one only
// through a request that failed in transit, and a local one until the pipes fail.
func (l *link) brokenBy(err error) bool {
	if l.upstream.Kind() == upstream.Remote {
		_, inTransit := errors.AsType[*url.Error](err)
		return !inTransit
	}
	return pipeBroke(err)
}

func pipeBroke(err error) bool {
	_, write := errors.AsType[*fs.PathError](err)
	_, big := errors.AsType[*http.MaxBytesError](err)
	return write || big || errors.Is(err, io.EOF) || errors.Is(err, mcp.ErrConnectionClosed)
}

// ownError finds the JSON-RPC error that the upstream sent. The SDK has some for its own use.
func ownError(err error) (*jsonrpc.Error, bool) {
	const rejectedByTransport = -32005
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	return answer, ok && !errors.Is(err, mcp.ErrConnectionClosed) && (answer.Code != rejectedByTransport || answer.Message != "rejected by transport")
}

// codeClosing is a code that any server may use. The SDK takes it for its own, and drops its message.
const codeClosing = -32004

func refusedWith(u upstream.Upstream, code int64) error {
	return fault.New(fault.Internal, "%s refused the call with the JSON-RPC error %d", u.Name, code)
}

func needsInput(u upstream.Upstream) error {
	return fault.New(fault.Conflict, "%s wants to ask the user something for this call, and its questions are not relayed", u.Name)
}

// relayedError passes an error on, unless the agent's client would take it for ours and act on it.
func relayedError(u upstream.Upstream, hide scrubber, answer *jsonrpc.Error) error {
	switch answer.Code {
	case mcp.CodeURLElicitationRequired, mcp.CodeMissingRequiredClientCapabilities:
		return needsInput(u)
	case mcp.CodeHeaderMismatch, mcp.CodeUnsupportedProtocolVersion, jsonrpc.CodeMethodNotFound:
		return refusedWith(u, answer.Code)
	}
	return &jsonrpc.Error{Code: answer.Code, Message: hide.text(answer.Message), Data: json.RawMessage(hide.json(answer.Data))}
}
