package queue

import (
	"context"
	"strings"

	"switchboard/internal/fault"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// The longest title and dedup key, in characters.
const (
	MaxTitle    = 500
	maxDedupKey = 256
)

// Draft is a todo as its sender gave it.
type Draft struct {
	Queue    string // may be empty for a caller with only one
	Title    string
	Payload  Content
	DedupKey string
}

// Push adds a todo and rings the doorbell. If this sender has used the dedup key on this queue
// before, it adds nothing and returns the earlier todo, with added false.
func (s *Service) Push(ctx context.Context, by Caller, d Draft) (t Todo, added bool, err error) {
	queues, err := by.narrow(d.Queue)
	if err != nil {
		return t, false, err
	}
	if len(queues) != 1 {
		return t, false, fault.Field("queue", "name the queue%s", choices(queues))
	}
	t = Todo{ID: secret.NewID(), PersonID: by.PersonID, Queue: queues[0], State: Pending, PushedBy: by.Name, Payload: d.Payload}
	if t.Title, err = text.Line("title", d.Title, MaxTitle); err != nil {
		return t, false, err
	}
	if t.Title == "" {
		return t, false, fault.Field("title", "say in a line what is to be done")
	}
	if t.DedupKey, err = text.Line("dedup_key", d.DedupKey, maxDedupKey); err != nil {
		return t, false, err
	}
	stored, err := s.store.PushTodo(ctx, by, t)
	return stored, err == nil && stored.ID == t.ID, err
}

func choices(queues []string) string {
	if len(queues) == 0 {
		return ""
	}
	return ": one of " + strings.Join(queues, ", ")
}

func (s *Service) change(ctx context.Context, by Caller, id string, change Change) (Todo, error) {
	id, err := parseID(id)
	if err != nil {
		return Todo{}, err
	}
	return s.store.ChangeTodo(ctx, by, id, change)
}
