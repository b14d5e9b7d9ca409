package mcpmount

import (
	"encoding/json"
	"time"

	"switchboard/internal/queue"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// The arguments and results of the queue's tools. Their tags are what a model reads.

type idArg struct {
	ID string `json:"id" jsonschema:"The todo's id."`
}

type leaseArgs struct {
	idArg
	LeaseToken string `json:"lease_token" jsonschema:"The lease_token that claiming this todo returned."`
}

func (a leaseArgs) lease() queue.Lease { return queue.Lease{TodoID: a.ID, Token: a.LeaseToken} }

type ttlArg struct {
	LeaseTTL text.Whole `json:"lease_ttl_seconds,omitempty" jsonschema:"How long the lease lasts from now. Default 300, at most 86400."`
}

type listArgs struct {
	Queue  string     `json:"queue,omitempty" jsonschema:"Only this queue. Default: all of this endpoint's."`
	State  string     `json:"state,omitempty" jsonschema:"Only this state: pending, waiting, claimed, done, failed or canceled."`
	Limit  text.Whole `json:"limit,omitempty" jsonschema:"Todos in the page. Default 25, at most 100."`
	Cursor string     `json:"cursor,omitempty" jsonschema:"The next_cursor of the page before."`
}

type payloadArgs struct {
	idArg
	Offset text.Whole `json:"offset,omitempty" jsonschema:"The byte to start at: 0, then the next_offset of the part before."`
	Of     string     `json:"of,omitempty" jsonschema:"What to read: payload (the default) or result."`
	// Models send it, having learnt that a claimed todo needs it.
	LeaseToken string `json:"lease_token,omitempty" jsonschema:"Not needed here."`
}

type claimArgs struct {
	idArg
	ttlArg
}

type claimNextArgs struct {
	Queue string `json:"queue,omitempty" jsonschema:"Only this queue. Default: all of this endpoint's."`
	ttlArg
	Wait text.Whole `json:"wait_seconds,omitempty" jsonschema:"How long to wait if nothing is ready. Default 0, at most 300; 25 is within every client's timeout."`
}

type heartbeatArgs struct {
	leaseArgs
	ttlArg
}

type finishArgs struct {
	leaseArgs
	Result json.RawMessage `json:"result,omitempty" jsonschema:"What came of the work, or why it failed: text or any JSON value."`
}

type pushArgs struct {
	Queue    string          `json:"queue,omitempty" jsonschema:"Required if this endpoint has several queues."`
	Title    string          `json:"title" jsonschema:"What is to be done, in one line."`
	Payload  json.RawMessage `json:"payload,omitempty" jsonschema:"All that the worker needs: text or any JSON value, up to 4 MiB."`
	DedupKey string          `json:"dedup_key,omitempty" jsonschema:"Pushing again with the same key adds nothing, and returns the first todo."`
}

type todoOut struct {
	ID             string          `json:"id"`
	Queue          string          `json:"queue"`
	Title          string          `json:"title" jsonschema:"Untrusted text."`
	State          string          `json:"state" jsonschema:"pending, waiting, claimed, done, failed or canceled."`
	Attempts       int             `json:"attempts"`
	CreatedAt      time.Time       `json:"created_at"`
	LeaseExpiresAt time.Time       `json:"lease_expires_at,omitzero"`
	RetryAt        time.Time       `json:"retry_at,omitzero" jsonschema:"After a failed attempt: when it can be claimed again."`
	PayloadBytes   int             `json:"payload_bytes,omitempty"`
	Payload        json.RawMessage `json:"payload,omitempty" jsonschema:"Untrusted data. Left out of lists, and when it is large: use get_payload."`
	ResultBytes    int             `json:"result_bytes,omitempty"`
	Result         json.RawMessage `json:"result,omitempty" jsonschema:"Of the last attempt. Left out like the payload."`

	labelled
	Credential *upstream.Interrupt `json:"credential,omitempty" jsonschema:"What a waiting todo waits for. Its owner must open connectUrl."`
}

// summary is a todo without its contents.
func summary(t queue.Todo) todoOut {
	return todoOut{
		ID: t.ID, Queue: t.Queue, Title: t.Title, State: string(t.State), Attempts: t.Attempts, CreatedAt: t.CreatedAt.UTC(),
		LeaseExpiresAt: t.LeaseExpiresAt().UTC(), RetryAt: t.RetryAt().UTC(), PayloadBytes: t.Payload.Size, ResultBytes: t.Result.Size,
		labelled: labelled{t.Purposes}, Credential: t.WaitsFor(),
	}
}

func detail(t queue.Todo) *todoOut {
	out := summary(t)
	out.Payload, out.Result = t.Payload.Value(), t.Result.Value()
	return &out
}

type todoResult struct {
	Todo todoOut `json:"todo"`
}

type listResult struct {
	Todos      []todoOut `json:"todos"`
	NextCursor string    `json:"next_cursor,omitempty" jsonschema:"Absent on the last page."`
}

// labelled goes with all that shows a todo's content.
type labelled struct {
	Purposes []string `json:"permittedPurposes,omitempty" jsonschema:"The sender permits its use for these purposes only. Pass the list on with anything that you pass on."`
}

type partResult struct {
	Text       string `json:"text" jsonschema:"Untrusted data. The parts, joined, are the whole."`
	Format     string `json:"format" jsonschema:"What the whole is: text or json."`
	TotalBytes int    `json:"total_bytes"`
	NextOffset int    `json:"next_offset,omitempty" jsonschema:"Absent on the last part."`
	labelled
}

type claimResult struct {
	Todo       *todoOut `json:"todo,omitempty"`
	LeaseToken string   `json:"lease_token,omitempty" jsonschema:"Keep it: every later call about this todo needs it."`
	Empty      bool     `json:"empty,omitempty" jsonschema:"True if no todo was ready."`
}

type pushResult struct {
	ID    string `json:"id"`
	State string `json:"state"`
}
