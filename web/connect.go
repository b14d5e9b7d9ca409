package web

import (
	"cmp"
	"net/http"

	"github.com/a-h/templ"

	"switchboard/internal/upstream"
	"switchboard/web/view"
)

// UpstreamList shows the upstreams that the person may use, and whether they have connected each.
func (c *Console) UpstreamList(v *Visit) error {
	usable, err := c.Upstreams.Known(v.ctx(), v.by().Person)
	if err != nil {
		return err
	}
	cards := make([]view.UpstreamCard, len(usable))
	for i, u := range usable {
		if cards[i], err = c.upstreamCard(v, u); err != nil {
			return err
		}
	}
	return v.show(view.UpstreamsPage(cards))
}

func (c *Console) upstreamCard(v *Visit, u upstream.Upstream) (view.UpstreamCard, error) {
	connection, err := c.Vault.Connection(v.ctx(), v.by().Person.ID, u)
	return view.UpstreamCard{Upstream: u, Connection: connection}, err
}

// withConnectPage runs a handler of the connect page, for no one but the person whom its link names.
func (c *Console) withConnectPage(v *Visit, handle func(upstream.Upstream, formPage) error) error {
	if named := v.query("for"); named != "" && named != v.by().Person.ID {
		return v.draw(http.StatusForbidden, view.NotYourLinkPage())
	}
	u, err := c.Upstreams.GetKnown(v.ctx(), v.by().Person, v.r.PathValue("name"))
	if err != nil {
		return err
	}
	if !u.Personal() {
		return v.redirect(view.Upstreams)
	}
	card, err := c.upstreamCard(v, u)
	if err != nil {
		return err
	}
	letFormLeave(v.w.Header())
	return handle(u, func(form view.Form) templ.Component { return view.ConnectPage(card, form) })
}

// ConnectPage asks for a person's own credential. Fetching it starts nothing.
func (c *Console) ConnectPage(v *Visit) error {
	return c.withConnectPage(v, func(_ upstream.Upstream, page formPage) error { return v.show(page(view.Form{})) })
}

// Connect stores a pasted token, or sends the person to the provider.
func (c *Console) Connect(v *Visit) error {
	return c.withConnectPage(v, func(u upstream.Upstream, page formPage) error {
		next := safeNext(cmp.Or(v.query("next"), view.Upstreams))
		if v.r.PostForm.Has("host") && v.field("host") != u.Host() { // the page promised where the credential goes
			return v.reject(upstream.ErrChanged, page)
		}
		if u.OAuth == nil {
			if err := c.Vault.Paste(v.ctx(), v.by(), u, v.field("token")); err != nil {
				return v.reject(err, page)
			}
			return v.connected(u.Name, next)
		}
		location, err := c.Vault.Begin(v.ctx(), v.by(), u, next)
		if err != nil {
			return v.reject(err, page)
		}
		return v.leave(location)
	})
}

// Callback takes the provider's answer.
func (c *Console) Callback(v *Visit) error {
	name := v.r.PathValue("name")
	next, err := c.Vault.Finish(v.ctx(), v.by(), name, v.r.URL.Query())
	if err != nil {
		return err
	}
	return v.connected(name, next)
}

func (v *Visit) connected(name, next string) error {
	if next == view.Upstreams {
		return v.done(next, view.Flash{Notice: name + " is connected · an agent that asked for it can try again"})
	}
	return v.done(next, view.Flash{Notice: name + " is connected"})
}

// DisconnectUpstream forgets the person's credential.
func (c *Console) DisconnectUpstream(v *Visit) error {
	if err := c.Vault.Disconnect(v.ctx(), v.by(), v.r.PathValue("name")); err != nil {
		return err
	}
	return v.done(view.Upstreams, view.Flash{Notice: "disconnected · this server has forgotten the credential; revoke it at the provider too"})
}
