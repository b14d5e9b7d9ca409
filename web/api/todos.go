package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/upstream"
)

// Todo is a unit of work.
type Todo struct {
	ID             string          `json:"id"`
	Queue          string          `json:"queue"`
	Title          string          `json:"title"`
	State          queue.State     `json:"state"`
	Attempts       int             `json:"attempts"`
	PushedBy       string          `json:"pushed_by" doc:"An email, an endpoint's slug, or a webhook's kind and id."`
	WorkedBy       string          `json:"worked_by,omitempty" doc:"The slug of the last endpoint to claim it."`
	DedupKey       string          `json:"dedup_key,omitempty"`
	CreatedAt      time.Time       `json:"created_at"`
	UpdatedAt      time.Time       `json:"updated_at"`
	LeaseExpiresAt *time.Time      `json:"lease_expires_at"`
	RetryAt        *time.Time      `json:"retry_at" doc:"After a failed attempt: when it can be claimed again."`
	PayloadBytes   int             `json:"payload_bytes"`
	ResultBytes    int             `json:"result_bytes"`
	Payload        json.RawMessage `json:"payload,omitempty" doc:"Only when a single todo is shown or added."`
	Result         json.RawMessage `json:"result,omitempty" doc:"Only when a single todo is shown."`

	Credential *upstream.Interrupt `json:"credential,omitempty" doc:"What a waiting todo waits for."`
	Purposes   []string            `json:"permittedPurposes,omitempty" doc:"The label that its sender gave it."`
}

// Resolution answers a waiting todo. It has no room for a credential.
type Resolution struct {
	Outcome queue.Outcome `json:"outcome" doc:"authorized or declined."`
}

// NewTodo asks for a todo.
type NewTodo struct {
	Title    string          `json:"title"`
	Payload  json.RawMessage `json:"payload,omitempty" doc:"Text or any JSON value, up to 4 MiB."`
	DedupKey string          `json:"dedup_key,omitempty" doc:"Sending the same key to the same queue again adds nothing, and answers 200 with the first todo."`
}

type idPath struct {
	ID string `path:"id"`
}

func (a *api) addTodos() {
	read, write := needs(people.TodosRead), needs(people.TodosWrite)
	add(a, operation{"push-todo", http.MethodPost, "/queues/{queue}/todos", "Add a todo", http.StatusCreated, write}, a.pushTodo)
	pushed := a.huma.OpenAPI().Paths["/v1/queues/{queue}/todos"].Post.Responses
	pushed["200"] = &huma.Response{Description: "The todo that already has this dedup_key.", Content: pushed["201"].Content}
	add(a, operation{"list-todos", http.MethodGet, "/todos", "List todos, without their contents", 0, read}, a.listTodos)
	add(a, operation{"retry-todo", http.MethodPost, "/todos/{id}/retry", "Make a failed todo ready again", 0, write}, a.actOnTodo(queue.Retry))
	add(a, operation{"release-todo", http.MethodPost, "/todos/{id}/release", "Take a claimed todo from its worker", 0, write}, a.actOnTodo(queue.Release))
	add(a, operation{"resolve-todo", http.MethodPost, "/todos/{id}/resolve", "Answer a todo that waits for a credential", 0, write}, a.resolveTodo)
	add(a, operation{"delete-todo", http.MethodDelete, "/todos/{id}", "Delete a todo", 0, write}, a.deleteTodo)
	add(a, operation{"get-todo", http.MethodGet, "/todos/{id}", "Show a todo, with its payload and result", 0, read}, a.getTodo)
}

type pushIn struct {
	Queue string `path:"queue"`
	Body  NewTodo
}

type pushOut struct {
	Status int
	Body   Todo
}

func (a *api) pushTodo(ctx context.Context, by people.Actor, in *pushIn) (*pushOut, error) {
	payload, err := queue.FromJSON(queue.PayloadPart, in.Body.Payload)
	if err != nil {
		return nil, err
	}
	t, added, err := a.Queue.Push(ctx, queue.AsPerson(by),
		queue.Draft{Queue: in.Queue, Title: in.Body.Title, Payload: payload, DedupKey: in.Body.DedupKey})
	if !added {
		return &pushOut{http.StatusOK, afterWrite(by, t)}, err
	}
	return &pushOut{http.StatusCreated, todo(t)}, err
}

func (a *api) getTodo(ctx context.Context, by people.Actor, in *idPath) (*reply[Todo], error) {
	t, err := a.Queue.GetWhole(ctx, queue.AsPerson(by), in.ID)
	return &reply[Todo]{todo(t)}, err
}

type todosIn struct {
	Paged
	Queue string `query:"queue" doc:"Only this queue."`
	State string `query:"state" doc:"Only this state: pending, waiting, claimed, done, failed or canceled."`
	Title string `query:"q" doc:"Only titles that contain this."`
}

func (a *api) listTodos(ctx context.Context, by people.Actor, in *todosIn) (*reply[Page[Todo]], error) {
	return page(in.Paged, todo, func(p paging.Request) (paging.Page[queue.Todo], error) {
		return a.Queue.List(ctx, queue.AsPerson(by), queue.Filter{Queue: in.Queue, State: in.State, Title: in.Title}, p)
	})
}

func (a *api) actOnTodo(action queue.Action) func(context.Context, people.Actor, *idPath) (*reply[Todo], error) {
	return func(ctx context.Context, by people.Actor, in *idPath) (*reply[Todo], error) {
		t, err := a.Queue.Act(ctx, by, action, in.ID)
		return &reply[Todo]{afterWrite(by, t)}, err
	}
}

type resolveIn struct {
	ID   string `path:"id"`
	Body Resolution
}

func (a *api) resolveTodo(ctx context.Context, by people.Actor, in *resolveIn) (*reply[Todo], error) {
	t, err := a.Queue.Resolve(ctx, queue.AsPerson(by), in.ID, in.Body.Outcome)
	return &reply[Todo]{afterWrite(by, t)}, err
}

func (a *api) deleteTodo(ctx context.Context, by people.Actor, in *idPath) (*struct{}, error) {
	_, err := a.Queue.Act(ctx, by, queue.Delete, in.ID)
	return &struct{}{}, err
}

// afterWrite is the reply about a todo that the caller did not just send. Writing is no way to read.
func afterWrite(by people.Actor, t queue.Todo) Todo {
	if by.Require(people.TodosRead) != nil {
		return todo(queue.Todo{ID: t.ID, Queue: t.Queue, State: t.State, CreatedAt: t.CreatedAt, UpdatedAt: t.UpdatedAt})
	}
	t.Payload.Body, t.Result.Body = nil, nil
	return todo(t)
}

func todo(t queue.Todo) Todo {
	return Todo{
		ID: t.ID, Queue: t.Queue, Title: t.Title, State: t.State, Attempts: t.Attempts, PushedBy: t.PushedBy, WorkedBy: t.WorkedBy,
		DedupKey: t.DedupKey, CreatedAt: t.CreatedAt.UTC(), UpdatedAt: t.UpdatedAt.UTC(),
		LeaseExpiresAt: moment(t.LeaseExpiresAt()), RetryAt: moment(t.RetryAt()),
		PayloadBytes: t.Payload.Size, ResultBytes: t.Result.Size, Payload: t.Payload.Value(), Result: t.Result.Value(),
		Credential: t.WaitsFor(), Purposes: t.Purposes,
	}
}
