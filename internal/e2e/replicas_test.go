package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"switchboard/internal/e2e/programs"
	"switchboard/web/api"
)

// once is for a test that picks its own database, and so need not run in the suite's second pass.
func once(t *testing.T) {
	t.Helper()
	skipSecondPass(t)
	t.Parallel()
}

func skipSecondPass(t *testing.T) {
	t.Helper()
	if programs.OnPostgres() {
		t.Skip("it runs in the pass on SQLite")
	}
}

// pair is one person and one endpoint, as seen at each of two real servers.
func pair(t *testing.T, flags ...string) (a, b world) {
	t.Helper()
	once(t)
	return promptPair(t, flags...)
}

// promptPair is pair with no other test beside it. A replica that takes half a second to answer
// is counted out, and then rings again.
func promptPair(t *testing.T, flags ...string) (a, b world) {
	t.Helper()
	skipSecondPass(t)
	url := programs.SharedCluster(t).Database(t, "")
	return pairOn(StartReplicas(t, []string{url, url}, flags...))
}

func pairOn(servers []*Server) (a, b world) {
	a = populate(servers[0])
	return a, a.at(servers[1])
}

func (w world) at(s *Server) world { return world{s, w.owner.At(s), w.endpoint} }

// mainJob connects the SDK's client through OAuth, works a todo, and revokes.
func (w world) mainJob(era Era) {
	w.T.Helper()
	w.endpoint = w.owner.Vend("ci", AllVerbs)
	client := w.dial(era)
	client.Listen("ci")
	w.owner.Submit(w.owner.Open("/ui/queues/ci"), "/queues/ci", "title", "the main job").Want(http.StatusOK, "added")
	if era == Modern {
		Receive(w.T, "the ring", client.Updates)
	}
	client.Call("complete", client.Call("claim_next", "").Lease(`"result":"`+strings.Repeat("r", 2<<20)+`"`))
	c, tokens := w.connect()
	agent := w.as(c.Refresh(tokens.Refresh).Tokens().Access)
	agent.Works()
	w.owner.Submit(w.owner.Open("/ui/endpoints/"+w.endpoint.Slug).Want(http.StatusOK, "1 open stream"), "/revoke").Want(http.StatusOK, "revoked")
	Receive(w.T, "the end of the stream", client.StreamEnded)
	agent.IsRefused()
}

func TestReplicasNeedNoStickyRouting(t *testing.T) {
	a, b := promptPair(t)
	flow := a.Register().Begin(a.endpoint.URL)
	b.as(flow.Exchange(flow.Code(b.owner)).Tokens().Access).Works()
	for _, era := range Eras {
		a.at(RoundRobin([]*Server{a.Server, b.Server})).mainJob(era)
	}
	Lacks(t, a.Output.String()+b.Output.String(), "level=ERROR", "level=WARN")
}

func TestReplicasStartTogetherOnAnEmptyDatabase(t *testing.T) {
	once(t)
	url := programs.SharedCluster(t).Database(t, "")
	var starts sync.WaitGroup
	for range 4 {
		starts.Go(func() { StartReplicas(t, []string{url})[0].Get("/readyz").Want(http.StatusOK) })
	}
	starts.Wait()
}

func race(sends ...func() Reply) (won int) {
	replies := make(chan Reply, 4*len(sends))
	for i := range cap(replies) {
		go func() { replies <- sends[i%len(sends)]() }()
	}
	for range cap(replies) {
		if reply := <-replies; reply.Status == http.StatusOK {
			won++
		} else {
			reply.WantError(http.StatusBadRequest, "invalid_grant")
		}
	}
	return won
}

func TestRaceAcrossReplicasHasOneWinner(t *testing.T) {
	a, b := pair(t, "--limit-anonymous", "0")
	here := a.Register()
	there := here.At(b.Server)
	for range 15 {
		flow := here.Begin(a.endpoint.URL)
		code, other := flow.Code(a.owner), Flow{there, flow.Params, flow.Verifier}
		Equal(t, "winners of a code", race(func() Reply { return flow.Exchange(code) }, func() Reply { return other.Exchange(code) }), 1)
		token := here.Connect(a.owner, a.endpoint.URL).Refresh
		Equal(t, "winners of a refresh", race(func() Reply { return here.Refresh(token) }, func() Reply { return there.Refresh(token) }), 1)
	}
	Equal(t, "grants that outlived a reuse", a.Count(`SELECT COUNT(*) FROM grants`), 0)
}

