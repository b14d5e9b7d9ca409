// Package upstream holds the rules for the outside servers whose tools an endpoint can carry:
// how one is configured, who may vend which of its tools, and what is pinned when they do.
package upstream

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// Record is an upstream as it is stored.
type Record struct {
	ID       string
	Name     string
	Sealed   string // its spec; empty if that is in the upstreams file
	SpecID   string // changes with the spec; sessions and calls hang off it
	Revision string // changes with the spec or the policy
	Policy   Policy
	Verified Verified
}

// Upstream is an outside MCP server or HTTP API that an admin has configured.
type Upstream struct {
	Record
	Spec
}

// FromFile reports whether its spec is the upstreams file's.
func (u Upstream) FromFile() bool { return u.Sealed == "" }

// ErrNoUpstream answers for an upstream that is missing, and for one that the person may not use.
var ErrNoUpstream = fault.New(fault.NotFound, "no such upstream")

// Store is what these rules need from the database.
type Store interface {
	Upstreams(ctx context.Context) ([]Record, error)
	Upstream(ctx context.Context, name string) (Record, error)
	// AdoptUpstream returns the record of the name, which it adds if there is none.
	AdoptUpstream(ctx context.Context, name string) (Record, error)
	ChangeUpstream(ctx context.Context, by people.Actor, c Change) error
	PinMetadata(ctx context.Context, u Record) error
	// Lent names the upstreams that templates give the person tools of.
	Lent(ctx context.Context, p people.Person) ([]string, error)
	PersonByEmail(ctx context.Context, email string) (people.Account, error)
}

// Service applies the rules.
type Service struct {
	store  Store
	out    *egress.Guard
	sealer secret.Sealer
	file   map[string]Spec // written only before the server starts
}

// NewService returns the rules on a store.
func NewService(store Store, out *egress.Guard, key secret.MasterKey) *Service {
	return &Service{store: store, out: out, sealer: key.Sealer("upstream spec"), file: map[string]Spec{}}
}

// open returns ErrNoUpstream for the record of an entry that has left the file. The record is
// kept, so that a start without the file costs no policy, credential or endpoint.
func (s *Service) open(r Record) (Upstream, error) {
	u := Upstream{Record: r}
	if u.FromFile() {
		var listed bool
		if u.Spec, listed = s.file[r.Name]; !listed {
			return u, ErrNoUpstream
		}
		return u, nil
	}
	var err error
	u.Spec, err = secret.OpenJSON[Spec](s.sealer, r.Sealed, r.Name)
	return u, err
}

// Named returns an upstream, whoever may use it.
func (s *Service) Named(ctx context.Context, name string) (Upstream, error) {
	r, err := s.store.Upstream(ctx, text.Fold(name))
	if err != nil {
		return Upstream{}, err
	}
	return s.open(r)
}

// Get returns an upstream that the person may vend.
func (s *Service) Get(ctx context.Context, p people.Person, name string) (Upstream, error) {
	u, err := s.Named(ctx, name)
	if err == nil && !u.Allows(p) {
		return Upstream{}, ErrNoUpstream
	}
	return u, err
}

// Usable lists the upstreams that the person may vend, by name.
func (s *Service) Usable(ctx context.Context, p people.Person) ([]Upstream, error) {
	return s.list(ctx, p, nil)
}

// Known is Usable, with those that the person reaches only through a template. They can connect
// these, and not vend them.
func (s *Service) Known(ctx context.Context, p people.Person) ([]Upstream, error) {
	lent, err := s.store.Lent(ctx, p)
	if err != nil {
		return nil, err
	}
	return s.list(ctx, p, lent)
}

// GetKnown returns one of those that Known lists.
func (s *Service) GetKnown(ctx context.Context, p people.Person, name string) (Upstream, error) {
	u, err := s.Named(ctx, name)
	if err != nil || u.Allows(p) {
		return u, err
	}
	if lent, err := s.store.Lent(ctx, p); err != nil || !slices.Contains(lent, u.Name) {
		return Upstream{}, cmp.Or(err, error(ErrNoUpstream))
	}
	return u, nil
}

func (s *Service) list(ctx context.Context, p people.Person, lent []string) (list []Upstream, _ error) {
	records, err := s.store.Upstreams(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		if u, err := s.open(r); err == nil && (u.Allows(p) || slices.Contains(lent, u.Name)) {
			list = append(list, u)
		} else if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	slices.SortFunc(list, func(a, b Upstream) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}
