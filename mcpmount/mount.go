// Package mcpmount serves /mcp/{slug}: one URL for MCP 2026-07-28 and the revisions before it.
// Every POST of either era goes to one stateless SDK handler, so a restart loses no session.
package mcpmount

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/authz/bearer"
	"switchboard/internal/fault"
	"switchboard/internal/gate"
	"switchboard/internal/live"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
	"switchboard/internal/upstream/relay"
	"switchboard/vend"
)

// Config is what a Mount is made of.
type Config struct {
	Door    *bearer.Door
	Queue   *queue.Service
	Relay   *relay.Relay
	Key     secret.MasterKey
	Tell    func(context.Context, live.News) // every server
	Version string
}

// Mount serves every endpoint.
type Mount struct {
	Config
	// A reply is plain JSON, which is cheaper, unless it may have to carry progress.
	plain, streamed  http.Handler
	servers          *servers
	sessions, states secret.Sealer
}

// New returns the mount.
func New(cfg Config) *Mount {
	m := &Mount{Config: cfg, sessions: cfg.Key.Sealer("mcp session"), states: cfg.Key.Sealer("mcp request state")}
	m.servers, m.plain, m.streamed = newServers(m), m.newHandler(true), m.newHandler(false)
	return m
}

func (m *Mount) newHandler(plain bool) http.Handler {
	return mcp.NewStreamableHTTPHandler(
		func(r *http.Request) *mcp.Server { return visitOf(r.Context()).server },
		&mcp.StreamableHTTPOptions{
			Stateless:    true,
			JSONResponse: plain,
			// Its Host check fails behind any local proxy or tunnel. The door does the job.
			DisableLocalhostProtection: true,
			MaxRequestBodyBytes:        -1, // servePost has read it already
			StreamKeepAlive:            bearer.KeepAlive,
			OnRequestSummary:           m.observe,
		})
}

// visit is one authenticated request. The SDK hands it to tools through their context.
type visit struct {
	*bearer.Visit
	done context.Context // the request's, which ends with the credential

	credential string
	server     *mcp.Server

	session    string // empty unless an older client sent one
	opensLinks bool   // that session declared URL-mode elicitation
	body       []byte
	call       string // the JSON-RPC id, outside a batch

	listen jsonrpc.ID // valid only for subscriptions/listen
}

type visitKey struct{}

func visitOf(ctx context.Context) *visit { return ctx.Value(visitKey{}).(*visit) }

func (v *visit) caller() queue.Caller { return v.Access.Endpoint.Caller() }

// Serve answers a request that the door has let in.
func (m *Mount) Serve(r *http.Request, admitted *bearer.Visit) error {
	v := &visit{Visit: admitted, done: r.Context()}
	r = r.WithContext(context.WithValue(r.Context(), visitKey{}, v))
	if err := m.checkSession(r, v); err != nil {
		return err
	}
	switch {
	case r.Method == http.MethodPost:
		return m.servePost(r, v)
	case r.Method == http.MethodGet && v.session != "":
		return m.serveStream(r, v)
	}
	// A session is nothing but its sealed id, so DELETE has nothing to delete. GET needs one.
	v.Reply.Header().Set("Allow", "GET, POST")
	gate.Refuse(v.Reply, http.StatusMethodNotAllowed, "method_not_allowed", "this is a streamable HTTP endpoint: POST to it, or GET with the Mcp-Session-Id that initialize returned")
	return nil
}

// maxBatch is low, since the SDK runs all of a batch at once and keeps every reply until the last.
const maxBatch = 16

// admitBatch counts each message of an older client's batch as a request.
func (m *Mount) admitBatch(v *visit) (err error) {
	if !bytes.HasPrefix(bytes.TrimSpace(v.body), []byte("[")) {
		return nil
	}
	var batch []json.RawMessage
	if json.Unmarshal(v.body, &batch) != nil { // the SDK would run it, and ignore whatever follows it
		m.Door.Vend.NoteRefusal(v.done, v.Access, vend.Malformed)
		return fault.New(fault.Invalid, "the batch is not JSON, or something follows it")
	} else if len(batch) > maxBatch {
		return fault.New(fault.TooLarge, "a batch can have at most %d messages", maxBatch)
	}
	for i := 1; i < len(batch) && err == nil; i++ { // the door has counted one
		err = m.Door.Charge(v.done, v.Access)
	}
	return err
}

func (m *Mount) servePost(r *http.Request, v *visit) (err error) {
	if v.body, err = v.Reply.ReadBody(r); err != nil {
		return err
	}
	if err := m.admitBatch(v); err != nil {
		return err
	}
	m.Door.Work.Activity.Count(v.Access.Endpoint.ID)
	if v.server, err = m.servers.get(r.Context(), v.Access.Endpoint); err != nil {
		return err
	}
	sdk := m.plain
	if len(v.Access.Endpoint.Scope.Upstreams) > 0 {
		v.credential, _ = bearer.Parse(r.Header) // it was just accepted
		if bytes.Contains(v.body, []byte(`"progressToken"`)) {
			sdk = m.streamed
		}
	}
	sdk.ServeHTTP(v.Reply, r)
	if v.done.Err() != nil {
		v.Reply.Header().Del(sessionHeader) // a refusal opens no session
	}
	if status := v.Reply.Status(); status == http.StatusBadRequest || status == http.StatusUnsupportedMediaType {
		m.Door.Vend.NoteRefusal(r.Context(), v.Access, vend.Malformed)
	}
	if v.listen.IsValid() {
		return v.endListen()
	}
	return nil
}
