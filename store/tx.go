package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"switchboard/internal/live"
)

// statements prepares each query once. Queries are constants, so the set is bounded.
type statements struct {
	prepare  func(context.Context, string) (*sql.Stmt, error)
	prepared sync.Map
}

func (s *statements) get(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	if first, raced := s.prepared.LoadOrStore(query, stmt); raced {
		return first.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

func (s *statements) close() (err error) {
	for _, stmt := range s.prepared.Range {
		err = errors.Join(err, stmt.(*sql.Stmt).Close())
	}
	return err
}

// tx runs the statements of one act. After the first that fails the rest do nothing, and that
// failure is the act's result whatever else it returns. So an act reads as its SQL, and a
// database fault can never pass for a missing row.
type tx struct {
	ctx    context.Context
	stmts  *statements
	now    time.Time
	err    error
	news   live.News
	caller string // who changes a todo
}

// or returns the database's failure if there was one, and otherwise err.
func (t *tx) or(err error) error {
	if t.err != nil {
		return t.err
	}
	return err
}

// read starts an act that only reads. Its statements are too short to be worth interrupting.
func (s *Store) read(ctx context.Context) *tx {
	return &tx{ctx: context.WithoutCancel(ctx), stmts: s.reads, now: time.Now()}
}

// do runs an act in a transaction. An error undoes all of it. Its news goes out after the commit:
// a request that slips in after the reaper's sweep must already fail its lookup.
func (s *Store) do(ctx context.Context, act func(*tx) error) error {
	news, err := s.writer.do(ctx, act)
	if err == nil {
		s.hear(context.WithoutCancel(ctx), news)
	}
	return err
}

// end is do for an act that takes access away, which a caller who hangs up does not stop.
func (s *Store) end(ctx context.Context, act func(*tx) error) error {
	return s.do(context.WithoutCancel(ctx), act)
}

// write is do for an act with a result.
func write[T any](ctx context.Context, s *Store, act func(*tx) (T, error)) (T, error) {
	var result, none T
	err := s.do(ctx, func(t *tx) (err error) {
		result, err = act(t)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

func (t *tx) run(query string, use func(*sql.Stmt) error) {
	if t.err != nil {
		return
	}
	stmt, err := t.stmts.get(t.ctx, query)
	if err == nil {
		err = use(stmt)
	}
	if err != nil {
		t.err = fmt.Errorf("%.60s: %w", query, err)
	}
}

// exec runs a statement, and returns how many rows it changed.
func (t *tx) exec(query string, args ...any) (changed int64) {
	t.run(query, func(stmt *sql.Stmt) error {
		result, err := stmt.ExecContext(t.ctx, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed
}

// columns says where each column of a row goes.
type columns[T any] func(*T) []any

// all returns the rows of a query.
func all[T any](t *tx, into columns[T], query string, args ...any) (list []T) {
	t.run(query, func(stmt *sql.Stmt) error {
		rows, err := stmt.QueryContext(t.ctx, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			list = append(list, *new(T))
			if err := rows.Scan(into(&list[len(list)-1])...); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return list
}

// one returns the first row of a query, or the error missing if there is none.
func one[T any](t *tx, missing error, into columns[T], query string, args ...any) (row T, err error) {
	if list := all(t, into, query, args...); t.err == nil && len(list) > 0 {
		return list[0], nil
	}
	return row, t.or(missing)
}

// value is the columns of a row that has only one.
func value[T any](v *T) []any { return []any{v} }

// scalar returns the first value of a query, and whether there was one.
func scalar[T any](t *tx, query string, args ...any) (T, bool) {
	v, err := one(t, sql.ErrNoRows, value[T], query, args...)
	return v, err == nil
}
