package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"switchboard/internal/audit"
	"switchboard/internal/e2e"
	"switchboard/internal/e2e/programs"
)

// mcpClient is a third-party MCP client that takes its orders as JSON-RPC on stdio.
type mcpClient struct {
	name  string
	era   e2e.Era
	start func(t *testing.T, era e2e.Era, mountURL string) *program
}

var clients = []mcpClient{
	{"sdk-1", e2e.Older, sdk("1")}, // its last revision
	{"sdk-2", e2e.Older, sdk("2")},
	{"sdk-2", e2e.Modern, sdk("2")},
	{"mcp-remote", e2e.Older, mcpRemote},
	{"mcp-remote", e2e.Modern, mcpRemote},
}

func sdk(major string) func(*testing.T, e2e.Era, string) *program {
	return func(t *testing.T, era e2e.Era, mountURL string) *program {
		return start(t, "sdk.mjs", major, string(era), mountURL)
	}
}

// mcpRemote names the callback port. Left to itself, mcp-remote derives one from the URL and
// asks whatever listens there and on the next few whether it is another mcp-remote.
func mcpRemote(t *testing.T, era e2e.Era, mountURL string) *program {
	args := []string{mountURL, programs.FreePort()}
	if era == e2e.Modern {
		args = append(args, "--protocol", "auto")
	}
	return start(t, "node_modules/mcp-remote/dist/proxy.js", args...)
}

const queueURI = "switchboard://queues/ci"

// session is a client that has the owner's consent and listens for the doorbell.
type session struct {
	world
	*program
	era    e2e.Era
	lastID int
}

func eachClient(t *testing.T, test func(*testing.T, *session), flags ...string) {
	t.Parallel()
	for _, c := range clients {
		t.Run(c.name+"/"+string(c.era), func(t *testing.T) {
			w := newWorld(t, flags...)
			s := &session{world: w, program: c.start(t, c.era, w.endpoint.URL), era: c.era}
			// This is the era of stdio, whichever the client then speaks to the server.
			s.request("initialize", `"protocolVersion":"`+string(e2e.Older)+`","capabilities":{},"clientInfo":{"name":"test","version":"1"}`)
			w.decide(s.program, "approve")
			e2e.Equal(t, "the server's name", s.result().ServerInfo.Name, "switchboard")
			s.send(`"method":"notifications/initialized"`)
			if c.era == e2e.Modern {
				s.request("resources/subscribe", `"uri":"`+queueURI+`"`)
				s.result()
			}
			test(t, s)
		})
	}
}

func (s *session) send(fields string) {
	e2e.Must(fmt.Fprintf(s.stdin, `{"jsonrpc":"2.0",%s}`+"\n", fields))(s.t)
}

func (s *session) request(method, params string) {
	s.lastID++
	s.send(fmt.Sprintf(`"id":%d,"method":%q,"params":{%s}`, s.lastID, method, params))
}

type named struct{ Name string }

// result has the fields of every result that the tests look at.
type result struct {
	ServerInfo        named
	Tools             []named
	IsError           bool
	StructuredContent e2e.Result
}

// result waits for the reply to the last request, which must succeed.
func (s *session) result() result {
	s.t.Helper()
	var reply struct{ Result *result }
	line := s.await(fmt.Sprintf(`^\{.*"id":%d[,}]`, s.lastID))
	e2e.Check(s.t, json.Unmarshal([]byte(line), &reply))
	if reply.Result == nil || reply.Result.IsError {
		s.t.Fatal(line)
	}
	return *reply.Result
}

func (s *session) call(tool, args string) e2e.Result {
	s.t.Helper()
	s.request("tools/call", `"name":"`+tool+`","arguments":{`+args+`}`)
	return s.result().StructuredContent
}

// ring pushes a todo and waits for the doorbell. Each era has its own, so this also shows which
// era the client speaks.
func (s *session) ring() (id string) {
	s.t.Helper()
	id = s.owner.Push("ci", "build")
	if s.era == e2e.Modern {
		e2e.Contains(s.t, s.await(`^\{.*"notifications/resources/updated"`), `"uri":"`+queueURI+`"`)
	} else {
		e2e.Contains(s.t, s.await(`^\{.*"todo_id":"`+id+`"`), `"notifications/claude/channel"`, `"queue":"ci"`)
	}
	return id
}

func (w world) audited(kind audit.Kind) int {
	return w.Count(`SELECT COALESCE(SUM(count), 0) FROM audit WHERE kind = $1`, kind)
}

func TestClientWorksFromConsentUntilRevoked(t *testing.T) {
	eachClient(t, func(t *testing.T, s *session) {
		// Having listed the tools, the SDK checks each result against its tool's output schema.
		s.request("tools/list", "")
		e2e.Equal(t, "claim_next is listed", slices.Contains(s.result().Tools, named{"claim_next"}), true)

		// Streams are rung in turn, so one that a client holds but does not read would show here.
		id := s.ring()
		s.ring()
		s.ring()
		claim := s.call("claim_next", "")
		e2e.Equal(t, "the claimed todo", claim.Todo.ID, id)

		// Expiring the token by hand lets no second request race for the refresh.
		e2e.Equal(t, "refreshes while the token was good", s.audited(audit.TokenRefreshed), 0)
		e2e.Must(s.DB().ExecContext(t.Context(), `UPDATE tokens SET access_expires_at = 1`))(t)
		s.call("complete", claim.Lease(`"result":"built"`))
		e2e.Equal(t, "the result", string(s.owner.Todo(id).Result), `"built"`)
		e2e.Equal(t, "refreshes", s.audited(audit.TokenRefreshed), 1)

		// Its call and its refresh are refused, so it starts over, and the person learns why.
		s.owner.Revoke(s.endpoint)
		s.request("tools/call", `"name":"push_todo","arguments":{"queue":"ci","title":"too late"}`)
		s.owner.Open(s.askedFor(s.program)).Want(http.StatusNotFound, "that endpoint has ended", "revoked")
		e2e.Equal(t, "late todos", s.Count(`SELECT COUNT(*) FROM todos WHERE title = 'too late'`), 0)
		e2e.Equal(t, "tokens", s.Count(`SELECT COUNT(*) FROM tokens`), 0)
	})
}

// The server ends a stream when its token expires, and counts on the client to open another.
func TestIdleClientStillHearsTheDoorbellAfterItsTokenExpires(t *testing.T) {
	eachClient(t, func(t *testing.T, s *session) {
		e2e.Eventually(t, "a refresh of the expired token", func() bool {
			return s.Count(`SELECT COUNT(*) FROM tokens WHERE rotated_at >= access_expires_at`) > 0
		})
		s.ring()
		e2e.Equal(t, "refresh tokens used twice", s.audited(audit.RefreshReused), 0)
	}, "--access-token-ttl", "6s")
}

func TestIdleClientStillHearsTheDoorbellAfterARestart(t *testing.T) {
	eachClient(t, func(t *testing.T, s *session) {
		s.ring()
		s.call("claim_next", "")
		s.Restart()
		id := s.ring()
		e2e.Equal(t, "the claimed todo", s.call("claim_next", "").Todo.ID, id)
	})
}
