package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
)

const selectUpstream = `SELECT id, name, sealed, spec_id, revision, people, tools, max_lifetime, verified FROM upstreams `

func upstreamColumns(r *upstream.Record) []any {
	return []any{
		&r.ID, &r.Name, asOptional(&r.Sealed), &r.SpecID, &r.Revision,
		asList(&r.Policy.People), asList(&r.Policy.Tools), asSpan(&r.Policy.MaxLifetime), asJSON(&r.Verified),
	}
}

func (t *tx) upstream(name string) (upstream.Record, error) {
	return one(t, upstream.ErrNoUpstream, upstreamColumns, selectUpstream+`WHERE name = $1`, name)
}

// Upstream implements upstream.Store.
func (s *Store) Upstream(ctx context.Context, name string) (upstream.Record, error) {
	return s.read(ctx).upstream(name)
}

// Upstreams implements upstream.Store.
func (s *Store) Upstreams(ctx context.Context) ([]upstream.Record, error) {
	t := s.read(ctx)
	records := all(t, upstreamColumns, selectUpstream)
	return records, t.err
}

func (t *tx) saveUpstream(r upstream.Record) {
	t.exec(`INSERT INTO upstreams (id, name, sealed, spec_id, revision, people, tools, max_lifetime, verified) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (id) DO UPDATE SET sealed = $3, spec_id = $4, revision = $5, people = $6, tools = $7, max_lifetime = $8,
			verified = CASE WHEN upstreams.spec_id = $4 THEN upstreams.verified ELSE $9 END`,
		r.ID, r.Name, optional(r.Sealed), r.SpecID, r.Revision, spaced(r.Policy.People), spaced(r.Policy.Tools),
		int64(r.Policy.MaxLifetime/time.Millisecond), asJSON(&r.Verified))
}

// AdoptUpstream implements upstream.Store.
func (s *Store) AdoptUpstream(ctx context.Context, name string) (upstream.Record, error) {
	return write(ctx, s.do, func(t *tx) (upstream.Record, error) {
		r, err := t.upstream(name)
		if err != nil {
			r = upstream.Record{ID: secret.NewID(), Name: name, SpecID: secret.NewID(), Revision: secret.NewID()}
			t.saveUpstream(r)
			t.audit(audit.Entry{Kind: audit.UpstreamAdded, Actor: audit.ByServer, Detail: name + " from the upstreams file"})
		}
		return r, nil
	})
}

// PinMetadata implements upstream.Store.
func (s *Store) PinMetadata(ctx context.Context, r upstream.Record) error {
	return s.do(ctx, func(t *tx) error {
		t.exec(`UPDATE upstreams SET verified = $3 WHERE id = $1 AND spec_id = $2`, r.ID, r.SpecID, asJSON(&r.Verified))
		return nil
	})
}

// requireRevision keeps an act from resting on a spec or a policy that has changed since it was read.
func (t *tx) requireRevision(name, revision string) error {
	if now, _ := scalar[string](t, `SELECT revision FROM upstreams WHERE name = $1`, name); now != revision {
		return upstream.ErrChanged
	}
	return nil
}

// ChangeUpstream implements upstream.Store.
func (s *Store) ChangeUpstream(ctx context.Context, by people.Actor, c upstream.Change) error {
	return s.end(ctx, func(t *tx) error {
		if err := t.requireRevision(c.To.Name, c.From.Revision); err != nil {
			return err
		}
		t.audit(audit.Entry{Kind: c.Kind, PersonID: by.Person.ID, Actor: by.String(), Detail: c.Detail})
		revoked, err := t.revokeExcess(by, c)
		if err != nil {
			return err
		}
		var disconnected []string
		if c.Kind != audit.UpstreamChanged {
			disconnected = all(t, value[string], `SELECT p.email FROM people p JOIN connections c ON c.person_id = p.id WHERE c.upstream_id = $1`, c.From.ID)
			t.exec(`DELETE FROM upstreams WHERE id = $1`, c.From.ID)
		}
		if c.Kind != audit.UpstreamRemoved {
			t.saveUpstream(c.To.Record)
		}
		if c.From.SpecID != "" && (c.Kind == audit.UpstreamRemoved || c.From.SpecID != c.To.SpecID) {
			t.ended(c.From.SpecID)
		}
		return cmp.Or(t.requireActor(by), c.Confirmed(revoked, append(disconnected, t.dropUnknown(by, c.To)...)))
	})
}

// dropUnknown is dropIfUnknown for everyone who has connected the upstream. It returns the emails of those that it dropped.
func (t *tx) dropUnknown(by people.Actor, u upstream.Upstream) (dropped []string) {
	for _, p := range all(t, personColumns, `SELECT `+personFields+` FROM people p JOIN connections c ON c.person_id = p.id WHERE c.upstream_id = $1`, u.ID) {
		if t.dropIfUnknown(by, p, u) {
			dropped = append(dropped, p.Email)
		}
	}
	return dropped
}

// dropIfUnknown forgets the credential of a person who can no longer see its upstream, and so could not disconnect it.
func (t *tx) dropIfUnknown(by people.Actor, p people.Person, u upstream.Upstream) bool {
	drop := !u.Allows(p) && !slices.Contains(t.lent(p), u.Name) && t.deleteConnection(p.ID, u.ID)
	if drop {
		t.audit(audit.Entry{Kind: audit.Disconnected, PersonID: p.ID, Actor: by.String(), Detail: u.Name + ", which they may no longer use"})
	}
	return drop
}

func (t *tx) revokeExcess(by people.Actor, c upstream.Change) (revoked []upstream.Excess, _ error) {
	for _, e := range all(t, endpointColumns, selectEndpoint+`WHERE e.id IN (SELECT endpoint_id FROM pins WHERE upstream = $1) ORDER BY e.id`, c.To.Name) {
		owner, err := t.account(e.OwnerEmail)
		if err != nil {
			return nil, err
		}
		if why := c.Judge(upstream.Use{Owner: owner.Person, Scope: e.Scope.On(c.To.Name), Lifetime: e.Lifetime(), Lent: e.Template != ""}); why != "" && live.At(t.now, e.ExpiresAt) {
			t.revoke(e, by.String(), why)
			revoked = append(revoked, upstream.Excess{Slug: e.Slug, Owner: e.OwnerEmail, Why: why})
		}
	}
	return revoked, nil
}
