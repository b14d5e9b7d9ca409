package web

import (
	"github.com/a-h/templ"

	"switchboard/web/view"
)

// Account shows how the person signs in, and where they are signed in.
func (c *Console) Account(v *Visit) error { return v.showWithForm(c.accountPage) }

func (c *Console) accountPage(v *Visit) (formPage, error) {
	page, err := v.page()
	if err != nil {
		return nil, err
	}
	account, err := c.People.Account(v.ctx(), v.by())
	if err != nil {
		return nil, err
	}
	sessions, err := c.People.Sessions(v.ctx(), v.by(), page)
	letFormLeave(v.w.Header())
	return func(form view.Form) templ.Component { return view.AccountPage(account, sessions, v.session.ID, form) }, err
}

// ChangePassword sets a new one, and ends the person's other sessions.
func (c *Console) ChangePassword(v *Visit) error {
	if err := c.People.ChangePassword(v.ctx(), v.session, v.field("current"), v.field("password"), v.address()); err != nil {
		return v.rejectBelow(err, c.accountPage)
	}
	return v.done(view.Account, view.Flash{Notice: "password changed · your other sessions have ended"})
}

// EndSession signs one of the person's browsers out.
func (c *Console) EndSession(v *Visit) error {
	if err := c.People.EndSession(v.ctx(), v.by(), v.r.PathValue("id")); err != nil {
		return err
	}
	return v.done(view.Account, view.Flash{Notice: "that browser is signed out"})
}
