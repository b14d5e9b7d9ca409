package authz

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/ory/fosite"

	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/vend"
)

// formLifetime is how long a person may look at the consent page before answering.
const formLifetime = 30 * time.Minute

var errStaleForm = fault.New(fault.Conflict, "this consent page is too old, or belongs to another sign-in; start again from the app")

// NewForm returns the token that a consent page must post back. It stores nothing, and is bound
// to the session, the exact request shown, and the role that decides which scopes were.
func (s *Server) NewForm(by people.Session, r *Request) string {
	return secret.SealJSON(s.forms, vend.Form{ID: secret.NewID(), ExpiresAt: time.Now().Add(formLifetime)}, formBinding(by, r))
}

func formBinding(by people.Session, r *Request) string {
	return fmt.Sprint(by.ID, " ", by.Actor.Person.Admin, " ", r.Query())
}

func (s *Server) openForm(by people.Session, r *Request, token string) (vend.Form, error) {
	form, err := secret.OpenJSON[vend.Form](s.forms, token, formBinding(by, r))
	if err != nil || !live.At(time.Now(), form.ExpiresAt) {
		return form, errStaleForm
	}
	return form, nil
}

// Approval is what the consent page posts.
type Approval struct {
	Form   string
	Picked string   // the person's choice of mount, which counts only if the request named none
	Shown  []string // the revisions of the templates on the page
}

// Approve makes the grant, and returns the URL that takes its code to the client.
func (s *Server) Approve(ctx context.Context, by people.Session, r *Request, posted Approval) (string, error) {
	form, err := s.openForm(by, r, posted.Form)
	if err != nil {
		return "", err
	}
	ctx, f := newFlow(ctx)
	if f.grant, err = s.newGrant(ctx, by.Actor, r, posted); err != nil {
		return "", err
	}
	r.parsed.SetID(form.ID)
	response, err := s.provider.NewAuthorizeResponse(ctx, r.parsed, &session{limit: f.grant.EndpointExpiresAt})
	if err != nil {
		return "", err
	}
	if err := s.Vend.Approve(ctx, by.Actor, form, f.grant, f.code); err != nil {
		return "", err
	}
	return r.answer(url.Values{"code": {response.GetCode()}}), nil
}

// newGrant is what the person would grant by approving.
func (s *Server) newGrant(ctx context.Context, by people.Actor, r *Request, posted Approval) (vend.Grant, error) {
	g := vend.Grant{PersonID: by.Person.ID, ClientID: r.Client.ID, ClientName: r.Client.Name, Redirect: r.Redirect.String()}
	if r.API {
		if g.Scopes = by.Person.Within(r.Scopes); len(g.Scopes) == 0 {
			return g, r.OnlyForAdmins()
		}
		return g, nil
	}
	slug := cmp.Or(r.Slug, posted.Picked)
	if slug == "" {
		return g, fault.Field("endpoint", "choose the endpoint that it may use")
	}
	o, err := s.Vend.Offer(ctx, by, slug)
	if err == nil && o.Template != "" && !slices.Contains(posted.Shown, o.Revision) {
		err = vend.ErrTemplateChanged
	}
	if g.EndpointID, g.Slug, g.EndpointExpiresAt = o.ID, o.Slug, o.ExpiresAt; o.Fresh {
		g.Vends = &o
	}
	return g, err
}

// Deny returns the URL that tells the client so.
func (s *Server) Deny(ctx context.Context, by people.Session, r *Request, formToken string) (string, error) {
	form, err := s.openForm(by, r, formToken)
	if err != nil {
		return "", err
	}
	if err := s.Vend.Deny(ctx, by.Actor, form, r.Client.ID, r.Slug); err != nil {
		return "", err
	}
	return r.refuse(fosite.ErrAccessDenied.WithHint("The person denied the request.")).Back, nil
}
