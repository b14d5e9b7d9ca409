package store

import (
	"context"

	"switchboard/internal/attempt"
	"switchboard/internal/secret"
)

// SaveAttempt implements attempt.Store.
func (s *Store) SaveAttempt(ctx context.Context, state secret.Ref, r attempt.Record) error {
	return s.signingIn(ctx, func(t *tx) error {
		t.exec(`INSERT INTO attempts (id, hash, sealed, expires_at) VALUES ($1, $2, $3, $4)`, state.ID, state.Hash, r.Sealed, ms(r.ExpiresAt))
		return nil
	})
}

// TakeAttempt implements attempt.Store.
func (s *Store) TakeAttempt(ctx context.Context, state secret.Ref) (attempt.Record, error) {
	return write(ctx, s.signingIn, func(t *tx) (attempt.Record, error) {
		return one(t, attempt.ErrUnknown, func(r *attempt.Record) []any { return []any{&r.Sealed, asTime(&r.ExpiresAt)} },
			`DELETE FROM attempts WHERE id = $1 AND hash = $2 RETURNING sealed, expires_at`, state.ID, state.Hash)
	})
}
