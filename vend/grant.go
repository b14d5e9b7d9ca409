package vend

import (
	"context"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// Grant is one consent: this person let this client use this endpoint, or the operator API.
type Grant struct {
	ID         string
	PersonID   string
	ClientID   string
	ClientName string
	// ClientSecretHash is nil for a public client.
	ClientSecretHash []byte

	EndpointID        string
	Slug              string
	Template          string // that vended the endpoint
	EndpointExpiresAt time.Time
	Vends             *Offer         // set while it is being made, if its endpoint is made with it
	Scopes            []people.Scope // in place of an endpoint

	// The code is bound to these.
	Redirect      string
	Challenge     string
	CodeExpiresAt time.Time

	// How far the client got.
	ApprovedAt  time.Time
	IssuedAt    time.Time // when the code was spent
	FirstCallAt time.Time
	LastCallAt  time.Time
	Refusal     Refusal
	RefusedAt   time.Time
}

// ForAPI reports whether the grant is for the operator API.
func (g Grant) ForAPI() bool { return g.EndpointID == "" }

// Form is one showing of the consent page. It makes at most one grant, which takes its id.
type Form struct {
	ID        string
	ExpiresAt time.Time
}

var (
	// ErrFormSpent refuses a consent form that was denied, or whose code was already exchanged.
	ErrFormSpent = fault.New(fault.Conflict, "this request was already answered; if the app is not connected, start again from the app")
	// ErrNoGrant answers for a grant that is missing or someone else's alike.
	ErrNoGrant = fault.New(fault.NotFound, "no such connected client")
)

// Approve records the consent with its code. Posting the same form again replaces a code that
// is still unspent, so that a double click reaches the client with one that works.
func (s *Service) Approve(ctx context.Context, by people.Actor, form Form, g Grant, code secret.Ref) error {
	return s.store.Approve(ctx, by, form, g, code)
}

// Deny spends the form, and withdraws any unspent code that it made.
func (s *Service) Deny(ctx context.Context, by people.Actor, form Form, clientID, slug string) error {
	return s.store.Deny(ctx, by, form, clientID, slug)
}

// Grants lists the clients that are connected to an endpoint or, given the zero one, to any that
// the actor sees. The newest come first.
func (s *Service) Grants(ctx context.Context, by people.Actor, e Endpoint, page paging.Request) (paging.Page[Grant], error) {
	return s.store.Grants(ctx, by, e.ID, page)
}

// Disconnect ends one grant, with its tokens and live work. The endpoint stays.
func (s *Service) Disconnect(ctx context.Context, by people.Actor, grantID string) error {
	return s.store.Disconnect(ctx, by, text.Fold(grantID))
}

// RevokeCredential ends a way into the operator API. Whoever held it may have vended with it, so
// its endpoints, and the keys that it rotated, end with it unless the person says to keep them.
func (s *Service) RevokeCredential(ctx context.Context, by people.Actor, id string, keepEndpoints bool) error {
	return s.store.RevokeCredential(ctx, by, id, keepEndpoints)
}
