package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// ErrChanged refuses an act that was decided on an upstream as it no longer is.
var ErrChanged = fault.New(fault.Conflict, "the upstream was changed just now; look at it again, and repeat this")

// Change is one edit of an upstream. It commits together with the revocation of every endpoint that exceeds it.
type Change struct {
	From    Record // its Revision is empty if there was none
	To      Upstream
	Kind    audit.Kind
	Detail  string
	Confirm string // what the admin was shown, or ConfirmAll
}

// ConfirmAll agrees beforehand to whatever a change revokes.
const ConfirmAll = "all"

// Excess is an endpoint that a change would revoke.
type Excess struct {
	Slug  string `json:"slug"`
	Owner string `json:"owner"`
	Why   string `json:"why"`
}

// ExcessError refuses a change until the admin has seen what it revokes.
type ExcessError struct {
	Endpoints []Excess
	People    []string // who lose the upstream, and so their own credential for it
	Confirm   string   // repeating the change with this goes ahead, if the list is still the same
}

func (e *ExcessError) Error() string { return e.Unwrap().Error() }

// Unwrap gives the refusal as a fault.
func (e *ExcessError) Unwrap() error {
	return fault.New(fault.Conflict, "this %s, so it needs confirming", e.Summary())
}

// Summary says how much the change takes away.
func (e *ExcessError) Summary() string {
	var parts []string
	if len(e.Endpoints) > 0 {
		parts = append(parts, "revokes "+text.Count(len(e.Endpoints), "endpoint"))
	}
	if len(e.People) > 0 {
		parts = append(parts, "disconnects "+text.Count(len(e.People), "account"))
	}
	return strings.Join(parts, " and ")
}

// Judge says why the change ends an endpoint, or "" if it does not.
func (c Change) Judge(use Use) string {
	switch c.Kind {
	case audit.UpstreamRemoved:
		return "the upstream " + c.To.Name + " is removed"
	case audit.UpstreamAdded:
		return "another upstream takes the name " + c.To.Name
	}
	if err := c.To.Permits(use); err != nil {
		return err.Message
	}
	return ""
}

// Confirmed returns an ExcessError unless the admin has agreed to exactly these losses.
func (c Change) Confirmed(excess []Excess, disconnected []string) error {
	losses := slices.Clone(disconnected)
	for _, e := range excess {
		losses = append(losses, e.Slug)
	}
	if shown := digest(slices.Sorted(slices.Values(losses))...); len(losses) > 0 && c.Confirm != ConfirmAll && c.Confirm != shown {
		return &ExcessError{excess, disconnected, shown}
	}
	return nil
}

func (s *Service) apply(ctx context.Context, by people.Actor, c Change) (Upstream, error) {
	c.To.Revision = secret.NewID()
	return c.To, s.store.ChangeUpstream(ctx, by, c)
}

// Administer returns an upstream to an admin.
func (s *Service) Administer(ctx context.Context, by people.Actor, name string) (Upstream, error) {
	if err := by.Require(people.Admin); err != nil {
		return Upstream{}, err
	}
	return s.Named(ctx, name)
}

// RequireUnchanged refuses an edit that was made on an earlier revision, which would undo the later one unseen.
func (s *Service) RequireUnchanged(ctx context.Context, by people.Actor, name, revision string) error {
	u, err := s.Administer(ctx, by, name)
	if err == nil && u.Revision != revision {
		return ErrChanged
	}
	return err
}

var errInFile = fault.New(fault.Conflict, "this upstream is in the upstreams file; change it there, and restart the server")

// Add is Put for a name that must be free.
func (s *Service) Add(ctx context.Context, by people.Actor, name string, spec Spec, confirm string) (Upstream, error) {
	return s.put(ctx, by, name, spec, confirm, false)
}

// Put adds a remote upstream, or replaces its spec. An MCP server's OAuth metadata must agree with the spec first.
func (s *Service) Put(ctx context.Context, by people.Actor, name string, spec Spec, confirm string) (Upstream, error) {
	return s.put(ctx, by, name, spec, confirm, true)
}

func (s *Service) put(ctx context.Context, by people.Actor, name string, spec Spec, confirm string, replace bool) (Upstream, error) {
	old, err := s.Administer(ctx, by, name)
	c := Change{From: old.Record, To: old, Kind: audit.UpstreamChanged, Confirm: confirm}
	switch {
	case errors.Is(err, ErrNoUpstream):
		c.Kind, c.To = audit.UpstreamAdded, Upstream{Record: Record{ID: secret.NewID()}}
	case err != nil:
		return old, err
	case !replace:
		return old, fault.Field("name", "there is an upstream of that name already")
	case old.FromFile():
		return old, errInFile
	}
	if spec.Command != "" {
		return old, fault.Field("command", "only the upstreams file can start a program, so that an admin's account is no shell on this machine")
	}
	if c.To.Name, err = text.Name("name", name); err != nil {
		return old, err
	}
	if c.To.Spec, err = spec.normal(s.out); err != nil {
		return old, err
	}
	if err := c.To.unmask(old.Spec); err != nil {
		return old, err
	}
	if c.To.Verified = (Verified{}); c.To.Discovers() {
		found, err := s.discover(ctx, c.To)
		if c.To.Verified = found.Verified; err != nil {
			return old, err
		}
	}
	c.To.Sealed, c.To.SpecID = secret.SealJSON(s.sealer, c.To.Spec, c.To.Name), secret.NewID()
	c.Detail = fmt.Sprintf("%s at %s, credential %s", c.To.Name, c.To.Host(), c.To.Credential())
	return s.apply(ctx, by, c)
}

// Remove deletes an upstream, with everyone's credentials for it and every endpoint that has one of its tools.
func (s *Service) Remove(ctx context.Context, by people.Actor, name, confirm string) error {
	u, err := s.Administer(ctx, by, name)
	if leftFile := errors.Is(err, ErrNoUpstream) && u.ID != ""; err != nil && !leftFile {
		return err
	} else if !leftFile && u.FromFile() {
		return errInFile
	}
	_, err = s.apply(ctx, by, Change{From: u.Record, To: u, Kind: audit.UpstreamRemoved, Detail: u.Name, Confirm: confirm})
	return err
}

// SetPolicy replaces who may vend an upstream, and its caps.
func (s *Service) SetPolicy(ctx context.Context, by people.Actor, name string, req PolicyRequest, confirm string) (Upstream, error) {
	u, err := s.Administer(ctx, by, name)
	if err != nil {
		return u, err
	}
	c := Change{From: u.Record, To: u, Kind: audit.UpstreamChanged, Confirm: confirm}
	if c.To.Policy, err = s.parsePolicy(ctx, u.Name, req); err != nil {
		return u, err
	}
	c.Detail = u.Name + ": " + strings.Join(c.To.Rules(), "; ")
	return s.apply(ctx, by, c)
}
