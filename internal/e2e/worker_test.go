//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"switchboard/internal/queue"
	"switchboard/web/api"
)

// workerRun is switchboard work, on a shell script that starts in a folder of its own.
type workerRun struct {
	*exec.Cmd
	t    testing.TB
	said *Transcript
	code chan int
}

func (w world) work(script string, flags ...string) workerRun {
	r := workerRun{t: w.T, said: &Transcript{}, code: make(chan int, 1)}
	r.Cmd = exec.Command(Binary(w.T), append(append([]string{"work"}, flags...), "--", "sh", "-c", script)...)
	r.Env = append(os.Environ(), "SWITCHBOARD_ENDPOINT_URL="+w.endpoint.URL, "SWITCHBOARD_ENDPOINT_KEY="+w.endpoint.Key,
		"SWITCHBOARD_TOKEN="+w.owner.APIKey, "COPY=Bearer "+w.endpoint.Key, "OWN=kept")
	r.Dir, r.Stderr, r.WaitDelay = w.T.TempDir(), r.said, time.Second
	Check(w.T, r.Start())
	go func() {
		defer close(r.code)
		_ = r.Wait() // its state says how it ended
		r.code <- r.ProcessState.ExitCode()
	}()
	w.T.Cleanup(func() {
		_ = r.Process.Signal(os.Interrupt) // it may have exited
		<-r.code
	})
	return r
}

func (r workerRun) says(text string) {
	r.t.Helper()
	Eventually(r.t, "the worker to say "+text, func() bool { return strings.Contains(r.said.String(), text) })
}

func (r workerRun) exits(code int, texts ...string) {
	r.t.Helper()
	Equal(r.t, "the exit code after "+r.said.String(), Receive(r.t, "the worker's exit", r.code), code)
	Contains(r.t, r.said.String(), texts...)
}

// sleeper is a script that runs until it is stopped, and has a child.
const sleeper = `sleep 600 & echo $! > child; echo started >&2; wait`

