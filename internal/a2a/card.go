package a2a

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/authz/bearer"
	"switchboard/internal/gate"
)

// CardPath is where an agent's public card is, below its URL.
const CardPath = "/.well-known/agent-card.json"

// Card serves the public card. It looks nothing up, so it is the same for a live slug as for one that never was.
func (a *Agent) Card(w http.ResponseWriter, r *http.Request) {
	gate.JSON(w, http.StatusOK, a.card(r.PathValue("slug")))
}

func (a *Agent) card(slug string) *a2a.AgentCard {
	url, modes := a.door.Site.A2A(slug), []string{"text/plain", "application/json"}
	card := &a2a.AgentCard{
		Name: "Switchboard", Version: a.version, Description: "Puts each message on a queue for a worker, and gives back its result.",
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(url, a2a.TransportProtocolJSONRPC)},
		DefaultInputModes:   modes, DefaultOutputModes: modes,
		Capabilities: a2a.AgentCapabilities{Streaming: true, ExtendedAgentCard: true, Extensions: []a2a.AgentExtension{{
			URI:         "urn:openwop:purposePropagation",
			Description: "A message's metadata.openwop.permittedPurposes goes to its worker unchanged. An empty list is refused.",
		}}},
		Skills: []a2a.AgentSkill{{
			ID: "queue", Name: "Take work", Tags: []string{"queue"}, Description: "The authenticated card lists the queues.",
		}},
		SecuritySchemes: a2a.NamedSecuritySchemes{},
	}
	for _, lane := range a.door.EndpointLanes(url) {
		name := a2a.SecuritySchemeName(lane.Name)
		var scopes a2a.SecuritySchemeScopes
		card.SecuritySchemes[name], scopes = scheme(lane)
		card.SecurityRequirements = append(card.SecurityRequirements, a2a.SecurityRequirements{name: scopes})
	}
	return card
}

func scheme(l bearer.Lane) (a2a.SecurityScheme, a2a.SecuritySchemeScopes) {
	f := l.Flow
	if f == nil {
		return a2a.HTTPAuthSecurityScheme{Scheme: "bearer", Description: l.Description}, nil
	}
	return a2a.OAuth2SecurityScheme{Description: l.Description, Oauth2MetadataURL: f.MetadataURL, Flows: a2a.AuthorizationCodeOAuthFlow{
		AuthorizationURL: f.AuthorizationURL, TokenURL: f.TokenURL, RefreshURL: f.TokenURL, Scopes: f.Scopes, PKCERequired: true,
	}}, slices.Sorted(maps.Keys(f.Scopes))
}

// GetExtendedAgentCard implements a2asrv.RequestHandler.
func (a *Agent) GetExtendedAgentCard(ctx context.Context, _ *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	v, err := visitOf(ctx)
	if err != nil {
		return nil, err
	}
	card := a.card(v.Access.Endpoint.Mount())
	card.Skills = nil
	for _, name := range v.by.Queues {
		card.Skills = append(card.Skills, a2a.AgentSkill{
			ID: name, Name: name, Tags: []string{"queue"}, Description: "Work for the queue " + name + ". Pick it with metadata.queue.",
		})
	}
	return card, nil
}
