package vault

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/trip"
	"switchboard/internal/upstream"
)

// pending is an authorization that a person has begun at a provider.
type pending struct {
	PersonID         string
	Upstream, Target string
	Verifier         string
	Client           identity
	Scopes           []string
	Next             string
}

// Begin returns the URL at which the person authorizes us. Finish gives next back.
func (v *Vault) Begin(ctx context.Context, by people.Actor, u upstream.Upstream, next string) (string, error) {
	if err := v.pace.Take(by.Person.ID); err != nil {
		return "", err
	}
	provider, err := v.upstreams.Verify(ctx, u)
	if err != nil {
		return "", err
	}
	c, err := v.Connection(ctx, by.Person.ID, u)
	if err != nil {
		return "", err
	}
	p := pending{PersonID: by.Person.ID, Upstream: u.Name, Target: u.Target(), Scopes: c.Asks(u), Next: next}
	if p.Client, err = v.identify(ctx, u, provider, p.Scopes); err != nil {
		return "", err
	}
	var options []oauth2.AuthCodeOption
	if u.OAuth.PKCE != upstream.NoPKCE {
		p.Verifier = oauth2.GenerateVerifier()
		options = append(options, oauth2.S256ChallengeOption(p.Verifier))
	}
	if u.Discovers() {
		options = append(options, oauth2.SetAuthURLParam("resource", p.Client.Resource))
	}
	state, err := v.trips.Begin(ctx, p)
	config := oauth2.Config{
		ClientID: p.Client.ID, RedirectURL: RedirectURI(v.site, u.Name), Scopes: p.Scopes, Endpoint: oauth2.Endpoint{AuthURL: u.OAuth.AuthorizationEndpoint},
	}
	return config.AuthCodeURL(state, options...), err
}

// Finish takes the provider's answer at the redirect URI of the upstream with the name. Every
// check comes before the token request, and the state is spent whichever of them fails.
func (v *Vault) Finish(ctx context.Context, by people.Actor, name string, answer url.Values) (next string, err error) {
	ctx = context.WithoutCancel(ctx)
	p, err := v.trips.Take(ctx, answer.Get("state"))
	if err != nil {
		return "", err
	}
	if by.Person.ID != p.PersonID {
		err = fault.New(fault.Forbidden, "someone else began this attempt to connect, so nothing was stored")
	} else {
		err = v.finish(ctx, by, name, p, answer)
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		e := audit.Entry{Kind: audit.ConnectRefused, PersonID: p.PersonID, Actor: by.String(), Detail: p.Upstream + ": " + f.Message}
		err = errors.Join(err, v.store.Tally(ctx, e))
	}
	return p.Next, err
}

func (v *Vault) finish(ctx context.Context, by people.Actor, name string, p pending, answer url.Values) error {
	if name != p.Upstream {
		return fault.New(fault.Invalid, "the answer came to the redirect URI of another upstream, so nothing was stored")
	}
	u, err := v.upstreams.GetKnown(ctx, by.Person, name)
	if err != nil {
		return err
	}
	if u.Target() != p.Target {
		return upstream.ErrChanged
	}
	provider, err := v.upstreams.Verify(ctx, u)
	if err != nil {
		return err
	}
	code, err := trip.Code(answer, u.OAuth.Issuer, provider.Verified.SendsIss)
	if fault.Is(err, fault.Conflict) && len(without(p.Scopes, u.OAuth.Scopes)) > 0 {
		// The scopes that the upstream asked for may be what the provider refuses, and must not bar the way for good.
		c, lookup := v.Connection(ctx, by.Person.ID, u)
		return errors.Join(err, lookup, v.store.WantScopes(ctx, c.ID, without(c.Scopes, u.OAuth.Scopes)))
	} else if err != nil {
		return err
	}
	form := url.Values{"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {RedirectURI(v.site, u.Name)}}
	if p.Verifier != "" {
		form.Set("code_verifier", p.Verifier)
	}
	t, scope, err := v.requestTokens(ctx, u, p.Client, form)
	if err != nil {
		return err
	}
	c, err := v.connect(ctx, by, u, t, granted(p.Scopes, scope), without(p.Scopes, u.OAuth.Scopes))
	if short := without(u.OAuth.Scopes, c.Scopes); err == nil && len(short) > 0 {
		return fault.New(fault.Conflict, "%s granted less than it must: %q is missing; connect again, and allow it. "+
			"If another scope includes it, an admin must take it off the upstream's list", u.Name, short)
	}
	return err
}

// unlisted are the scopes that providers grant without naming them in the token response.
var unlisted = []string{"offline_access", "openid", "profile", "email"}

// granted takes the provider's list for a narrowing only if it is in the words that were asked.
// Many answer with aliases, which would make a full grant look short for ever.
func granted(asked []string, scope string) []string {
	named, _ := upstream.ParseScopes(scope) // a list that cannot be read says nothing
	if len(named) == 0 || len(without(without(named, asked), unlisted)) > 0 {
		return asked
	}
	return slices.DeleteFunc(slices.Clone(asked), func(scope string) bool {
		return !slices.Contains(unlisted, scope) && !slices.ContainsFunc(including(scope), func(s string) bool { return slices.Contains(named, s) })
	})
}

// including returns a scope and those that include it, as GitHub has them: it names only the widest.
func including(scope string) []string {
	switch first, rest, _ := strings.Cut(scope, ":"); first {
	case "read":
		return []string{scope, rest, "write:" + rest, "admin:" + rest}
	case "write":
		return []string{scope, "admin:" + rest}
	case "public_repo", "repo_deployment", "security_events":
		return []string{scope, "repo"}
	default:
		return []string{scope, first}
	}
}
