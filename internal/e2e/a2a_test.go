package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/internal/queue"
)

const onCI = `,"metadata":{"queue":"ci"}`

func idOf(task a2a.Task) string { return `"id":"` + string(task.ID) + `"` }

func (r Reply) wantRPCError(code int, texts ...string) {
	r.t.Helper()
	r.Want(http.StatusOK, append(texts, fmt.Sprintf(`"error":{"code":%d,`, code))...)
}

func (p Peer) stateOf(task a2a.Task) a2a.TaskState {
	p.s.T.Helper()
	return Answer[a2a.Task](p.Call("GetTask", idOf(task))).Status.State
}

func TestTaskIsATodoFromSendToArtifact(t *testing.T) {
	w := newWorld(t)
	peer, worker := w.Peer(w.owner.Vend("ci", "push")), w.agent()
	const message = `{"messageId":"m1","contextId":"talk","role":"ROLE_USER","parts":[{"data":{"n":9007199254740993}},{"text":"\n Fix it\nplease"}]}`
	task := peer.Call("SendMessage", `"message":`+message+AtOnce).SentTask()
	Equal(t, "its state", task.Status.State, a2a.TaskStateSubmitted)
	Equal(t, "its context", task.ContextID, "talk")
	streams := []Stream{peer.Stream("SubscribeToTask", idOf(task)), peer.Stream("SubscribeToTask", idOf(task))}
	for _, stream := range streams {
		Contains(t, Receive(t, "the task", stream.Events), `"task":{`, "TASK_STATE_SUBMITTED")
	}

	claim := worker.Call("claim_next", "")
	Equal(t, "the todo", []string{claim.Todo.ID, claim.Todo.Title, string(claim.Todo.Payload)}, []string{string(task.ID), "Fix it", message})
	Equal(t, "its state", peer.stateOf(task), a2a.TaskStateWorking)
	worker.Call("heartbeat", claim.Lease(""))
	worker.Call("complete", claim.Lease(`"result":{"n":9007199254740995}`))
	const result = `"parts":[{"data":{"n":9007199254740995}`
	for _, stream := range streams {
		events := worker.WaitEnd(stream)
		Equal(t, "events", len(events), 3)
		Contains(t, events[0], "statusUpdate", "TASK_STATE_WORKING")
		Contains(t, events[1], "artifactUpdate", result, `"lastChunk":true`)
		Contains(t, events[2], "statusUpdate", "TASK_STATE_COMPLETED")
	}
	peer.Call("GetTask", idOf(task)).Want(http.StatusOK, "TASK_STATE_COMPLETED", result)
	peer.Call("SubscribeToTask", idOf(task)).wantRPCError(-32004)
	peer.Call("CancelTask", idOf(task)).wantRPCError(-32002)
	peer.Call("SendMessage", Message("m2", `,"taskId":"`+string(task.ID)+`"`)).wantRPCError(-32004)
}

func TestSendBlocksByDefaultAndLongResultsStreamInChunks(t *testing.T) {
	w := newWorld(t)
	peer, worker, result := w.Peer(w.endpoint), w.agent(), "x"+strings.Repeat("é<", 1<<20)
	replies := make(chan Reply, 1)
	go func() { replies <- peer.Call("SendMessage", Message("m", onCI)) }()
	claim := worker.Call("claim_next", `"wait_seconds":25`)
	stream := peer.Stream("SendStreamingMessage", Message("m", onCI))
	Contains(t, Receive(t, "the task", stream.Events), claim.Todo.ID, "TASK_STATE_WORKING")
	worker.Call("complete", claim.Lease(`"result":"`+result+`"`))
	Equal(t, "the whole result came", Receive(t, "the reply", replies).SentTask().Artifacts[0].Parts[0].Text() == result, true)

	var joined string
	for i, event := range worker.WaitEnd(stream) {
		if update, ok := decode[struct{ Result a2a.StreamResponse }](t, []byte(event)).Result.Event.(*a2a.TaskArtifactUpdateEvent); ok {
			joined += update.Artifact.Parts[0].Text()
			Equal(t, "it appends, and is the last", []bool{update.Append, update.LastChunk}, []bool{i > 0, len(joined) == len(result)})
		}
	}
	Equal(t, "the chunks are the result", joined == result, true)
	Contains(t, strings.Join(worker.WaitEnd(peer.Stream("SendStreamingMessage", Message("m", onCI))), ""), `"lastChunk":true`, "TASK_STATE_COMPLETED")
}

