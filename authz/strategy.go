package authz

import (
	"context"
	"time"

	"github.com/ory/fosite"
	"github.com/ory/fosite/handler/oauth2"

	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/vend"
)

// strategy makes fosite's codes and tokens ours: opaque, prefixed, and stored as a hash.
// What fosite calls a signature is the row's id and the hash of the whole token, so nothing,
// not even replay detection, can be set off with a part of one.
type strategy struct{}

var _ oauth2.CoreStrategy = strategy{}

func signature(ref secret.Ref) string { return string(ref.Hash) + ref.ID }

func refOf(signature string) secret.Ref {
	if len(signature) < secret.HashSize {
		return secret.Ref{}
	}
	return secret.Ref{Hash: []byte(signature[:secret.HashSize]), ID: signature[secret.HashSize:]}
}

func sign(kind secret.Kind, token string) string {
	ref, _ := kind.Parse(token)
	return signature(ref)
}

func generate(kind secret.Kind, id string) (token, sig string, err error) {
	token, ref := kind.New(id)
	return token, signature(ref), nil
}

func (strategy) AuthorizeCodeSignature(_ context.Context, token string) string {
	return sign(secret.Code, token)
}

func (strategy) AccessTokenSignature(_ context.Context, token string) string {
	return sign(secret.AccessToken, token)
}

func (strategy) RefreshTokenSignature(_ context.Context, token string) string {
	return sign(secret.RefreshToken, token)
}

func (strategy) GenerateAuthorizeCode(_ context.Context, r fosite.Requester) (string, string, error) {
	return generate(secret.Code, r.GetID())
}

// GenerateAccessToken is called first, and names the row that the refresh token shares.
func (strategy) GenerateAccessToken(ctx context.Context, _ fosite.Requester) (string, string, error) {
	pair := &flowOf(ctx).pair
	pair.ID = secret.NewID()
	return generate(secret.AccessToken, pair.ID)
}

func (strategy) GenerateRefreshToken(ctx context.Context, _ fosite.Requester) (string, string, error) {
	return generate(secret.RefreshToken, flowOf(ctx).pair.ID)
}

func (strategy) ValidateAuthorizeCode(ctx context.Context, _ fosite.Requester, _ string) error {
	if codeExpired(flowOf(ctx).grant) {
		return fosite.ErrTokenExpired
	}
	return nil
}

// codeExpired is false for a spent code, whose replay must be noticed however late it comes.
func codeExpired(g vend.Grant) bool {
	return g.IssuedAt.IsZero() && !live.At(time.Now(), g.CodeExpiresAt)
}

// ValidateRefreshToken has nothing to add: the lookup matched the whole token and a live grant.
func (strategy) ValidateRefreshToken(context.Context, fosite.Requester, string) error { return nil }

// ValidateAccessToken refuses all. Only introspection calls it, which would also accept a refresh
// token, so it is not composed: authz/bearer looks access tokens up itself.
func (strategy) ValidateAccessToken(context.Context, fosite.Requester, string) error {
	return fosite.ErrInactiveToken
}
