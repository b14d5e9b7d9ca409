package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"switchboard/web/api"
)

// later runs a task in the background. In a bubble it returns once the task is waiting.
func later[T any](task func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- task() }()
	synctest.Wait()
	return result
}

func TestRevokeEndsRunningCallsAndReturnsLeasesAtNoCost(t *testing.T) {
	eachEra(t, func(t *testing.T, era Era) {
		inTime(t, func(t *testing.T, w world) {
			agent, successor := w.agent().In(era), w.owner.Vend("ci", "claim")
			id := w.owner.Push("ci", "in hand")
			agent.Call("claim_next", "")
			waiting := later(func() Reply { return agent.Post("claim_next", `"wait_seconds":25`) })
			next := later(func() Result { return w.Agent(successor.URL, successor.Key).Call("claim_next", `"wait_seconds":25`) })

			start := time.Now()
			w.owner.Revoke(w.endpoint)

			Contains(t, Receive(t, "the waiting call", waiting).Want(http.StatusUnauthorized).Header.Get("WWW-Authenticate"), "invalid_token")
			taken := Receive(t, "the other worker's claim", next).Todo
			Equal(t, "what the other worker took", []string{taken.ID, fmt.Sprint(taken.Attempts)}, []string{id, "1"})
			Equal(t, "the time that it took", time.Since(start), 0)
		})
	})
}

func TestRevokeLosesNoTodoAndNoWebhook(t *testing.T) {
	w := newWorld(t)
	hook := w.owner.Webhook("ci", "token", "")
	pushed := w.agent().Call("push_todo", `"queue":"ci","title":"its own"`).ID
	w.owner.Revoke(w.endpoint)
	Equal(t, "the todo that it added", w.owner.Todo(pushed).Title, "its own")
	w.Do(http.MethodPost, hook.URL, "x", "X-Webhook-Token", hook.Secret).made()
}

func TestNothingChangesAnEndpointsScopeOrExpiry(t *testing.T) {
	w := newWorld(t)
	w.endpoint = w.owner.VendFor("1h", "ci", "read")
	path := "/endpoints/" + w.endpoint.Slug
	c, tokens := w.connect()
	c.Refresh(tokens.Refresh).Tokens()
	w.owner.API(http.MethodPost, path+"/rotate-key", "").Want(http.StatusOK)
	for _, method := range []string{http.MethodPut, http.MethodPatch} {
		w.owner.API(method, path, `{"verbs":["push"],"ttl":"2h"}`).Want(http.StatusNotFound, "no_such_operation")
	}
	terms := func(e api.Endpoint) string { return fmt.Sprint(e.Queues, e.Verbs, e.ExpiresAt) }
	Equal(t, "its terms", terms(Decode[api.Endpoint](w.owner.API(http.MethodGet, path, ""))), terms(w.endpoint))
}

func TestDisconnectAndRotationEndOnlyTheirOwnWork(t *testing.T) {
	eachEra(t, func(t *testing.T, era Era) {
		w := newWorld(t)
		_, kept := w.connect()
		c, ended := w.connect()
		keptStream, endedStream, keyStream := w.as(kept.Access).In(era).Listen("ci"), w.as(ended.Access).In(era).Listen("ci"), w.agent().In(era).Listen("ci")
		page := w.owner.Open("/ui/endpoints").Want(http.StatusOK, "3 open streams")

		page = w.owner.Submit(page, "/disconnect").Want(http.StatusOK, "2 open streams") // the newest
		w.agent().WaitEnd(endedStream)
		w.as(ended.Access).IsRefused()
		c.Refresh(ended.Refresh).WantError(http.StatusBadRequest, "invalid_grant")

		page = w.owner.Submit(page, "/rotate-key").Want(http.StatusOK, "1 open stream", "shown only this once", "never used")
		w.agent().WaitEnd(keyStream)
		w.agent().IsRefused()
		w.as(page.Text(".once pre")).Works()
		shown := w.owner.Open(page.URL.String()).Want(http.StatusOK)
		Equal(t, "the key's last use is shown", regexp.MustCompile(`used \d+s ago`).MatchString(shown.Text("main")), true)
		Lacks(t, shown.Body, "sbk_")

		w.owner.Push("ci", "still heard")
		Contains(t, Receive(t, "the ring", keptStream.Events), "notifications/")
	})
}

func TestStreamEndsWithTheTokenThatOpenedIt(t *testing.T) {
	eachEra(t, func(t *testing.T, era Era) {
		inTime(t, func(t *testing.T, w world) {
			c, tokens := w.connect()
			agent := w.as(tokens.Access).In(era)
			stream, start := agent.Listen("ci"), time.Now()
			time.Sleep(time.Hour - time.Second)
			agent.WaitEnd(stream)
			Equal(t, "the stream's life", time.Since(start), time.Hour)

			agent.Credential = c.Refresh(tokens.Refresh).Tokens().Access
			agent.Listen("ci") // in the same session
		})
	})
}

