package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestStaleWorkerCannotFinishAnotherAttempt(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		agent, id := w.agent(), w.owner.Push("ci", "slow")
		stale := agent.Call("claim_next", "")
		Equal(t, "the default lease", time.Until(stale.Todo.LeaseExpiresAt), 300*time.Second)

		time.Sleep(299 * time.Second)
		agent.Call("heartbeat", stale.Lease(`"lease_ttl_seconds":10`))
		start := time.Now()
		fresh := agent.Call("claim_next", `"wait_seconds":25`)
		Equal(t, "when the lapsed lease came back", time.Since(start), 10*time.Second)
		Equal(t, "the attempt", fresh.Todo.Attempts, 2)

		stranger := w.owner.Vend("ci", "claim,complete")
		for _, tool := range []string{"heartbeat", "complete", "fail", "release"} {
			Contains(t, agent.Try(tool, stale.Lease("")).Error, "conflict: ")
			Contains(t, agent.Try(tool, `"id":"`+id+`"`).Error, "invalid_argument: lease_token")
			Contains(t, w.Agent(stranger.URL, stranger.Key).Try(tool, fresh.Lease("")).Error, "conflict: ")
		}
		agent.Call("complete", fresh.Lease(`"result":{"big":12345678901234567890}`))
		Contains(t, agent.Try("fail", fresh.Lease("")).Error, "conflict: ")
		todo := w.owner.Todo(id)
		Equal(t, "the todo", string(todo.State)+string(todo.Result), `done{"big":12345678901234567890}`)
	})
}

func TestHeartbeatWithNoLengthNeverShortensALease(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		w.owner.Push("ci", "long")
		claim := w.agent().Call("claim_next", `"lease_ttl_seconds":86400`)
		Equal(t, "the lease", time.Until(w.agent().Call("heartbeat", claim.Lease("")).Todo.LeaseExpiresAt), 24*time.Hour)
	})
}

func TestFiveAttemptsWithBackoffThenAPersonRetries(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		agent, id := w.agent(), w.owner.Push("ci", "doomed")
		agent.Call("release", agent.Call("claim_next", "").Lease("")) // costs nothing
		for attempt, backoff := range []time.Duration{30 * time.Second, 2 * time.Minute, 8 * time.Minute, 15 * time.Minute} {
			failed := agent.Call("fail", agent.Call("claim_next", "").Lease(`"result":"no luck"`)).Todo
			Equal(t, "the failure", fmt.Sprint(failed.State, failed.Attempts, time.Until(failed.RetryAt)), fmt.Sprint("pending", attempt+1, backoff))
			time.Sleep(backoff - time.Millisecond)
			Equal(t, "empty during the backoff", agent.Call("claim_next", "").Empty, true)
			Contains(t, agent.Try("claim", `"id":"`+id+`"`).Error, "conflict: ")
			time.Sleep(time.Millisecond)
			synctest.Wait()
		}
		last := agent.Call("claim_next", "")
		Equal(t, "the earlier failure, shown to the next worker", string(last.Todo.Result), `"no luck"`)
		Equal(t, "after the fifth", agent.Call("fail", last.Lease("")).Todo.State, "failed")
		time.Sleep(time.Hour)
		Equal(t, "empty after the fifth", agent.Call("claim_next", "").Empty, true)

		w.owner.Submit(w.owner.Open("/ui/todos/"+id), "/retry").Want(http.StatusOK, "0 of 5")
		Equal(t, "the attempt after a retry", agent.Call("claim_next", "").Todo.Attempts, 1)
		w.owner.Post("/ui/todos/"+id+"/retry", nil).Want(http.StatusConflict, "claimed")
	})
}

func TestTodoThatKillsItsWorkersStopsComingBack(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		id := w.owner.Push("ci", "poison")
		for range 5 {
			Equal(t, "the claim", w.agent().Call("claim_next", `"lease_ttl_seconds":1,"wait_seconds":5`).Todo.ID, id)
		}
		Equal(t, "empty after five lapses", w.agent().Call("claim_next", `"wait_seconds":5`).Empty, true)
		todo := w.owner.Todo(id)
		Contains(t, string(todo.State)+string(todo.Result), "failed", "lapsed")
	})
}

