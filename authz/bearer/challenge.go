package bearer

import (
	"errors"
	"net/http"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/text"
)

// Answer is how a bearer door answers an error. Each door has its own format for the body.
type Answer struct {
	Status  int
	Code    string
	Field   string
	Message string
}

// Refuse sets the headers of the answer to err, for the resource at the route, and returns the
// rest. A challenge goes only on a 401 or on a 403 that a wider scope would cure, so it never
// tells that something exists. Every dead credential of ours gets the same words.
func (g *Guard) Refuse(h http.Header, r *http.Request, route string, err error) Answer {
	metadata := `resource_metadata="` + g.Site.MetadataURL(route) + `"`
	if short, ok := errors.AsType[*people.ScopeError](err); ok {
		h.Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+text.Join(short.Needs, " ")+`", `+metadata)
		return Answer{Status: http.StatusForbidden, Code: "insufficient_scope", Message: err.Error()}
	}
	switch {
	case errors.Is(err, ErrNoCredential):
		h.Set("WWW-Authenticate", "Bearer "+metadata)
		return Answer{Status: http.StatusUnauthorized, Code: "unauthenticated", Message: err.Error()}
	case errors.Is(err, live.ErrEnded):
		h.Set("WWW-Authenticate", `Bearer error="invalid_token", `+metadata)
		if refused, ok := errors.AsType[*jwtError](err); ok {
			return Answer{Status: http.StatusUnauthorized, Code: refused.code, Message: refused.message}
		}
		return Answer{Status: http.StatusUnauthorized, Code: "invalid_token", Message: "the credential is unknown, revoked, expired or for another URL"}
	}
	f := fault.Public(r.Context(), err)
	f.SetRetryAfter(h)
	return Answer{Status: f.Code.Status(), Code: string(f.Code), Field: f.Field, Message: f.Error()}
}
