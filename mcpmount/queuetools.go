package mcpmount

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/paging"
	"switchboard/internal/queue"
)

func reads(name, title, description string) mcp.Tool {
	return mcp.Tool{Name: name, Title: title, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}}
}

func writes(name, title, description string) mcp.Tool {
	return mcp.Tool{Name: name, Title: title, Description: description, Annotations: &mcp.ToolAnnotations{}}
}

const theLoop = " Keep the lease_token. Do the work, call heartbeat before lease_expires_at if you need longer, " +
	"then finish with complete or fail, or hand the todo back with release."

// queueTools returns every tool that the verb table can grant, by name.
func (m *Mount) queueTools() map[string]tool {
	tools := map[string]tool{}
	for _, t := range []tool{
		newTool(reads("list_todos", "List todos",
			"List todos, newest first, without their payloads. Listing reserves nothing: claim a todo before you work on it."), m.listTodos),
		newTool(reads("get_todo", "Show a todo",
			"Show one todo, with its payload and result if they are small. This reserves nothing: claim a todo before you work on it."), m.getTodo),
		newTool(reads("get_payload", "Read a payload",
			"Read a todo's payload in parts of 16 KiB. Use it when a todo has payload_bytes but no payload; "+
				"call it again with next_offset until that is absent."), m.getPayload),
		newTool(writes("claim", "Claim a todo",
			"Take one pending todo by its id, so that no other worker does it."+theLoop), m.claim),
		newTool(writes("claim_next", "Claim the next todo",
			"Start here. Take the oldest ready todo, so that no other worker does it, or get {empty: true}."+theLoop), m.claimNext),
		newTool(writes("heartbeat", "Extend a lease",
			"Keep a todo that you claimed, by extending its lease. A lease that expires costs the todo an attempt and frees it for others. "+
				"A conflict means that it is no longer yours: stop work on it."), m.heartbeat),
		newTool(writes("release", "Release a todo",
			"Hand back a todo that you claimed and will not do. It is ready for others at once, and the attempt is not counted."), m.release),
		newTool(writes("complete", "Complete a todo",
			"Finish a todo that you claimed, with its result. Then call claim_next for more."), finish(m.Queue.Complete)),
		newTool(writes("fail", "Fail a todo",
			"Report that your attempt at a todo that you claimed did not work, with the reason as result. It is retried later; "+
				"after five attempts it stays failed. Then call claim_next for more."), finish(m.Queue.Fail)),
		newTool(writes("push_todo", "Add a todo",
			"Add a todo for a worker to claim. Give a dedup_key to make it safe to repeat the call."), m.pushTodo),
	} {
		tools[t.definition.Name] = t
	}
	return tools
}

func (m *Mount) listTodos(ctx context.Context, v *visit, in listArgs) (listResult, error) {
	req, err := paging.Parse(in.Cursor, int(in.Limit))
	if err != nil {
		return listResult{}, err
	}
	page, err := m.Queue.List(ctx, v.caller(), queue.Filter{Queue: in.Queue, State: in.State}, req)
	return listResult{Todos: paging.Map(page, summary), NextCursor: page.Next}, err
}

func (m *Mount) getTodo(ctx context.Context, v *visit, in idArg) (todoResult, error) {
	t, err := m.Queue.Get(ctx, v.caller(), in.ID)
	return todoResult{*detail(t)}, err
}

func (m *Mount) getPayload(ctx context.Context, v *visit, in payloadArgs) (partResult, error) {
	part, err := queue.ParsePart("of", in.Of)
	if err != nil {
		return partResult{}, err
	}
	t, err := m.Queue.Readable(ctx, v.caller(), in.ID)
	if err != nil {
		return partResult{}, err
	}
	out := partResult{Format: "text", TotalBytes: t.Content(part).Size, labelled: labelled{t.Purposes}}
	if t.Content(part).JSON {
		out.Format = "json"
	}
	out.Text, err = m.Queue.ReadPart(ctx, v.caller(), t, part, int(in.Offset))
	if next := int(in.Offset) + len(out.Text); next < out.TotalBytes {
		out.NextOffset = next
	}
	return out, err
}

func (m *Mount) claim(ctx context.Context, v *visit, in claimArgs) (claimResult, error) {
	return claimed(m.Queue.Claim(ctx, v.caller(), in.ID, int(in.LeaseTTL)))
}

func (m *Mount) claimNext(ctx context.Context, v *visit, in claimNextArgs) (claimResult, error) {
	ctx, done := m.Door.Work.Calls.Cancellable(ctx, v.call)
	defer done()
	return claimed(m.Queue.ClaimNext(ctx, v.caller(), in.Queue, int(in.LeaseTTL), int(in.Wait)))
}

func claimed(c queue.Claim, err error) (claimResult, error) {
	if c.Token == "" {
		return claimResult{Empty: true}, err
	}
	return claimResult{Todo: detail(c.Todo), LeaseToken: c.Token}, err
}

func (m *Mount) heartbeat(ctx context.Context, v *visit, in heartbeatArgs) (todoResult, error) {
	return changed(m.Queue.Heartbeat(ctx, v.caller(), in.lease(), int(in.LeaseTTL)))
}

func (m *Mount) release(ctx context.Context, v *visit, in leaseArgs) (todoResult, error) {
	return changed(m.Queue.Release(ctx, v.caller(), in.lease()))
}

func finish(
	act func(context.Context, queue.Caller, queue.Lease, queue.Content) (queue.Todo, error),
) func(context.Context, *visit, finishArgs) (todoResult, error) {
	return func(ctx context.Context, v *visit, in finishArgs) (todoResult, error) {
		result, err := queue.FromJSON(queue.ResultPart, in.Result)
		if err != nil {
			return todoResult{}, err
		}
		return changed(act(ctx, v.caller(), in.lease(), result))
	}
}

func changed(t queue.Todo, err error) (todoResult, error) { return todoResult{summary(t)}, err }

func (m *Mount) pushTodo(ctx context.Context, v *visit, in pushArgs) (pushResult, error) {
	payload, err := queue.FromJSON(queue.PayloadPart, in.Payload)
	if err != nil {
		return pushResult{}, err
	}
	t, _, err := m.Queue.Push(ctx, v.caller(), queue.Draft{Queue: in.Queue, Title: in.Title, Payload: payload, DedupKey: in.DedupKey})
	return pushResult{ID: t.ID, State: string(t.State)}, err
}
