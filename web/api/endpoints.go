package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"switchboard/internal/live"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
	"switchboard/vend"
)

// Endpoint is a vended URL.
type Endpoint struct {
	Slug        string           `json:"slug"`
	Name        string           `json:"name"`
	URL         string           `json:"url"`
	A2AURL      string           `json:"a2a_url,omitempty" doc:"Where it takes tasks from other agents, if it may push."`
	Template    string           `json:"template,omitempty" doc:"The template that vended it, whose URL it has."`
	Owner       string           `json:"owner"`
	Queues      []string         `json:"queues" nullable:"false"`
	Verbs       []vend.Verb      `json:"verbs" nullable:"false"`
	Upstreams   []upstream.Scope `json:"upstreams" nullable:"false"`
	CreatedAt   time.Time        `json:"created_at"`
	ExpiresAt   *time.Time       `json:"expires_at" doc:"Null: until revoked."`
	HasKey      bool             `json:"has_key"`
	KeyUsedAt   *time.Time       `json:"key_last_used_at"`
	VendedBy    string           `json:"vended_by,omitempty" doc:"The API credential that vended it, in words. Absent for the console."`
	CutOff      string           `json:"last_cut_off,omitempty" doc:"Why the server last ended one of its grants."`
	CutOffAt    *time.Time       `json:"last_cut_off_at,omitempty"`
	OpenStreams int              `json:"open_streams"`
	Activity    []int            `json:"activity" doc:"Its calls in each of the last 30 minutes, ending with this one."`
	Key         string           `json:"key,omitempty" doc:"Only in the reply that makes it."`
}

// NewEndpoint asks for an endpoint.
type NewEndpoint struct {
	Name string `json:"name" example:"pr-123"`
	Terms
	Key *bool `json:"key,omitempty" doc:"False for an endpoint that only OAuth clients can reach. Default true."`
}

// Terms is a scope and a lifetime, as they are asked for.
type Terms struct {
	Queues   []string `json:"queues,omitempty"`
	Verbs    []string `json:"verbs,omitempty"`
	Tools    []string `json:"tools,omitempty" doc:"Upstream tools, each as the upstream's name, _ and its own."`
	ReadOnly []string `json:"read_only,omitempty" doc:"Upstreams, for every tool that they call read-only now."`
	Paths    []string `json:"paths,omitempty" doc:"For the tools of an HTTP API: prefixes such as drive:/files."`
	TTL      *string  `json:"ttl,omitempty" nullable:"true" example:"20m" doc:"Such as 90m, 7d or 2w. Left out: until revoked."`
}

func termsOf(r vend.Request) Terms {
	return Terms{Queues: r.Queues, Verbs: r.Verbs, Tools: r.Tools, Paths: r.Paths, TTL: &r.TTL}
}

// Ended is an endpoint that is gone.
type Ended struct {
	Slug  string       `json:"slug"`
	Cause string       `json:"cause" enum:"revoked,expired"`
	At    time.Time    `json:"ended_at"`
	Again *NewEndpoint `json:"vend_again,omitempty" doc:"Posting this vends its like. Absent if a template vended it."`
}

// LeakedKey names an endpoint by its key.
type LeakedKey struct {
	Key string `json:"key"`
}

// Revoked says which endpoint has ended.
type Revoked struct {
	Slug string `json:"slug"`
}

type slugPath struct {
	Slug string `path:"slug"`
}

func (a *api) addEndpoints() {
	read, write := needs(people.EndpointsRead), needs(people.EndpointsWrite)
	add(a, operation{"vend", http.MethodPost, "/endpoints", "Vend an endpoint; needs the scopes of its verbs and tools too", http.StatusCreated, write}, a.vend)
	add(a, operation{"list-endpoints", http.MethodGet, "/endpoints", "List live endpoints", 0, read}, a.listEndpoints)
	add(a, operation{"get-endpoint", http.MethodGet, "/endpoints/{slug}", "Show an endpoint", 0, read}, a.getEndpoint)
	add(a, operation{"get-ended", http.MethodGet, "/ended-endpoints/{ended}", "Show how one of the caller's endpoints ended, and how to vend it again", 0, read}, a.getEnded)
	add(a, operation{"revoke", http.MethodDelete, "/endpoints/{slug}", "Revoke an endpoint", 0, write}, a.revoke)
	add(a, operation{"rotate-key", http.MethodPost, "/endpoints/{slug}/rotate-key", "Replace an endpoint's key; needs the scopes of its verbs and tools too", 0, write}, a.rotateKey)
	add(a, operation{"revoke-by-key", http.MethodPost, "/revocations", "Revoke the endpoint that a key opens", 0, write}, a.revokeByKey)
}

func (b NewEndpoint) request() vend.Request {
	req := b.named(b.Name)
	req.Key = b.Key == nil || *b.Key
	return req
}

func (b Terms) named(name string) vend.Request {
	req := vend.Request{Name: name, Queues: b.Queues, Verbs: b.Verbs, TTL: text.UntilRevoked}
	req.Selection = upstream.Selection{Tools: b.Tools, ReadOnly: b.ReadOnly, Paths: b.Paths}
	if b.TTL != nil { // an empty one, as from an unset variable, is refused
		req.TTL = *b.TTL
	}
	return req
}

