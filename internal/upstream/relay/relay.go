// Package relay carries an endpoint's tool calls to its upstreams. Nothing of the agent's
// request goes along but the tool's arguments, and none of our credentials comes back.
package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/audit"
	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/metrics"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/vault"
)

// maxAnswer is the largest message that an upstream may send.
const maxAnswer = 16 << 20

// Store is what the relay needs from the database.
type Store interface {
	// Pins returns live.ErrEnded if the endpoint has none.
	Pins(ctx context.Context, endpointID string) ([]upstream.Pin, error)
	RecordDrift(ctx context.Context, endpointID string, pin upstream.Pin, e audit.Entry) error
	Audit(ctx context.Context, e audit.Entry) error
	Tally(ctx context.Context, e audit.Entry) error
}

// Config is what a Relay is made of.
type Config struct {
	Store     Store
	Upstreams *upstream.Service
	Vault     *vault.Vault
	Work      *live.Registry
	Egress    *egress.Guard
	Version   string

	Timeout      time.Duration // for a call with no answer and no progress
	Idle         time.Duration // after which a session or a process is closed
	MaxProcesses int
}

// Relay holds the open sessions with upstreams.
type Relay struct {
	Config
	running sync.WaitGroup // each link's goroutine

	mu        sync.Mutex
	links     map[linkKey]*link
	processes int
	crashes   *lru.Cache[linkKey, crash]
	closed    bool
}

// New returns a relay, which must be closed.
func New(cfg Config) *Relay {
	crashes, _ := lru.New[linkKey, crash](1024) // fails only for a size below 1
	return &Relay{Config: cfg, links: map[linkKey]*link{}, crashes: crashes}
}

// Close ends every session, and returns once every process has stopped.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	for _, l := range r.links {
		l.work.Cut(errStopping)
	}
	r.mu.Unlock()
	r.running.Wait()
	r.Vault.Settle()
}

var errStopping = fault.New(fault.Internal, "this server is stopping; try again shortly")

// Caller is the endpoint that makes a call, and the grant that it came through.
type Caller struct {
	EndpointID, Slug, PersonID string
	GrantID, ClientID          string // empty for a key
}

func (c Caller) entry(kind audit.Kind, actor, detail string) audit.Entry {
	return audit.Entry{Kind: kind, PersonID: c.PersonID, Actor: actor, Endpoint: c.Slug, ClientID: c.ClientID, Detail: detail}
}

// Call is one call of a pinned tool.
type Call struct {
	Caller
	Scope     upstream.Scope
	Pin       upstream.Pin
	Arguments json.RawMessage
	// Progress is nil unless the agent asked for it. It is never called after Call has returned.
	Progress func(*mcp.ProgressNotificationParams)

	alive func() // puts the timeout off
}

// Call relays a call. Its error is a fault, an *upstream.Interrupt, the upstream's own
// *jsonrpc.Error, or the cause for which the call was cancelled.
func (r *Relay) Call(ctx context.Context, c Call) (*mcp.CallToolResult, error) {
	started := time.Now()
	// Like a request, the call registers before it looks up what it depends on.
	ctx, work := r.Work.Open(ctx, func() {})
	defer work.Close()
	result, err := r.call(ctx, work, c)

	metrics.UpstreamCalls.WithLabelValues(c.Pin.Upstream, outcome(result, err)).Observe(time.Since(started).Seconds())
	holder := "the key"
	if c.GrantID != "" {
		holder = "grant " + c.GrantID
	}
	detail := fmt.Sprintf("%s by %s: %s in %d ms", c.Pin.Name, holder, outcome(result, err), time.Since(started).Milliseconds())
	if err := r.Store.Audit(context.WithoutCancel(ctx), c.entry(audit.UpstreamCalled, audit.ByClient, detail)); err != nil {
		// The call has run, and an agent that is told otherwise would run it again.
		slog.ErrorContext(ctx, "could not audit a relayed call", "endpoint", c.Slug, "call", detail, "error", err)
	}
	return result, err
}

