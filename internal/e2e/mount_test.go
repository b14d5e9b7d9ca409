package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestEveryToolIsDescribedAndKeepsToItsSchemas(t *testing.T) {
	w := newWorld(t)
	client := w.DialKey(Modern, w.endpoint.URL, w.endpoint.Key)
	list := Must(client.ListTools(t.Context(), nil))(t)
	Equal(t, "the cache scope", list.CacheScope, "private")
	tools := map[string]*mcp.Tool{}
	for _, tool := range list.Tools {
		tools[tool.Name] = tool
		Equal(t, tool.Name+" is read-only", tool.Annotations.ReadOnlyHint, strings.HasPrefix(tool.Name, "get_") || tool.Name == "list_todos")
	}
	Contains(t, tools["claim_next"].Description, "lease_token", "heartbeat", "complete")

	called := map[string]bool{}
	call := func(name, args string) Result {
		t.Helper()
		called[name] = true
		reply := w.agent().Post(name, args)
		output := Decode[struct{ Result mcp.CallToolResult }](reply).Result
		structured := decode[any](t, []byte(JSON(output.StructuredContent)))
		for schema, value := range map[string]any{JSON(tools[name].InputSchema): decode[any](t, []byte("{"+args+"}")), JSON(tools[name].OutputSchema): structured} {
			Contains(t, schema, `"type":"object"`)
			Check(t, Must(decode[*jsonschema.Schema](t, []byte(schema)).Resolve(nil))(t).Validate(value))
		}
		Equal(t, name+"'s text", JSON(decode[any](t, []byte(output.Content[0].(*mcp.TextContent).Text))), JSON(structured))
		return reply.Result()
	}
	call("list_todos", "")
	call("claim_next", "")
	id := `"id":"` + call("push_todo", `"queue":"ci","title":"t","payload":{"a":[1]}`).ID + `"`
	call("release", call("claim", id).Lease(""))
	claim := call("claim_next", `"queue":"ci"`)
	call("heartbeat", claim.Lease(""))
	call("get_payload", id)
	call("fail", claim.Lease(`"result":"text"`))
	call("push_todo", `"queue":"ci","title":"t","payload":"text"`)
	call("complete", call("claim_next", "").Lease(`"result":[1]`))
	call("get_todo", id)
	call("list_todos", `"limit":1`)
	Equal(t, "tools tried", len(called), len(tools))
}

func TestEveryOlderRevisionIsServed(t *testing.T) {
	w := newWorld(t)
	for _, era := range []Era{"2025-03-26", "2025-06-18", "2025-11-25"} {
		w.DialKey(era, w.endpoint.URL, w.endpoint.Key).Call("list_todos", "")
	}
}

func TestScopeIsEnforcedOnTheParsedCall(t *testing.T) {
	w := newWorld(t)
	reader := w.owner.Vend("ci", "read")
	push := `"name":"push_todo","arguments":{"title":"smuggled"}`
	for _, era := range Eras {
		Contains(t, w.Agent(reader.URL, reader.Key).In(era).Send("tools/call", "", push, "Mcp-Name", "list_todos").Body, `"error"`)
	}
	w.Do(http.MethodPost, reader.URL, `[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_todos"}},
		{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{`+push+`}}]`,
		"Authorization", Bearer(reader.Key), "Content-Type", "application/json", "Accept", "*/*").Want(http.StatusOK, `"todos":[]`, "unknown tool")
	Equal(t, "todos", w.Count(`SELECT COUNT(*) FROM todos`), 0)
}

func TestSessionBelongsToItsGrantOrKey(t *testing.T) {
	w := newWorld(t)
	_, first := w.connect()
	_, second := w.connect()
	owner := w.as(first.Access)
	owner.Initialize()
	owner.Works()
	for _, credential := range []string{second.Access, w.endpoint.Key} {
		other := w.as(credential)
		other.Session = owner.Session
		other.List().Want(http.StatusNotFound)
		Equal(t, "its stream", other.TryListen("ci").Status, http.StatusNotFound)
	}
	w.as("").List("Mcp-Session-Id", owner.Session).Want(http.StatusUnauthorized)
	w.Do(http.MethodDelete, owner.URL, "", "Authorization", Bearer(first.Access), "Mcp-Session-Id", owner.Session).Want(http.StatusMethodNotAllowed)
	w.Get(owner.URL, "Authorization", Bearer(first.Access), "Mcp-Session-Id", owner.Session, "Mcp-Protocol-Version", "1999-01-01").Want(http.StatusBadRequest, string(Older))
	w.agent().In(Modern).List("Mcp-Session-Id", owner.Session).Want(http.StatusOK, "get_todo") // that revision has no sessions
	Equal(t, "a stream with no session", w.agent().TryListen("ci").Status, http.StatusMethodNotAllowed)
	Equal(t, "a modern session id", w.agent().In(Modern).Send("server/discover", "", "").Want(http.StatusOK).Header.Get("Mcp-Session-Id"), "")
}

