package store

import (
	"context"

	"switchboard/internal/audit"
	"switchboard/internal/people"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/vault"
)

// Connection implements vault.Store.
func (s *Store) Connection(ctx context.Context, personID, upstreamID string) (vault.Connection, error) {
	return one(s.read(ctx), vault.ErrNotConnected, func(c *vault.Connection) []any {
		return []any{&c.ID, &c.PersonID, &c.UpstreamID, &c.Target, asOptional(&c.Sealed), asList(&c.Scopes), asList(&c.Wanted), asTime(&c.ConnectedAt), &c.Refused}
	}, `SELECT id, person_id, upstream_id, target, sealed, scopes, wanted, connected_at, refused FROM connections WHERE person_id = $1 AND upstream_id = $2`,
		personID, upstreamID)
}

func (t *tx) deleteConnection(personID, upstreamID string) (existed bool) {
	ids := all(t, value[string], `DELETE FROM connections WHERE person_id = $1 AND upstream_id = $2 RETURNING id`, personID, upstreamID)
	t.ended(ids...)
	return len(ids) > 0
}

// Connect implements vault.Store.
func (s *Store) Connect(ctx context.Context, by people.Actor, c vault.Connection, e audit.Entry) error {
	return s.end(ctx, func(t *tx) error {
		if _, exists := scalar[int](t, `SELECT 1 FROM upstreams WHERE id = $1`, c.UpstreamID); !exists {
			return upstream.ErrNoUpstream
		}
		if err := t.requireActor(by); err != nil {
			return err
		}
		t.deleteConnection(c.PersonID, c.UpstreamID)
		t.exec(`INSERT INTO connections (id, person_id, upstream_id, target, sealed, scopes, wanted, connected_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			c.ID, c.PersonID, c.UpstreamID, c.Target, c.Sealed, spaced(c.Scopes), spaced(c.Wanted), ms(t.now))
		t.audit(e)
		return nil
	})
}

// DeleteConnection implements vault.Store.
func (s *Store) DeleteConnection(ctx context.Context, personID, upstreamID string, e audit.Entry) error {
	return s.end(ctx, func(t *tx) error {
		if t.deleteConnection(personID, upstreamID) {
			t.audit(e)
		}
		return nil
	})
}

func (t *tx) reseal(c vault.Connection, sealed string) bool {
	return t.exec(`UPDATE connections SET sealed = $3, refused = FALSE WHERE id = $1 AND sealed = $2`, c.ID, c.Sealed, optional(sealed)) == 1
}

// Reseal implements vault.Store.
func (s *Store) Reseal(ctx context.Context, c vault.Connection, sealed string) error {
	return s.do(ctx, func(t *tx) error {
		if !t.reseal(c, sealed) {
			return vault.ErrNotConnected
		}
		return nil
	})
}

// ExpireConnection implements vault.Store.
func (s *Store) ExpireConnection(ctx context.Context, c vault.Connection, e audit.Entry) error {
	return s.do(ctx, func(t *tx) error {
		if t.reseal(c, "") {
			t.audit(e)
		}
		return nil
	})
}

// MarkRefused implements vault.Store.
func (s *Store) MarkRefused(ctx context.Context, c vault.Connection, refused bool, e audit.Entry) error {
	return s.do(ctx, func(t *tx) error {
		if t.exec(`UPDATE connections SET refused = $3 WHERE id = $1 AND sealed = $2 AND refused <> $3`, c.ID, c.Sealed, refused) > 0 && refused {
			t.tally(e)
		}
		return nil
	})
}

// WantScopes implements vault.Store.
func (s *Store) WantScopes(ctx context.Context, connectionID string, scopes []string) error {
	return s.do(ctx, func(t *tx) error {
		t.exec(`UPDATE connections SET wanted = $2 WHERE id = $1`, connectionID, spaced(scopes))
		return nil
	})
}
