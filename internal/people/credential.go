package people

import (
	"context"
	"strconv"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/secret"
)

// CredentialKind is one of the three lanes into the operator API.
type CredentialKind string

// The kinds.
const (
	Key      CredentialKind = "API key"
	Login    CredentialKind = "login"    // a grant, with our own OAuth tokens
	Identity CredentialKind = "identity" // a subject of a trusted issuer
)

// Credential lets its holder act for a person on the operator API, within its scopes.
type Credential struct {
	ID              string
	Owner           Person
	Kind            CredentialKind
	Name            string // a key's own, a login's client, or an identity's subject
	Scopes          []Scope
	Issuer, Subject string // of an identity
	CreatedAt       time.Time
	ExpiresAt       time.Time // zero: until revoked
	LastUsedAt      time.Time
	Endpoints       int // in a list: how many it vended, or rotated the key of
}

// String names the credential in the audit trail.
func (c Credential) String() string { return string(c.Kind) + " " + strconv.Quote(c.Name) }

// ErrNoCredential answers for a credential that is missing or someone else's alike.
var ErrNoCredential = fault.New(fault.NotFound, "no such credential")

// CredentialStore keeps credentials. A lookup that finds none returns live.ErrEnded.
type CredentialStore interface {
	CreateCredential(ctx context.Context, by Actor, c Credential, hash []byte) error
	CredentialByKey(ctx context.Context, key secret.Ref) (Credential, error)
	CredentialByToken(ctx context.Context, token secret.Ref) (Credential, error)
	CredentialByIdentity(ctx context.Context, issuer, subject string) (Credential, error)
	TouchCredential(ctx context.Context, id string) error
	// Credentials takes an empty person or kind for any.
	Credentials(ctx context.Context, personID string, kind CredentialKind, page paging.Request) (paging.Page[Credential], error)
}

// Credentials lists the actor's own, newest first. An expired key stays, so that what it vended
// can still be revoked with it.
func (s *Service) Credentials(ctx context.Context, by Actor, page paging.Request) (paging.Page[Credential], error) {
	return s.store.Credentials(ctx, by.Person.ID, "", page)
}

// ActorBySecret returns who acts through an API key or an access token for the API, or live.ErrEnded.
func (s *Service) ActorBySecret(ctx context.Context, presented string) (Actor, error) {
	c, err := Credential{}, live.ErrEnded
	if ref, ok := secret.APIKey.Parse(presented); ok {
		c, err = s.store.CredentialByKey(ctx, ref)
	} else if ref, ok := secret.AccessToken.Parse(presented); ok {
		c, err = s.store.CredentialByToken(ctx, ref)
	}
	if err != nil {
		return Actor{}, err
	}
	return s.actThrough(ctx, c)
}

func (s *Service) actThrough(ctx context.Context, c Credential) (Actor, error) {
	if !live.At(time.Now(), c.ExpiresAt) {
		return Actor{}, live.ErrEnded
	}
	live.NoteUse(ctx, c.LastUsedAt, func() error { return s.store.TouchCredential(ctx, c.ID) })
	return c.Owner.Acting(c.Scopes, c.String(), c.ID), nil
}

// parseOwnScopes reads the scopes of a new credential of this person's.
func (p Person) parseOwnScopes(items []string) ([]Scope, error) {
	scopes, err := ParseScopes(items)
	switch {
	case err != nil:
		return nil, err
	case len(scopes) == 0:
		return nil, fault.Field("scopes", "choose at least one")
	case len(p.Within(scopes)) < len(scopes):
		return nil, fault.Field("scopes", "%s is not an admin, so cannot hold the scope admin", p.Email)
	}
	return scopes, nil
}
