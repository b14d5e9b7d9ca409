package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/queue"
	"switchboard/internal/text"
)

const (
	// beatEvery is far more often than a lease needs. A heartbeat is also how a worker learns that
	// its endpoint was revoked, or its todo taken away.
	beatEvery = time.Second
	// lastWords is how long an interrupted worker goes on trying to report.
	lastWords = 5 * time.Second
)

var (
	errFailed      = errors.New("failed")
	errInterrupted = errors.New("interrupted, and released")
	errLapsed      = fmt.Errorf("%w: the server did not answer before it lapsed", errLost)
)

// todo is what the command reads.
type todo struct {
	ID           string          `json:"id"`
	Queue        string          `json:"queue"`
	Title        string          `json:"title"`
	Attempts     int             `json:"attempts"`
	CreatedAt    time.Time       `json:"created_at"`
	PayloadBytes int             `json:"payload_bytes"`
	Payload      json.RawMessage `json:"payload"`
	Purposes     []string        `json:"permittedPurposes,omitempty"`
}

type claim struct {
	Todo       todo
	LeaseToken string `json:"lease_token"`
}

// attempt runs the command on a claimed todo, and reports how that went.
func (w *Worker) attempt(ctx context.Context, c claim) error {
	lease := arguments{ID: c.Todo.ID, LeaseToken: c.LeaseToken}
	held, end := context.WithCancelCause(ctx)
	beating := make(chan struct{})
	go func() {
		defer close(beating)
		end(w.beat(held, lease))
	}()
	result, err := w.perform(held, c.Todo)
	cut := context.Cause(held)
	end(nil)
	<-beating

	tool := "complete"
	switch {
	case err == nil:
	case ctx.Err() != nil:
		tool, result, err = "release", queue.Content{}, errInterrupted
	case cut != nil || errors.Is(err, errLost) || errors.Is(err, errRefused):
		return cmp.Or(cut, err)
	case errors.Is(err, errFailed):
		tool = "fail"
	default: // the fault is this worker's, and no todo should pay for it
		tool = "release"
	}
	return cmp.Or(w.report(ctx, tool, lease, result), err)
}

// beat keeps the lease until ctx is done, and returns why it could not.
func (w *Worker) beat(ctx context.Context, lease arguments) error {
	lease.LeaseTTL = w.leaseSeconds()
	for renewed := time.Now(); ; {
		select {
		case <-time.After(min(beatEvery, w.Lease/4)):
		case <-ctx.Done():
			return nil
		}
		// Past the lease's end another worker may have the todo, whether or not this one can ask.
		inTime, cancel := context.WithDeadlineCause(ctx, renewed.Add(w.Lease), errLapsed)
		_, err := call[struct{}](inTime, w, "heartbeat", lease)
		if cancel(); err != nil {
			return err
		}
		renewed = time.Now()
	}
}

// report ends the attempt. It outlasts an interrupt, so that finished work is not done again.
func (w *Worker) report(ctx context.Context, tool string, lease arguments, result queue.Content) error {
	late, done := outlasting(ctx, lastWords)
	defer done()
	inTime, cancel := context.WithTimeoutCause(late, w.Lease, errLapsed)
	defer cancel()
	lease.Result = result.Value()
	_, err := call[struct{}](inTime, w, tool, lease)
	if !fault.Is(err, fault.TooLarge) || len(result.Body) <= queue.PartSize {
		return err
	}
	if result.JSON { // it may have too many values, and text is one
		result.JSON = false
		return w.report(ctx, tool, lease, result)
	}
	w.Say("%v, so the result of %s is cut at %d KiB", err, lease.ID, queue.PartSize>>10)
	return w.report(ctx, tool, lease, asResult(result.Body, queue.PartSize, result.Size))
}

// outlasting returns a context that ends so long after ctx does.
func outlasting(ctx context.Context, by time.Duration) (_ context.Context, done func()) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}

// perform gives the command the whole todo.
func (w *Worker) perform(ctx context.Context, t todo) (queue.Content, error) {
	var payload queue.Content
	for t.Payload == nil && len(payload.Body) < t.PayloadBytes {
		part, err := call[struct{ Text, Format string }](ctx, w, "get_payload", arguments{ID: t.ID, Offset: len(payload.Body)})
		if err != nil {
			return queue.Content{}, err
		}
		payload.Body, payload.JSON = append(payload.Body, part.Text...), part.Format == "json"
	}
	if t.Payload == nil {
		t.Payload = payload.Value()
	}
	input, err := text.JSON(t)
	if err != nil {
		return queue.Content{}, err
	}
	return w.run(ctx, append(input, '\n'))
}
