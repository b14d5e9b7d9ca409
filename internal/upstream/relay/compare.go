package relay

import (
	"context"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/upstream"
)

const (
	// compareEvery is the oldest comparison of pins and tools that a call goes ahead on.
	compareEvery = 2 * time.Minute
	// noticePause keeps an upstream that sends notices without end from making us list without end.
	noticePause = time.Second
)

// comparison is what a link knows of how its upstream's tools differ from the pins.
type comparison struct {
	verdict   atomic.Pointer[verdict]
	notices   atomic.Int64 // counts the upstream's list-changed notices
	noticed   chan struct{}
	comparing chan struct{} // a lock that a caller can give up on
}

type verdict struct {
	at       time.Time
	notices  int64             // that had come before it
	withheld map[string]string // why, by tool
}

func newComparison() comparison {
	return comparison{noticed: make(chan struct{}, 1), comparing: make(chan struct{}, 1)}
}

func (c *comparison) current() *verdict {
	if v := c.verdict.Load(); v != nil && v.notices == c.notices.Load() && time.Since(v.at) < compareEvery {
		return v
	}
	return nil
}

func (c *comparison) toolsChanged() {
	c.notices.Add(1)
	select {
	case c.noticed <- struct{}{}:
	default:
	}
}

// watchTools compares after each notice, so that the owner sees a change before the next call. It returns when the link ends.
func (l *link) watchTools() {
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.noticed:
		}
		if l.caller.Slug != "" {
			ctx, cancel := context.WithTimeout(l.ctx, l.relay.Timeout)
			_, _ = l.compare(ctx) // the next call tries again, and has someone to tell
			cancel()
		}
		select {
		case <-l.ctx.Done():
		case <-time.After(noticePause):
		}
	}
}

// checkPin lets a call through only on a current comparison that does not withhold its tool.
func (l *link) checkPin(ctx context.Context, pin upstream.Pin) (err error) {
	v := l.current()
	if v == nil {
		if v, err = l.compare(ctx); err != nil {
			return err
		}
	}
	if why := v.withheld[pin.Name]; why != "" {
		return fault.New(fault.Conflict, "%s is withheld: %s. The endpoint's owner can see the change, and vend again to accept it. "+
			"If a template vended it, an admin adopts the change there, and then the owner revokes this endpoint and connects again.", pin.Name, why)
	}
	return nil
}

func (l *link) compare(ctx context.Context) (*verdict, error) {
	select {
	case l.comparing <- struct{}{}:
		defer func() { <-l.comparing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if v := l.current(); v != nil {
		return v, nil
	}
	v := &verdict{at: time.Now(), notices: l.notices.Load(), withheld: map[string]string{}}
	listed, err := l.listTools(ctx)
	if err != nil {
		return nil, err
	}
	pins, err := l.relay.Store.Pins(ctx, l.key.endpointID)
	if err != nil {
		return nil, err
	}
	for _, pin := range pins {
		if pin.Upstream == l.upstream.Name {
			drift := pin.Compare(listed)
			v.withheld[pin.Name] = drift.Withheld
			l.record(ctx, pin, drift)
		}
	}
	l.verdict.Store(v)
	return v, nil
}

// record shows the owner a drift that is new. The verdict holds whether or not that succeeds.
func (l *link) record(ctx context.Context, pin upstream.Pin, drift upstream.Drift) {
	if reflect.DeepEqual(drift, pin.Drift) {
		return
	}
	kind, what := audit.ToolChanged, "is as it was pinned again"
	if pin.Drift = drift; drift.Withheld != "" {
		kind, what = audit.ToolWithheld, "is withheld: "+drift.Withheld
	} else if drift.Any() {
		what = "differs from its pin, under which it goes on working"
	}
	if err := l.relay.Store.RecordDrift(ctx, l.key.endpointID, pin, l.caller.entry(kind, audit.ByServer, pin.Name+" "+what)); err != nil {
		slog.WarnContext(ctx, "could not record a changed tool", "endpoint", l.caller.Slug, "tool", pin.Name, "error", err)
	}
}
