package api

import (
	"encoding/json"
	"net/http"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"switchboard/authz/bearer"
	"switchboard/internal/gate"
	"switchboard/internal/people"
	"switchboard/internal/text"
)

func scheme(l bearer.Lane) *huma.SecurityScheme {
	switch f := l.Flow; {
	case f != nil:
		return &huma.SecurityScheme{Type: "oauth2", Description: l.Description, Flows: &huma.OAuthFlows{
			AuthorizationCode: &huma.OAuthFlow{AuthorizationURL: f.AuthorizationURL, TokenURL: f.TokenURL, RefreshURL: f.TokenURL, Scopes: f.Scopes},
		}}
	case l.DiscoveryURL != "":
		return &huma.SecurityScheme{Type: "openIdConnect", Description: l.Description, OpenIDConnectURL: l.DiscoveryURL}
	}
	return &huma.SecurityScheme{Type: "http", Scheme: "bearer", Description: l.Description}
}

func (a *api) describeLanes() {
	components := a.huma.OpenAPI().Components
	components.SecuritySchemes = map[string]*huma.SecurityScheme{}
	for _, l := range a.Guard.OperatorLanes() {
		components.SecuritySchemes[l.Name] = scheme(l)
	}
	problem := map[string]*huma.MediaType{problemType: {Schema: components.Schemas.Schema(reflect.TypeFor[Problem](), true, "")}}
	challenge := map[string]*huma.Param{"WWW-Authenticate": {Schema: &huma.Schema{Type: huma.TypeString}, Description: "The challenge of RFC 6750, with resource_metadata."}}
	components.Responses = map[string]*huma.Response{
		"Unauthenticated": {Description: "No credential, or one that is refused.", Headers: challenge, Content: problem},
		"Forbidden":       {Description: "If a scope is lacking, the challenge names every one that is needed.", Headers: challenge, Content: problem},
		"Problem":         {Description: "Any other refusal.", Content: problem},
	}
}

// security asks for the same scopes in every lane.
func (a *api) security(scopes []people.Scope) (alternatives []map[string][]string) {
	for _, l := range a.Guard.OperatorLanes() {
		alternatives = append(alternatives, map[string][]string{l.Name: text.Strings(scopes)})
	}
	return alternatives
}

func refusals() map[string]*huma.Response {
	const shared = "#/components/responses/"
	return map[string]*huma.Response{"401": {Ref: shared + "Unauthenticated"}, "403": {Ref: shared + "Forbidden"}, "default": {Ref: shared + "Problem"}}
}

// serveOpenAPI needs no credential: the document says how to get one.
func (a *api) serveOpenAPI() http.HandlerFunc {
	document := sync.OnceValues(a.huma.OpenAPI().MarshalJSON)
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := document()
		if err == nil {
			err = a.Guard.Anonymous.Admit(r)
		}
		if err != nil {
			a.problem(w, r, err).write(w)
			return
		}
		gate.JSON(w, http.StatusOK, json.RawMessage(body))
	}
}
