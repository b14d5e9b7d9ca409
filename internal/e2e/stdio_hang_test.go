package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHungProcessIsReplacedThoughNoAgentWaitsItOut(t *testing.T) {
	t.Parallel()
	file := stdioFile(t)
	s, marker := Start(t, "--upstreams", file, "--upstream-timeout", "5s"), filepath.Join(filepath.Dir(file), "hung")
	agent := s.agentOf(s.Admin().VendTools("local_hang", "local_pid")).In(Modern)
	hung := agent.Call("local_pid", "").Said
	agent.abandon(t, "local_hang", marker)
	Eventually(t, "the end of the process", func() bool { return !running(t, hung) })
	agent.Call("local_pid", "")
}

// busyServer does one thing at a time. Its one tool reports progress for the first call, every 3 s, for as long as a condition holds.
func busyServer(t *testing.T, while string) (_ *Agent, started string) {
	t.Parallel()
	script := writeFile(t, `reply() { echo '{"jsonrpc":"2.0","id":'$id',"result":'"$1"'}'; }
while read -r line; do
	id=$(echo "$line" | sed 's/.*"id":\([0-9]*\).*/\1/')
	case $line in
	*'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
	*tools/list*) reply '{"tools":[{"name":"work","inputSchema":{"type":"object"}}]}' ;;
	*tools/call*)
		echo $$ > "$0.pid" && mv "$0.pid" "$0.started"
		while `+while+`; do
			echo '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"1","progress":1}}'
			sleep 3
		done
		reply '{"content":[{"type":"text","text":"finished"}]}' ;;
	esac
done`)
	s := Start(t, "--upstream-timeout", "6s", "--upstreams", writeFile(t, `{"mcpServers":{"busy":{"command":"sh","args":[`+JSON(script)+`]}}}`))
	return s.agentOf(s.Admin().VendTools("busy_work")).In(Modern), script + ".started"
}

// abandon starts a call, and hangs up once the file is there.
func (a *Agent) abandon(t *testing.T, tool, file string) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go a.s.HTTP.Do(a.CallRequest(tool, "").WithContext(ctx)) //nolint:errcheck // it is cancelled
	awaitFile(t, file)
}

func TestProcessThatIsBusyWithALiveCallIsNotTakenForHung(t *testing.T) {
	agent, started := busyServer(t, `[ -e "$0.started" ]`)
	long := agent.inBackground("busy_work")
	awaitFile(t, started)
	Contains(t, agent.Try("busy_work", "").Error, "did not answer within 6s")
	Check(t, os.Remove(started))
	Receive(t, "the long call's reply", long).Want(http.StatusOK, "finished")
}

func TestProcessThatIsStuckOnAnAbandonedCallIsReplaced(t *testing.T) {
	agent, started := busyServer(t, "true")
	agent.abandon(t, "busy_work", started)
	pid := strings.TrimSpace(string(Must(os.ReadFile(started))(t)))
	Eventually(t, "the end of the process", func() bool { return !running(t, pid) })
}

func awaitFile(t *testing.T, path string) {
	Eventually(t, path, func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}
