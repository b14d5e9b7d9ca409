package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// terminal is a script's world: a real server, behind a proxy that can lose an answer.
type terminal struct {
	world
	loseRefresh, wallRevoke *atomic.Bool
}

type terminalKey struct{}

// TestCommandLine runs each script in testdata/cli with the real binary. A script has $URL, the
// owner's $API_KEY, the server's $DATA folder, and $DOWN, a URL at which nothing listens.
func TestCommandLine(t *testing.T) {
	t.Parallel()
	bin := filepath.Dir(Binary(t))
	testscript.Run(t, testscript.Params{
		Dir: "testdata/cli",
		Setup: func(env *testscript.Env) error {
			term := newTerminal(env.T().(testing.TB))
			env.Values[terminalKey{}] = term
			closed, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			env.Vars = append(env.Vars, "PATH="+bin+string(os.PathListSeparator)+env.Getenv("PATH"), "HOME="+env.WorkDir, "XDG_CONFIG_HOME="+env.WorkDir,
				"URL="+term.URL, "API_KEY="+term.owner.APIKey, "DATA="+term.Dir, "SWITCHBOARD_DATABASE_URL="+term.Database, "DOWN=http://"+closed.Addr().String())
			return closed.Close()
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"login": inTerminal(scriptLogin), "exits": inTerminal(scriptExits), "grab": inTerminal(scriptGrab), "mode": inTerminal(scriptMode),
			// mount URL KEYFILE STATUS calls the endpoint.
			"mount": inTerminal(func(ts *testscript.TestScript, w terminal, args []string) {
				w.Agent(args[0], strings.TrimSpace(ts.ReadFile(args[1]))).List().Want(Must(strconv.Atoi(args[2]))(w.T))
			}),
			// connect URL gives a client that has a hostile name a grant.
			"connect": inTerminal(func(_ *testscript.TestScript, w terminal, args []string) {
				w.RegisterAs(publicClient(`evil\u001b[2J`, Callback)).Connect(w.owner, args[0])
			}),
			// failtodo ID fails an attempt at a todo on ci.
			"failtodo": inTerminal(func(_ *testscript.TestScript, w terminal, args []string) {
				w.agent().Call("fail", w.agent().Call("claim", `"id":"`+args[0]+`"`).Lease(`"result":"out of disk"`))
			}),
			// upstream starts an MCP server at $MCP, and one with OAuth at $GUARDED and $ISSUER. It sets $ADMIN_KEY.
			"upstream": inTerminal(func(ts *testscript.TestScript, w terminal, _ []string) {
				guarded := newFakeServer(w.T, Modern)
				ts.Setenv("MCP", newFakeServer(w.T, Older).spec().URL)
				ts.Setenv("GUARDED", guarded.spec().URL)
				ts.Setenv("ISSUER", newProvider(w.T, guarded).URL)
				ts.Setenv("ADMIN_KEY", w.Admin().APIKey)
			}),
			"lose-next-refresh": inTerminal(func(_ *testscript.TestScript, w terminal, _ []string) { w.loseRefresh.Store(true) }),
			"wall-next-revoke":  inTerminal(func(_ *testscript.TestScript, w terminal, _ []string) { w.wallRevoke.Store(true) }),
			"stop-server":       inTerminal(func(_ *testscript.TestScript, w terminal, _ []string) { w.Stop() }),
		},
	})
}

func newTerminal(t testing.TB) terminal {
	term := terminal{loseRefresh: new(atomic.Bool), wallRevoke: new(atomic.Bool)}
	s := StartBinary(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Addr})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(resp *http.Response) error {
		if resp.Request.URL.Path == "/oauth/token" && term.loseRefresh.Swap(false) {
			resp.StatusCode, resp.Body = http.StatusServiceUnavailable, http.NoBody
			resp.Header.Del("Content-Length")
		}
		return nil
	}
	front := httptest.NewServer(Buffered(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/oauth/revoke" && term.wallRevoke.Swap(false) {
			http.Error(w, "sign in to the proxy", http.StatusUnauthorized)
		} else {
			proxy.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(front.Close)
	// With so short a lifetime, every command refreshes.
	s.Restart("--base-url", front.URL, "--access-token-ttl", "30s")
	term.world = populate(s)
	return term
}

func inTerminal(command func(*testscript.TestScript, terminal, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts, ts.Value(terminalKey{}).(terminal), args)
	}
}

// login DECISION FLAG… runs switchboard login, with the owner at the browser.
func scriptLogin(ts *testscript.TestScript, w terminal, args []string) {
	cmd := exec.CommandContext(w.T.Context(), Binary(w.T), append([]string{"login"}, args[1:]...)...)
	cmd.Env = []string{"HOME=" + ts.Getenv("HOME"), "XDG_CONFIG_HOME=" + ts.Getenv("XDG_CONFIG_HOME")}
	lines := bufio.NewScanner(Must(cmd.StderrPipe())(w.T))
	ts.Check(cmd.Start())
	for lines.Scan() {
		fmt.Fprintln(ts.Stderr(), lines.Text())
		if link := strings.TrimSpace(lines.Text()); strings.HasPrefix(link, w.URL+"/oauth/authorize?") {
			back := w.owner.Submit(w.owner.Open(link), "/consent", "decision", args[0]).Location()
			w.Get("http://" + back.Host + "/callback?state=forged&error=access_denied").Want(http.StatusBadRequest)
			w.Get(back.String()).Want(http.StatusOK, "close this tab")
		}
	}
	Equal(w.T, "login succeeded", cmd.Wait() == nil, args[0] == "approve")
}

// exits CODE ARG… runs switchboard, which must end with the code.
func scriptExits(ts *testscript.TestScript, _ terminal, args []string) {
	err := ts.Exec("switchboard", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// grab NAME PATTERN sets a variable to what the pattern's group matches in the last output.
func scriptGrab(ts *testscript.TestScript, _ terminal, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match")
	}
	ts.Setenv(args[0], match[1])
}

// mode FILE MODE checks a file's permissions.
func scriptMode(ts *testscript.TestScript, w terminal, args []string) {
	Equal(w.T, "the mode", fmt.Sprintf("%04o", Must(os.Stat(ts.MkAbs(args[0])))(w.T).Mode().Perm()), args[1])
}
