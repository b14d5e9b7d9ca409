package queue

import (
	"context"
	"slices"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/text"
)

// Filter narrows a list of todos, as a caller typed it. An empty field matches every todo.
type Filter struct{ Queue, State, Title string }

// Match is a Filter that was checked. No queues means all of them, to a person only.
type Match struct {
	Queues []string
	State  State
	Title  string // a part of it, in any letter case
}

func (f Filter) parse(by Caller) (m Match, err error) {
	if m.Queues, err = by.narrow(f.Queue); err != nil {
		return m, err
	}
	if m.State = State(text.Fold(f.State)); m.State == "any" {
		m.State = ""
	} else if m.State != "" && !slices.Contains(States, m.State) {
		return m, fault.Field("state", "must be one of %s, or any", text.Join(States, ", "))
	}
	m.Title, err = text.Line("q", f.Title, MaxTitle)
	return m, err
}

// List returns todos without their contents, newest first.
func (s *Service) List(ctx context.Context, by Caller, f Filter, page paging.Request) (paging.Page[Todo], error) {
	match, err := f.parse(by)
	if err != nil {
		return paging.Page[Todo]{}, err
	}
	return s.store.Todos(ctx, by, match, page)
}

// Get returns a todo, with those of its contents that fit in one part.
func (s *Service) Get(ctx context.Context, by Caller, id string) (Todo, error) {
	id, err := parseID(id)
	if err != nil {
		return Todo{}, err
	}
	return s.store.Todo(ctx, by, id)
}
