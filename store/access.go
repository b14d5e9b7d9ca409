package store

import (
	"context"

	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/vend"
)

// Every request to a mount runs one of these lookups, so they read no more than it needs.
const accessFields = `e.id, e.slug, e.person_id, e.queues, e.verbs, e.upstreams, e.template, e.expires_at`

func accessColumns(a *vend.Access, more ...any) []any {
	e := &a.Endpoint
	return append([]any{&e.ID, &e.Slug, &e.PersonID, asList(&e.Scope.Queues), asList(&e.Scope.Verbs), asJSON(&e.Scope.Upstreams),
		asOptional(&e.Template), asTime(&e.ExpiresAt)}, more...)
}

// AccessByKey implements vend.Store.
func (s *Store) AccessByKey(ctx context.Context, key secret.Ref) (vend.Access, error) {
	return one(s.read(ctx), live.ErrEnded,
		func(a *vend.Access) []any { return accessColumns(a, &a.Endpoint.KeyID, asTime(&a.LastUsedAt)) },
		`SELECT `+accessFields+`, e.key_id, e.key_used_at FROM endpoints e WHERE e.key_id = $1 AND e.key_hash = $2`, key.ID, key.Hash)
}

// AccessByToken implements vend.Store.
func (s *Store) AccessByToken(ctx context.Context, token secret.Ref) (vend.Access, error) {
	return one(s.read(ctx), live.ErrEnded,
		func(a *vend.Access) []any {
			return accessColumns(a, &a.GrantID, &a.ClientID, asTime(&a.ExpiresAt), asTime(&a.LastUsedAt))
		},
		`SELECT `+accessFields+`, g.id, g.client_id, k.access_expires_at, g.last_call_at
		FROM tokens k JOIN grants g ON g.id = k.grant_id JOIN endpoints e ON e.id = g.endpoint_id
		WHERE k.id = $1 AND k.access_hash = $2`, token.ID, token.Hash)
}

// TouchAccess implements vend.Store.
func (s *Store) TouchAccess(ctx context.Context, a vend.Access) error {
	return s.routine(ctx, func(t *tx) error {
		if a.GrantID == "" {
			t.exec(`UPDATE endpoints SET key_used_at = $2 WHERE key_id = $1`, a.Endpoint.KeyID, ms(t.now))
			return nil
		}
		t.exec(`UPDATE grants SET first_call_at = COALESCE(first_call_at, $2), last_call_at = $2 WHERE id = $1`, a.GrantID, ms(t.now))
		t.exec(`UPDATE clients SET last_used_at = $2 WHERE id = $1`, a.ClientID, ms(t.now))
		return nil
	})
}