func TestMessagePicksItsQueueAndMakesOneTodo(t *testing.T) {
	w := newWorld(t)
	peer := w.Peer(w.endpoint)
	for params, why := range map[string]string{
		Message("m", ""): "metadata.queue: name the queue: one of github, ci",
		Message("m", `,"metadata":{"queue":"other"}`):         `no queue \"other\" here`,
		Message("m", `,"metadata":{"queue":7}`):               "metadata.queue: cannot be a JSON number",
		Message("m", onCI) + `,"metadata":{"queue":"github"}`: "different queues",
		Message(" ", onCI):                           "messageId",
		Message(strings.Repeat("m", 257), onCI):      "messageId",
		`"message":{"messageId":"m","parts":[]}`:     "parts",
		`"message":{"messageId":"m","parts":[null]}`: "parts",
		`"tenant":""`: "messageId",
	} {
		peer.Call("SendMessage", params).wantRPCError(-32602, why)
		peer.Call("SendStreamingMessage", params).wantRPCError(-32602, why)
	}
	Equal(t, "todos", w.todos(), 0)

	first := peer.Send("m", `,"metadata":{"queue":" CI "}`)
	Equal(t, "its queue", w.owner.Todo(string(first.ID)).Queue, "ci")
	Equal(t, "a repeat", peer.Send("m", onCI).ID, first.ID)
	Equal(t, "a repeat to another queue", peer.Send("m", `,"metadata":{"queue":"github"}`).ID, first.ID)
	Equal(t, "todos", w.todos(), 1)
	peer.Call("SendMessage", Message("n", "")+AtOnce+onCI).SentTask()
	w.Peer(w.owner.Vend("ci", "push")).Send("m", "")
	Equal(t, "todos, with another id and another endpoint", w.todos(), 3)
}

func TestCallerSeesOnlyItsOwnTasks(t *testing.T) {
	w := newWorld(t)
	own := w.Peer(w.owner.Vend("ci", "push"))
	task := own.Send("m", "")
	owners := a2a.Task{ID: a2a.TaskID(w.owner.Push("ci", "the owner's"))}
	for peer, hidden := range map[Peer]a2a.Task{w.Peer(w.endpoint): task, w.Peer(w.Other().Vend("ci", AllVerbs)): task, own: owners} {
		for _, method := range []string{"GetTask", "CancelTask", "SubscribeToTask"} {
			peer.Call(method, idOf(hidden)).wantRPCError(-32001)
		}
		peer.Call("SendMessage", Message("n", `,"taskId":"`+string(hidden.ID)+`"`)).wantRPCError(-32001)
		Lacks(t, peer.Call("ListTasks", "").Want(http.StatusOK, `"tasks":[`).Body, string(hidden.ID))
	}
	Equal(t, "its own", own.stateOf(task), a2a.TaskStateSubmitted)
	own.Call("ListTasks", "").Want(http.StatusOK, string(task.ID), `"totalSize":1`)
}

func TestListIsByLastChangeWithFiltersAndPages(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		peer := w.Peer(w.endpoint)
		var ids []a2a.TaskID
		for i := range 5 {
			ids = append(ids, peer.Send(fmt.Sprint(i), fmt.Sprintf(`%s,"contextId":"c%d"`, onCI, i%2)).ID)
		}
		time.Sleep(time.Second)
		w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(`"result":"the result"`))
		list := func(params string) (got []a2a.TaskID) {
			for token := ""; ; {
				page := Answer[a2a.ListTasksResponse](peer.Call("ListTasks", `"pageSize":2,"pageToken":"`+token+`"`+params))
				for _, task := range page.Tasks {
					got = append(got, task.ID)
				}
				if token = page.NextPageToken; token == "" {
					Equal(t, "the total", page.TotalSize, len(got))
					return got
				}
			}
		}
		Equal(t, "all", list(""), []a2a.TaskID{ids[0], ids[4], ids[3], ids[2], ids[1]})
		Equal(t, "one context", list(`,"contextId":"c1"`), []a2a.TaskID{ids[3], ids[1]})
		Equal(t, "one state", list(`,"status":"TASK_STATE_COMPLETED"`), ids[:1])
		Equal(t, "a state that none can have", list(`,"status":"TASK_STATE_REJECTED"`), nil)
		Equal(t, "the latest", list(`,"statusTimestampAfter":`+JSON(time.Now())), ids[:1])
		Lacks(t, peer.Call("ListTasks", "").Body, "artifacts")
		peer.Call("ListTasks", `"includeArtifacts":true`).Want(http.StatusOK, "the result")
		for _, bad := range []string{`"status":"working"`, `"pageSize":101`, `"pageSize":-1`, `"pageToken":"x"`} {
			peer.Call("ListTasks", bad).wantRPCError(-32602)
		}
	})
}

