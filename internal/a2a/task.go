package a2a

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/internal/queue"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

var states = map[queue.State]a2a.TaskState{
	queue.Pending: a2a.TaskStateSubmitted, queue.Waiting: a2a.TaskStateAuthRequired, queue.Claimed: a2a.TaskStateWorking,
	queue.Done: a2a.TaskStateCompleted, queue.Failed: a2a.TaskStateFailed, queue.Canceled: a2a.TaskStateCanceled,
}

// interruption is a task's metadata.openwop while it waits.
type interruption struct {
	Interrupt struct {
		Kind string              `json:"kind"`
		Data *upstream.Interrupt `json:"data"`
	} `json:"interrupt"`
}

// task is a todo without its artifact. Why an attempt failed is left out: that is a worker's own
// error output, which is for the owner.
func task(t queue.Todo) *a2a.Task {
	out := &a2a.Task{ID: a2a.TaskID(t.ID), ContextID: t.ContextID, Status: a2a.TaskStatus{State: states[t.State], Timestamp: &t.UpdatedAt}}
	out.SetMeta("queue", t.Queue)
	var parts []*a2a.Part
	switch lack := t.WaitsFor(); {
	case lack != nil:
		var why interruption
		why.Interrupt.Kind, why.Interrupt.Data = "credential", lack
		out.SetMeta("openwop", why)
		parts = []*a2a.Part{a2a.NewTextPart(authorize(lack)), a2a.NewDataPart(lack)}
	case t.WasDeclined():
		parts = []*a2a.Part{a2a.NewTextPart(queue.DeclinedResult)}
	case t.State == queue.Failed:
		parts = []*a2a.Part{a2a.NewTextPart("failed after " + text.Count(t.Attempts, "attempt") + "; the queue's owner can see why")}
	default:
		return out
	}
	out.Status.Message = &a2a.Message{
		ID: fmt.Sprint(t.ID, "-", t.UpdatedAt.UnixMilli()), Role: a2a.MessageRoleAgent, TaskID: out.ID, ContextID: out.ContextID, Parts: parts,
	}
	return out
}

func authorize(lack *upstream.Interrupt) string {
	name := lack.Provider
	if len(lack.Scopes) > 0 {
		name += " (" + strings.Join(lack.Scopes, " ") + ")"
	}
	return name + " " + lack.Reason.Words() + ". The task goes on once the queue's owner has authorized it at " + lack.ConnectURL
}

// hasArtifact reports whether the todo's result is one to hand over.
func hasArtifact(t queue.Todo) bool { return t.State == queue.Done && t.Result.Size > 0 }

func artifact(result queue.Content) *a2a.Artifact {
	part := &a2a.Part{Content: a2a.Text(result.Body), MediaType: "text/plain"}
	if result.JSON {
		part = &a2a.Part{Content: a2a.Data{Value: json.RawMessage(result.Body)}, MediaType: "application/json"}
	}
	return &a2a.Artifact{ID: "result", Name: "result", Parts: a2a.ContentParts{part}}
}

// answer returns the whole task of a todo, unless getting that ended in an error.
func (a *Agent) answer(ctx context.Context, v *visit, t queue.Todo, err error) (*a2a.Task, error) {
	out := task(t)
	if err == nil && hasArtifact(t) {
		t, err = a.queue.Load(ctx, v.by, t, queue.ResultPart)
		out.Artifacts = []*a2a.Artifact{artifact(t.Result)}
	}
	return out, v.refusal(err, a2a.ErrInternalError)
}

// GetTask implements a2asrv.RequestHandler.
func (a *Agent) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	v, err := visitOf(ctx)
	if err != nil {
		return nil, err
	}
	t, err := a.queue.GetSent(ctx, v.by, string(req.ID))
	return a.answer(ctx, v, t, err)
}

// CancelTask implements a2asrv.RequestHandler.
func (a *Agent) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	v, err := visitOf(ctx)
	if err != nil {
		return nil, err
	}
	t, err := a.queue.Cancel(ctx, v.by, string(req.ID))
	return task(t), v.refusal(err, a2a.ErrTaskNotCancelable)
}
