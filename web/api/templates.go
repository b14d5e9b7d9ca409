package api

import (
	"cmp"
	"context"
	"net/http"

	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/upstream"
	"switchboard/vend"
)

// Template is a URL at which each listed person can get an endpoint of their own.
type Template struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	Terms
	People   []string `json:"people,omitempty" doc:"Only with the scope admin."`
	Revision string   `json:"revision"`
}

// PeopleChange alters only who may use a template.
type PeopleChange struct {
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty" doc:"Their endpoints are revoked."`
}

// NewTemplate asks for a template.
type NewTemplate struct {
	Name string `json:"name" example:"docs"`
	Terms
	People []string `json:"people,omitempty" doc:"Emails, or *."`
}

// TemplateEdit replaces all of a template but its name.
type TemplateEdit struct {
	Terms
	People   []string `json:"people,omitempty" doc:"Emails, or *. The endpoints of anyone who is left out are revoked."`
	Adopt    []string `json:"adopt,omitempty" doc:"Tools to pin anew. The template's others keep their pins."`
	Revision string   `json:"revision,omitempty" doc:"The one that was read. If the template has changed since, the answer is 409."`
}

type templatePath struct {
	Name string `path:"template"`
}

func (a *api) addTemplates() {
	read, admin := needs(people.EndpointsRead), needs(people.Admin)
	add(a, operation{"add-template", http.MethodPost, "/templates", "Make a template", http.StatusCreated, admin}, a.addTemplate)
	add(a, operation{"list-templates", http.MethodGet, "/templates", "List the templates that the caller may use", 0, read}, a.listTemplates)
	add(a, operation{"get-template", http.MethodGet, "/templates/{template}", "Show a template", 0, read}, a.getTemplate)
	add(a, operation{"compare-template", http.MethodGet, "/templates/{template}/tools", "Compare a template's pins with its upstreams", 0, admin}, a.compareTemplate)
	add(a, operation{"edit-template", http.MethodPut, "/templates/{template}", "Change a template, for later endpoints", 0, admin}, a.editTemplate)
	add(a, operation{"change-template-people", http.MethodPost, "/templates/{template}/people", "Add people to a template, or take them off", 0, admin}, a.changeTemplatePeople)
	add(a, operation{"delete-template", http.MethodDelete, "/templates/{template}", "Delete a template, and revoke what it vended", 0, admin}, a.deleteTemplate)
}

func (a *api) template(by people.Actor, t vend.Template) Template {
	out := Template{Name: t.Name, Revision: t.Revision, URL: a.Guard.Site.Mount(t.Name), Terms: termsOf(vend.RequestFor(t.Name, t.Scope, t.Lifetime))}
	if by.Admin() {
		out.People = t.People
	}
	return out
}

func (a *api) saveTemplate(ctx context.Context, by people.Actor, r vend.TemplateRequest) (*reply[Template], error) {
	t, err := a.Vend.SaveTemplate(ctx, by, r)
	return &reply[Template]{a.template(by, t)}, err
}

func (a *api) addTemplate(ctx context.Context, by people.Actor, in *struct{ Body NewTemplate }) (*reply[Template], error) {
	return a.saveTemplate(ctx, by, vend.TemplateRequest{Request: in.Body.named(in.Body.Name), People: in.Body.People})
}

type editTemplateIn struct {
	Name string `path:"template"`
	Body TemplateEdit
}

func (a *api) editTemplate(ctx context.Context, by people.Actor, in *editTemplateIn) (*reply[Template], error) {
	in.Body.TTL = cmp.Or(in.Body.TTL, new("")) // leaving it out must not lift the limit
	return a.saveTemplate(ctx, by, vend.TemplateRequest{Request: in.Body.named(in.Name), People: in.Body.People, Replace: true, Adopt: in.Body.Adopt, Revision: in.Body.Revision})
}

type templatePeopleIn struct {
	Name string `path:"template"`
	Body PeopleChange
}

func (a *api) changeTemplatePeople(ctx context.Context, by people.Actor, in *templatePeopleIn) (*reply[Template], error) {
	t, err := a.Vend.ChangePeople(ctx, by, in.Name, in.Body.Add, in.Body.Remove)
	return &reply[Template]{a.template(by, t)}, err
}

func (a *api) listTemplates(ctx context.Context, by people.Actor, in *Paged) (*reply[Page[Template]], error) {
	return page(*in, func(t vend.Template) Template { return a.template(by, t) }, func(p paging.Request) (paging.Page[vend.Template], error) {
		all, err := a.Vend.Templates(ctx, by)
		return paging.Of(p, all, func(t vend.Template) string { return t.ID }), err
	})
}

func (a *api) getTemplate(ctx context.Context, by people.Actor, in *templatePath) (*reply[Template], error) {
	t, err := a.Vend.Template(ctx, by, in.Name)
	return &reply[Template]{a.template(by, t)}, err
}

func (a *api) compareTemplate(ctx context.Context, by people.Actor, in *templatePath) (*reply[Tools], error) {
	t, err := a.Vend.Template(ctx, by, in.Name)
	var compared []upstream.Pin
	for _, on := range t.Scope.Upstreams {
		u, err := a.Upstreams.Named(ctx, on.Upstream)
		if err != nil {
			return nil, err
		}
		catalog, err := a.Relay.Catalog(ctx, by.Person, u)
		if err != nil {
			return nil, err
		}
		compared = append(compared, upstream.WithDrift(t.Pins, u.Name, catalog)...)
	}
	return tools(compared, err)
}

func (a *api) deleteTemplate(ctx context.Context, by people.Actor, in *templatePath) (*struct{}, error) {
	return &struct{}{}, a.Vend.DeleteTemplate(ctx, by, in.Name)
}
