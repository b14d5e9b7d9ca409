package authz

import (
	"context"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/ory/fosite"

	"switchboard/authz/bearer"
	"switchboard/authz/client"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/vend"
)

// flow is one request's passage through fosite. fosite checks a credential in one call and
// spends it in several others, between which a racer could slip. So its writes are only gathered
// here, and the handler commits them as one act before it answers.
type flow struct {
	client *oauthClient // set before an authorization; otherwise looked up
	grant  vend.Grant   // of the code or token that was presented, or being made
	spend  secret.Ref   // the code or refresh token to spend
	code   secret.Ref   // the code to store
	pair   vend.Pair    // the tokens to store
	revoke bool         // the grant is to end

	atPKCE bool // every check before the verifier's has passed

	// fault is a failure of the database. fosite would report it as the client's own error, and
	// the client would throw its tokens away.
	fault error
}

type flowKey struct{}

func newFlow(ctx context.Context) (context.Context, *flow) {
	f := &flow{}
	return context.WithValue(ctx, flowKey{}, f), f
}

func flowOf(ctx context.Context) *flow { return ctx.Value(flowKey{}).(*flow) }

// find looks up the grant of what was presented, if that is of one of the kinds and has a live one.
// It comes before fosite, which would ask for a code three times, and for its client besides.
func (f *flow) find(ctx context.Context, grants *vend.Service, presented string, kinds ...secret.Kind) (err error) {
	for _, kind := range kinds {
		if ref, ok := kind.Parse(presented); ok {
			if f.grant, err = grants.GrantBy(ctx, kind, ref); !errors.Is(err, live.ErrEnded) {
				return err
			}
		}
	}
	return nil
}

// or returns the database's failure if there was one, and otherwise err.
func (f *flow) or(err error) error {
	if f.fault != nil {
		return f.fault
	}
	return err
}

// session carries expiries for fosite. It never lets one pass the endpoint's.
type session struct {
	limit        time.Time
	code, access time.Time
}

func (s *session) SetExpiresAt(kind fosite.TokenType, at time.Time) {
	if !s.limit.IsZero() && at.After(s.limit) {
		at = s.limit
	}
	switch kind {
	case fosite.AuthorizeCode:
		s.code = at
	case fosite.AccessToken:
		s.access = at
	}
}

func (s *session) GetExpiresAt(kind fosite.TokenType) time.Time {
	switch kind {
	case fosite.AuthorizeCode:
		return s.code
	case fosite.AccessToken:
		return s.access
	}
	return time.Time{}
}

func (*session) GetUsername() string     { return "" }
func (*session) GetSubject() string      { return "" }
func (s *session) Clone() fosite.Session { return new(*s) }

// oauthClient is a client as fosite sees it. It lists only the redirect that our own matcher
// accepted, since fosite's is both too strict and too lax about loopback.
type oauthClient struct {
	fosite.DefaultClient
}

var (
	grantTypes    = []string{"authorization_code", "refresh_token"}
	responseTypes = []string{"code"}
	allScopes     = append([]string{bearer.MountScope}, text.Strings(people.AllScopes)...)
)

func grantedScopes(g vend.Grant) []string {
	if g.ForAPI() {
		return text.Strings(g.Scopes)
	}
	return []string{bearer.MountScope}
}

func newOAuthClient(c client.Client, redirects ...string) *oauthClient {
	return &oauthClient{fosite.DefaultClient{
		ID: c.ID, Secret: c.SecretHash, Public: c.SecretHash == nil, RedirectURIs: redirects,
		GrantTypes: grantTypes, ResponseTypes: responseTypes, Scopes: allScopes,
	}}
}

// GetResponseModes lets a client spell out the default, which fosite would otherwise refuse.
func (*oauthClient) GetResponseModes() []fosite.ResponseModeType {
	return []fosite.ResponseModeType{fosite.ResponseModeQuery}
}

// secretHasher replaces bcrypt, which would let any stranger burn a quarter second of CPU.
type secretHasher struct{}

func (secretHasher) Hash(_ context.Context, data []byte) ([]byte, error) {
	return secret.Hash(string(data)), nil
}

func (secretHasher) Compare(_ context.Context, hash, data []byte) error {
	if subtle.ConstantTimeCompare(hash, secret.Hash(string(data))) != 1 {
		return fosite.ErrInvalidClient
	}
	return nil
}
