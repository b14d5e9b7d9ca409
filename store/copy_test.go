package store

import (
	"slices"
	"strings"
	"testing"
)

func TestCopyKnowsEveryTable(t *testing.T) {
	stored := all(fixtureOn(t, openSQLiteFile(t)).read(t.Context()), value[string],
		`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('goose_db_version', 'sqlite_sequence') ORDER BY name`)
	if known := slices.Sorted(slices.Values(tables)); !slices.Equal(stored, known) {
		t.Fatalf("the schema has %v, and the copy %v", stored, known)
	}
}

func TestCopyThatDiffersIsNotKept(t *testing.T) {
	from, to := newFixture(t), fixture{Store: openSQLiteFile(t)}
	check(t, to.Migrate(t.Context()))
	check(t, to.do(t.Context(), func(t *tx) error {
		t.exec(`CREATE TRIGGER garble AFTER INSERT ON endpoints BEGIN UPDATE endpoints SET verbs = 'push'; END`)
		return nil
	}))
	err := from.CopyTo(t.Context(), to.Store, func(string, int, bool) {})
	if err == nil || !strings.Contains(err.Error(), "endpoints differs") || to.count(`SELECT COUNT(*) FROM people`) != 0 {
		t.Fatal(err)
	}
}
