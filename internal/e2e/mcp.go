package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Era is a revision of MCP.
type Era string

// The last revision with sessions, and the first without.
const (
	Older  Era = "2025-11-25"
	Modern Era = "2026-07-28"
)

// Eras lists both.
var Eras = []Era{Older, Modern}

// Agent talks to a mount in plain HTTP, so that a test sees every status and header.
type Agent struct {
	s          *Server
	URL        string
	Credential string
	Era        Era
	Session    string
	// Declares is the inside of its capabilities.
	Declares string
}

// Agent returns an older-protocol agent with no session.
func (s *Server) Agent(mountURL, credential string) *Agent {
	return &Agent{s: s, URL: mountURL, Credential: credential, Era: Older}
}

// In returns the agent for another era.
func (a Agent) In(era Era) *Agent {
	a.Era = era
	return &a
}

// Request builds a JSON-RPC call with id 1. fields is the inside of its params, and name the tool or resource.
func (a *Agent) Request(method, name, fields string, headers ...string) *http.Request {
	all := []string{
		"Authorization", Bearer(a.Credential), "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
		"Mcp-Protocol-Version", string(a.Era), "Mcp-Session-Id", a.Session,
	}
	if a.Era == Modern {
		all = append(all, "Mcp-Method", method, "Mcp-Name", name)
		fields = strings.TrimPrefix(fields+`,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
			`"io.modelcontextprotocol/clientCapabilities":{`+a.Declares+`},"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"}}`, ",")
	}
	return a.s.Request(http.MethodPost, a.URL, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":{`+fields+`}}`, append(all, headers...)...)
}

// Send makes a JSON-RPC call.
func (a *Agent) Send(method, name, fields string, headers ...string) Reply {
	a.s.T.Helper()
	return a.s.send(a.s.HTTP, a.Request(method, name, fields, headers...))
}

// List asks for the tools.
func (a *Agent) List(headers ...string) Reply {
	a.s.T.Helper()
	return a.Send("tools/list", "", "", headers...)
}

// Works stops the test unless the credential is accepted.
func (a *Agent) Works() {
	a.s.T.Helper()
	a.List().Want(http.StatusOK, `"tools":[{`)
}

// IsRefused stops the test unless the credential gets the challenge for a dead one.
func (a *Agent) IsRefused() Reply {
	a.s.T.Helper()
	reply := a.List().Want(http.StatusUnauthorized)
	Contains(a.s.T, reply.Header.Get("WWW-Authenticate"), `Bearer error="invalid_token"`, `resource_metadata="`)
	return reply
}

// Initialize opens an older-protocol session.
func (a *Agent) Initialize() Reply {
	a.s.T.Helper()
	a.Session = ""
	reply := a.Send("initialize", "", `"protocolVersion":"`+string(a.Era)+`","capabilities":{`+a.Declares+`},"clientInfo":{"name":"test","version":"1"}`)
	a.Session = reply.Want(http.StatusOK).Header.Get("Mcp-Session-Id")
	return reply
}

// Todo is a todo as the tools give it.
type Todo struct {
	ID, Queue, Title, State string
	Attempts                int
	Payload, Result         json.RawMessage
	PermittedPurposes       []string
	PayloadBytes            int       `json:"payload_bytes"`
	LeaseExpiresAt          time.Time `json:"lease_expires_at"`
	RetryAt                 time.Time `json:"retry_at"`
}

// Result has the fields of every queue tool's result, or the text of its error.
type Result struct {
	Error      string `json:"-"`
	Said       string `json:"-"` // the text of its content
	Todo       Todo
	Todos      []Todo
	Empty      bool
	ID, State  string
	Text       string
	Format     string
	LeaseToken string `json:"lease_token"`
	NextCursor string `json:"next_cursor"`
	NextOffset int    `json:"next_offset"`
}

// Lease is the arguments that name a claim, followed by more fields.
func (r Result) Lease(more string) string {
	return strings.TrimSuffix(fmt.Sprintf(`"id":%q,"lease_token":%q,%s`, r.Todo.ID, r.LeaseToken, more), ",")
}

