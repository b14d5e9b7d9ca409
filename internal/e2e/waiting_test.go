package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/internal/gate"
	"switchboard/internal/queue"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

func (p *Person) needs(name string, upstreams ...string) Reply {
	p.s.T.Helper()
	return p.API(http.MethodPut, "/queues/"+name, JSON(api.QueueSettings{Needs: append([]string{}, upstreams...)}))
}

func (p *Person) resolve(id, body string) Reply {
	p.s.T.Helper()
	return p.API(http.MethodPost, "/todos/"+id+"/resolve", body)
}

func (p *Person) stateOf(id string) queue.State {
	p.s.T.Helper()
	return p.Todo(id).State
}

// newNeedyWorld has a queue ci that needs the upstream fake, and a worker on it and on free.
func newNeedyWorld(t *testing.T) (oauthWorld, *Agent) {
	t.Helper()
	w := newOAuthWorld(t)
	w.owner.needs("ci", " Fake ").Want(http.StatusOK, `"needs":["fake"]`)
	return w, w.agentOf(w.owner.Vend("ci,free", AllVerbs))
}

func TestTodoWaitsAtNoCostUntilItsOwnerConnects(t *testing.T) {
	w, worker := newNeedyWorld(t)
	stream := worker.Listen("ci")
	hook := w.owner.Webhook("ci", "token", "")
	first := w.owner.Push("ci", "first")
	Equal(t, "a tool's push", worker.Call("push_todo", `"queue":"ci","title":"second"`).State, "waiting")
	w.Do(http.MethodPost, hook.URL, "third", "Authorization", Bearer(hook.Secret)).Want(http.StatusAccepted)

	lack := w.owner.Todo(first).Credential
	Equal(t, "what it waits for", *lack, upstream.Interrupt{Provider: "fake", Scopes: []string{"read"}, Reason: upstream.Missing, ConnectURL: lack.ConnectURL})
	w.owner.Open(lack.ConnectURL).Want(http.StatusOK)
	w.admin.Open(lack.ConnectURL).Want(http.StatusForbidden)
	Equal(t, "nothing is ready", worker.Call("claim_next", "").Empty, true)
	Contains(t, worker.Try("claim", `"id":"`+first+`"`).Error, "conflict: the todo is waiting", lack.ConnectURL)
	Equal(t, "waiting todos", len(worker.Call("list_todos", `"state":"waiting"`).Todos), 3)
	Equal(t, "pending todos", len(worker.Call("list_todos", `"state":"pending"`).Todos), 0)
	w.owner.API(http.MethodGet, "/queues/ci", "").Want(http.StatusOK, `"pending":0,"waiting":3`)
	for _, page := range []string{"/ui/queues", "/ui/queues/ci", "/ui/todos/" + first} {
		w.owner.Open(page).Want(http.StatusOK, "fake is not connected", "connect fake")
	}

	// The controls: a queue with no needs rings first, and another person's connecting frees nothing.
	free := w.owner.Push("free", "free")
	Contains(t, Receive(t, "a ring", stream.Events), free)
	Equal(t, "the claim", worker.Call("claim_next", "").Todo.ID, free)
	w.admin.connectTo("fake")
	Equal(t, "its state", w.owner.stateOf(first), queue.Waiting)

	w.owner.connectTo("fake")
	w.owner.API(http.MethodGet, "/queues/ci", "").Want(http.StatusOK, `"pending":3,"waiting":0`)
	Contains(t, Receive(t, "a ring", stream.Events), first)
	claim := worker.Call("claim_next", "")
	Equal(t, "the todo", claim.Todo.ID, first)
	Equal(t, "attempts", claim.Todo.Attempts, 1)
	Lacks(t, JSON(w.owner.Todo(first)), "connectUrl")
}