type vendIn struct{ Body NewEndpoint }

func (*vendIn) scopesOf(_ *api, _ people.Actor, r *http.Request) []people.Scope {
	var b NewEndpoint
	_ = json.NewDecoder(r.Body).Decode(&b) // a body that cannot be read calls for nothing
	return b.request().ToHandOut()
}

func (a *api) vend(ctx context.Context, by people.Actor, in *vendIn) (*reply[Endpoint], error) {
	return a.withKey(a.Vend.Vend(ctx, by, in.Body.request()))
}

type rotateIn slugPath

func (*rotateIn) scopesOf(a *api, by people.Actor, r *http.Request) []people.Scope {
	e, _ := a.Vend.OwnEndpoint(r.Context(), by, r.PathValue("slug")) // anyone else's calls for no more than a missing one
	return e.Scope.ToHandOut()
}

func (a *api) rotateKey(ctx context.Context, by people.Actor, in *rotateIn) (*reply[Endpoint], error) {
	return a.withKey(a.Vend.RotateKey(ctx, by, in.Slug))
}

type endpointsIn struct {
	Paged
	Search     string `query:"q" doc:"Only slugs that contain this."`
	Own        bool   `query:"own" doc:"Only the caller's own, even with the scope admin."`
	VendedByMe bool   `query:"vended_by_me" doc:"Only those that the calling credential vended, or rotated the key of."`
}

func (a *api) listEndpoints(ctx context.Context, by people.Actor, in *endpointsIn) (*reply[Page[Endpoint]], error) {
	f := vend.Filter{Search: in.Search, OwnOnly: in.Own}
	if in.VendedByMe {
		f.VendedBy = by.CredentialID
	}
	return page(in.Paged, func(e Endpoint) Endpoint { return e }, func(p paging.Request) (paging.Page[Endpoint], error) {
		found, err := a.Vend.Endpoints(ctx, by, f, p)
		return paging.Page[Endpoint]{Items: a.inUse(ctx, found.Items...), Next: found.Next}, err
	})
}

func (a *api) revokeByKey(ctx context.Context, by people.Actor, in *struct{ Body LeakedKey }) (*reply[Revoked], error) {
	slug, err := a.Vend.RevokeByKey(ctx, by, in.Body.Key)
	return &reply[Revoked]{Revoked{slug}}, err
}

func (a *api) withKey(e vend.Endpoint, key string, err error) (*reply[Endpoint], error) {
	out := a.endpoint(e, live.Usage{})
	out.Key = key
	return &reply[Endpoint]{out}, err
}

func (a *api) getEndpoint(ctx context.Context, by people.Actor, in *slugPath) (*reply[Endpoint], error) {
	e, err := a.Vend.Endpoint(ctx, by, in.Slug)
	return &reply[Endpoint]{a.inUse(ctx, e)[0]}, err
}

type endedPath struct {
	Slug string `path:"ended"`
}

func (a *api) getEnded(ctx context.Context, by people.Actor, in *endedPath) (*reply[Ended], error) {
	end, err := a.Vend.EndOf(ctx, by, in.Slug)
	out := Ended{Slug: end.Slug, Cause: end.Cause, At: end.At.UTC()}
	if r := end.Again; r != nil {
		out.Again = &NewEndpoint{Name: r.Name, Terms: termsOf(*r), Key: &r.Key}
	}
	return &reply[Ended]{out}, err
}

func (a *api) revoke(ctx context.Context, by people.Actor, in *slugPath) (*struct{}, error) {
	return &struct{}{}, a.Vend.Revoke(ctx, by, in.Slug)
}

func (a *api) inUse(ctx context.Context, endpoints ...vend.Endpoint) (out []Endpoint) {
	for i, usage := range vend.UsageOf(ctx, a.Servers, endpoints...) {
		out = append(out, a.endpoint(endpoints[i], usage))
	}
	return out
}

func (a *api) endpoint(e vend.Endpoint, usage live.Usage) Endpoint {
	var agent string
	if e.Scope.Allows(vend.Push) {
		agent = a.Guard.Site.A2A(e.Mount())
	}
	return Endpoint{
		A2AURL: agent, Slug: e.Slug, Name: e.Name, URL: a.Guard.Site.Mount(e.Mount()), Owner: e.OwnerEmail, Template: e.Template,
		Queues: orNone(e.Scope.Queues), Verbs: orNone(e.Scope.Verbs), Upstreams: orNone(e.Scope.Upstreams),
		CreatedAt: e.CreatedAt.UTC(), ExpiresAt: moment(e.ExpiresAt), HasKey: e.KeyID != "" && !e.KeyRevoked, KeyUsedAt: moment(e.KeyUsedAt),
		CutOff: e.CutOff, CutOffAt: moment(e.CutOffAt), VendedBy: e.VendedVia, OpenStreams: usage.Streams, Activity: usage.Activity[:],
	}
}

// orNone makes an empty list [] in JSON.
func orNone[T any](list []T) []T { return append([]T{}, list...) }

// moment is a time that may not have come: null in JSON if it is zero.
func moment(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
