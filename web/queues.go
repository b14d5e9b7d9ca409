package web

import (
	"cmp"
	"strings"
	"time"

	"github.com/a-h/templ"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/queue"
	"switchboard/internal/text"
	"switchboard/web/view"
)

func (v *Visit) caller() queue.Caller { return queue.AsPerson(v.by()) }

// Queues lists the person's queues.
func (c *Console) Queues(v *Visit) error {
	page, err := v.page()
	if err != nil {
		return err
	}
	queues, err := c.Queue.Queues(v.ctx(), v.by().Person.ID, v.query("q"), page)
	if err != nil {
		return err
	}
	return v.show(view.QueuesPage(queues))
}

// OneQueue shows a queue's todos, and the form to add one.
func (c *Console) OneQueue(v *Visit) error {
	return v.showWithForm(c.queuePage)
}

func (c *Console) queuePage(v *Visit) (formPage, error) {
	page, err := v.page()
	if err != nil {
		return nil, err
	}
	now := time.Now()
	q, err := c.Queue.Queue(v.ctx(), v.caller(), v.r.PathValue("queue"))
	if err != nil {
		return nil, err
	}
	todos, err := c.Queue.List(v.ctx(), v.caller(), queue.Filter{Queue: q.Name, State: v.query("state"), Title: v.query("q")}, page)
	if err != nil {
		return nil, err
	}
	q = c.Queue.Listened(v.ctx(), v.by().Person.ID, q)
	known, err := c.Upstreams.Known(v.ctx(), v.by().Person)
	if err != nil {
		return nil, err
	}
	hooks, err := c.Webhooks.List(v.ctx(), v.by(), q.Name, paging.First)
	return func(form view.Form) templ.Component { return view.QueuePage(q, todos, hooks.Items, known, now, form) }, err
}

// SetNeeds saves which upstreams a queue needs.
func (c *Console) SetNeeds(v *Visit) error {
	q, err := c.Queue.SetNeeds(v.ctx(), v.by(), v.r.PathValue("queue"), v.r.PostForm["needs"])
	if err != nil {
		return v.rejectBelow(err, c.queuePage)
	}
	return v.done(view.Queue(q.Name), view.Flash{Notice: q.Name + " needs " + cmp.Or(strings.Join(q.Needs, " · "), "nothing")})
}

// PushTodo adds a todo.
func (c *Console) PushTodo(v *Visit) error {
	// A browser sends each line end of a text area as CRLF, whatever was typed.
	payload, err := queue.FromText(queue.PayloadPart, strings.ReplaceAll(v.field("payload"), "\r\n", "\n"))
	var t queue.Todo
	if err == nil {
		t, _, err = c.Queue.Push(v.ctx(), v.caller(), queue.Draft{Queue: v.r.PathValue("queue"), Title: v.field("title"), Payload: payload})
	}
	if err != nil {
		return v.rejectOn(err, c.queuePage)
	}
	return v.done(view.Queue(t.Queue), view.Flash{Notice: "added"})
}

// TestRing rings all who listen to a queue, and says who that was.
func (c *Console) TestRing(v *Visit) error {
	name := text.Fold(v.r.PathValue("queue"))
	heard, err := c.Queue.TestRing(v.ctx(), v.caller(), name)
	if err != nil {
		return err
	}
	if len(heard) == 0 {
		return v.done(view.Queue(name), view.Flash{Caution: "nobody is listening · todos wait until an agent asks for one, or a busy worker is free"})
	}
	var names []string
	for _, h := range heard {
		names = append(names, h.Endpoint+" ("+h.Role.String()+")")
	}
	return v.done(view.Queue(name), view.Flash{Notice: "rang " + text.Count(len(heard), "listener") + ": " + text.Clip(strings.Join(names, ", "), 400)})
}

// ActOnMatching does an action to all the todos that the page's filter matched when it was drawn.
func (c *Console) ActOnMatching(action queue.Action) Page {
	return func(v *Visit) error {
		f := queue.Filter{Queue: text.Fold(v.r.PathValue("queue")), State: v.field("state"), Title: v.field("q")}
		at, err := time.Parse(time.RFC3339Nano, v.field("seen_at"))
		if err != nil || v.field("newest") == "" {
			return fault.New(fault.Invalid, "this form does not say which todos it is for; load the queue's page again")
		}
		count, err := c.Queue.ActOnMatching(v.ctx(), v.by(), action, f, queue.Seen{Newest: v.field("newest"), At: at})
		if err != nil {
			return err
		}
		return v.done(view.Queue(f.Queue), view.Flash{Notice: text.Count(count, "todo") + " " + action.Done()})
	}
}
