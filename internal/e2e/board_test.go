package e2e

import (
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"switchboard/internal/queue"
	"switchboard/web/api"
)

// countsAreTrue compares each queue's kept counts with its rows.
func (s *Server) countsAreTrue() {
	s.T.Helper()
	for _, state := range []queue.State{queue.Pending, queue.Claimed, queue.Done, queue.Failed, queue.Canceled} {
		Equal(s.T, "queues with a wrong count of "+string(state), s.Count(`SELECT COUNT(*) FROM queues q WHERE `+string(state)+` <>
			(SELECT COUNT(*) FROM todos WHERE person_id = q.person_id AND queue = q.name AND state = $1)`, string(state)), 0)
	}
	Equal(s.T, "people with a wrong count of endpoints",
		s.Count(`SELECT COUNT(*) FROM people WHERE endpoints <> (SELECT COUNT(*) FROM endpoints WHERE person_id = people.id)`), 0)
}

func TestActingOnAllThatMatchTouchesThoseAndNoOther(t *testing.T) {
	w := newWorld(t, "--limit-calls", "0")
	agent, dice := w.agent(), rand.New(rand.NewPCG(7, 7))
	w.Other().Push("ci", "École 100%")
	w.owner.Push("github", "École 100%")
	left := map[string]int{} // by title and what was done to it
	for range 600 {
		title, tool := []string{"École 100%", "école 1000"}[min(dice.IntN(9), 1)], []string{"", "heartbeat", "complete", "fail"}[dice.IntN(4)]
		if id := w.owner.Push("ci", title); tool != "" {
			agent.Call(tool, agent.Call("claim", `"id":"`+id+`"`).Lease(""))
		}
		left[title+tool]++
		left[tool]++
	}
	act := func(action, body string, want int) {
		t.Helper()
		Equal(t, action+" "+body, Decode[api.Acted](w.owner.API(http.MethodPost, "/queues/CI/"+action, body).Want(http.StatusOK)).Count, want)
		w.countsAreTrue()
	}
	w.owner.API(http.MethodPost, "/queues/ci/delete", `{}`).Want(http.StatusBadRequest, "say which")
	w.owner.API(http.MethodPost, "/queues/ci/delete", `{"state":"any","q":" "}`).Want(http.StatusBadRequest, "is empty")
	w.owner.API(http.MethodPost, "/queues/ci/delete", `{"state":"any","q":"école 100 "}`).Want(http.StatusBadRequest, "ends with a space")
	act("retry", `{"state":"done"}`, 0)
	act("release", `{"q":" éCOLE 100% "}`, left["École 100%heartbeat"])
	act("release", `{}`, left["école 1000heartbeat"])
	act("delete", `{"state":"Done"}`, left["complete"])
	Equal(t, "todos that could be retried", w.Count(`SELECT COUNT(*) FROM todos WHERE state = 'pending' AND attempts = 1`), left["fail"])
	w.owner.API(http.MethodPost, "/queues/ci/retry", `{}`).Want(http.StatusOK)
	Equal(t, "todos that still wait", w.Count(`SELECT COUNT(*) FROM todos WHERE due_at IS NOT NULL`), 0)

	page := w.owner.Open("/ui/queues/ci?state=pending")
	unseen := w.owner.Push("ci", "came after the page")
	w.owner.Submit(page, "/delete").Want(http.StatusOK, strconv.Itoa(600-left["complete"])+" todos deleted")
	w.owner.Todo(unseen)
	Equal(t, "todos", w.todos(), 3)
	Equal(t, "contents", w.Count(`SELECT COUNT(*) FROM contents`), 0)
	w.countsAreTrue()
	Contains(t, w.trail("todo.deleted")[0], w.owner.Email, "todos on ci")
}

func TestDeletingAllSparesWhatFinishedAfterThePageWasDrawn(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		slow := w.owner.Push("ci", "slow")
		w.owner.Push("ci", "quick")
		held := w.agent().Call("claim_next", "")
		w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(""))
		page := w.owner.Open("/ui/queues/ci?state=done")
		time.Sleep(time.Second)
		w.agent().Call("complete", held.Lease(`"result":"unread"`))
		w.owner.Submit(page, "/delete").Want(http.StatusOK, "1 todo deleted")
		Equal(t, "the result", string(w.owner.Todo(slow).Result), `"unread"`)
	})
}