func TestAuthenticationComesBeforeEveryOtherCheck(t *testing.T) {
	w := newWorld(t)
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete, http.MethodPut, http.MethodHead, http.MethodOptions} {
		w.Do(method, w.endpoint.URL, "not json", "Mcp-Protocol-Version", "1999", "Mcp-Session-Id", "junk").Want(http.StatusUnauthorized)
	}
}

func TestMountAllowsOnlyKnownOrigins(t *testing.T) {
	w := newWorld(t, "--allow-origins", "https://App.example:443/")
	preflight := func(target, origin string) Reply {
		return w.Do(http.MethodOptions, target, "", "Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization,mcp-name")
	}
	for _, origin := range []string{w.URL, "http://localhost:6274", "http://[::1]:3000", "https://app.example"} {
		Equal(t, "the allowed headers", preflight(w.endpoint.URL, origin).Want(http.StatusNoContent).Header.Get("Access-Control-Allow-Headers"), "authorization,mcp-name")
		h := w.as("").List("Origin", origin).Want(http.StatusUnauthorized).Header
		Equal(t, "the allowed origin", h.Get("Access-Control-Allow-Origin"), origin)
		Contains(t, strings.ToLower(h.Get("Access-Control-Expose-Headers")), "www-authenticate", "mcp-session-id")
	}
	for _, origin := range []string{"https://evil.example", "null", "http://localhost.evil.example", "http://app.example"} {
		preflight(w.endpoint.URL, origin).Want(http.StatusForbidden)
		w.agent().List("Origin", origin).Want(http.StatusForbidden, "--allow-origins")
	}
	for _, target := range []string{"/oauth/token", "/oauth/register", "/oauth/revoke", "/.well-known/oauth-authorization-server"} {
		h := preflight(target, "https://evil.example").Want(http.StatusNoContent).Header
		Equal(t, target, h.Get("Access-Control-Allow-Origin")+h.Get("Access-Control-Allow-Credentials"), "*")
	}
}

func TestOversizedBodiesGet413(t *testing.T) {
	w := newWorld(t)
	huge, large := strings.Repeat("x", 25<<20), strings.Repeat("x", 300<<10)
	for _, reply := range []Reply{
		w.agent().Post("push_todo", `"title":"`+huge+`"`),
		w.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"`+huge+`"}`),
		w.Registration(`{"client_name":"` + large + `"}`),
		w.PostForm("/oauth/token", Form("code", large)),
		w.PostForm("/ui/login", Form("password", large)),
	} {
		reply.Want(http.StatusRequestEntityTooLarge, "over the limit of")
	}
	// The control: the largest payload fits, even where each of its bytes is escaped.
	w.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"x","payload":`+JSON(strings.Repeat("\x1b", 4<<20))+`}`).Want(http.StatusCreated)
}

func TestCallsAreLimitedPerEndpoint(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		_, tokens := w.connect()
		second := w.owner.Vend("ci", "read")
		for range 10 {
			w.agent().Works()
		}
		throttled := w.as(tokens.Access).List().Want(http.StatusTooManyRequests, "the limit is 5 a second")
		Equal(t, "Retry-After", throttled.Header.Get("Retry-After"), "1")
		w.Agent(second.URL, second.Key).Works()
		time.Sleep(time.Second)
		w.as(tokens.Access).Works()
	}, "--limit-calls", "5")
}

func TestBatchIsNoWayRoundTheLimits(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		w.Restart("--limit-calls", "10")
		batch := func(n int, after string) Reply {
			calls := make([]string, n)
			for i := range calls {
				calls[i] = fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"push_todo","arguments":{"queue":"ci","title":"t"}}}`, i)
			}
			return w.Do(http.MethodPost, w.endpoint.URL, "\n ["+strings.Join(calls, ",")+"]"+after,
				"Authorization", Bearer(w.endpoint.Key), "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
		}
		batch(17, "").Want(http.StatusRequestEntityTooLarge, "at most 16")
		batch(17, "x").Want(http.StatusBadRequest, "not JSON")
		batch(16, "").Want(http.StatusOK)
		batch(16, "").Want(http.StatusTooManyRequests)
		Equal(t, "refusals on the trail", len(w.trail("request.refused")), 2)
		Equal(t, "todos", w.todos(), 16)
	})
}
