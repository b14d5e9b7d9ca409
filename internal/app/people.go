package app

import (
	"fmt"
	"strings"

	"switchboard/internal/oidc"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/internal/trip"
	"switchboard/web/view"
)

// signOn returns nil unless single sign-on is configured.
func (a *App) signOn(cfg Config, key secret.MasterKey) (*oidc.SignOn, error) {
	if cfg.SSOIssuer == "" {
		return nil, nil
	}
	issuer, err := oidc.NewIssuer(cfg.SSOIssuer, a.egress)
	return &oidc.SignOn{
		Issuer: issuer, ClientID: strings.TrimSpace(cfg.SSOClientID), ClientSecret: strings.TrimSpace(cfg.SSOClientSecret),
		RedirectURI: a.Site.URL(view.SignOn + "/callback"), Trips: trip.Keeper[oidc.Trip]{Store: a.store, Sealer: key.Sealer("sign-on attempt")},
	}, flagError("--sso-issuer", err)
}

func (c Config) signInPolicy() (people.Policy, error) {
	policy := people.Policy{NoPasswords: !c.Passwords}
	domains, err := text.Words("", 100, c.SSODomains)
	for _, typed := range domains {
		domain := strings.TrimPrefix(text.Fold(typed), "@")
		if _, err := people.ParseEmail("someone@" + domain); err != nil || strings.ContainsAny(domain, "*/") {
			return policy, fmt.Errorf("--sso-domains: %q is not one domain, such as example.com", typed)
		}
		policy.Domains = append(policy.Domains, domain)
	}
	return policy, flagError("--sso-domains", err)
}
