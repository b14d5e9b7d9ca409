package web

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"

	"github.com/a-h/templ"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/web/view"
)

// Visit is one request for a page.
type Visit struct {
	console *Console
	w       http.ResponseWriter
	r       *http.Request
	session people.Session // zero unless signed in
}

func (v *Visit) ctx() context.Context     { return v.r.Context() }
func (v *Visit) signedIn() bool           { return v.session.ID != "" }
func (v *Visit) by() people.Actor         { return v.session.Actor }
func (v *Visit) query(name string) string { return v.r.URL.Query().Get(name) }
func (v *Visit) field(name string) string { return v.r.PostForm.Get(name) }
func (v *Visit) address() string          { return v.console.Anonymous.Address(v.r) }

func (v *Visit) origin() people.Origin {
	return people.Origin{Address: v.address(), Browser: v.r.UserAgent()}
}

// page is the page of a list that the query asks for.
func (v *Visit) page() (paging.Request, error) { return paging.Parse(v.query("cursor"), 0) }

// draw renders the whole view before it sends any, so that a failure never leaves half a page.
func (v *Visit) draw(status int, page templ.Component) error {
	frame := view.Frame{Site: v.console.Site, Person: v.by().Person, URL: v.r.URL, NoPasswords: v.console.People.Policy.NoPasswords}
	if signOn := v.console.SignOn; signOn != nil {
		frame.Provider = signOn.Issuer.Name
	}
	if v.signedIn() && status == http.StatusOK && v.r.Header.Get(view.RefreshHeader) == "" {
		frame.Flash = v.takeFlash()
	}
	var html bytes.Buffer
	if err := page.Render(view.With(v.ctx(), frame), &html); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // a browser that has gone needs no answer
	return nil
}

func (v *Visit) show(page templ.Component) error { return v.draw(http.StatusOK, page) }

// formPage is a page with a form on it.
type formPage func(view.Form) templ.Component

// showWithForm shows a page that has data to load, with its form empty.
func (v *Visit) showWithForm(load func(*Visit) (formPage, error)) error {
	page, err := load(v)
	if err != nil {
		return err
	}
	return v.show(page(view.Form{}))
}

// rejectOn is reject for a page that has data to load.
func (v *Visit) rejectOn(refusal error, load func(*Visit) (formPage, error)) error {
	page, err := load(v)
	if err != nil {
		return err
	}
	return v.reject(refusal, page)
}

// rejectBelow is rejectOn for a form that posts to a route one below its page's. The page is drawn
// as at its own route, which its links, its filter and its live parts ask for.
func (v *Visit) rejectBelow(refusal error, load func(*Visit) (formPage, error)) error {
	v.r = v.r.Clone(v.ctx())
	v.r.URL = &url.URL{Path: path.Dir(v.r.URL.Path)}
	return v.rejectOn(refusal, load)
}

// reject draws a form again, with what was typed and what is wrong with it. A database fault
// too, so that trying again costs no retyping.
func (v *Visit) reject(err error, page formPage) error {
	if _, short := errors.AsType[*people.ScopeError](err); short {
		return err
	}
	f := fault.Public(v.ctx(), err)
	f.SetRetryAfter(v.w.Header())
	return v.draw(f.Code.Status(), page(view.Form{Values: v.r.Form, Fault: f}))
}

// redirect sends the browser to another page. The location is only a path, so the console works
// under any name of its host.
func (v *Visit) redirect(route string) error { return v.leave(v.console.Site.Path(route)) }

func (v *Visit) leave(location string) error {
	v.w.Header().Set("Location", location)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// done follows a post with a page that says what was done, so that reloading does nothing twice.
func (v *Visit) done(route string, flash view.Flash) error {
	if err := v.putFlash(route, flash); err != nil {
		return err
	}
	return v.redirect(route)
}
