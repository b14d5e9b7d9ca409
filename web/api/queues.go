package api

import (
	"context"
	"net/http"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// Queue is a named list of todos, with how many are in each state.
type Queue struct {
	Name     string `json:"name"`
	Pending  int    `json:"pending"`
	Waiting  int    `json:"waiting"`
	Claimed  int    `json:"claimed"`
	Done     int    `json:"done"`
	Failed   int    `json:"failed"`
	Canceled int    `json:"canceled"`

	Needs      []string            `json:"needs" nullable:"false"`
	Credential *upstream.Interrupt `json:"credential,omitempty" doc:"What its todos wait for."`

	OldestPendingAt *time.Time `json:"oldest_pending_at" doc:"When the first of its pending todos was added."`
	Listeners       int        `json:"listeners" doc:"The streams and waiting calls that a todo could ring."`
}

// QueueSettings is what can be set of a queue.
type QueueSettings struct {
	Needs []string `json:"needs" nullable:"false" doc:"The upstreams that you must have connected for its todos to be claimed."`
}

// Ring is the answer to a test ring.
type Ring struct {
	Heard []Hearer `json:"heard" nullable:"false"`
}

// Hearer is an endpoint that was listening.
type Hearer struct {
	Endpoint string `json:"endpoint"`
	How      string `json:"how" enum:"stream,waiting call"`
}

// Matching picks some of a queue's todos.
type Matching struct {
	State string  `json:"state,omitempty" doc:"A state, or any. Deleting needs it."`
	Title *string `json:"q,omitempty" doc:"Only titles that contain this."`
}

// Acted says how many todos an action was done to.
type Acted struct {
	Count int `json:"count"`
}

func (a *api) addQueues() {
	read := needs(people.TodosRead)
	add(a, operation{"list-queues", http.MethodGet, "/queues", "List queues, with their counts", 0, read}, a.listQueues)
	add(a, operation{"get-queue", http.MethodGet, "/queues/{queue}", "Show a queue's counts", 0, read}, a.getQueue)
	both := needs(people.TodosRead, people.TodosWrite) // a count of matches is a way to read
	add(a, operation{"put-queue", http.MethodPut, "/queues/{queue}", "Say which upstreams a queue needs", 0, both}, a.putQueue)
	add(a, operation{"ring-queue", http.MethodPost, "/queues/{queue}/ring", "Ring all who listen, with no todo", 0, both}, a.ring)
	for _, action := range queue.Actions {
		add(a, operation{string(action) + "-matching", http.MethodPost, "/queues/{queue}/" + string(action), "For all todos that match: " + string(action), 0, both},
			func(ctx context.Context, by people.Actor, in *matchingIn) (*reply[Acted], error) {
				return a.actOnMatching(ctx, by, action, in)
			})
	}
}

type queuesIn struct {
	Paged
	Search string `query:"q" doc:"Only names that contain this."`
}

func (a *api) listQueues(ctx context.Context, by people.Actor, in *queuesIn) (*reply[Page[Queue]], error) {
	return page(in.Paged, counts, func(p paging.Request) (paging.Page[queue.Queue], error) {
		return a.Queue.Queues(ctx, by.Person.ID, in.Search, p)
	})
}

type queuePath struct {
	Queue string `path:"queue"`
}

func (a *api) getQueue(ctx context.Context, by people.Actor, in *queuePath) (*reply[Queue], error) {
	q, err := a.Queue.Existing(ctx, queue.AsPerson(by), in.Queue)
	return &reply[Queue]{counts(a.Queue.Listened(ctx, by.Person.ID, q))}, err
}

type putQueueIn struct {
	Queue string `path:"queue"`
	Body  QueueSettings
}

func (a *api) putQueue(ctx context.Context, by people.Actor, in *putQueueIn) (*reply[Queue], error) {
	q, err := a.Queue.SetNeeds(ctx, by, in.Queue, in.Body.Needs)
	return &reply[Queue]{counts(a.Queue.Listened(ctx, by.Person.ID, q))}, err
}

func (a *api) ring(ctx context.Context, by people.Actor, in *queuePath) (*reply[Ring], error) {
	heard, err := a.Queue.TestRing(ctx, queue.AsPerson(by), in.Queue)
	ring := Ring{Heard: []Hearer{}}
	for _, h := range heard {
		ring.Heard = append(ring.Heard, Hearer{h.Endpoint, h.Role.String()})
	}
	return &reply[Ring]{ring}, err
}

type matchingIn struct {
	Queue string `path:"queue"`
	Body  Matching
}

func (a *api) actOnMatching(ctx context.Context, by people.Actor, action queue.Action, in *matchingIn) (*reply[Acted], error) {
	f := queue.Filter{Queue: in.Queue, State: in.Body.State}
	if in.Body.Title != nil { // given but blank, it is a script's unset variable
		if f.Title = *in.Body.Title; text.Fold(f.Title) == "" {
			return nil, fault.Field("q", "the title to match is empty; leave it out to match all")
		}
	}
	count, err := a.Queue.ActOnMatching(ctx, by, action, f, queue.Seen{})
	return &reply[Acted]{Acted{count}}, err
}

func counts(q queue.Queue) Queue {
	return Queue{Name: q.Name, Pending: q.Pending, Waiting: q.Waiting, Claimed: q.Claimed, Done: q.Done, Failed: q.Failed, Canceled: q.Canceled,
		Needs: orNone(q.Needs), Credential: q.Lack, OldestPendingAt: moment(q.OldestPendingAt), Listeners: q.Listeners}
}