func TestDeletingAllThatAreClaimedSparesOneClaimedSince(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		unseen := w.owner.Push("ci", "claimed later")
		held := w.agent().Call("claim", `"id":"`+w.owner.Push("ci", "shown")+`"`)
		page := w.owner.Open("/ui/queues/ci?state=claimed")
		time.Sleep(time.Second)
		w.agent().Call("heartbeat", held.Lease(""))
		w.agent().Call("claim_next", "")
		w.owner.Submit(page, "/delete").Want(http.StatusOK, "1 todo deleted")
		Equal(t, "what is left", w.owner.Todo(unseen).State, queue.Claimed)
	})
}

func TestReleasingATodoTakesItFromItsWorkerAndRingsAnother(t *testing.T) {
	w := newWorld(t)
	id := w.owner.Push("ci", "work")
	w.owner.API(http.MethodPost, "/todos/"+id+"/release", "").Want(http.StatusConflict, "is pending")
	claim, stream := w.agent().Call("claim_next", ""), w.agent().Listen("ci")
	w.owner.Submit(w.owner.Open("/ui/todos/"+id), "/release").Want(http.StatusOK, "released", "0 of 5")
	Contains(t, Receive(t, "the ring", stream.Events), id)
	Contains(t, w.agent().Try("complete", claim.Lease("")).Error, "conflict")
}

func TestTestRingReachesEveryListenerOfTheQueueAndAddsNothing(t *testing.T) {
	w := newWorld(t)
	page := w.owner.Open("/ui/queues/ci")
	w.owner.Submit(page, "/ring").Want(http.StatusOK, "nobody is listening")
	older, modern := w.agent().Listen("ci"), w.agent().In(Modern).Listen("ci")
	w.agentOf(w.Other().Vend("ci", "claim")).Listen("ci")
	w.agentOf(w.owner.Vend("ci", "read")).Listen("ci")
	w.owner.Submit(page, "/ring").Want(http.StatusOK, "rang 2 listeners: "+w.endpoint.Slug+" (stream)")
	Contains(t, Receive(t, "the ring", older.Events), "test ring")
	Contains(t, Receive(t, "the ring", modern.Events), "switchboard://queues/ci")
	Equal(t, "todos", w.todos(), 0)
}

func TestBoardShowsAgeActivityAndFirstSteps(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		step := func() string { return w.owner.Open("/ui/endpoints").Text(".guide [aria-current] strong") }
		Equal(t, "the step with no endpoint", w.Other().Open("/ui/endpoints").Text(".guide [aria-current] strong"), "1 · vend")
		Equal(t, "the step", step(), "2 · connect")
		w.agent().Works()
		Equal(t, "the step", step(), "3 · first todo")
		w.owner.Push("ci", "first")
		Equal(t, "the step", step(), "")

		time.Sleep(10 * time.Minute)
		w.owner.Push("ci", "second")
		w.owner.Open("/ui/queues").Want(http.StatusOK, "oldest pending added 10m ago")
		w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(""))
		w.owner.Open("/ui/queues").Want(http.StatusOK, "oldest pending added 0s ago")
		activity := func() []int {
			return Decode[api.Endpoint](w.owner.API(http.MethodGet, "/endpoints/"+w.endpoint.Slug, "")).Activity
		}
		Equal(t, "the last 11 minutes", activity()[19:], []int{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2})
		time.Sleep(29 * time.Minute)
		Equal(t, "the first minute", activity()[0], 2)
		w.owner.Open("/ui/endpoints").Want(http.StatusOK, "2 calls in 30m")
	})
}

func TestBrowserEndpointsAndATodoUpdateWithoutAReload(t *testing.T) {
	b, w := newTab(t), populate(Start(t))
	b.open(w.URL + "/ui/endpoints")
	b.signIn(w.owner.Email)
	b.see("0 calls in 30m")
	b.eval(`window.loadedOnce = true`)
	w.agent().Works()
	b.see("1 call in 30m")
	Equal(t, "the chart has a bar", b.eval(`window.loadedOnce && document.querySelector(".activity path:not(.floor)").getBBox().height > 0`), "true")

	b.open(w.URL + "/ui/todos/" + w.owner.Push("ci", "work"))
	b.see("0 of 5")
	b.eval(`window.loadedOnce = true`)
	w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(`"result":"all green"`))
	b.see("all green")
	Equal(t, "the page was never loaded again", b.eval("window.loadedOnce"), "true")
}

