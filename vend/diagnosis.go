package vend

import (
	"context"
	"log/slog"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/live"
)

// Refusal says in plain words why a request with a known credential was turned away.
type Refusal string

// The refusals. None holds anything that the client sent.
const (
	CodeExpired    Refusal = "it sent its code too late; connect again from the app"
	WrongVerifier  Refusal = "its PKCE verifier did not match its challenge; two of its processes may have started sign-in at once"
	WrongRedirect  Refusal = "it named another redirect URI than the one that its code was sent to"
	WrongClient    Refusal = "its code or refresh token came with another client's id or a wrong client secret"
	WrongResource  Refusal = "it asked for a token to another URL than the one that was approved; check the URL in the app"
	WrongEndpoint  Refusal = "it used its credential at another URL than the one that it is for; check the URL in the app"
	Expired        Refusal = "it sent an expired credential; it should refresh and try again by itself"
	ForeignSession Refusal = "it sent the session id of another connection; it should start a new session by itself"
	ForeignOrigin  Refusal = "it called from a web page whose origin is not allowed; --allow-origins can add it"
	Malformed      Refusal = "it sent a request that is not valid MCP here; the answer that it got says why"
	TooFast        Refusal = "it went over the rate limit, which --limit-calls sets"
)

// Access is the grant as a credential of it would reach it, for NoteRefusal.
func (g Grant) Access() Access {
	return Access{Endpoint: Endpoint{ID: g.EndpointID, Slug: g.Slug, PersonID: g.PersonID}, GrantID: g.ID, ClientID: g.ClientID}
}

// NoteRefusal shows the owner why a client is failing: on its grant, and in the audit trail,
// where repeats share a line. It is best effort, since the request is refused either way.
func (s *Service) NoteRefusal(ctx context.Context, a Access, reason Refusal) {
	if s.notes.Take(a.GrantOrKeyID()+string(reason)) != nil {
		return
	}
	entry := audit.Entry{
		Kind: audit.RequestRefused, PersonID: a.Endpoint.PersonID, Actor: audit.ByClient,
		Endpoint: a.Endpoint.Slug, ClientID: a.ClientID, Detail: string(reason),
	}
	if err := s.store.NoteRefusal(context.WithoutCancel(ctx), a.GrantID, entry); err != nil {
		slog.WarnContext(ctx, "could not record a refusal", "error", err)
	}
}

// patience is how long a working client may take between two steps.
const patience = 30 * time.Second

// Diagnosis says how far the client got and, if it is stuck there, the likely cause.
func (g Grant) Diagnosis(now time.Time) (stage, advice string) {
	switch {
	case !g.FirstCallAt.IsZero():
		return "connected", ""
	// A refusal shows that its requests do arrive, and says more than a guess could.
	case !g.IssuedAt.IsZero() && (now.Sub(g.IssuedAt) < patience || g.RefusedAt.After(g.IssuedAt)):
		return "token issued", ""
	case !g.IssuedAt.IsZero():
		return "token issued, never used", "its calls do not arrive: look for a CDN or firewall in front of this server " +
			"that blocks them or strips the Authorization header"
	case !live.At(now, g.CodeExpiresAt) && g.Refusal == "":
		return "approved, no token", "it never exchanged its code: its callback was not listening, or it cannot reach this server; " +
			"connect again from the app"
	}
	return "approved", ""
}
