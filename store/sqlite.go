package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

// pragmas are in the DSN so that every connection has them. synchronous is FULL because a
// revocation that a power cut undoes is a hole.
const pragmas = "_pragma=busy_timeout(5000)&_pragma=synchronous(FULL)" +
	"&_pragma=foreign_keys(1)&_pragma=temp_store(MEMORY)&_pragma=journal_size_limit(67108864)&_txlock=immediate"

// sqlite has one writer, so every act runs alone.
type sqlite struct {
	readers *sql.DB
	reads   *statements
	writer  *writer
}

// OpenSQLite opens the database in the file, which it creates if need be. It does not migrate it.
func OpenSQLite(ctx context.Context, path string) (*Store, error) {
	return openJournaled(ctx, path, "WAL")
}

func openJournaled(ctx context.Context, path, journal string) (*Store, error) {
	e, err := openSQLite(ctx, path, journal)
	if err != nil {
		return nil, fmt.Errorf("open the database %s: %w", path, err)
	}
	return &Store{engine: e, hear: unheard}, nil
}

func openSQLite(ctx context.Context, path, journal string) (*sqlite, error) {
	// SQLite would make the file readable by all. Its journals take the mode that it finds.
	if f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = f.Close() // nothing was written
	} else if !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	dsn := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?" + pragmas + "&_pragma=journal_mode(" + journal + ")"

	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return nil, err
	}
	w, err := startWriter(ctx, db)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	readers, err := sql.Open("sqlite", dsn+"&_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	n := max(4, 2*runtime.GOMAXPROCS(0))
	readers.SetMaxOpenConns(n)
	readers.SetMaxIdleConns(n)
	return &sqlite{readers: readers, reads: &statements{prepare: readers.PrepareContext}, writer: w}, nil
}

func (e *sqlite) reader() runner { return e.reads }

func (e *sqlite) transact(ctx context.Context, _ bool, act func(*tx) error) error {
	return e.writer.do(ctx, act)
}

func (e *sqlite) snapshot(ctx context.Context, read func(*tx) error) error {
	held, err := e.readers.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer held.Rollback() //nolint:errcheck // nothing was written
	t := newTx(ctx, &statements{prepare: held.PrepareContext})
	return t.or(read(t))
}

func (e *sqlite) migrator(_ context.Context, use func(goose.Dialect, *sql.DB) error) error {
	return use(goose.DialectSQLite3, e.writer.db)
}

func (e *sqlite) backup(ctx context.Context, path string) error {
	_, err := e.writer.db.ExecContext(ctx, `VACUUM INTO $1`, path)
	return err
}

func (*sqlite) Alone(_ context.Context, _ string, work func() error) error { return work() }

func (e *sqlite) Close() error {
	return errors.Join(e.reads.close(), e.readers.Close(), e.writer.close())
}

// statements prepares each query once. Queries are constants, so the set is bounded.
type statements struct {
	prepare  func(context.Context, string) (*sql.Stmt, error)
	prepared sync.Map
}

func (s *statements) get(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	slog.DebugContext(ctx, "preparing", "sql", query)
	stmt, err := s.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	if first, raced := s.prepared.LoadOrStore(query, stmt); raced {
		return first.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

func (s *statements) exec(ctx context.Context, query string, args []any) (sql.Result, error) {
	stmt, err := s.get(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args...)
}

func (s *statements) query(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	stmt, err := s.get(ctx, query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	return eachRow(rows, row)
}

func (s *statements) close() (err error) {
	for _, stmt := range s.prepared.Range {
		err = errors.Join(err, stmt.(*sql.Stmt).Close())
	}
	return err
}
