package store

import (
	"context"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/people"
)

const personFields = `p.id, p.email, p.admin`

func personColumns(p *people.Person) []any { return []any{&p.ID, &p.Email, &p.Admin} }

const accountFields = personFields + `, p.password_hash, p.sso_issuer, p.sso_subject, p.disabled_at`

func accountColumns(a *people.Account) []any {
	return append(personColumns(&a.Person), &a.PasswordHash, asOptional(&a.Issuer), asOptional(&a.Subject), asTime(&a.DisabledAt))
}

func (t *tx) account(email string) (people.Account, error) {
	return one(t, fault.New(fault.NotFound, "nobody here has the email %s", email), accountColumns, `SELECT `+accountFields+` FROM people p WHERE p.email = $1`, email)
}

// activePerson is the check that an act which gives a person access makes inside its transaction,
// so that nothing is made after disabling them has looked for it.
func (t *tx) activePerson(id string) (people.Person, error) {
	return one(t, people.ErrDisabled, personColumns, `SELECT `+personFields+` FROM people p WHERE p.id = $1 AND p.disabled_at IS NULL`, id)
}

// requireActor is that check for whoever acts: their account, their role and their credential
// must be as they were when the request was let in. The shell has none of these.
func (t *tx) requireActor(by people.Actor) error {
	if by.Person.ID == "" && by.Via == audit.ByShell {
		return nil
	}
	if now, err := t.activePerson(by.Person.ID); err != nil {
		return err
	} else if by.Person.Admin && !now.Admin {
		return fault.New(fault.Forbidden, "you are no longer an admin")
	}
	var err error
	if by.CredentialID != "" {
		_, err = one(t, live.ErrEnded, value[int], `SELECT 1 FROM api_credentials WHERE id = $1`, by.CredentialID)
	} else if by.SessionID != "" {
		_, err = one(t, fault.New(fault.Forbidden, "you were signed out, so nothing was done"), value[int], `SELECT 1 FROM sessions WHERE id = $1`, by.SessionID)
	}
	return err
}

// Person implements vault.Store.
func (s *Store) Person(ctx context.Context, id string) (people.Person, error) {
	return s.read(ctx).activePerson(id)
}

// PersonByEmail implements people.Store.
func (s *Store) PersonByEmail(ctx context.Context, email string) (people.Account, error) {
	return s.read(ctx).account(email)
}

// PersonBySubject implements people.Store.
func (s *Store) PersonBySubject(ctx context.Context, issuer, subject string) (people.Account, error) {
	return s.read(ctx).bySubject(issuer, subject)
}

func (t *tx) bySubject(issuer, subject string) (people.Account, error) {
	return one(t, fault.New(fault.NotFound, "nobody is linked to that account"), accountColumns,
		`SELECT `+accountFields+` FROM people p WHERE p.sso_issuer = $1 AND p.sso_subject = $2`, issuer, subject)
}

// LinkSignOn implements people.Store. It ends the person's other sessions, which an account that it replaces may have begun.
func (s *Store) LinkSignOn(ctx context.Context, by people.Actor, issuer, subject string) error {
	return s.do(ctx, func(t *tx) error {
		if linked, err := t.bySubject(issuer, subject); err == nil && linked.ID != by.Person.ID {
			return people.ErrSubjectTaken
		}
		t.exec(`UPDATE people SET sso_issuer = $2, sso_subject = $3 WHERE id = $1`, by.Person.ID, issuer, subject)
		t.endOtherSessions(by.Person.ID, by.SessionID)
		t.audit(audit.Entry{Kind: audit.SignOnLinked, PersonID: by.Person.ID, Actor: by.String(), Detail: subject + " of " + issuer})
		return t.requireActor(by)
	})
}

func (t *tx) unlinkSignOn(a people.Account, actor string) {
	if t.exec(`UPDATE people SET sso_issuer = NULL, sso_subject = NULL WHERE id = $1 AND sso_subject IS NOT NULL`, a.ID) > 0 {
		t.audit(audit.Entry{Kind: audit.SignOnUnlinked, PersonID: a.ID, Actor: actor, Detail: a.Subject + " of " + a.Issuer})
	}
}

// UnlinkSignOn implements people.Store.
func (s *Store) UnlinkSignOn(ctx context.Context, by people.Actor, a people.Account) error {
	return s.do(ctx, func(t *tx) error {
		t.unlinkSignOn(a, by.String())
		t.endOtherSessions(a.ID, by.SessionID)
		return t.requireActor(by)
	})
}

// AddPerson implements people.Store.
func (s *Store) AddPerson(ctx context.Context, a people.Account, actor string) error {
	return s.do(ctx, func(t *tx) error { return t.addPerson(a, actor) })
}

func hasAccount(email string) error {
	return fault.New(fault.Conflict, "%s already has an account", email).On("email")
}

// addPerson spends the links that could have made the account.
func (t *tx) addPerson(a people.Account, actor string) error {
	if t.exec(`INSERT INTO people (id, email, password_hash, admin, created_at, sso_issuer, sso_subject) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		a.ID, a.Email, a.PasswordHash, a.Admin, ms(t.now), optional(a.Issuer), optional(a.Subject)) == 0 {
		return hasAccount(a.Email)
	}
	t.exec(`DELETE FROM invitations WHERE email = $1`, a.Email)
	if a.Admin {
		t.exec(`DELETE FROM setup_links`)
	}
	t.audit(audit.Entry{Kind: audit.PersonAdded, PersonID: a.ID, Actor: actor, Detail: a.Email + ", " + role(a.Admin)})
	return nil
}

func role(admin bool) string {
	if admin {
		return "an admin"
	}
	return "a member"
}

func (t *tx) endOtherSessions(personID, keep string) {
	t.exec(`DELETE FROM sessions WHERE person_id = $1 AND id <> $2`, personID, keep)
}

// setPassword also ends the person's other sessions, and lifts their sign-in throttles.
func (t *tx) setPassword(a people.Account, hash, keepSession string) error {
	if t.exec(`UPDATE people SET password_hash = $2 WHERE id = $1 AND password_hash = $3`, a.ID, hash, a.PasswordHash) == 0 {
		return people.ErrSignIn // it has changed since it was checked
	}
	t.endOtherSessions(a.ID, keepSession)
	t.exec(`DELETE FROM sign_in_attempts WHERE id LIKE $1`, people.ThrottlePrefix(a.Email)+"%")
	return nil
}

// ResetPassword implements people.Store.
func (s *Store) ResetPassword(ctx context.Context, email, passwordHash, actor string) error {
	return s.do(ctx, func(t *tx) error {
		a, err := t.account(email)
		if err != nil {
			return err
		}
		t.audit(audit.Entry{Kind: audit.PasswordReset, PersonID: a.ID, Actor: actor})
		t.unlinkSignOn(a, actor)
		return t.setPassword(a, passwordHash, "")
	})
}

// ChangePassword implements people.Store.
func (s *Store) ChangePassword(ctx context.Context, by people.Actor, a people.Account, hash, keepSession string) error {
	return s.do(ctx, func(t *tx) error {
		t.audit(audit.Entry{Kind: audit.PasswordChanged, PersonID: a.ID, Actor: by.String()})
		return t.setPassword(a, hash, keepSession)
	})
}