func TestStalledClientsCannotHoldUpARevocation(t *testing.T) {
	w := newWorld(t)
	task := w.Peer(w.endpoint).Send("m", onCI)
	w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(`"result":"`+strings.Repeat("<", 2<<20)+`"`)) // which A2A escapes
	head := "POST /%s/" + w.endpoint.Slug + " HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + w.endpoint.Key +
		"\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s"

	// One never finishes its request, and one never reads a reply that is larger than any buffer.
	get := `{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"` + string(task.ID) + `"}}`
	var reader net.Conn
	for _, request := range []string{fmt.Sprintf(head, "mcp", 100, "{"), fmt.Sprintf(head, "a2a", len(get), get)} {
		reader = Must(net.Dial("tcp", w.Addr))(t)
		defer reader.Close()
		Must(reader.Write([]byte(request)))(t)
	}
	begun := make([]byte, 1000)
	Must(io.ReadFull(reader, begun))(t)
	Contains(t, string(begun), `\u003c\u003c`)

	start := time.Now()
	w.owner.Revoke(w.endpoint)
	if took := time.Since(start); took >= 5*time.Second {
		t.Fatalf("revoke gave up waiting after %s", took)
	}
}

func TestAdminEndsOthersAccessButNeverGainsIt(t *testing.T) {
	w := newWorld(t)
	admin, other := w.Admin(), w.Other()
	_, tokens := w.connect()
	todo := w.owner.Push("ci", "the owner's secret")
	own := w.owner.Open("/ui/endpoints")

	Lacks(t, other.Open("/ui/endpoints").Body, w.endpoint.Slug)
	other.Open("/ui/endpoints/" + w.endpoint.Slug).Want(http.StatusNotFound)
	for _, action := range []string{"/revoke", "/disconnect", "/rotate-key"} {
		other.Submit(own, action).Want(http.StatusNotFound)
	}
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		Equal(t, "another's endpoint, beside a missing one", other.API(method, "/endpoints/"+w.endpoint.Slug, "").Want(http.StatusNotFound).Body,
			other.API(method, "/endpoints/never-12345678", "").Body)
	}
	admin.Submit(own, "/rotate-key").Want(http.StatusNotFound)
	for _, p := range []*Person{admin, other} {
		p.API(http.MethodGet, "/todos/"+todo, "").Want(http.StatusNotFound)
		p.Open("/ui/todos/" + todo).Want(http.StatusNotFound)
		Lacks(t, p.Open("/ui/queues/ci").Body, "secret")
		theirs := p.Vend("ci", AllVerbs)
		Equal(t, "a queue of the same name", w.Agent(theirs.URL, theirs.Key).Call("claim_next", "").Empty, true)
		Contains(t, w.Agent(theirs.URL, theirs.Key).Try("get_todo", `"id":"`+todo+`"`).Error, "not_found")
	}
	w.agent().Works()
	w.as(tokens.Access).Works()

	everyone := admin.Open("/ui/endpoints").Want(http.StatusOK, w.endpoint.Slug, w.owner.Email, other.Email)
	admin.Submit(everyone, w.endpoint.Slug+"/revoke").Want(http.StatusOK, "revoked")
	w.agent().IsRefused()
	Equal(t, "the audit trail", w.trail("endpoint.revoked"), []string{admin.Email + " |  | 1"})
	Equal(t, "the todo", string(w.owner.Todo(todo).State), "pending")
}

func TestExpiryThatPassedWhileStoppedIsEnforced(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		w.endpoint = w.owner.VendFor("1h", "ci", AllVerbs)
		id := w.owner.Push("ci", "in hand")
		w.agent().Call("claim_next", `"lease_ttl_seconds":86400`)
		w.Stop()
		time.Sleep(2 * time.Hour)
		w.Restart()
		w.agent().IsRefused()
		synctest.Wait()
		todo := w.owner.Todo(id)
		Equal(t, "the todo", fmt.Sprint(todo.State, " ", todo.Attempts), "pending 0")
	})
}

func TestDeadRowsArePrunedAndLiveOnesKept(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		c, first := w.connect()
		second := c.Refresh(first.Refresh).Tokens()
		w.Register().Begin(w.endpoint.URL).Code(w.owner) // never exchanged
		unused := w.Register()
		rows := func(days time.Duration) string {
			w.Stop() // which spares the test a month of idle ticks
			time.Sleep(days * 24 * time.Hour)
			w.Restart()
			synctest.Wait()
			var counts []string
			for _, table := range []string{"sessions", "consent_forms", "grants", "tokens", "clients"} {
				counts = append(counts, fmt.Sprint(table, " ", w.Count(`SELECT COUNT(*) FROM `+table)))
			}
			return strings.Join(counts, ", ")
		}
		Equal(t, "at first", rows(0), "sessions 1, consent_forms 2, grants 2, tokens 2, clients 4")
		Equal(t, "after 29 days", rows(29), "sessions 0, consent_forms 0, grants 1, tokens 2, clients 4")
		Equal(t, "after 31 days", rows(2), "sessions 0, consent_forms 0, grants 1, tokens 1, clients 3")

		unused.Refresh(second.Refresh).WantError(http.StatusUnauthorized, "invalid_client")
		w.as(c.Refresh(second.Refresh).Tokens().Access).Works()
	})
}
