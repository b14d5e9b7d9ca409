package store

import (
	"context"

	"switchboard/internal/audit"
	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/vend"
)

var grantBy = map[secret.Kind]string{
	secret.Code:         selectGrant + `WHERE g.id = $1 AND g.code_hash = $2`,
	secret.AccessToken:  selectGrant + `JOIN tokens k ON k.grant_id = g.id WHERE k.id = $1 AND k.access_hash = $2`,
	secret.RefreshToken: selectGrant + `JOIN tokens k ON k.grant_id = g.id WHERE k.id = $1 AND k.refresh_hash = $2`,
}

// GrantBy implements vend.Store.
func (s *Store) GrantBy(ctx context.Context, kind secret.Kind, ref secret.Ref) (vend.Grant, error) {
	return one(s.read(ctx), live.ErrEnded, grantColumns, grantBy[kind], ref.ID, ref.Hash)
}

// RedeemCode implements vend.Store. The conditional update lets exactly one racer through.
func (s *Store) RedeemCode(ctx context.Context, g vend.Grant, code secret.Ref, next vend.Pair) error {
	return s.routine(ctx, func(t *tx) error {
		if t.exec(`UPDATE grants SET issued_at = $3 WHERE id = $1 AND code_hash = $2 AND issued_at IS NULL`, g.ID, code.Hash, ms(t.now)) == 0 {
			return t.spent(`SELECT issued_at FROM grants WHERE id = $1 AND code_hash = $2`, g.ID, code.Hash)
		}
		return t.issue(g, next, audit.TokenIssued, "")
	})
}

// RotateRefresh implements vend.Store. The conditional updates let exactly one racer through,
// and inside a grace the others too, each to a pair of its own.
func (s *Store) RotateRefresh(ctx context.Context, g vend.Grant, refresh secret.Ref, next vend.Pair, grace vend.Grace) error {
	return s.routine(ctx, func(t *tx) error {
		t.lock("grants", g.ID)
		// Its siblings from earlier retries are rotated with it, so that the chain cannot fork for good.
		if t.exec(`UPDATE tokens SET rotated_at = $3 WHERE grant_id = $1 AND rotated_at IS NULL
			AND EXISTS (SELECT 1 FROM tokens WHERE id = $2 AND rotated_at IS NULL)`, g.ID, refresh.ID, ms(t.now)) > 0 {
			return t.issue(g, next, audit.TokenRefreshed, "")
		}
		if grace.Named && t.exec(`UPDATE tokens SET retries = retries + 1 WHERE id = $1 AND rotated_at > $2 AND retries < $3`,
			refresh.ID, ms(t.now.Add(-grace.Window)), vend.MaxRetries) == 1 {
			return t.issue(g, next, audit.TokenRefreshed, "with a rotated token, inside the grace window")
		}
		return t.spent(`SELECT rotated_at FROM tokens WHERE id = $1`, refresh.ID)
	})
}

// spent tells why a conditional update changed nothing: the row was used before, or is gone.
func (t *tx) spent(query string, args ...any) error {
	at, err := one(t, live.ErrEnded, timeValue, query, args...)
	if err != nil {
		return err
	}
	return &vend.SpentError{At: at}
}

// issue follows an update of the grant or its token, which a revocation would have deleted. That
// leaves the endpoint's expiry to check, and it never changes.
func (t *tx) issue(g vend.Grant, p vend.Pair, kind audit.Kind, detail string) error {
	if !live.At(t.now, g.EndpointExpiresAt) {
		return live.ErrEnded
	}
	t.exec(`INSERT INTO tokens (id, grant_id, access_hash, access_expires_at, refresh_hash) VALUES ($1, $2, $3, $4, $5)`,
		p.ID, g.ID, p.AccessHash, ms(p.AccessExpiresAt), p.RefreshHash)
	t.audit(grantEntry(g, kind, audit.ByClient, detail))
	return nil
}
