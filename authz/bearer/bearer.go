// Package bearer turns a request's credential into a caller, for every door that takes one, and
// words the challenges and the resource metadata that tell a client how to get one.
package bearer

import (
	"errors"
	"net/http"
	"strings"

	"switchboard/internal/gate"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/site"
	"switchboard/vend"
)

// MountScope is a mount's only OAuth scope. What a token can do is its endpoint's scope.
const MountScope = "mcp"

// ErrNoCredential refuses a request that presented none.
var ErrNoCredential = errors.New("send a credential in the header Authorization: Bearer")

// Guard authenticates requests.
type Guard struct {
	Site      site.Site
	Vend      *vend.Service
	People    *people.Service
	Issuers   *Issuers
	Anonymous *gate.Anonymous
}

// Parse returns the bearer credential of a request. It is read from the header only: in a URL
// it would end up in logs. Another scheme counts as no credential (RFC 6750, section 3.1).
func Parse(h http.Header) (string, error) {
	values := h.Values("Authorization")
	if len(values) > 1 {
		return "", live.ErrEnded // a proxy in front may have judged the other one
	}
	words := strings.Fields(h.Get("Authorization"))
	switch {
	case len(words) < 2 || !strings.EqualFold(words[0], "Bearer"):
		return "", ErrNoCredential
	case len(words) > 2:
		return "", live.ErrEnded
	}
	return words[1], nil
}

// Endpoint returns what the request's key or token reaches, which must be the endpoint with the slug.
func (g *Guard) Endpoint(r *http.Request, slug string) (a vend.Access, err error) {
	credential, err := Parse(r.Header)
	if err == nil {
		a, err = g.Vend.Authenticate(r.Context(), credential, slug)
	}
	return a, g.charge(r, err)
}

// Operator returns who acts through the request's API credential, of any of the three lanes.
func (g *Guard) Operator(r *http.Request) (by people.Actor, err error) {
	credential, err := Parse(r.Header)
	if err == nil && g.Issuers.mayHaveSigned(credential) {
		by, err = g.byJWT(r.Context(), credential)
	} else if err == nil {
		by, err = g.People.ActorBySecret(r.Context(), credential)
	}
	return by, g.charge(r, err)
}

// charge counts a refused request against its address, and tells the owner of a known credential why.
func (g *Guard) charge(r *http.Request, err error) error {
	if err == nil {
		gate.Vouch(r.Context())
	}
	if !unauthorized(err) {
		return err
	}
	if err := g.Anonymous.Admit(r); err != nil {
		return err
	}
	if refused, ok := errors.AsType[*vend.RefusedError](err); ok {
		g.Vend.NoteRefusal(r.Context(), refused.Access, refused.Reason)
	}
	return err
}

func unauthorized(err error) bool {
	return errors.Is(err, ErrNoCredential) || errors.Is(err, live.ErrEnded)
}
