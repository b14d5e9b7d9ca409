// Package client holds the rules for OAuth clients: how they come to be known, and where their
// codes may be sent.
package client

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/text"
)

// Kind is how a client came to be known, and so how far its name can be believed.
type Kind string

// The kinds.
const (
	SelfRegistered Kind = "self-registered"
	Document       Kind = "document" // its id is the URL of its metadata
	PreRegistered  Kind = "pre-registered"
	BuiltIn        Kind = "built-in" // our own command line
)

// CLI is the id of the built-in client.
const CLI = "switchboard-cli"

// Client is an OAuth client.
type Client struct {
	ID           string
	Position     string // orders the list of clients
	Kind         Kind
	Name         string
	Redirects    []string
	SecretHash   []byte // nil for a public client
	RegisteredBy string // an address, or an admin
	CreatedAt    time.Time
	FreshUntil   time.Time // when a document should be fetched again
	LastUsedAt   time.Time
	BlockedAt    time.Time
}

// The ways in which a client can be unusable.
var (
	ErrUnknown = fault.New(fault.NotFound, "this server does not know that client; remove the connection in the app and add it again")
	ErrBlocked = fault.New(fault.Forbidden, "an admin of this server has blocked that client")
)

// Vouched reports whether the client's name and redirects come from this server's own people.
func (c Client) Vouched() bool { return c.Kind == PreRegistered || c.Kind == BuiltIn }

// Host is the verified identity of a client with a metadata document, and empty for others.
func (c Client) Host() string {
	if u, err := url.Parse(c.ID); err == nil && c.Kind == Document {
		return strings.ToLower(u.Host)
	}
	return ""
}

func (c Client) redirects() []Redirect {
	var parsed []Redirect
	for _, raw := range c.Redirects {
		if r, err := ParseRedirect(raw); err == nil { // the policy may have tightened since
			parsed = append(parsed, r)
		}
	}
	return parsed
}

// LoopbackOnly reports whether any program on the person's machine could pose as this client.
func (c Client) LoopbackOnly() bool {
	return !slices.ContainsFunc(c.redirects(), func(r Redirect) bool { return r.Place != Loopback })
}

// Store is what these rules need from the database.
type Store interface {
	Client(ctx context.Context, id string) (Client, error)
	Clients(ctx context.Context, search string, page paging.Request) (paging.Page[Client], error)
	SaveClient(ctx context.Context, c Client) error
	// PinClient is SaveClient for one that is never purged.
	PinClient(ctx context.Context, c Client) error
	BlockClient(ctx context.Context, by people.Actor, id string, blocked bool) error
}

// Policy is the operator's choice of which clients may come.
type Policy struct {
	Registration  bool
	Documents     bool
	RedirectHosts []string // empty: any
	DocumentURLs  []string // empty: any
}

// Service applies the rules.
type Service struct {
	Policy Policy

	store     Store
	documents *documents
}

// NewService returns the rules on a store. Metadata documents are fetched with the HTTP client.
func NewService(policy Policy, store Store, fetcher *http.Client) *Service {
	return &Service{Policy: policy, store: store, documents: newDocuments(fetcher)}
}

// Known returns a client that may use the token endpoint. It never fetches.
func (s *Service) Known(ctx context.Context, id string) (Client, error) {
	c, err := s.store.Client(ctx, id)
	if err == nil && !c.BlockedAt.IsZero() {
		return Client{}, ErrBlocked
	}
	return c, err
}

// Redirect returns where the answer to an authorization request may go. The request may leave
// the URI out when the client has only one.
func (s *Service) Redirect(c Client, raw string) (Redirect, error) {
	if raw == "" && len(c.Redirects) == 1 {
		raw = c.Redirects[0]
	} else if raw == "" {
		return Redirect{}, fault.Field("redirect_uri", "is missing, and the client has several")
	}
	asked, err := ParseRedirect(raw)
	switch {
	case err != nil:
		return Redirect{}, fault.Field("redirect_uri", "%v", err)
	case !slices.ContainsFunc(c.redirects(), func(r Redirect) bool { return r.Matches(asked) }):
		return Redirect{}, fault.Field("redirect_uri", "is not one that this client registered; remove the connection in the app and add it again")
	case !c.Vouched() && !s.Policy.allows(asked):
		return Redirect{}, notListed(asked)
	}
	return asked, nil
}

func (p Policy) allows(r Redirect) bool {
	return len(p.RedirectHosts) == 0 || slices.ContainsFunc(p.RedirectHosts, func(host string) bool { return listEntry(host) == listEntry(r.raw) })
}

func notListed(r Redirect) error {
	return fault.Field(RedirectsField, "this server does not send codes to %s; its operator can add %s to --allow-redirect-hosts",
		text.Clip(r.Destination(), 100), text.Clip(listEntry(r.raw), 100))
}

// List returns clients to an admin, newest first.
func (s *Service) List(ctx context.Context, by people.Actor, search string, page paging.Request) (paging.Page[Client], error) {
	if err := by.Require(people.Admin); err != nil {
		return paging.Page[Client]{}, err
	}
	return s.store.Clients(ctx, text.Fold(search), page)
}

// Block ends all of a client's grants at once and refuses it from then on, or lifts the block.
// Lifting it brings no grant back.
func (s *Service) Block(ctx context.Context, by people.Actor, id string, blocked bool) error {
	if err := by.Require(people.Admin); err != nil {
		return err
	}
	return s.store.BlockClient(ctx, by, id, blocked)
}
