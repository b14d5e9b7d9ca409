package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"switchboard/internal/paging"
	"switchboard/internal/queue"
	"switchboard/internal/text"
)

// A todo's state and the time of its last change take in its queue's lack.
const (
	todoState   = `CASE WHEN t.state = 'pending' AND q.lack IS NOT NULL THEN 'waiting' ELSE t.state END`
	todoChanged = `CASE WHEN t.state = 'pending' AND q.lack_at > t.updated_at THEN q.lack_at ELSE t.updated_at END`

	todoFields = `t.id, t.person_id, t.queue, t.title, ` + todoState + `, q.lack, t.attempts, t.pushed_by, t.dedup_key, t.context_id, t.purposes,
		t.payload_size, t.payload_json, t.result_size, t.result_json, t.due_at, t.holder_id, t.lease_hash, t.worked_by, t.created_at, ` + todoChanged
	fromTodos  = ` FROM todos t LEFT JOIN queues q ON q.person_id = t.person_id AND q.name = t.queue `
	selectTodo = `SELECT ` + todoFields + fromTodos
)

func todoColumns(t *queue.Todo) []any {
	return []any{
		&t.ID, &t.PersonID, &t.Queue, &t.Title, &t.State, asJSON(&t.QueueLack), &t.Attempts, &t.PushedBy, asOptional(&t.DedupKey),
		asOptional(&t.ContextID), asJSON(&t.Purposes), &t.Payload.Size, &t.Payload.JSON, &t.Result.Size, &t.Result.JSON,
		asTime(&t.DueAt), asOptional(&t.HolderID), &t.LeaseHash, asOptional(&t.WorkedBy), asTime(&t.CreatedAt), asTime(&t.UpdatedAt),
	}
}

// selectTodoWithBodies adds the contents that are small enough to send with their todo.
var selectTodoWithBodies = `SELECT ` + todoFields + `, ` + smallBody(queue.PayloadPart) + `, ` + smallBody(queue.ResultPart) + fromTodos

func smallBody(part queue.Part) string {
	return `CASE WHEN t.` + string(part) + `_size BETWEEN 1 AND ` + strconv.Itoa(queue.PartSize) +
		` THEN (SELECT body FROM contents WHERE todo_id = t.id AND part = '` + string(part) + `' AND start = 0) END`
}

// todo finds a todo that the caller reaches.
func (t *tx) todo(by queue.Caller, id string) (queue.Todo, error) {
	todo, err := one(t, queue.ErrNoTodo, func(t *queue.Todo) []any { return append(todoColumns(t), &t.Payload.Body, &t.Result.Body) },
		selectTodoWithBodies+`WHERE t.id = $1 AND t.person_id = $2`, id, by.PersonID)
	if err == nil && !by.Reaches(todo.Queue) {
		return queue.Todo{}, queue.ErrNoTodo
	}
	return todo, err
}

// Todo implements queue.Store.
func (s *Store) Todo(ctx context.Context, by queue.Caller, id string) (queue.Todo, error) {
	return s.read(ctx).todo(by, id)
}

const readyIDs = `SELECT id FROM todos WHERE person_id = $1 AND queue = $2 AND state = 'pending' AND due_at IS NULL ORDER BY id `

// errAllLocked says that concurrent acts have every ready todo. It comes with the id of the oldest.
var errAllLocked = errors.New("every ready todo is locked")

// oldestReady asks each queue for its first, so that the cost does not grow with a backlog.
func (t *tx) oldestReady(by queue.Caller, queues []string) (queue.Todo, error) {
	firsts := map[string]string{} // queues, by the id of their first
	for _, name := range queues {
		if id, _ := scalar[*string](t, `SELECT (`+readyIDs+`LIMIT 1) FROM queues WHERE person_id = $1 AND name = $2 AND lack IS NULL`, by.PersonID, name); id != nil {
			firsts[*id] = name
		}
	}
	ids := slices.Sorted(maps.Keys(firsts))
	if len(ids) == 0 {
		return queue.Todo{}, t.or(queue.ErrNoTodo)
	}
	for _, id := range ids {
		if id, free := t.lockReady(by.PersonID, firsts[id], id); free {
			return t.todo(by, id)
		}
	}
	return queue.Todo{ID: ids[0]}, t.or(errAllLocked)
}

// OldestReady implements queue.Store.
func (s *Store) OldestReady(ctx context.Context, by queue.Caller, queues []string) (queue.Todo, error) {
	return s.read(ctx).oldestReady(by, queues)
}

// Todos implements queue.Store.
func (s *Store) Todos(ctx context.Context, by queue.Caller, m queue.Match, page paging.Request) (paging.Page[queue.Todo], error) {
	t, queues := s.read(ctx), m.Queues
	if len(queues) == 0 && by.EndpointID == "" {
		queues = []string{""}
	}
	if m.State != "" {
		queues = slices.DeleteFunc(all(t, value[string], `SELECT name FROM queues WHERE person_id = $1 AND `+countOf(m.State)+` > 0`, by.PersonID),
			func(name string) bool { return !slices.Contains(queues, name) && !slices.Contains(queues, "") })
	}
	var w where
	w.add(`t.person_id = ?`, by.PersonID)
	if m.State != "" { // one of a few constants; as a parameter, it would make SQLite plan the query anew each time
		w.add(`t.state = '` + stored(m.State) + `'`)
	}
	if m.Title != "" {
		w.add(`t.folded_title LIKE ? ESCAPE '\'`, containing(text.Fold(m.Title)))
	}
	return merged(t, todoColumns, selectTodo, w.each(`t.queue = ?`, queues), "t.id", page, func(t queue.Todo) string { return t.ID })
}