func TestCancelFailureAndDeletionEachEndATask(t *testing.T) {
	w := newWorld(t)
	peer, worker := w.Peer(w.endpoint), w.agent()
	ends := func(id string, end func(a2a.Task)) string {
		task := peer.Send(id, onCI)
		stream := peer.Stream("SubscribeToTask", idOf(task))
		Receive(t, "the task", stream.Events)
		end(task)
		events := worker.WaitEnd(stream)
		return events[len(events)-1]
	}
	Contains(t, ends("pending", func(task a2a.Task) {
		peer.Call("CancelTask", idOf(task)).Want(http.StatusOK, "TASK_STATE_CANCELED")
		Equal(t, "nothing is ready", worker.Call("claim_next", "").Empty, true)
		Equal(t, "the todo", w.owner.stateOf(string(task.ID)), queue.Canceled)
	}), "TASK_STATE_CANCELED")
	Contains(t, ends("claimed", func(task a2a.Task) {
		claim := worker.Call("claim_next", "")
		peer.Call("CancelTask", idOf(task)).Want(http.StatusOK, "TASK_STATE_CANCELED")
		Contains(t, worker.Try("complete", claim.Lease("")).Error, "conflict: ", "canceled")
	}), "TASK_STATE_CANCELED")
	Contains(t, ends("deleted", func(task a2a.Task) { w.owner.API(http.MethodDelete, "/todos/"+string(task.ID), "") }), "TASK_STATE_CANCELED")
	failure := ends("failing", func(task a2a.Task) {
		for attempt := 1; attempt <= queue.MaxAttempts; attempt++ {
			w.owner.API(http.MethodPost, "/todos/"+string(task.ID)+"/retry", "")
			worker.Call("fail", worker.Call("claim_next", "").Lease(`"result":"private error output"`))
		}
		Lacks(t, peer.Call("GetTask", idOf(task)).Body, "private")
	})
	Contains(t, failure, "TASK_STATE_FAILED", "5 attempts")
	Lacks(t, failure, "private")
	w.owner.API(http.MethodGet, "/queues/ci", "").Want(http.StatusOK, `"pending":0,"waiting":0,"claimed":0,"done":0,"failed":1,"canceled":2`)
}

func TestWaitingTaskAsksForAuthorization(t *testing.T) {
	w, worker := newNeedyWorld(t)
	peer := w.Peer(w.owner.Vend("ci", "push"))
	reply := peer.Call("SendMessage", Message("m", "")) // it blocks only until it is interrupted
	task := reply.Want(http.StatusOK, `"openwop":{"interrupt":{"kind":"credential"`).SentTask()
	Equal(t, "its state", task.Status.State, a2a.TaskStateAuthRequired)
	Contains(t, task.Status.Message.Parts[0].Text(), "fake (read)", w.owner.Todo(string(task.ID)).Credential.ConnectURL)
	peer.Call("ListTasks", `"status":"TASK_STATE_AUTH_REQUIRED"`).Want(http.StatusOK, `"totalSize":1`)

	answer := func(part string) Reply {
		return peer.Call("SendMessage", `"message":{"messageId":"a","taskId":"`+string(task.ID)+`","parts":[`+part+`]}`)
	}
	answer(`{"data":{"outcome":"authorized"}}`).wantRPCError(-32602, "fake is not connected")
	for _, part := range []string{`{"data":{"outcome":"declined","token":"x"}}`, `{"text":"declined"}`, `{"data":{"outcome":"declined"}},{"text":"x"}`} {
		answer(part).wantRPCError(-32602, "exactly")
	}
	answer(`{"data":{"outcome":"declined"}}`).Want(http.StatusOK, "TASK_STATE_FAILED", "connector_auth_declined")
	answer(`{"data":{"outcome":"declined"}}`).wantRPCError(-32004)
	peer.Call("ListTasks", "").Want(http.StatusOK, "connector_auth_declined")
	peer.Call("CancelTask", idOf(peer.Send("to cancel", ""))).Want(http.StatusOK, "TASK_STATE_CANCELED")

	stream := peer.Stream("SendStreamingMessage", Message("n", ""))
	Contains(t, Receive(t, "the task", stream.Events), "TASK_STATE_AUTH_REQUIRED")
	w.owner.connectTo("fake")
	resumed := Receive(t, "its release", stream.Events)
	Contains(t, resumed, "TASK_STATE_SUBMITTED")
	Lacks(t, resumed, "interrupt")
	worker.Call("complete", worker.Call("claim_next", "").Lease(""))
	Contains(t, strings.Join(worker.WaitEnd(stream), ""), "TASK_STATE_WORKING", "TASK_STATE_COMPLETED")
}

