package relay

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/vault"
)

// lastWords is how long a session that is cut stays open, for the cancellations of its calls to get out.
const lastWords = 100 * time.Millisecond

// linkKey is all that a session depends on. So no two endpoints share one, and none outlives the
// configuration or the credential that opened it.
type linkKey struct{ endpointID, specID, connectionID string }

func keyOf(endpointID string, u upstream.Upstream, c vault.Credential) linkKey {
	return linkKey{endpointID, u.SpecID, c.Connection.ID}
}

func (k linkKey) ids() []string {
	return slices.DeleteFunc([]string{k.endpointID, k.specID, k.connectionID}, func(id string) bool { return id == "" })
}

// link is one endpoint's session with one upstream, and for a local one its process.
type link struct {
	relay    *Relay
	key      linkKey
	upstream upstream.Upstream
	caller   Caller // without a slug if the link is only for listing
	work     *live.Work
	ctx      context.Context

	ready   chan struct{} // closed once session or err is set
	session *mcp.ClientSession
	err     error
	stopped chan struct{} // closed once its process is gone

	suspected atomic.Bool // its process is being asked whether it still answers

	hide  scrubber
	token atomic.Pointer[string] // the latest, for the requests that belong to no call

	users int // guarded by relay.mu, like idle
	idle  *time.Timer

	comparison
	progress     sync.Map // a call's progress token to the function that takes its reports
	progressSent atomic.Int64
	progressedAt atomic.Int64 // in Unix nanoseconds: the last report for a call that still waited
}

// acquire returns the caller's open link, which it starts if need be. The caller must release it.
func (r *Relay) acquire(ctx context.Context, u upstream.Upstream, credential vault.Credential, by Caller) (*link, error) {
	l, err := r.find(ctx, u, credential, by)
	if err != nil {
		return nil, err
	}
	select {
	case <-l.ready:
		err = l.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

func (r *Relay) find(ctx context.Context, u upstream.Upstream, credential vault.Credential, by Caller) (*link, error) {
	key := keyOf(by.EndpointID, u, credential)
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.links[key]
	if l == nil || l.ctx.Err() != nil {
		if r.closed {
			return nil, errStopping
		}
		before := l
		l = &link{relay: r, key: key, upstream: u, caller: by, ready: make(chan struct{}), stopped: make(chan struct{}), comparison: newComparison()}
		l.caller.GrantID, l.caller.ClientID = "", ""
		l.ctx, l.work = r.Work.Open(context.Background(), func() {})
		// The call that asks is bound to the same ids, so an ending that came before this has cancelled it.
		if !l.work.Bind(key.ids()...) || ctx.Err() != nil {
			l.work.Close()
			return nil, errTakenAway
		}
		l.token.Store(&credential.Token)
		l.idle = time.AfterFunc(r.Idle, l.retire)
		r.links[key] = l
		r.running.Go(func() { l.run(before) })
	}
	l.users++
	l.token.Store(&credential.Token)
	return l, nil
}

func (l *link) release() {
	l.relay.mu.Lock()
	defer l.relay.mu.Unlock()
	if l.users--; l.caller.Slug == "" {
		l.work.Cut(errIdle)
	} else if l.users == 0 && l.ctx.Err() == nil {
		l.idle.Reset(l.relay.Idle)
	}
}

var errIdle = errors.New("idle")

func (l *link) retire() {
	l.relay.mu.Lock()
	defer l.relay.mu.Unlock()
	if l.users == 0 {
		l.work.Cut(errIdle)
	}
}

// errBroken is the cause of a link that the upstream's side ended.
var errBroken = errors.New("the session broke")

// run is the whole life of the link. It takes over from the link before, if there is one.
func (l *link) run(before *link) {
	r := l.relay
	if before != nil {
		<-before.stopped
	}
	l.hide = newScrubber(l.upstream)
	p, err := l.open()
	if l.err = err; err != nil {
		l.work.Cut(errBroken)
	}
	close(l.ready)
	if err == nil {
		go func() {
			_ = l.session.Wait() // the calls that it fails learn why
			l.work.Cut(errBroken)
		}()
		l.watchTools()
	}
	if p != nil {
		r.stopProcess(l, p)
	}
	close(l.stopped)
	l.work.Close() // a revocation waits for the process, and not for a remote server's farewell

	r.mu.Lock()
	if l.idle.Stop(); r.links[l.key] == l {
		delete(r.links, l.key)
	}
	r.mu.Unlock()
	if l.session != nil {
		time.Sleep(lastWords)
		_ = l.session.Close() // the upstream may be gone
	}
}

// open connects. It returns any process that it started, even if that did not answer.
func (l *link) open() (p *process, err error) {
	ctx, cancel := context.WithTimeout(l.ctx, l.relay.Timeout)
	defer cancel()
	if l.caller.Slug != "" {
		// The endpoint may have been revoked after its request was let in, and before the call registered.
		if _, err := l.relay.Store.Pins(ctx, l.key.endpointID); err != nil {
			return nil, err
		}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "switchboard", Version: l.relay.Version}, &mcp.ClientOptions{
		Capabilities:                &mcp.ClientCapabilities{}, // no roots, sampling or elicitation
		MultiRoundTrip:              &mcp.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { l.toolsChanged() },
		ProgressNotificationHandler: l.takeProgress,
	})
	client.AddSendingMiddleware(tidyTools)
	if l.upstream.Kind() == upstream.Stdio {
		return l.openProcess(ctx, client)
	}
	transport := &mcp.StreamableClientTransport{Endpoint: l.upstream.URL, HTTPClient: l.httpClient(), MaxEventSize: maxAnswer}
	if l.session, err = client.Connect(ctx, transport, nil); err != nil {
		return nil, l.explain(err, "")
	}
	return nil, nil
}

// explain turns a failure of the session into what its caller may be told. The SDK's own words
// are never shown, since they can hold a URL, a session id or the upstream's answer.
func (l *link) explain(err error, consequence string) error {
	if challenge, ok := errors.AsType[*challengeError](err); ok {
		return challenge
	}
	if errors.Is(err, errSessionGone) {
		l.work.Cut(errBroken)
		return errSessionGone
	}
	return unreachable(l.upstream, err, consequence)
}

func unreachable(u upstream.Upstream, err error, consequence string) error {
	f := egress.Unreachable(u.Name, err)
	if _, big := errors.AsType[*http.MaxBytesError](err); u.Kind() == upstream.Stdio && pipeBroke(err) && !big {
		f = fault.New(fault.Internal, "the process of %s stopped; this server's log has its last output", u.Name)
	} else if u.Kind() == upstream.Stdio && errors.Is(err, context.DeadlineExceeded) {
		f = fault.New(fault.Internal, "the process of %s did not answer in time; this server's log has its last output. "+
			"If it downloads anything, give it any proxy's variables in its env", u.Name)
	}
	if consequence != "" && !egress.NeverSent(err) {
		f.Message += "; " + consequence
	}
	return f
}
