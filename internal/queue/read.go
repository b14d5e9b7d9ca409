package queue

import (
	"context"
	"slices"
	"time"
	"unicode/utf8"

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

const (
	// MaxUncounted is the most content that is read whole without waiting for a turn.
	MaxUncounted = 1 << 20
	// maxWhole is the room for all that is larger.
	maxWhole = 2 * (MaxDelivery + MaxContent)
)

// GetWhole returns a todo with all of its contents.
func (s *Service) GetWhole(ctx context.Context, by Caller, id string) (Todo, error) {
	t, err := s.Get(ctx, by, id)
	if err != nil {
		return t, err
	}
	return s.Load(ctx, by, t, PayloadPart, ResultPart)
}

// Load returns the todo with all of these contents. Large ones take turns in memory, each until its ctx is done.
func (s *Service) Load(ctx context.Context, by Caller, t Todo, parts ...Part) (_ Todo, err error) {
	var size int64
	for _, part := range parts {
		size += int64(t.Content(part).Size)
	}
	if size > MaxUncounted {
		if err = s.whole.Acquire(ctx, size); err == nil {
			context.AfterFunc(ctx, func() { s.whole.Release(size) })
		}
	}
	for _, part := range parts {
		if c := t.Content(part); err == nil && c.Size > len(c.Body) {
			c.Body, err = s.readContent(ctx, by, t, part, 0, c.Size)
		}
	}
	return t, err
}

// GetHeld returns a todo only while the calling endpoint holds its lease.
func (s *Service) GetHeld(ctx context.Context, by Caller, id string) (Todo, error) {
	t, err := s.Get(ctx, by, id)
	if err == nil && !t.heldBy(by, time.Now()) {
		return Todo{}, fault.New(fault.NotFound, "this endpoint holds no lease on that todo; claim it first")
	}
	return t, err
}

// ReadPart returns up to PartSize bytes of a todo's content, from offset to the end of a character.
func (s *Service) ReadPart(ctx context.Context, by Caller, t Todo, part Part, offset int) (string, error) {
	size := t.Content(part).Size
	if offset < 0 || offset > size {
		return "", fault.Field("offset", "must be from 0 to %d, the size of the %s", size, part)
	}
	body, err := s.readContent(ctx, by, t, part, offset, min(PartSize+1, size-offset))
	if err != nil {
		return "", err
	}
	if len(body) > 0 && !utf8.RuneStart(body[0]) {
		return "", fault.Field("offset", "is inside a character; pass the next_offset of the part before")
	}
	end := min(len(body), PartSize)
	for end < len(body) && !utf8.RuneStart(body[end]) {
		end--
	}
	return string(body[:end]), nil
}

func (s *Service) readContent(ctx context.Context, by Caller, t Todo, part Part, offset, length int) ([]byte, error) {
	body, err := s.store.ReadContent(ctx, by, t.ID, part, offset, length)
	if err == nil && len(body) != length {
		return nil, fault.New(fault.Conflict, "the %s changed while it was being read; read it again", part)
	}
	return body, err
}
