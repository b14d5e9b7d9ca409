package mcpmount

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/vend"
)

// Clients before 2026-07-28 have sessions. Ours are only an id, sealed to the grant or key that
// opened it, so they survive a refresh and a restart and need no storage.
const sessionHeader = "Mcp-Session-Id"

const versionHeader = "Mcp-Protocol-Version"

func (m *Mount) checkSession(r *http.Request, v *visit) error {
	if r.Header.Get(sessionHeader) == "" || r.Header.Get(versionHeader) == modernProtocol {
		return nil
	}
	v.session = r.Header.Get(sessionHeader)
	declared, ok := m.sessions.Open(v.session, v.Access.GrantOrKeyID())
	if v.opensLinks = len(declared) > 0; !ok {
		m.Door.Vend.NoteRefusal(r.Context(), v.Access, vend.ForeignSession)
		return fault.New(fault.NotFound, "no such session; initialize again")
	}
	return nil
}

// observe does what a stateless handler leaves undone. The SDK calls it with
// each parsed message, before it handles the message or writes anything.
func (m *Mount) observe(ctx context.Context, msg mcp.StreamableHTTPRequestSummary) {
	v := visitOf(ctx)
	if v.session != "" && msg.RequestID.IsValid() {
		v.call = callKey(v.session, msg.RequestID)
	}
	switch msg.Method {
	case "initialize":
		m.openSession(v)
	case "subscriptions/listen":
		v.listen = msg.RequestID
	case "notifications/cancelled":
		var cancelled struct{ Params mcp.CancelledParams }
		if v.session == "" || json.Unmarshal(v.body, &cancelled) != nil {
			return // it can name no call
		}
		if id, err := jsonrpc.MakeID(cancelled.Params.RequestID); err == nil {
			m.Tell(ctx, live.News{Cancelled: []string{callKey(v.session, id)}})
		}
	}
}

// probe is the client with which mcp-remote tries a server out. It is never closed and passes
// nothing on, so with a session, and hence a stream, it would swallow every other ring.
const probe = "mcp-remote-fallback-test"

// openSession puts into the id the one thing that later requests need of the client's hello.
func (m *Mount) openSession(v *visit) {
	var hello struct{ Params mcp.InitializeParams }
	_ = json.Unmarshal(v.body, &hello) // the SDK will say what is wrong with it
	if info := hello.Params.ClientInfo; info != nil && info.Name == probe {
		return
	}
	var declared []byte
	if opensLinks(hello.Params.Capabilities) && hello.Params.ProtocolVersion >= "2025-11-25" {
		declared = []byte{1}
	}
	v.Reply.Header().Set(sessionHeader, m.sessions.Seal(declared, v.Access.GrantOrKeyID()))
}

// callKey names a call that an older client may cancel, which it does in another request, and so
// perhaps at another server.
func callKey(session string, id jsonrpc.ID) string {
	return hex.EncodeToString(secret.Hash(fmt.Sprintf("%s %#v", session, id.Raw())))
}
