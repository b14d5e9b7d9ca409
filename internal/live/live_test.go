package live

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestEndingDuringTheLookupIsNotMissed(t *testing.T) {
	r := NewRegistry()
	_, ended := r.Open(t.Context(), func() {})
	_, spared := r.Open(t.Context(), func() {})
	if err := r.End([]string{"grant"})(t.Context()); err != nil {
		t.Fatal(err)
	}
	if ended.Bind("endpoint", "grant") || !spared.Bind("endpoint", "key") {
		t.Fatal("only the work of the ended grant must be refused")
	}
}

func TestEndReturnsOnlyOnceTheWorkHasClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry()
		interrupted := false
		ctx, work := r.Open(t.Context(), func() { interrupted = true })
		work.Bind("endpoint")
		returned := make(chan error, 1)
		go func() { returned <- r.End([]string{"endpoint"})(t.Context()) }()
		synctest.Wait()
		if !errors.Is(context.Cause(ctx), ErrEnded) || !interrupted || len(returned) > 0 {
			t.Fatalf("cause %v, interrupted %v, returned %v", context.Cause(ctx), interrupted, len(returned) > 0)
		}
		work.Close()
		if err := <-returned; err != nil || len(r.tagged["endpoint"]) > 0 {
			t.Fatalf("error %v, still registered: %v", err, r.tagged)
		}
	})
}

func TestSlowListenerIsPassedOverAndItsBellsAreHandedOn(t *testing.T) {
	b := NewBells()
	slow := b.Listen("person", []string{"ci"}, Hearer{Role: Claimer})
	other := b.Listen("person", []string{"ci"}, Hearer{Role: Notifier})
	for range backlog + 1 {
		b.Ring(Bell{PersonID: "person", Queue: "ci", TodoID: "todo"})
	}
	if len(slow.C) != backlog || len(other.C) != 1 {
		t.Fatalf("the slow listener has %d bells and the other %d", len(slow.C), len(other.C))
	}
	<-other.C
	b.Ring(slow.Close()...)
	if len(other.C) != backlog {
		t.Fatalf("%d bells were handed on", len(other.C))
	}
	if other.Close(); len(b.lines) > 0 {
		t.Fatalf("still listening: %v", b.lines)
	}
}

func TestStreamThatComesAfterCloseHoldsNothing(t *testing.T) {
	r := NewRegistry()
	_, work := r.Open(t.Context(), func() {})
	work.Close()
	if work.Stream(time.Now().Add(time.Hour)); work.timer != nil || r.streams != 0 {
		t.Fatalf("timer %v, streams %d", work.timer, r.streams)
	}
}
