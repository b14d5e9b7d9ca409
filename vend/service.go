// Package vend holds the rules for endpoints and grants: what a scope means, how long it lasts,
// which credentials reach it, and how it is taken back.
package vend

import (
	"context"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/gate"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
)

// EndpointStore keeps endpoints. A method that takes an actor finds only what that actor may see.
type EndpointStore interface {
	VendEndpoint(ctx context.Context, by people.Actor, e Endpoint, key secret.Ref, tools upstream.Choice) error
	Endpoint(ctx context.Context, by people.Actor, slug string) (Endpoint, error)
	Endpoints(ctx context.Context, by people.Actor, f Filter, page paging.Request) (paging.Page[Endpoint], error)
	Pins(ctx context.Context, endpointID string) ([]upstream.Pin, error)
	// Drifted returns the pins that differ from their tools, without their definitions.
	Drifted(ctx context.Context, endpointID string) ([]upstream.Pin, error)
	EndOf(ctx context.Context, personID, slug string) (End, error)
	LastEnded(ctx context.Context, personID string, since time.Time, limit int) ([]End, error)
	RotateKey(ctx context.Context, by people.Actor, slug string, key secret.Ref) error
	RevokeEndpoint(ctx context.Context, by people.Actor, slug string) error
	RevokeCredential(ctx context.Context, by people.Actor, id string, keepEndpoints bool) error
}

// GrantStore keeps grants, with their codes and tokens.
type GrantStore interface {
	Approve(ctx context.Context, by people.Actor, form Form, g Grant, code secret.Ref) error
	Deny(ctx context.Context, by people.Actor, form Form, clientID, slug string) error
	Grants(ctx context.Context, by people.Actor, endpointID string, page paging.Request) (paging.Page[Grant], error)
	Disconnect(ctx context.Context, by people.Actor, grantID string) error
	EndGrant(ctx context.Context, g Grant, kind audit.Kind, detail string) error

	GrantBy(ctx context.Context, kind secret.Kind, ref secret.Ref) (Grant, error)
	RedeemCode(ctx context.Context, g Grant, code secret.Ref, next Pair) error
	RotateRefresh(ctx context.Context, g Grant, refresh secret.Ref, next Pair, grace Grace) error
}

// AccessStore finds what a presented credential reaches, and records how it fared.
type AccessStore interface {
	AccessByKey(ctx context.Context, key secret.Ref) (Access, error)
	AccessByToken(ctx context.Context, token secret.Ref) (Access, error)
	TouchAccess(ctx context.Context, a Access) error
	NoteRefusal(ctx context.Context, grantID string, e audit.Entry) error
}

// Store is what these rules need from the database. A method that takes access away returns only
// once the reaper has stopped the work that depended on it.
type Store interface {
	EndpointStore
	TemplateStore
	GrantStore
	AccessStore
}

// Catalog resolves the upstream tools that a person asks for.
type Catalog interface {
	Choose(ctx context.Context, p people.Person, sel upstream.Selection) (upstream.Choice, error)
}

// Service applies the rules.
type Service struct {
	store     Store
	upstreams *upstream.Service
	catalog   Catalog
	notes     *gate.Limiter // keeps a client from causing a write with each refusal
}

// NewService returns the rules on a store.
func NewService(store Store, upstreams *upstream.Service, catalog Catalog) *Service {
	return &Service{store: store, upstreams: upstreams, catalog: catalog, notes: gate.NewLimiter(0.5, "notes")}
}
