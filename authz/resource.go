package authz

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ory/fosite"

	"switchboard/authz/client"
	"switchboard/internal/people"
	"switchboard/internal/site"
	"switchboard/internal/text"
	"switchboard/vend"
)

// Target is what a token is for: an endpoint, or the operator API. The zero Target is none yet.
type Target struct {
	Slug string // or a template's name
	API  bool
}

func targetOf(g vend.Grant) Target { return Target{Slug: cmp.Or(g.Template, g.Slug), API: g.ForAPI()} }

// resolveResource returns what RFC 8707 resource values name, or the zero Target if they name only
// this server. Anything else is refused and never left to the picker: a hostile server could
// name us as its issuer, and would be handed a token for whatever the person picked.
func resolveResource(s site.Site, values []string) (target Target, err error) {
	for _, value := range values {
		route, ours := s.Route(value)
		if value == "" || (ours && route == "") {
			continue
		}
		slug, isMount := strings.CutPrefix(route, site.MountPrefix)
		if !isMount {
			slug, isMount = strings.CutPrefix(route, site.A2APrefix)
		}
		named := Target{Slug: text.Fold(slug)}
		if ours && route == site.APIPath {
			named = Target{API: true}
		} else if !ours || !isMount || strings.Contains(slug, "/") {
			return Target{}, errInvalidTarget.WithHintf("The resource is not an endpoint of this server, whose URLs start with %s.", s.URL(site.MountPrefix))
		}
		if target != (Target{}) && named != target {
			return Target{}, errInvalidTarget.WithHint("The resources name different endpoints; a token is for one.")
		}
		target = named
	}
	return target, nil
}

// checkTarget keeps the API from clients that strangers made, and the endpoints from whatever
// poses as our command line to get past the operator's policy for clients.
func checkTarget(c client.Client, target Target) error {
	switch {
	case target.API && !c.Vouched():
		return errInvalidTarget.WithHint("Only the switchboard command and pre-registered clients may ask for the operator API.")
	case !target.API && c.Kind == client.BuiltIn:
		return errInvalidTarget.WithHint("This client may ask only for the operator API.")
	}
	return nil
}

// apiScopes reads the scope parameter of a request for the API. One that names none asks for
// all but admin. offline_access is passed over, since there is always a refresh token.
func apiScopes(parameter string) ([]people.Scope, error) {
	scopes, err := people.ParseScopes(slices.DeleteFunc(strings.Fields(parameter), func(s string) bool { return s == "offline_access" }))
	if err != nil {
		return nil, fosite.ErrInvalidScope.WithHint(err.Error())
	}
	if len(scopes) == 0 {
		return people.Person{}.Within(people.AllScopes), nil
	}
	return scopes, nil
}
