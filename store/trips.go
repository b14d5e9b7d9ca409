package store

import (
	"context"

	"switchboard/internal/secret"
	"switchboard/internal/trip"
)

// SaveTrip implements trip.Store.
func (s *Store) SaveTrip(ctx context.Context, state secret.Ref, r trip.Record) error {
	return s.signingIn(ctx, func(t *tx) error {
		t.exec(`INSERT INTO trips (id, hash, sealed, expires_at) VALUES ($1, $2, $3, $4)`, state.ID, state.Hash, r.Sealed, ms(r.ExpiresAt))
		return nil
	})
}

// TakeTrip implements trip.Store.
func (s *Store) TakeTrip(ctx context.Context, state secret.Ref) (trip.Record, error) {
	return write(ctx, s.signingIn, func(t *tx) (trip.Record, error) {
		return one(t, trip.ErrUnknown, func(r *trip.Record) []any { return []any{&r.Sealed, asTime(&r.ExpiresAt)} },
			`DELETE FROM trips WHERE id = $1 AND hash = $2 RETURNING sealed, expires_at`, state.ID, state.Hash)
	})
}