func (r workerRun) leavesNoChild() {
	r.t.Helper()
	pid := strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(r.Dir, "child")))(r.t)))
	Eventually(r.t, "the child's end", func() bool {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat") // where nothing reaps an orphan, it stays as a zombie
		return syscall.Kill(Must(strconv.Atoi(pid))(r.t), 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}

func (p *Person) queue(name string) api.Queue {
	return Decode[api.Queue](p.API(http.MethodGet, "/queues/"+name, "").Want(http.StatusOK))
}

func TestBrowserShowsADeliveryBecomeATodoThatAWorkerDoes(t *testing.T) {
	b, w := newTab(t), populate(Start(t))
	b.open(w.URL + "/ui/webhooks?queue=ci")
	b.signIn(w.owner.Email)
	b.see("no webhooks yet")
	b.click(".split .button.primary")
	b.see("shown only this once")
	hook := api.Webhook{URL: b.eval(`document.querySelector(".endpoint pre").textContent`), Secret: b.eval(`document.querySelector(".once pre").textContent`)}
	b.open(w.URL + "/ui/queues/ci")
	b.see("0 listening")
	b.eval(`window.loadedOnce = true`)

	id := w.github(hook, "issues", "1", issueOpened).made()
	b.see("issues.opened example/app#7: Login fails on Safari")
	b.see("pending 1")
	b.eval(`document.querySelector("#todos td a").focus({focusVisible: true})`)
	worker := w.work(`grep -o 'Login fails on [A-Za-z]*' | head -1; until [ -e go ]; do sleep 0.05; done`)
	b.see("claimed 1")
	b.see("by " + w.endpoint.Slug)
	Check(t, os.WriteFile(filepath.Join(worker.Dir, "go"), nil, 0o600))
	b.see("done 1")
	b.see("1 listening")
	Contains(t, b.eval("document.activeElement.href"), id)
	w.Stop()
	b.see("this page has stopped updating")
	w.Restart()
	Equal(t, "the page was never loaded again", b.eval("window.loadedOnce"), "true")
	Equal(t, "the result", string(w.owner.Todo(id).Result), `"Login fails on Safari\n"`)
}

func TestFourWorkersDrainAThousandTodosThroughAKillAndARestart(t *testing.T) {
	t.Parallel()
	w := populate(StartBinary(t))
	const todos = 1000
	for i := range todos {
		w.owner.Push("ci", strconv.Itoa(i))
	}
	for _, statement := range []string{
		`CREATE TABLE completions (id TEXT)`,
		w.either(`CREATE TRIGGER completed AFTER UPDATE ON todos WHEN new.state = 'done' BEGIN INSERT INTO completions VALUES (new.id); END`,
			`CREATE FUNCTION completed() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO completions VALUES (new.id); RETURN new; END';
			CREATE TRIGGER completed AFTER UPDATE ON todos FOR EACH ROW WHEN (new.state = 'done') EXECUTE FUNCTION completed()`),
	} {
		Must(w.DB().Exec(statement))(t)
	}
	doomed := w.work(`echo holding >&2; while kill -0 $PPID; do sleep 0.1; done`, "--lease", "2s")
	doomed.says("holding")
	var workers []workerRun
	for range 3 {
		workers = append(workers, w.work(`sleep 0.01; cat`, "--lease", "10s", "--concurrency", "2"))
	}
	reach := func(done int) {
		Eventually(t, strconv.Itoa(done)+" to be done", func() bool {
			time.Sleep(20 * time.Millisecond)
			return w.owner.queue("ci").Done >= done
		})
	}
	reach(100)
	Check(t, doomed.Process.Kill())
	reach(200)
	w.Stop()
	for _, worker := range workers {
		worker.says("no answer from the server")
	}
	w.Restart()
	for done := 300; done <= todos; done += 100 {
		reach(done)
	}
	Equal(t, "completions, and todos completed", []int{w.Count(`SELECT COUNT(*) FROM completions`), w.Count(`SELECT COUNT(DISTINCT id) FROM completions`)}, []int{todos, todos})
	Equal(t, "results that are their own todo's", w.Count(`SELECT COUNT(*) FROM contents WHERE part = 'result' AND `+
		w.either(`CAST(body AS TEXT)`, `convert_from(body, 'UTF8')::json`)+` ->> 'id' = todo_id`), todos)
	Equal(t, "the killed worker's was tried again", w.Count(`SELECT attempts FROM todos WHERE title = '0'`) >= 2, true)
}

func TestWorkerGivesTheWholeTodoOnStandardInputAndNoCredential(t *testing.T) {
	w := newWorld(t)
	for _, payload := range []string{`null`, `{"a":"$(touch x) é"}`, JSON(strings.Repeat("é\n", 40_000)), `["` + strings.Repeat("é", 40_000) + `"]`} {
		id := Decode[api.Todo](w.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"t\u001b[2J","payload":`+payload+`}`)).ID
		worker := w.work(`cat; env > env; echo $# >> env`, "--once")
		worker.exits(0, id+` "t\x1b[2J": done`)
		Equal(t, "the payload", string(decode[struct{ Payload json.RawMessage }](t, w.owner.Todo(id).Result).Payload), payload)
		env := string(Must(os.ReadFile(filepath.Join(worker.Dir, "env")))(t))
		Contains(t, env, "OWN=kept", "\n0\n")
		Lacks(t, env, "sbk_", "sbp_")
	}
}

func TestWorkerKeepsAnyOutputAndSaysWhyACommandFailed(t *testing.T) {
	w := newWorld(t)
	id := w.owner.Push("ci", "large")
	w.work(`printf '\377'; head -c 5000000 /dev/zero | tr '\0' x`, "--once").exits(0)
	result := decode[string](t, w.owner.Todo(id).Result)
	Equal(t, "the result", []any{len(result), result[:3], strings.HasSuffix(result, "the output had 5000001 bytes]")}, []any{queue.MaxContent, "?xx", true})

	id = w.owner.Push("ci", "more values than a request may have")
	w.work(`printf '['; yes 0, | head -n 1100000 | tr -d '\n'; printf '0]'`, "--once").exits(0)
	Equal(t, "bytes kept as text", len(decode[string](t, w.owner.Todo(id).Result)), 2_200_003)

	id = w.owner.Push("ci", "failing")
	w.work(`echo noise; echo out of disk >&2; exit 3`, "--once").exits(1, "failed: exit status 3")
	Equal(t, "the result", string(w.owner.Todo(id).Result), `"exit status 3\nout of disk"`)

	id = w.owner.Push("ci", "slow")
	w.work(`sleep 6`, "--once", "--lease", "5s").exits(0)
	Equal(t, "attempts at one that outlasts a lease", w.owner.Todo(id).Attempts, 1)
}

func TestWorkerSlowsDownInAnOutage(t *testing.T) {
	w := newWorld(t)
	for range 50 {
		w.owner.Push("ci", "work")
	}
	worker := w.work(`printf '\033[2J' >&2; exit 1`, "--concurrency", "8")
	worker.says("4 failures in a row, so the next todo waits 4s")
	Equal(t, "no more were spent than ran at first, and one after each pause", w.Count(`SELECT SUM(attempts) FROM todos`) <= 8+5, true)
	w.owner.Revoke(w.endpoint)
	worker.exits(3, `\x1b[2J`)
}

func TestWorkerStopsItsCommand(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, flags ...string) (world, workerRun, string) {
		w := newWorld(t)
		id := w.owner.Push("ci", "work")
		worker := w.work(sleeper, flags...)
		worker.says("started")
		return w, worker, id
	}
	t.Run("on interrupt", func(t *testing.T) {
		w, worker, id := start(t)
		Check(t, worker.Process.Signal(os.Interrupt))
		worker.exits(0, "released")
		worker.leavesNoChild()
		Equal(t, "the todo", []any{w.owner.Todo(id).State, w.owner.Todo(id).Attempts}, []any{queue.Pending, 0})
	})
	t.Run("on hang-up, with time for a wrapper's child to clean up", func(t *testing.T) {
		w := newWorld(t)
		w.owner.Push("ci", "work")
		worker := w.work(`sh -c 'trap "sleep 0.3; touch cleaned; exit" TERM; touch ready; while :; do sleep 0.1; done' >/dev/null 2>&1; true`)
		has := func(name string) bool { return len(Must(filepath.Glob(filepath.Join(worker.Dir, name)))(t)) > 0 }
		Eventually(t, "the child's start", func() bool { return has("ready") })
		Check(t, worker.Process.Signal(map[bool]os.Signal{false: syscall.SIGHUP, true: syscall.SIGTERM}[signal.Ignored(syscall.SIGHUP)]))
		worker.exits(0, "released")
		Equal(t, "it cleaned up", has("cleaned"), true)
	})
	t.Run("on revoke", func(t *testing.T) {
		w, worker, _ := start(t)
		w.owner.Revoke(w.endpoint)
		worker.exits(3, "revoked")
		worker.leavesNoChild()
	})
	t.Run("when its todo is deleted", func(t *testing.T) {
		w, worker, id := start(t)
		w.owner.API(http.MethodDelete, "/todos/"+id, "").Want(http.StatusNoContent)
		worker.says("lease is lost")
		worker.leavesNoChild()
		Eventually(t, "the worker to hear a test ring", func() bool {
			return strings.Contains(w.owner.API(http.MethodPost, "/queues/ci/ring", "").Body, "waiting call")
		})
	})
	t.Run("when the server is away for all of a lease", func(t *testing.T) {
		w, worker, _ := start(t, "--lease", "2s", "--once")
		w.Stop()
		worker.exits(1, "before it lapsed")
		worker.leavesNoChild()
	})
}

func TestWorkerRefusesAMistakeBeforeItClaims(t *testing.T) {
	w := newWorld(t)
	id, narrow := w.owner.Push("ci", "work"), w.owner.Vend("ci", "claim")
	w.work("true", "--url", narrow.URL, "--key-file", writeFile(t, "\ufeff "+narrow.Key+"\r\n")).exits(3, "--verb claim,complete")
	w.work("true", "--url", narrow.URL).exits(3, "another endpoint's")
	w.work("true", "--url", w.URL).exits(2, "/mcp/")
	w.work("true", "--url", "http://example.com/mcp/x").exits(2, "plain http")
	w.work("true", "--key", w.owner.APIKey).exits(2, "sbk_")
	w.work("true", "--queue", "other").exits(4, "no queue")
	Contains(t, Run(t, "", "work", "--url", w.endpoint.URL, "--key", w.endpoint.Key, "--", "./no-such-script").Stderr, "cannot be run")
	Equal(t, "who has claimed it", w.owner.Todo(id).WorkedBy, "")
}
