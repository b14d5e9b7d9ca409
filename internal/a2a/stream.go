package a2a

import (
	"context"
	"iter"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/internal/fault"
	"switchboard/internal/queue"
)

// maxChunk is the most text in one event. Escaped, it is still within the 4 MiB that clients take.
const maxChunk = 512 << 10

// SubscribeToTask implements a2asrv.RequestHandler.
func (a *Agent) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	var t queue.Todo
	v, err := visitOf(ctx)
	if err == nil {
		t, err = a.queue.GetSent(ctx, v.by, string(req.ID))
	}
	if err == nil && t.State.Finished() {
		err = fault.New(fault.Conflict, "the task is %s, so there is nothing to follow; use GetTask", states[t.State])
	}
	return a.stream(ctx, v, t, err)
}

// stream yields the task, and then its changes to the end. It stays open while the task waits for
// a credential, since that comes out of band.
func (a *Agent) stream(ctx context.Context, v *visit, first queue.Todo, err error) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if err != nil {
			yield(nil, v.refusal(err, a2a.ErrUnsupportedOperation))
			return
		}
		v.Work.Stream(v.Access.ExpiresAt)
		started := false
		for t, err := range a.queue.Follow(ctx, v.by, first) {
			whole, err := a.answer(ctx, v, t, err)
			if err != nil {
				yield(nil, err)
				return
			}
			events := []a2a.Event{whole}
			if started {
				events = updates(whole)
			} else if hasArtifact(t) && t.Result.Size > maxChunk { // too much for one event, so its end is told again
				t.State = queue.Claimed
				events = append([]a2a.Event{task(t)}, updates(whole)...)
			}
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
			}
			started = true
		}
	}
}

// updates puts the artifact before the status, at which a client stops reading.
func updates(t *a2a.Task) (events []a2a.Event) {
	for _, whole := range t.Artifacts {
		parts := chunks(whole.Parts[0])
		for i, part := range parts {
			events = append(events, &a2a.TaskArtifactUpdateEvent{
				TaskID: t.ID, ContextID: t.ContextID, Append: i > 0, LastChunk: i == len(parts)-1,
				Artifact: &a2a.Artifact{ID: whole.ID, Name: whole.Name, Parts: a2a.ContentParts{part}},
			})
		}
	}
	return append(events, &a2a.TaskStatusUpdateEvent{TaskID: t.ID, ContextID: t.ContextID, Status: t.Status, Metadata: t.Metadata})
}

// chunks cuts long text between its characters.
func chunks(whole *a2a.Part) (parts []*a2a.Part) {
	rest := whole.Text()
	if rest == "" {
		return []*a2a.Part{whole}
	}
	for rest != "" {
		end := min(len(rest), maxChunk)
		for end < len(rest) && !utf8.RuneStart(rest[end]) {
			end--
		}
		parts, rest = append(parts, &a2a.Part{Content: a2a.Text(rest[:end]), MediaType: whole.MediaType}), rest[end:]
	}
	return parts
}
