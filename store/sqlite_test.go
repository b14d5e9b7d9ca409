package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestEveryCommitIsFlushedAndForeignKeysHold(t *testing.T) {
	check(t, fixtureOn(t, openSQLiteFile(t)).do(t.Context(), func(t *tx) error {
		for pragma, want := range map[string]string{"synchronous": "2", "journal_mode": "wal", "foreign_keys": "1"} {
			if got, _ := scalar[string](t, `PRAGMA `+pragma); got != want {
				return fmt.Errorf("%s is %q", pragma, got)
			}
		}
		return nil
	}))
}

// inOneBatch runs the acts in one transaction of the writer's, and returns their results.
func (f fixture) inOneBatch(acts ...func(*tx) error) []error {
	results := make([]error, len(acts))
	var callers sync.WaitGroup
	w := &writer{stmts: f.engine.(*sqlite).writer.stmts, jobs: make(chan *job, len(acts))}
	for i, act := range acts {
		callers.Go(func() { results[i] = w.do(context.Background(), act) })
		for len(w.jobs) <= i {
			time.Sleep(time.Millisecond)
		}
	}
	w.commit(context.Background(), <-w.jobs)
	callers.Wait()
	return results
}

func setting(name string, then func(*tx) error) func(*tx) error {
	return func(t *tx) error {
		t.exec(`INSERT INTO settings (name, value) VALUES ($1, '')`, name)
		return then(t)
	}
}

func succeed(*tx) error { return nil }

func TestFailedActIsUndoneAndItsNeighboursCommit(t *testing.T) {
	f := fixtureOn(t, openSQLiteFile(t))
	refusal := errors.New("refused")
	got := f.inOneBatch(setting("a", succeed), setting("b", func(*tx) error { return refusal }), setting("c", setting("a", succeed)), setting("d", succeed))
	if got[0] != nil || !errors.Is(got[1], refusal) || got[2] == nil || got[3] != nil {
		t.Fatalf("results: %v", got)
	}
	if names := all(f.read(t.Context()), value[string], `SELECT name FROM settings ORDER BY name`); strings.Join(names, "") != "ad" {
		t.Fatalf("stored: %v", names)
	}
}

func TestLostTransactionFailsEveryActInIt(t *testing.T) {
	f := fixtureOn(t, openSQLiteFile(t))
	got := f.inOneBatch(setting("a", succeed), func(t *tx) error {
		t.exec(`ROLLBACK`) // as SQLite does by itself when the disk is full
		return nil
	})
	if got[0] == nil || got[1] == nil || f.count(`SELECT COUNT(*) FROM settings`) != 0 {
		t.Fatalf("results: %v", got)
	}
	check(t, f.do(t.Context(), setting("a", succeed)))
}
