package authz

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/ory/fosite"

	"switchboard/authz/client"
	"switchboard/internal/gate"
	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/vend"
)

// Token serves the token endpoint.
func (s *Server) Token(w http.ResponseWriter, r *http.Request) {
	// A client that hangs up must not be able to stop its replay from being noticed.
	ctx, f := newFlow(context.WithoutCancel(r.Context()))
	request, response, err := s.grantTokens(ctx, f, r)
	if err != nil {
		s.refuse(w, r, f.or(err))
		return
	}
	s.provider.WriteAccessResponse(ctx, w, request, response)
}

func (s *Server) grantTokens(ctx context.Context, f *flow, r *http.Request) (fosite.AccessRequester, fosite.AccessResponder, error) {
	form, err := readForm(r)
	if err != nil {
		return nil, nil, err
	}
	kind, err := presented(form)
	if err != nil {
		return nil, nil, err
	}
	if err := f.find(ctx, s.Vend, form.Get(parameters[kind]), kind); err != nil {
		return nil, nil, err
	}
	if kind == secret.RefreshToken && form.Get("client_id") == "" && r.Header.Get("Authorization") == "" {
		// OAuth 2.1 lets a public client leave its id out. One with a secret still fails without it.
		if f.grant.ID == "" {
			return nil, nil, errDeadGrant
		}
		form.Set("client_id", f.grant.ClientID)
	}
	request, err := s.provider.NewAccessRequest(ctx, r, &session{})
	if err != nil {
		return nil, nil, s.diagnose(ctx, f, kind, err)
	}
	if reason, err := s.checkBinding(f.grant, kind, form); err != nil {
		s.Vend.NoteRefusal(ctx, f.grant.Access(), reason)
		return nil, nil, err
	}
	response, err := s.provider.NewAccessResponse(ctx, request)
	if errors.Is(err, fosite.ErrTokenExpired) { // between fosite's two looks at the code
		return nil, nil, errDeadGrant
	} else if err != nil {
		return nil, nil, err
	}
	gate.Vouch(ctx)                 // an answer that is lost after the commit would cost the client its grant
	response.SetTokenType("Bearer") // some clients copy it into a header, and compare it as it is
	return request, response, s.commit(ctx, f, kind)
}

// parameters names the form field that carries each kind of credential.
var parameters = map[secret.Kind]string{secret.Code: "code", secret.RefreshToken: "refresh_token"}

// presented returns the kind of credential that the request spends.
func presented(form url.Values) (secret.Kind, error) {
	var kind secret.Kind
	switch form.Get("grant_type") {
	case "authorization_code":
		kind = secret.Code
	case "refresh_token":
		kind = secret.RefreshToken
	case "":
		return "", missing("grant_type")
	default:
		return "", fosite.ErrUnsupportedGrantType.WithHint("Use authorization_code or refresh_token.")
	}
	if form.Get(parameters[kind]) == "" {
		return "", missing(parameters[kind])
	}
	return kind, nil
}

// checkBinding compares what the request names with what was fixed at consent. It may leave
// either out: PKCE does the redirect's job here, and the grant knows its endpoint.
func (s *Server) checkBinding(g vend.Grant, kind secret.Kind, form url.Values) (vend.Refusal, error) {
	if raw := form.Get("redirect_uri"); kind == secret.Code && raw != "" {
		used, _ := client.ParseRedirect(g.Redirect)
		if named, err := client.ParseRedirect(raw); err != nil || used.String() == "" || !used.Same(named) {
			return vend.WrongRedirect, fosite.ErrInvalidGrant.WithHint("The redirect_uri is not the one that the code was sent to.")
		}
	}
	if named, err := resolveResource(s.Site, form["resource"]); err != nil || (named != Target{} && named != targetOf(g)) {
		return vend.WrongResource, errInvalidTarget.WithHint("The grant is for another resource.")
	}
	return "", nil
}

// commit spends the credential and stores the new tokens, as one act.
func (s *Server) commit(ctx context.Context, f *flow, kind secret.Kind) (err error) {
	if kind == secret.Code {
		err = s.Vend.RedeemCode(ctx, f.grant, f.spend, f.pair)
	} else if err = s.Refreshes.Take(f.grant.ID); err == nil {
		err = s.Vend.Refresh(ctx, f.grant, f.spend, f.pair, s.grace(f.grant.ClientID))
	}
	if _, spent := errors.AsType[*vend.SpentError](err); spent {
		return fosite.ErrInvalidGrant.WithHint("It was already used, so its grant has ended.")
	} else if errors.Is(err, live.ErrEnded) {
		return errDeadGrant
	}
	return err
}

// diagnose notes on the grant why fosite refused a code or token that is real, and returns err.
func (s *Server) diagnose(ctx context.Context, f *flow, kind secret.Kind, err error) error {
	reason := vend.WrongClient
	switch {
	case f.grant.ID == "" || f.fault != nil:
		return err
	case f.atPKCE:
		reason = vend.WrongVerifier
	case kind == secret.Code && codeExpired(f.grant):
		reason = vend.CodeExpired
	}
	s.Vend.NoteRefusal(ctx, f.grant.Access(), reason)
	return err
}
