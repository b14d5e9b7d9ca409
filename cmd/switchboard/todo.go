package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"switchboard/internal/operator"
	"switchboard/internal/queue"
	"switchboard/internal/text"
	"switchboard/web/api"
)

type todoCommands struct {
	Push    pushCommand      `cmd:"" help:"Add a todo, and print its id."`
	List    listTodosCommand `cmd:"" help:"List todos, newest first."`
	Show    showTodoCommand  `cmd:"" help:"Show a todo, with its payload and result."`
	Retry   actCommand       `cmd:"" help:"Make failed todos ready again."`
	Release actCommand       `cmd:"" help:"Take claimed todos from their workers."`
	Resolve resolveCommand   `cmd:"" help:"Answer a todo that waits for a credential."`
	Delete  actCommand       `cmd:"" help:"Delete todos."`
}

type pushCommand struct {
	Queue       string  `arg:"" help:"It is made on first use."`
	Title       string  `arg:"" help:"What is to be done, in one line."`
	Payload     string  `env:"-" xor:"payload" help:"Text or JSON for the worker."`
	PayloadFile *string `env:"-" xor:"payload" placeholder:"FILE" help:"Read the payload from this file, or from standard input for -."`
	DedupKey    string  `env:"-" help:"Pushing again with the same key adds nothing."`
	remote
}

func (*pushCommand) Help() string {
	return examples(`switchboard todo push ci "review the change" --payload '{"pr": 123}'`,
		`git diff | switchboard todo push ci "review this diff" --payload-file - --dedup-key "$COMMIT"`)
}

func (c *pushCommand) Run(ctx context.Context) error {
	name, err := text.Name("queue", c.Queue)
	if err == nil && c.PayloadFile != nil {
		c.Payload, err = readInput(ctx, "--payload-file", *c.PayloadFile, queue.MaxContent)
	}
	if err != nil {
		return err
	}
	payload, err := queue.FromText(queue.PayloadPart, c.Payload)
	if err != nil {
		return err
	}
	return c.call(ctx, func(client *operator.Client) error {
		t, err := operator.Send[api.Todo](ctx, client, http.MethodPost, "/queues/"+name+"/todos",
			api.NewTodo{Title: c.Title, Payload: payload.Value(), DedupKey: c.DedupKey})
		if err != nil {
			return err
		}
		sayWait(t.Credential)
		return show(c.output, t, []string{t.ID})
	})
}

type listTodosCommand struct {
	Queue string `arg:"" optional:"" help:"Only this queue."`
	State string `env:"-" help:"Only this state: pending, waiting, claimed, done, failed or canceled."`
	Title string `env:"-" placeholder:"TEXT" help:"Only titles that contain this."`
	Limit uint   `default:"50" help:"The most to list. 0 lists all."`
	remote
}

func (*listTodosCommand) Help() string { return examples("switchboard todo list ci --state failed") }

func (c *listTodosCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		return showList(c.output, operator.List[api.Todo](ctx, client, "/todos", url.Values{"queue": {c.Queue}, "state": {c.State}, "q": {c.Title}}), c.Limit,
			"ID QUEUE STATE ATTEMPTS CHANGED TITLE", func(t api.Todo) []string {
				return []string{t.ID, t.Queue, string(t.State), strconv.Itoa(t.Attempts), ago(&t.UpdatedAt), t.Title}
			})
	})
}

type resolveCommand struct {
	ID      string `arg:"" help:"The todo's id."`
	Outcome string `arg:"" help:"authorized, which is checked, or declined, which fails the todo."`
	remote
}

func (*resolveCommand) Help() string { return examples(`switchboard todo resolve "$ID" declined`) }

func (c *resolveCommand) Run(ctx context.Context) error {
	return c.callOn(ctx, "/todos", "todo's id", c.ID, func(client *operator.Client, path string) error {
		t, err := operator.Send[api.Todo](ctx, client, http.MethodPost, path+"/resolve", api.Resolution{Outcome: queue.Outcome(c.Outcome)})
		if err != nil {
			return err
		}
		say("%s is %s", t.ID, t.State)
		return show(c.output, t)
	})
}

type showTodoCommand struct {
	ID string `arg:"" help:"The todo's id."`
	remote
}

func (r remote) onTodo(ctx context.Context, id, method, below string) (t api.Todo, _ error) {
	err := r.callOn(ctx, "/todos", "todo's id", id, func(client *operator.Client, path string) (err error) {
		t, err = operator.Call[api.Todo](ctx, client, method, path+below)
		return err
	})
	return t, err
}

func (*showTodoCommand) Help() string {
	return examples(`switchboard todo show "$ID" --json | jq .result`)
}

func (c *showTodoCommand) Run(ctx context.Context) error {
	t, err := c.onTodo(ctx, c.ID, http.MethodGet, "")
	if err != nil {
		return err
	}
	sayWait(t.Credential)
	err = show(c.output, t, []string{"id", t.ID}, []string{"queue", t.Queue}, []string{"title", t.Title}, []string{"state", string(t.State)},
		[]string{"attempts", strconv.Itoa(t.Attempts)}, []string{"added", ago(&t.CreatedAt) + " by " + t.PushedBy}, []string{"worker", t.WorkedBy})
	if err == nil && !c.JSON {
		_, err = fmt.Print(section("payload", t.Payload), section("result", t.Result))
	}
	return err
}

func section(name string, value json.RawMessage) string {
	if value == nil {
		return ""
	}
	shown := string(value)
	_ = json.Unmarshal(value, &shown) // a string is shown as its text, and any other value as it is
	return "\n" + name + ":\n" + text.VisibleLines(shown) + "\n"
}
