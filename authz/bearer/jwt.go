package bearer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4/jwt"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/oidc"
	"switchboard/internal/people"
	"switchboard/internal/text"
)

// jwtError refuses a JWT, and says why. It tells its holder only what the token itself holds,
// or what takes a valid signature to learn.
type jwtError struct{ code, message string }

func (e *jwtError) Error() string { return e.message }
func (*jwtError) Unwrap() error   { return live.ErrEnded }

func badJWT(format string, args ...any) error {
	return &jwtError{"invalid_token", fmt.Sprintf(format, args...)}
}

type claims struct {
	jwt.Claims
	ClientID string `json:"client_id"`
	// Issuers write scopes under either name, as one string or as a list: the form of an audience.
	Scope jwt.Audience `json:"scope"`
	Scp   jwt.Audience `json:"scp"`

	// Only an ID token has one of these three.
	Nonce      string `json:"nonce"`
	AccessHash string `json:"at_hash"`
	CodeHash   string `json:"c_hash"`

	Confirmation json.RawMessage `json:"cnf"`
}

func (c claims) scopes() []string {
	return strings.Fields(strings.Join(slices.Concat(c.Scope, c.Scp), " "))
}

// isFor reports whether the token was minted for the audience. An access token may have others
// too. An ID token may not: each of those parties holds it, and could present it here.
func (c claims) isFor(audience string) bool {
	accessToken := c.Nonce+c.AccessHash+c.CodeHash == "" && (c.ClientID != "" || len(c.scopes()) > 0)
	return c.Audience.Contains(audience) && (len(c.Audience) == 1 || accessToken)
}

// byJWT returns who acts through a token of a trusted issuer.
func (g *Guard) byJWT(ctx context.Context, token string) (people.Actor, error) {
	c, err := g.Issuers.verify(ctx, token)
	if err != nil {
		return people.Actor{}, err
	}
	by, err := g.People.ActorByIdentity(ctx, c.Issuer, c.Subject)
	if errors.Is(err, live.ErrEnded) {
		return by, badJWT("the subject %q of %s is linked to nobody; an admin can link it", text.Clip(c.Subject, 300), c.Issuer)
	}
	// A token that names some of our scopes was meant for no more than those.
	if named := people.InOrder(c.scopes()); len(named) > 0 {
		by.Scopes = slices.DeleteFunc(by.Scopes, func(s people.Scope) bool { return !slices.Contains(named, s) })
	}
	return by, err
}

// verify returns the claims of a good token. The audience is judged first, and the signature
// last, so that only a token which could be good makes us ask its issuer for keys.
func (is *Issuers) verify(ctx context.Context, token string) (c claims, err error) {
	if c, err = oidc.Claims[claims](token); err != nil {
		return c, badJWT("%v", err)
	}
	issuer := is.byName[c.Issuer]
	switch {
	case !c.isFor(is.Audience):
		return c, &jwtError{"audience_mismatch", fmt.Sprintf("the token is for %q; ask its issuer for one whose only audience is %s",
			text.Clip(strings.Join(c.Audience, ", "), 200), is.Audience)}
	case issuer == nil:
		return c, badJWT("the issuer %q is not, letter for letter, one that --trust-issuer names", text.Clip(c.Issuer, 200))
	case c.Confirmation != nil:
		return c, badJWT("the token is bound to a key, and this server takes only bearer tokens")
	}
	if err = issuer.Verify(ctx, token, c.Claims); fault.Is(err, fault.Invalid) {
		return c, badJWT("%v", err)
	}
	return c, err
}
