package store

import (
	"testing"

	"switchboard/internal/queue"
	"switchboard/internal/upstream"
)

func TestOnlyALackThatBearsOnASendersTodosHasThemSorted(t *testing.T) {
	f := newFixture(t)
	sender := f.endpoint.Caller()
	sender.Queues = []string{"ci", "empty"}
	task, other := f.newTodo(""), f.newTodo("")
	task.PushedBy, task.ContextID, other.Queue = sender.Name, "c", "other"
	for _, todo := range []queue.Todo{task, other} {
		_, err := f.PushTodo(t.Context(), queue.AsPerson(f.by), todo)
		check(t, err)
	}
	for _, name := range []string{"empty", "other", "ci"} {
		check(t, f.SetNeeds(t.Context(), f.by, name, []string{"github"}))
		_, err := f.SetLack(t.Context(), f.by.Person.ID, name, &upstream.Interrupt{Provider: "github"})
		check(t, err)
		read := f.read(t.Context())
		if sorted := read.mayHaveWaited(sender); read.err != nil || sorted != (name == "ci") {
			t.Errorf("with a lack on %s, sorted is %t: %v", name, sorted, read.err)
		}
	}
}
