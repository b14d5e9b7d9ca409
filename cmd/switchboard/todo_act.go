package main

import (
	"context"
	"net/http"

	"github.com/alecthomas/kong"

	"switchboard/internal/fault"
	"switchboard/internal/operator"
	"switchboard/internal/queue"
	"switchboard/internal/text"
	"switchboard/web/api"
)

// actCommand is todo retry, todo release and todo delete.
type actCommand struct {
	ID    *string `arg:"" optional:"" help:"One todo's id."`
	Queue *string `env:"-" help:"Instead, all on this queue that match."`
	State string  `env:"-" help:"With --queue: a state, or any. Deleting needs it."`
	Title *string `env:"-" placeholder:"TEXT" help:"With --queue: only titles that contain this."`
	remote
}

func (*actCommand) Help() string {
	return examples(`switchboard todo retry "$ID"`, "switchboard todo release --queue ci", "switchboard todo delete --queue ci --state done")
}

func (c *actCommand) Run(ctx context.Context, parsed *kong.Context) error {
	action := queue.Action(parsed.Selected().Name)
	switch {
	case (c.ID == nil) == (c.Queue == nil) || (c.ID != nil && (c.State != "" || c.Title != nil)):
		return fault.New(fault.Invalid, "give one todo's id, or --queue for all that match")
	case c.Queue != nil:
		return c.callOn(ctx, "/queues", "queue's name", *c.Queue, func(client *operator.Client, path string) error {
			done, err := operator.Send[api.Acted](ctx, client, http.MethodPost, path+"/"+string(action), api.Matching{State: c.State, Title: c.Title})
			if err != nil {
				return err
			}
			say("%s %s", text.Count(done.Count, "todo"), action.Done())
			return show(c.output, done)
		})
	case action == queue.Delete:
		return c.callOn(ctx, "/todos", "todo's id", *c.ID, deleting(ctx, "", "deleted"))
	}
	t, err := c.onTodo(ctx, *c.ID, http.MethodPost, "/"+string(action))
	if err != nil {
		return err
	}
	say("%s is %s", t.ID, action.Done())
	return show(c.output, t)
}
