package store

import (
	"context"
	"time"

	"switchboard/internal/metrics"
	"switchboard/internal/queue"
)

// Totals returns the figures of the whole deployment.
func (s *Store) Totals(ctx context.Context) (metrics.Totals, error) {
	t, totals := s.read(ctx), metrics.Totals{Todos: map[string]int{}, Expiring: map[string]int{}}
	for _, state := range queue.States {
		totals.Todos[string(state)], _ = scalar[int](t, `SELECT COALESCE(SUM(`+countOf(state)+`), 0) FROM queues`)
	}
	totals.OldestPending, _ = one(t, nil, timeValue, `SELECT MIN(`+oldestPending+`) FROM queues WHERE pending > 0`)
	for name, within := range map[string]time.Duration{"1h": time.Hour, "24h": 24 * time.Hour} {
		totals.Expiring[name], _ = scalar[int](t, `SELECT COUNT(*) FROM endpoints WHERE expires_at <= $1`, ms(t.now.Add(within)))
	}
	return totals, t.err
}