// CallRequest builds a tool call. args is the inside of its arguments.
func (a *Agent) CallRequest(tool, args string) *http.Request {
	return a.Request("tools/call", tool, `"name":"`+tool+`","arguments":{`+args+`}`)
}

// Post calls a tool, and returns the HTTP reply.
func (a *Agent) Post(tool, args string) Reply {
	a.s.T.Helper()
	return a.s.send(a.s.HTTP, a.CallRequest(tool, args))
}

// Try calls a tool, which may refuse.
func (a *Agent) Try(tool, args string) Result {
	a.s.T.Helper()
	return a.Post(tool, args).Result()
}

// Result reads the reply to a tool call.
func (r Reply) Result() Result {
	r.t.Helper()
	rpc := Decode[struct {
		Error  *struct{ Message string }
		Result struct {
			IsError           bool
			Content           []struct{ Text string }
			StructuredContent Result
		}
	}](r)
	if rpc.Error != nil {
		return Result{Error: rpc.Error.Message}
	}
	if r.Want(http.StatusOK); rpc.Result.IsError {
		return Result{Error: rpc.Result.Content[0].Text}
	}
	for _, part := range rpc.Result.Content {
		rpc.Result.StructuredContent.Said += part.Text
	}
	return rpc.Result.StructuredContent
}

// Call calls a tool, which must succeed.
func (a *Agent) Call(tool, args string) Result {
	a.s.T.Helper()
	result := a.Try(tool, args)
	if result.Error != "" {
		a.s.T.Fatalf("%s: %s", tool, result.Error)
	}
	return result
}

// Stream is an open event stream.
type Stream struct {
	Status int
	Header http.Header
	// Events gets the data of each event, and is closed when the stream ends.
	Events chan string
	// Comments gets each comment line.
	Comments chan string
	Close    func() error
}

// TryListen asks for the stream of the agent's era. An older agent needs a session first.
func (a *Agent) TryListen(queue string) Stream {
	a.s.T.Helper()
	r := a.s.Request(http.MethodGet, a.URL, "", "Authorization", Bearer(a.Credential), "Accept", "text/event-stream", "Mcp-Session-Id", a.Session)
	if a.Era == Modern {
		r = a.Request("subscriptions/listen", "", `"notifications":{"resourceSubscriptions":["switchboard://queues/`+queue+`"]}`)
	}
	return a.s.openStream(r)
}

func (s *Server) openStream(r *http.Request) Stream {
	s.T.Helper()
	resp := Must(s.HTTP.Do(r))(s.T) //nolint:bodyclose // the reader below closes it
	stream := Stream{resp.StatusCode, resp.Header, make(chan string, 1000), make(chan string, 1000), resp.Body.Close}
	go func() {
		defer close(stream.Events)
		defer resp.Body.Close()
		lines := bufio.NewScanner(resp.Body)
		for lines.Buffer(nil, 4<<20); lines.Scan(); {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				stream.Events <- data
			} else if strings.HasPrefix(lines.Text(), ":") && len(stream.Comments) < cap(stream.Comments) {
				stream.Comments <- lines.Text()
			}
		}
	}()
	return stream
}

// Listen opens a stream that rings for the queue, and returns once the server is listening.
func (a *Agent) Listen(queue string) Stream {
	a.s.T.Helper()
	if a.Era == Older && a.Session == "" {
		a.Initialize()
	}
	stream := a.TryListen(queue)
	Equal(a.s.T, "the stream's status", stream.Status, http.StatusOK)
	if a.Era == Modern {
		Contains(a.s.T, Receive(a.s.T, "the acknowledgement", stream.Events), "notifications/subscriptions/acknowledged")
	}
	return stream
}

// WaitEnd returns the events that came before the server ended the stream.
func (a *Agent) WaitEnd(stream Stream) (events []string) {
	a.s.T.Helper()
	for event := Receive(a.s.T, "the stream's end", stream.Events); event != ""; event = Receive(a.s.T, "the stream's end", stream.Events) {
		events = append(events, event)
	}
	return events
}
