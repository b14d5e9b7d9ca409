// Package queue holds the rules for todos: pushing, reading, and working them under a lease.
package queue

import (
	"context"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/gate"
	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// State is where a todo stands.
type State string

// The states.
const (
	Pending  State = "pending"
	Waiting  State = "waiting" // pending, on a queue whose owner lacks a credential that it needs
	Claimed  State = "claimed"
	Done     State = "done"
	Failed   State = "failed"
	Canceled State = "canceled"
)

// States lists every state.
var States = []State{Pending, Waiting, Claimed, Done, Failed, Canceled}

// Finished reports whether no worker will take a todo in this state.
func (s State) Finished() bool { return s == Done || s == Failed || s == Canceled }

// Todo is a unit of work. It belongs to a person, and outlives the endpoints that touch it.
type Todo struct {
	ID       string
	PersonID string
	Queue    string
	Title    string
	State    State
	Attempts int
	PushedBy string
	DedupKey string
	Payload  Content
	Result   Content

	// ContextID groups the todos of one endpoint, and is empty if none pushed it.
	ContextID string
	MessageID string // written, and not read back
	// Purposes is the sender's label of what the todo may be used for. Nil is no label.
	Purposes []string
	// QueueLack is what its queue waits for, whatever the todo's own state.
	QueueLack *upstream.Interrupt

	// DueAt is when a claimed todo's lease lapses, or a pending one's backoff ends.
	DueAt time.Time
	// HolderID and LeaseHash are the endpoint and the token of a claimed todo's lease.
	HolderID  string
	LeaseHash []byte
	// WorkedBy is the slug of the last endpoint to claim it.
	WorkedBy string

	CreatedAt time.Time
	UpdatedAt time.Time // a heartbeat does not count
}

// Ready reports whether the todo can be claimed.
func (t Todo) Ready() bool { return t.State == Pending && t.DueAt.IsZero() }

// Settle makes a todo that is still to be claimed pending or waiting, as its queue is.
func (t *Todo) Settle() {
	if t.State == Pending && t.QueueLack != nil {
		t.State = Waiting
	}
}

// WaitsFor is the credential that a waiting todo lacks, and nil for any other.
func (t Todo) WaitsFor() *upstream.Interrupt {
	if t.State != Waiting {
		return nil
	}
	return t.QueueLack
}

// LeaseExpiresAt is when a claimed todo's lease lapses, and zero for any other.
func (t Todo) LeaseExpiresAt() time.Time { return t.dueIf(Claimed) }

// RetryAt is when a pending todo's backoff ends, and zero for any other.
func (t Todo) RetryAt() time.Time { return t.dueIf(Pending) }

func (t Todo) dueIf(state State) time.Time {
	if t.State != state {
		return time.Time{}
	}
	return t.DueAt
}

// Bell announces the todo.
func (t Todo) Bell() live.Bell { return live.Bell{PersonID: t.PersonID, Queue: t.Queue, TodoID: t.ID} }

// ErrNoTodo answers for a todo that is missing and for one that is out of reach alike.
var ErrNoTodo = fault.New(fault.NotFound, "no such todo")

// Caller is who touches todos: a person, who reaches all their queues, or one of their endpoints.
type Caller struct {
	PersonID   string
	EndpointID string        // empty for the person themselves
	Name       string        // the email or the slug
	Queues     []string      // an endpoint's
	Blind      bool          // it may read a todo only while it holds it
	Actor      *people.Actor // set for the person themselves
}

// AsPerson is the caller for a person on a page or the API. Being an admin adds nothing.
func AsPerson(by people.Actor) Caller {
	return Caller{PersonID: by.Person.ID, Name: by.Person.Email, Actor: &by}
}

// Reaches reports whether the caller may touch one of its person's queues.
func (c Caller) Reaches(queue string) bool {
	return c.EndpointID == "" || slices.Contains(c.Queues, queue)
}

// narrow returns the queue that was named, or all the caller's if none was. For a person, all is nil.
func (c Caller) narrow(queue string) ([]string, error) {
	if strings.TrimSpace(queue) == "" {
		return c.Queues, nil
	}
	name, err := text.Name("queue", queue)
	if err != nil {
		return nil, err
	}
	if !c.Reaches(name) {
		return nil, fault.New(fault.NotFound, "no queue %q here; this endpoint has %s", name, strings.Join(c.Queues, ", "))
	}
	return []string{name}, nil
}

// Change alters a todo inside the store's transaction. An error leaves the todo as it was.
type Change func(t *Todo, now time.Time) error

// Store is what these rules need from the database. A write for an endpoint fails with
// live.ErrEnded unless the endpoint is live inside its transaction.
type Store interface {
	PushTodo(ctx context.Context, by Caller, t Todo) (stored Todo, err error)
	ChangeTodo(ctx context.Context, by Caller, id string, change Change) (Todo, error)
	ChangeOldestReady(ctx context.Context, by Caller, queues []string, change Change) (Todo, error)
	// ActOnTodos does the action to those of the todos that are still there and still wanted, and returns them.
	ActOnTodos(ctx context.Context, by people.Actor, action Action, todos []Todo, wanted func(Todo) bool) ([]Todo, error)

	Todo(ctx context.Context, by Caller, id string) (Todo, error)
	Todos(ctx context.Context, by Caller, match Match, page paging.Request) (paging.Page[Todo], error)
	OldestReady(ctx context.Context, by Caller, queues []string) (Todo, error)
	ReadContent(ctx context.Context, by Caller, id string, part Part, offset, length int) ([]byte, error)
	Queues(ctx context.Context, personID, search string, page paging.Request) (paging.Page[Queue], error)
	Queue(ctx context.Context, personID, name string) (Queue, error)
	// SentTodos returns those that the endpoint pushed, the last changed first, and how many match on all pages.
	SentTodos(ctx context.Context, by Caller, f SentFilter) (todos []Todo, total int, err error)

	SetNeeds(ctx context.Context, by people.Actor, name string, needs []string) error
	// QueuesInNeed returns the name, needs and lack of each queue that has either.
	QueuesInNeed(ctx context.Context, personID string) ([]Queue, error)
	// SetLack reports whether that changed anything.
	SetLack(ctx context.Context, personID, name string, lack *upstream.Interrupt) (bool, error)
	// WaitedFor returns the id of each person who has a queue with a lack.
	WaitedFor(ctx context.Context) ([]string, error)
}

// Servers reaches the listeners of every server.
type Servers interface {
	live.Surveyor
	Ring(bells ...live.Bell)
}

// Service applies the rules.
type Service struct {
	store   Store
	bells   *live.Bells
	servers Servers
	vault   Vault
	whole   *gate.Room
}

// NewService returns the rules on a store.
func NewService(store Store, bells *live.Bells, servers Servers, vault Vault) *Service {
	return &Service{store: store, bells: bells, servers: servers, vault: vault, whole: gate.NewRoom(2*maxWhole, maxWhole)}
}

func parseID(id string) (string, error) {
	switch id = text.Fold(id); {
	case id == "":
		return "", fault.Field("id", "give the todo's id")
	case !secret.IsID(id):
		return "", ErrNoTodo
	}
	return id, nil
}
