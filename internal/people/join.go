package people

import (
	"cmp"
	"context"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/secret"
)

// SetupLifetime is how long the first run's link works.
const SetupLifetime = time.Hour

// Invitation is a link that creates one account.
type Invitation struct {
	ID        string
	Email     string // empty on a set-up link, whose holder chooses it
	Admin     bool
	InvitedBy string // an email
	ExpiresAt time.Time
}

// The refusals of a link that is wrong, used or old.
var (
	ErrSetupLink  = fault.New(fault.NotFound, "this set-up link is used or has expired; if there is no admin yet, restart the server to get a new one")
	ErrInvitation = fault.New(fault.NotFound, "this invitation is used, withdrawn or has expired; ask an admin for another")
)

// JoinStore keeps the links that create accounts, and the accounts' links to a provider.
type JoinStore interface {
	OfferSetup(ctx context.Context, link secret.Ref, expires time.Time) (bool, error)
	// Invitation and Join take a set-up link or an invitation.
	Invitation(ctx context.Context, kind secret.Kind, link secret.Ref) (Invitation, error)
	Join(ctx context.Context, kind secret.Kind, link secret.Ref, a Account) error
	PersonBySubject(ctx context.Context, issuer, subject string) (Account, error)
	LinkSignOn(ctx context.Context, by Actor, issuer, subject string) error
	UnlinkSignOn(ctx context.Context, by Actor, a Account) error
}

// OfferSetup returns the secret of a link that creates the first admin, and voids earlier links.
// Once there is an admin it returns "".
func (s *Service) OfferSetup(ctx context.Context) (string, error) {
	token, ref := secret.SetupLink.New(secret.NewID())
	if needed, err := s.store.OfferSetup(ctx, ref, time.Now().Add(SetupLifetime)); err != nil || !needed {
		return "", err
	}
	return token, nil
}

func parseLink(token string) (secret.Kind, secret.Ref) {
	if ref, ok := secret.Invitation.Parse(token); ok {
		return secret.Invitation, ref
	}
	ref, _ := secret.SetupLink.Parse(token)
	return secret.SetupLink, ref
}

// Invitation returns what a link that can still be used is for.
func (s *Service) Invitation(ctx context.Context, token string) (Invitation, error) {
	kind, ref := parseLink(token)
	return s.store.Invitation(ctx, kind, ref)
}

// Join spends a link on an account with a password, and returns the secret of a session for it.
func (s *Service) Join(ctx context.Context, token, email, password string, from Origin) (string, error) {
	if s.Policy.NoPasswords {
		return "", errNoPasswords
	}
	invitation, err := s.Invitation(ctx, token) // before the hash, which is dear
	if err != nil {
		return "", err
	}
	a, err := s.newAccount(ctx, cmp.Or(invitation.Email, email), password, invitation.Admin)
	if err != nil {
		return "", err
	}
	return s.join(ctx, token, a, from)
}

func (s *Service) join(ctx context.Context, token string, a Account, from Origin) (string, error) {
	kind, ref := parseLink(token)
	if err := s.store.Join(ctx, kind, ref, a); err != nil {
		return "", err
	}
	return s.startSession(ctx, a, nil, from)
}