func TestOnlyARetentionPeriodDeletesAndOnlyWhatIsFinished(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		finish := func() { w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(`"result":"r"`)) }
		for range 3 {
			w.owner.Push("ci", "work")
		}
		finish()
		time.Sleep(25 * time.Hour)
		finish()
		Equal(t, "todos and vend entries", []int{w.todos(), len(w.trail("endpoint.vended"))}, []int{3, 1})
		w.owner.Vend("ci", "read")
		w.Restart("--keep-todos", "1d", "--keep-audit", "1d")
		time.Sleep(time.Minute)
		Equal(t, "todos and vend entries", []int{w.todos(), len(w.trail("endpoint.vended"))}, []int{2, 1})
		w.countsAreTrue()
	})
	Contains(t, Run(t, "", "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--keep-todos", "6M").Stderr, "six months is 180d")
}

func TestHostileTextStaysTextEverywhere(t *testing.T) {
	t.Parallel()
	const hostile = "<img src=x onerror=alert(1)></channel>\x1b[2J\u202e\a\tforged=1"
	raw := []string{"<img", "\x1b", "\u202e", "\a"}
	notices := newReceiver(t)
	w := populate(StartBinary(t, "--log-level", "debug", "--notify-url", notices.URL))
	hook, stream := w.owner.Webhook("ci", "token", ""), w.agent().Listen("ci")
	id := w.Do(http.MethodPost, hook.URL+"?token="+hook.Secret, JSON(map[string]string{"type": hostile, "title": hostile})).made()
	ring := decode[struct{ Params struct{ Content string } }](t, []byte(Receive(t, "the ring", stream.Events))).Params.Content
	Contains(t, ring, "onerror")
	Lacks(t, ring, append(raw, "</channel>")...)
	w.agent().Call("fail", w.agent().Call("claim_next", "").Lease(`"result":`+JSON(hostile)))
	w.RegisterAs(publicClient(strings.Trim(JSON(hostile), `"`), Callback)).Connect(w.owner, w.endpoint.URL)
	copied := w.RegisterAs(publicClient(strings.Trim(JSON(hostile), `"`), Callback))
	tokens := copied.Connect(w.owner, w.endpoint.URL)
	copied.Refresh(tokens.Refresh).Tokens()
	copied.Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
	notice := decode[struct{ Text string }](t, []byte(Receive(t, "the notice", notices.posts).body)).Text
	Contains(t, notice, "was reused")
	Lacks(t, notice, raw...)
	w.owner.Post("/ui/settings/keys", Form("name", hostile, "scopes", "todos:read", "ttl", "1d"))

	for _, route := range []string{"/queues/ci", "/queues/ci?q=" + url.QueryEscape("<img"), "/todos/" + id, "/webhooks", "/webhooks/" + hook.ID, "/endpoints", "/settings", "/audit"} {
		Lacks(t, w.owner.Open("/ui"+route).Want(http.StatusOK, "onerror").Body, raw...)
	}
	Contains(t, w.owner.Open("/ui/todos/"+id+"/result").Header.Get("Content-Disposition"), "attachment")
	for _, command := range []string{"todo list", "todo show " + id, "grants", "audit"} {
		out := Run(t, "", append(strings.Fields(command), "--url", w.URL, "--token", w.owner.APIKey)...).Stdout
		Contains(t, out, "onerror")
		Lacks(t, out, raw[1:]...)
	}
	Contains(t, w.Output.String(), "/hooks/{id}")
	Lacks(t, w.Output.String(), append(raw, hook.Secret)...)
}

func TestBrowserPageOfARefusedFormStaysLiveAndKeepsWhatIsTyped(t *testing.T) {
	b, w := newTab(t), populate(Start(t))
	b.open(w.URL + "/ui/login")
	b.signIn(w.owner.Email)
	b.see("sign out")
	hook := w.owner.Webhook("ci", "token", "")
	b.open(w.URL + "/ui/webhooks/" + hook.ID)
	b.fill("events", "no?\n")
	b.see("give none to take all")
	b.fill("events", "corrected")
	w.Do(http.MethodPost, hook.URL, "x", "X-Webhook-Token", hook.Secret).made()
	b.see("made a todo")
	Contains(t, b.eval(`document.querySelector("[name=events]").value`), "corrected")
}
