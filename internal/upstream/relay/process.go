package relay

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	"switchboard/internal/procgroup"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// inherited is all that a process gets of our environment: what programs need in order to start.
var inherited = []string{
	"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
	"NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE", // without which npx and uvx hang on some networks
	"APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE",
}

const (
	// stopPatience is how long a process has between being asked to stop and being killed.
	stopPatience = time.Second
	// maxTail is how much of a process's other output is kept for the log.
	maxTail = 2 << 10
	// maxKept is more, so that a secret which straddles the start of the tail is still recognised.
	maxKept = 16 * maxTail
)

// process is a running stdio server.
type process struct {
	cmd      *exec.Cmd
	started  time.Time
	stdin    io.WriteCloser
	stdout   io.Closer
	messages io.ReadCloser
	exited   chan struct{}
	output   text.Tail
}

// startProcess gives each write to the process until the timeout, since one that has hung reads nothing.
func startProcess(spec upstream.Spec, timeout time.Duration) (*process, error) {
	if _, err := os.Stat(spec.Dir); err != nil {
		return nil, fmt.Errorf("its cwd: %w", err) // exec would blame the command
	}
	p := &process{cmd: exec.Command(spec.Command, spec.Args...), started: time.Now(), exited: make(chan struct{})}
	p.output.Keep = maxKept
	p.cmd.Dir, p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = spec.Dir, []string{}, &p.output, lastWords
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	for name, value := range spec.Env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	procgroup.Own(p.cmd)
	// The pipes are our own: Wait would close the command's before its last answer is read.
	readEnd, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer readEnd.Close()
	p.stdin = timedWriter{stdin, timeout}
	stdout, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, p.stdin.Close())
	}
	defer writeEnd.Close()
	p.cmd.Stdin, p.cmd.Stdout = readEnd, writeEnd
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	var filtered *io.PipeWriter
	p.stdout = stdout
	p.messages, filtered = io.Pipe()
	go p.filter(stdout, filtered)
	go func() {
		_ = p.cmd.Wait() // its state is read from cmd
		procgroup.Signal(p.cmd.Process, os.Kill)
		close(p.exited)
	}()
	return p, nil
}

type timedWriter struct {
	*os.File
	timeout time.Duration
}

func (w timedWriter) Write(p []byte) (int, error) {
	_ = w.SetWriteDeadline(time.Now().Add(w.timeout)) // not every system's pipes have deadlines
	return w.File.Write(p)
}

// filter passes on the lines that are messages. Many servers log among them, which would end the session.
func (p *process) filter(stdout io.ReadCloser, messages *io.PipeWriter) {
	defer stdout.Close()
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxAnswer)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		to := io.Writer(&p.output)
		if isMessage(line) {
			to = messages
		}
		if _, err := to.Write(append(slices.Clip(line), '\n')); err != nil {
			return
		}
	}
	err := lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = &http.MaxBytesError{Limit: maxAnswer}
		fmt.Fprintf(&p.output, "(a line of over %d MiB)\n", maxAnswer>>20)
	}
	messages.CloseWithError(err)
}

func isMessage(line []byte) bool {
	var m struct {
		JSONRPC, Method string
		ID              *json.RawMessage
	}
	return json.Unmarshal(line, &m) == nil && m.JSONRPC == "2.0" && (m.Method != "" || m.ID != nil)
}

// stop returns once the process and its group are gone.
func (p *process) stop() {
	_ = p.stdin.Close() // it may have exited
	select {
	case <-p.exited:
	default:
		procgroup.Signal(p.cmd.Process, procgroup.Terminate)
	}
	select {
	case <-p.exited:
	case <-time.After(stopPatience):
		procgroup.Signal(p.cmd.Process, os.Kill)
		<-p.exited
	}
	_ = p.messages.Close() // never fails
	// A child that has left the group may hold the other end for good.
	time.AfterFunc(stopPatience, func() { _ = p.stdout.Close() })
}

func (p *process) logEnd(ctx context.Context, u upstream.Upstream) {
	output := newScrubber(u).text(p.output.String())
	slog.WarnContext(ctx, "an upstream's process has stopped", "upstream", u.Name, "status", p.cmd.ProcessState.String(),
		"last_output", output[max(0, len(output)-maxTail):])
}
