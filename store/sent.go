package store

import (
	"context"
	"math"

	"switchboard/internal/queue"
)

// SentTodos implements queue.Store. The index of a sender's changes gives the order and the count,
// unless a queue's lack bears on them. One context's todos are sorted.
func (s *Store) SentTodos(ctx context.Context, by queue.Caller, f queue.SentFilter) (todos []queue.Todo, total int, _ error) {
	t := s.read(ctx)
	state, changed, from := `t.state`, `t.updated_at`, ` FROM todos t `
	if f.ContextID != "" || t.mayHaveWaited(by) {
		state, changed, from = todoState, todoChanged, fromTodos
	}
	var w where
	w.add(`t.context_id IS NOT NULL AND t.pushed_by = ?`, by.Name)
	w.addIfSet(`t.context_id = ?`, f.ContextID)
	w.addIfSet(state+` = ?`, string(f.State))
	if !f.Since.IsZero() {
		w.add(changed+` >= ?`, f.Since.UnixMilli())
	}
	total, _ = scalar[int](t, `SELECT COUNT(*)`+from+w.clause(), w.args...)
	if f.After.ID != "" {
		w.add(`(`+changed+`, t.id) < (?, ?)`, f.After.UpdatedAt.UnixMilli(), f.After.ID)
	}
	todos = all(t, todoColumns, selectTodo+w.clause()+` ORDER BY `+changed+` DESC, t.id DESC LIMIT `+w.next(), append(w.args, f.Limit)...)
	return todos, total, t.err
}

// mayHaveWaited reports whether the caller has a pending todo that has not changed since a lack of one of its
// queues ended. One that still lasts ends in the far future.
func (t *tx) mayHaveWaited(by queue.Caller) bool {
	type lack struct {
		queue string
		ended int64
	}
	var last int64
	for _, l := range all(t, func(l *lack) []any { return []any{&l.queue, &l.ended} }, `SELECT name, CASE WHEN lack IS NULL THEN lack_at ELSE $2 END
		FROM queues WHERE person_id = $1 AND pending > 0 AND lack_at IS NOT NULL`, by.PersonID, int64(math.MaxInt64)) {
		if by.Reaches(l.queue) {
			last = max(last, l.ended)
		}
	}
	_, found := scalar[int](t, `SELECT 1 FROM todos WHERE context_id IS NOT NULL AND pushed_by = $1 AND state = 'pending' AND updated_at < $2 LIMIT 1`, by.Name, last)
	return found
}
