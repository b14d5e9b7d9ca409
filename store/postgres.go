package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"switchboard/internal/fault"
)

// The most connections of one server, beside the one that listens. The pools are apart so that
// writes which queue for a lock hold up no lookup, and a lock's holder can always write.
const readConns, writeConns, lockConns = 8, 8, 16

// Every write takes this lock: a routine act shares it, and any other has it alone. It is the first
// statement, so each later one sees all that was committed before. Without the timeout, the acts
// of a frozen replica that queue for one row would each be waited out in turn.
const (
	beginConcurrent = `BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock_shared(hashtext('switchboard'), 0); SET LOCAL lock_timeout = '2s'`
	beginAlone      = `BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('switchboard'), 0)`
)

// session keeps a commit from being acknowledged before it is on disk, and a replica that has
// frozen from keeping its locks.
const session = `SET idle_in_transaction_session_timeout = '5s';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

type postgres struct {
	config                  *pgx.ConnConfig
	readers, writers, locks *sql.DB
	// reachable is cancelled during an outage, so that nothing waits on a database that is silent.
	reachable atomic.Pointer[reach]
}

type reach struct {
	context.Context
	lose context.CancelCauseFunc
}

// OpenPostgres connects to the database at the URL. It does not migrate it.
func OpenPostgres(ctx context.Context, url string) (*Store, error) {
	url = strings.TrimSpace(url)
	config, err := pgx.ParseConfig(url)
	if scheme, _, _ := strings.Cut(url, "://"); err != nil || (scheme != "postgres" && scheme != "postgresql") {
		// The parser's own error can quote the password.
		return nil, errors.New("the database URL must be like postgres://user:password@host/name, with any files that it names readable; percent-encode any of @ : / ? # % in the password")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	pool := func(conns int) *sql.DB {
		db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, session)
			return err
		}))
		db.SetMaxOpenConns(conns)
		db.SetMaxIdleConns(conns)
		db.SetConnMaxIdleTime(time.Minute)
		return db
	}
	e := &postgres{config: config, readers: pool(readConns), writers: pool(writeConns), locks: pool(lockConns)}
	e.SetReachable(true)
	if err := e.checkFitness(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open the PostgreSQL database %s: %w", config.Database, err), e.Close())
	}
	return &Store{engine: e, hear: unheard}, nil
}

// checkFitness refuses a database that would garble text, or sort ids out of the order of time.
func (e *postgres) checkFitness(ctx context.Context) error {
	var fit bool
	err := e.readers.QueryRowContext(ctx, `SELECT current_setting('server_encoding') = 'UTF8' AND array_agg(id ORDER BY id) = array_agg(id ORDER BY id COLLATE "C")
		FROM (SELECT a || b AS id FROM unnest(string_to_array($1, NULL)) a, unnest(string_to_array($1, NULL)) b) AS pairs`, "0123456789abcdefghijklmnopqrstuvz").Scan(&fit)
	if err == nil && !fit {
		return errors.New("its encoding or its collation will not do; create it with TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'")
	}
	return err
}

// SetReachable implements replica.Bus.
func (e *postgres) SetReachable(is bool) {
	if now := e.reachable.Load(); !is {
		now.lose(fault.ErrUnavailable)
	} else if now == nil || now.Err() != nil {
		ctx, lose := context.WithCancelCause(context.Background())
		e.reachable.Store(&reach{ctx, lose})
	}
}

// whileReachable runs use with a context that an outage ends.
func (e *postgres) whileReachable(ctx context.Context, use func(context.Context) error) error {
	reachable := e.reachable.Load()
	if reachable.Err() != nil {
		return fault.ErrUnavailable
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(reachable, cancel)()
	err := use(ctx)
	if err != nil && reachable.Err() != nil {
		return fault.ErrUnavailable
	}
	return err
}

// pgRunner runs statements on a pool or on one connection. pgx prepares each once.
type pgRunner struct {
	*postgres
	on interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

func (r pgRunner) exec(ctx context.Context, query string, args []any) (result sql.Result, _ error) {
	err := r.whileReachable(ctx, func(ctx context.Context) (err error) {
		result, err = r.on.ExecContext(ctx, query, storable(args)...)
		return err
	})
	return result, err
}

func (r pgRunner) query(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	return r.whileReachable(ctx, func(ctx context.Context) error {
		rows, err := r.on.QueryContext(ctx, query, storable(args)...)
		if err != nil {
			return err
		}
		return eachRow(rows, row)
	})
}

// storable replaces what PostgreSQL fails on in text, so that looking for it finds nothing.
func storable(args []any) []any {
	clean := func(s string) string { return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD") }
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			args[i] = clean(arg)
		case sql.NullString:
			args[i] = sql.NullString{String: clean(arg.String), Valid: arg.Valid}
		}
	}
	return args
}

func (e *postgres) reader() runner { return pgRunner{e, e.readers} }

// inTransaction runs an act between begin and a commit. Once it has a connection the caller's
// context no longer stops it, so that the caller learns the outcome.
func (e *postgres) inTransaction(ctx context.Context, pool *sql.DB, begin string, act func(*tx) error) error {
	var conn *sql.Conn
	if err := e.whileReachable(ctx, func(ctx context.Context) (err error) {
		conn, err = pool.Conn(ctx)
		return err
	}); err != nil {
		return err
	}
	defer conn.Close() // the pool drops one that is left inside a transaction
	on := pgRunner{e, conn}
	ctx = context.WithoutCancel(ctx)
	if _, err := on.exec(ctx, begin, nil); err != nil {
		return err
	}
	t := newTx(ctx, on)
	if err := t.or(act(t)); err != nil {
		_, _ = on.exec(ctx, `ROLLBACK`, nil) // fails only on a connection that is lost, with its transaction
		return err
	}
	t.exec(`COMMIT`)
	return t.err
}

func (e *postgres) transact(ctx context.Context, concurrent bool, act func(*tx) error) error {
	begin := beginAlone
	if concurrent {
		begin = beginConcurrent
	}
	return e.inTransaction(ctx, e.writers, begin, func(t *tx) error {
		t.concurrent = concurrent
		err := act(t)
		if err == nil {
			t.notifyOfEnds()
		}
		return err
	})
}

// lock keeps concurrent acts off a row until this one ends.
func (t *tx) lock(table, id string) {
	if t.concurrent {
		t.exec(`SELECT 1 FROM `+table+` WHERE id = $1 FOR NO KEY UPDATE`, id)
	}
}

// lockReady returns the queue's first ready todo, unless concurrent acts have it: then it is the next that none has.
func (t *tx) lockReady(personID, queue, first string) (string, bool) {
	if !t.concurrent {
		return first, true
	}
	return scalar[string](t, readyIDs+`LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED`, personID, queue)
}

func (e *postgres) snapshot(ctx context.Context, read func(*tx) error) error {
	return e.inTransaction(ctx, e.readers, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0`, read)
}

