package vend

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// Template is a scope and a lifetime at a URL that never changes, /mcp/{name}. Consenting there
// vends the person an endpoint of their own.
type Template struct {
	ID       string
	Name     string
	Revision string
	Scope    Scope
	Pins     []upstream.Pin // not loaded in a list
	Lends    []string       // the ids of its upstreams, since another can take the name of one
	Lifetime time.Duration  // of each endpoint; zero: until revoked
	People   people.List    // being an admin does not stand in for being listed
}

func (t Template) String() string {
	return t.Name + ": " + t.Scope.String() + ", " + text.FormatLifetime(t.Lifetime) + ", for " + strings.Join(t.People, ", ")
}

var (
	// ErrNoTemplate answers for a template that is missing, and for one that the person may not use.
	ErrNoTemplate = fault.New(fault.NotFound, "no such template")
	// ErrTemplateChanged refuses an act that was decided on a template as it no longer is.
	ErrTemplateChanged = fault.New(fault.Conflict, "the template has been changed meanwhile; look at it again").On("template")
)

// TemplateStore keeps templates.
type TemplateStore interface {
	Template(ctx context.Context, name string) (Template, error)
	Templates(ctx context.Context) ([]Template, error)
	// SaveTemplate replaces the revision from, and revokes the endpoints of whoever is no longer listed.
	// Both drop people's credentials for those of the upstreams that they no longer see.
	SaveTemplate(ctx context.Context, by people.Actor, t Template, from string, upstreams []upstream.Upstream) error
	DeleteTemplate(ctx context.Context, by people.Actor, name string, upstreams []upstream.Upstream) error
	// FromTemplate returns the person's live endpoint from the template.
	FromTemplate(ctx context.Context, personID, name string) (Endpoint, error)
}

func (t Template) shownTo(by people.Actor) bool { return by.Admin() || t.People.Has(by.Person) }

// Templates lists those that the actor may use or, for an admin, all, by name.
func (s *Service) Templates(ctx context.Context, by people.Actor) ([]Template, error) {
	all, err := s.store.Templates(ctx)
	return slices.DeleteFunc(all, func(t Template) bool { return !t.shownTo(by) }), err
}

// Template returns one of those that Templates lists.
func (s *Service) Template(ctx context.Context, by people.Actor, name string) (Template, error) {
	t, err := s.store.Template(ctx, text.Fold(name))
	if err == nil && !t.shownTo(by) {
		return Template{}, ErrNoTemplate
	}
	return t, err
}

// TemplateRequest is a template as an admin typed it. It has no key.
type TemplateRequest struct {
	Request
	People []string
	// Replace says that the template is there already. Its tools keep their pins, except those in Adopt.
	Replace bool
	Adopt   []string
	// Revision, if given, is the one that the admin was looking at. An old form must not bring back someone who was taken off.
	Revision string
}

// TemplatePlan is a valid TemplateRequest.
type TemplatePlan struct {
	Plan
	People people.List
	Old    Template // zero for a new one
}

// Draft is Request.Draft for a template.
func (r TemplateRequest) Draft(toolsFollow bool) (p TemplatePlan, err error) {
	if p.Plan, err = r.Request.Draft(toolsFollow); err != nil {
		return p, err
	}
	if IsSlug(p.Name) {
		return p, fault.Field("name", "%s ends like an endpoint's slug, in a hyphen, a digit and seven more characters; end it another way", p.Name)
	}
	if p.People, err = people.ParseList(r.People); err == nil && len(p.People) == 0 {
		err = fault.Field("people", "say who may use it: emails, or * for everyone")
	}
	return p, err
}

// PlanTemplate checks the request, and changes nothing.
func (s *Service) PlanTemplate(ctx context.Context, by people.Actor, r TemplateRequest) (p TemplatePlan, err error) {
	if err := by.Require(people.Admin); err != nil {
		return p, err
	}
	if p, err = r.Draft(!r.Empty()); err != nil {
		return p, err
	}
	switch p.Old, err = s.store.Template(ctx, p.Name); {
	case err == nil && !r.Replace:
		return p, fault.New(fault.Conflict, "there is a template named %s already", p.Name).On("name")
	case err != nil && (r.Replace || !errors.Is(err, ErrNoTemplate)):
		return p, err
	case r.Revision != "" && r.Revision != p.Old.Revision:
		return p, ErrTemplateChanged
	}
	adopt, err := text.List("adopt", len(p.Old.Pins)+1, r.Adopt)
	if err != nil {
		return p, err
	}
	r.Kept = slices.DeleteFunc(slices.Clone(p.Old.Pins), func(pin upstream.Pin) bool { return slices.Contains(adopt, text.Fold(pin.Name)) })
	if len(p.Old.Pins)-len(r.Kept) < len(adopt) {
		return p, fault.Field("adopt", "name only tools that the template has")
	}
	p.Plan, err = s.withTools(ctx, by.Person, p.Plan, r.Request)
	return p, err
}

// SaveTemplate affects only later endpoints, except that it revokes those of whoever it no longer lists.
func (s *Service) SaveTemplate(ctx context.Context, by people.Actor, r TemplateRequest) (Template, error) {
	p, err := s.PlanTemplate(ctx, by, r)
	if err != nil {
		return Template{}, err
	}
	t := Template{ID: secret.NewID(), Name: p.Name, Revision: secret.NewID(), Scope: p.Scope, Pins: p.Tools.Pins, Lifetime: p.Lifetime, People: p.People}
	for _, u := range p.Tools.Upstreams {
		t.Lends = append(t.Lends, u.ID)
	}
	return t, s.saveTemplate(ctx, by, t, p.Old.Revision)
}

func (s *Service) saveTemplate(ctx context.Context, by people.Actor, t Template, from string) error {
	upstreams, err := s.upstreams.Usable(ctx, by.Person)
	if err != nil {
		return err
	}
	return s.store.SaveTemplate(ctx, by, t, from, upstreams)
}

// ChangePeople adds people to a template and takes others off, whatever else is wrong with it or
// is being changed. It may leave nobody.
func (s *Service) ChangePeople(ctx context.Context, by people.Actor, name string, add, remove []string) (Template, error) {
	if err := by.Require(people.Admin); err != nil {
		return Template{}, err
	}
	for {
		t, err := s.Template(ctx, by, name)
		if err != nil {
			return t, err
		}
		if t.People, err = t.People.Changed(add, remove); err != nil {
			return t, err
		}
		from := t.Revision
		t.Revision = secret.NewID()
		if err := s.saveTemplate(ctx, by, t, from); !errors.Is(err, ErrTemplateChanged) || ctx.Err() != nil {
			return t, err
		}
	}
}

// DeleteTemplate revokes all that it vended.
func (s *Service) DeleteTemplate(ctx context.Context, by people.Actor, name string) error {
	if err := by.Require(people.Admin); err != nil {
		return err
	}
	upstreams, err := s.upstreams.Usable(ctx, by.Person)
	if err != nil {
		return err
	}
	return s.store.DeleteTemplate(ctx, by, text.Fold(name), upstreams)
}
