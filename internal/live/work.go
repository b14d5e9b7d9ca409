// Package live decides whether a credential is still live, and knows what is open in this
// process: requests that a revocation must end, and listeners that a new todo should wake.
package live

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// unbound is the tag of work whose credential is still being looked up.
const unbound = ""

// Registry is the set of open work, by the ids that can end it.
type Registry struct {
	Activity *Activity
	Calls    Calls

	mu       sync.Mutex
	tagged   map[string]map[*Work]struct{}
	streams  int
	draining bool
}

// NewRegistry returns an empty registry.
func NewRegistry() *Registry {
	return &Registry{Activity: NewActivity(), tagged: map[string]map[*Work]struct{}{}}
}

// Work is one open request.
type Work struct {
	registry  *Registry
	cancel    context.CancelCauseFunc
	interrupt func()
	closed    chan struct{}

	// Guarded by registry.mu.
	tags   []string
	missed []string // ids that ended while the work was unbound
	stream bool
	timer  *time.Timer
}

// Open registers work before its credential is looked up, so that an ending which commits
// during the lookup cannot be missed. When the work is ended, its context is cancelled and
// interrupt is called to break any blocked I/O. The caller must Close it.
func (r *Registry) Open(ctx context.Context, interrupt func()) (context.Context, *Work) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &Work{registry: r, cancel: cancel, interrupt: interrupt, closed: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	w.retag(unbound)
	return ctx, w
}

// Bind names the ids that the work depends on. It reports false if one has ended since Open.
func (w *Work) Bind(ids ...string) bool {
	w.registry.mu.Lock()
	defer w.registry.mu.Unlock()
	w.retag(ids...)
	return !slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(w.missed, id) })
}

// ErrTimeUp is the ErrEnded of a stream that reached its time, rather than being taken away.
var ErrTimeUp = fmt.Errorf("%w: the stream's time is up", ErrEnded)

// Stream marks work that never finishes by itself. It is cut at until, unless that is zero,
// and when the server drains.
func (w *Work) Stream(until time.Time) {
	w.registry.mu.Lock()
	defer w.registry.mu.Unlock()
	if w.stream { // already, or it has closed
		return
	}
	w.stream = true
	w.registry.streams++
	if w.registry.draining {
		w.stop(context.Canceled)
	} else if !until.IsZero() {
		w.timer = time.AfterFunc(time.Until(until), func() { w.cancel(ErrTimeUp) })
	}
}

// Cut cancels the work for a reason of its own.
func (w *Work) Cut(cause error) { w.cancel(cause) }

// Close says that the work has finished.
func (w *Work) Close() {
	w.registry.mu.Lock()
	w.retag()
	if w.stream {
		w.registry.streams--
	}
	w.stream = true // so that a late Stream does nothing
	if w.timer != nil {
		w.timer.Stop()
	}
	w.registry.mu.Unlock()
	w.cancel(context.Canceled)
	close(w.closed)
}

func (w *Work) stop(cause error) {
	w.cancel(cause)
	w.interrupt()
}

func (w *Work) retag(tags ...string) {
	tagged := w.registry.tagged
	for _, tag := range w.tags {
		if delete(tagged[tag], w); len(tagged[tag]) == 0 && tag != unbound {
			delete(tagged, tag)
		}
	}
	w.tags = tags
	for _, tag := range tags {
		if tagged[tag] == nil {
			tagged[tag] = map[*Work]struct{}{}
		}
		tagged[tag][w] = struct{}{}
	}
}

// End cancels all work that depends on one of the ids. wait returns once that has closed, or its ctx is done.
func (r *Registry) End(ids []string) (wait func(context.Context) error) {
	var ended []*Work
	r.mu.Lock()
	defer r.mu.Unlock()
	for w := range r.tagged[unbound] {
		w.missed = append(w.missed, ids...)
	}
	for _, id := range ids {
		for w := range r.tagged[id] {
			w.stop(ErrEnded)
			ended = append(ended, w)
		}
	}
	return func(ctx context.Context) error {
		for _, w := range ended {
			select {
			case <-w.closed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}
}

// Doubt is for when an ending may have been missed. It returns the ids that the open work depends on,
// and cuts with the cause the work that has named none yet.
func (r *Registry) Doubt(cause error) (ids []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range r.tagged {
		if id != unbound {
			ids = append(ids, id)
		}
	}
	for w := range r.tagged[unbound] {
		w.stop(cause)
	}
	return ids
}

// CutAll cuts all work, since nothing can say any more whether it may go on.
func (r *Registry) CutAll(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, set := range r.tagged {
		for w := range set {
			w.stop(cause)
		}
	}
}

// Count returns how much work depends on the id.
func (r *Registry) Count(id string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.tagged[id])
}

// OpenStreams counts all the streams.
func (r *Registry) OpenStreams() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.streams
}

// Drain cuts every stream, now and from now on, and lets other work finish.
func (r *Registry) Drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draining = true
	for _, set := range r.tagged {
		for w := range set {
			if w.stream {
				w.stop(context.Canceled)
			}
		}
	}
}

// Streams counts the open streams that depend on the id.
func (r *Registry) Streams(id string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for w := range r.tagged[id] {
		if w.stream {
			n++
		}
	}
	return n
}
