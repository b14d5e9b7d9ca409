package vend

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// Endpoint is one person's grant of a scope, at /mcp/{slug}.
type Endpoint struct {
	ID         string
	Slug       string
	Name       string
	PersonID   string
	OwnerEmail string
	Scope      Scope
	CreatedAt  time.Time
	ExpiresAt  time.Time // zero: until revoked
	KeyID      string    // empty: OAuth only
	KeyRevoked bool      // with the API credential that rotated it; rotating again makes a new one
	KeyUsedAt  time.Time
	// The API credential that vended it, by id and in words. Both are empty for the console.
	VendedBy, VendedVia string
	// The template that vended it, and that template's revision then. Both are empty for any other.
	Template, Revision string
	// Why and when the server last ended a grant here. The grant is gone, and its owner must still learn it.
	CutOff   string
	CutOffAt time.Time
}

// Caller is the endpoint as the queue knows it.
func (e Endpoint) Caller() queue.Caller {
	return queue.Caller{PersonID: e.PersonID, EndpointID: e.ID, Name: e.Slug, Queues: e.Scope.Queues, Blind: !e.Scope.Allows(Read)}
}

// Mount is the last part of its one URL.
func (e Endpoint) Mount() string { return cmp.Or(e.Template, e.Slug) }

// WarnAt is when its expiry is announced: with a tenth of its lifetime left, and at most a day.
func (e Endpoint) WarnAt() time.Time { return e.ExpiresAt.Add(-min(e.Lifetime()/10, text.Day)) }

// A slug's suffix starts with a digit, so that a template's name can end in any word.
var slugSuffix = regexp.MustCompile(`-[0-9][0-9a-v]{7}$`)

// IsSlug reports whether a name has the form of a slug. No template's has.
func IsSlug(name string) bool { return slugSuffix.MatchString(name) }

func newEndpoint(by people.Actor, name string, scope Scope, lifetime time.Duration) Endpoint {
	now := time.Now()
	return Endpoint{
		ID: secret.NewID(), Slug: name + "-" + strconv.Itoa(rand.IntN(10)) + secret.Random(7), Name: name,
		PersonID: by.Person.ID, OwnerEmail: by.Person.Email, Scope: scope, CreatedAt: now.Truncate(time.Millisecond), ExpiresAt: live.Expiry(now, lifetime),
		VendedBy: by.CredentialID, VendedVia: by.Via,
	}
}

// Lifetime is how long it was vended for, or zero for until revoked.
func (e Endpoint) Lifetime() time.Duration { return max(0, e.ExpiresAt.Sub(e.CreatedAt)) }

var (
	// ErrNoEndpoint answers for an endpoint that is missing, ended or someone else's alike.
	ErrNoEndpoint = fault.New(fault.NotFound, "no such endpoint")
	// ErrSlugTaken is the store's answer to a slug that any endpoint has ever had.
	ErrSlugTaken = errors.New("the slug is taken")
)

// Vend creates an endpoint of the actor's. It returns the key, if one was asked for, for the only time.
func (s *Service) Vend(ctx context.Context, by people.Actor, r Request) (e Endpoint, key string, err error) {
	plan, err := s.Plan(ctx, by, r)
	if err != nil {
		return e, "", err
	}
	var ref secret.Ref
	if plan.Key {
		key, ref = secret.EndpointKey.New(secret.NewID())
	}
	for err = ErrSlugTaken; errors.Is(err, ErrSlugTaken); {
		e = newEndpoint(by, plan.Name, plan.Scope, plan.Lifetime)
		e.KeyID = ref.ID
		err = s.store.VendEndpoint(ctx, by, e, ref, plan.Tools)
	}
	if err != nil {
		return Endpoint{}, "", err
	}
	return e, key, nil
}

// Endpoint returns a live endpoint: the actor's own or, for an admin, anyone's.
func (s *Service) Endpoint(ctx context.Context, by people.Actor, slug string) (Endpoint, error) {
	return s.store.Endpoint(ctx, by, text.Fold(slug))
}

// OwnEndpoint returns a live endpoint of the actor's own. An admin may end other people's
// access, but never gain it.
func (s *Service) OwnEndpoint(ctx context.Context, by people.Actor, slug string) (Endpoint, error) {
	e, err := s.Endpoint(ctx, by, slug)
	if err == nil && e.PersonID != by.Person.ID {
		return Endpoint{}, ErrNoEndpoint
	}
	return e, err
}

// Pins returns an endpoint's upstream tools, as they were when it was vended.
func (s *Service) Pins(ctx context.Context, e Endpoint) ([]upstream.Pin, error) {
	if len(e.Scope.Upstreams) == 0 {
		return nil, nil
	}
	return s.store.Pins(ctx, e.ID)
}

// Drifted returns those of an endpoint's pins that its upstreams no longer match.
func (s *Service) Drifted(ctx context.Context, e Endpoint) ([]upstream.Pin, error) {
	if len(e.Scope.Upstreams) == 0 {
		return nil, nil
	}
	return s.store.Drifted(ctx, e.ID)
}

// Filter narrows a list of endpoints.
type Filter struct {
	OwnOnly  bool   // even for an admin
	Search   string // part of the slug
	VendedBy string // the id of an API credential that vended it, or rotated its key
}

// Endpoints lists live endpoints, newest first.
func (s *Service) Endpoints(ctx context.Context, by people.Actor, f Filter, page paging.Request) (paging.Page[Endpoint], error) {
	f.Search = text.Hyphenate(f.Search)
	return s.store.Endpoints(ctx, by, f, page)
}

// RotateKey gives the endpoint a new key, and ends the old one with all its live work. An
// endpoint that was vended for OAuth only stays so.
func (s *Service) RotateKey(ctx context.Context, by people.Actor, slug string) (Endpoint, string, error) {
	e, err := s.OwnEndpoint(ctx, by, slug)
	if err != nil {
		return e, "", err
	}
	if err := by.Require(e.Scope.ToHandOut()...); err != nil {
		return e, "", err
	}
	if e.KeyID == "" {
		return e, "", fault.New(fault.Conflict, "this endpoint is for OAuth only; vend another to get a key")
	}
	key, ref := secret.EndpointKey.New(secret.NewID())
	e.KeyID, e.KeyRevoked, e.KeyUsedAt = ref.ID, false, time.Time{}
	return e, key, s.store.RotateKey(ctx, by, e.Slug, ref)
}

// Revoke deletes the endpoint and everything that can reach it, and gives its leased todos back.
func (s *Service) Revoke(ctx context.Context, by people.Actor, slug string) error {
	return s.store.RevokeEndpoint(ctx, by, text.Fold(slug))
}

var errNoSuchKey = fault.New(fault.NotFound, "that key opens no endpoint that you can revoke; it may be rotated or revoked already")

// RevokeByKey revokes the endpoint that a leaked key opens, and returns its slug.
func (s *Service) RevokeByKey(ctx context.Context, by people.Actor, key string) (string, error) {
	ref, ok := secret.EndpointKey.Parse(strings.TrimSpace(key))
	if !ok {
		return "", fault.Field("key", "is not a whole endpoint key, which starts with %s", secret.EndpointKey)
	}
	a, err := s.store.AccessByKey(ctx, ref)
	if err == nil {
		err = s.Revoke(ctx, by, a.Endpoint.Slug)
	}
	if errors.Is(err, live.ErrEnded) || errors.Is(err, ErrNoEndpoint) {
		return "", errNoSuchKey
	}
	return a.Endpoint.Slug, err
}
