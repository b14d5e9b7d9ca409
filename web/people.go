package web

import (
	"github.com/a-h/templ"

	"switchboard/internal/paging"
	"switchboard/internal/team"
	"switchboard/internal/text"
	"switchboard/web/view"
)

// PeopleList shows an admin everyone, and the open invitations.
func (c *Console) PeopleList(v *Visit) error { return v.showWithForm(c.peoplePage) }

func (c *Console) peoplePage(v *Visit) (formPage, error) {
	page, err := v.page()
	if err != nil {
		return nil, err
	}
	everyone, err := c.Team.People(v.ctx(), v.by(), v.query("q"), page)
	if err != nil {
		return nil, err
	}
	invitations, err := c.Team.Invitations(v.ctx(), v.by(), paging.Request{Before: paging.First.Before, Limit: paging.MaxLimit})
	return func(form view.Form) templ.Component { return view.PeoplePage(everyone, invitations, form) }, err
}

// Invite makes a link, and shows it once.
func (c *Console) Invite(v *Visit) error {
	i, token, err := c.Team.Invite(v.ctx(), v.by(), v.field("email"), v.field("admin") == "true")
	if err != nil {
		return v.rejectBelow(err, c.peoplePage)
	}
	return v.done(view.People, view.Flash{Notice: "invited · send this link to " + i.Email + " yourself", Secret: c.Site.InvitationURL(token)})
}

// WithdrawInvitation voids a link.
func (c *Console) WithdrawInvitation(v *Visit) error {
	if err := c.Team.Withdraw(v.ctx(), v.by(), v.field("email")); err != nil {
		return err
	}
	return v.done(view.People, view.Flash{Notice: "withdrawn · its link no longer works"})
}

// ChangePerson gives someone a role, or disables or enables them.
func (c *Console) ChangePerson(v *Visit) error {
	setting := func(name string) *bool {
		return map[string]*bool{"true": new(true), "false": new(false)}[v.field(name)]
	}
	change := team.Change{Admin: setting("admin"), Disabled: setting("disabled")}
	if err := c.Team.Change(v.ctx(), v.by(), v.field("email"), change); err != nil {
		return err
	}
	if text.Fold(v.field("email")) == v.by().Person.Email {
		return v.redirect(view.Endpoints) // they can no longer see the list
	}
	return v.done(view.People, view.Flash{Notice: "changed"})
}

// HandOver gives a disabled person's queues to someone else.
func (c *Console) HandOver(v *Visit) error {
	moved, err := c.Team.HandOver(v.ctx(), v.by(), v.field("email"), v.field("to"))
	if err != nil {
		return err
	}
	return v.done(view.People, view.Flash{Notice: text.Count(len(moved), "queue") + " handed over · the audit trail has their new names"})
}
