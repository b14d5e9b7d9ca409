package store

import (
	"context"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
)

// CountAttempt counts a sign-in attempt against each throttle. If one is at its limit it counts
// against none, and returns how long that lasts.
func (s *Store) CountAttempt(ctx context.Context, throttles []people.Throttle, window time.Duration) (time.Duration, error) {
	return write(ctx, s.do, func(t *tx) (time.Duration, error) {
		for _, th := range throttles {
			t.exec(`DELETE FROM sign_in_attempts WHERE id = $1 AND expires_at <= $2`, th.Key, ms(t.now))
			if until, full := scalar[int64](t, `SELECT expires_at FROM sign_in_attempts WHERE id = $1 AND count >= $2`, th.Key, th.Limit); full {
				return time.UnixMilli(until).Sub(t.now), nil
			}
		}
		for _, th := range throttles {
			t.exec(`INSERT INTO sign_in_attempts (id, count, expires_at) VALUES ($1, 1, $2)
				ON CONFLICT (id) DO UPDATE SET count = sign_in_attempts.count + 1`, th.Key, ms(t.now.Add(window)))
		}
		return 0, nil
	})
}

// StartSession implements people.Store. It fails if the password or the linked account has changed since it was checked.
func (s *Store) StartSession(ctx context.Context, a people.Account, session secret.Ref, expires time.Time,
	lift []people.Throttle, from people.Origin,
) error {
	return s.do(ctx, func(t *tx) error {
		if _, err := t.activePerson(a.ID); err != nil {
			return err
		}
		if t.exec(`INSERT INTO sessions (id, hash, person_id, created_at, expires_at, address, browser)
			SELECT $1, $2, id, $3, $4, $7, $8 FROM people WHERE id = $5 AND password_hash = $6
			AND COALESCE(sso_issuer, '') = $9 AND COALESCE(sso_subject, '') = $10`,
			session.ID, session.Hash, ms(t.now), ms(expires), a.ID, a.PasswordHash, from.Address, from.Browser, a.Issuer, a.Subject) == 0 {
			return people.ErrSignIn
		}
		for _, th := range lift {
			t.exec(`DELETE FROM sign_in_attempts WHERE id = $1`, th.Key)
		}
		t.audit(audit.Entry{Kind: audit.SignedIn, PersonID: a.ID, Actor: a.Email, Detail: "from " + from.Address})
		return nil
	})
}

// SessionPerson implements people.Store.
func (s *Store) SessionPerson(ctx context.Context, session secret.Ref) (people.Person, error) {
	t := s.read(ctx)
	return one(t, people.ErrNoSession, personColumns, `SELECT `+personFields+` FROM sessions s JOIN people p ON p.id = s.person_id
		WHERE s.id = $1 AND s.hash = $2 AND s.expires_at > $3`, session.ID, session.Hash, ms(t.now))
}

// Sessions implements people.Store.
func (s *Store) Sessions(ctx context.Context, personID string, page paging.Request) (paging.Page[people.Session], error) {
	t := s.read(ctx)
	var w where
	w.add(`person_id = ?`, personID)
	w.add(`expires_at > ?`, ms(t.now))
	return list(t, func(s *people.Session) []any { return []any{&s.ID, &s.Address, &s.Browser, asTime(&s.CreatedAt)} },
		`SELECT id, address, browser, created_at FROM sessions `, w, "id", page, func(s people.Session) string { return s.ID })
}

// EndSession implements people.Store.
func (s *Store) EndSession(ctx context.Context, by people.Actor, sessionID string) error {
	return s.do(ctx, func(t *tx) error {
		if t.exec(`DELETE FROM sessions WHERE id = $1 AND person_id = $2`, sessionID, by.Person.ID) == 0 {
			return people.ErrNoSession
		}
		t.audit(audit.Entry{Kind: audit.SignedOut, PersonID: by.Person.ID, Actor: by.String()})
		return nil
	})
}
