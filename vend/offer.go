package vend

import (
	"context"
	"errors"
	"slices"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// Offer is what a person would consent to at a mount's URL: an endpoint that they have, or one
// that a template would vend them.
type Offer struct {
	Endpoint
	Fresh bool // approving vends it
	Tools upstream.Choice
}

// Offer returns ErrNoEndpoint for a template that the person may not use, as for anything else that is not theirs.
func (s *Service) Offer(ctx context.Context, by people.Actor, mount string) (Offer, error) {
	if mount = text.Fold(mount); IsSlug(mount) {
		e, err := s.OwnEndpoint(ctx, by, mount)
		if err == nil && e.Mount() != mount {
			err = ErrNoEndpoint
		}
		return Offer{Endpoint: e}, err
	}
	if e, err := s.store.FromTemplate(ctx, by.Person.ID, mount); !errors.Is(err, ErrNoEndpoint) {
		return Offer{Endpoint: e}, err
	}
	t, err := s.store.Template(ctx, mount)
	if errors.Is(err, ErrNoTemplate) || (err == nil && !t.People.Has(by.Person)) {
		return Offer{}, ErrNoEndpoint
	} else if err != nil {
		return Offer{}, err
	}
	o := Offer{Endpoint: newEndpoint(by, t.Name, t.Scope, t.Lifetime), Fresh: true, Tools: upstream.Choice{Scopes: t.Scope.Upstreams, Pins: t.Pins}}
	o.Template, o.Revision = t.Name, t.Revision
	o.Tools.Upstreams, err = s.Lendable(ctx, t)
	return o, err
}

// Lendable returns a template's upstreams, or a Conflict if one of them no longer allows it.
func (s *Service) Lendable(ctx context.Context, t Template) (upstreams []upstream.Upstream, _ error) {
	for _, on := range t.Scope.Upstreams {
		u, err := s.upstreams.Named(ctx, on.Upstream)
		refusal := fault.New(fault.Conflict, "the upstream %s is gone", on.Upstream)
		switch {
		case err == nil && slices.Contains(t.Lends, u.ID):
			refusal = u.Permits(upstream.Use{Scope: on, Lifetime: t.Lifetime, Lent: true})
		case err == nil:
			refusal = fault.New(fault.Conflict, "the upstream %s is not the one that it was made for", u.Name)
		case !errors.Is(err, upstream.ErrNoUpstream):
			return nil, err
		}
		if refusal != nil {
			return nil, fault.New(fault.Conflict, "the template %s cannot vend until an admin edits it: %s", t.Name, refusal.Message)
		}
		upstreams = append(upstreams, u)
	}
	return upstreams, nil
}

// Offers lists what a person can pick from when a client names no URL. Their templates are on the first page.
func (s *Service) Offers(ctx context.Context, by people.Actor, page paging.Request) (offers paging.Page[Offer], _ error) {
	own, err := s.Endpoints(ctx, by, Filter{OwnOnly: true}, page)
	if err != nil {
		return offers, err
	}
	offers = paging.Page[Offer]{Items: paging.Map(own, func(e Endpoint) Offer { return Offer{Endpoint: e} }), Next: own.Next}
	if page.Before != paging.First.Before {
		return offers, nil
	}
	templates, err := s.Templates(ctx, by)
	for _, t := range slices.Backward(templates) {
		if o, err := s.Offer(ctx, by, t.Name); fault.IsOutage(err) {
			return offers, err
		} else if err == nil && o.Fresh {
			offers.Items = slices.Insert(offers.Items, 0, o)
		}
	}
	return offers, err
}
