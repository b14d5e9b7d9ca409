// Package authz is the OAuth 2.1 authorization server, on fosite. It knows no HTML: web draws the
// consent page, and asks this package to approve or deny.
package authz

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ory/fosite"
	"github.com/ory/fosite/compose"

	"switchboard/authz/client"
	"switchboard/internal/gate"
	"switchboard/internal/secret"
	"switchboard/internal/site"
	"switchboard/vend"
)

// MaxBody is the size limit of a request to the OAuth endpoints.
const MaxBody = client.MaxMetadata

const codeLifetime = 5 * time.Minute

// Config is what a Server is made of.
type Config struct {
	Site      site.Site
	Key       secret.MasterKey
	Vend      *vend.Service
	Clients   *client.Service
	Anonymous *gate.Anonymous
	Refreshes *gate.Limiter // by grant

	AccessTokenTTL time.Duration
	RefreshGrace   time.Duration
	GraceClients   []string // client ids, or "*"
}

// Server is the authorization server.
type Server struct {
	Config
	provider fosite.OAuth2Provider
	forms    secret.Sealer
}

// New composes fosite with only the code, refresh, revocation and PKCE handlers.
func New(cfg Config) *Server {
	// Config fills its defaults on first use, which is a data race, so every strategy is set here.
	config := &fosite.Config{
		AccessTokenLifespan:      cfg.AccessTokenTTL,
		AuthorizeCodeLifespan:    codeLifetime,
		RefreshTokenLifespan:     -1,         // as long as its grant
		RefreshTokenScopes:       []string{}, // always issue one
		EnforcePKCE:              true,
		ScopeStrategy:            fosite.ExactScopeStrategy,
		AudienceMatchingStrategy: fosite.ExactAudienceMatchingStrategy,
		ClientSecretsHasher:      secretHasher{},
		// client.ParseRedirect has judged the URI by now, and more strictly than fosite would.
		RedirectSecureChecker: func(context.Context, *url.URL) bool { return true },
		// The challenge is stored with the code, on the grant's row.
		SanitationWhiteList: []string{"redirect_uri", "code_challenge"},
	}
	provider := compose.Compose(config, storage{cfg.Clients}, strategy{},
		compose.OAuth2AuthorizeExplicitFactory,
		compose.OAuth2RefreshTokenGrantFactory,
		compose.OAuth2TokenRevocationFactory,
		compose.OAuth2PKCEFactory, // after the code handler, whose code it needs
	)
	return &Server{Config: cfg, provider: provider, forms: cfg.Key.Sealer("consent form")}
}

func (s *Server) grace(clientID string) vend.Grace {
	return vend.Grace{
		Window: s.RefreshGrace,
		Named: s.RefreshGrace > 0 && slices.ContainsFunc(s.GraceClients, func(named string) bool {
			named = strings.TrimSpace(named)
			return named == "*" || named == clientID
		}),
	}
}
