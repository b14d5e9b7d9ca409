// Package interop runs programs that others wrote against the real binary, on loopback.
// package.json pins them, and the tests install them.
package interop

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"switchboard/internal/e2e"
	"switchboard/web/api"
)

func TestMain(m *testing.M) {
	code := m.Run()
	e2e.CleanUp()
	os.Exit(code)
}

var nodeMajor = sync.OnceValues(func() (int, error) {
	out, err := exec.Command("node", "--print", "process.versions.node").Output()
	if err != nil {
		return 0, err
	}
	major, _, _ := bytes.Cut(out, []byte("."))
	return strconv.Atoi(string(major))
})

func needPackages(t *testing.T) {
	t.Helper()
	e2e.NeedPackages(t, ".")
	// go test keeps a result until a file that the test itself has looked at changes.
	for _, script := range e2e.Must(filepath.Glob("*.mjs"))(t) {
		e2e.Must(os.Stat(script))(t)
	}
}

// world is the real binary, a person, and an endpoint of theirs on the queue ci.
type world struct {
	*e2e.Server
	owner    *e2e.Person
	endpoint api.Endpoint
}

func newWorld(t *testing.T, flags ...string) world {
	t.Helper()
	t.Parallel()
	needPackages(t)
	s := e2e.StartBinary(t, flags...)
	owner := s.Owner()
	return world{s, owner, owner.Vend("ci", e2e.AllVerbs)}
}

// askedFor waits until the program prints an authorization URL.
func (w world) askedFor(p *program) string {
	p.t.Helper()
	return p.await(`^` + regexp.QuoteMeta(w.URL) + `/oauth/authorize\?`)
}

// decide is the owner's browser: it answers the program's next request and goes to its callback.
func (w world) decide(p *program, decision string) {
	p.t.Helper()
	back := w.owner.Submit(w.owner.Open(w.askedFor(p)), "/consent", "decision", decision).Location()
	w.Get(back.String()).Want(http.StatusOK)
}

// program is a running Node process.
type program struct {
	t      *testing.T
	dir    string // its home and working folder
	stdin  io.Writer
	wait   func() error
	lines  chan *string // from both of its outputs, and nil after their end
	unread []string     // lines that no await has matched yet
}

// start runs a script with none of our environment, so no proxy setting leads it off loopback.
// Node denies it child processes, and so a browser, and any write outside a temporary folder and its own cache.
func start(t *testing.T, script string, args ...string) *program {
	t.Helper()
	p := &program{t: t, dir: e2e.Must(filepath.EvalSymlinks(t.TempDir()))(t), lines: make(chan *string)}
	compiled := e2e.Must(filepath.Abs("node_modules/.compiled"))(t) // most of these programs' time goes to loading
	e2e.Check(t, os.MkdirAll(compiled, 0o700))
	flags := []string{"--permission", "--allow-fs-read=*", "--allow-fs-write=" + p.dir, "--allow-fs-write=" + compiled}
	if e2e.Must(nodeMajor())(t) >= 25 { // which denies the network too
		flags = append(flags, "--allow-net")
	}
	cmd := exec.CommandContext(t.Context(), "node", slices.Concat(flags, []string{e2e.Must(filepath.Abs(script))(t)}, args)...)
	cmd.Dir, cmd.Env = p.dir, []string{"HOME=" + p.dir, "TMPDIR=" + p.dir, "NODE_COMPILE_CACHE=" + compiled}
	p.stdin = e2e.Must(cmd.StdinPipe())(t)
	outputs := []io.Reader{e2e.Must(cmd.StdoutPipe())(t), e2e.Must(cmd.StderrPipe())(t)}
	e2e.Check(t, cmd.Start())

	var printed e2e.Transcript
	var readers sync.WaitGroup
	for _, output := range outputs {
		readers.Go(func() {
			for lines := bufio.NewScanner(io.TeeReader(output, &printed)); lines.Scan(); {
				p.lines <- new(lines.Text())
			}
		})
	}
	go func() {
		readers.Wait()
		close(p.lines)
	}()
	p.wait = sync.OnceValue(cmd.Wait)
	t.Cleanup(func() {
		_ = p.finish() // the end of the test's context has killed it
		if t.Failed() {
			t.Logf("%s printed:\n%s", script, &printed)
		}
	})
	return p
}

// read takes the next line, and reports false once the program has ended.
func (p *program) read(awaited string) bool {
	p.t.Helper()
	line := e2e.Receive(p.t, awaited, p.lines)
	if line != nil {
		p.unread = append(p.unread, *line)
	}
	return line != nil
}

// await takes the first line that matches, whether it has been printed already or is still to come.
func (p *program) await(pattern string) string {
	p.t.Helper()
	matches := regexp.MustCompile(pattern).MatchString
	for {
		if i := slices.IndexFunc(p.unread, matches); i >= 0 {
			line := p.unread[i]
			p.unread = slices.Delete(p.unread, i, i+1)
			return line
		}
		if !p.read(pattern) {
			p.t.Fatalf("the program ended (%v) without printing %s", p.wait(), pattern)
		}
	}
}

// finish waits for the program's end.
func (p *program) finish() error {
	p.t.Helper()
	for more := true; more; {
		more = p.read("the program's end")
	}
	return p.wait()
}
