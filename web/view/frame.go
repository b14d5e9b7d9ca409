// Package view draws the pages, in templ. It decides nothing: all that it shows is handed to it.
package view

import (
	"context"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"switchboard/internal/people"
	"switchboard/internal/site"
)

//go:generate go tool templ generate -log-level warn

// The routes that pages link to.
const (
	Root        = "/ui"
	Login       = Root + "/login"
	Logout      = Root + "/logout"
	Setup       = Root + "/setup"
	Consent     = Root + "/consent"
	Endpoints   = Root + "/endpoints"
	Wizard      = Root + "/vend"
	Review      = Wizard + "/review"
	PickTools   = Wizard + "/tools"
	Upstreams   = Root + "/upstreams"
	AddUpstream = Root + "/add-upstream"
	SignOn      = Root + "/sso"
	Templates   = Root + "/templates"
	People      = Root + "/people"
	Audit       = Root + "/audit"
	Account     = Root + "/account"
	Queues      = Root + "/queues"
	Webhooks    = Root + "/webhooks"
	Clients     = Root + "/clients"
	Settings    = Root + "/settings"
	Identities  = Root + "/identities"
	Assets      = Root + "/static/"
)

// Endpoint is the route of an endpoint's page.
func Endpoint(slug string) string { return Endpoints + "/" + slug }

// Queue is the route of a queue's page.
func Queue(name string) string { return Queues + "/" + name }

// Upstream is the route of the page on which an admin edits an upstream.
func Upstream(name string) string { return Upstreams + "/" + name }

// Connect is the route of the page on which a person connects an upstream, and then goes on to next.
func Connect(name, next string) string {
	return Upstream(url.PathEscape(name)) + "/connect?" + url.Values{"next": {next}}.Encode()
}

// Todo is the route of a todo's page.
func Todo(id string) string { return Root + "/todos/" + id }

// Webhook is the route of a webhook's page.
func Webhook(id string) string { return Webhooks + "/" + id }

// Grant is the route under which a connected client is acted on.
func Grant(id string) string { return Root + "/grants/" + id }

// RefreshHeader marks the script's own fetch of the page that it is on.
const RefreshHeader = "Switchboard-Refresh"

// Flash is what a post has to tell the page that follows it.
type Flash struct {
	Notice  string
	Caution string
	ID      string
	Secret  string // shown this once
}

// Frame is what every page knows.
type Frame struct {
	Site   site.Site
	Person people.Person // zero unless signed in
	URL    *url.URL
	Flash  Flash

	Provider    string // the issuer of single sign-on, if there is one
	NoPasswords bool
}

type frameKey struct{}

// With returns the context in which to render a page.
func With(ctx context.Context, f Frame) context.Context { return context.WithValue(ctx, frameKey{}, f) }

func frame(ctx context.Context) Frame { return ctx.Value(frameKey{}).(Frame) }

// to is the link to a route.
func to(ctx context.Context, route string) templ.SafeURL {
	return templ.SafeURL(frame(ctx).Site.Path(route))
}

// withParam is the link to this page with one parameter changed, from the start of its list.
func withParam(ctx context.Context, name, value string) templ.SafeURL {
	u := frame(ctx).URL
	params := u.Query()
	params.Del("cursor")
	if params.Del(name); value != "" {
		params.Set(name, value)
	}
	return to(ctx, strings.TrimSuffix(u.EscapedPath()+"?"+params.Encode(), "?"))
}

func param(ctx context.Context, name string) string { return frame(ctx).URL.Query().Get(name) }

type tab struct{ label, route, key string }

func tabs(p people.Person) []tab {
	list := []tab{{"endpoints", Endpoints, "e"}, {"queues", Queues, "q"}, {"upstreams", Upstreams, "u"}, {"templates", Templates, "t"}, {"audit", Audit, "a"}}
	if p.Admin {
		list = append(list, tab{"people", People, "p"}, tab{"clients", Clients, "c"})
	}
	return append(list, tab{"settings", Settings, "s"})
}