func TestPurposesReachTheWorkerUnchanged(t *testing.T) {
	w := newWorld(t)
	peer := w.Peer(w.owner.Vend("ci", "push"))
	label := func(list string) string { return `,"metadata":{"openwop":{"permittedPurposes":` + list + `}}` }
	for _, params := range []string{
		Message("m", label(`[]`)), Message("m", "") + label(`[]`), Message("m", label(`["a"]`)) + label(`[]`),
		Message("m", label(`[],"permittedpurposes":null`)),
		Message("m", label(`"a"`)), Message("m", label(`[1]`)), Message("m", label(`[""]`)), Message("m", `,"metadata":{"openwop":[]}`),
	} {
		peer.Call("SendMessage", params+AtOnce).wantRPCError(-32602)
	}
	Lacks(t, w.stored(), "review the change")

	for i, params := range []string{Message("m", label(`["Zeta"," a b ","Zeta"]`)), Message("n", "") + label(`["Zeta"," a b ","Zeta"]`)} {
		peer.Call("SendMessage", params+AtOnce).SentTask()
		Equal(t, fmt.Sprint("label ", i), w.agent().Call("claim_next", "").Todo.PermittedPurposes, []string{"Zeta", " a b ", "Zeta"})
	}
	peer.Send("unlabelled", "")
	Lacks(t, w.agent().Post("claim_next", "").Body, "permittedPurposes")
	w.owner.API(http.MethodGet, "/capabilities", "").Want(http.StatusOK, `"purposePropagation":{"supported":true,"propagatesOnward":true}`)

	peer.Send("for a command", label(`["billing"]`))
	key := filepath.Join(t.TempDir(), "key")
	Check(t, os.WriteFile(key, []byte(w.endpoint.Key), 0o600))
	Equal(t, "the worker's exit", Run(t, "", "work", "--endpoint-url", w.endpoint.URL, "--key-file", key, "--once", "--", "cut", "-d}", "-f5-").Code, 0)
	peer.Call("ListTasks", `"includeArtifacts":true,"pageSize":1`).Want(http.StatusOK, `permittedPurposes\":[\"billing\"]`)
}

func TestLabelledContentGoesNowhereWithoutItsLabel(t *testing.T) {
	w := newWorld(t)
	bell := w.agent().Listen("ci")
	id := string(w.Peer(w.owner.Vend("ci", "push")).Send("m", `,"metadata":{"openwop":{"permittedPurposes":["code-review"]}}`).ID)
	ring := Receive(t, "the ring", bell.Events)
	Contains(t, ring, id)
	Lacks(t, ring, w.owner.Todo(id).Title)
	for _, tool := range []string{"get_todo", "get_payload"} {
		Contains(t, w.agent().Post(tool, `"id":"`+id+`"`).Body, `"permittedPurposes":["code-review"]`)
	}
}

func TestAnswerToATaskThatNoLongerWaitsAdvisesNoSecondTask(t *testing.T) {
	w := newWorld(t)
	peer := w.Peer(w.endpoint)
	answer := Message("late", `,"taskId":"`+string(peer.Send("m", onCI).ID)+`"`)
	Lacks(t, peer.Call("SendMessage", answer).Want(http.StatusOK, "use SubscribeToTask").Body, "start another")
	w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(""))
	peer.Call("SendMessage", answer).Want(http.StatusOK, "start another")
}
