package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// tables lists them all, each after those that it refers to.
var tables = []string{
	"settings", "people", "invitations", "setup_links", "sessions", "sign_in_attempts", "slugs", "templates", "endpoints", "upstreams", "pins",
	"connections", "trips", "clients", "consent_forms", "grants", "tokens", "api_credentials", "queues", "todos", "contents", "webhooks",
	"deliveries", "audit", "notices",
}

// The most values, and bytes of them, in one insert.
const maxInsertValues, maxInsertBytes = 600, 1 << 20

// KeyCheck is the setting that tells which master key the database's secrets are sealed under.
const KeyCheck = "key_check"

// Backup writes the database as it is at one moment into an empty file, as SQLite.
func (s *Store) Backup(ctx context.Context, path string) error { return s.backup(ctx, path) }

// CopyTo copies every row as it is at one moment, into a database that has no people. It reads
// each table back and compares it, and commits all or nothing.
func (s *Store) CopyTo(ctx context.Context, to *Store, progress func(table string, rows int, verified bool)) error {
	if _, current, err := s.Version(ctx); err != nil {
		return err
	} else if !current {
		return errors.New("the database is of an older version; use that version of switchboard, or start this one on it first")
	}
	if err := to.Migrate(ctx); err != nil {
		return err
	}
	return s.snapshot(ctx, func(from *tx) error {
		return to.do(ctx, func(t *tx) error {
			if _, used := scalar[int](t, `SELECT 1 FROM people LIMIT 1`); used || !slices.Contains([]string{"", from.setting(KeyCheck)}, t.setting(KeyCheck)) {
				return errors.New("the target is in use; copy only into an empty database")
			}
			for _, table := range slices.Backward(tables) {
				t.exec(`DELETE FROM ` + table)
			}
			for _, table := range tables {
				sent := copyTable(ctx, from, t, table, func(rows int) { progress(table, rows, false) })
				if arrived := t.digest(table, func([]any) error { return nil }); from.err != nil || t.err != nil {
					return from.err
				} else if arrived != sent {
					return fmt.Errorf("the copy of %s differs from it: %d rows of %d arrived; nothing was kept", table, arrived.rows, sent.rows)
				}
				progress(table, sent.rows, true)
			}
			return nil
		})
	})
}

func copyTable(ctx context.Context, from, to *tx, table string, progress func(rows int)) digest {
	var tuples []string
	var args []any
	size, rows := 0, 0
	flush := func() {
		if len(tuples) > 0 {
			to.exec(`INSERT INTO `+table+` VALUES `+strings.Join(tuples, ", "), args...)
			progress(rows)
		}
		tuples, args, size = nil, nil, 0
	}
	defer flush()
	return from.digest(table, func(row []any) error {
		marks := make([]string, len(row))
		for i, v := range row {
			args, marks[i] = append(args, v), fmt.Sprint("$", len(args)+1)
			if blob, ok := v.([]byte); ok {
				size += len(blob)
			}
		}
		if tuples, rows = append(tuples, "("+strings.Join(marks, ", ")+")"), rows+1; len(args) >= maxInsertValues || size >= maxInsertBytes {
			flush()
		}
		return errors.Join(to.err, ctx.Err())
	})
}

// digest sums up a table, whatever the order of its rows.
type digest struct {
	rows int
	sum  uint64
}

// digest reads a table, and gives each row to use, in values that both databases take.
func (t *tx) digest(table string, use func(row []any) error) (d digest) {
	var types []*sql.ColumnType
	t.each(func(rows *sql.Rows) (err error) {
		if types == nil {
			if types, err = rows.ColumnTypes(); err != nil {
				return err
			}
		}
		row, into := make([]any, len(types)), make([]any, len(types))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return err
		}
		hash := sha256.New()
		for i, v := range storable(row) {
			if n, ok := v.(int64); ok && types[i].DatabaseTypeName() == "BOOLEAN" {
				row[i] = n != 0
			}
			if blob, ok := v.([]byte); ok {
				fmt.Fprint(hash, len(blob), ":")
				hash.Write(blob)
			} else {
				fmt.Fprintf(hash, "%#v,", row[i])
			}
		}
		d.rows, d.sum = d.rows+1, d.sum+binary.BigEndian.Uint64(hash.Sum(nil))
		return use(row)
	}, `SELECT * FROM `+table)
	return d
}