func outcome(result *mcp.CallToolResult, err error) string {
	interrupt, interrupted := errors.AsType[*upstream.Interrupt](err)
	_, protocol := errors.AsType[*jsonrpc.Error](err)
	switch {
	case interrupted:
		return "credential " + string(interrupt.Reason)
	case protocol || (err == nil && result.IsError):
		return "tool error"
	case err == nil:
		return "ok"
	case errors.Is(err, context.Canceled) || errors.Is(err, live.ErrEnded) || errors.Is(err, errTakenAway):
		return "cancelled"
	case fault.Is(err, fault.Invalid) || fault.Is(err, fault.Conflict):
		return "refused"
	}
	return "failed"
}

var errTakenAway = fault.New(fault.Conflict, "the call was cancelled, because its endpoint, its upstream or its credential was changed or taken away; it may have run")

func (r *Relay) call(ctx context.Context, work *live.Work, c Call) (*mcp.CallToolResult, error) {
	u, err := r.Upstreams.Named(ctx, c.Pin.Upstream)
	if errors.Is(err, upstream.ErrNoUpstream) {
		return nil, fault.New(fault.Conflict, "the upstream %s is no longer configured on this server", c.Pin.Upstream)
	} else if err != nil {
		return nil, err
	}
	if f := u.Serves(c.Scope); f != nil {
		return nil, fault.New(f.Code, "%s; the owner must vend again", f.Message)
	}
	silence := time.AfterFunc(r.Timeout, func() {
		late := fault.New(fault.Internal, "%s did not answer within %s, so the call was cancelled; it may have run", u.Name, text.ExactDuration(r.Timeout))
		work.Cut(errors.Join(late, context.DeadlineExceeded))
	})
	defer silence.Stop()
	c.alive = func() { silence.Reset(r.Timeout) }

	credential, err := r.Vault.Resolve(ctx, c.PersonID, u)
	if err != nil {
		return nil, err
	}
	result, err := withCredential(ctx, r, u, credential, func(credential vault.Credential) (*mcp.CallToolResult, error) {
		if !work.Bind(keyOf(c.EndpointID, u, credential).ids()...) {
			return nil, errTakenAway
		}
		if u.Kind() == upstream.API {
			return r.request(ctx, u, credential, c)
		}
		return r.callTool(ctx, u, credential, c)
	})
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, live.ErrEnded) {
		return nil, errTakenAway
	} else if err != nil && cause != nil {
		return nil, cause
	}
	return result, err
}

// withCredential makes an attempt, and repeats it only after an answer which says that it did
// not run: once with a refreshed token, once in a new session, and whenever the token that was
// refused is that of another call, which was opening the session that both share.
func withCredential[T any](ctx context.Context, r *Relay, u upstream.Upstream, credential vault.Credential, attempt func(vault.Credential) (T, error)) (T, error) {
	for refreshed, reopened := false, false; ; {
		result, err := attempt(credential)
		challenge, challenged := errors.AsType[*challengeError](err)
		switch {
		case err == nil:
			r.Vault.Accepted(ctx, credential)
			return result, nil
		case errors.Is(err, errSessionGone) && !reopened:
			reopened = true
		case errors.Is(err, errSessionGone):
			return result, fault.New(fault.Internal, "%s does not keep the session that it opens, so the call did not run", u.Name)
		case !challenged || (u.Personal() && credential.Token == ""):
			return result, err
		case challenge.token != credential.Token:
		case !u.Personal():
			if err := r.Store.Tally(ctx, audit.Entry{Kind: audit.AuthExpired, Actor: audit.ByServer, Detail: u.Name + " refuses its shared credential"}); err != nil {
				return result, err
			}
			return result, fault.New(fault.Internal, "%s refuses this server's credential, or wants one; an admin must configure it", u.Name)
		case challenge.stepUp:
			return result, r.Vault.StepUp(ctx, u, credential, challenge.scope)
		case refreshed:
			return result, r.Vault.Refused(ctx, u, credential)
		default:
			refreshed = true
			if credential, err = r.Vault.Replace(ctx, u, credential); err != nil {
				return result, err
			}
		}
	}
}