func TestWorkersOnBothReplicasDoEachTodoOnce(t *testing.T) {
	a, b := pair(t, "--limit-calls", "0")
	const todos = 200
	for i := range todos {
		a.owner.Push([]string{"ci", "github"}[i%2], "work")
	}
	var workers sync.WaitGroup
	for i := range 8 {
		agent := []world{a, b}[i%2].agent()
		workers.Go(func() {
			for claim := agent.Call("claim_next", ""); !claim.Empty; claim = agent.Call("claim_next", "") {
				agent.Call("complete", claim.Lease(""))
			}
		})
	}
	workers.Wait()
	Equal(t, "todos done at the first attempt", a.Count(`SELECT COUNT(*) FROM todos WHERE state = 'done' AND attempts = 1`), todos)
	a.countsAreTrue()
}

// streams opens one of each kind.
func (w world) streams() []Stream {
	task := w.Peer(w.endpoint).Stream("SendStreamingMessage", Message("m", onCI))
	Receive(w.T, "the task", task.Events)
	return []Stream{w.agent().Listen("ci"), w.agent().In(Modern).Listen("ci"), task}
}

func (w world) awaitEnds(streams []Stream) {
	w.T.Helper()
	for _, stream := range streams {
		w.agent().WaitEnd(stream)
	}
}

func (w world) openStreams() int {
	return Decode[api.Endpoint](w.owner.API(http.MethodGet, "/endpoints/"+w.endpoint.Slug, "")).OpenStreams
}

func TestRevokeOnOneReplicaEndsStreamsOnTheOther(t *testing.T) {
	a, b := promptPair(t)
	spared := b
	spared.endpoint = a.owner.Vend("ci", AllVerbs)
	streams, _ := b.streams(), spared.streams()
	Eventually(t, "the other's streams on this one's page", func() bool { return a.openStreams() == 3 })
	a.owner.Revoke(a.endpoint)
	b.awaitEnds(streams)
	b.agent().IsRefused()
	Equal(t, "the streams of another endpoint", spared.openStreams(), 3)

	// A replica that has died holds up no revocation.
	b.Kill()
	a.owner.Revoke(spared.endpoint)
}

func TestPushOnOneReplicaRingsOneListenerOfThemAll(t *testing.T) {
	a, b := promptPair(t)
	there := b.agent().Listen("ci")
	id := a.owner.Push("ci", "first")
	Contains(t, Receive(t, "the ring", there.Events), id)
	b.agent().Call("claim_next", "")

	tasks := a.owner.Vend("tasks", AllVerbs)
	task := a.Peer(tasks).Stream("SendStreamingMessage", Message("m", ""))
	Receive(t, "the task", task.Events)
	b.agentOf(tasks).Call("complete", b.agentOf(tasks).Call("claim_next", "").Lease(""))
	Contains(t, strings.Join(a.agent().WaitEnd(task), ""), "TASK_STATE_COMPLETED")

	// A waiting call comes before a stream, wherever each is.
	here, waiting := a.agent().Listen("ci"), make(chan Result)
	a.ringsOnlyTheTest(here, there) // and so each is past its search for work that was there before it
	go func() { waiting <- b.agent().Call("claim_next", `"wait_seconds":25`) }()
	Eventually(t, "three listeners", func() bool { return a.owner.queue("ci").Listeners == 3 })
	id = a.owner.Push("ci", "for the waiting call")
	Equal(t, "its todo", Receive(t, "the claim", waiting).Todo.ID, id)
	for i := range 20 {
		id := []world{a, b}[i%2].owner.Push("ci", fmt.Sprint(i))
		select {
		case ring := <-here.Events:
			Contains(t, ring, id)
		case ring := <-there.Events:
			Contains(t, ring, id)
		case <-time.After(patience):
			t.Fatal("nobody was rung")
		}
		a.agent().Call("claim_next", "") // a replica that was slow to answer rings again for what is left
	}
	a.ringsOnlyTheTest(here, there)
}