func (e *postgres) Alone(ctx context.Context, name string, work func() error) error {
	return e.holding(ctx, name, "2min", work)
}

// holding runs work under a lock, which is let go if the work outlasts patience.
func (e *postgres) holding(ctx context.Context, name, patience string, work func() error) (outcome error) {
	ran := false
	err := e.inTransaction(ctx, e.locks, `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '`+patience+`'`, func(t *tx) error {
		if t.exec(`SELECT pg_advisory_xact_lock(hashtext('switchboard alone'), hashtext($1))`, name); t.err == nil {
			ran, outcome = true, work()
		}
		return nil
	})
	if ran {
		return outcome
	}
	return err
}

func (e *postgres) migrator(ctx context.Context, use func(goose.Dialect, *sql.DB) error) error {
	return e.holding(ctx, "migrations", "0", func() error { return use(goose.DialectPostgres, e.writers) })
}

func (e *postgres) backup(ctx context.Context, path string) error {
	// With a log, the copy would need twice the room, and SQLite tells nobody when it cannot move the log into the file.
	to, err := openJournaled(ctx, path, "MEMORY")
	if err != nil {
		return err
	}
	return errors.Join((&Store{engine: e}).CopyTo(ctx, to, func(string, int, bool) {}), to.Close())
}

func (e *postgres) Close() error {
	return errors.Join(e.locks.Close(), e.writers.Close(), e.readers.Close())
}
