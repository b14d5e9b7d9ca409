package queue

import (
	"context"
	"errors"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// MaxWait is the longest that ClaimNext waits for a todo.
const MaxWait = 300 * time.Second

// Claim is a todo with the token of its new lease. The zero Claim means that nothing was ready.
type Claim struct {
	Todo  Todo
	Token string
}

// Claim takes one todo by its id.
func (s *Service) Claim(ctx context.Context, by Caller, id string, leaseSeconds int) (Claim, error) {
	length, err := leaseLength(leaseSeconds)
	if err != nil {
		return Claim{}, err
	}
	if id, err = parseID(id); err != nil {
		return Claim{}, err
	}
	return s.claim(ctx, by, by.Queues, length, func(take Change) (Todo, error) { return s.store.ChangeTodo(ctx, by, id, take) })
}

// ClaimNext takes the oldest ready todo of one queue, or of any if none is named. If there is
// none it waits, for at most waitSeconds.
func (s *Service) ClaimNext(ctx context.Context, by Caller, queue string, leaseSeconds, waitSeconds int) (Claim, error) {
	queues, err := by.narrow(queue)
	if err != nil {
		return Claim{}, err
	}
	length, err := leaseLength(leaseSeconds)
	if err != nil {
		return Claim{}, err
	}
	if limit := int(MaxWait / time.Second); waitSeconds < 0 || waitSeconds > limit {
		return Claim{}, fault.Field("wait_seconds", "must be from 0 to %d", limit)
	}
	next := func() (Claim, error) {
		c, err := s.claim(ctx, by, queues, length, func(take Change) (Todo, error) { return s.store.ChangeOldestReady(ctx, by, queues, take) })
		if errors.Is(err, ErrNoTodo) {
			return Claim{}, nil
		}
		return c, err
	}
	if waitSeconds == 0 {
		return next()
	}
	return s.await(ctx, by, queues, time.Duration(waitSeconds)*time.Second, next)
}

// await listens before it looks, so that a push between the two cannot be missed.
func (s *Service) await(ctx context.Context, by Caller, queues []string, wait time.Duration, next func() (Claim, error)) (Claim, error) {
	var unanswered []live.Bell
	listener := s.bells.Listen(by.PersonID, queues, live.Hearer{Endpoint: by.Name, Role: live.Claimer})
	defer func() { s.leave(listener, unanswered) }()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()

	c, err := next()
	for err == nil && c.Token == "" {
		select {
		case bell := <-listener.C:
			if c, err = next(); err != nil || (c.Token != "" && c.Todo.ID != bell.TodoID) {
				unanswered = append(unanswered, bell) // its todo may still be there for someone else
			}
		case <-timeout.C:
			return Claim{}, nil
		case <-s.bells.Stopped():
			return Claim{}, nil
		case <-ctx.Done():
			return Claim{}, ctx.Err()
		}
	}
	return c, err
}

// claim leases the todo that find picks from the queues.
func (s *Service) claim(ctx context.Context, by Caller, queues []string, length time.Duration, find func(take Change) (Todo, error)) (Claim, error) {
	if _, err := s.check(ctx, by.PersonID, queues...); err != nil {
		return Claim{}, err
	}
	token := string(secret.Lease) + secret.Random(26) // short, since a model copies it
	t, err := find(func(t *Todo, now time.Time) error {
		if lack := t.WaitsFor(); lack != nil {
			return fault.New(fault.Conflict, "the todo is waiting, so it cannot be claimed: %v", lack)
		}
		if t.State != Pending {
			return fault.New(fault.Conflict, "the todo is %s, so it cannot be claimed", t.State)
		}
		if !t.Ready() {
			return fault.New(fault.Conflict, "the todo's last attempt failed; it can be claimed again in %s", text.FormatDuration(t.DueAt.Sub(now)))
		}
		t.State, t.DueAt, t.Attempts = Claimed, live.Expiry(now, length), t.Attempts+1
		t.HolderID, t.WorkedBy, t.LeaseHash = by.EndpointID, by.Name, secret.Hash(token)
		return nil
	})
	if err != nil {
		return Claim{}, err
	}
	if ctx.Err() != nil { // the worker left during the commit, and will never learn its token
		_, err := s.Release(context.WithoutCancel(ctx), by, Lease{t.ID, token})
		return Claim{}, errors.Join(ctx.Err(), err)
	}
	return Claim{Todo: t, Token: token}, nil
}
