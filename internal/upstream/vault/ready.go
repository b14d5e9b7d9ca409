package vault

import (
	"context"
	"errors"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/upstream"
)

// A queue waits this long for a provider, and then not again for a while. The refresh goes on without it.
const readyPatience, stallPause = 2 * time.Second, 30 * time.Second

var errStalled = fault.New(fault.Internal, "the provider does not answer")

// Knows implements queue.Vault.
func (v *Vault) Knows(ctx context.Context, p people.Person, name string) error {
	_, err := v.upstreams.GetKnown(ctx, p, name)
	return err
}

// Ready implements queue.Vault. An upstream that is gone, or no longer the person's to use, is one
// that is not connected, and nothing more is told of it.
func (v *Vault) Ready(ctx context.Context, personID, name string) error {
	p, err := v.store.Person(ctx, personID)
	var u upstream.Upstream
	if err == nil {
		u, err = v.upstreams.GetKnown(ctx, p, name)
	}
	if errors.Is(err, upstream.ErrNoUpstream) || errors.Is(err, people.ErrDisabled) {
		return &upstream.Interrupt{Provider: name, Scopes: []string{}, Reason: upstream.Missing, ConnectURL: v.ConnectURL(personID, name)}
	} else if err != nil || !u.Personal() {
		return err
	}
	c, _, err := v.load(ctx, personID, u)
	if err != nil {
		return err
	} else if c.Refused {
		return v.interrupt(u, c, upstream.Expired)
	} else if at, _ := v.stalled.Get(c.ID); time.Since(at) < stallPause {
		return errStalled
	}
	ctx, cancel := context.WithTimeoutCause(ctx, readyPatience, errStalled)
	defer cancel()
	if _, err = v.Resolve(ctx, personID, u); errors.Is(context.Cause(ctx), errStalled) {
		v.stalled.Add(c.ID, time.Now())
	}
	return err
}
