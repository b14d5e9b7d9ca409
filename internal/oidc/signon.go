package oidc

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"switchboard/internal/egress"
	"switchboard/internal/fault"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/internal/trip"
)

// Errand is what a person was doing when they left for the provider.
type Errand struct {
	Next       string // the page to go on to
	Invitation string // or a set-up link
	SessionID  string // of the person who is linking their account
}

// Trip is one sign-in that is under way.
type Trip struct {
	Errand
	Browser, Nonce, Verifier string
}

// SignOn signs people in through one provider, by the code flow with PKCE and a nonce.
type SignOn struct {
	Issuer                 *Issuer
	ClientID, ClientSecret string
	RedirectURI            string
	Trips                  trip.Keeper[Trip]
}

// Account is a person at the provider.
type Account struct {
	Issuer, Subject string
	Email           string
	// Domain is that of the email, if the provider vouches for it.
	Domain string
}

func (s *SignOn) client(config configuration) *oauth2.Config {
	return &oauth2.Config{
		ClientID: s.ClientID, ClientSecret: s.ClientSecret, RedirectURL: s.RedirectURI, Scopes: []string{"openid", "email"},
		Endpoint: oauth2.Endpoint{AuthURL: config.Authorization, TokenURL: config.Token},
	}
}

// Begin returns the URL at which to sign in. browser is a secret that only this browser can show again.
func (s *SignOn) Begin(ctx context.Context, browser string, errand Errand) (string, error) {
	config, err := s.Issuer.configuration(ctx)
	if err != nil {
		return "", err
	}
	t := Trip{errand, browser, secret.Random(32), oauth2.GenerateVerifier()}
	state, err := s.Trips.Begin(ctx, t)
	return s.client(config).AuthCodeURL(state, oauth2.S256ChallengeOption(t.Verifier), oauth2.SetAuthURLParam("nonce", t.Nonce)), err
}

// Finish takes the provider's answer. It must come to the browser that began the trip, or a
// stranger's link could sign that browser in as the stranger.
func (s *SignOn) Finish(ctx context.Context, browser string, answer url.Values) (Account, Errand, error) {
	t, err := s.Trips.Take(ctx, answer.Get("state"))
	if err != nil {
		return Account{}, Errand{}, err
	}
	if t.Browser != browser {
		return Account{}, Errand{}, fault.New(fault.Forbidden, "this sign-in was begun in another browser, so nothing was done; start again")
	}
	account, err := s.redeem(ctx, t, answer)
	return account, t.Errand, err
}

type idClaims struct {
	jwt.Claims
	Nonce      string `json:"nonce"`
	Authorized string `json:"azp"`
	Email      string `json:"email"`
	// Some providers write it as a string.
	Verified json.RawMessage `json:"email_verified"`
	Hosted   string          `json:"hd"`
}

func (s *SignOn) redeem(ctx context.Context, t Trip, answer url.Values) (a Account, _ error) {
	config, err := s.Issuer.configuration(ctx)
	if err != nil {
		return a, err
	}
	code, err := trip.Code(answer, s.Issuer.Name, config.SendsIss)
	if err != nil {
		return a, err
	}
	tokens, err := s.client(config).Exchange(context.WithValue(ctx, oauth2.HTTPClient, s.Issuer.http), code, oauth2.VerifierOption(t.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return a, fault.New(fault.Internal, "the provider refused this server with %s; its operator should check --sso-client-id and --sso-client-secret",
			trip.PlainError(refused.ErrorCode))
	} else if err != nil {
		return a, egress.Unreachable("the provider", err)
	}
	idToken, _ := tokens.Extra("id_token").(string)
	c, err := Claims[idClaims](idToken)
	switch {
	case err != nil || c.Subject == "":
		return a, fault.New(fault.Invalid, "the provider sent no ID token")
	case !c.Audience.Contains(s.ClientID) || (c.Authorized != s.ClientID && (c.Authorized != "" || len(c.Audience) > 1)):
		return a, fault.New(fault.Invalid, "the ID token is for another client")
	case c.Nonce != t.Nonce:
		return a, fault.New(fault.Invalid, "the ID token is for another sign-in")
	}
	if err := s.Issuer.Verify(ctx, idToken, c.Claims); err != nil {
		return a, err
	}
	if (c.Email == "" || c.Verified == nil) && config.UserInfo != "" {
		client := *s.Issuer.http
		client.Transport = &oauth2.Transport{Source: oauth2.StaticTokenSource(tokens), Base: client.Transport}
		// Without it the account only lacks a verified email, which someone who is linked or invited does not need.
		if more, err := egress.GetJSON[idClaims](ctx, &client, config.UserInfo); err == nil && more.Subject == c.Subject && more.Email != "" {
			c.Email, c.Verified = more.Email, more.Verified
		}
	}
	return c.account(), nil
}

// google verifies any address that a private account could once read mail at. Only hd says that
// the domain's owner runs the account.
const google = "https://accounts.google.com"

func (c idClaims) account() Account {
	a := Account{Issuer: c.Issuer, Subject: c.Subject, Email: c.Email}
	if strings.Trim(string(c.Verified), `"`) == "true" && (c.Issuer != google || c.Hosted != "") {
		a.Domain = text.Fold(c.Email[strings.LastIndex(c.Email, "@")+1:])
	}
	return a
}
