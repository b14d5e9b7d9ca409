package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// stdioArgument makes the test binary a stdio MCP server.
const stdioArgument = "serve-stdio"

// serveStdio is a rude server: it prints a banner, and outlives its input and SIGTERM in a child.
func serveStdio() {
	if os.Getenv("CHILD") != "" {
		signal.Ignore(syscall.SIGTERM)
		time.Sleep(2 * patience)
		return
	}
	fmt.Println("Server running on stdio")
	server := mcp.NewServer(&mcp.Implementation{Name: "local", Version: "1"}, nil)
	for name, run := range map[string]func() string{
		"pid": func() string { return strconv.Itoa(os.Getpid()) },
		"env": func() string { return strings.Join(os.Environ(), "\n") },
		"spawn": func() string {
			child := exec.Command(os.Args[0], stdioArgument)
			if child.Env = []string{"CHILD=1"}; child.Start() != nil {
				return "none"
			}
			return strconv.Itoa(child.Process.Pid)
		},
		"big": func() string { return strings.Repeat("x", 17<<20) },
		"hang": func() string {
			_ = exec.Command("sh", "-c", "kill -STOP $PPID; : > hung").Run() // the test sees whether it worked
			return "woke"
		},
		"crash": func() string {
			fmt.Fprintln(os.Stderr, "fatal: the key", os.Getenv("SERVICE_TOKEN"), "is bad")
			os.Exit(3)
			return ""
		},
	} {
		server.AddTool(newTool(name, "", true), func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return textResult("%s", run()), nil
		})
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
}

func stdioFile(t *testing.T) string {
	return writeFile(t, `{"mcpServers":{"local":{"command":`+JSON(Must(os.Executable())(t))+`,"args":["`+stdioArgument+`"],
		"env":{"MODE":"plain","SERVICE_TOKEN":"${TEST_TOKEN:-default-token-1}","GORACE":"atexit_sleep_ms=0"}},"missing":{"command":"no-such-program"}}}`)
}

// running takes a process that nobody has reaped yet for gone.
func running(t *testing.T, pid string) bool {
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return Must(os.FindProcess(Must(strconv.Atoi(pid))(t)))(t).Signal(syscall.Signal(0)) == nil
}

func TestEachEndpointHasAProcessThatEndsWithIt(t *testing.T) {
	t.Parallel()
	s := Start(t, "--upstreams", stdioFile(t), "--max-processes", "2")
	admin := s.Admin()
	s.Owner().API(http.MethodGet, "/upstreams/local", "").Want(http.StatusNotFound)
	admin.PutUpstream("local", newFakeServer(t, Modern).spec()).Want(http.StatusConflict, "in the upstreams file")
	admin.TryVend(`"tools":["missing_pid"]`).Want(http.StatusServiceUnavailable, "the command of missing could not be started: it is not on this server's PATH")
	one, two, three := admin.VendTools("local_pid", "local_spawn"), admin.VendTools("local_pid"), admin.VendTools("local_pid")

	first, child, second := s.agentOf(one).Call("local_pid", "").Said, s.agentOf(one).Call("local_spawn", "").Said, s.agentOf(two).Call("local_pid", "").Said
	Equal(t, "its process is kept", s.agentOf(one).In(Modern).Call("local_pid", "").Said, first)
	Equal(t, "two processes run", first != second && running(t, first) && running(t, second) && running(t, child), true)
	Contains(t, s.agentOf(three).Try("local_pid", "").Error, "all that --max-processes allows")

	admin.Revoke(one)
	Equal(t, "its process runs when the revocation is answered", running(t, first), false)
	Eventually(t, "the end of its child", func() bool { return !running(t, child) })
	third := s.agentOf(three).Call("local_pid", "").Said
	Equal(t, "the other process is kept", s.agentOf(two).Call("local_pid", "").Said, second)
	s.Stop()
	Equal(t, "a process outlives the server", running(t, second) || running(t, third), false)

	s.Restart() // without the file, nothing is lost
	Contains(t, s.agentOf(two).Try("local_pid", "").Error, "no longer configured")
	s.Restart("--upstreams", stdioFile(t), "--upstream-idle", "50ms")
	idle := s.agentOf(two).Call("local_pid", "").Said
	Eventually(t, "the end of an idle process", func() bool { return !running(t, idle) })
	s.agentOf(two).Call("local_pid", "")
}

