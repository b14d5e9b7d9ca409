package e2e

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"switchboard/store"
)

// queryLog is a log that keeps every query which the servers in this process prepare.
type queryLog struct {
	slog.Handler
	queries *sync.Map
}

func (queryLog) Enabled(context.Context, slog.Level) bool { return true }

func (l queryLog) Handle(ctx context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if attr.Key == "sql" {
			l.queries.Store(attr.Value.String(), true)
		}
	}
	if !l.Handler.Enabled(ctx, r.Level) {
		return nil
	}
	return l.Handler.Handle(ctx, r)
}

// A step of a plan reads a whole table if it scans it, or walks it by id. That is allowed in these cases.
var (
	wholeTable = regexp.MustCompile(`^SCAN (\w+)|^SEARCH (\w+) .*\(id<\?\)|AUTOMATIC`)
	// What admins make by hand, what is capped, and what is no table.
	smallTables = []string{"people", "p", "invitations", "i", "templates", "upstreams", "trips", "sign_in_attempts", "kinds", "counted", "CONSTANT"}
	boundedRead = regexp.MustCompile(strings.Join([]string{
		`WHERE [\w.]+ < \$1 ORDER BY [\w.]+ DESC LIMIT`,   // a page of everything
		`expires_at > \$\d\) AND [eg].id < \$\d ORDER BY`, // or of all that has not expired, with any search of slugs
		`FROM api_credentials .* WHERE a.kind = \$1 AND`,  // or of the linked identities
		`a.endpoint\) = \$\d+\) AND a.id <`,               // or of the audit trail, for a name that hundreds of endpoints share
		`id = audit.id\) ORDER BY id LIMIT`,               // the oldest few
		`FROM queues WHERE lack IS NOT NULL$`,             // a partial index
		`^SELECT \* FROM \w+$|^INSERT INTO \w+ VALUES `,   // a copy of the whole database
	}, "|"))
)

// checkPlans fails for each query of the whole suite that reads all of a growing table.
func (l queryLog) checkPlans(ctx context.Context) (faults error) {
	dir, err := os.MkdirTemp("", "plans")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "empty.db")
	empty, err := store.OpenSQLite(ctx, file)
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", file)
	if err := errors.Join(err, empty.Migrate(ctx), empty.Close()); err != nil {
		return err
	}
	defer db.Close()
	for query := range l.queries.Range {
		faults = errors.Join(faults, checkPlan(ctx, db, strings.Join(strings.Fields(query.(string)), " ")))
	}
	return faults
}

func checkPlan(ctx context.Context, db *sql.DB, query string) error {
	rows, err := db.QueryContext(ctx, "EXPLAIN QUERY PLAN "+query, make([]any, strings.Count(query, "$"))...)
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	defer rows.Close()
	for rows.Next() {
		var step string
		if err := rows.Scan(new(int), new(int), new(int), &step); err != nil {
			return err
		}
		if m := wholeTable.FindStringSubmatch(step); m != nil && !slices.Contains(smallTables, m[1]+m[2]) && !boundedRead.MatchString(query) {
			return fmt.Errorf("FAIL: a query reads all of a growing table (%s): %s", step, query)
		}
	}
	return rows.Err()
}
