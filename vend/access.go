package vend

import (
	"context"
	"time"

	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// Access is what one presented credential reaches. A key and a token differ only in what can
// end them.
type Access struct {
	Endpoint   Endpoint
	GrantID    string    // empty for a key
	ClientID   string    // empty for a key
	ExpiresAt  time.Time // the token's; zero for a key
	LastUsedAt time.Time
}

// GrantOrKeyID is what MCP sessions and live work hang off.
func (a Access) GrantOrKeyID() string {
	if a.GrantID != "" {
		return a.GrantID
	}
	return a.Endpoint.KeyID
}

// RefusedError is a credential that we know, and refuse. The caller is told no more than if it
// were unknown; the reason is for its owner.
type RefusedError struct {
	Access Access
	Reason Refusal
}

func (e *RefusedError) Error() string { return string(e.Reason) }

// Unwrap makes the refusal a live.ErrEnded.
func (*RefusedError) Unwrap() error { return live.ErrEnded }

// Authenticate looks a key or an access token up, for a request to /mcp/{mount}.
// Nothing is cached, so a revocation holds from its commit on. Every refusal is a live.ErrEnded.
func (s *Service) Authenticate(ctx context.Context, credential, mount string) (a Access, err error) {
	if ref, ok := secret.EndpointKey.Parse(credential); ok {
		a, err = s.store.AccessByKey(ctx, ref)
	} else if ref, ok := secret.AccessToken.Parse(credential); ok {
		a, err = s.store.AccessByToken(ctx, ref)
	} else {
		err = live.ErrEnded
	}
	switch {
	case err != nil:
		return Access{}, err
	case a.Endpoint.Mount() != text.Fold(mount):
		return Access{}, &RefusedError{a, WrongEndpoint}
	case !live.At(time.Now(), a.ExpiresAt, a.Endpoint.ExpiresAt):
		return Access{}, &RefusedError{a, Expired}
	}
	live.NoteUse(ctx, a.LastUsedAt, func() error { return s.store.TouchAccess(ctx, a) })
	return a, nil
}

// UsageOf returns how much each of the endpoints is used, on all servers.
func UsageOf(ctx context.Context, servers live.Surveyor, endpoints ...Endpoint) []live.Usage {
	var survey live.Survey
	for _, e := range endpoints {
		survey.Endpoints = append(survey.Endpoints, e.ID)
	}
	return servers.Survey(ctx, survey).Endpoints
}
