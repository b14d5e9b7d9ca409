package store

import (
	"context"
	"strings"

	"switchboard/internal/paging"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
)

// stored is a state as the column has it, and names the column of queues that counts it.
func stored(state queue.State) string {
	if state == queue.Waiting {
		return string(queue.Pending)
	}
	return string(state)
}

// countOf is the expression on queues for how many todos are in the state.
func countOf(state queue.State) string {
	switch state {
	case queue.Pending:
		return `CASE WHEN lack IS NULL THEN pending ELSE 0 END`
	case queue.Waiting:
		return `CASE WHEN lack IS NULL THEN 0 ELSE pending END`
	}
	return stored(state)
}

const oldestPending = `CASE WHEN lack IS NULL THEN (SELECT t.created_at FROM todos t
	WHERE t.person_id = queues.person_id AND t.queue = queues.name AND t.state = 'pending' ORDER BY t.id LIMIT 1) END`

var selectQueue = `SELECT id, name, needs, lack, ` + countOf(queue.Pending) + `, ` + countOf(queue.Waiting) + `, claimed, done, failed, canceled, ` +
	oldestPending + ` FROM queues `

func queueColumns(q *queue.Queue) []any {
	return []any{&q.ID, &q.Name, asList(&q.Needs), asJSON(&q.Lack), &q.Pending, &q.Waiting, &q.Claimed, &q.Done, &q.Failed, &q.Canceled, asTime(&q.OldestPendingAt)}
}

func (t *tx) makeQueue(personID, name string) {
	t.exec(`INSERT INTO queues (person_id, name, id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, personID, name, secret.NewID())
}

// recount moves a todo between its queue's counts. A new todo comes from no state, and a deleted one goes to none.
func (t *tx) recount(todo queue.Todo, from, to queue.State) {
	if stored(from) == stored(to) {
		return
	}
	var set []string
	if to != "" {
		set = append(set, stored(to)+` = `+stored(to)+` + 1`)
	}
	if from != "" {
		set = append(set, stored(from)+` = `+stored(from)+` - 1`)
	}
	t.exec(`UPDATE queues SET `+strings.Join(set, ", ")+` WHERE person_id = $1 AND name = $2`, todo.PersonID, todo.Queue)
}

// Queues implements queue.Store.
func (s *Store) Queues(ctx context.Context, personID, search string, page paging.Request) (paging.Page[queue.Queue], error) {
	var w where
	w.add(`person_id = ?`, personID)
	w.add(`name LIKE ? ESCAPE '\'`, containing(search))
	return list(s.read(ctx), queueColumns, selectQueue, w, "id", page, func(q queue.Queue) string { return q.ID })
}

// Queue implements queue.Store.
func (s *Store) Queue(ctx context.Context, personID, name string) (queue.Queue, error) {
	q, err := one(s.read(ctx), nil, queueColumns, selectQueue+`WHERE person_id = $1 AND name = $2`, personID, name)
	q.Name = name
	return q, err
}
