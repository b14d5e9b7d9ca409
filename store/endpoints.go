package store

import (
	"cmp"
	"context"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
	"switchboard/vend"
)

const selectEndpoint = `SELECT e.id, e.slug, e.name, e.person_id, p.email, e.queues, e.verbs, e.upstreams, e.created_at, e.expires_at,
	e.key_id, e.key_id IS NOT NULL AND e.key_hash IS NULL, e.key_used_at, e.vended_via, e.vended_by, e.cut_off, e.cut_off_at, e.template, e.revision
	FROM endpoints e JOIN people p ON p.id = e.person_id `

func endpointColumns(e *vend.Endpoint) []any {
	return []any{
		&e.ID, &e.Slug, &e.Name, &e.PersonID, &e.OwnerEmail, asList(&e.Scope.Queues), asList(&e.Scope.Verbs), asJSON(&e.Scope.Upstreams),
		asTime(&e.CreatedAt), asTime(&e.ExpiresAt), asOptional(&e.KeyID), &e.KeyRevoked, asTime(&e.KeyUsedAt),
		asOptional(&e.VendedVia), asOptional(&e.VendedBy), asOptional(&e.CutOff), asTime(&e.CutOffAt), asOptional(&e.Template), asOptional(&e.Revision),
	}
}

// VendEndpoint implements vend.Store.
func (s *Store) VendEndpoint(ctx context.Context, by people.Actor, e vend.Endpoint, key secret.Ref, tools upstream.Choice) error {
	if err := s.Reserve.AdmitIntake(); err != nil {
		return err
	}
	return s.do(ctx, func(t *tx) error { return cmp.Or(t.requireActor(by), t.vend(by, e, key, tools)) })
}

func (t *tx) vend(by people.Actor, e vend.Endpoint, key secret.Ref, tools upstream.Choice) error {
	if t.exec(`INSERT INTO slugs (slug, name, person_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, e.Slug, e.Name, e.PersonID) == 0 {
		return vend.ErrSlugTaken
	}
	t.exec(`INSERT INTO endpoints (id, slug, person_id, name, queues, verbs, upstreams, created_at, expires_at, warn_at,
			key_id, key_hash, vended_via, vended_by, template, revision)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)`,
		e.ID, e.Slug, e.PersonID, e.Name, spaced(e.Scope.Queues), spaced(e.Scope.Verbs), asJSON(&e.Scope.Upstreams), ms(e.CreatedAt), ms(e.ExpiresAt), ms(e.WarnAt()),
		optional(key.ID), key.Hash, optional(e.VendedVia), optional(e.VendedBy), optional(e.Template), optional(e.Revision))
	t.countEndpoints(e.PersonID, 1)
	for _, name := range e.Scope.Queues {
		t.makeQueue(e.PersonID, name)
	}
	until := "revoked"
	if !e.ExpiresAt.IsZero() {
		until = e.ExpiresAt.UTC().Format(time.RFC3339)
		t.news.FallsDue(e.ExpiresAt)
	}
	if e.Template != "" {
		until += ", from the template " + e.Template
	}
	t.audit(endpointEntry(e, audit.EndpointVended, by.String(), e.Scope.String()+" until "+until))
	return t.pin(e.ID, tools)
}

func (t *tx) countEndpoints(personID string, change int64) {
	t.exec(`UPDATE people SET endpoints = endpoints + $2 WHERE id = $1`, personID, change)
}

func endpointEntry(e vend.Endpoint, kind audit.Kind, actor, detail string) audit.Entry {
	return audit.Entry{Kind: kind, PersonID: e.PersonID, Actor: actor, Endpoint: e.Slug, Detail: detail}
}

// endpoint finds a live endpoint that is the actor's own or, for an admin, anyone's.
func (t *tx) endpoint(by people.Actor, slug string) (vend.Endpoint, error) {
	e, err := one(t, vend.ErrNoEndpoint, endpointColumns, selectEndpoint+`WHERE e.slug = $1 AND (e.person_id = $2 OR $3)`,
		slug, by.Person.ID, by.Admin())
	if err == nil && !live.At(t.now, e.ExpiresAt) {
		return vend.Endpoint{}, vend.ErrNoEndpoint
	}
	return e, err
}

// requireLive is the check that every write for an endpoint makes inside its transaction.
func (t *tx) requireLive(endpointID string) error {
	expiry, err := one(t, live.ErrEnded, timeValue, `SELECT expires_at FROM endpoints WHERE id = $1`, endpointID)
	if err == nil && !live.At(t.now, expiry) {
		return live.ErrEnded
	}
	return err
}

// Endpoint implements vend.Store.
func (s *Store) Endpoint(ctx context.Context, by people.Actor, slug string) (vend.Endpoint, error) {
	return s.read(ctx).endpoint(by, slug)
}

// Endpoints implements vend.Store.
func (s *Store) Endpoints(ctx context.Context, by people.Actor, f vend.Filter, page paging.Request) (paging.Page[vend.Endpoint], error) {
	t := s.read(ctx)
	var w where
	w.add(`e.slug LIKE ? ESCAPE '\'`, containing(f.Search))
	w.add(`(e.expires_at IS NULL OR e.expires_at > ?)`, ms(t.now))
	w.addIfSet(`? IN (e.vended_by, e.key_by)`, f.VendedBy)
	if f.OwnOnly || !by.Admin() {
		w.add(`e.person_id = ?`, by.Person.ID)
	}
	return list(t, endpointColumns, selectEndpoint, w, "e.id", page, func(e vend.Endpoint) string { return e.ID })
}

