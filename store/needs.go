package store

import (
	"cmp"
	"context"

	"switchboard/internal/audit"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/upstream"
)

// maxReleaseBells is how many of the todos that stop waiting ring. A worker that has begun goes on to the rest.
const maxReleaseBells = 256

// SetNeeds implements queue.Store.
func (s *Store) SetNeeds(ctx context.Context, by people.Actor, name string, needs []string) error {
	return s.do(ctx, func(t *tx) error {
		t.makeQueue(by.Person.ID, name)
		if t.exec(`UPDATE queues SET needs = $3 WHERE person_id = $1 AND name = $2 AND needs IS DISTINCT FROM $3`, by.Person.ID, name, optional(spaced(needs))) > 0 {
			t.audit(audit.Entry{Kind: audit.QueueChanged, PersonID: by.Person.ID, Actor: by.String(), Detail: name + " needs " + cmp.Or(spaced(needs), "nothing")})
		}
		return t.requireActor(by)
	})
}

// QueuesInNeed implements queue.Store.
func (s *Store) QueuesInNeed(ctx context.Context, personID string) ([]queue.Queue, error) {
	t := s.read(ctx)
	queues := all(t, func(q *queue.Queue) []any { return []any{&q.Name, asList(&q.Needs), asJSON(&q.Lack)} },
		`SELECT name, needs, lack FROM queues WHERE person_id = $1 AND (needs IS NOT NULL OR lack IS NOT NULL)`, personID)
	return queues, t.err
}

// WaitedFor implements queue.Store.
func (s *Store) WaitedFor(ctx context.Context) ([]string, error) {
	t := s.read(ctx)
	ids := all(t, value[string], `SELECT DISTINCT person_id FROM queues WHERE lack IS NOT NULL`)
	return ids, t.err
}

// SetLack implements queue.Store.
func (s *Store) SetLack(ctx context.Context, personID, name string, lack *upstream.Interrupt) (bool, error) {
	return write(ctx, s.do, func(t *tx) (bool, error) {
		if t.exec(`UPDATE queues SET lack = $3, lack_at = $4 WHERE person_id = $1 AND name = $2 AND lack IS DISTINCT FROM $3`,
			personID, name, asJSON(&lack), ms(t.now)) == 0 {
			return false, nil
		}
		t.news.Moves = append(t.news.Moves, live.Move{Of: queue.WatchKey(personID, name)})
		entry := audit.Entry{Kind: audit.QueueResumed, PersonID: personID, Actor: audit.ByServer, Detail: name}
		if lack != nil {
			entry.Kind, entry.Detail = audit.QueueSuspended, name+": "+lack.Provider+" "+lack.Reason.Words()
		} else {
			for _, id := range all(t, value[string], readyIDs+`LIMIT $3`, personID, name, maxReleaseBells) {
				t.news.Bells = append(t.news.Bells, live.Bell{PersonID: personID, Queue: name, TodoID: id})
			}
		}
		t.audit(entry)
		return true, nil
	})
}
