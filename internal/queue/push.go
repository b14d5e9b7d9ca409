package queue

import (
	"cmp"
	"context"
	"slices"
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

	// Only an endpoint has these. A message id is a dedup key across all its queues.
	MessageID, ContextID string
	Purposes             []string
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
	if err := d.label(&t, by); err != nil {
		return t, false, err
	}
	if err := s.Check(ctx, by.PersonID, t.Queue); err != nil {
		return t, false, err
	}
	stored, err := s.store.PushTodo(ctx, by, t)
	return stored, err == nil && stored.ID == t.ID, err
}

// The most purposes in a label, and the longest.
const maxPurposes, maxPurpose = 64, 256

// label gives the todo what its sender follows it by, and what its worker must heed.
func (d Draft) label(t *Todo, by Caller) error {
	if by.EndpointID == "" {
		return nil
	}
	// None is trimmed: the sender and the worker compare them as they are.
	t.MessageID, t.ContextID, t.Purposes = d.MessageID, cmp.Or(d.ContextID, t.ID), d.Purposes
	switch {
	case d.Purposes != nil && len(d.Purposes) == 0:
		return fault.Field("permittedPurposes", "an empty list permits no onward use, and a todo is always handed to a worker; nothing was stored")
	case len(d.Purposes) > maxPurposes || slices.ContainsFunc(d.Purposes, func(p string) bool { return strings.TrimSpace(p) == "" || len(p) > maxPurpose }):
		return fault.Field("permittedPurposes", "give at most %d, each of 1 to %d bytes", maxPurposes, maxPurpose)
	}
	return cmp.Or(checkKey("messageId", d.MessageID), checkKey("contextId", d.ContextID))
}

func checkKey(field, key string) error {
	if len(key) > 4*maxDedupKey { // Line does not count the space around it
		return fault.Field(field, "has more than %d characters", maxDedupKey)
	}
	_, err := text.Line(field, key, maxDedupKey)
	return err
}

func choices(queues []string) string {
	if len(queues) == 0 {
		return ""
	}
	return ": one of " + strings.Join(queues, ", ")
}
