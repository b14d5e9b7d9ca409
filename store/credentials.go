package store

import (
	"cmp"
	"context"

	"switchboard/internal/audit"
	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
)

const (
	credentialFields = personFields + `, a.id, a.kind, a.name, a.scopes, a.issuer, a.subject, a.created_at, a.last_used_at`
	fromCredentials  = ` FROM api_credentials a JOIN people p ON p.id = a.person_id `
	selectCredential = `SELECT ` + credentialFields + `, a.expires_at` + fromCredentials
)

func credentialColumns(c *people.Credential) []any {
	return append(personColumns(&c.Owner), &c.ID, &c.Kind, &c.Name, asList(&c.Scopes), asOptional(&c.Issuer), asOptional(&c.Subject),
		asTime(&c.CreatedAt), asTime(&c.LastUsedAt), asTime(&c.ExpiresAt))
}

// insertCredential reports false if the credential's identity is linked already.
func (t *tx) insertCredential(c people.Credential, hash []byte, grantID string) bool {
	return t.exec(`INSERT INTO api_credentials (id, person_id, kind, name, scopes, created_at, expires_at, hash, grant_id, issuer, subject)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (issuer, subject) DO NOTHING`,
		c.ID, c.Owner.ID, string(c.Kind), c.Name, spaced(c.Scopes), ms(t.now), ms(c.ExpiresAt),
		hash, optional(grantID), optional(c.Issuer), optional(c.Subject)) == 1
}

// CreateCredential implements people.Store.
func (s *Store) CreateCredential(ctx context.Context, by people.Actor, c people.Credential, hash []byte) error {
	return s.do(ctx, func(t *tx) error {
		if err := cmp.Or(t.requireActor(by), t.requireActor(people.Actor{Person: c.Owner})); err != nil {
			return err
		}
		if !t.insertCredential(c, hash, "") {
			return people.ErrLinked
		}
		detail := c.String()
		if c.Issuer != "" {
			detail += " of " + c.Issuer
		}
		t.audit(audit.Entry{Kind: audit.CredentialCreated, PersonID: c.Owner.ID, Actor: by.String(), Detail: detail + " with " + spaced(c.Scopes)})
		return nil
	})
}

// CredentialByKey implements people.Store.
func (s *Store) CredentialByKey(ctx context.Context, key secret.Ref) (people.Credential, error) {
	return one(s.read(ctx), live.ErrEnded, credentialColumns, selectCredential+`WHERE a.id = $1 AND a.hash = $2`, key.ID, key.Hash)
}

// CredentialByToken implements people.Store. The expiry that it gives is the token's.
func (s *Store) CredentialByToken(ctx context.Context, token secret.Ref) (people.Credential, error) {
	return one(s.read(ctx), live.ErrEnded, credentialColumns, `SELECT `+credentialFields+`, k.access_expires_at`+fromCredentials+
		`JOIN tokens k ON k.grant_id = a.grant_id WHERE k.id = $1 AND k.access_hash = $2`, token.ID, token.Hash)
}

// CredentialByIdentity implements people.Store.
func (s *Store) CredentialByIdentity(ctx context.Context, issuer, subject string) (people.Credential, error) {
	return one(s.read(ctx), live.ErrEnded, credentialColumns, selectCredential+`WHERE a.issuer = $1 AND a.subject = $2`, issuer, subject)
}

// TouchCredential implements people.Store.
func (s *Store) TouchCredential(ctx context.Context, id string) error {
	return s.routine(ctx, func(t *tx) error {
		t.exec(`UPDATE api_credentials SET last_used_at = $2 WHERE id = $1`, id, ms(t.now))
		t.exec(`UPDATE clients SET last_used_at = $2 WHERE id = (SELECT client_id FROM grants WHERE id = $1)`, id, ms(t.now))
		return nil
	})
}

// Credentials implements people.Store.
func (s *Store) Credentials(ctx context.Context, personID string, kind people.CredentialKind, page paging.Request) (paging.Page[people.Credential], error) {
	var w where
	w.addIfSet(`a.person_id = ?`, personID)
	w.addIfSet(`a.kind = ?`, string(kind))
	return list(s.read(ctx), func(c *people.Credential) []any { return append(credentialColumns(c), &c.Endpoints) },
		`SELECT `+credentialFields+`, a.expires_at, (SELECT COUNT(*) FROM endpoints WHERE vended_by = a.id OR key_by = a.id)`+fromCredentials,
		w, "a.id", page, func(c people.Credential) string { return c.ID })
}

// RevokeCredential implements vend.Store.
func (s *Store) RevokeCredential(ctx context.Context, by people.Actor, id string, keepEndpoints bool) error {
	return s.end(ctx, func(t *tx) error {
		c, err := one(t, people.ErrNoCredential, credentialColumns, selectCredential+`WHERE a.id = $1 AND (a.person_id = $2 OR ($3 AND a.kind = $4))`,
			id, by.Person.ID, by.Admin(), string(people.Identity))
		if err != nil {
			return err
		}
		t.exec(`DELETE FROM api_credentials WHERE id = $1`, id)
		t.exec(`DELETE FROM grants WHERE id = $1`, id)
		entry := audit.Entry{Kind: audit.CredentialRevoked, PersonID: c.Owner.ID, Actor: by.String(), Detail: c.String()}
		if keepEndpoints {
			entry.Detail += ", and its endpoints were kept"
			t.audit(entry)
			return nil
		}
		t.audit(entry)
		t.revokeHandedOut(id, by.String())
		return nil
	})
}

// revokeHandedOut ends what an API credential gave access to: the endpoints that it vended, the
// keys that it got by rotating those of other endpoints, and its open invitations.
func (t *tx) revokeHandedOut(credentialID, actor string) {
	t.withdraw(actor, `credential_id = $1`, credentialID)
	for _, e := range all(t, endpointColumns, selectEndpoint+`WHERE e.vended_by = $1`, credentialID) {
		t.revoke(e, actor, "with the API credential that vended it")
	}
	for _, e := range all(t, endpointColumns, selectEndpoint+`WHERE e.key_by = $1`, credentialID) {
		t.replaceKey(e, secret.Ref{ID: secret.NewID()}, "")
		t.audit(endpointEntry(e, audit.KeyRevoked, actor, "with the API credential that rotated it"))
	}
}
