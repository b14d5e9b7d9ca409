package queue

import (
	"context"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// Queue is a person's named list of todos, with how many are in each state.
type Queue struct {
	ID    string
	Name  string
	Needs []string            // the upstreams that its todos need their owner to have connected
	Lack  *upstream.Interrupt // the first of those that is not

	Pending, Waiting, Claimed, Done, Failed, Canceled int

	OldestPendingAt time.Time // when the first of its pending todos was added
	Listeners       int       // the streams and waiting calls that a todo could ring
}

// Count is how many of the queue's todos are in the state.
func (q Queue) Count(state State) int {
	return map[State]int{Pending: q.Pending, Waiting: q.Waiting, Claimed: q.Claimed, Done: q.Done, Failed: q.Failed, Canceled: q.Canceled}[state]
}

// Queues lists those of a person's queues whose name contains search.
func (s *Service) Queues(ctx context.Context, personID, search string, page paging.Request) (paging.Page[Queue], error) {
	queues, err := s.store.Queues(ctx, personID, text.Fold(search), page)
	s.countListeners(ctx, personID, queues.Items)
	return queues, err
}

// Queue returns one queue. One that was never used is empty.
func (s *Service) Queue(ctx context.Context, by Caller, name string) (Queue, error) {
	name, err := text.Name("queue", name)
	if err != nil {
		return Queue{}, err
	}
	if _, err := by.narrow(name); err != nil {
		return Queue{}, err
	}
	return s.store.Queue(ctx, by.PersonID, name)
}

// Listened returns the queue with the count of its listeners.
func (s *Service) Listened(ctx context.Context, personID string, q Queue) Queue {
	one := []Queue{q}
	s.countListeners(ctx, personID, one)
	return one[0]
}

func (s *Service) countListeners(ctx context.Context, personID string, queues []Queue) {
	var survey live.Survey
	for _, q := range queues {
		survey.Queues = append(survey.Queues, live.Bell{PersonID: personID, Queue: q.Name})
	}
	for i, n := range s.servers.Survey(ctx, survey).Listeners {
		queues[i].Listeners = n.Total()
	}
}

// Existing is Queue for a caller to whom one that was never used is a mistake.
func (s *Service) Existing(ctx context.Context, by Caller, name string) (Queue, error) {
	q, err := s.Queue(ctx, by, name)
	if err == nil && q.ID == "" {
		err = fault.New(fault.NotFound, "no such queue")
	}
	return q, err
}
