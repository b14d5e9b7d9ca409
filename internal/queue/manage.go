package queue

import (
	"context"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/text"
)

// Action is what a person can do to a todo of theirs, whoever holds it.
type Action string

// The actions.
const (
	Retry   Action = "retry"
	Release Action = "release"
	Delete  Action = "delete"
)

// Actions lists every action.
var Actions = []Action{Retry, Release, Delete}

// AppliesTo reports whether the action can be done to the todo as it stands.
func (a Action) AppliesTo(t Todo) bool {
	return a == Delete || (a == Release && t.State == Claimed) || (a == Retry && (t.State == Failed || !t.RetryAt().IsZero()))
}

// Done is the word for a todo that the action was done to.
func (a Action) Done() string {
	return map[Action]string{Retry: "ready to be claimed again", Release: "released", Delete: "deleted"}[a]
}

// Apply is the Change of a retry or a release. A failed todo gets a fresh set of attempts, and a
// pending one only loses its backoff.
func (a Action) Apply(t *Todo, now time.Time) error {
	if a == Release {
		return GiveBack(t, now)
	}
	if t.State == Failed {
		t.Attempts = 0
	}
	t.State, t.DueAt = Pending, time.Time{}
	return nil
}

// Act does an action to one todo, and returns it as it then is.
func (s *Service) Act(ctx context.Context, by people.Actor, action Action, id string) (Todo, error) {
	t, err := s.Get(ctx, AsPerson(by), id)
	if err != nil {
		return t, err
	}
	done, err := s.act(ctx, by, action, action.AppliesTo, []Todo{t})
	if err != nil {
		return t, err
	} else if len(done) == 1 {
		return done[0], nil
	}
	return t, fault.New(fault.Conflict, "the todo is %s; only one that has failed can be retried, and only a claimed one released", t.State)
}

// Seen is what a person had before them when they chose to act. The zero Seen is all that there is.
type Seen struct {
	Newest string // a todo's id
	At     time.Time
}

// ActOnMatching does an action to each todo of one queue that matches and that it applies to, and
// returns how many those were. It spares any that came after the call, or after what was seen.
// It works in batches, so that other writes never wait long.
func (s *Service) ActOnMatching(ctx context.Context, by people.Actor, action Action, f Filter, seen Seen) (count int, _ error) {
	if action == Delete && seen.Newest == "" && text.Fold(f.State) == "" { // with no list in view, blank must not mean all
		return 0, fault.Field("state", "say which to delete: %s, or any", text.Join(States, ", "))
	}
	if action == Delete && seen.Newest == "" && f.Title != strings.TrimSpace(f.Title) { // "PR 1 " may be meant to spare PR 12
		return 0, fault.Field("q", "starts or ends with a space, which a search ignores; leave it out, once a list shows what that matches")
	}
	caller := AsPerson(by)
	if _, err := s.Existing(ctx, caller, f.Queue); err != nil {
		return 0, err
	}
	match, err := f.parse(caller)
	if err != nil {
		return 0, err
	}
	page := paging.Request{Before: paging.First.Before, Limit: actBatch}
	if seen.Newest != "" {
		if seen.Newest, err = parseID(seen.Newest); err != nil {
			return 0, err
		}
		page.Before = seen.Newest + "0" // just above it
	}
	wanted := func(t Todo) bool {
		unseen := action == Delete && !seen.At.IsZero() && t.UpdatedAt.After(seen.At) // it may have a result that nobody has read
		return action.AppliesTo(t) && (match.State == "" || t.State == match.State) && !unseen
	}
	for {
		found, err := s.store.Todos(ctx, caller, match, page)
		if err != nil || len(found.Items) == 0 {
			return count, err
		}
		page.Before = found.Items[len(found.Items)-1].ID
		done, err := s.act(ctx, by, action, wanted, slices.DeleteFunc(found.Items, func(t Todo) bool { return !wanted(t) }))
		if count += len(done); err != nil {
			return count, err
		}
	}
}

const actBatch = 250

// act judges each todo again inside the transaction, since a worker may have moved it on.
func (s *Service) act(ctx context.Context, by people.Actor, action Action, wanted func(Todo) bool, todos []Todo) ([]Todo, error) {
	if len(todos) == 0 {
		return nil, nil
	}
	return s.store.ActOnTodos(ctx, by, action, todos, wanted)
}

// TestRing rings everything that listens to the queue, with no todo, and returns who that was.
func (s *Service) TestRing(ctx context.Context, by Caller, name string) ([]live.Hearer, error) {
	q, err := s.Existing(ctx, by, name)
	if err != nil {
		return nil, err
	}
	return s.servers.Survey(ctx, live.Survey{Queues: []live.Bell{{PersonID: by.PersonID, Queue: q.Name}}, Ring: true}).Heard, nil
}
