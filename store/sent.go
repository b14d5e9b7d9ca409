package store

import (
	"context"

	"switchboard/internal/queue"
)

// SentTodos implements queue.Store. The index of a sender's changes gives the order and the count,
// unless a queue's lack bears on them. One context's todos are few enough to sort.
func (s *Store) SentTodos(ctx context.Context, by queue.Caller, f queue.SentFilter) (todos []queue.Todo, total int, _ error) {
	t := s.read(ctx)
	state, changed, from := `t.state`, `t.updated_at`, ` FROM todos t `
	if f.ContextID != "" || t.hasWaiters(by.PersonID) {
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

// hasWaiters reports whether any pending todo of the person's waits, or may have been freed since it last changed.
func (t *tx) hasWaiters(personID string) bool {
	_, found := scalar[int](t, `SELECT 1 FROM queues WHERE person_id = $1 AND pending > 0 AND lack_at IS NOT NULL
		AND (lack IS NOT NULL OR lack_at > `+oldestPending+`) LIMIT 1`, personID)
	return found
}
