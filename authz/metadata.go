package authz

import (
	"net/http"

	"switchboard/authz/bearer"
	"switchboard/authz/client"
	"switchboard/internal/gate"
	"switchboard/internal/site"
)

// serverMetadata is the document of RFC 8414.
type serverMetadata struct {
	Issuer                string   `json:"issuer"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	TokenEndpoint         string   `json:"token_endpoint"`
	RegistrationEndpoint  string   `json:"registration_endpoint,omitempty"`
	RevocationEndpoint    string   `json:"revocation_endpoint"`
	Scopes                []string `json:"scopes_supported"`
	ResponseTypes         []string `json:"response_types_supported"`
	ResponseModes         []string `json:"response_modes_supported"`
	GrantTypes            []string `json:"grant_types_supported"`
	ChallengeMethods      []string `json:"code_challenge_methods_supported"`
	TokenAuthMethods      []string `json:"token_endpoint_auth_methods_supported"`
	RevocationAuthMethods []string `json:"revocation_endpoint_auth_methods_supported"`
	IssParameter          bool     `json:"authorization_response_iss_parameter_supported"`
	MetadataDocuments     bool     `json:"client_id_metadata_document_supported"`
}

// Metadata serves the authorization server's metadata.
func (s *Server) Metadata(w http.ResponseWriter, _ *http.Request) {
	m := serverMetadata{
		Issuer:                s.Site.String(),
		AuthorizationEndpoint: s.Site.URL(site.AuthorizePath),
		TokenEndpoint:         s.Site.URL(site.TokenPath),
		RevocationEndpoint:    s.Site.URL(site.RevokePath),
		Scopes:                []string{bearer.MountScope}, // some MCP clients ask for all that are listed; the API's own metadata has its scopes
		ResponseTypes:         responseTypes,
		ResponseModes:         []string{"query"},
		GrantTypes:            grantTypes,
		ChallengeMethods:      []string{"S256"},
		TokenAuthMethods:      client.AuthMethods,
		RevocationAuthMethods: client.AuthMethods,
		IssParameter:          true,
		MetadataDocuments:     s.Clients.Policy.Documents,
	}
	if s.Clients.Policy.Registration {
		m.RegistrationEndpoint = s.Site.URL(site.RegisterPath)
	}
	gate.JSON(w, http.StatusOK, m)
}
