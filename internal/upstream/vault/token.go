package vault

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/trip"
	"switchboard/internal/upstream"
)

// maxEarly is how long before its expiry a token is refreshed, unless that is over a quarter of its life.
const maxEarly = 30 * time.Second

// tokenPatience is long, since a provider that answers too late has still spent what it was sent.
const tokenPatience = 45 * time.Second

// refusedError is a token endpoint's own no.
type refusedError struct {
	upstream, code string
	final          bool // no later request with this grant can succeed
}

func (e *refusedError) Error() string { return e.Unwrap().Error() }

func (e *refusedError) Unwrap() error {
	return fault.New(fault.Internal, "the token endpoint of %s refused with %s", e.upstream, e.code)
}

var passingCodes = []string{"temporarily_unavailable", "server_error", "slow_down"}

// finalCodes are the standard's word for a dead grant, and those of GitHub and Slack.
var finalCodes = []string{"invalid_grant", "bad_refresh_token", "invalid_refresh_token"}

// requestTokens makes exactly one request to the configured token endpoint, and returns the
// scopes that it names. Of the library's clients, only this one can send resource on a refresh.
func (v *Vault) requestTokens(ctx context.Context, u upstream.Upstream, client identity, form url.Values) (t tokens, scope string, _ error) {
	if u.Discovers() {
		form.Set("resource", client.Resource)
	}
	config := clientcredentials.Config{
		ClientID: client.ID, ClientSecret: client.secret(u), TokenURL: u.OAuth.TokenEndpoint, EndpointParams: form, AuthStyle: client.style(u),
	}
	asked, out := time.Now(), v.upstreams.Client(config.TokenURL)
	out.Timeout = tokenPatience
	got, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, out))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if status := refused.Response.StatusCode; !egress.Passing(status) && !slices.Contains(passingCodes, refused.ErrorCode) &&
			(refused.ErrorCode != "" || status == http.StatusBadRequest) {
			// A configured client can be mended, and our document fetched again, but a registered one that is gone took its grants along.
			registered := u.OAuth.ClientID == "" && client.ID != v.Document(u.Name).ClientID
			final := slices.Contains(finalCodes, refused.ErrorCode) || (refused.ErrorCode == "invalid_client" && registered)
			return t, "", &refusedError{u.Name, trip.PlainError(refused.ErrorCode), final}
		}
		err = &egress.StatusError{Status: refused.Response.StatusCode}
	}
	if err != nil || !isToken(got.AccessToken) {
		return t, "", egress.Unreachable("the token endpoint of "+u.Name, err)
	}
	t = tokens{Access: got.AccessToken, Refresh: got.RefreshToken, RenewAt: got.Expiry, ExpiresAt: got.Expiry, Client: client}
	if t.Refresh != "" && !got.Expiry.IsZero() {
		t.RenewAt = got.Expiry.Add(-min(maxEarly, got.Expiry.Sub(asked)/4))
	}
	scope, _ = got.Extra("scope").(string)
	return t, scope, nil
}
