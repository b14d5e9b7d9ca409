package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// maxBatch is the most acts that share one commit.
const maxBatch = 128

var errClosed = errors.New("the database is closed")

// writer owns SQLite's one writing connection. It commits whatever is queued in one transaction,
// with a savepoint for each act, so that many callers share one flush to disk.
type writer struct {
	db      *sql.DB
	conn    *sql.Conn
	stmts   *statements
	jobs    chan *job // buffered, so that taking a job need not wake its caller
	stopped chan struct{}

	open   sync.RWMutex // held while a job is queued, so that each is answered
	closed bool
}

type job struct {
	abandoned func() error
	act       func(*tx) error
	err       error
	done      chan struct{}
}

func startWriter(ctx context.Context, db *sql.DB) (*writer, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(0)
	w := &writer{
		db: db, conn: conn, stmts: &statements{prepare: conn.PrepareContext},
		jobs: make(chan *job, maxBatch), stopped: make(chan struct{}),
	}
	// An interrupted statement rolls back the whole transaction, so no caller's context may reach one.
	go w.run(context.WithoutCancel(ctx))
	return w, nil
}

func (w *writer) close() error {
	w.open.Lock()
	w.closed = true
	close(w.jobs)
	w.open.Unlock()
	<-w.stopped
	return errors.Join(w.stmts.close(), w.conn.Close(), w.db.Close())
}

// do runs the act and returns once it is on disk, or undone. If ctx is done before the act
// starts, it is skipped; after that the caller always learns the outcome.
func (w *writer) do(ctx context.Context, act func(*tx) error) error {
	j := &job{abandoned: ctx.Err, act: act, done: make(chan struct{})}
	if !w.queue(j) {
		return errClosed
	}
	<-j.done
	return j.err
}

func (w *writer) queue(j *job) bool {
	w.open.RLock()
	defer w.open.RUnlock()
	if !w.closed {
		w.jobs <- j
	}
	return !w.closed
}

func (w *writer) run(ctx context.Context) {
	defer close(w.stopped)
	for first := range w.jobs {
		w.commit(ctx, first)
	}
}

// commit runs the first job and all that arrive while it does, then answers them.
func (w *writer) commit(ctx context.Context, first *job) {
	frame := newTx(ctx, w.stmts)
	frame.exec(`BEGIN IMMEDIATE`)
	var batch []*job
	for j := first; j != nil; j = w.next(frame, len(batch)) {
		batch = append(batch, j)
		w.apply(frame, j)
	}
	frame.exec(`COMMIT`)
	if frame.err != nil {
		newTx(ctx, w.stmts).exec(`ROLLBACK`) // fails only if SQLite has rolled back already
	}
	for _, j := range batch {
		if frame.err != nil {
			// Even a refusal is void: it may rest on an earlier act that is now undone.
			j.err = frame.err
		}
		close(j.done)
	}
}

func (w *writer) next(frame *tx, taken int) *job {
	if frame.err != nil || taken == maxBatch {
		return nil
	}
	select {
	case j := <-w.jobs:
		return j
	default:
		return nil
	}
}

// apply runs one act under a savepoint. If the savepoint itself fails, the transaction is lost.
func (w *writer) apply(frame *tx, j *job) {
	if j.err = j.abandoned(); j.err != nil {
		return
	}
	if frame.exec(`SAVEPOINT act`); frame.err != nil {
		return
	}
	t := newTx(frame.ctx, w.stmts)
	if j.err = t.or(j.act(t)); j.err != nil {
		frame.exec(`ROLLBACK TO act`)
	}
	if frame.exec(`RELEASE act`); frame.err != nil {
		frame.err = errors.Join(t.err, frame.err)
	}
}
