// Package trip keeps what this server must remember while a browser is away at a provider.
// The OAuth state is the key to it, and works once.
package trip

import (
	"context"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/secret"
)

// Lifetime is how long a person may stay at the provider.
const Lifetime = 10 * time.Minute

// Record is a trip as it is stored.
type Record struct {
	Sealed    string
	ExpiresAt time.Time
}

// ErrUnknown refuses a callback whose state is missing, unknown, used or old.
var ErrUnknown = fault.New(fault.Invalid, "this answer belongs to no attempt that is still open, so nothing was done; start again")

// Store is what a Keeper needs from the database.
type Store interface {
	SaveTrip(ctx context.Context, state secret.Ref, r Record) error
	// TakeTrip deletes the record that it returns.
	TakeTrip(ctx context.Context, state secret.Ref) (Record, error)
}

// Keeper keeps the trips of one purpose.
type Keeper[T any] struct {
	Store  Store
	Sealer secret.Sealer
}

// Begin stores a trip, and returns its state.
func (k Keeper[T]) Begin(ctx context.Context, trip T) (string, error) {
	state, ref := secret.OAuthState.New(secret.NewID())
	return state, k.Store.SaveTrip(ctx, ref, Record{secret.SealJSON(k.Sealer, trip, ref.ID), live.Expiry(time.Now(), Lifetime)})
}

// Take spends a state.
func (k Keeper[T]) Take(ctx context.Context, state string) (trip T, _ error) {
	ref, _ := secret.OAuthState.Parse(state)
	r, err := k.Store.TakeTrip(ctx, ref)
	if err != nil {
		return trip, err
	}
	if trip, err = secret.OpenJSON[T](k.Sealer, r.Sealed, ref.ID); err != nil || !live.At(time.Now(), r.ExpiresAt) {
		return *new(T), ErrUnknown
	}
	return trip, nil
}
