package store

import (
	"context"

	"switchboard/authz/client"
	"switchboard/internal/audit"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

const selectClient = `SELECT id, position, kind, name, redirects, secret_hash, registered_by, created_at, fresh_until, last_used_at, blocked_at
	FROM clients `

func clientColumns(c *client.Client) []any {
	return []any{
		&c.ID, &c.Position, &c.Kind, &c.Name, asList(&c.Redirects), &c.SecretHash, &c.RegisteredBy,
		asTime(&c.CreatedAt), asTime(&c.FreshUntil), asTime(&c.LastUsedAt), asTime(&c.BlockedAt),
	}
}

// Client implements client.Store.
func (s *Store) Client(ctx context.Context, id string) (client.Client, error) {
	return one(s.read(ctx), client.ErrUnknown, clientColumns, selectClient+`WHERE id = $1`, id)
}

// Clients implements client.Store.
func (s *Store) Clients(ctx context.Context, search string, page paging.Request) (paging.Page[client.Client], error) {
	var w where
	w.add(`LOWER(id || ' ' || redirects) || ' ' || folded_name LIKE ? ESCAPE '\'`, containing(search))
	return list(s.read(ctx), clientColumns, selectClient, w, "position", page, func(c client.Client) string { return c.Position })
}

// SaveClient adds a client, or replaces the copy of a metadata document. Strangers can add clients
// at will, so past the cap the oldest that was never used goes, and their audit lines are shared.
func (s *Store) SaveClient(ctx context.Context, c client.Client) error {
	run := s.do
	if c.Kind == client.SelfRegistered {
		run = s.intake
	}
	return run(ctx, func(t *tx) error { return t.saveClient(c) })
}

// PinClient implements client.Store.
func (s *Store) PinClient(ctx context.Context, c client.Client) error {
	return s.do(ctx, func(t *tx) error {
		err := t.saveClient(c)
		t.exec(`UPDATE clients SET unused_rank = NULL WHERE id = $1`, c.ID)
		return err
	})
}

func (t *tx) saveClient(c client.Client) error {
	if c.Kind == client.Document && t.exec(`UPDATE clients SET name = $2, redirects = $3, fresh_until = $4, folded_name = $5 WHERE id = $1`,
		c.ID, c.Name, spaced(c.Redirects), ms(c.FreshUntil), text.Fold(c.Name)) == 1 {
		return nil
	}
	var rank *int64
	if c.Kind == client.PreRegistered {
		t.audit(audit.Entry{Kind: audit.ClientRegistered, Actor: c.RegisteredBy, ClientID: c.ID, Detail: c.Name + " at " + spaced(c.Redirects)})
	} else {
		// First, since the lock on its line makes concurrent registrations take their ranks in turn.
		t.tally(audit.Entry{Kind: audit.ClientRegistered, Actor: audit.ByClient, Detail: string(c.Kind)})
		last, _ := scalar[int64](t, `SELECT unused_rank FROM clients WHERE unused_rank IS NOT NULL ORDER BY unused_rank DESC LIMIT 1`)
		rank = new(last + 1)
		t.exec(`DELETE FROM clients WHERE unused_rank <= $1`, *rank-client.MaxUnused)
	}
	t.exec(`INSERT INTO clients (id, position, kind, name, redirects, secret_hash, registered_by, created_at, fresh_until, unused_rank, folded_name)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		c.ID, secret.NewID(), string(c.Kind), c.Name, spaced(c.Redirects), c.SecretHash, c.RegisteredBy, ms(c.CreatedAt), ms(c.FreshUntil), rank, text.Fold(c.Name))
	return nil
}

// BlockClient implements client.Store. A blocked client is never purged, or it could come back.
func (s *Store) BlockClient(ctx context.Context, by people.Actor, id string, blocked bool) error {
	return s.end(ctx, func(t *tx) error {
		kind, since := audit.ClientBlocked, ms(t.now)
		if since.Valid = blocked; !blocked {
			kind = audit.ClientUnblocked
		}
		if t.exec(`UPDATE clients SET blocked_at = $2, unused_rank = NULL WHERE id = $1`, id, since) == 0 {
			return client.ErrUnknown
		}
		t.audit(audit.Entry{Kind: kind, Actor: by.String(), ClientID: id})
		if blocked {
			for _, g := range all(t, grantColumns, selectGrant+`WHERE g.client_id = $1`, id) {
				t.deleteGrant(g, audit.GrantEnded, by.String(), "its client was blocked")
			}
			return nil
		}
		return t.requireActor(by)
	})
}
