package people

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/oidc"
	"switchboard/internal/secret"
)

// ErrSubjectTaken refuses a second account for one subject.
var ErrSubjectTaken = fault.New(fault.Conflict, "that account at the provider is linked to someone here already")

// SignOn starts a session for an account that a provider has vouched for. It is found by issuer
// and subject alone. An email only ever enrols someone new: whoever can make the provider claim
// an address must not gain the account that has it.
func (s *Service) SignOn(ctx context.Context, outside oidc.Account, invitation string, from Origin) (string, error) {
	a, err := s.store.PersonBySubject(ctx, outside.Issuer, outside.Subject)
	switch {
	case err == nil && invitation != "":
		return "", ErrSubjectTaken
	case err == nil:
		return s.startSession(ctx, a, nil, from)
	case !fault.Is(err, fault.NotFound):
		return "", err
	}
	a = Account{Person: Person{ID: secret.NewID()}, Issuer: outside.Issuer, Subject: outside.Subject}
	if invitation != "" {
		invited, err := s.Invitation(ctx, invitation)
		if err != nil {
			return "", err
		}
		if a.Email, err = ParseEmail(cmp.Or(invited.Email, outside.Email)); err != nil {
			return "", fault.New(fault.Invalid, "the provider gave no email for this account")
		}
		a.Admin = invited.Admin
		return s.join(ctx, invitation, a, from)
	}
	if a.Email, err = ParseEmail(outside.Email); err != nil || !slices.Contains(s.Policy.Domains, outside.Domain) {
		refused := audit.Entry{Kind: audit.SignInRefused, Actor: audit.ByServer, Detail: "single sign-on by an account that is not invited"}
		return "", errors.Join(errNotInvited, s.store.Tally(ctx, refused))
	}
	if err := s.store.AddPerson(ctx, a, "single sign-on"); fault.Is(err, fault.Conflict) {
		return "", fault.New(fault.Forbidden, "%s has an account here that is not linked to this one; sign in to it another way, and link the two in its settings", a.Email)
	} else if err != nil {
		return "", err
	}
	return s.startSession(ctx, a, nil, from)
}

var errNotInvited = fault.New(fault.Forbidden, "that account has no access here; open your invitation link, or ask an admin for one. "+
	"if you have a password here, sign in with it, and link the account in your settings")

// LinkSignOn lets a provider's account sign in as the actor, in place of any that could before.
func (s *Service) LinkSignOn(ctx context.Context, by Actor, outside oidc.Account) error {
	return s.store.LinkSignOn(ctx, by, outside.Issuer, outside.Subject)
}

// UnlinkSignOn takes the provider's account away, and the person's other sessions, which it may have begun.
func (s *Service) UnlinkSignOn(ctx context.Context, session Session) error {
	a, err := s.Account(ctx, session.Actor)
	if err != nil {
		return err
	}
	if a.PasswordHash == "" || s.Policy.NoPasswords {
		return fault.New(fault.Conflict, "that account is your only way to sign in; link another in its place")
	}
	return s.store.UnlinkSignOn(ctx, session.Actor, a)
}
