package queue

import (
	"bytes"
	"context"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

// Outcome is a caller's answer to a todo that waits. It can carry no credential.
type Outcome string

// The outcomes.
const (
	Authorized Outcome = "authorized"
	Declined   Outcome = "declined"
)

// DeclinedResult is the result of a todo that was declined.
const DeclinedResult = "connector_auth_declined"

// WasDeclined reports whether the todo failed by being declined.
func (t Todo) WasDeclined() bool {
	return t.State == Failed && bytes.Equal(t.Result.Body, []byte(DeclinedResult))
}

func notWaiting(t Todo) error {
	return fault.New(fault.Conflict, "the todo is %s, so there is nothing to resolve", t.State)
}

// Resolve answers a waiting todo. That a credential was authorized is checked, and never believed.
func (s *Service) Resolve(ctx context.Context, by Caller, id string, outcome Outcome) (Todo, error) {
	switch Outcome(text.Fold(string(outcome))) {
	case Authorized:
		return s.resume(ctx, by, id)
	case Declined:
		return s.change(ctx, by, id, func(t *Todo, _ time.Time) (err error) {
			if t.State != Waiting {
				return notWaiting(*t)
			}
			t.endLease(Failed, time.Time{})
			t.Result, err = FromText(ResultPart, DeclinedResult)
			return err
		})
	}
	return Todo{}, fault.Field("outcome", "must be %s or %s", Authorized, Declined)
}

func (s *Service) resume(ctx context.Context, by Caller, id string) (Todo, error) {
	t, err := s.Get(ctx, by, id)
	if err != nil {
		return t, err
	} else if t.State != Waiting {
		return t, notWaiting(t)
	}
	changed, err := s.check(ctx, by.PersonID, t.Queue)
	if err != nil {
		return t, err
	}
	if t, err = s.Get(ctx, by, id); err != nil {
		return t, err
	}
	if lack := t.WaitsFor(); lack != nil {
		return t, fault.Field("outcome", "%v", lack)
	} else if !changed { // another caller was first
		return t, notWaiting(t)
	}
	return t, nil
}
