// Package oidc believes the tokens of outside OpenID providers, and signs people in through one.
package oidc

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json" // matches names exactly, so a custom claim "SUB" is not the subject
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/site"
)

const (
	// keyLifetime is how long a key that its issuer has withdrawn can still be believed.
	keyLifetime = 5 * time.Minute
	// clockSkew is how far ahead an issuer's clock may be. An expiry gets no such grace.
	clockSkew    = time.Minute
	fetchTimeout = 5 * time.Second
	maxDocument  = 1 << 20
)

// algorithms are the asymmetric ones. With none, anyone could sign; with HMAC, anyone who has the public key.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Issuer follows one issuer's configuration and signing keys. It forgets them in time, tells an
// outage from a bad signature, and bounds the fetches that forged tokens can cause; go-oidc does
// none of these.
type Issuer struct {
	Name   string
	http   *http.Client
	pace   *rate.Limiter
	flight singleflight.Group
	held   atomic.Pointer[published]
	down   atomic.Bool // the last fetch failed
}

type configuration struct {
	Issuer        string `json:"issuer"`
	Keys          string `json:"jwks_uri"`
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
	UserInfo      string `json:"userinfo_endpoint"`
	SendsIss      bool   `json:"authorization_response_iss_parameter_supported"`
}

type published struct {
	configuration
	keys  []jose.JSONWebKey
	until time.Time
}

// NewIssuer fetches nothing, so an issuer that is down does not keep the server from starting.
func NewIssuer(name string, out *egress.Guard) (*Issuer, error) {
	name, err := site.ParseIssuer(name)
	return &Issuer{Name: name, http: out.Allowing(name).Client(fetchTimeout, maxDocument), pace: rate.NewLimiter(1, 5)}, err
}

// DiscoveryURL is where an issuer publishes its OpenID configuration.
func DiscoveryURL(issuer string) string {
	return strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
}

// Claims reads a JWT's claims, which nothing has verified yet.
func Claims[T any](token string) (claims T, _ error) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(payload, &claims) == nil {
			return claims, nil
		}
	}
	return claims, fault.New(fault.Invalid, "the token is not a JWT")
}

// Verify checks a token's issuer, times and signature. A bad token is an Invalid fault.
func (i *Issuer) Verify(ctx context.Context, token string, c jwt.Claims) error {
	switch now := time.Now(); {
	case c.Issuer != i.Name:
		return fault.New(fault.Invalid, "the token is not from %s", i.Name)
	case c.Expiry == nil || !now.Before(c.Expiry.Time()):
		return fault.New(fault.Invalid, "the token has expired, or has no expiry")
	case c.NotBefore.Time().After(now.Add(clockSkew)):
		return fault.New(fault.Invalid, "the token is not valid yet; check the clocks")
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return fault.New(fault.Invalid, "the token is not signed with RSA, ECDSA or EdDSA")
	}
	if i.current().verifies(signed) {
		return nil
	}
	// The issuer may have rotated its keys.
	if err = i.refresh(ctx); i.current().verifies(signed) {
		return nil
	} else if err != nil {
		return err
	}
	return fault.New(fault.Invalid, "the signature matches no key of %s", i.Name)
}

// current is nil unless what the issuer published is recent.
func (i *Issuer) current() *published {
	if p := i.held.Load(); p != nil && time.Now().Before(p.until) {
		return p
	}
	return nil
}

func (p *published) verifies(signed *jose.JSONWebSignature) bool {
	id := signed.Signatures[0].Header.KeyID
	return p != nil && slices.ContainsFunc(p.keys, func(key jose.JSONWebKey) bool {
		if id != "" && id != key.KeyID {
			return false
		}
		_, err := signed.Verify(key)
		return err == nil
	})
}

func (i *Issuer) configuration(ctx context.Context) (configuration, error) {
	if i.current() == nil {
		if err := i.refresh(ctx); err != nil {
			return configuration{}, err
		}
	}
	config := i.held.Load().configuration
	for _, endpoint := range []string{config.Authorization, config.Token, cmp.Or(config.UserInfo, config.Token)} {
		if _, err := site.ParseRemote(endpoint); err != nil {
			return config, fault.New(fault.Internal, "nobody can sign in at %s: %v", i.Name, err)
		}
	}
	return config, nil
}

func (i *Issuer) refresh(ctx context.Context) error {
	<-i.flight.DoChan("", func() (any, error) {
		if i.pace.Allow() {
			err := i.fetch(context.WithoutCancel(ctx))
			if i.down.Store(err != nil); err != nil {
				slog.WarnContext(ctx, "could not get an issuer's keys", "issuer", i.Name, "error", err)
			}
		}
		return nil, nil
	})
	if i.down.Load() {
		return fault.New(fault.Internal, "the keys of %s cannot be fetched just now; the server's log says why", i.Name).After(fetchTimeout)
	}
	return nil
}

func (i *Issuer) fetch(ctx context.Context) error {
	config, err := egress.GetJSON[configuration](ctx, i.http, DiscoveryURL(i.Name))
	if err != nil {
		return err
	}
	if config.Issuer != i.Name {
		return fmt.Errorf("it calls itself %.200q", config.Issuer)
	}
	if _, err := site.ParseRemote(config.Keys); err != nil {
		return fmt.Errorf("jwks_uri: %w", err)
	}
	set, err := egress.GetJSON[struct{ Keys []json.RawMessage }](ctx, i.http, config.Keys)
	if err != nil {
		return err
	}
	p := &published{configuration: config, until: time.Now().Add(keyLifetime)}
	for _, raw := range set.Keys {
		// A key of a type that we lack must not spoil the others (RFC 7517, section 5).
		if key := new(jose.JSONWebKey); key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			p.keys = append(p.keys, *key)
		}
	}
	i.held.Store(p)
	return nil
}
