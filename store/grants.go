package store

import (
	"cmp"
	"context"

	"switchboard/authz/client"
	"switchboard/internal/audit"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/vend"
)

const selectGrant = `SELECT g.id, g.person_id, g.client_id, c.name, c.secret_hash, g.endpoint_id, e.slug, e.template, e.expires_at, g.scopes,
	g.redirect, g.challenge, g.code_expires_at, g.approved_at, g.issued_at, g.first_call_at, g.last_call_at, g.refusal, g.refused_at
	FROM grants g JOIN clients c ON c.id = g.client_id LEFT JOIN endpoints e ON e.id = g.endpoint_id `

func grantColumns(g *vend.Grant) []any {
	return []any{
		&g.ID, &g.PersonID, &g.ClientID, &g.ClientName, &g.ClientSecretHash,
		asOptional(&g.EndpointID), asOptional(&g.Slug), asOptional(&g.Template), asTime(&g.EndpointExpiresAt), asList(&g.Scopes),
		&g.Redirect, &g.Challenge, asTime(&g.CodeExpiresAt), asTime(&g.ApprovedAt), asTime(&g.IssuedAt),
		asTime(&g.FirstCallAt), asTime(&g.LastCallAt), asOptional(&g.Refusal), asTime(&g.RefusedAt),
	}
}

func grantEntry(g vend.Grant, kind audit.Kind, actor, detail string) audit.Entry {
	return audit.Entry{Kind: kind, PersonID: g.PersonID, Actor: actor, Endpoint: g.Slug, ClientID: g.ClientID, Detail: detail}
}

// answerForm records that the form was answered. It reports whether this answer may stand:
// it is the first, or the earlier one made a code that is still unspent, which is withdrawn.
func (t *tx) answerForm(by people.Actor, form vend.Form) bool {
	return t.exec(`INSERT INTO consent_forms (id, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING`, form.ID, ms(form.ExpiresAt)) == 1 ||
		t.exec(`DELETE FROM grants WHERE id = $1 AND person_id = $2 AND issued_at IS NULL`, form.ID, by.Person.ID) == 1
}

// Approve implements vend.Store.
func (s *Store) Approve(ctx context.Context, by people.Actor, form vend.Form, g vend.Grant, code secret.Ref) error {
	return s.do(ctx, func(t *tx) error {
		err := t.requireActor(by)
		if err == nil && g.Vends != nil {
			g.EndpointID, g.Slug, err = t.vendOffer(by, *g.Vends)
		}
		if err != nil {
			return err
		}
		if !g.ForAPI() && t.requireLive(g.EndpointID) != nil {
			return vend.ErrNoEndpoint
		}
		if !t.answerForm(by, form) {
			return vend.ErrFormSpent
		}
		if t.exec(`UPDATE clients SET unused_rank = NULL, last_used_at = $2 WHERE id = $1 AND blocked_at IS NULL`, g.ClientID, ms(t.now)) == 0 {
			return client.ErrBlocked
		}
		t.exec(`INSERT INTO grants (id, person_id, client_id, endpoint_id, scopes, redirect, challenge, code_hash, code_expires_at, approved_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
			form.ID, by.Person.ID, g.ClientID, optional(g.EndpointID), spaced(g.Scopes), g.Redirect, g.Challenge, code.Hash, ms(g.CodeExpiresAt), ms(t.now))
		detail := g.ClientName + " at " + g.Redirect
		if g.ForAPI() {
			t.insertCredential(people.Credential{ID: form.ID, Owner: by.Person, Kind: people.Login, Name: g.ClientName, Scopes: g.Scopes}, nil, form.ID)
			detail += ", for the operator API with " + spaced(g.Scopes)
		}
		t.audit(grantEntry(g, audit.GrantApproved, by.String(), detail))
		return nil
	})
}

// Deny implements vend.Store. Denying twice is harmless; denying a form whose code was spent is
// refused, since the client is connected and the person must not be told otherwise.
func (s *Store) Deny(ctx context.Context, by people.Actor, form vend.Form, clientID, slug string) error {
	return s.do(ctx, func(t *tx) error {
		if t.answerForm(by, form) {
			t.audit(audit.Entry{Kind: audit.GrantDenied, PersonID: by.Person.ID, Actor: by.String(), Endpoint: slug, ClientID: clientID})
		} else if _, connected := scalar[int](t, `SELECT 1 FROM grants WHERE id = $1`, form.ID); connected {
			return vend.ErrFormSpent
		}
		return nil
	})
}

// Grants implements vend.Store.
func (s *Store) Grants(ctx context.Context, by people.Actor, endpointID string, page paging.Request) (paging.Page[vend.Grant], error) {
	t := s.read(ctx)
	var w where
	w.add(`e.id IS NOT NULL AND (e.expires_at IS NULL OR e.expires_at > ?)`, ms(t.now))
	w.addIfSet(`g.endpoint_id = ?`, endpointID)
	if !by.Admin() {
		w.add(`g.person_id = ?`, by.Person.ID)
	}
	return list(t, grantColumns, selectGrant, w, "g.id", page, func(g vend.Grant) string { return g.ID })
}

// Disconnect implements vend.Store.
func (s *Store) Disconnect(ctx context.Context, by people.Actor, grantID string) error {
	return s.end(ctx, func(t *tx) error {
		g, err := one(t, vend.ErrNoGrant, grantColumns, selectGrant+`WHERE g.id = $1 AND e.id IS NOT NULL AND (g.person_id = $2 OR $3)`,
			grantID, by.Person.ID, by.Admin())
		if err != nil {
			return err
		}
		t.deleteGrant(g, audit.GrantEnded, by.String(), "disconnected")
		return nil
	})
}

// EndGrant implements vend.Store. Ending a grant that is gone does nothing.
func (s *Store) EndGrant(ctx context.Context, g vend.Grant, kind audit.Kind, detail string) error {
	return s.end(ctx, func(t *tx) error {
		if t.deleteGrant(g, kind, audit.ByClient, detail) && kind != audit.GrantEnded { // it was not the client's wish
			t.exec(`UPDATE endpoints SET cut_off = $2, cut_off_at = $3 WHERE id = $1`, g.EndpointID, cmp.Or(g.ClientName, g.ClientID)+": "+detail, ms(t.now))
		}
		return nil
	})
}

// deleteGrant takes the grant's code and tokens with it and, on the API, all that it handed out.
// It reports whether the grant was still there.
func (t *tx) deleteGrant(g vend.Grant, kind audit.Kind, actor, detail string) bool {
	t.ended(g.ID)
	if t.exec(`DELETE FROM grants WHERE id = $1`, g.ID) == 0 {
		return false
	}
	if t.audit(grantEntry(g, kind, actor, detail)); g.ForAPI() {
		t.revokeHandedOut(g.ID, actor)
	}
	return true
}

// NoteRefusal implements vend.Store. A key has no grant to note it on.
func (s *Store) NoteRefusal(ctx context.Context, grantID string, e audit.Entry) error {
	return s.routine(ctx, func(t *tx) error {
		t.exec(`UPDATE grants SET refusal = $2, refused_at = $3 WHERE id = $1`, grantID, e.Detail, ms(t.now))
		t.tally(e)
		return nil
	})
}
