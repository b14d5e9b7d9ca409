package store

import (
	"bytes"
	"context"
	"errors"

	"switchboard/internal/audit"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// as is an act for a caller, whose endpoint, or whose account and credential, must still be live.
func as(by queue.Caller, act func(*tx) (queue.Todo, error)) func(*tx) (queue.Todo, error) {
	return func(t *tx) (queue.Todo, error) {
		var err error
		if by.EndpointID != "" {
			err = t.requireLive(by.EndpointID)
		} else {
			err = t.requireActor(*by.Actor)
		}
		if err != nil {
			return queue.Todo{}, err
		}
		t.caller = by.Name
		return act(t)
	}
}

// PushTodo adds the todo, or returns the one that has its dedup key or message id.
func (s *Store) PushTodo(ctx context.Context, by queue.Caller, todo queue.Todo) (queue.Todo, error) {
	return write(ctx, s.intake, as(by, func(t *tx) (queue.Todo, error) { return t.push(todo) }))
}

func (t *tx) push(todo queue.Todo) (queue.Todo, error) {
	var err error
	if todo.QueueLack, err = one(t, queue.ErrNoTodo, func(lack **upstream.Interrupt) []any { return []any{asJSON(lack)} },
		`SELECT lack FROM queues WHERE person_id = $1 AND name = $2`, todo.PersonID, todo.Queue); err != nil {
		t.makeQueue(todo.PersonID, todo.Queue)
	}
	todo.Settle()
	todo.CreatedAt, todo.UpdatedAt = t.now, t.now
	if t.exec(`INSERT INTO todos (id, person_id, queue, title, state, attempts, pushed_by, dedup_key,
				payload_size, payload_json, result_size, result_json, created_at, updated_at, folded_title, context_id, message_id, purposes)
			VALUES ($1, $2, $3, $4, $5, 0, $6, $7, $8, $9, 0, FALSE, $10, $10, $11, $12, $13, $14) ON CONFLICT DO NOTHING`,
		todo.ID, todo.PersonID, todo.Queue, todo.Title, stored(todo.State), todo.PushedBy, optional(todo.DedupKey),
		todo.Payload.Size, todo.Payload.JSON, ms(t.now), text.Fold(todo.Title), optional(todo.ContextID), optional(todo.MessageID), asJSON(&todo.Purposes)) == 0 {
		if todo.MessageID != "" {
			return one(t, queue.ErrNoTodo, todoColumns, selectTodo+`WHERE t.pushed_by = $1 AND t.message_id = $2`, todo.PushedBy, todo.MessageID)
		}
		return one(t, queue.ErrNoTodo, todoColumns, selectTodo+`WHERE t.person_id = $1 AND t.queue = $2 AND t.pushed_by = $3 AND t.dedup_key = $4`,
			todo.PersonID, todo.Queue, todo.PushedBy, todo.DedupKey)
	}
	t.writeContent(todo.ID, queue.PayloadPart, todo.Payload.Body)
	t.recount(todo, "", todo.State)
	t.announce(todo)
	return todo, nil
}

// ChangeTodo implements queue.Store.
func (s *Store) ChangeTodo(ctx context.Context, by queue.Caller, id string, change queue.Change) (queue.Todo, error) {
	return write(ctx, s.routine, as(by, func(t *tx) (queue.Todo, error) {
		t.lock("todos", id)
		todo, err := t.todo(by, id)
		if err != nil {
			return todo, err
		}
		return t.change(todo, change)
	}))
}

// ChangeOldestReady implements queue.Store. An act that has a todo locked may yet be refused, and
// then rings no bell, so it is waited for. That is in a new transaction, which holds no other row.
func (s *Store) ChangeOldestReady(ctx context.Context, by queue.Caller, queues []string, change queue.Change) (queue.Todo, error) {
	for locked := ""; ; {
		todo, err := write(ctx, s.routine, as(by, func(t *tx) (queue.Todo, error) {
			if locked != "" {
				t.lock("todos", locked)
			}
			todo, err := t.oldestReady(by, queues)
			if locked = todo.ID; err != nil {
				return queue.Todo{}, err
			}
			return t.change(todo, change)
		}))
		if !errors.Is(err, errAllLocked) {
			return todo, err
		}
	}
}

// ActOnTodos implements queue.Store.
func (s *Store) ActOnTodos(ctx context.Context, by people.Actor, action queue.Action, todos []queue.Todo, wanted func(queue.Todo) bool) ([]queue.Todo, error) {
	return write(ctx, s.do, func(t *tx) (done []queue.Todo, _ error) {
		for _, seen := range todos {
			todo, err := one(t, queue.ErrNoTodo, todoColumns, selectTodo+`WHERE t.id = $1 AND t.person_id = $2`, seen.ID, by.Person.ID)
			if err != nil || !wanted(todo) {
				continue
			}
			if action == queue.Delete {
				t.deleteTodo(todo)
			} else if todo, err = t.change(todo, action.Apply); err != nil {
				return nil, err
			}
			done = append(done, todo)
		}
		if action == queue.Delete && len(done) > 0 {
			detail := text.Count(len(done), "todo") + " on " + done[0].Queue + ", up to " + done[0].ID
			t.audit(audit.Entry{Kind: audit.TodosDeleted, PersonID: by.Person.ID, Actor: by.String(), Detail: detail})
		}
		return done, t.requireActor(by)
	})
}

func (t *tx) deleteTodo(todo queue.Todo) {
	t.exec(`DELETE FROM todos WHERE id = $1`, todo.ID)
	t.recount(todo, todo.State, "")
	t.moved(todo, "")
}

// ChangeDueTodos implements reaper.Store.
func (s *Store) ChangeDueTodos(ctx context.Context, limit int) error {
	return s.do(ctx, func(t *tx) error {
		t.changeEach(all(t, todoColumns, selectTodo+`WHERE t.due_at <= $1 ORDER BY t.due_at LIMIT $2`, ms(t.now), limit), queue.FallDue)
		return nil
	})
}

// changeEach applies a change that must not refuse.
func (t *tx) changeEach(todos []queue.Todo, change queue.Change) {
	for _, todo := range todos {
		_, err := t.change(todo, change)
		t.err = errors.Join(t.err, err)
	}
}

// change is the one place where a stored todo is altered.
func (t *tx) change(before queue.Todo, change queue.Change) (queue.Todo, error) {
	todo := before
	if err := change(&todo, t.now); err != nil {
		return before, err
	}
	todo.Settle()
	if todo.State != queue.Claimed || before.State != queue.Claimed { // a heartbeat changes only the lease
		todo.UpdatedAt = t.now
	}
	t.exec(`UPDATE todos SET state = $2, attempts = $3, result_size = $4, result_json = $5, due_at = $6,
		holder_id = $7, lease_hash = $8, worked_by = $9, updated_at = $10 WHERE id = $1`,
		todo.ID, stored(todo.State), todo.Attempts, todo.Result.Size, todo.Result.JSON, ms(todo.DueAt),
		optional(todo.HolderID), todo.LeaseHash, optional(todo.WorkedBy), ms(todo.UpdatedAt))
	if todo.Result.Size != before.Result.Size || !bytes.Equal(todo.Result.Body, before.Result.Body) {
		if before.Result.Size > 0 {
			t.exec(`DELETE FROM contents WHERE todo_id = $1 AND part = $2`, todo.ID, string(queue.ResultPart))
		}
		t.writeContent(todo.ID, queue.ResultPart, todo.Result.Body)
	}
	t.recount(todo, before.State, todo.State)
	t.announce(todo)
	if todo.State != before.State {
		t.moved(todo, todo.State)
	}
	if todo.State == queue.Failed && before.State != queue.Failed {
		e := audit.Entry{Kind: audit.TodoFailed, PersonID: todo.PersonID, Actor: audit.ByServer, Endpoint: todo.WorkedBy, Detail: todo.ID + " on " + todo.Queue}
		if before.State == queue.Waiting {
			e.Actor, e.Endpoint, e.Detail = t.caller, "", e.Detail+" was declined"
		}
		t.audit(e)
	}
	return todo, nil
}
