package store

import (
	"context"

	"switchboard/internal/live"
	"switchboard/internal/queue"
)

// OnNews names who hears the news of each act. The act returns only after hear does. It must be
// called before the store is shared.
func (s *Store) OnNews(hear func(context.Context, live.News)) { s.hear = hear }

func unheard(context.Context, live.News) {}

// ended notes that the live work which depends on the ids must stop.
func (t *tx) ended(ids ...string) { t.news.Ended = append(t.news.Ended, ids...) }

// announce notes what follows from a todo's new state.
func (t *tx) announce(todo queue.Todo) {
	if todo.Ready() {
		t.news.Bells = append(t.news.Bells, todo.Bell())
	}
	t.news.FallsDue(todo.DueAt)
}

// moved notes a change of state for the todo's sender, if that is one who can follow it.
func (t *tx) moved(todo queue.Todo, to queue.State) {
	if todo.ContextID != "" {
		t.news.Moves = append(t.news.Moves, live.Move{Of: todo.ID, To: string(to), At: t.now})
	}
}