func TestTodoWaitsForEachNeedInTurn(t *testing.T) {
	w, worker := newNeedyWorld(t)
	w.admin.PutUpstream("pasted", upstream.Spec{URL: w.spec().URL, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	w.admin.PutUpstream("shared", w.fake.spec()).Want(http.StatusOK)
	w.owner.needs("ci", "shared").WantProblem(http.StatusBadRequest, "validation_error", "").Want(http.StatusBadRequest, `no upstream named \"shared\"`)
	w.admin.setPolicy("shared", "", `{"people":["*"]}`).Want(http.StatusOK)
	w.owner.needs("ci", "shared", "fake", "pasted").Want(http.StatusOK)
	id := w.owner.Push("ci", "work")
	w.owner.connectTo("fake")
	Equal(t, "what it waits for", w.owner.Todo(id).Credential.Provider, "pasted")
	w.owner.pressConnect("pasted", "token", "a-token").Want(http.StatusOK)
	claim := worker.Call("claim_next", "")

	// A todo that is held goes on, and waits only once it is given back.
	w.owner.API(http.MethodDelete, "/upstreams/pasted/connection", "").Want(http.StatusNoContent)
	Equal(t, "a new todo", w.owner.stateOf(w.owner.Push("ci", "more")), queue.Waiting)
	worker.Call("heartbeat", claim.Lease(""))
	Equal(t, "once released", worker.Call("release", claim.Lease("")).Todo.State, "waiting")

	w.owner.Submit(w.owner.Open("/ui/queues/ci"), "/needs", "needs", "fake").Want(http.StatusOK, "ci needs fake")
	Equal(t, "with the need dropped", w.owner.stateOf(id), queue.Pending)
}

func TestDeadRefreshIsAuditedAndThenSuspends(t *testing.T) {
	w, worker := newNeedyWorld(t)
	w.provider.set(func(s *providerState) { s.expiresIn = -1 })
	w.owner.connectTo("fake")
	one, two := w.owner.Push("ci", "one"), w.owner.Push("ci", "two")

	// The control: a provider that is only down suspends nothing.
	w.provider.set(func(s *providerState) {
		s.tokenFault = func(w http.ResponseWriter, _ *http.Request) {
			gate.JSON(w, http.StatusServiceUnavailable, gate.ErrorBody{})
		}
	})
	Equal(t, "the claim", worker.Call("claim_next", "").Todo.ID, one)

	w.provider.set(func(s *providerState) { s.tokenFault = nil })
	w.provider.kill("refresh")
	Equal(t, "nothing is ready", worker.Call("claim_next", "").Empty, true)
	todo := w.owner.Todo(two)
	Equal(t, "why", todo.Credential.Reason, upstream.Expired)
	Equal(t, "attempts", todo.Attempts, 0)
	var kinds []string
	for _, e := range Decode[api.Page[api.AuditEntry]](w.owner.API(http.MethodGet, "/audit?limit=2", "")).Items {
		kinds = append(kinds, string(e.Kind))
	}
	Equal(t, "the trail, newest first", kinds, []string{"queue.suspended", "connector.auth_expired"})
}

func TestResolvingTakesExactlyAnOutcomeAndChecksIt(t *testing.T) {
	w, _ := newNeedyWorld(t)
	id, other := w.owner.Push("ci", "one"), w.owner.Push("ci", "two")
	for _, body := range []string{`{"outcome":"authorized"}`, `{"outcome":"declined","token":"a-secret"}`, `{}`, `{"outcome":"yes"}`, `{"outcome":true}`} {
		Lacks(t, w.owner.resolve(id, body).WantProblem(http.StatusBadRequest, "validation_error", "").Body, "a-secret")
	}
	w.admin.resolve(id, `{"outcome":"declined"}`).Want(http.StatusNotFound)
	Equal(t, "its state", w.owner.stateOf(id), queue.Waiting)

	w.owner.resolve(id, `{"outcome":"declined"}`).Want(http.StatusOK, `"state":"failed"`)
	Equal(t, "its result", string(w.owner.Todo(id).Result), `"connector_auth_declined"`)
	Equal(t, "the trail", w.trail("todo.failed"), []string{w.owner.Email + " | " + id + " on ci was declined | 1"})
	Equal(t, "the other todo", w.owner.stateOf(other), queue.Waiting)
	for _, outcome := range []string{"declined", "authorized"} {
		w.owner.resolve(id, `{"outcome":"`+outcome+`"}`).WantProblem(http.StatusConflict, "conflict", "")
	}
	w.owner.API(http.MethodPost, "/todos/"+id+"/retry", "").Want(http.StatusOK, `"state":"waiting"`)
	w.owner.Submit(w.owner.Open("/ui/todos/"+id), "/decline").Want(http.StatusOK, "connector_auth_declined")

	// The upstream no longer takes a personal credential, so there is no grant to finish.
	w.admin.setPolicy("fake", "", `{"people":["*"]}`).Want(http.StatusOK)
	w.admin.PutUpstream("fake", w.fake.spec()).Want(http.StatusOK)
	statuses := make([]int, 8)
	var racers sync.WaitGroup
	for i := range statuses {
		racers.Go(func() { statuses[i] = w.owner.resolve(other, `{"outcome":"authorized"}`).Status })
	}
	racers.Wait()
	Equal(t, "the racers' statuses", slices.Sorted(slices.Values(statuses)), []int{200, 409, 409, 409, 409, 409, 409, 409})
	Equal(t, "its state", w.owner.stateOf(other), queue.Pending)
}

func TestConnectingThatRacesPushesLeavesNothingWaiting(t *testing.T) {
	w, _ := newNeedyWorld(t)
	w.admin.PutUpstream("fake", upstream.Spec{URL: w.spec().URL, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	for range 10 {
		var racers sync.WaitGroup
		for range 4 {
			racers.Go(func() { w.owner.Push("ci", "work") })
		}
		w.owner.pressConnect("fake", "token", "a-token").Want(http.StatusOK)
		racers.Wait()
		w.owner.API(http.MethodGet, "/queues/ci", "").Want(http.StatusOK, `"waiting":0`)
		w.owner.API(http.MethodDelete, "/upstreams/fake/connection", "").Want(http.StatusNoContent)
	}
}

func TestQueueStopsWaitingWhenAnAdminEndsTheNeed(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		admin, url := w.Admin(), "https://upstream.example/mcp"
		admin.PutUpstream("fake", upstream.Spec{URL: url, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
		w.owner.needs("ci", "fake").Want(http.StatusOK)
		id := w.owner.Push("ci", "work")
		admin.API(http.MethodDelete, "/upstreams/fake", "").Want(http.StatusNoContent)
		time.Sleep(time.Minute)
		Equal(t, "with the upstream gone", w.owner.stateOf(id), queue.Waiting)
		Contains(t, strings.ToLower(w.owner.Open("/ui/queues/ci").Text("form")), "fake is gone")
		admin.PutUpstream("fake", upstream.Spec{URL: url}).Want(http.StatusOK)
		time.Sleep(time.Minute)
		Equal(t, "while it is for admins only", w.owner.stateOf(id), queue.Waiting)
		admin.setPolicy("fake", "", `{"people":["*"]}`).Want(http.StatusOK)
		time.Sleep(time.Minute)
		Equal(t, "with no credential to ask for", w.owner.stateOf(id), queue.Pending)
	})
}

func TestCredentialThatIsRefusedSuspendsUntilItWorks(t *testing.T) {
	w, worker := newNeedyWorld(t)
	w.fake.setGate(nil)
	w.admin.PutUpstream("fake", upstream.Spec{URL: w.spec().URL, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	w.owner.pressConnect("fake", "token", "a-token").Want(http.StatusOK)
	id, tools := w.owner.Push("ci", "work"), w.agentOf(w.owner.VendTools("fake_echo"))
	w.fake.onCall(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	Contains(t, tools.Try("fake_echo", "").Error, interrupted)
	Equal(t, "nothing is ready", worker.Call("claim_next", "").Empty, true)
	Equal(t, "why", w.owner.Todo(id).Credential.Reason, upstream.Expired)
	Equal(t, "entries", len(w.trail("connector.auth_refused")), 1)
	Lacks(t, w.owner.Open("/ui/upstreams").Body+w.owner.Open("/ui/upstreams/fake/connect").Body, "✓ connected", "you are connected")
	w.owner.API(http.MethodGet, "/upstreams/fake", "").Want(http.StatusOK, `"connection":"expired"`)

	w.fake.setGate(nil)
	tools.Call("fake_echo", "")
	Equal(t, "the claim", worker.Call("claim_next", "").Todo.ID, id)
}

func TestProviderThatHangsHoldsUpNoQueue(t *testing.T) {
	w, worker := newNeedyWorld(t)
	w.provider.set(func(s *providerState) { s.expiresIn = -1 })
	w.owner.connectTo("fake")
	w.admin.PutUpstream("pasted", upstream.Spec{URL: w.spec().URL, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	w.owner.needs("free", "pasted").Want(http.StatusOK)
	id := w.owner.Push("free", "work")
	w.provider.mu.Lock() // which every request to it needs
	defer w.provider.mu.Unlock()
	w.owner.pressConnect("pasted", "token", "a-token").Want(http.StatusOK)
	Equal(t, "its state", w.owner.stateOf(id), queue.Pending)
	Equal(t, "the claim", worker.Call("claim_next", "").Todo.ID, id)
}

func TestATaskChangesWhenItsQueueStopsOrStarts(t *testing.T) {
	w, _ := newNeedyWorld(t)
	peer := w.Peer(w.owner.Vend("ci,free", AllVerbs))
	send := func(id, queue string) a2a.TaskID {
		defer time.Sleep(2 * time.Millisecond) // so that no two changes share a time
		return peer.Send(id, strings.Replace(onCI, `"ci"`, JSON(queue), 1)).ID
	}
	list := func(params string) (ids []a2a.TaskID) {
		page := Answer[a2a.ListTasksResponse](peer.Call("ListTasks", params))
		for _, task := range page.Tasks {
			ids = append(ids, task.ID)
		}
		Equal(t, "the total", page.TotalSize, len(ids))
		return ids
	}
	held, free := send("1", "ci"), send("2", "free")
	Equal(t, "while it waits", list(""), []a2a.TaskID{free, held})
	Equal(t, "those that are ready", list(`"status":"TASK_STATE_SUBMITTED"`), []a2a.TaskID{free})
	before := time.Now()
	w.owner.connectTo("fake")
	Eventually(t, "its release", func() bool { return w.owner.stateOf(string(held)) == queue.Pending })
	Must(w.DB().Exec(`UPDATE todos SET created_at = created_at + 60000`))(t) // neither this nor an id tells when a todo last changed
	Equal(t, "once it is freed", list(""), []a2a.TaskID{held, free})
	Equal(t, "changed since", list(`"statusTimestampAfter":`+JSON(before)), []a2a.TaskID{held})
}
