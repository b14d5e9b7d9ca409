package store

import (
	"context"
	"time"

	"switchboard/authz/client"
	"switchboard/reaper"
	"switchboard/vend"
)

// NextDue implements reaper.Store.
func (s *Store) NextDue(ctx context.Context) (time.Time, error) {
	return one(s.read(ctx), nil, timeValue, `SELECT MIN(due) FROM (
		SELECT MIN(expires_at) AS due FROM endpoints WHERE expires_at IS NOT NULL
		UNION ALL SELECT MIN(due_at) FROM todos WHERE due_at IS NOT NULL) AS firsts`)
}

// prunings delete up to $2 rows that have been dead since before $1, which is keep ago.
var prunings = []struct {
	keep  time.Duration
	query string
}{
	{0, deleteSome("sessions", `expires_at <= $1`)},
	{0, deleteSome("trips", `expires_at <= $1`)},
	{0, deleteSome("invitations", `expires_at <= $1`)},
	{0, deleteSome("sign_in_attempts", `expires_at <= $1`)},
	// Strangers make these two, so the oldest go early when there are too many. A throttle that has counted twice stays.
	{-time.Hour, deleteSome("trips", `expires_at <= $1 AND `+beyondCap("trips"))},
	{-time.Hour, deleteSome("sign_in_attempts", `expires_at <= $1 AND count = 1 AND `+beyondCap("sign_in_attempts"))},
	{time.Minute, deleteSome("consent_forms", `expires_at <= $1`)}, // a post that is under way must still find its form
	{vend.UnclaimedRetention, deleteSome("grants", `issued_at IS NULL AND code_expires_at <= $1`)},
	{vend.SpentRetention, deleteSome("tokens", `rotated_at <= $1`)},
	// Ranks follow age, so only the lowest need a look.
	{client.UnusedLifetime, `DELETE FROM clients WHERE created_at <= $1 AND id IN
		(SELECT id FROM clients WHERE unused_rank IS NOT NULL ORDER BY unused_rank LIMIT $2)`},
}

func beyondCap(table string) string {
	return `expires_at <= (SELECT expires_at FROM ` + table + ` ORDER BY expires_at DESC LIMIT 1 OFFSET 20000)`
}

func deleteSome(table, condition string) string {
	return `DELETE FROM ` + table + ` WHERE id IN (SELECT id FROM ` + table + ` WHERE ` + condition + ` LIMIT $2)`
}

// Prune implements reaper.Store.
func (s *Store) Prune(ctx context.Context, keep reaper.Retention, limit int) (bool, error) {
	return write(ctx, s.do, func(t *tx) (more bool, _ error) {
		for _, p := range prunings {
			if t.exec(p.query, ms(t.now.Add(-p.keep)), limit) == int64(limit) {
				more = true
			}
		}
		if keep.Todos > 0 {
			old := all(t, todoColumns, selectTodo+`WHERE t.state IN ('done', 'failed', 'canceled') AND t.updated_at <= $1 LIMIT $2`, ms(t.now.Add(-keep.Todos)), limit)
			for _, todo := range old {
				t.deleteTodo(todo)
			}
			more = more || len(old) == limit
		}
		// Ids follow age, so only the lowest need a look. An entry's notice would go with it, unsent.
		if keep.Audit > 0 && t.exec(`DELETE FROM audit WHERE at <= $1 AND id IN
			(SELECT id FROM audit WHERE NOT EXISTS (SELECT 1 FROM notices WHERE id = audit.id) ORDER BY id LIMIT $2)`,
			ms(t.now.Add(-keep.Audit)), limit) == int64(limit) {
			more = true
		}
		return more, nil
	})
}
