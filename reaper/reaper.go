// Package reaper is the one place that carries a committed ending into open streams and running
// calls. It also acts at the moment when an endpoint expires or a lease lapses.
package reaper

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"switchboard/internal/live"
	"switchboard/internal/queue"
)

const (
	// batch is the most rows that one transaction touches, so that requests never queue behind many.
	batch = 100
	// pruneEvery is how often dead rows are removed. They are refused from the moment they die.
	pruneEvery = time.Minute
	// retryAfter is the pause after a database fault.
	retryAfter = time.Second
	// patience bounds the wait for cancelled work. Its writes are refused already.
	patience = 5 * time.Second
)

// Store is what the reaper needs from the database. Each method handles at most limit rows.
type Store interface {
	ExpireEndpoints(ctx context.Context, limit int) error
	ChangeDueTodos(ctx context.Context, limit int) error
	OldestReady(ctx context.Context, by queue.Caller, queues []string) (queue.Todo, error)
	// NextDue is the first expiry, lapse or end of a backoff, or zero if there is none.
	NextDue(ctx context.Context) (time.Time, error)
	Prune(ctx context.Context, keep Retention, limit int) (more bool, err error)
}

// Retention is how long finished todos and audit entries are kept. Zero is for good.
type Retention struct{ Todos, Audit time.Duration }

// Reaper ends live work.
type Reaper struct {
	Retention Retention

	store Store
	work  *live.Registry
	bells *live.Bells

	mu    sync.Mutex
	alarm time.Time // when Run next looks; zero while it is looking
	wake  chan struct{}
}

// New returns a reaper. It keeps time while Run runs.
func New(store Store, work *live.Registry, bells *live.Bells) *Reaper {
	return &Reaper{store: store, work: work, bells: bells, wake: make(chan struct{}, 1)}
}

// Hear carries a committed act into this server's live work. It stops the work that depended on what
// ended before it rings, so that a todo which that work held goes to a worker that remains. It never
// blocks: wait returns once that work has closed.
func (r *Reaper) Hear(n live.News) (wait func(context.Context)) {
	wait = func(context.Context) {}
	if len(n.Ended) > 0 {
		closed := r.work.End(n.Ended)
		wait = func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if err := closed(ctx); err != nil {
				slog.WarnContext(ctx, "cancelled work has not stopped yet", "error", err)
			}
		}
	}
	r.work.Calls.Cancel(n.Cancelled...)
	r.bells.Watches.Tell(n.Moves...)
	r.bells.Ring(n.Bells...)
	if !n.Due.IsZero() {
		r.wakeBy(n.Due)
	}
	return wait
}

// CatchUp looks in the database for what any hints that were lost would have said.
func (r *Reaper) CatchUp(ctx context.Context) error {
	r.bells.Watches.Stir()
	r.wakeBy(time.Now())
	for _, heeded := range r.bells.Heeded() {
		t, err := r.store.OldestReady(ctx, queue.Caller{PersonID: heeded.PersonID}, []string{heeded.Queue})
		if err == nil {
			r.bells.Ring(t.Bell())
		} else if !errors.Is(err, queue.ErrNoTodo) {
			return err
		}
	}
	return nil
}

// wakeBy makes sure that the reaper looks again no later than t.
func (r *Reaper) wakeBy(t time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.alarm.IsZero() || t.Before(r.alarm) {
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

func (r *Reaper) setAlarm(t time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alarm = t
}

// Run keeps time until ctx is done.
func (r *Reaper) Run(ctx context.Context) {
	var pruner sync.WaitGroup
	defer pruner.Wait()
	pruner.Go(func() { r.prune(ctx) })

	for ctx.Err() == nil {
		r.setAlarm(time.Time{})
		next, err := r.reap(ctx)
		if err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "could not reap", "error", err)
			next = time.Now().Add(retryAfter)
		}
		// Timers stand still while a laptop sleeps, and expiries do not.
		if latest := time.Now().Add(pruneEvery); next.IsZero() || next.After(latest) {
			next = latest
		}
		r.setAlarm(next)
		select {
		case <-time.After(time.Until(next)):
		case <-r.wake:
		case <-ctx.Done():
		}
	}
}

// reap handles one batch of what is due, and returns when to look again.
func (r *Reaper) reap(ctx context.Context) (time.Time, error) {
	next, err := r.store.NextDue(ctx)
	if err != nil || live.At(time.Now(), next) {
		return next, err
	}
	return next, errors.Join(r.store.ExpireEndpoints(ctx, batch), r.store.ChangeDueTodos(ctx, batch))
}

func (r *Reaper) prune(ctx context.Context) {
	for ctx.Err() == nil {
		more, err := r.store.Prune(ctx, r.Retention, batch)
		if err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "could not prune", "error", err)
		}
		pause := pruneEvery
		if more {
			pause = time.Millisecond
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
