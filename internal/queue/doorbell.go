package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"switchboard/internal/live"
)

// Doorbell is one stream's share of the todos that become ready. Each todo rings one doorbell
// only, since a ring costs a model's turn.
type Doorbell struct {
	service  *Service
	by       Caller
	listener *live.Listener
	// unseen are the queues not yet searched for work that came while nobody listened.
	unseen []string
	// found is what that search returned. A todo pushed meanwhile also has a bell, and must ring once.
	found map[string]time.Time
	last  []live.Bell
}

// Doorbell starts listening to some of the caller's queues. The caller must Close it.
func (s *Service) Doorbell(by Caller, queues []string) *Doorbell {
	return &Doorbell{
		service: s, by: by, listener: s.bells.Listen(by.PersonID, queues, live.Hearer{Endpoint: by.Name, Role: live.Notifier}),
		unseen: slices.Clone(queues), found: map[string]time.Time{},
	}
}

// Ring tells of a todo that is ready. A test ring has only a queue.
type Ring struct{ Queue, TodoID, Title string }

// ringFor leaves out a title that must not travel without its permitted purposes.
func ringFor(t Todo) Ring {
	if t.Purposes != nil {
		t.Title = "(claim it to see)"
	}
	return Ring{t.Queue, t.ID, t.Title}
}

// Next returns the next ring: first for the oldest todo that is ready on each queue, then for each
// one as it comes, unless it has been claimed by then.
func (d *Doorbell) Next(ctx context.Context) (Ring, error) {
	d.last = nil
	for len(d.unseen) > 0 {
		if ring, err := d.backlog(ctx); !errors.Is(err, ErrNoTodo) {
			return ring, err
		}
	}
	for {
		d.listener.Refill()
		select {
		case bell := <-d.listener.C:
			if ring, err := d.answer(ctx, bell); !errors.Is(err, ErrNoTodo) {
				return ring, err
			}
		case <-ctx.Done():
			return Ring{}, ctx.Err()
		}
	}
}

// backlog searches the next of the unseen queues.
func (d *Doorbell) backlog(ctx context.Context) (Ring, error) {
	t, err := d.service.store.OldestReady(ctx, d.by, d.unseen[:1])
	if d.unseen = d.unseen[1:]; err == nil {
		d.found[t.ID] = t.UpdatedAt
	}
	return ringFor(t), err
}

// answer returns ErrNoTodo for a bell that is no longer news.
func (d *Doorbell) answer(ctx context.Context, bell live.Bell) (Ring, error) {
	if bell.TodoID == "" {
		return Ring{Queue: bell.Queue}, nil
	}
	t, err := d.service.store.Todo(ctx, d.by, bell.TodoID)
	if errors.Is(err, ErrNoTodo) || (err == nil && (!t.Ready() || d.found[t.ID].Equal(t.UpdatedAt))) {
		return Ring{}, ErrNoTodo
	}
	d.last = []live.Bell{bell}
	return ringFor(t), err
}

// Close stops listening. A stream that closes without asking for the next ring did not deliver
// the last, so that one goes to another listener.
func (d *Doorbell) Close() { d.service.leave(d.listener, d.last) }

// leave closes a listener, and passes the bells that it did not answer to another, on any server.
func (s *Service) leave(l *live.Listener, unanswered []live.Bell) {
	isTest := func(b live.Bell) bool { return b.TodoID == "" }
	if bells := slices.DeleteFunc(append(unanswered, l.Close()...), isTest); len(bells) > 0 {
		s.servers.Ring(bells...)
	}
}
