package store

import (
	"errors"
	"testing"
	"time"

	"switchboard/authz/client"
	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
	"switchboard/internal/team"
	"switchboard/internal/upstream"
	"switchboard/internal/webhook"
	"switchboard/vend"
)

func (f fixture) newAdmin(t *testing.T) people.Actor {
	id := secret.NewID()
	p := people.Person{ID: id, Email: id + "@example.com", Admin: true}
	check(t, f.AddPerson(t.Context(), people.Account{Person: p}, "test"))
	return p.Acting(people.AllScopes, "", "")
}

// A request is let in first and writes later, and its admin may be demoted or disabled in between.
func TestActThatGivesAccessChecksItsActorInsideItsTransaction(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	chief := f.newAdmin(t)
	credential := func(owner people.Actor) people.Credential {
		return people.Credential{ID: secret.NewID(), Owner: owner.Person, Kind: people.Key, Scopes: people.AllScopes}
	}
	acts := map[string]func(by people.Actor) error{
		"make a key":                  func(by people.Actor) error { return f.CreateCredential(ctx, by, credential(by), nil) },
		"make another's credential":   func(by people.Actor) error { return f.CreateCredential(ctx, by, credential(chief), nil) },
		"be given one from the shell": func(by people.Actor) error { return f.CreateCredential(ctx, people.Shell, credential(by), nil) },
		"unblock a client":            func(by people.Actor) error { return f.BlockClient(ctx, by, client.CLI, false) },
		"link a sign-on":              func(by people.Actor) error { return f.LinkSignOn(ctx, by, "https://issuer.example", secret.NewID()) },
		"promote": func(by people.Actor) error {
			return f.ChangePerson(ctx, by, f.by.Person.Email, team.Change{Admin: new(true)}, nil)
		},
		"invite": func(by people.Actor) error {
			return f.Invite(ctx, by, people.Invitation{Email: "new@example.com", ExpiresAt: time.Now()}, secret.Ref{ID: secret.NewID(), Hash: []byte{1}})
		},
		"vend": func(by people.Actor) error {
			id := secret.NewID()
			return f.VendEndpoint(ctx, by, vend.Endpoint{ID: id, Slug: id, PersonID: by.Person.ID, CreatedAt: time.Now()}, secret.Ref{}, upstream.Choice{})
		},
		"add a webhook": func(by people.Actor) error {
			_, err := f.AddWebhook(ctx, by, webhook.Webhook{ID: secret.NewID(), PersonID: by.Person.ID, Queue: "ci"})
			return err
		},
	}
	for name, act := range acts {
		demoted, disabled := f.newAdmin(t), f.newAdmin(t)
		check(t, errors.Join(act(demoted), act(disabled)))
		check(t, f.ChangePerson(ctx, chief, demoted.Person.Email, team.Change{Admin: new(false)}, nil))
		check(t, f.ChangePerson(ctx, chief, disabled.Person.Email, team.Change{Disabled: new(true)}, nil))

		entries := f.count(`SELECT COUNT(*) FROM audit`)
		if err := act(demoted); !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s, once demoted: %v", name, err)
		}
		if err := act(disabled); !errors.Is(err, people.ErrDisabled) {
			t.Errorf("%s, once disabled: %v", name, err)
		}
		if f.count(`SELECT COUNT(*) FROM audit`) != entries {
			t.Errorf("%s: a refused act was recorded", name)
		}
	}
}

func TestPersonsWriteToAQueueChecksTheirCredentialInsideItsTransaction(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	key := people.Credential{ID: secret.NewID(), Owner: f.by.Person, Kind: people.Key}
	check(t, f.CreateCredential(ctx, f.by, key, nil))
	caller := queue.AsPerson(f.by.Person.Acting(nil, "a key", key.ID))
	todo, err := f.PushTodo(ctx, caller, f.newTodo(""))
	check(t, err)
	check(t, f.RevokeCredential(ctx, f.by, key.ID, false))

	_, push := f.PushTodo(ctx, caller, f.newTodo(""))
	_, change := f.ChangeTodo(ctx, caller, todo.ID, queue.GiveBack)
	if !errors.Is(push, live.ErrEnded) || !errors.Is(change, live.ErrEnded) {
		t.Errorf("the push gave %v, and the change %v", push, change)
	}
}

func TestSignOnThatIsUnderWayOutlastsNoUnlinking(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	const issuer = "https://issuer.example"
	start := func(a people.Account) (people.Actor, error) {
		by := people.Actor{Person: a.Person, SessionID: secret.NewID()}
		return by, f.StartSession(ctx, a, secret.Ref{ID: by.SessionID, Hash: []byte{1}}, time.Now().Add(time.Hour), nil, people.Origin{})
	}
	check(t, f.LinkSignOn(ctx, f.by, issuer, "intruder"))
	linked, err := f.PersonBySubject(ctx, issuer, "intruder")
	check(t, err)
	intruder, err := start(linked)
	check(t, errors.Join(err, f.LinkSignOn(ctx, intruder, issuer, "intruder")))

	check(t, f.UnlinkSignOn(ctx, f.by, linked))
	if _, err := start(linked); !errors.Is(err, people.ErrSignIn) {
		t.Errorf("signing on gave %v", err)
	}
	_, push := f.PushTodo(ctx, queue.AsPerson(intruder), f.newTodo(""))
	for name, err := range map[string]error{
		"linking again": f.LinkSignOn(ctx, intruder, issuer, "intruder"), "unlinking": f.UnlinkSignOn(ctx, intruder, linked), "pushing": push,
	} {
		if !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
