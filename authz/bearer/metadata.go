package bearer

import (
	"net/http"
	"net/url"
	"strings"

	"switchboard/internal/gate"
	"switchboard/internal/people"
	"switchboard/internal/site"
	"switchboard/internal/text"
)

// resourceMetadata is the document of RFC 9728.
type resourceMetadata struct {
	Resource string   `json:"resource"`
	Servers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
	Methods  []string `json:"bearer_methods_supported"`
}

// routeOf is the route of the endpoint that a request is for or about. A final slash is kept,
// since clients insist that the metadata's resource is the very URL that they were given.
func routeOf(prefix string, r *http.Request) string {
	route := prefix + url.PathEscape(r.PathValue("slug"))
	if strings.HasSuffix(r.URL.EscapedPath(), "/") {
		route += "/"
	}
	return route
}

// EndpointMetadata serves the resource metadata of the endpoints below a prefix. It looks nothing
// up, so it is the same for a live slug as for one that never was.
func (g *Guard) EndpointMetadata(prefix string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		gate.JSON(w, http.StatusOK, resourceMetadata{
			Resource: g.Site.URL(routeOf(prefix, r)), Servers: []string{g.Site.String()}, Scopes: []string{MountScope}, Methods: []string{"header"},
		})
	}
}

// APIMetadata serves the operator API's resource metadata, from the lanes and the scopes that
// are enforced. Every lane takes plain bearer tokens, so it claims no sender constraint.
func (g *Guard) APIMetadata(w http.ResponseWriter, _ *http.Request) {
	gate.JSON(w, http.StatusOK, resourceMetadata{
		Resource: g.Site.URL(site.APIPath), Servers: append([]string{g.Site.String()}, g.Issuers.Names...),
		Scopes: text.Strings(people.AllScopes), Methods: []string{"header"},
	})
}
