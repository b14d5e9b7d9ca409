package authz

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/ory/fosite"
	"github.com/ory/fosite/handler/oauth2"
	"github.com/ory/fosite/handler/pkce"

	"switchboard/authz/client"
)

// storage answers fosite's reads from the rules, and gathers its writes in the request's flow.
type storage struct{ clients *client.Service }

var _ interface {
	fosite.Storage
	oauth2.CoreStorage
	oauth2.TokenRevocationStorage
	pkce.PKCERequestStorage
} = storage{}

func (s storage) GetClient(ctx context.Context, id string) (fosite.Client, error) {
	f := flowOf(ctx)
	if f.client != nil {
		return f.client, nil
	}
	if g := f.grant; g.ID != "" && g.ClientID == id { // a blocked client has no grants
		return newOAuthClient(client.Client{ID: id, SecretHash: g.ClientSecretHash}), nil
	}
	c, err := s.clients.Known(ctx, id)
	if errors.Is(err, client.ErrUnknown) || errors.Is(err, client.ErrBlocked) {
		return nil, err
	} else if err != nil {
		f.fault = err
		return nil, err
	}
	return newOAuthClient(c), nil
}

// load returns the grant that the flow has found, as the request that made it.
func load(ctx context.Context) (fosite.Requester, error) {
	f := flowOf(ctx)
	if f.grant.ID == "" {
		return nil, fosite.ErrNotFound
	}
	return &fosite.Request{
		ID:           f.grant.ID,
		Client:       newOAuthClient(client.Client{ID: f.grant.ClientID}),
		GrantedScope: grantedScopes(f.grant),
		Session:      &session{limit: f.grant.EndpointExpiresAt},
		// The redirect is left out, and compared by our own matcher.
		Form: url.Values{"code_challenge": {f.grant.Challenge}, "code_challenge_method": {"S256"}},
	}, nil
}

// GetAuthorizeCodeSession returns a spent code like any other. So a replay ends the grant only if
// it has the client and the verifier too, and a code in a browser's history is of no use to anyone.
func (storage) GetAuthorizeCodeSession(ctx context.Context, _ string, _ fosite.Session) (fosite.Requester, error) {
	return load(ctx)
}

func (storage) GetPKCERequestSession(ctx context.Context, _ string, _ fosite.Session) (fosite.Requester, error) {
	flowOf(ctx).atPKCE = true
	return load(ctx)
}

// GetRefreshTokenSession returns a rotated token like any other. Whether it may be used is
// decided in the transaction that spends it, the only place where the answer cannot be stale.
func (storage) GetRefreshTokenSession(ctx context.Context, _ string, _ fosite.Session) (fosite.Requester, error) {
	return load(ctx)
}

func (storage) GetAccessTokenSession(ctx context.Context, _ string, _ fosite.Session) (fosite.Requester, error) {
	return load(ctx)
}

func (storage) CreateAuthorizeCodeSession(ctx context.Context, signature string, r fosite.Requester) error {
	f := flowOf(ctx)
	f.code = refOf(signature)
	f.grant.Challenge = r.GetRequestForm().Get("code_challenge")
	f.grant.CodeExpiresAt = r.GetSession().GetExpiresAt(fosite.AuthorizeCode)
	return nil
}

func (storage) InvalidateAuthorizeCodeSession(ctx context.Context, signature string) error {
	flowOf(ctx).spend = refOf(signature)
	return nil
}

func (storage) RotateRefreshToken(ctx context.Context, _, signature string) error {
	flowOf(ctx).spend = refOf(signature)
	return nil
}

func (storage) CreateAccessTokenSession(ctx context.Context, signature string, r fosite.Requester) error {
	pair := &flowOf(ctx).pair
	pair.AccessHash, pair.AccessExpiresAt = refOf(signature).Hash, r.GetSession().GetExpiresAt(fosite.AccessToken)
	return nil
}

func (storage) CreateRefreshTokenSession(ctx context.Context, signature, _ string, _ fosite.Requester) error {
	flowOf(ctx).pair.RefreshHash = refOf(signature).Hash
	return nil
}

// RevokeRefreshToken is called once fosite has seen that the token is the client's own.
func (storage) RevokeRefreshToken(ctx context.Context, _ string) error {
	flowOf(ctx).revoke = true
	return nil
}

// RevokeAccessToken always comes with RevokeRefreshToken, which takes both kinds.
func (storage) RevokeAccessToken(context.Context, string) error { return nil }

// The challenge lives and dies with its code. Deleting it before the comparison, as fosite asks,
// would let anyone who saw a code spoil it with a wrong verifier.

func (storage) CreatePKCERequestSession(context.Context, string, fosite.Requester) error { return nil }
func (storage) DeletePKCERequestSession(context.Context, string) error                   { return nil }

// Only features that are not composed call the rest.

func (storage) DeleteAccessTokenSession(context.Context, string) error  { return errors.ErrUnsupported }
func (storage) DeleteRefreshTokenSession(context.Context, string) error { return errors.ErrUnsupported }
func (storage) ClientAssertionJWTValid(context.Context, string) error   { return errors.ErrUnsupported }
func (storage) SetClientAssertionJWT(context.Context, string, time.Time) error {
	return errors.ErrUnsupported
}
