package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestSessionOutlivesItsStreamOfNotices(t *testing.T) {
	w := newRelayWorld(t, Older)
	e, opened := w.admin.VendTools("fake_whoami", "fake_echo"), atomic.Int32{}
	w.fake.setGate(func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if r.Method != http.MethodGet {
			return false
		}
		switch opened.Add(1) {
		case 1: // a proxy drops it, inside an event
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "event: message\r\ndata: {\"jsonr")
		case 2:
			w.WriteHeader(http.StatusBadGateway)
		default:
			return false
		}
		return true
	})
	session := w.agentOf(e).Call("fake_whoami", "").Said
	w.fake.mcp.RemoveTools("echo") // while nothing listens
	Eventually(t, "the change that was missed", func() bool { return len(w.trail("upstream.tool_withheld")) == 1 })
	w.fake.mcp.AddTool(newTool("echo", "Repeat the arguments.", true), echo)
	Eventually(t, "a notice on the new stream", func() bool { return len(w.trail("upstream.tool_changed")) == 1 })
	Equal(t, "the session", w.agentOf(e).Call("fake_whoami", "").Said, session)
}

func TestSessionThatIsLostInOtherWordsIsOpenedAnew(t *testing.T) {
	w := newRelayWorld(t, Older)
	agent := w.agentOf(w.admin.VendTools("fake_whoami"))
	for _, words := range []string{"Invalid session ID", `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Session expired"}}`} {
		lost := strings.Fields(agent.Call("fake_whoami", "").Said)[1]
		w.fake.setGate(func(w http.ResponseWriter, r *http.Request, _ string) bool {
			if r.Header.Get("Mcp-Session-Id") == lost {
				http.Error(w, words, http.StatusBadRequest)
			}
			return r.Header.Get("Mcp-Session-Id") == lost
		})
		before := w.fake.calls()
		Lacks(t, agent.Post("fake_whoami", "").Body, "session "+lost)
		Equal(t, "calls sent", w.fake.calls()-before, 1)
		Lacks(t, agent.Call("fake_whoami", "").Said, lost)
	}
}

// The SDK takes this code, which any server may use, for its own "the connection is closing".
func TestErrorCodeOfAnUpstreamsOwnEndsNoSession(t *testing.T) {
	w := newRelayWorld(t, Older)
	agent := w.agentOf(w.admin.VendTools("fake_whoami", "fake_refuse"))
	session := agent.Call("fake_whoami", "").Said
	Contains(t, agent.Try("fake_refuse", `"code":-32004`).Error, "fake refused the call with the JSON-RPC error -32004")
	w.fake.onCall(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"sessionName is required"}}`, http.StatusBadRequest)
	})
	Contains(t, agent.Post("fake_refuse", "").Body, "sessionName")
	w.fake.setGate(nil)
	Equal(t, "the session", agent.Call("fake_whoami", "").Said, session)
}
