package a2a

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
)

const defaultPageSize = 50

// ListTasks implements a2asrv.RequestHandler. A page with large artifacts ends early.
func (a *Agent) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	v, err := visitOf(ctx)
	if err != nil {
		return nil, err
	}
	page := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: cmp.Or(req.PageSize, defaultPageSize)}
	f, err := filter(v, req, page.PageSize)
	var todos []queue.Todo
	if err == nil {
		todos, page.TotalSize, err = a.queue.ListSent(ctx, v.by, f)
	}
	size := 0
	for i, t := range todos {
		if i == page.PageSize || size > queue.MaxUncounted {
			page.NextPageToken = fmt.Sprint(todos[i-1].UpdatedAt.UnixMilli(), "-", todos[i-1].ID)
			break
		}
		if t.State == queue.Failed && t.Result.Size == len(queue.DeclinedResult) {
			t, _ = a.queue.Load(ctx, v.by, t, queue.ResultPart) // without it, the status says only that it failed
		}
		listed := task(t)
		if req.IncludeArtifacts && hasArtifact(t) {
			if listed, err = a.answer(ctx, v, t, nil); err != nil {
				return nil, err
			}
			size += t.Result.Size
		}
		page.Tasks = append(page.Tasks, listed)
	}
	return page, v.refusal(err, a2a.ErrInternalError)
}

func filter(v *visit, req *a2a.ListTasksRequest, pageSize int) (queue.SentFilter, error) {
	f := queue.SentFilter{ContextID: req.ContextID, Limit: pageSize + 1}
	if pageSize < 1 || pageSize > paging.MaxLimit {
		return f, fault.Field("pageSize", "must be from 1 to %d", paging.MaxLimit)
	}
	if req.StatusTimestampAfter != nil {
		f.Since = *req.StatusTimestampAfter
	}
	// The library reads a state that it does not know as none, which would list them all.
	if sent, _ := params[struct{ Status string }](v); sent.Status != "" && sent.Status != req.Status.String() {
		return f, fault.Field("status", "must be a task's state, such as %s", a2a.TaskStateWorking)
	}
	f.State = queue.State(req.Status) // one that no todo can have matches none
	for state, name := range states {
		if name == req.Status {
			f.State = state
		}
	}
	if req.PageToken != "" {
		var changed int64
		if _, err := fmt.Sscanf(req.PageToken, "%d-%s", &changed, &f.After.ID); err != nil || !secret.IsID(f.After.ID) {
			return f, fault.Field("pageToken", "pass the nextPageToken of the page before, unchanged")
		}
		f.After.UpdatedAt = time.UnixMilli(changed)
	}
	return f, nil
}
