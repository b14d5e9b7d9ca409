package queue

import (
	"bytes"
	"context"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/secret"
)

// The limits of working a todo.
const (
	DefaultLease = 300 * time.Second
	MaxLease     = 24 * time.Hour
	MaxAttempts  = 5

	firstBackoff = 30 * time.Second
	maxBackoff   = 15 * time.Minute
)

// Backoff is how long a todo waits after its nth attempt fails: 30 s, 2 min, 8 min, 15 min.
func Backoff(attempt int) time.Duration { return min(firstBackoff<<(2*(attempt-1)), maxBackoff) }

// leaseLength reads a caller's lease_ttl_seconds, where 0 asks for the default.
func leaseLength(seconds int) (time.Duration, error) {
	if limit := int(MaxLease / time.Second); seconds < 0 || seconds > limit {
		return 0, fault.Field("lease_ttl_seconds", "must be from 1 to %d", limit)
	}
	if seconds == 0 {
		return DefaultLease, nil
	}
	return time.Duration(seconds) * time.Second, nil
}

// Lease is a worker's proof that an attempt is its own.
type Lease struct{ TodoID, Token string }

func (t Todo) heldBy(by Caller, now time.Time) bool {
	return t.State == Claimed && t.HolderID == by.EndpointID && live.At(now, t.DueAt)
}

// endLease moves a claimed todo to another state.
func (t *Todo) endLease(state State, due time.Time) {
	t.State, t.DueAt, t.HolderID, t.LeaseHash = state, due, "", nil
}

// GiveBack returns a claimed todo to its queue, and does not count the attempt.
func GiveBack(t *Todo, _ time.Time) error {
	t.Attempts--
	t.endLease(Pending, time.Time{})
	return nil
}

// FallDue moves on a todo whose DueAt has passed. A lapsed lease counts as an attempt, or a todo
// that kills its workers would run for ever; it needs no backoff, having waited out the lease.
func FallDue(t *Todo, _ time.Time) error {
	if t.State == Claimed && t.Attempts >= MaxAttempts {
		t.Result, _ = FromText(ResultPart, "the lease of the last attempt lapsed before its worker reported")
		t.endLease(Failed, time.Time{})
	} else {
		t.endLease(Pending, time.Time{})
	}
	return nil
}

// underLease applies a change only if the lease is the todo's current one.
func (s *Service) underLease(ctx context.Context, by Caller, l Lease, change Change) (Todo, error) {
	token := strings.TrimSpace(l.Token)
	if token == "" {
		return Todo{}, fault.Field("lease_token", "give the token that claiming this todo returned")
	}
	hash := secret.Hash(token)
	return s.change(ctx, by, l.TodoID, func(t *Todo, now time.Time) error {
		if !t.heldBy(by, now) || !bytes.Equal(t.LeaseHash, hash) {
			return fault.New(fault.Conflict, "this lease_token does not hold the todo, which is %s; stop work on it", t.State)
		}
		return change(t, now)
	})
}

// Heartbeat makes the lease last for the given seconds from now. With 0 it lasts for the
// default from now, and is never made shorter.
func (s *Service) Heartbeat(ctx context.Context, by Caller, l Lease, seconds int) (Todo, error) {
	length, err := leaseLength(seconds)
	if err != nil {
		return Todo{}, err
	}
	return s.underLease(ctx, by, l, func(t *Todo, now time.Time) error {
		if due := live.Expiry(now, length); seconds > 0 || due.After(t.DueAt) {
			t.DueAt = due
		}
		return nil
	})
}

// Release gives the todo back at no cost.
func (s *Service) Release(ctx context.Context, by Caller, l Lease) (Todo, error) {
	return s.underLease(ctx, by, l, GiveBack)
}

// Complete finishes the todo.
func (s *Service) Complete(ctx context.Context, by Caller, l Lease, result Content) (Todo, error) {
	return s.underLease(ctx, by, l, func(t *Todo, _ time.Time) error {
		t.Result = result
		t.endLease(Done, time.Time{})
		return nil
	})
}

// Fail ends the attempt. The todo comes back after a backoff, until its attempts are used up.
func (s *Service) Fail(ctx context.Context, by Caller, l Lease, result Content) (Todo, error) {
	return s.underLease(ctx, by, l, func(t *Todo, now time.Time) error {
		t.Result = result
		if t.Attempts >= MaxAttempts {
			t.endLease(Failed, time.Time{})
		} else {
			t.endLease(Pending, live.Expiry(now, Backoff(t.Attempts)))
		}
		return nil
	})
}

func (s *Service) change(ctx context.Context, by Caller, id string, change Change) (Todo, error) {
	id, err := parseID(id)
	if err != nil {
		return Todo{}, err
	}
	return s.store.ChangeTodo(ctx, by, id, change)
}
