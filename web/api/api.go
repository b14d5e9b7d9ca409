// Package api is the operator API at /api/v1, on huma. It takes bearer credentials only: a
// browser's cookie means nothing here.
package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"switchboard/authz/bearer"
	"switchboard/internal/fault"
	"switchboard/internal/gate"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/site"
	"switchboard/internal/team"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/relay"
	"switchboard/internal/upstream/vault"
	"switchboard/internal/webhook"
	"switchboard/vend"
)

// Config is what the API is made of.
type Config struct {
	Guard   *bearer.Guard
	People  *people.Service
	Vend    *vend.Service
	Queue   *queue.Service
	Servers live.Surveyor
	Calls   *gate.Limiter // by credential
	Spool   *gate.Spool
	Version string

	Upstreams *upstream.Service
	Vault     *vault.Vault
	Relay     *relay.Relay
	Team      *team.Service
	Webhooks  *webhook.Service
}

func (c Config) resource() string { return c.Guard.Site.URL(site.APIPath) }

type api struct {
	Config
	huma huma.API
}

// New returns the handler of everything under /api/.
func New(cfg Config) http.Handler {
	config := huma.DefaultConfig("Switchboard operator API", cfg.Version)
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.RejectUnknownQueryParameters = true
	config.Servers = []*huma.Server{{URL: cfg.resource()}}
	mux := http.NewServeMux()
	a := &api{Config: cfg, huma: humago.NewWithPrefix(mux, site.APIPath, config)}
	a.describeLanes()
	a.addEndpoints()
	a.addGrants()
	a.addQueues()
	a.addTodos()
	a.addWebhooks()
	a.addUpstreams()
	a.addUpstreamAdmin()
	a.addTemplates()
	a.addPeople()
	a.addAccount()
	a.addAudit()
	a.addCapabilities()
	mux.HandleFunc("GET "+site.APIPath+"/openapi.json", a.serveOpenAPI())
	mux.HandleFunc("/", a.noOperation)
	return mux
}

// operation declares one call. Its scopes are both what the guard enforces and what OpenAPI says.
type operation struct {
	id, method, path, summary string
	status                    int // 0: 200, or 204 with no body
	scopes                    []people.Scope
}

func needs(scopes ...people.Scope) []people.Scope { return scopes }

// call is a request that passed the guard.
type call struct {
	by people.Actor
	r  *http.Request
	w  http.ResponseWriter
}

type callKey struct{}

// add registers an operation behind the guard, which runs before any input is read.
func add[In, Out any](a *api, op operation, handle func(context.Context, people.Actor, *In) (*Out, error)) {
	guard := func(ctx huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(ctx)
		by, err := a.admit(r, op.scopes)
		body := a.Spool.Of(r, by.CredentialID)
		defer body.Release()
		short, lacksScope := errors.AsType[*people.ScopeError](err)
		if (err == nil || lacksScope) && r.ContentLength != 0 {
			whole, unread := body.JSON()
			r.Body, err = text.WithoutBOM(io.NopCloser(bytes.NewReader(whole))), cmp.Or(err, unread)
			if err == nil { // a body can take a minute, which its credential may not have lasted
				by, err = a.Guard.Operator(r)
				err = cmp.Or(err, by.Require(op.scopes...))
			}
		}
		if lacksScope {
			short.Needs = people.InOrder(slices.Concat(short.Needs, scopesOfInput[In](a, by, r)))
		}
		if err != nil {
			a.problem(w, r, err).write(w)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		next(huma.WithValue(ctx, callKey{}, call{by, r, w}))
	}
	huma.Register(a.huma, huma.Operation{
		OperationID: op.id, Method: op.method, Path: "/v1" + op.path, Summary: op.summary, DefaultStatus: op.status,
		MaxBodyBytes: queue.MaxRequest, BodyReadTimeout: -1, // the server's own applies
		Middlewares: huma.Middlewares{guard}, Security: a.security(op.scopes), Responses: refusals(),
	}, func(ctx context.Context, in *In) (*Out, error) {
		c := ctx.Value(callKey{}).(call)
		out, err := handle(ctx, c.by, in)
		if err != nil {
			return nil, a.problem(c.w, c.r, err)
		}
		return out, nil
	})
}

// widener is the input of an operation that can call for more scopes than it declares.
type widener interface {
	scopesOf(*api, people.Actor, *http.Request) []people.Scope
}

// scopesOfInput lets one challenge name every scope, so that a client need ask only once.
func scopesOfInput[In any](a *api, by people.Actor, r *http.Request) []people.Scope {
	if in, ok := any(new(In)).(widener); ok {
		return in.scopesOf(a, by, r)
	}
	return nil
}

func (a *api) admit(r *http.Request, scopes []people.Scope) (people.Actor, error) {
	by, err := a.Guard.Operator(r)
	if err != nil {
		return by, err
	}
	if err := a.Calls.Take(by.CredentialID); err != nil {
		return by, err
	}
	if _, err := url.ParseQuery(r.URL.RawQuery); err != nil { // a filter that was dropped would widen the answer
		return by, fault.New(fault.Invalid, "the query is not well encoded")
	}
	return by, by.Require(scopes...)
}

// reply is an answer with a JSON body.
type reply[T any] struct{ Body T }