// A call that is busy with one todo still counts as waiting, so it may be given the next one's bell.
func TestBellThatOneReplicaCannotUseGoesToAnother(t *testing.T) {
	a, b := promptPair(t)
	for range 20 {
		claims := make(chan Result, 2)
		for _, w := range []world{a, b} {
			go func() { claims <- w.agent().Call("claim_next", `"wait_seconds":300`) }()
		}
		Eventually(t, "two waiting calls", func() bool { return a.owner.queue("ci").Listeners == 2 })
		atOnce(2, func(i int) string { return []world{a, b}[i].owner.Push("ci", "work") })
		for range 2 {
			Equal(t, "the claimed todo", Receive(t, "a claim", claims).Todo.Title, "work")
		}
	}
}

// ringsOnlyTheTest sends a test ring, which must be the next event of each stream.
func (w world) ringsOnlyTheTest(streams ...Stream) {
	w.T.Helper()
	Equal(w.T, "who hears a test ring", len(Decode[api.Ring](w.owner.API(http.MethodPost, "/queues/ci/ring", "")).Heard), len(streams))
	for _, stream := range streams {
		Contains(w.T, Receive(w.T, "the next ring", stream.Events), "test ring")
	}
}

func TestAReplicaThatStartsRingsNobodyAgain(t *testing.T) {
	a, b := promptPair(t)
	b.Stop()
	stream := a.agent().Listen("ci")
	id := a.owner.Push("ci", "left pending")
	Contains(t, Receive(t, "the ring", stream.Events), id)
	b.Restart("--base-url", b.URL)
	time.Sleep(1500 * time.Millisecond) // past its second beat, which would report lost news
	a.ringsOnlyTheTest(stream)
}

func TestCancellationReachesACallOnTheOtherReplica(t *testing.T) {
	a, b := pair(t)
	agent, waiting := b.agent(), make(chan Reply)
	agent.Initialize()
	go func() { waiting <- agent.Post("claim_next", `"wait_seconds":300`) }()
	Eventually(t, "the wait", func() bool { return a.owner.queue("ci").Listeners == 1 })
	a.Do(http.MethodPost, agent.URL, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, "Authorization", Bearer(agent.Credential),
		"Mcp-Session-Id", agent.Session, "Content-Type", "application/json", "Accept", "application/json, text/event-stream").Want(http.StatusAccepted)
	Receive(t, "the call's end", waiting)
}

func TestReplicasRefreshOnceAndPostEachNoticeOnce(t *testing.T) {
	fake, receiver := newFakeServer(t, Modern), newReceiver(t)
	a, b := pair(t, "--notify-url", receiver.URL)
	w := withProvider(relayWorld{a.Server, a.Admin(), a.owner, fake})
	w.owner.connectTo("fake")
	e := w.owner.VendTools("fake_echo")
	for round := range 5 {
		w.provider.kill("access")
		var replies []<-chan Reply
		for range 4 {
			replies = append(replies, a.agentOf(e).inBackground("fake_echo"), b.agentOf(e).inBackground("fake_echo"))
		}
		for _, reply := range replies {
			Equal(t, "the error", Receive(t, "a reply", reply).Result().Error, "")
		}
		Equal(t, "token requests", w.tokenRequests(), 2+round)
	}

	for range 20 {
		a.reuseToken()
	}
	Eventually(t, "an empty outbox", func() bool { return a.Count(`SELECT COUNT(*) FROM notices`) == 0 })
	Equal(t, "posts", len(receiver.posts), 20)
}

func TestTextThatPostgresCannotHoldIsNoOutage(t *testing.T) {
	w := newWorld(t)
	for _, odd := range []string{"%00", "%ff"} {
		for _, path := range []string{"/endpoints?q=", "/queues?q=", "/audit?kind=", "/audit?endpoint=", "/endpoints/", "/webhooks/", "/upstreams/"} {
			Equal(t, path+" is served", w.owner.API(http.MethodGet, path+odd, "").Status < http.StatusInternalServerError, true)
		}
		w.Do(http.MethodPost, "/oauth/token", "grant_type=refresh_token&refresh_token=x&client_id="+odd, formHeaders...).WantError(http.StatusUnauthorized, "invalid_client")
	}
}
