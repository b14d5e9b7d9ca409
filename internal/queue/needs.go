package queue

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

const (
	maxNeeds = 16
	// recheckEvery is how soon a queue stops waiting when the cause was no act of its owner's.
	recheckEvery = 30 * time.Second
	// maxLooks ends a check on a provider whose answer keeps changing.
	maxLooks = 3
)

// Vault knows a person's upstreams and credentials.
type Vault interface {
	// Knows returns a NotFound fault unless the person may use the upstream.
	Knows(ctx context.Context, p people.Person, name string) error
	// Ready returns an *upstream.Interrupt if the person has no credential for it that works.
	Ready(ctx context.Context, personID, name string) error
}

// SetNeeds says which upstreams the owner must have connected for the queue's todos to be claimed.
func (s *Service) SetNeeds(ctx context.Context, by people.Actor, name string, typed []string) (Queue, error) {
	q, err := s.Queue(ctx, AsPerson(by), name)
	if err != nil {
		return q, err
	}
	needs, err := text.List("needs", maxNeeds, strings.Fields(strings.Join(typed, " ")))
	if err != nil {
		return q, err
	}
	for _, need := range needs {
		if err := s.vault.Knows(ctx, by.Person, need); fault.Is(err, fault.NotFound) {
			return q, fault.Field("needs", "you may use no upstream named %q", text.Clip(need, text.MaxName))
		} else if err != nil {
			return q, err
		}
	}
	if err := s.store.SetNeeds(ctx, by, q.Name, needs); err != nil {
		return q, err
	}
	if err := s.Check(ctx, by.Person.ID, q.Name); err != nil {
		return q, err
	}
	return s.Queue(ctx, AsPerson(by), q.Name)
}

// Check brings what the queues wait for up to date. With no name it does so for all the person's.
func (s *Service) Check(ctx context.Context, personID string, names ...string) error {
	_, err := s.check(context.WithoutCancel(ctx), personID, names...)
	return err
}

// check is Check, and reports whether it changed anything. It looks
// again after each write, since the owner may have connected between its look and its write.
func (s *Service) check(ctx context.Context, personID string, names ...string) (changed bool, _ error) {
	for range maxLooks {
		queues, err := s.store.QueuesInNeed(ctx, personID)
		if err != nil {
			return changed, err
		}
		settled := true
		for _, q := range queues {
			if len(names) > 0 && !slices.Contains(names, q.Name) {
				continue
			}
			lack, err := s.lack(ctx, personID, q)
			if err == nil && !reflect.DeepEqual(lack, q.Lack) {
				var first bool
				first, err = s.store.SetLack(context.WithoutCancel(ctx), personID, q.Name, lack)
				changed, settled = changed || first, false
			}
			if err != nil {
				return changed, err
			}
		}
		if settled {
			break
		}
	}
	return changed, nil
}

// lack finds the first need that is not met. A provider that is down changes nothing: no act of
// the owner's would mend that.
func (s *Service) lack(ctx context.Context, personID string, q Queue) (*upstream.Interrupt, error) {
	for _, need := range q.Needs {
		err := s.vault.Ready(ctx, personID, need)
		if lack, ok := errors.AsType[*upstream.Interrupt](err); ok {
			return lack, nil
		}
		if _, theirs := errors.AsType[*fault.Error](err); err != nil && !theirs {
			return nil, err
		}
		if err != nil && q.Lack != nil && q.Lack.Provider == need {
			return q.Lack, nil
		}
	}
	return nil, nil
}

// Run checks the queues that wait, until ctx is done. An admin may have changed an upstream, or
// the server may have stopped just after a person connected one.
func (s *Service) Run(ctx context.Context) {
	for {
		owners, err := s.store.WaitedFor(ctx)
		for _, personID := range owners {
			if ctx.Err() == nil {
				err = errors.Join(err, s.Check(ctx, personID))
			}
		}
		if err != nil {
			slog.ErrorContext(ctx, "could not check the waiting queues", "error", err)
		}
		select {
		case <-time.After(recheckEvery):
		case <-ctx.Done():
			return
		}
	}
}
