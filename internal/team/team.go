// Package team holds what admins do to people: inviting, roles, disabling, and handing work over.
package team

import (
	"context"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// InvitationLifetime is how long an invitation's link works.
const InvitationLifetime = 7 * text.Day

// Person is a person as an admin sees them.
type Person struct {
	people.Account
	CreatedAt         time.Time
	Endpoints, Queues int
}

// Change alters a person. What is nil stays as it is.
type Change struct {
	Admin    *bool `json:"admin,omitempty"`
	Disabled *bool `json:"disabled,omitempty" doc:"True revokes every credential and endpoint of theirs at once, for good, and deletes no work."`
}

// Moved is a queue that was handed over. It has a new name if its new owner had one of the old.
type Moved struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// The refusals that only the store can make.
var (
	ErrLastAdmin    = fault.New(fault.Conflict, "this is the last admin; make someone else one first")
	ErrNoInvitation = fault.New(fault.NotFound, "no such invitation")
)

// Store is what these rules need from the database.
type Store interface {
	People(ctx context.Context, search string, page paging.Request) (paging.Page[Person], error)
	// ChangePerson also ends what someone who is no longer an admin had of the upstreams.
	ChangePerson(ctx context.Context, by people.Actor, email string, c Change, upstreams []upstream.Upstream) error
	HandOver(ctx context.Context, by people.Actor, from, to string) ([]Moved, error)

	// Invite replaces any earlier invitation of the email.
	Invite(ctx context.Context, by people.Actor, i people.Invitation, link secret.Ref) error
	Invitations(ctx context.Context, page paging.Request) (paging.Page[people.Invitation], error)
	WithdrawInvitation(ctx context.Context, by people.Actor, email string) error
}

// Service applies the rules. Every act needs an admin.
type Service struct {
	Store     Store
	Upstreams *upstream.Service
}

// People lists people, newest first.
func (s *Service) People(ctx context.Context, by people.Actor, search string, page paging.Request) (paging.Page[Person], error) {
	if err := by.Require(people.Admin); err != nil {
		return paging.Page[Person]{}, err
	}
	return s.Store.People(ctx, text.Fold(search), page)
}

// about checks the admin, and reads the email of whom they act on.
func about(by people.Actor, email string) (string, error) {
	if err := by.Require(people.Admin); err != nil {
		return "", err
	}
	return people.ParseEmail(email)
}

// Change returns once all that the person has lost has stopped.
func (s *Service) Change(ctx context.Context, by people.Actor, email string, c Change) error {
	email, err := about(by, email)
	if err != nil {
		return err
	}
	if c == (Change{}) {
		return fault.New(fault.Invalid, "set admin or disabled to true or false")
	}
	upstreams, err := s.Upstreams.Usable(ctx, by.Person)
	if err != nil {
		return err
	}
	return s.Store.ChangePerson(ctx, by, email, c, upstreams)
}

// HandOver gives all of a disabled person's queues to someone else. Those of an active person
// cannot be moved, or an admin could read anyone's todos unnoticed.
func (s *Service) HandOver(ctx context.Context, by people.Actor, from, to string) ([]Moved, error) {
	from, err := about(by, from)
	if err != nil {
		return nil, err
	}
	return s.Store.HandOver(ctx, by, from, text.Fold(to))
}

// Invite returns the secret of a link that creates the account, for the only time.
func (s *Service) Invite(ctx context.Context, by people.Actor, email string, admin bool) (people.Invitation, string, error) {
	email, err := about(by, email)
	if err != nil {
		return people.Invitation{}, "", err
	}
	token, ref := secret.Invitation.New(secret.NewID())
	i := people.Invitation{ID: ref.ID, Email: email, Admin: admin, InvitedBy: by.Person.Email, ExpiresAt: live.Expiry(time.Now(), InvitationLifetime)}
	return i, token, s.Store.Invite(ctx, by, i, ref)
}

// Invitations lists those that are open, newest first.
func (s *Service) Invitations(ctx context.Context, by people.Actor, page paging.Request) (paging.Page[people.Invitation], error) {
	if err := by.Require(people.Admin); err != nil {
		return paging.Page[people.Invitation]{}, err
	}
	return s.Store.Invitations(ctx, page)
}

// Withdraw voids an invitation's link.
func (s *Service) Withdraw(ctx context.Context, by people.Actor, email string) error {
	email, err := about(by, email)
	if err != nil {
		return err
	}
	return s.Store.WithdrawInvitation(ctx, by, email)
}
