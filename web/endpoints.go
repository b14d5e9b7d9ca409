package web

import (
	"errors"
	"net/http"

	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/queue"
	"switchboard/vend"
	"switchboard/web/view"
)

// clientsOnCard is how many connected clients the list shows for each endpoint. Its own page has all.
const clientsOnCard = 5

// Endpoints lists the person's endpoints, or everyone's to an admin.
func (c *Console) Endpoints(v *Visit) error {
	page, err := v.page()
	if err != nil {
		return err
	}
	endpoints, err := c.Vend.Endpoints(v.ctx(), v.by(), vend.Filter{Search: v.query("q")}, page)
	if err != nil {
		return err
	}
	cards := paging.Page[view.Card]{Next: endpoints.Next}
	for i, usage := range vend.UsageOf(v.ctx(), c.Servers, endpoints.Items...) {
		card, err := c.card(v, endpoints.Items[i], usage, paging.Request{Before: paging.First.Before, Limit: clientsOnCard})
		if err != nil {
			return err
		}
		cards.Items = append(cards.Items, card)
	}
	ended, err := c.Vend.LastEnded(v.ctx(), v.by())
	if err != nil {
		return err
	}
	todos, err := c.Queue.List(v.ctx(), v.caller(), queue.Filter{}, paging.Request{Before: paging.First.Before, Limit: 1})
	if err != nil {
		return err
	}
	return v.show(view.EndpointsPage(cards, ended, len(todos.Items) > 0))
}

func (c *Console) card(v *Visit, e vend.Endpoint, usage live.Usage, page paging.Request) (view.Card, error) {
	grants, err := c.Vend.Grants(v.ctx(), v.by(), e, page)
	if err != nil {
		return view.Card{}, err
	}
	drifted, err := c.Vend.Drifted(v.ctx(), e)
	return view.Card{Endpoint: e, Streams: usage.Streams, Activity: usage.Activity[:], Grants: grants, Drifted: drifted}, err
}

// Endpoint shows one endpoint, with how to connect each client to it.
func (c *Console) Endpoint(v *Visit) error {
	page, err := v.page()
	if err != nil {
		return err
	}
	e, err := c.Vend.Endpoint(v.ctx(), v.by(), v.r.PathValue("slug"))
	if errors.Is(err, vend.ErrNoEndpoint) {
		if end, err := c.Vend.EndOf(v.ctx(), v.by(), v.r.PathValue("slug")); err == nil {
			return v.draw(http.StatusNotFound, view.NoEndpointPage(end, view.WayBack{}))
		}
	}
	if err != nil {
		return err
	}
	card, err := c.card(v, e, vend.UsageOf(v.ctx(), c.Servers, e)[0], page)
	if err != nil {
		return err
	}
	return v.show(view.EndpointPage(card))
}

// Revoke ends an endpoint.
func (c *Console) Revoke(v *Visit) error {
	slug := v.r.PathValue("slug")
	if err := c.Vend.Revoke(v.ctx(), v.by(), slug); err != nil {
		return err
	}
	return v.done(view.Endpoints, view.Flash{Notice: "revoked · its key, tokens and streams are gone"})
}

// RotateKey replaces an endpoint's key, and shows the new one once.
func (c *Console) RotateKey(v *Visit) error {
	e, key, err := c.Vend.RotateKey(v.ctx(), v.by(), v.r.PathValue("slug"))
	if err != nil {
		return err
	}
	return v.done(view.Endpoint(e.Slug), view.Flash{Notice: "key rotated · the old one no longer works", Secret: key})
}

// Disconnect ends one client's grant.
func (c *Console) Disconnect(v *Visit) error {
	if err := c.Vend.Disconnect(v.ctx(), v.by(), v.r.PathValue("id")); err != nil {
		return err
	}
	return v.done(view.Endpoints, view.Flash{Notice: "disconnected · it needs your consent to come back"})
}
