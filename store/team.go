package store

import (
	"context"
	"fmt"
	"strconv"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/team"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// People implements team.Store.
func (s *Store) People(ctx context.Context, search string, page paging.Request) (paging.Page[team.Person], error) {
	var w where
	w.add(`p.email LIKE ? ESCAPE '\'`, containing(search))
	return list(s.read(ctx), func(m *team.Person) []any {
		return append(accountColumns(&m.Account), asTime(&m.CreatedAt), &m.Endpoints, &m.Queues)
	},
		`SELECT `+accountFields+`, p.created_at, p.endpoints,
			(SELECT COUNT(*) FROM queues WHERE person_id = p.id) FROM people p `, w, "p.id", page, func(m team.Person) string { return m.ID })
}

func (t *tx) hasAdmin() bool {
	_, exists := scalar[int](t, `SELECT 1 FROM people WHERE admin AND disabled_at IS NULL LIMIT 1`)
	return exists
}

// ChangePerson implements team.Store.
func (s *Store) ChangePerson(ctx context.Context, by people.Actor, email string, c team.Change, upstreams []upstream.Upstream) error {
	return s.end(ctx, func(t *tx) error {
		if err := t.requireActor(by); err != nil {
			return err
		}
		a, err := t.account(email)
		if err != nil && c.Disabled != nil && *c.Disabled && t.withdraw(by.String(), `email = $1`, email) > 0 {
			// An account with no way in holds the email, which could otherwise enrol by its domain.
			a = people.Account{Person: people.Person{ID: secret.NewID(), Email: email}}
			err = t.addPerson(a, by.String())
		}
		if err != nil {
			return err
		}
		note := func(kind audit.Kind, detail string) {
			t.audit(audit.Entry{Kind: kind, PersonID: a.ID, Actor: by.String(), Detail: detail})
		}
		if c.Admin != nil && *c.Admin != a.Admin {
			a.Admin = *c.Admin
			t.exec(`UPDATE people SET admin = $2 WHERE id = $1`, a.ID, a.Admin)
			if note(audit.RoleChanged, "now "+role(a.Admin)); !a.Admin {
				t.demote(by, a.Person, upstreams)
			}
		}
		if c.Disabled != nil && *c.Disabled && !a.Disabled() {
			note(audit.PersonDisabled, a.Email)
			t.disable(by, a.Person)
		} else if c.Disabled != nil && !*c.Disabled && a.Disabled() {
			note(audit.PersonEnabled, a.Email)
			t.exec(`UPDATE people SET disabled_at = NULL WHERE id = $1`, a.ID)
			t.exec(`DELETE FROM people WHERE id = $1 AND password_hash = '' AND sso_subject IS NULL`, a.ID) // it only held the email
		}
		if !t.hasAdmin() {
			return team.ErrLastAdmin
		}
		return nil
	})
}

// demote ends what the person had only as an admin.
func (t *tx) demote(by people.Actor, p people.Person, upstreams []upstream.Upstream) {
	t.withdraw(by.String(), `invited_by = $1`, p.ID)
	for _, table := range []string{"api_credentials", "grants"} { // or promoting them again would give it back unasked
		t.exec(`UPDATE `+table+` SET scopes = TRIM(REPLACE(' ' || scopes || ' ', $2, ' ')) WHERE person_id = $1 AND scopes <> ''`, p.ID, " "+string(people.Admin)+" ")
	}
	allowed := map[string]bool{}
	for _, u := range upstreams {
		allowed[u.Name] = u.Allows(p)
	}
	for _, e := range all(t, endpointColumns, selectEndpoint+`WHERE e.person_id = $1 AND e.upstreams IS NOT NULL AND e.template IS NULL`, p.ID) {
		for _, on := range e.Scope.Upstreams {
			if !allowed[on.Upstream] {
				t.revoke(e, by.String(), "its owner is no longer an admin, and may not use "+on.Upstream)
				break
			}
		}
	}
	for _, u := range upstreams {
		t.dropIfUnknown(by, p, u)
	}
}

// disable deletes every way in that the person has, and none of their work.
func (t *tx) disable(by people.Actor, p people.Person) {
	t.exec(`UPDATE people SET disabled_at = $2 WHERE id = $1`, p.ID, ms(t.now))
	for _, e := range all(t, endpointColumns, selectEndpoint+`WHERE e.person_id = $1`, p.ID) {
		t.revoke(e, by.String(), "its owner was disabled")
	}
	for _, table := range []string{"api_credentials", "grants", "sessions", "connections"} {
		t.ended(all(t, value[string], `DELETE FROM `+table+` WHERE person_id = $1 RETURNING id`, p.ID)...)
	}
	t.withdraw(by.String(), `invited_by = $1`, p.ID)
}

// HandOver implements team.Store. No todo is held, since disabling gave each back.
func (s *Store) HandOver(ctx context.Context, by people.Actor, from, to string) ([]team.Moved, error) {
	return write(ctx, s.do, func(t *tx) (moved []team.Moved, _ error) {
		giver, err := t.account(from)
		if err != nil {
			return nil, err
		}
		if !giver.Disabled() {
			return nil, fault.New(fault.Conflict, "only a disabled person's queues can be handed over; disable %s first", from)
		}
		taker, err := t.account(to)
		if err != nil || taker.Disabled() {
			return nil, fault.Field("to", "give the email of someone here who is not disabled")
		}
		for _, name := range all(t, value[string], `SELECT name FROM queues WHERE person_id = $1 ORDER BY name`, giver.ID) {
			m := team.Moved{From: name, To: t.moveQueue(giver.ID, taker.ID, name)}
			for _, personID := range []string{giver.ID, taker.ID} {
				detail := fmt.Sprintf("%s of %s is now %s of %s", m.From, from, m.To, to)
				t.audit(audit.Entry{Kind: audit.QueueHandedOver, PersonID: personID, Actor: by.String(), Detail: detail})
			}
			moved = append(moved, m)
		}
		return moved, t.requireActor(by)
	})
}

// moveQueue never merges two queues: the taker's agents would start on the other's work unasked.
func (t *tx) moveQueue(giverID, takerID, name string) string {
	free := name
	for n := 2; t.err == nil && t.exec(`INSERT INTO queues (person_id, name, id, pending, claimed, done, failed, canceled, needs)
		SELECT $3, $4, $5, pending, claimed, done, failed, canceled, needs FROM queues WHERE person_id = $1 AND name = $2 ON CONFLICT DO NOTHING`,
		giverID, name, takerID, free, secret.NewID()) == 0; n++ {
		suffix := "-" + strconv.Itoa(n)
		free = name[:min(len(name), text.MaxName-len(suffix))] + suffix
	}
	for _, table := range []string{"todos", "webhooks"} {
		t.exec(`UPDATE `+table+` SET person_id = $3, queue = $4 WHERE person_id = $1 AND queue = $2`, giverID, name, takerID, free)
	}
	t.exec(`DELETE FROM queues WHERE person_id = $1 AND name = $2`, giverID, name)
	return free
}