func TestProcessGetsNoSecretAndRestartsWithBackoff(t *testing.T) {
	t.Setenv("TEST_TOKEN", "expanded-token-1")
	t.Setenv("SWITCHBOARD_OTHER", "ours")
	s := StartBinary(t, "--upstreams", stdioFile(t))
	agent := s.agentOf(s.Admin().VendTools("local_env", "local_crash", "local_pid"))
	env := agent.Call("local_env", "").Said
	Contains(t, env, "MODE=plain", "SERVICE_TOKEN=[redacted]", "PATH=")
	Lacks(t, env, "TEST_TOKEN", "SWITCHBOARD", "expanded-token-1")

	for range 3 {
		before := agent.Call("local_pid", "").Said
		Contains(t, agent.Try("local_crash", "").Error, "internal: the process of local stopped", "may have run")
		Equal(t, "the process is a new one", agent.Call("local_pid", "").Said != before, true)
	}
	Eventually(t, "a backoff that is too long to wait out", func() bool { return strings.Contains(agent.Try("local_crash", "").Error, "keeps stopping") })
	Contains(t, s.Output.String(), "exit status 3", "the key [redacted] is bad")
	Lacks(t, s.Output.String(), "expanded-token-1")
}

func TestProcessThatHangsOrSaysTooMuchIsReplaced(t *testing.T) {
	t.Parallel()
	s := Start(t, "--upstreams", stdioFile(t), "--upstream-timeout", "10s")
	agent := s.agentOf(s.Admin().VendTools("local_big", "local_hang", "local_pid"))
	for tool, want := range map[string]string{"local_big": "sent more than the limit of 16 MiB", "local_hang": "did not answer within 10s"} {
		before := agent.Call("local_pid", "").Said
		Contains(t, agent.Try(tool, "").Error, want)
		Equal(t, "the process is a new one", agent.Call("local_pid", "").Said != before, true)
	}
}

func TestUpstreamThatLeftTheFileCanBeRemoved(t *testing.T) {
	t.Parallel()
	s := Start(t, "--upstreams", stdioFile(t))
	admin := s.Admin()
	e := admin.VendTools("local_pid")
	admin.API(http.MethodDelete, "/upstreams/local?confirm=all", "").Want(http.StatusConflict, "in the upstreams file")
	s.Restart()
	admin.API(http.MethodDelete, "/upstreams/local", "").Want(http.StatusConflict, e.Slug)
	admin.API(http.MethodDelete, "/upstreams/local?confirm=all", "").Want(http.StatusNoContent)
	s.agentOf(e).IsRefused()
	admin.API(http.MethodDelete, "/upstreams/local", "").Want(http.StatusNotFound)
}

func TestProcessThatNeverAnswersIsLoggedAndKnowsWhomToTrust(t *testing.T) {
	Binary(t) // before the variables can reach its build
	t.Setenv("NODE_EXTRA_CA_CERTS", "company.pem")
	t.Setenv("HTTPS_PROXY", "http://user:proxy-password@127.0.0.1:1")
	s := StartBinary(t, "--upstream-timeout", "2s", "--upstreams",
		writeFile(t, `{"mcpServers":{"silent":{"command":"sh","args":["-c","echo trusting $NODE_EXTRA_CA_CERTS $HTTPS_PROXY; sleep 60"]}}}`))
	s.Admin().TryVend(`"tools":["silent_x"]`).Want(http.StatusServiceUnavailable, "the process of silent did not answer in time")
	Eventually(t, "its output", func() bool { return strings.Contains(s.Output.String(), "trusting company.pem") })
	Lacks(t, s.Output.String(), "proxy-password")
}

func TestProcessThatHangsOnItsToolsIsLogged(t *testing.T) {
	t.Parallel()
	script := writeFile(t, `echo stuck on a lock >&2
while read -r line; do
	id=$(echo "$line" | sed 's/.*"id":\([0-9]*\).*/\1/')
	case $line in
	*server/discover*) echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":-32601,"message":"no"}}' ;;
	*'"initialize"'*) echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"s","version":"1"}}}' ;;
	esac
done`)
	s := StartBinary(t, "--upstream-timeout", "3s", "--upstreams", writeFile(t, `{"mcpServers":{"stuck":{"command":"sh","args":[`+JSON(script)+`]}}}`))
	s.Admin().TryVend(`"tools":["stuck_x"]`).Want(http.StatusServiceUnavailable, "this server's log has its last output")
	Eventually(t, "its output", func() bool { return strings.Contains(s.Output.String(), "stuck on a lock") })
}
