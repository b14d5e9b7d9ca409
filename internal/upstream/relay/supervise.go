package relay

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os/exec"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

// A process that keeps stopping waits twice as long before each start. One that has run for the
// longest of these waits begins again at the shortest.
const (
	firstBackoff = 250 * time.Millisecond
	lastBackoff  = 32 * time.Second
	// backoffPatience is the longest backoff that a call waits out, rather than being told of it.
	backoffPatience = time.Second
)

type crash struct {
	backoff time.Duration
	at      time.Time
}

// openProcess starts the link's process, within the backoff and the cap, and connects to it.
func (l *link) openProcess(ctx context.Context, client *mcp.Client) (*process, error) {
	r, name := l.relay, l.upstream.Name
	last, _ := r.crashes.Get(l.key)
	wait := last.backoff - time.Since(last.at)
	if wait > backoffPatience {
		return nil, fault.New(fault.Internal, "the process of %s keeps stopping, and can be started again in %s; this server's log has its last output",
			name, text.FormatDuration(wait))
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if !r.countProcess(1) {
		return nil, fault.New(fault.Internal, "%s cannot be started: %d processes are running, which is all that --max-processes allows", name, r.MaxProcesses)
	}
	p, err := startProcess(l.upstream.Spec, r.Timeout)
	if err != nil {
		r.countProcess(-1)
		slog.WarnContext(ctx, "could not start an upstream's process", "upstream", name, "error", err)
		return nil, fault.New(fault.Internal, "the command of %s could not be started: %s; this server's log has the details", name, startFailure(err))
	}

	// The older handshake goes first, since many servers exit on, or never answer, a method that they do not know.
	transport := &mcp.IOTransport{Reader: p.messages, Writer: p.stdin, MaxLineLength: maxAnswer}
	if l.session, err = client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"}); err == nil {
		return p, nil
	}
	if _, refused := ownError(err); refused {
		p.stop()
		if p, err = startProcess(l.upstream.Spec, r.Timeout); err != nil {
			r.countProcess(-1)
			return nil, l.explain(err, "")
		}
		transport.Reader, transport.Writer = p.messages, p.stdin
		if l.session, err = client.Connect(ctx, transport, nil); err == nil {
			return p, nil
		}
	}
	return p, l.explain(err, "")
}

// startFailure gives the cause without the command or its folder, which only admins may see.
func startFailure(err error) string {
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "it is not on this server's PATH"
	case errors.Is(err, fs.ErrNotExist):
		return "it, or its cwd, does not exist"
	case errors.Is(err, fs.ErrPermission):
		return "this server's user may not run it"
	}
	return "the system refused it"
}

func (r *Relay) countProcess(change int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.processes+change > r.MaxProcesses {
		return false
	}
	r.processes += change
	return true
}

// stopProcess ends the process of a link that has ended, and notes a crash if that was the cause.
func (r *Relay) stopProcess(l *link, p *process) {
	p.stop()
	r.countProcess(-1)
	crashed := errors.Is(context.Cause(l.ctx), errBroken)
	if crashed || l.err != nil { // or it never answered
		p.logEnd(l.ctx, l.upstream)
	}
	if !crashed {
		return
	}
	last, _ := r.crashes.Get(l.key)
	if time.Since(p.started) > lastBackoff {
		last = crash{}
	}
	r.crashes.Add(l.key, crash{min(max(firstBackoff, 2*last.backoff), lastBackoff), time.Now()})
}

// hangPatience is how long a process that let a call time out has to show that it still answers.
const hangPatience = 2 * time.Second

// suspectHang checks on a process whose call was given up, if it was. Many agents give up before our
// timeout, and then the process gets all of that, since it may only be busy.
func (l *link) suspectHang(cause error) {
	if errors.Is(cause, context.DeadlineExceeded) {
		l.stopIfHung(hangPatience)
	} else if cause != nil && l.suspected.CompareAndSwap(false, true) {
		go func() {
			defer l.suspected.Store(false)
			l.stopIfHung(l.relay.Timeout)
		}()
	}
}

// stopIfHung ends a process that answers nothing, so that the next call gets a new one. One whose
// progress keeps another call alive is only busy.
func (l *link) stopIfHung(patience time.Duration) {
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	_, err := l.session.ListTools(ctx, nil)
	if errors.Is(err, context.DeadlineExceeded) && time.Since(time.Unix(0, l.progressedAt.Load())) >= l.relay.Timeout {
		l.work.Cut(errBroken)
	}
}
