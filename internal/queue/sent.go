package queue

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
)

// What an endpoint can do with the todos that it pushed, whatever its other verbs.

// GetSent returns a todo only if the caller pushed it.
func (s *Service) GetSent(ctx context.Context, by Caller, id string) (Todo, error) {
	t, err := s.Get(ctx, by, id)
	if err == nil && t.PushedBy != by.Name {
		return Todo{}, ErrNoTodo
	}
	return t, err
}

// SentFilter picks a page of the todos that a caller pushed. An empty field matches every one.
type SentFilter struct {
	ContextID string
	State     State
	Since     time.Time // of its last change
	After     Todo      // the last of the page before: its ID and UpdatedAt
	Limit     int
}

// ListSent returns todos without their contents, the last changed first, and how many there are on all pages.
func (s *Service) ListSent(ctx context.Context, by Caller, f SentFilter) ([]Todo, int, error) {
	if err := checkKey("contextId", f.ContextID); err != nil {
		return nil, 0, err
	}
	return s.store.SentTodos(ctx, by, f)
}

// Cancel ends a todo that the caller pushed. A worker that holds it loses its lease.
func (s *Service) Cancel(ctx context.Context, by Caller, id string) (Todo, error) {
	return s.change(ctx, by, id, func(t *Todo, _ time.Time) error {
		if t.PushedBy != by.Name {
			return ErrNoTodo
		} else if t.State.Finished() {
			return fault.New(fault.Conflict, "the todo is %s already", t.State)
		}
		t.endLease(Canceled, time.Time{})
		return nil
	})
}

// WatchKey names the moves that concern all of a queue's todos.
func WatchKey(personID, queue string) string { return personID + "/" + queue }

// Follow yields a todo as the caller has just read it, and again with each new state until it is
// finished. One that its owner deletes ends as canceled.
func (s *Service) Follow(ctx context.Context, by Caller, last Todo) iter.Seq2[Todo, error] {
	return func(yield func(Todo, error) bool) {
		moves, stop := s.bells.Watches.Watch(last.ID, WatchKey(last.PersonID, last.Queue))
		defer stop()
		show := func(t Todo) bool {
			same := t.State == last.State && reflect.DeepEqual(t.WaitsFor(), last.WaitsFor())
			last = t
			return same || yield(t, nil)
		}
		var heard []live.Move
		for more := yield(last, nil); more && !last.State.Finished(); {
			now, err := s.Get(ctx, by, last.ID)
			if errors.Is(err, ErrNoTodo) {
				now, err = last, nil
				now.State, now.UpdatedAt = Canceled, time.Now()
			}
			if err != nil {
				yield(now, err)
				return
			}
			late := len(moves)
			for range late {
				heard = append(heard, <-moves)
			}
			for _, passed := range between(last, now, heard) {
				more = more && show(passed)
			}
			if heard, more = nil, more && show(now); !more || late > 0 || now.State.Finished() {
				continue
			}
			select {
			case move := <-moves:
				heard = append(heard, move)
			case <-ctx.Done():
				yield(now, ctx.Err())
				return
			}
		}
	}
}

// between returns the states that a todo passed through too quickly to be read.
func between(last, now Todo, moves []live.Move) (passed []Todo) {
	for _, move := range moves {
		if to := State(move.To); (to == Pending || to == Claimed) && move.At.After(last.UpdatedAt) && !move.At.After(now.UpdatedAt) {
			t := last
			t.State, t.UpdatedAt = to, move.At
			passed = append(passed, t)
		}
	}
	return passed
}
