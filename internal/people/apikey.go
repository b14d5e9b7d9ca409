package people

import (
	"context"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// KeyRequest is a new API key as a person typed it.
type KeyRequest struct {
	Name   string
	Scopes []string
	TTL    string
}

// CreateAPIKey makes a key for the actor, and returns its secret for the only time.
func (s *Service) CreateAPIKey(ctx context.Context, by Actor, req KeyRequest) (string, error) {
	k := Credential{ID: secret.NewID(), Owner: by.Person, Kind: Key}
	var err error
	if k.Name, err = text.Line("name", req.Name, text.MaxName); err != nil {
		return "", err
	}
	if k.Name == "" {
		return "", fault.Field("name", "say what the key is for, such as deploy script")
	}
	if k.Scopes, err = by.Person.parseOwnScopes(req.Scopes); err != nil {
		return "", err
	}
	ttl, err := text.ParseLifetime("ttl", req.TTL)
	if err != nil {
		return "", err
	}
	k.ExpiresAt = live.Expiry(time.Now(), ttl)
	token, ref := secret.APIKey.New(k.ID)
	return token, s.store.CreateCredential(ctx, by, k, ref.Hash)
}
