package bearer

import (
	"strconv"

	"switchboard/internal/oidc"
	"switchboard/internal/people"
	"switchboard/internal/site"
)

// Lane declares one way to authenticate, for the OpenAPI document and the agent cards alike.
// With neither a Flow nor a DiscoveryURL, it is a plain bearer key.
type Lane struct {
	Name, Description string
	Flow              *Flow
	DiscoveryURL      string // of an outside OpenID provider
}

// Flow is our authorization code grant.
type Flow struct {
	AuthorizationURL, TokenURL, MetadataURL string
	Scopes                                  map[string]string // with their meanings
}

func (g *Guard) ownLanes(key, clients string, scopes map[string]string) []Lane {
	return []Lane{{Name: "ApiKeyAuth", Description: key}, {Name: "OAuth2", Description: clients, Flow: &Flow{
		AuthorizationURL: g.Site.URL(site.AuthorizePath), TokenURL: g.Site.URL(site.TokenPath),
		MetadataURL: g.Site.Origin + site.ServerMetadata + g.Site.BasePath, Scopes: scopes,
	}}}
}

// EndpointLanes lists the ways into the endpoint at a URL.
func (g *Guard) EndpointLanes(resource string) []Lane {
	return g.ownLanes("The endpoint's key.", "With PKCE and the resource "+resource+".", map[string]string{MountScope: "use the endpoint"})
}

// OperatorLanes lists the ways into the operator API that this deployment has, and no other.
func (g *Guard) OperatorLanes() []Lane {
	meanings := map[string]string{}
	for _, scope := range people.AllScopes {
		meanings[string(scope)] = scope.Meaning()
	}
	lanes := g.ownLanes("A personal API key.", "For pre-registered clients, with PKCE and the resource "+g.Site.URL(site.APIPath)+".", meanings)
	for i, issuer := range g.Issuers.Names {
		name := "OpenIdConnect"
		if i > 0 {
			name += strconv.Itoa(i + 1)
		}
		lanes = append(lanes, Lane{
			Name: name, DiscoveryURL: oidc.DiscoveryURL(issuer),
			Description: "An ID token or a client-credentials access token of " + issuer + ", for the audience " + g.Issuers.Audience + ".",
		})
	}
	return lanes
}
