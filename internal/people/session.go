package people

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// SessionLifetime is how long a browser stays signed in.
const SessionLifetime = 7 * text.Day

// Wrong guesses are counted for each account from each address, and for each account from
// anywhere. The first limit stops one guesser without locking the owner out; the second stops many.
const (
	attemptWindow      = 15 * time.Minute
	attemptsPerAddress = 10
	attemptsPerAccount = 100
)

// Throttle is a counter of sign-in attempts, with its limit.
type Throttle struct {
	Key   string
	Limit int
}

// ThrottlePrefix starts the key of each of an account's throttles. It is a hash, since what was
// typed as an email may be nobody's, or a password.
func ThrottlePrefix(email string) string { return hex.EncodeToString(secret.Hash(email)) }

// ErrSignIn is the answer to a wrong password and to an unknown address alike.
var ErrSignIn = fault.Field("password", "that email and password do not match")

var (
	errNoPasswords = fault.New(fault.Forbidden, "passwords are switched off on this server; use single sign-on")
	// ErrDisabled is told only to someone who has shown that the account is theirs.
	ErrDisabled = fault.New(fault.Forbidden, "this account is disabled; an admin can enable it")
	// ErrNoSession answers for a session that is missing or someone else's alike.
	ErrNoSession = fault.New(fault.NotFound, "no such session")
)

// Origin is where a sign-in came from, so that a person can tell their sessions apart.
type Origin struct{ Address, Browser string }

// Session is a signed-in browser.
type Session struct {
	ID    string
	Actor Actor
	// These are set only in a list.
	Origin
	CreatedAt time.Time
}

// SessionStore keeps sessions, passwords and the count of guesses.
type SessionStore interface {
	CountAttempt(ctx context.Context, throttles []Throttle, window time.Duration) (wait time.Duration, err error)
	StartSession(ctx context.Context, a Account, session secret.Ref, expires time.Time, lift []Throttle, from Origin) error
	SessionPerson(ctx context.Context, session secret.Ref) (Person, error)
	Sessions(ctx context.Context, personID string, page paging.Request) (paging.Page[Session], error)
	EndSession(ctx context.Context, by Actor, sessionID string) error
	// ChangePassword ends every session but the one to keep.
	ChangePassword(ctx context.Context, by Actor, a Account, hash, keepSession string) error
}

// SignIn checks a password and returns the secret of a new session.
func (s *Service) SignIn(ctx context.Context, email, password string, from Origin) (string, error) {
	a, throttles, err := s.checkPassword(ctx, email, password, from.Address)
	if err != nil {
		return "", err
	}
	return s.startSession(ctx, a, throttles, from)
}

func (s *Service) checkPassword(ctx context.Context, email, password, address string) (a Account, throttles []Throttle, err error) {
	if s.Policy.NoPasswords {
		return a, nil, errNoPasswords
	}
	if email, err = ParseEmail(email); err != nil {
		return a, nil, err
	}
	// The attempt is counted before it is checked, or parallel guesses would all slip under the limit.
	account := ThrottlePrefix(email)
	throttles = []Throttle{{account + " " + address, attemptsPerAddress}, {account, attemptsPerAccount}}
	wait, err := s.store.CountAttempt(ctx, throttles, attemptWindow)
	if err != nil {
		return a, nil, err
	}
	if wait > 0 {
		refusal := fault.New(fault.Throttled, "too many wrong passwords for this email; try again in %s", text.FormatDuration(wait))
		refusal.RetryAfter = wait
		return a, nil, refusal
	}

	if a, err = s.store.PersonByEmail(ctx, email); err != nil && !fault.Is(err, fault.NotFound) {
		return a, nil, err
	}
	if err = s.hasher.verify(ctx, password, a.PasswordHash); errors.Is(err, errWrongPassword) {
		entry := audit.Entry{Kind: audit.SignInRefused, PersonID: a.ID, Actor: audit.ByServer, Detail: "wrong email or password"}
		err = cmp.Or(s.store.Tally(context.WithoutCancel(ctx), entry), error(ErrSignIn))
	}
	return a, throttles, err
}

func (s *Service) startSession(ctx context.Context, a Account, lift []Throttle, from Origin) (string, error) {
	token, ref := secret.Session.New(secret.NewID())
	from.Browser = text.Clip(text.Visible(strings.ToValidUTF8(from.Browser, "?")), 200)
	return token, s.store.StartSession(ctx, a, ref, time.Now().Add(SessionLifetime), lift, from)
}

// Session returns the session that the secret belongs to, or a NotFound fault.
func (s *Service) Session(ctx context.Context, token string) (Session, error) {
	ref, _ := secret.Session.Parse(token)
	p, err := s.store.SessionPerson(ctx, ref)
	by := p.Acting(AllScopes, "", "")
	by.SessionID = ref.ID
	return Session{ID: ref.ID, Actor: by}, err
}

// Sessions lists the actor's own, newest first.
func (s *Service) Sessions(ctx context.Context, by Actor, page paging.Request) (paging.Page[Session], error) {
	return s.store.Sessions(ctx, by.Person.ID, page)
}

// EndSession ends one of the actor's on the server, so that a copy of its cookie is worthless.
func (s *Service) EndSession(ctx context.Context, by Actor, id string) error {
	return s.store.EndSession(ctx, by, text.Fold(id))
}

// SignOut is EndSession for the session that is in use, which may have ended a moment ago.
func (s *Service) SignOut(ctx context.Context, session Session) error {
	if err := s.EndSession(ctx, session.Actor, session.ID); !errors.Is(err, ErrNoSession) {
		return err
	}
	return nil
}

// ChangePassword takes the current one, under the throttle of signing in, and ends the person's other sessions.
func (s *Service) ChangePassword(ctx context.Context, in Session, current, password, address string) error {
	a, _, err := s.checkPassword(ctx, in.Actor.Person.Email, current, address)
	if errors.Is(err, ErrSignIn) {
		return fault.Field("current", "that is not your password")
	} else if err != nil {
		return err
	}
	hash, err := s.hasher.hash(ctx, password)
	if err != nil {
		return err
	}
	return s.store.ChangePassword(ctx, in.Actor, a, hash, in.ID)
}
