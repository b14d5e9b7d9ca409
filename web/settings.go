package web

import (
	"github.com/a-h/templ"

	"switchboard/internal/people"
	"switchboard/web/view"
)

// Settings shows the person's ways into the operator API.
func (c *Console) Settings(v *Visit) error { return v.showWithForm(c.settingsPage) }

func (c *Console) settingsPage(v *Visit) (formPage, error) {
	page, err := v.page()
	if err != nil {
		return nil, err
	}
	credentials, err := c.People.Credentials(v.ctx(), v.by(), page)
	return func(form view.Form) templ.Component { return view.SettingsPage(credentials, form) }, err
}

// CreateAPIKey makes a key, and shows it once.
func (c *Console) CreateAPIKey(v *Visit) error {
	form := v.r.PostForm
	key, err := c.People.CreateAPIKey(v.ctx(), v.by(), people.KeyRequest{Name: form.Get("name"), Scopes: form["scopes"], TTL: lifetime(form)})
	if err != nil {
		return v.rejectBelow(err, c.settingsPage)
	}
	return v.done(view.Settings, view.Flash{Notice: "created", Secret: key})
}

// RevokeCredential ends a key, a login or a link, and goes back to the page that listed it.
// Keeping its endpoints is offered here alone: on the API, a thief could choose it.
func (c *Console) RevokeCredential(back string) Page {
	return func(v *Visit) error {
		keep := v.field("keep_endpoints") != ""
		if err := c.Vend.RevokeCredential(v.ctx(), v.by(), v.r.PathValue("id"), keep); err != nil {
			return err
		}
		if keep {
			return v.done(back, view.Flash{Notice: "revoked · its endpoints go on working"})
		}
		return v.done(back, view.Flash{Notice: "revoked · so is all that it vended"})
	}
}

// Identities shows an admin the subjects of trusted issuers that act for people.
func (c *Console) Identities(v *Visit) error { return v.showWithForm(c.identitiesPage) }

func (c *Console) identitiesPage(v *Visit) (formPage, error) {
	page, err := v.page()
	if err != nil {
		return nil, err
	}
	links, err := c.People.Identities(v.ctx(), v.by(), page)
	return func(form view.Form) templ.Component {
		return view.IdentitiesPage(links, c.Issuers.Names, c.Issuers.Audience, form)
	}, err
}

// LinkIdentity lets a subject act for a person.
func (c *Console) LinkIdentity(v *Visit) error {
	req := people.LinkRequest{Issuer: v.field("issuer"), Subject: v.field("subject"), Email: v.field("email"), Scopes: v.r.PostForm["scopes"]}
	if err := c.People.LinkIdentity(v.ctx(), v.by(), req); err != nil {
		return v.rejectOn(err, c.identitiesPage)
	}
	return v.done(view.Identities, view.Flash{Notice: "linked · the person sees it in their settings, and can revoke it"})
}
