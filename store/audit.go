package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/secret"
)

const insertAudit = `INSERT INTO audit (id, at, last_at, count, kind, person_id, actor, endpoint, client_id, detail, tally)
	VALUES ($1, $2, $2, 1, $3, $4, $5, $6, $7, $8, $9)`

// audit adds an entry to the trail, in the act's own transaction.
func (t *tx) audit(e audit.Entry) { t.writeAudit(insertAudit, e, nil) }

// tally is audit for what an outsider can repeat at will: equal entries of one hour share a line.
func (t *tx) tally(e audit.Entry) {
	line := fmt.Sprintf("%d %q", t.now.Truncate(time.Hour).Unix(), []string{string(e.Kind), e.PersonID, e.Actor, e.Endpoint, e.ClientID, e.Detail})
	t.writeAudit(insertAudit+` ON CONFLICT (tally) WHERE tally IS NOT NULL DO UPDATE SET count = audit.count + 1, last_at = $2`,
		e, secret.Hash(line))
}

func (t *tx) writeAudit(query string, e audit.Entry, tally []byte) {
	id := secret.NewID()
	t.audited = append(t.audited, e.Kind)
	t.exec(query, id, ms(t.now), string(e.Kind), optional(e.PersonID), e.Actor,
		optional(e.Endpoint), optional(e.ClientID), e.Detail, tally)
	if slices.Contains(audit.Noticed, e.Kind) {
		t.queueNotice(id)
	}
}

// Audit adds an entry that comes with no other change.
func (s *Store) Audit(ctx context.Context, e audit.Entry) error {
	return s.routine(ctx, func(t *tx) error {
		t.audit(e)
		return nil
	})
}

// Tally counts an entry that comes with no other change.
func (s *Store) Tally(ctx context.Context, e audit.Entry) error {
	return s.routine(ctx, func(t *tx) error {
		t.tally(e)
		return nil
	})
}

const (
	auditFields = `a.id, a.at, a.kind, a.person_id, p.email, a.actor, a.endpoint, a.client_id, a.detail, a.count, a.last_at`
	fromAudit   = ` FROM audit a LEFT JOIN people p ON p.id = a.person_id `
)

func auditColumns(e *audit.Entry) []any {
	return []any{
		&e.ID, asTime(&e.At), &e.Kind, asOptional(&e.PersonID), asOptional(&e.Owner), &e.Actor,
		asOptional(&e.Endpoint), asOptional(&e.ClientID), &e.Detail, &e.Count, asTime(&e.LastAt),
	}
}
