package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"switchboard/internal/queue"
)

func TestBadCallersLeaveAValidClientWorking(t *testing.T) {
	once(t)
	w := populate(StartBinary(t, "--metrics-listen", "127.0.0.1:0"))
	c, tokens := w.connect()
	rude := w.owner.Vend("rude", AllVerbs)
	large := w.agentOf(rude).Call("push_todo", `"title":"large","payload":"`+strings.Repeat("p", queue.MaxContent)+`"`).ID
	w.HTTP.CloseIdleConnections()
	goroutines := w.metric("go_goroutines")
	// This limit counts pages that were given back or never touched, so the peak is checked too.
	const memory = 1 << 30
	Check(t, unix.Prlimit(w.PID, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 2 * memory, Max: 2 * memory}, nil))

	stream := w.agent().Listen("ci")
	works := func() {
		t.Helper()
		id := w.owner.Push("ci", "work")
		Contains(t, Receive(t, "the ring", stream.Events), id)
		tokens = c.Refresh(tokens.Refresh).Tokens()
		agent := w.as(tokens.Access)
		agent.Call("complete", agent.Call("claim_next", "").Lease(""))
	}
	var stalled []net.Conn
	stall := func(count int, start string) {
		for range count {
			conn := Must(net.Dial("tcp", w.Addr))(t)
			stalled = append(stalled, conn)
			_, _ = io.WriteString(conn, start) // the server may have dropped it already
		}
		w.HTTP.CloseIdleConnections() // which it may have dropped too
		works()
	}
	hangUp := func() {
		for _, conn := range stalled {
			Check(t, conn.Close())
		}
		stalled = nil
	}
	head := func(method, path, credential string, length int) string {
		return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n", method, path, credential, length)
	}

	// One endpoint can hold only so many streams.
	holder := w.agentOf(rude)
	holder.Initialize()
	Eventually(t, "the limit on streams", func() bool {
		stall(500, strings.Replace(head(http.MethodGet, "/mcp/"+rude.Slug, rude.Key, 0), "Host:", "Mcp-Session-Id: "+holder.Session+"\r\nHost:", 1))
		return strings.Contains(holder.List().Body, "2000 streams and calls open")
	})
	hangUp()
	Eventually(t, "room for more", func() bool { return holder.List().Status == http.StatusOK })

	// Slow writers: in the headers, in an anonymous body, and in a large one with a credential. Then slow readers.
	stall(5000, "GET / HTTP/1.1\r\nHost: x\r\nFiller: "+strings.Repeat("h", 31<<10))
	stall(1500, head(http.MethodPost, "/oauth/token", "none", 64<<10)+strings.Repeat("b", 60<<10))
	stall(40, head(http.MethodPost, "/mcp/"+rude.Slug, rude.Key, 25<<20)+strings.Repeat(" ", 4<<20))
	stall(60, head(http.MethodGet, "/api/v1/todos/"+large, w.owner.APIKey, 0))

	// Bodies that are too large, too deep, and as costly as is allowed, with a flood of registrations.
	var callers sync.WaitGroup
	deep, wide := strings.Repeat("[", 20<<20), `"title":"wide","payload":[`+strings.Repeat(`{"a":0},`, 490_000)+`0]`
	for range 2 {
		for target, credential := range map[string]string{rude.URL: rude.Key, rude.A2AURL: rude.Key, w.URL + "/api/v1/queues/rude/todos": w.owner.APIKey} {
			callers.Go(func() {
				w.Do(http.MethodPost, target, deep, "Authorization", Bearer(credential)).Want(http.StatusBadRequest, "nested more than 200 deep")
				w.Do(http.MethodPost, target, deep+deep, "Authorization", Bearer(credential), "Expect", "100-continue").Want(http.StatusRequestEntityTooLarge, "25 MiB")
				w.Do(http.MethodPost, target, "["+strings.Repeat("0,", 10<<20), "Authorization", Bearer(credential)).Want(http.StatusRequestEntityTooLarge, "JSON values")
			})
		}
		callers.Go(func() { w.agentOf(rude).Call("push_todo", wide) })
		callers.Go(func() { w.owner.API(http.MethodPost, "/queues/rude/todos", `{`+wide+`}`).Want(http.StatusCreated) })
		callers.Go(func() {
			w.Peer(rude).Call("SendMessage", `"message":{"messageId":"m","parts":[{"data":{`+wide+`}}]}`+AtOnce).SentTask()
		})
	}
	var refused atomic.Bool
	var flood sync.WaitGroup
	for range 10 {
		flood.Go(func() {
			for range 300 {
				if w.Registration(`{"redirect_uris":["`+Callback+`"]}`).Status == http.StatusTooManyRequests {
					refused.Store(true)
				}
			}
		})
	}
	flood.Wait()
	works()
	callers.Wait()
	Equal(t, "some registrations were refused", refused.Load(), true)

	w.owner.Revoke(rude)
	hangUp()
	works()
	Check(t, stream.Close())
	Eventually(t, "the end of every goroutine", func() bool {
		w.HTTP.CloseIdleConnections()
		return w.metric("go_goroutines") <= goroutines
	})
	status := string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", w.PID)))(t))
	t.Log(regexp.MustCompile(`Vm(HWM|Data).*|Threads.*`).FindAllString(status, -1))
	peakKiB := Must(strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(status)[1]))(t)
	Equal(t, "its memory stayed under 1 GiB", peakKiB<<10 < memory, true)
}
