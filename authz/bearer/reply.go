package bearer

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"switchboard/internal/gate"
)

const (
	// KeepAlive is how long a stream may be silent. Proxies cut idle ones at 30 s and up.
	KeepAlive = 15 * time.Second
	// writeTimeout is how long one write may block. It moves with each, so a stream has no end.
	writeTimeout = 30 * time.Second
	// lastWords is how long blocked I/O may go on once the work has ended.
	lastWords = 100 * time.Millisecond
)

// Reply lets nothing out once the request's work has ended, and lets no stalled client
// hold up a revocation.
type Reply struct {
	http.ResponseWriter
	control *http.ResponseController
	ctx     context.Context
	body    *gate.Body
	started atomic.Bool // some of a reply was sent
	status  atomic.Int32
	read    atomic.Bool // the request has no body left to read

	deadlines sync.Mutex // keeps a write from moving the deadline that interrupt has set
}

func newReply(w http.ResponseWriter, r *http.Request) *Reply {
	reply := &Reply{ResponseWriter: w, control: http.NewResponseController(w)}
	_ = reply.control.SetWriteDeadline(time.Time{}) // a call may wait for longer than the server's own allows
	reply.read.Store(r.ContentLength == 0)
	return reply
}

// begin reports whether a write may go ahead, and gives it its time.
func (w *Reply) begin() error {
	w.deadlines.Lock()
	defer w.deadlines.Unlock()
	if err := w.ctx.Err(); err != nil {
		return err
	}
	w.started.Store(true)
	return w.control.SetWriteDeadline(time.Now().Add(writeTimeout))
}

// interrupt is called after the context is cancelled.
func (w *Reply) interrupt() {
	w.deadlines.Lock()
	defer w.deadlines.Unlock()
	// These fail only on a connection that is closed already.
	_ = w.control.SetWriteDeadline(time.Now().Add(lastWords))
	if !w.read.Load() {
		_ = w.control.SetReadDeadline(time.Now().Add(lastWords / 2))
	}
}

// conclude gives the end of a reply its own time, since a busy server may have used up lastWords.
// That end is sent after the work has closed, so it holds up no revocation.
func (w *Reply) conclude() {
	w.deadlines.Lock()
	defer w.deadlines.Unlock()
	_ = w.control.SetWriteDeadline(time.Now().Add(10 * lastWords)) // fails only on a closed connection
}

// ReadBody returns the request's body, and leaves it there to be read again. The end of the work cuts it short.
func (w *Reply) ReadBody(r *http.Request) ([]byte, error) {
	defer w.read.Store(true)
	body, err := w.body.JSON()
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

// Status is that of the reply, or 0 if none was set.
func (w *Reply) Status() int { return int(w.status.Load()) }

// WriteHeader implements http.ResponseWriter.
func (w *Reply) WriteHeader(status int) {
	if w.begin() == nil {
		w.status.Store(int32(status))
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *Reply) Write(p []byte) (int, error) {
	if err := w.begin(); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

// Farewell is the one write that may follow the end of the work, and only to an event stream.
func (w *Reply) Farewell(event string) {
	if w.started.Load() && w.Header().Get("Content-Type") == "text/event-stream" {
		w.interrupt()
		_, _ = io.WriteString(w.ResponseWriter, event) // a client that has gone needs none
	}
}

// FlushError is what http.ResponseController calls.
func (w *Reply) FlushError() error {
	if err := w.begin(); err != nil {
		return err
	}
	return w.control.Flush()
}

// Flush implements http.Flusher. The next write reports any failure.
func (w *Reply) Flush() { _ = w.FlushError() }