func TestDedupKeyIsPerSenderAndQueue(t *testing.T) {
	w := newWorld(t)
	push := func(a *Agent, queue string) Result {
		return a.Call("push_todo", `"queue":"`+queue+`","title":"once","dedup_key":"k"`)
	}
	first := push(w.agent(), "ci")
	w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(""))
	again := push(w.agent(), " CI ")
	Equal(t, "the repeat", again.ID+again.State, first.ID+"done")

	second := w.owner.Vend("ci", "push")
	push(w.agent(), "github")
	push(w.Agent(second.URL, second.Key), "ci")
	w.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"once","dedup_key":"k"}`).Want(http.StatusCreated)
	w.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"twice","dedup_key":"k"}`).Want(http.StatusOK, `"once"`)
	Equal(t, "todos", w.Count(`SELECT COUNT(*) FROM todos`), 4)
}

func TestPushShowsOnlyIDAndState(t *testing.T) {
	w := newWorld(t)
	pusher := w.owner.Vend("ci", "push")
	reply := w.Agent(pusher.URL, pusher.Key).Post("push_todo", `"title":"the only queue needs no name"`)
	reply.Want(http.StatusOK, `"structuredContent":{"id":"`+reply.Result().ID+`","state":"pending"}`)
}

func TestListsArePagedAndCarryNoPayloads(t *testing.T) {
	w := newWorld(t)
	agent := w.agent()
	var want []string
	for i := range 30 {
		id := agent.Call("push_todo", fmt.Sprintf(`"queue":%q,"title":"t","payload":"heavy"`, []string{"ci", "github", "ci"}[i%3])).ID
		want = append([]string{id}, want...)
		w.owner.Push("private", "out of scope")
	}
	Lacks(t, agent.Post("list_todos", "").Body, "heavy", "out of scope")
	Equal(t, "the default page", len(agent.Call("list_todos", "").Todos), 25)
	var got []string
	for cursor, first := "", true; first || cursor != ""; first = false {
		page := agent.Call("list_todos", `"limit":7,"cursor":"`+cursor+`"`)
		for _, todo := range page.Todos {
			got = append(got, todo.ID)
		}
		cursor = page.NextCursor
	}
	Equal(t, "every todo once, newest first", got, want)

	Equal(t, "the oldest of all queues", agent.Call("claim_next", "").Todo.ID, want[29])
	Equal(t, "the oldest of one", agent.Call("claim_next", `"queue":"ci"`).Todo.ID, want[27])
	Equal(t, "claimed on ci", len(agent.Call("list_todos", `"queue":"ci","state":" Claimed"`).Todos), 2)
	w.owner.Open("/ui/queues/ci").Want(http.StatusOK, "pending 18", "claimed 2")
}

func TestLargeContentIsReadInParts(t *testing.T) {
	w := newWorld(t)
	big := strings.Repeat("é€😀x\n", 20_000)
	id := w.agent().Call("push_todo", `"queue":"ci","title":"big","payload":`+JSON(big)).ID
	claimer := w.owner.Vend("ci", "claim,complete")
	worker := w.Agent(claimer.URL, claimer.Key)
	read := func(a *Agent, of string) (whole string) {
		for offset, first := 0, true; first || offset > 0; first = false {
			part := a.Call("get_payload", fmt.Sprintf(`"id":%q,"offset":%d,"of":%q`, id, offset, of))
			if whole, offset = whole+part.Text, part.NextOffset; len(part.Text) > 16<<10 {
				t.Fatalf("a part of %d bytes", len(part.Text))
			}
		}
		return whole
	}

	Contains(t, worker.Try("get_payload", `"id":"`+id+`"`).Error, "not_found: ")
	claim := worker.Call("claim_next", "")
	Equal(t, "what the claim carries", fmt.Sprint(len(claim.Todo.Payload), claim.Todo.PayloadBytes), fmt.Sprint(0, len(big)))
	Equal(t, "the payload", read(worker, "") == big, true)
	Contains(t, worker.Try("get_payload", `"id":"`+id+`","offset":1`).Error, "invalid_argument: offset")

	worker.Call("complete", claim.Lease(`"result":`+JSON([]string{big})))
	Contains(t, worker.Try("get_payload", `"id":"`+id+`"`).Error, "not_found: ")
	Equal(t, "the result", read(w.agent(), "result") == JSON([]string{big}), true)
	Equal(t, "the size of get_todo's reply is small", len(w.agent().Post("get_todo", `"id":"`+id+`"`).Body) < 2000, true)
	Equal(t, "the API's whole payload", string(w.owner.Todo(id).Payload) == JSON(big), true)
}

