package web

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"switchboard/internal/people"
	"switchboard/internal/upstream"
	"switchboard/web/view"
)

// specForm and specOf turn a spec into its form, and back.

func specForm(s upstream.Spec) url.Values {
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		headers = append(headers, name+": "+s.Headers[name])
	}
	form := url.Values{"url": {s.URL}, "headers": {strings.Join(headers, "\n")}, "methods": s.Methods}
	if s.Token != nil {
		form.Set("auth", view.AuthToken)
		form.Set("token", s.Token.Header)
	}
	if o := s.OAuth; o != nil {
		maps.Copy(form, url.Values{
			"auth": {view.AuthOAuth}, "issuer": {o.Issuer}, "authorization_endpoint": {o.AuthorizationEndpoint}, "token_endpoint": {o.TokenEndpoint},
			"client_id": {o.ClientID}, "client_secret": {o.ClientSecret}, "scopes": {strings.Join(o.Scopes, " ")},
			"token_endpoint_auth_method": {o.AuthMethod}, "pkce": {o.PKCE},
		})
	}
	return form
}

func specOf(form url.Values) (s upstream.Spec, err error) {
	s = upstream.Spec{URL: form.Get("url"), Methods: form["methods"]}
	switch form.Get("auth") {
	case view.AuthToken:
		s.Token = &upstream.PastedToken{Header: form.Get("token")}
	case view.AuthOAuth:
		s.OAuth = &upstream.OAuth{
			Issuer: form.Get("issuer"), AuthorizationEndpoint: form.Get("authorization_endpoint"), TokenEndpoint: form.Get("token_endpoint"),
			ClientID: form.Get("client_id"), ClientSecret: form.Get("client_secret"), Scopes: form["scopes"],
			AuthMethod: form.Get("token_endpoint_auth_method"), PKCE: form.Get("pkce"),
		}
	}
	s.Headers, err = upstream.ParseHeaders(strings.Split(form.Get("headers"), "\n"))
	return s, err
}

// editPage is an upstream's forms. Those that were not just posted show what is stored.
func (c *Console) editPage(v *Visit) (formPage, error) {
	var u upstream.Upstream
	err := v.by().Require(people.Admin)
	if name := v.r.PathValue("name"); name != "" {
		u, err = c.Upstreams.Administer(v.ctx(), v.by(), name)
	}
	return func(posted view.Form) templ.Component {
		p := u.Policy.Request()
		spec := view.Form{Values: specForm(u.Masked())}
		policy := view.Form{Values: url.Values{"people": {strings.Join(p.People, "\n")}, "tools": {strings.Join(p.Tools, "\n")}, "max_lifetime": {p.MaxLifetime}}}
		if posted.Values.Has("url") {
			spec = posted
		} else if posted.Values != nil {
			policy = posted
		}
		return view.EditUpstreamPage(u, spec, policy)
	}, err
}

// EditUpstream shows an admin the form for a new upstream, or those of one that is there.
func (c *Console) EditUpstream(v *Visit) error { return v.showWithForm(c.editPage) }

// SaveUpstream stores how an upstream is reached, or takes one step of proposing its OAuth.
func (c *Console) SaveUpstream(v *Visit) error {
	name, save := v.r.PathValue("name"), c.Upstreams.Put
	if name == "" {
		name, save = v.field("name"), c.Upstreams.Add
	} else if err := c.Upstreams.RequireUnchanged(v.ctx(), v.by(), name, v.field("revision")); err != nil {
		return v.rejectOn(err, c.editPage)
	}
	if v.field("step") == "propose" {
		return c.propose(v)
	}
	spec, err := specOf(v.r.PostForm)
	var u upstream.Upstream
	if err == nil {
		u, err = save(v.ctx(), v.by(), name, spec, v.field("confirm"))
	}
	return c.changed(v, err, view.Upstream(u.Name), "saved")
}

// propose fills the form in with what the metadata suggests. Nothing is stored until the admin saves it.
func (c *Console) propose(v *Visit) error {
	form, server := v.r.Form, v.r.Form.Get("url")
	if u, err := c.Upstreams.Administer(v.ctx(), v.by(), v.r.PathValue("name")); err == nil && server == u.Masked().URL {
		server = u.URL
	}
	p, err := c.Upstreams.Propose(v.ctx(), v.by(), server, form.Get("issuer"))
	if err != nil {
		return v.rejectOn(err, c.editPage)
	}
	page, err := c.editPage(v)
	if err != nil {
		return err
	}
	form.Set("issuer", cmp.Or(p.OAuth.Issuer, p.Issuers[0]))
	form.Set("scopes", cmp.Or(strings.TrimSpace(form.Get("scopes")), strings.Join(p.OAuth.Scopes, " ")))
	form.Set("authorization_endpoint", p.OAuth.AuthorizationEndpoint)
	form.Set("token_endpoint", p.OAuth.TokenEndpoint)
	return v.show(page(view.Form{Values: form, Note: view.ProposalNote(p)}))
}

// SavePolicy stores who may vend an upstream, and its caps.
func (c *Console) SavePolicy(v *Visit) error {
	if err := c.Upstreams.RequireUnchanged(v.ctx(), v.by(), v.r.PathValue("name"), v.field("revision")); err != nil {
		return v.rejectOn(err, c.editPage)
	}
	req := upstream.PolicyRequest{People: v.r.PostForm["people"], Tools: v.r.PostForm["tools"], MaxLifetime: v.field("max_lifetime")}
	u, err := c.Upstreams.SetPolicy(v.ctx(), v.by(), v.r.PathValue("name"), req, v.field("confirm"))
	return c.changed(v, err, view.Upstream(u.Name), "saved")
}

// RemoveUpstream deletes an upstream.
func (c *Console) RemoveUpstream(v *Visit) error {
	return c.changed(v, c.Upstreams.Remove(v.ctx(), v.by(), v.r.PathValue("name"), v.field("confirm")), view.Upstreams, "removed")
}

// changed answers a change of an upstream, or shows what it would revoke.
func (c *Console) changed(v *Visit, err error, route, notice string) error {
	if excess, ok := errors.AsType[*upstream.ExcessError](err); ok {
		return v.draw(http.StatusConflict, view.ExcessPage(excess, v.r.PostForm))
	} else if err != nil {
		return v.rejectOn(err, c.editPage)
	}
	return v.done(route, view.Flash{Notice: notice})
}