const selectEnd = `SELECT slug, cause, ended_at, again FROM slugs `

func endColumns(e *vend.End) []any { return []any{&e.Slug, &e.Cause, asTime(&e.At), asJSON(&e.Again)} }

// EndOf implements vend.Store.
func (s *Store) EndOf(ctx context.Context, personID, slug string) (vend.End, error) {
	return one(s.read(ctx), vend.ErrNoEndpoint, endColumns, selectEnd+`WHERE slug = $1 AND person_id = $2 AND ended_at IS NOT NULL`, slug, personID)
}

// LastEnded implements vend.Store.
func (s *Store) LastEnded(ctx context.Context, personID string, since time.Time, limit int) ([]vend.End, error) {
	t := s.read(ctx)
	ends := all(t, endColumns, selectEnd+`WHERE person_id = $1 AND again IS NOT NULL AND ended_at > $2 ORDER BY ended_at DESC LIMIT $3`, personID, ms(since), limit)
	return ends, t.err
}

// RotateKey implements vend.Store.
func (s *Store) RotateKey(ctx context.Context, by people.Actor, slug string, key secret.Ref) error {
	return s.end(ctx, func(t *tx) error {
		e, err := t.endpoint(by, slug)
		if err = cmp.Or(t.requireActor(by), err); err != nil {
			return err
		}
		t.audit(endpointEntry(e, audit.KeyRotated, by.String(), ""))
		t.replaceKey(e, key, by.CredentialID)
		return nil
	})
}

func (t *tx) replaceKey(e vend.Endpoint, key secret.Ref, credentialID string) {
	t.exec(`UPDATE endpoints SET key_id = $2, key_hash = $3, key_by = $4, key_used_at = NULL WHERE id = $1`, e.ID, key.ID, key.Hash, optional(credentialID))
	t.ended(e.KeyID)
}

// RevokeEndpoint implements vend.Store.
func (s *Store) RevokeEndpoint(ctx context.Context, by people.Actor, slug string) error {
	return s.end(ctx, func(t *tx) error {
		e, err := t.endpoint(by, slug)
		if err != nil {
			return err
		}
		t.revoke(e, by.String(), "")
		return nil
	})
}

// ExpireEndpoints implements reaper.Store.
func (s *Store) ExpireEndpoints(ctx context.Context, limit int) error {
	return s.end(ctx, func(t *tx) error {
		for _, e := range all(t, endpointColumns, selectEndpoint+`WHERE e.expires_at <= $1 ORDER BY e.expires_at LIMIT $2`, ms(t.now), limit) {
			t.deleteEndpoint(e, vend.End{Cause: "expired", At: e.ExpiresAt})
			t.audit(endpointEntry(e, audit.EndpointExpired, audit.ByServer, ""))
		}
		return nil
	})
}

func (t *tx) revoke(e vend.Endpoint, actor, detail string) {
	t.audit(endpointEntry(e, audit.EndpointRevoked, actor, detail))
	t.deleteEndpoint(e, vend.End{Cause: "revoked", At: t.now})
}

// deleteEndpoint is all that revocation and expiry do. The key is on the endpoint's row, and its
// grants, codes and tokens go with it by foreign key.
func (t *tx) deleteEndpoint(e vend.Endpoint, end vend.End) {
	t.countEndpoints(e.PersonID, -t.exec(`DELETE FROM endpoints WHERE id = $1`, e.ID))
	t.exec(`UPDATE slugs SET ended_at = $2, cause = $3, again = $4 WHERE slug = $1`, e.Slug, ms(end.At), end.Cause, asJSON(new(e.Again())))
	t.ended(e.ID)
	t.changeEach(all(t, todoColumns, selectTodo+`WHERE t.holder_id = $1`, e.ID), queue.GiveBack)
}
