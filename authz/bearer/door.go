package bearer

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/gate"
	"switchboard/internal/live"
	"switchboard/internal/site"
	"switchboard/vend"
)

// maxOpen is the most streams and calls of one endpoint, on one server.
const maxOpen = 2000

var errTooMany = fault.New(fault.Throttled, "this endpoint has %d streams and calls open; close some", maxOpen).After(5 * time.Second)

// Door is what every way into an endpoint shares: its origins, credentials, challenges, rate
// limit and revocation.
type Door struct {
	*Guard
	Work    *live.Registry
	Rate    *gate.Limiter // of requests, by endpoint
	Origins []string      // beside our own and loopback, in the form of site.Origin
	Spool   *gate.Spool
}

// Visit is one request that was let in. Its context ends with its credential.
type Visit struct {
	Access vend.Access
	Work   *live.Work
	Reply  *Reply
}

// CutFor ends the request if err says that its endpoint is gone, or that the server cannot serve
// it now. The door then answers as it would have before the request began: with 401, or 503.
func (v *Visit) CutFor(err error) bool {
	cut := errors.Is(err, live.ErrEnded) || fault.IsOutage(err)
	if cut {
		v.Work.Cut(err)
	}
	return cut
}

// AllowsOrigin reports whether a page at the origin may call an endpoint. The check is what stops
// DNS rebinding.
func (d *Door) AllowsOrigin(origin string) bool {
	u, err := url.Parse(origin)
	if err != nil {
		return false
	}
	normal := site.Origin(u)
	return normal == d.Site.Origin || site.IsLoopback(u.Hostname()) || slices.Contains(d.Origins, normal)
}

// Handler lets requests below the prefix through to serve, and answers any error that comes
// before the reply has started.
func (d *Door) Handler(prefix string, serve func(*http.Request, *Visit) error) http.Handler {
	refuse := func(w http.ResponseWriter, r *http.Request, err error) {
		refusal := d.Refuse(w.Header(), r, routeOf(prefix, r), err)
		gate.Refuse(w, refusal.Status, refusal.Code, refusal.Message)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" && !d.AllowsOrigin(origin) {
			refuse(w, r, d.foreign(r))
			return
		}
		v := &Visit{Reply: newReply(w, r)}
		v.Reply.ctx, v.Work = d.Work.Open(r.Context(), v.Reply.interrupt)
		defer v.Work.Close()

		r = r.WithContext(v.Reply.ctx)
		err := d.admit(r, v)
		v.Reply.body = d.Spool.Of(r, v.Access.Endpoint.ID)
		defer v.Reply.body.Release()
		if err == nil {
			err = serve(r, v)
		}
		if r.Context().Err() != nil {
			err = context.Cause(r.Context()) // a call that is cut short is challenged like the next one will be
			v.Reply.conclude()
		}
		if err != nil && !v.Reply.started.Load() {
			refuse(w, r, err)
		}
	})
}

// foreign refuses a page at another origin, and tells the owner if its credential is good.
func (d *Door) foreign(r *http.Request) error {
	if access, err := d.Endpoint(r, r.PathValue("slug")); err == nil {
		d.Vend.NoteRefusal(r.Context(), access, vend.ForeignOrigin)
	}
	return fault.New(fault.Forbidden, "pages at this origin may not call this server; its operator can add one with --allow-origins")
}

// admit authenticates the request before anything else about it is judged.
func (d *Door) admit(r *http.Request, v *Visit) (err error) {
	if v.Access, err = d.Endpoint(r, r.PathValue("slug")); err != nil {
		return err
	}
	if !v.Work.Bind(v.Access.Endpoint.ID, v.Access.GrantOrKeyID()) {
		return live.ErrEnded
	}
	if d.Work.Count(v.Access.Endpoint.ID) > maxOpen {
		return errTooMany
	}
	return d.Charge(r.Context(), v.Access)
}

// Charge counts one request against its endpoint's rate.
func (d *Door) Charge(ctx context.Context, a vend.Access) error {
	err := d.Rate.Take(a.Endpoint.ID)
	if err != nil {
		d.Vend.NoteRefusal(ctx, a, vend.TooFast)
	}
	return err
}
