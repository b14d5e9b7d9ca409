package web

import (
	"switchboard/internal/queue"
	"switchboard/web/view"
)

// Todo shows one todo, with the start of its payload and its result.
func (c *Console) Todo(v *Visit) error {
	t, err := c.Queue.Get(v.ctx(), v.caller(), v.r.PathValue("id"))
	for _, part := range []queue.Part{queue.PayloadPart, queue.ResultPart} {
		if content := t.Content(part); err == nil && content.Size > len(content.Body) {
			var start string
			start, err = c.Queue.ReadPart(v.ctx(), v.caller(), t, part, 0)
			content.Body = []byte(start)
		}
	}
	if err != nil {
		return err
	}
	return v.show(view.TodoPage(t))
}

// Download sends all of a payload or a result, as a file that no browser will run.
func (c *Console) Download(part queue.Part) Page {
	return func(v *Visit) error {
		t, err := c.Queue.GetWhole(v.ctx(), v.caller(), v.r.PathValue("id"))
		if err != nil {
			return err
		}
		name := t.ID + "-" + string(part) + ".txt"
		if t.Content(part).JSON {
			name = t.ID + "-" + string(part) + ".json"
		}
		v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
		_, _ = v.w.Write(t.Content(part).Body) // a browser that has gone needs no answer
		return nil
	}
}

// ActOnTodo retries, releases or deletes one todo.
func (c *Console) ActOnTodo(action queue.Action) Page {
	return func(v *Visit) error {
		t, err := c.Queue.Act(v.ctx(), v.by(), action, v.r.PathValue("id"))
		if err != nil {
			return err
		}
		next := view.Todo(t.ID)
		if action == queue.Delete {
			next = view.Queue(t.Queue)
		}
		return v.done(next, view.Flash{Notice: action.Done()})
	}
}

// DeclineTodo fails a todo that waits for a credential.
func (c *Console) DeclineTodo(v *Visit) error {
	t, err := c.Queue.Resolve(v.ctx(), v.caller(), v.r.PathValue("id"), queue.Declined)
	if err != nil {
		return err
	}
	return v.done(view.Todo(t.ID), view.Flash{Notice: "declined"})
}
