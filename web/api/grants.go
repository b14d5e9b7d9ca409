package api

import (
	"context"
	"net/http"
	"time"

	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/vend"
)

// Grant is a client that is connected to an endpoint.
type Grant struct {
	ID          string     `json:"id"`
	Endpoint    string     `json:"endpoint" doc:"A slug."`
	ClientID    string     `json:"client_id"`
	ClientName  string     `json:"client_name" doc:"As the client gave it."`
	Redirect    string     `json:"redirect_uri" doc:"Where its code was sent."`
	Stage       string     `json:"stage" doc:"How far it got, in words."`
	Advice      string     `json:"advice,omitempty" doc:"If it is stuck there: the likely cause."`
	ApprovedAt  time.Time  `json:"approved_at"`
	IssuedAt    *time.Time `json:"token_issued_at"`
	FirstCallAt *time.Time `json:"first_call_at"`
	LastCallAt  *time.Time `json:"last_call_at"`
	Refusal     string     `json:"last_refusal,omitempty"`
	RefusedAt   *time.Time `json:"last_refusal_at"`
}

func (a *api) addGrants() {
	read, write := needs(people.EndpointsRead), needs(people.EndpointsWrite)
	add(a, operation{"list-grants", http.MethodGet, "/grants", "List the clients that are connected to any endpoint", 0, read}, a.listGrants)
	add(a, operation{"list-endpoint-grants", http.MethodGet, "/endpoints/{slug}/grants", "List an endpoint's connected clients", 0, read}, a.listEndpointGrants)
	add(a, operation{"disconnect", http.MethodDelete, "/grants/{grant}", "Disconnect a client", 0, write}, a.disconnect)
}

func (a *api) listGrants(ctx context.Context, by people.Actor, in *Paged) (*reply[Page[Grant]], error) {
	return a.grantsOf(ctx, by, vend.Endpoint{}, *in)
}

type endpointGrantsIn struct {
	Paged
	Slug string `path:"slug"`
}

func (a *api) listEndpointGrants(ctx context.Context, by people.Actor, in *endpointGrantsIn) (*reply[Page[Grant]], error) {
	e, err := a.Vend.Endpoint(ctx, by, in.Slug)
	if err != nil {
		return nil, err
	}
	return a.grantsOf(ctx, by, e, in.Paged)
}

func (a *api) grantsOf(ctx context.Context, by people.Actor, e vend.Endpoint, in Paged) (*reply[Page[Grant]], error) {
	return page(in, grant, func(p paging.Request) (paging.Page[vend.Grant], error) { return a.Vend.Grants(ctx, by, e, p) })
}

type grantPath struct {
	ID string `path:"grant"`
}

func (a *api) disconnect(ctx context.Context, by people.Actor, in *grantPath) (*struct{}, error) {
	return &struct{}{}, a.Vend.Disconnect(ctx, by, in.ID)
}

func grant(g vend.Grant) Grant {
	stage, advice := g.Diagnosis(time.Now())
	return Grant{
		ID: g.ID, Endpoint: g.Slug, ClientID: g.ClientID, ClientName: g.ClientName, Redirect: g.Redirect, Stage: stage, Advice: advice,
		ApprovedAt: g.ApprovedAt.UTC(), IssuedAt: moment(g.IssuedAt), FirstCallAt: moment(g.FirstCallAt), LastCallAt: moment(g.LastCallAt),
		Refusal: string(g.Refusal), RefusedAt: moment(g.RefusedAt),
	}
}
