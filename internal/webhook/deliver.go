package webhook

import (
	"context"
	"net/http"

	"switchboard/internal/gate"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
)

// Outcome is what came of a delivery.
type Outcome string

// The outcomes.
const (
	Added     Outcome = "added"
	Duplicate Outcome = "duplicate"
	Filtered  Outcome = "filtered"
	Ping      Outcome = "ping"
)

var outcomeWords = map[Outcome]string{
	Added: "made a todo", Duplicate: "had come before, so it made no second todo", Filtered: "is not in the filter, so it made no todo",
	Ping: "shows that the sender is set up right",
}

// Delivery is a verified delivery, for the store.
type Delivery struct {
	Event   string
	Outcome Outcome
	// Only a delivery that is to be added has these. One with no hash is never a duplicate.
	Todo queue.Todo
	Hash []byte
}

// Summary is what the owner is shown as the last delivery.
func (d Delivery) Summary() string { return d.Event + " " + outcomeWords[d.Outcome] }

// Receipt answers a delivery. Of a duplicate, it has only the id of the first todo.
type Receipt struct {
	Outcome Outcome
	Todo    queue.Todo
}

// Deliver verifies a request, and returns once what came of it is on disk.
func (s *Service) Deliver(ctx context.Context, w Webhook, r *http.Request, read Body) (Receipt, error) {
	secrets, err := s.accepted(w)
	if err != nil {
		return Receipt{}, err
	}
	m, err := verifiers[w.Kind](r, read, secrets)
	if err != nil {
		return Receipt{}, err
	}
	gate.Vouch(ctx)
	payload, err := queue.FromDelivery(m.body)
	if err != nil {
		return Receipt{}, err
	}
	event, title := describe(m.event, payload)
	d := Delivery{Event: event}
	switch {
	case w.Kind == GitHub && m.event == "ping":
		d.Outcome = Ping
	case !w.wants(event):
		d.Outcome = Filtered
	default:
		d.Outcome, d.Todo = Added, w.todo(title, payload)
		if m.key != "" {
			d.Hash = secret.Hash(m.key)
		}
		if err := s.queues.Check(ctx, w.PersonID, w.Queue); err != nil {
			return Receipt{}, err
		}
	}
	return s.store.Deliver(ctx, w, d)
}
