package store

import (
	"context"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/team"
)

// OfferSetup stores the link in place of any other, and reports false if there is an admin already.
func (s *Store) OfferSetup(ctx context.Context, link secret.Ref, expires time.Time) (bool, error) {
	return write(ctx, s.do, func(t *tx) (bool, error) {
		if t.hasAdmin() {
			return false, nil
		}
		t.exec(`DELETE FROM setup_links`)
		t.exec(`INSERT INTO setup_links (id, hash, expires_at) VALUES ($1, $2, $3)`, link.ID, link.Hash, ms(expires))
		return true, nil
	})
}

const selectInvitation = `SELECT i.id, i.email, i.admin, p.email, i.expires_at FROM invitations i JOIN people p ON p.id = i.invited_by `

func invitationColumns(i *people.Invitation) []any {
	return []any{&i.ID, &i.Email, &i.Admin, &i.InvitedBy, asTime(&i.ExpiresAt)}
}

func (t *tx) invitation(kind secret.Kind, link secret.Ref) (people.Invitation, error) {
	const open = `WHERE i.id = $1 AND i.hash = $2 AND i.expires_at > $3`
	if kind == secret.Invitation {
		return one(t, people.ErrInvitation, invitationColumns, selectInvitation+open, link.ID, link.Hash, ms(t.now))
	}
	_, err := one(t, people.ErrSetupLink, value[int], `SELECT 1 FROM setup_links i `+open, link.ID, link.Hash, ms(t.now))
	return people.Invitation{Admin: true}, err
}

// Invitation implements people.Store.
func (s *Store) Invitation(ctx context.Context, kind secret.Kind, link secret.Ref) (people.Invitation, error) {
	return s.read(ctx).invitation(kind, link)
}

// Join implements people.Store.
func (s *Store) Join(ctx context.Context, kind secret.Kind, link secret.Ref, a people.Account) error {
	return s.do(ctx, func(t *tx) error {
		i, err := t.invitation(kind, link)
		if err != nil {
			return err
		}
		if kind == secret.Invitation {
			return t.addPerson(a, "invitation from "+i.InvitedBy)
		}
		return t.addPerson(a, "set-up link")
	})
}

// Invite implements team.Store.
func (s *Store) Invite(ctx context.Context, by people.Actor, i people.Invitation, link secret.Ref) error {
	return s.do(ctx, func(t *tx) error {
		if _, err := t.account(i.Email); err == nil {
			return hasAccount(i.Email)
		}
		t.exec(`DELETE FROM invitations WHERE email = $1`, i.Email)
		t.exec(`INSERT INTO invitations (id, hash, email, admin, invited_by, credential_id, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			link.ID, link.Hash, i.Email, i.Admin, by.Person.ID, optional(by.CredentialID), ms(i.ExpiresAt))
		t.audit(audit.Entry{Kind: audit.PersonInvited, PersonID: by.Person.ID, Actor: by.String(), Detail: i.Email + ", as " + role(i.Admin)})
		return t.requireActor(by)
	})
}

// Invitations implements team.Store.
func (s *Store) Invitations(ctx context.Context, page paging.Request) (paging.Page[people.Invitation], error) {
	t := s.read(ctx)
	var w where
	w.add(`i.expires_at > ?`, ms(t.now))
	return list(t, invitationColumns, selectInvitation, w, "i.id", page, func(i people.Invitation) string { return i.ID })
}

// withdraw deletes the invitations that a constant condition with one argument picks, and counts them.
func (t *tx) withdraw(actor, condition, arg string) int {
	entries := all(t, func(e *audit.Entry) []any { return []any{&e.PersonID, &e.Detail} },
		`DELETE FROM invitations WHERE `+condition+` RETURNING invited_by, email`, arg)
	for _, e := range entries {
		e.Kind, e.Actor = audit.InvitationWithdrawn, actor
		t.audit(e)
	}
	return len(entries)
}

// WithdrawInvitation implements team.Store.
func (s *Store) WithdrawInvitation(ctx context.Context, by people.Actor, email string) error {
	return s.do(ctx, func(t *tx) error {
		if t.withdraw(by.String(), `email = $1`, email) == 0 {
			return team.ErrNoInvitation
		}
		return nil
	})
}
