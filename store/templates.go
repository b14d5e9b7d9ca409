package store

import (
	"context"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
	"switchboard/vend"
)

const templateFields = `id, name, revision, queues, verbs, upstreams, lifetime, people, lends`

func templateColumns(t *vend.Template) []any {
	return []any{&t.ID, &t.Name, &t.Revision, asList(&t.Scope.Queues), asList(&t.Scope.Verbs), asJSON(&t.Scope.Upstreams), asSpan(&t.Lifetime), asList(&t.People), asList(&t.Lends)}
}

func (t *tx) templates() []vend.Template {
	return all(t, templateColumns, `SELECT `+templateFields+` FROM templates ORDER BY name`)
}

// Templates implements vend.Store.
func (s *Store) Templates(ctx context.Context) ([]vend.Template, error) {
	t := s.read(ctx)
	templates := t.templates()
	return templates, t.err
}

// Template implements vend.Store.
func (s *Store) Template(ctx context.Context, name string) (vend.Template, error) {
	return one(s.read(ctx), vend.ErrNoTemplate, func(t *vend.Template) []any { return append(templateColumns(t), asJSON(&t.Pins)) },
		`SELECT `+templateFields+`, pins FROM templates WHERE name = $1`, name)
}

func (t *tx) requireTemplate(name, revision string) error {
	if now, _ := scalar[string](t, `SELECT revision FROM templates WHERE name = $1`, name); now != revision {
		return vend.ErrTemplateChanged
	}
	return nil
}

// SaveTemplate implements vend.Store.
func (s *Store) SaveTemplate(ctx context.Context, by people.Actor, to vend.Template, from string, upstreams []upstream.Upstream) error {
	return s.end(ctx, func(t *tx) error {
		if err := t.requireTemplate(to.Name, from); err != nil {
			return err
		}
		t.exec(`INSERT INTO templates (`+templateFields+`, pins) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (name)
			DO UPDATE SET revision = $3, queues = $4, verbs = $5, upstreams = $6, lifetime = $7, people = $8, lends = $9, pins = $10`,
			to.ID, to.Name, to.Revision, spaced(to.Scope.Queues), spaced(to.Scope.Verbs), asJSON(&to.Scope.Upstreams),
			int64(to.Lifetime/time.Millisecond), spaced(to.People), spaced(to.Lends), asJSON(&to.Pins))
		t.audit(audit.Entry{Kind: audit.TemplateSaved, PersonID: by.Person.ID, Endpoint: to.Name, Actor: by.String(), Detail: to.String()})
		t.revokeUnlisted(by, to, upstreams, "its owner was removed from the template")
		return t.requireActor(by)
	})
}

// DeleteTemplate implements vend.Store.
func (s *Store) DeleteTemplate(ctx context.Context, by people.Actor, name string, upstreams []upstream.Upstream) error {
	return s.end(ctx, func(t *tx) error {
		if t.exec(`DELETE FROM templates WHERE name = $1`, name) == 0 {
			return vend.ErrNoTemplate
		}
		t.audit(audit.Entry{Kind: audit.TemplateDeleted, PersonID: by.Person.ID, Endpoint: name, Actor: by.String(), Detail: name})
		t.revokeUnlisted(by, vend.Template{Name: name}, upstreams, "its template was deleted")
		return t.requireActor(by)
	})
}

func (t *tx) revokeUnlisted(by people.Actor, template vend.Template, upstreams []upstream.Upstream, why string) {
	for _, e := range all(t, endpointColumns, selectEndpoint+`WHERE e.template = $1`, template.Name) {
		if !template.People.Has(people.Person{Email: e.OwnerEmail}) {
			t.revoke(e, by.String(), why)
		}
	}
	for _, u := range upstreams {
		t.dropUnknown(by, u)
	}
}

func (t *tx) fromTemplate(personID, name string) (vend.Endpoint, error) {
	return one(t, vend.ErrNoEndpoint, endpointColumns,
		selectEndpoint+`WHERE e.template = $1 AND e.person_id = $2 AND (e.expires_at IS NULL OR e.expires_at > $3)`, name, personID, ms(t.now))
}

// FromTemplate implements vend.Store.
func (s *Store) FromTemplate(ctx context.Context, personID, name string) (vend.Endpoint, error) {
	return s.read(ctx).fromTemplate(personID, name)
}

// vendOffer makes a template's endpoint, unless a consent that raced this one just has.
func (t *tx) vendOffer(by people.Actor, o vend.Offer) (id, slug string, _ error) {
	if err := t.requireTemplate(o.Template, o.Revision); err != nil {
		return "", "", err
	}
	if e, err := t.fromTemplate(by.Person.ID, o.Template); err == nil {
		return e.ID, e.Slug, nil
	}
	return o.ID, o.Slug, t.vend(by, o.Endpoint, secret.Ref{}, o.Tools)
}

// lent names the upstreams in the person's templates, and in what those vended to them earlier.
func (t *tx) lent(p people.Person) []string {
	names := all(t, value[string], `SELECT DISTINCT upstream FROM pins WHERE endpoint_id IN
		(SELECT id FROM endpoints WHERE person_id = $1 AND template IS NOT NULL)`, p.ID)
	for _, template := range t.templates() {
		for _, id := range template.Lends {
			if template.People.Has(p) {
				names = append(names, all(t, value[string], `SELECT name FROM upstreams WHERE id = $1`, id)...)
			}
		}
	}
	return names
}

// Lent implements upstream.Store. A credential can outlast the endpoint that it was kept for, and its
// upstream then counts as lent, so that they can still disconnect it.
func (s *Store) Lent(ctx context.Context, p people.Person) ([]string, error) {
	t := s.read(ctx)
	names := append(t.lent(p), all(t, value[string], `SELECT u.name FROM connections c JOIN upstreams u ON u.id = c.upstream_id WHERE c.person_id = $1`, p.ID)...)
	return names, t.err
}
