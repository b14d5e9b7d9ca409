package e2e

import (
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/web/api"
)

// Peer talks A2A to an endpoint in plain HTTP.
type Peer struct {
	s               *Server
	URL, Credential string
}

// Peer uses an endpoint's key.
func (s *Server) Peer(e api.Endpoint) Peer {
	return Peer{s, strings.Replace(e.URL, "/mcp/", "/a2a/", 1), e.Key}
}

// Request builds a call. fields is the inside of its params.
func (p Peer) Request(method, fields string, headers ...string) *http.Request {
	return p.s.Request(http.MethodPost, p.URL, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":{`+fields+`}}`,
		append([]string{"Authorization", Bearer(p.Credential), "Content-Type", "application/json", "A2A-Version", "1.0"}, headers...)...)
}

// Call makes a call.
func (p Peer) Call(method, fields string, headers ...string) Reply {
	p.s.T.Helper()
	return p.s.send(p.s.HTTP, p.Request(method, fields, headers...))
}

// Stream makes a call that streams.
func (p Peer) Stream(method, fields string) Stream {
	p.s.T.Helper()
	return p.s.openStream(p.Request(method, fields))
}

// Message is the params of a message with the id. more is further fields of it, each after a comma.
func Message(id, more string) string {
	return `"message":{"messageId":` + JSON(id) + `,"role":"ROLE_USER","parts":[{"text":"review the change"}]` + more + `}`
}

// AtOnce is the param that makes a send return before the task ends.
const AtOnce = `,"configuration":{"returnImmediately":true}`

// Send sends a message, and returns its task at once.
func (p Peer) Send(id, more string) a2a.Task {
	p.s.T.Helper()
	return p.Call("SendMessage", Message(id, more)+AtOnce).SentTask()
}

// SentTask reads the answer to a message.
func (r Reply) SentTask() a2a.Task {
	r.t.Helper()
	return Answer[struct{ Task a2a.Task }](r).Task
}

// Answer reads the result of a call that must have succeeded.
func Answer[T any](r Reply) T {
	r.t.Helper()
	return Decode[struct{ Result T }](r.Want(http.StatusOK, `"result":`)).Result
}