func TestBadToolArgumentsNameTheFieldAndChangeNothing(t *testing.T) {
	w := newWorld(t)
	outside := w.owner.Push("private", "out of scope")
	for _, c := range []struct{ tool, args, want string }{
		{"push_todo", `"title":"t"`, "invalid_argument: queue: name the queue: one of github, ci"},
		{"push_todo", `"queue":"private","title":"t"`, `not_found: no queue "private" here`},
		{"push_todo", `"queue":"ci","title":"  "`, "invalid_argument: title"},
		{"push_todo", `"queue":"ci","title":7`, "invalid_argument: title: must be a string"},
		{"push_todo", `"queue":"ci","title":"` + strings.Repeat("é", 501) + `"`, "invalid_argument: title: has 501 characters"},
		{"push_todo", `"queue":"ci","title":"t","dedupKey":"k"`, `invalid_argument: unknown field "dedupKey"; the arguments are dedup_key,`},
		{"push_todo", `"queue":"ci","title":"t","payload":` + strings.Repeat("[", 101) + strings.Repeat("]", 101), "invalid_argument: payload: is nested"},
		{"push_todo", `"queue":"ci","title":"t","payload":"` + strings.Repeat("x", 4<<20+1) + `"`, "invalid_argument: payload: has 4194305 bytes"},
		{"claim_next", `"lease_ttl_seconds":86401`, "invalid_argument: lease_ttl_seconds: must be from 1 to 86400"},
		{"claim_next", `"lease_ttl_seconds":"60"`, "invalid_argument: lease_ttl_seconds: must be a whole number"},
		{"claim_next", `"lease_ttl_seconds":0.5`, "invalid_argument: lease_ttl_seconds: must be a whole number"},
		{"claim_next", `"lease_ttl_seconds":1e300`, "invalid_argument: lease_ttl_seconds: must be"},
		{"claim_next", `"wait_seconds":-1`, "invalid_argument: wait_seconds"},
		{"claim_next", `"queue":"private"`, "not_found: "},
		{"claim", `"id":"` + outside + `"`, "not_found: no such todo"},
		{"get_payload", `"id":"` + outside + `"`, "not_found: no such todo"},
		{"get_todo", `"id":"' OR 1=1 --"`, "not_found: no such todo"},
		{"get_todo", ``, "invalid_argument: id"},
		{"list_todos", `"state":"open"`, "invalid_argument: state: must be one of pending,"},
		{"list_todos", `"limit":101`, "invalid_argument: limit"},
		{"list_todos", `"cursor":"x"`, "invalid_argument: cursor"},
	} {
		Contains(t, "^"+w.agent().Try(c.tool, c.args).Error, "^"+c.want)
	}
	Equal(t, "todos untouched", w.Count(`SELECT COUNT(*) FROM todos WHERE state = 'pending'`), 1)
}

// JSON Schema counts 25.0 as an integer, and a client that keeps its numbers as floats sends it.
func TestWholeNumberMayHaveAPointOrAnExponent(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		id := w.agent().Call("push_todo", `"queue":"ci","title":"t","payload":"abcdef"`).ID
		Contains(t, w.agent().Post("get_payload", `"id":"`+id+`","offset":2.0`).Body, `"text":"cdef"`)
		w.agent().Call("list_todos", `"limit":1e1`)
		w.agent().Call("claim_next", `"wait_seconds":25.0,"lease_ttl_seconds":6.0E1`)
		time.Sleep(61 * time.Second)
		Equal(t, "the state after a minute", string(w.owner.Todo(id).State), "pending")
	})
}
