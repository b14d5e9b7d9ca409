package api

import (
	"context"
	"net/http"
	"time"

	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/team"
)

// Person is someone with an account.
type Person struct {
	Email       string     `json:"email"`
	Admin       bool       `json:"admin"`
	DisabledAt  *time.Time `json:"disabled_at"`
	HasPassword bool       `json:"has_password"`
	HasSignOn   bool       `json:"has_sign_on"`
	CreatedAt   time.Time  `json:"created_at"`
	Endpoints   int        `json:"endpoints"`
	Queues      int        `json:"queues"`
}

// NewInvitation asks for a link that creates an account.
type NewInvitation struct {
	Email string `json:"email"`
	Admin bool   `json:"admin,omitempty"`
}

// Invitation is a link that has not been used.
type Invitation struct {
	NewInvitation
	InvitedBy string    `json:"invited_by"`
	ExpiresAt time.Time `json:"expires_at"`
	URL       string    `json:"url,omitempty" doc:"Only in the reply that makes it."`
}

// HandOver names who is to have a disabled person's queues.
type HandOver struct {
	To string `json:"to"`
}

// HandedOver lists the queues that moved.
type HandedOver struct {
	Queues []team.Moved `json:"queues" nullable:"false"`
}

func (a *api) addPeople() {
	admin := needs(people.Admin)
	add(a, operation{"list-people", http.MethodGet, "/people", "List people", 0, admin}, a.listPeople)
	add(a, operation{"change-person", http.MethodPatch, "/people/{person}", "Change someone's role, or disable or enable them", 0, admin}, a.changePerson)
	add(a, operation{"hand-over", http.MethodPost, "/people/{person}/hand-over", "Give a disabled person's queues to someone else", 0, admin}, a.handOver)
	add(a, operation{"invite", http.MethodPost, "/invitations", "Make a one-time link that creates an account", http.StatusCreated, admin}, a.invite)
	add(a, operation{"list-invitations", http.MethodGet, "/invitations", "List open invitations", 0, admin}, a.listInvitations)
	add(a, operation{"withdraw-invitation", http.MethodDelete, "/invitations/{invitee}", "Void an invitation", 0, admin}, a.withdraw)
}

type peopleIn struct {
	Paged
	Search string `query:"q" doc:"Only emails that contain this."`
}

func (a *api) listPeople(ctx context.Context, by people.Actor, in *peopleIn) (*reply[Page[Person]], error) {
	return page(in.Paged, func(m team.Person) Person {
		return Person{m.Email, m.Admin, moment(m.DisabledAt), m.PasswordHash != "", m.Subject != "", m.CreatedAt.UTC(), m.Endpoints, m.Queues}
	}, func(p paging.Request) (paging.Page[team.Person], error) { return a.Team.People(ctx, by, in.Search, p) })
}

type changePersonIn struct {
	Email string `path:"person" doc:"An email."`
	Body  team.Change
}

func (a *api) changePerson(ctx context.Context, by people.Actor, in *changePersonIn) (*struct{}, error) {
	return &struct{}{}, a.Team.Change(ctx, by, in.Email, in.Body)
}

type handOverIn struct {
	Email string `path:"person" doc:"An email."`
	Body  HandOver
}

func (a *api) handOver(ctx context.Context, by people.Actor, in *handOverIn) (*reply[HandedOver], error) {
	moved, err := a.Team.HandOver(ctx, by, in.Email, in.Body.To)
	return &reply[HandedOver]{HandedOver{orNone(moved)}}, err
}

func invitation(i people.Invitation) Invitation {
	return Invitation{NewInvitation: NewInvitation{i.Email, i.Admin}, InvitedBy: i.InvitedBy, ExpiresAt: i.ExpiresAt.UTC()}
}

func (a *api) invite(ctx context.Context, by people.Actor, in *struct{ Body NewInvitation }) (*reply[Invitation], error) {
	i, token, err := a.Team.Invite(ctx, by, in.Body.Email, in.Body.Admin)
	out := invitation(i)
	out.URL = a.Guard.Site.InvitationURL(token)
	return &reply[Invitation]{out}, err
}

func (a *api) listInvitations(ctx context.Context, by people.Actor, in *Paged) (*reply[Page[Invitation]], error) {
	return page(*in, invitation, func(p paging.Request) (paging.Page[people.Invitation], error) { return a.Team.Invitations(ctx, by, p) })
}

type inviteePath struct {
	Email string `path:"invitee" doc:"An email."`
}

func (a *api) withdraw(ctx context.Context, by people.Actor, in *inviteePath) (*struct{}, error) {
	return &struct{}{}, a.Team.Withdraw(ctx, by, in.Email)
}
