//go:build unix

package e2e

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"syscall"
	"testing"

	"switchboard/internal/e2e/programs"
)

// unavailable stops the test unless the reply tells a client to come back, and nothing else.
func (r Reply) unavailable() {
	r.t.Helper()
	Lacks(r.t, r.Want(http.StatusServiceUnavailable).Body, "invalid_", "SELECT", "INSERT", "127.0.0.1")
	Equal(r.t, "it says when", r.Header.Get("Retry-After") != "", true)
	Equal(r.t, "the challenge", r.Header.Get("WWW-Authenticate"), "")
}

func (s *Server) awaitReady() {
	s.T.Helper()
	Eventually(s.T, "readiness", func() bool { return s.Get("/readyz").Status == http.StatusOK })
}

func TestRevocationThatAReplicaMissedStillEndsItsStreams(t *testing.T) {
	a, b := pair(t)
	spared := b
	spared.endpoint = a.owner.Vend("other", AllVerbs)
	_, tokens := b.connect()
	streams, bell := append(b.streams(), b.as(tokens.Access).Listen("ci")), spared.agent().Listen("other")

	// It is frozen, so that it cannot be listening again before the notification is sent.
	Check(t, syscall.Kill(b.PID, syscall.SIGSTOP))
	Equal(t, "connections that were cut", a.Count(`SELECT COUNT(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
		WHERE datname = current_database() AND query = 'LISTEN switchboard'`), 2)
	Eventually(t, "the revocation", func() bool {
		return a.owner.API(http.MethodDelete, "/endpoints/"+a.endpoint.Slug, "").Status == http.StatusNoContent
	})
	id := a.owner.Push("other", "unannounced")
	Check(t, syscall.Kill(b.PID, syscall.SIGCONT))

	b.awaitEnds(streams)
	Contains(t, b.Output.String(), "the notification connection was lost")
	Contains(t, Receive(t, "the ring that it missed", bell.Events), id)
}

func TestFrozenReplicaDelaysARevocationOnlyBriefly(t *testing.T) {
	a, b := promptPair(t)
	// Its pushes queue for their queue's row, and are there when it freezes.
	held := Must(a.DB().Begin())(t)
	Must(held.Exec(`UPDATE queues SET pending = pending`))(t)
	var pushes sync.WaitGroup
	for range 8 {
		pushes.Go(func() { b.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"work"}`) })
	}
	Eventually(t, "the queue of pushes", func() bool {
		return a.Count(`SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) > 6
	})
	Check(t, errors.Join(syscall.Kill(b.PID, syscall.SIGSTOP), held.Rollback()))
	defer pushes.Wait()
	defer syscall.Kill(b.PID, syscall.SIGCONT) //nolint:errcheck // stopping it fails if this does
	revoked := make(chan Reply, 1)
	go func() { revoked <- a.owner.API(http.MethodDelete, "/endpoints/"+a.endpoint.Slug, "") }()
	Receive(t, "the revocation", revoked).Want(http.StatusNoContent)
}

func TestStrangersCannotCutOffARefresh(t *testing.T) {
	a, _ := pair(t, "--limit-anonymous", "0")
	c, tokens := a.connect()
	held := Must(a.DB().Begin())(t)
	Must(held.Exec(`SELECT pg_advisory_xact_lock(hashtext('switchboard'), 0)`))(t)
	refreshed := make(chan Reply, 1)
	go func() { refreshed <- c.Refresh(tokens.Refresh) }()
	Eventually(t, "its write", func() bool {
		return a.Count(`SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`) > 0
	})
	var conns []net.Conn
	for range 1100 {
		conn := Must(net.Dial("tcp", a.Addr))(t)
		defer conn.Close()
		Must(io.WriteString(conn, "POST /oauth/register HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n"))(t)
		Must(conn.Read(make([]byte, 1000)))(t)
		conns = append(conns, conn)
	}
	_, err := conns[0].Read(make([]byte, 1))
	Equal(t, "the first stranger was dropped", err != nil, true)
	Check(t, held.Rollback())
	Receive(t, "the answer", refreshed).Tokens()
}

func TestStoppedDatabaseIs503AndServiceResumes(t *testing.T) {
	once(t)
	cluster := Must(programs.NewCluster(programs.Postgres.Need(t)))(t)
	t.Cleanup(cluster.Remove)
	w := populate(StartReplicas(t, []string{cluster.Database(t, "")})[0])
	w.survives(func() { Check(t, cluster.Crash()) }, func() { Check(t, cluster.Start()) })
}

func TestSilentDatabaseIs503AndServiceResumes(t *testing.T) {
	once(t)
	database := Must(url.Parse(programs.SharedCluster(t).Database(t, "")))(t)
	var silence sync.RWMutex
	database.Host = cable(t, database.Host, &silence)
	w := populate(StartReplicas(t, []string{database.String()})[0])
	w.survives(silence.Lock, silence.Unlock)
}

// survives checks what callers see between the loss of the database and its return.
func (w world) survives(lose, restore func()) {
	c, tokens := w.connect()
	flow, hook := c.Begin(w.endpoint.URL), w.owner.Webhook("ci", "token", "")
	code, id, streams := flow.Code(w.owner), w.owner.Push("github", "before"), w.streams()
	lose()
	restore = sync.OnceFunc(restore)
	defer restore()

	under := make(chan Reply)
	go func() { under <- w.as(tokens.Access).List() }()
	w.awaitEnds(streams)
	for _, reply := range []Reply{
		Receive(w.T, "a request that was under way", under), w.as(tokens.Access).List(), c.Refresh(tokens.Refresh), flow.Exchange(code),
		w.Peer(w.endpoint).Call("ListTasks", ""), w.owner.API(http.MethodGet, "/todos", ""), w.Get("/readyz"),
		w.Registration(`{"redirect_uris":["` + Callback + `"]}`), w.Do(http.MethodPost, hook.URL, "x", "Authorization", Bearer(hook.Secret)),
	} {
		reply.unavailable()
	}
	w.owner.Open("/ui/endpoints").Want(http.StatusServiceUnavailable)
	w.Get("/healthz").Want(http.StatusOK)

	restore()
	w.awaitReady()
	Eventually(w.T, "a write", func() bool { return w.Registration(`{"redirect_uris":["`+Callback+`"]}`).Status == http.StatusCreated })
	w.as(c.Refresh(tokens.Refresh).Tokens().Access).Call("get_todo", `"id":"`+id+`"`)
	w.as(flow.Exchange(code).Tokens().Access).Works()
	w.owner.Open("/ui/endpoints").Want(http.StatusOK, w.owner.Email)
	streams = w.streams()
	w.owner.Revoke(w.endpoint)
	w.awaitEnds(streams)
}

// cable passes connections on to an address, and passes nothing while silence is locked.
func cable(t *testing.T, to string, silence *sync.RWMutex) (address string) {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { Check(t, listener.Close()) })
	pass := func(from, to net.Conn) {
		defer to.Close()
		_, _ = io.Copy(gated{to, silence}, from) // either end may hang up
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", to); err == nil {
				go pass(near, far)
				go pass(far, near)
			}
		}
	}()
	return listener.Addr().String()
}

type gated struct {
	io.Writer
	silence *sync.RWMutex
}

func (g gated) Write(p []byte) (int, error) {
	g.silence.RLock()
	defer g.silence.RUnlock()
	return g.Writer.Write(p)
}
