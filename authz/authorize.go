package authz

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/ory/fosite"

	"switchboard/authz/client"
	"switchboard/internal/fault"
	"switchboard/internal/people"
)

// Request is an authorization request whose client and redirect are verified.
type Request struct {
	Client   client.Client
	Redirect client.Redirect
	Target                  // zero: the person picks an endpoint
	Scopes   []people.Scope // asked of the API

	issuer string
	params url.Values
	parsed fosite.AuthorizeRequester
}

// RefusedError is a bad authorization request whose redirect is verified, so that the client can be told.
type RefusedError struct {
	Message string
	// Back takes the error to the client, which is at Destination.
	Back, Destination string
	// Direct says that the browser may be sent there unasked. To a web address that a stranger
	// registered it may not, or this server would be an open redirector.
	Direct bool
}

func (e *RefusedError) Error() string { return e.Message }

// understood lists the parameters that count. The rest never reach fosite, which would act on
// some: it fetches request_uri, for one.
var understood = []string{"client_id", "redirect_uri", "response_type", "response_mode", "state", "scope", "resource", "code_challenge", "code_challenge_method"}

var s256Challenge = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)

// Parse checks an authorization request, and issues nothing. personID is empty before sign-in,
// when the error may be client.ErrNeedsFetch. Until the redirect is verified an error is a
// fault, for the person's eyes only; after that it is a RefusedError.
func (s *Server) Parse(ctx context.Context, rawQuery, personID string) (*Request, error) {
	all, err := parseQuery(rawQuery)
	if err != nil {
		return nil, err
	}
	r := &Request{issuer: s.Site.String(), params: url.Values{}}
	for _, name := range understood {
		if all.Has(name) {
			r.params[name] = all[name]
		}
	}
	if r.params.Has("scope") { // several add up
		r.params.Set("scope", strings.Join(r.params["scope"], " "))
	}
	if err := checkRepeats(r.params); err != nil {
		return nil, fault.New(fault.Invalid, "%s", describe(fosite.ErrorToRFC6749Error(err)))
	}
	if r.params.Get("client_id") == "" {
		return nil, fault.Field("client_id", "is missing; open this page from the app that wants to connect")
	}
	if r.Client, err = s.Clients.ForAuthorization(ctx, r.params.Get("client_id"), personID); err != nil {
		return nil, err
	}
	if r.Redirect, err = s.Clients.Redirect(r.Client, r.params.Get("redirect_uri")); err != nil {
		return nil, err
	}
	if err := s.validate(ctx, r); err != nil {
		return nil, r.refuse(err)
	}
	return r, nil
}

// validate checks all that can be checked before the person is asked.
func (s *Server) validate(ctx context.Context, r *Request) (err error) {
	form := url.Values{
		"redirect_uri": {r.Redirect.String()},
		"state":        {"kept out of fosite"}, // which insists on one; ours is optional
	}
	for _, name := range []string{"client_id", "response_type", "response_mode", "code_challenge", "code_challenge_method"} {
		form.Set(name, r.params.Get(name))
	}
	if form.Get("response_type") == "" {
		return missing("response_type")
	}
	ctx, f := newFlow(ctx)
	f.client = newOAuthClient(r.Client, r.Redirect.String())
	if r.parsed, err = s.provider.NewAuthorizeRequest(ctx, &http.Request{Method: http.MethodGet, URL: &url.URL{RawQuery: form.Encode()}}); err != nil {
		return err
	}
	// fosite would look at PKCE only after the person had approved.
	if form.Get("code_challenge_method") != "S256" || !s256Challenge.MatchString(form.Get("code_challenge")) {
		return fosite.ErrInvalidRequest.WithHint("PKCE is required: send code_challenge_method=S256 and a code_challenge of 43 base64url characters.")
	}
	if r.Target, err = resolveResource(s.Site, r.params["resource"]); err != nil {
		return err
	}
	if err = checkTarget(r.Client, r.Target); err == nil && r.API {
		r.Scopes, err = apiScopes(r.params.Get("scope"))
	}
	return err
}

// Query is the request in the one form in which it travels on through the consent page.
func (r *Request) Query() string { return r.params.Encode() }

// NoEndpoint is the refusal for a slug that the person cannot consent to.
func (r *Request) NoEndpoint() *RefusedError {
	return r.refuse(errInvalidTarget.WithHint("The person has no such endpoint."))
}

// OnlyForAdmins is the refusal for a request that asks for no scope which the person may hold.
func (r *Request) OnlyForAdmins() *RefusedError {
	return r.refuse(fosite.ErrInvalidScope.WithHint("Only an admin can grant the scope admin."))
}

func (r *Request) refuse(err error) *RefusedError {
	e, ok := errors.AsType[*fosite.RFC6749Error](err)
	if !ok {
		e = fosite.ErrServerError
	}
	return &RefusedError{
		Message:     describe(e),
		Back:        r.answer(url.Values{"error": {e.ErrorField}, "error_description": {describe(e)}}),
		Destination: r.Redirect.Destination(),
		Direct:      r.Redirect.Place != client.Web || r.Client.Vouched(),
	}
}

// answer is the URL that takes a response to the client, with iss (RFC 9207) on every one.
func (r *Request) answer(params url.Values) string {
	params.Set("iss", r.issuer)
	if state := r.params.Get("state"); state != "" {
		params.Set("state", state)
	}
	return r.Redirect.With(params)
}
