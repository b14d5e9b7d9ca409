package vend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

const (
	// SpentRetention is how long a rotated refresh token is kept, so that its reuse is noticed.
	SpentRetention = 30 * text.Day
	// UnclaimedRetention is how long a grant whose code was never exchanged is shown to its owner.
	UnclaimedRetention = text.Day
	// MaxRetries is how often one rotated refresh token may be reused inside the window.
	MaxRetries = 64
)

// Pair is an access token and a refresh token, as they are stored: one row, two hashes.
type Pair struct {
	ID              string
	AccessHash      []byte
	AccessExpiresAt time.Time
	RefreshHash     []byte
}

// Grace is the window in which a rotated refresh token may be used again, by a client that is
// named as one whose processes race.
type Grace struct {
	Window time.Duration
	Named  bool
}

// SpentError refuses a code or a refresh token that was used before.
type SpentError struct{ At time.Time }

func (*SpentError) Error() string { return "already used" }

// GrantBy returns the live grant of a code or a token, spent or not, or live.ErrEnded.
func (s *Service) GrantBy(ctx context.Context, kind secret.Kind, ref secret.Ref) (Grant, error) {
	g, err := s.store.GrantBy(ctx, kind, ref)
	if err == nil && !live.At(time.Now(), g.EndpointExpiresAt) {
		return Grant{}, live.ErrEnded
	}
	return g, err
}

// RedeemCode spends the code on a first pair. A code that comes twice ends its grant: one of
// the two senders stole it.
func (s *Service) RedeemCode(ctx context.Context, g Grant, code secret.Ref, next Pair) error {
	err := s.store.RedeemCode(ctx, g, code, next)
	if _, spent := errors.AsType[*SpentError](err); spent {
		if err := s.store.EndGrant(ctx, g, audit.CodeReplayed, "its authorization code was used twice"); err != nil {
			return err
		}
	}
	return err
}

// Refresh spends a refresh token on the next pair. Reuse outside the grace ends the grant.
// A refresh ends nothing else: earlier access tokens live to their own expiry.
func (s *Service) Refresh(ctx context.Context, g Grant, refresh secret.Ref, next Pair, grace Grace) error {
	err := s.store.RotateRefresh(ctx, g, refresh, next, grace)
	if spent, ok := errors.AsType[*SpentError](err); ok {
		if err := s.store.EndGrant(ctx, g, audit.RefreshReused, reuseDetail(time.Since(spent.At), grace)); err != nil {
			return err
		}
	}
	return err
}

func reuseDetail(age time.Duration, grace Grace) string {
	detail := "a refresh token was used again " + text.FormatDuration(age) + " after its rotation"
	switch {
	case age >= grace.Window:
		return detail
	case grace.Named:
		return fmt.Sprintf("%s, more than %d times", detail, MaxRetries)
	}
	return detail + "; this looks like a race between the client's processes, which --refresh-grace-clients can allow"
}

// Surrender ends a grant at its own client's request.
func (s *Service) Surrender(ctx context.Context, g Grant) error {
	return s.store.EndGrant(ctx, g, audit.GrantEnded, "the client revoked its token")
}
