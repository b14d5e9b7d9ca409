package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/internal/people"
	"switchboard/vend"
)

// Capabilities is what this deployment can do.
type Capabilities struct {
	Version  string         `json:"version"`
	Auth     Auth           `json:"auth"`
	Verbs    []VerbAbility  `json:"verbs" nullable:"false"`
	OAuth    OAuthAbility   `json:"oauth"`
	A2A      A2AAbility     `json:"a2a"`
	Purposes PurposeAbility `json:"purposePropagation"`
}

// A2AAbility is what an endpoint that may push does as an agent.
type A2AAbility struct {
	Supported bool     `json:"supported"`
	Versions  []string `json:"protocolVersions" nullable:"false"`
}

// PurposeAbility says that a message's permittedPurposes reach its worker. They are not enforced.
type PurposeAbility struct {
	Supported bool `json:"supported"`
	Onward    bool `json:"propagatesOnward"`
}

// OAuthAbility is what this deployment does as an OAuth client of its upstreams.
type OAuthAbility struct {
	Supported           bool       `json:"supported"`
	Grants              []string   `json:"grants" nullable:"false"`
	CredentialInterrupt bool       `json:"credentialInterrupt" doc:"A call that lacks a credential asks for one, and can then be repeated."`
	Providers           []Provider `json:"providers" nullable:"false" doc:"Those that the caller may use. It needs upstreams:use to see any."`
}

// Provider is an upstream that each person connects with a credential of their own.
type Provider struct {
	ID       string   `json:"id"`
	AuthURL  string   `json:"authUrl,omitempty" doc:"Absent where a token is pasted."`
	TokenURL string   `json:"tokenUrl,omitempty"`
	Scopes   []string `json:"scopesSupported,omitempty"`
	Issuer   string   `json:"issuer,omitempty"`
	PKCE     string   `json:"pkce,omitempty" enum:"S256,unsupported"`
}

// Auth is how the API can be entered.
type Auth struct {
	Lanes  []Lane         `json:"lanes" nullable:"false"`
	Scopes []people.Scope `json:"scopes" nullable:"false"`
}

// Lane is one kind of credential.
type Lane struct {
	Lane     string   `json:"lane" enum:"api-key,oauth2,oidc"`
	Issuers  []string `json:"issuers,omitempty"`
	Audience string   `json:"audience,omitempty"`
}

// VerbAbility is a row of the verb table.
type VerbAbility struct {
	Verb   vend.Verb      `json:"verb"`
	Tools  []string       `json:"tools" nullable:"false"`
	Needs  vend.Verb      `json:"needs,omitempty"`
	Scopes []people.Scope `json:"scopes" nullable:"false" doc:"What a credential needs to vend it, beside endpoints:write."`
}

// Caller is whom a credential acts for.
type Caller struct {
	Email      string         `json:"email"`
	Credential string         `json:"credential" doc:"In the words of the audit trail."`
	Scopes     []people.Scope `json:"scopes" nullable:"false"`
}

func (a *api) addCapabilities() {
	add(a, operation{"get-capabilities", http.MethodGet, "/capabilities", "Show what this deployment can do", 0, nil}, a.capabilities)
	add(a, operation{"get-caller", http.MethodGet, "/me", "Show whom the credential acts for", 0, nil}, caller)
}

func (a *api) capabilities(ctx context.Context, by people.Actor, _ *struct{}) (*reply[Capabilities], error) {
	c := Capabilities{Version: a.Version, Auth: Auth{Scopes: people.AllScopes, Lanes: []Lane{
		{Lane: "api-key"}, {Lane: "oauth2", Issuers: []string{a.Guard.Site.String()}, Audience: a.resource()},
	}}}
	if trusted := a.Guard.Issuers; len(trusted.Names) > 0 {
		c.Auth.Lanes = append(c.Auth.Lanes, Lane{Lane: "oidc", Issuers: trusted.Names, Audience: trusted.Audience})
	}
	for _, rule := range vend.Verbs {
		c.Verbs = append(c.Verbs, VerbAbility{Verb: rule.Verb, Tools: rule.Tools, Needs: rule.Needs, Scopes: rule.Scopes})
	}
	c.A2A, c.Purposes = A2AAbility{Supported: true, Versions: []string{string(a2a.Version)}}, PurposeAbility{Supported: true, Onward: true}
	providers, err := a.providers(ctx, by)
	c.OAuth = OAuthAbility{Supported: true, Grants: []string{"authorization_code", "refresh_token"}, CredentialInterrupt: true, Providers: orNone(providers)}
	return &reply[Capabilities]{c}, err
}

func (a *api) providers(ctx context.Context, by people.Actor) (providers []Provider, _ error) {
	if !slices.Contains(by.Scopes, people.UpstreamsUse) {
		return nil, nil
	}
	usable, err := a.Upstreams.Known(ctx, by.Person)
	for _, u := range usable {
		if o := u.OAuth; o != nil {
			providers = append(providers, Provider{u.Name, o.AuthorizationEndpoint, o.TokenEndpoint, o.Scopes, o.Issuer, o.PKCE})
		} else if u.Personal() {
			providers = append(providers, Provider{ID: u.Name})
		}
	}
	return providers, err
}

func caller(_ context.Context, by people.Actor, _ *struct{}) (*reply[Caller], error) {
	return &reply[Caller]{Caller{Email: by.Person.Email, Credential: by.Via, Scopes: by.Scopes}}, nil
}
