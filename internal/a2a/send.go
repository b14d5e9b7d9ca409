package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/internal/fault"
	"switchboard/internal/queue"
	"switchboard/internal/text"
)

const maxTitle = 200

// SendMessage implements a2asrv.RequestHandler.
func (a *Agent) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	v, t, err := a.accept(ctx, req)
	if err == nil && (req.Config == nil || !req.Config.ReturnImmediately) {
		v.Work.Stream(v.Access.ExpiresAt)
		for t, err = range a.queue.Follow(ctx, v.by, t) {
			if t.State == queue.Waiting {
				break
			}
		}
	}
	return a.answer(ctx, v, t, v.refusal(err, a2a.ErrUnsupportedOperation))
}

// SendStreamingMessage implements a2asrv.RequestHandler.
func (a *Agent) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	v, t, err := a.accept(ctx, req)
	return a.stream(ctx, v, t, err)
}

// accept makes a message's todo, or resolves the one that it is addressed to.
func (a *Agent) accept(ctx context.Context, req *a2a.SendMessageRequest) (v *visit, t queue.Todo, err error) {
	v, err = visitOf(ctx)
	switch m := req.Message; {
	case err != nil:
	case req.Config != nil && req.Config.PushConfig != nil:
		err = a2a.NewError(a2a.ErrPushNotificationNotSupported, "this agent sends no push notifications; stream the task, or poll it")
	case m == nil || strings.TrimSpace(m.ID) == "":
		err = fault.Field("message.messageId", "give the message an id of your own, so that sending it again is safe")
	case len(m.Parts) == 0 || slices.Contains(m.Parts, nil):
		err = fault.Field("message.parts", `give at least one, such as {"text": "what is to be done"}`)
	case m.TaskID != "":
		t, err = a.resolve(ctx, v, m)
	default:
		t, err = a.push(ctx, v, m)
	}
	return v, t, err
}

// metadata is what we read in that of a message, or of its request.
type metadata struct {
	Queue   string `json:"queue"`
	OpenWOP struct {
		Purposes label `json:"permittedPurposes"`
	} `json:"openwop"`
}

// label is a list that no second spelling of its key can replace, or clear.
type label []string

func (l *label) UnmarshalJSON(data []byte) error {
	if *l != nil || json.Unmarshal(data, (*[]string)(l)) != nil {
		return fault.Field("permittedPurposes", "must be one list of strings")
	}
	return nil
}

func (a *Agent) push(ctx context.Context, v *visit, m *a2a.Message) (queue.Todo, error) {
	d, err := draft(v, m)
	if err != nil {
		return queue.Todo{}, err
	}
	t, added, err := a.queue.Push(ctx, v.by, d)
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Field == "queue" {
		return t, fault.Field("metadata.queue", "%s", f.Message)
	} else if err == nil && !added {
		return a.queue.GetSent(ctx, v.by, t.ID)
	}
	return t, err
}

// draft keeps the whole message as the payload, so that the worker misses none of it.
func draft(v *visit, m *a2a.Message) (d queue.Draft, _ error) {
	raw, rawErr := params[struct{ Message json.RawMessage }](v)
	sent, err := params[struct {
		Metadata metadata `json:"metadata"`
		Message  struct {
			Metadata metadata `json:"metadata"`
		} `json:"message"`
	}](v)
	if err := cmp.Or(err, rawErr); err != nil {
		return d, err
	}
	inner, outer := sent.Message.Metadata, sent.Metadata
	d = queue.Draft{Queue: cmp.Or(inner.Queue, outer.Queue), MessageID: m.ID, ContextID: m.ContextID, Purposes: inner.OpenWOP.Purposes}
	if outer.Queue != "" && text.Fold(outer.Queue) != text.Fold(d.Queue) {
		return d, fault.Field("metadata.queue", "the message and its request name different queues")
	}
	if d.Purposes == nil {
		d.Purposes = outer.OpenWOP.Purposes
	} else if outer.OpenWOP.Purposes != nil && !slices.Equal(outer.OpenWOP.Purposes, d.Purposes) {
		return d, fault.Field("permittedPurposes", "the message and its request have different lists")
	}
	for _, part := range m.Parts {
		d.Title = cmp.Or(d.Title, text.FirstLine(part.Text(), maxTitle))
	}
	d.Title = cmp.Or(d.Title, text.FirstLine("message "+m.ID, maxTitle))
	d.Payload, err = queue.FromJSON(queue.PayloadPart, raw.Message)
	return d, err
}

// resolve takes the one message that a task can be sent: the answer to its wait for a credential.
func (a *Agent) resolve(ctx context.Context, v *visit, m *a2a.Message) (queue.Todo, error) {
	t, err := a.queue.GetSent(ctx, v.by, string(m.TaskID))
	switch {
	case err != nil:
		return t, err
	case m.ContextID != "" && m.ContextID != t.ContextID:
		return t, fault.Field("message.contextId", "is not that of the task")
	case t.State.Finished():
		return t, fault.New(fault.Conflict, "the task is %s, and takes no more messages; leave taskId out to start another", states[t.State])
	case t.State != queue.Waiting:
		return t, fault.New(fault.Conflict, "the task is %s, and waits for no answer; use SubscribeToTask or GetTask to follow it", states[t.State])
	}
	var answer struct {
		Outcome queue.Outcome `json:"outcome"`
	}
	data, err := json.Marshal(m.Parts[0].Data())
	if err != nil || len(m.Parts) > 1 || text.DecodeArguments(data, &answer, "") != nil || answer.Outcome == "" {
		return t, fault.Field("message.parts", `answer with one data part, exactly {"outcome": "authorized"} or {"outcome": "declined"}; never send a credential`)
	}
	return a.queue.Resolve(ctx, v.by, t.ID, answer.Outcome)
}
