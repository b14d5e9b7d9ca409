package vend

import (
	"context"
	"slices"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// Request is a new endpoint as a person typed it. Its JSON is stored when an endpoint ends.
type Request struct {
	Name   string   `json:"name"`
	Queues []string `json:"queues,omitempty"`
	Verbs  []string `json:"verbs,omitempty"`
	upstream.Selection
	TTL string `json:"ttl"`
	Key bool   `json:"key"`
	// Reviewed is the digest of the tools that the person was shown, if they were shown any.
	Reviewed string `json:"-"`
}

// Plan is a valid Request.
type Plan struct {
	Name     string
	Scope    Scope
	Tools    upstream.Choice
	Lifetime time.Duration // zero: until revoked
	Key      bool
}

// Draft checks all of the request that needs no upstream's answer. toolsFollow lets it do without queues.
func (r Request) Draft(toolsFollow bool) (p Plan, err error) {
	p.Key = r.Key
	if p.Name, err = text.Name("name", text.Hyphenate(r.Name)); err != nil {
		return p, err
	}
	if !toolsFollow || !text.Blank(r.Queues, r.Verbs) {
		if p.Scope, err = ParseScope(r.Queues, r.Verbs); err != nil {
			return p, err
		}
	}
	p.Lifetime, err = text.ParseLifetime("ttl", r.TTL)
	return p, err
}

// ToHandOut is Scope.ToHandOut before any upstream is asked, for as much of the request as is valid.
func (r Request) ToHandOut() []people.Scope {
	verbs, _ := parseVerbs(r.Verbs)
	return toHandOut(verbs, !r.Empty())
}

// Plan checks the request, asks the upstreams for the tools in it, and changes nothing.
func (s *Service) Plan(ctx context.Context, by people.Actor, r Request) (Plan, error) {
	p, err := r.Draft(!r.Empty())
	if err == nil {
		err = by.Require(r.ToHandOut()...)
	}
	if err != nil {
		return p, err
	}
	return s.withTools(ctx, by.Person, p, r)
}

func (s *Service) withTools(ctx context.Context, owner people.Person, p Plan, r Request) (_ Plan, err error) {
	if r.Empty() {
		return p, nil
	}
	if p.Tools, err = s.catalog.Choose(ctx, owner, r.Selection); err != nil {
		return p, err
	}
	p.Scope.Upstreams = p.Tools.Scopes
	for i, u := range p.Tools.Upstreams {
		if f := u.Permits(upstream.Use{Owner: owner, Scope: p.Tools.Scopes[i], Lifetime: p.Lifetime}); f != nil {
			return p, f
		}
	}
	for _, pin := range p.Tools.Pins {
		if slices.Contains(p.Scope.QueueTools(), pin.Name) {
			return p, fault.Field("tools", "%s of %s has the name of one of the queue's tools; vend it without that verb", pin.Tool.Name, pin.Upstream)
		}
	}
	if r.Reviewed != "" && r.Reviewed != p.Tools.Digest() {
		return p, fault.New(fault.Conflict, "an upstream has changed these tools since you reviewed them; look at them again").On("tools")
	}
	return p, nil
}
