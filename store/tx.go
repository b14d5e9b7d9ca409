package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/live"
)

// runner is where an engine runs statements.
type runner interface {
	exec(ctx context.Context, query string, args []any) (sql.Result, error)
	// query calls row for each row.
	query(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error
}

// tx runs the statements of one act. After the first that fails the rest do nothing, and that
// failure is the act's result whatever else it returns. So an act reads as its SQL, and a
// database fault can never pass for a missing row.
type tx struct {
	ctx    context.Context
	runner runner
	now    time.Time
	err    error
	// concurrent says that other acts are running, so this one must lock a row before it judges it.
	concurrent bool

	caller  string // who changes a todo
	news    live.News
	audited []audit.Kind
}

func newTx(ctx context.Context, r runner) *tx {
	return &tx{ctx: ctx, runner: r, now: time.Now().Truncate(time.Millisecond)}
}

// or returns the database's failure if there was one, and otherwise err.
func (t *tx) or(err error) error {
	if t.err != nil {
		return t.err
	}
	return err
}

func (t *tx) fail(query string, err error) {
	if err != nil {
		t.err = fmt.Errorf("%.60s: %w", query, err)
	}
}

// exec runs a statement, and returns how many rows it changed.
func (t *tx) exec(query string, args ...any) (changed int64) {
	if t.err != nil {
		return 0
	}
	result, err := t.runner.exec(t.ctx, query, args)
	if err == nil {
		changed, err = result.RowsAffected()
	}
	t.fail(query, err)
	return changed
}

// each calls row for each row of a query.
func (t *tx) each(row func(*sql.Rows) error, query string, args ...any) {
	if t.err == nil {
		t.fail(query, t.runner.query(t.ctx, query, args, row))
	}
}

// eachRow is the loop of a runner's query.
func eachRow(rows *sql.Rows, row func(*sql.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// columns says where each column of a row goes.
type columns[T any] func(*T) []any

// all returns the rows of a query.
func all[T any](t *tx, into columns[T], query string, args ...any) (list []T) {
	t.each(func(rows *sql.Rows) error {
		list = append(list, *new(T))
		return rows.Scan(into(&list[len(list)-1])...)
	}, query, args...)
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
