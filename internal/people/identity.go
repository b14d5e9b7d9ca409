package people

import (
	"context"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/secret"
	"switchboard/internal/site"
	"switchboard/internal/text"
)

// maxSubject is four times what OpenID Connect allows, which some CI systems exceed.
const maxSubject = 1024

// ErrLinked refuses a second link for one identity.
var ErrLinked = fault.New(fault.Conflict, "this subject of this issuer is linked already; revoke that link first").On("subject")

// LinkRequest is a new link as an admin typed it.
type LinkRequest struct {
	Issuer, Subject string
	Email           string
	Scopes          []string
}

// LinkIdentity lets the tokens that an issuer signs for one subject act for a person. Issuer and
// subject are compared exactly. A token's email claim plays no part: many issuers let their
// users choose it.
func (s *Service) LinkIdentity(ctx context.Context, by Actor, req LinkRequest) error {
	if err := by.Require(Admin); err != nil {
		return err
	}
	c := Credential{ID: secret.NewID(), Kind: Identity}
	var err error
	if c.Issuer, err = site.ParseIssuer(req.Issuer); err != nil {
		return fault.Field("issuer", "%v", err)
	}
	if c.Subject, err = text.Line("subject", req.Subject, maxSubject); err != nil {
		return err
	}
	if c.Name = c.Subject; c.Subject == "" {
		return fault.Field("subject", "give the sub claim of its tokens, exactly")
	}
	if c.Owner, err = s.byEmail(ctx, req.Email); fault.Is(err, fault.NotFound) {
		return fault.Field("email", "%v", err)
	} else if err != nil {
		return err
	}
	if c.Scopes, err = c.Owner.parseOwnScopes(req.Scopes); err != nil {
		return err
	}
	return s.store.CreateCredential(ctx, by, c, nil)
}

// Identities lists everyone's links to an admin, newest first.
func (s *Service) Identities(ctx context.Context, by Actor, page paging.Request) (paging.Page[Credential], error) {
	if err := by.Require(Admin); err != nil {
		return paging.Page[Credential]{}, err
	}
	return s.store.Credentials(ctx, "", Identity, page)
}

// ActorByIdentity returns who acts through a verified token's subject, or live.ErrEnded.
func (s *Service) ActorByIdentity(ctx context.Context, issuer, subject string) (Actor, error) {
	c, err := s.store.CredentialByIdentity(ctx, issuer, subject)
	if err != nil {
		return Actor{}, err
	}
	return s.actThrough(ctx, c)
}
