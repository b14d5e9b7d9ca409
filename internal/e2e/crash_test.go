package e2e

import (
	"encoding/json"
	"flag"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"switchboard/internal/e2e/programs"
	"switchboard/web/api"
)

var crashes = flag.Int("crashes", 10, "how often the crash test kills the server")

// A refresh whose answer was lost has spent its token, so the client must be one that may try again.
var loadFlags = []string{"--limit-calls", "0", "--limit-anonymous", "0", "--refresh-grace-clients", "*"}

// ledger is what the server has acknowledged.
type ledger struct {
	pushed, done, access []string
	live, revoked        []api.Endpoint
	surrendered          []string // access tokens
}

// load works the server in every way at once, and writes down each answer.
type load struct {
	world
	client  *Client
	chains  []string // refresh tokens
	stopped atomic.Bool

	mu    sync.Mutex
	acked ledger
}

func newLoad(w world) *load {
	l := &load{world: w, client: w.Register()}
	for range 2 {
		l.chains = append(l.chains, l.client.Connect(w.owner, w.endpoint.URL).Refresh)
	}
	return l
}

// try reports whether the whole answer came. One that does come must be a success.
func try[T any](l *load, r *http.Request) (answer T, acked bool) {
	resp, err := l.HTTP.Do(r)
	if err != nil {
		return answer, false
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && (resp.StatusCode >= 300 || (len(body) > 0 && json.Unmarshal(body, &answer) != nil)) {
		l.T.Errorf("%s: %d %.300s", r.URL.Path, resp.StatusCode, body)
	}
	return answer, err == nil && resp.StatusCode < 300
}

func (l *load) note(write func(*ledger)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	write(&l.acked)
}

func (l *load) api(method, path, body string) *http.Request {
	return l.Request(method, "/api/v1"+path, body, "Authorization", Bearer(l.owner.APIKey), "Content-Type", "application/json")
}

func (l *load) oauth(path string, fields ...string) *http.Request {
	return l.Request(http.MethodPost, path, Form(append(fields, "client_id", l.client.ID)...).Encode(), formHeaders...)
}

func (l *load) pushAndWork() {
	type called struct {
		Result struct{ StructuredContent Result }
	}
	if todo, ok := try[api.Todo](l, l.api(http.MethodPost, "/queues/ci/todos", `{"title":"work","payload":"`+strings.Repeat("p", 5000)+`"}`)); ok {
		l.note(func(a *ledger) { a.pushed = append(a.pushed, todo.ID) })
	}
	if claim, ok := try[called](l, l.agent().CallRequest("claim_next", "")); ok && !claim.Result.StructuredContent.Empty {
		if done, ok := try[called](l, l.agent().CallRequest("complete", claim.Result.StructuredContent.Lease(""))); ok {
			l.note(func(a *ledger) { a.done = append(a.done, done.Result.StructuredContent.Todo.ID) })
		}
	}
}

func (l *load) refresh(chain int) {
	if tokens, ok := try[Tokens](l, l.oauth("/oauth/token", "grant_type", "refresh_token", "refresh_token", l.chains[chain])); ok {
		l.chains[chain] = tokens.Refresh
		l.note(func(a *ledger) { a.access = append(a.access, tokens.Access) })
	}
}

func (l *load) vendAndRevoke() {
	const body = `{"name":"bot","queues":["ci"],"verbs":["read"]}`
	if e, ok := try[api.Endpoint](l, l.api(http.MethodPost, "/endpoints", body)); ok {
		l.note(func(a *ledger) { a.live = append(a.live, e) })
	}
	if e, ok := try[api.Endpoint](l, l.api(http.MethodPost, "/endpoints", body)); ok {
		if _, ok := try[struct{}](l, l.api(http.MethodDelete, "/endpoints/"+e.Slug, "")); ok {
			l.note(func(a *ledger) { a.revoked = append(a.revoked, e) })
		}
	}
}

// during runs the load for as long as the event takes.
func (l *load) during(event func()) {
	var workers sync.WaitGroup
	doomed := l.client.Connect(l.owner, l.endpoint.URL)
	workers.Go(func() {
		if _, ok := try[struct{}](l, l.oauth("/oauth/revoke", "token", doomed.Refresh)); ok {
			l.note(func(a *ledger) { a.surrendered = append(a.surrendered, doomed.Access) })
		}
	})
	l.stopped.Store(false)
	for _, step := range []func(){l.pushAndWork, l.pushAndWork, l.vendAndRevoke, func() { l.refresh(0) }, func() { l.refresh(1) }} {
		workers.Go(func() {
			for !l.stopped.Load() {
				step()
			}
		})
	}
	defer workers.Wait()
	defer l.stopped.Store(true)
	event()
}

// take returns what was acknowledged since it was last called.
func (l *load) take() (taken ledger) {
	l.note(func(a *ledger) { taken, *a = *a, ledger{} })
	return taken
}

func (l *load) awaitEachKind() {
	Eventually(l.T, "work of each kind", func() (all bool) {
		l.note(func(a *ledger) { all = min(len(a.done), len(a.access), len(a.revoked), len(a.surrendered)) > 0 })
		return all
	})
}

func (w world) honours(a ledger) {
	w.T.Helper()
	for _, id := range a.pushed {
		Equal(w.T, "a payload's size", w.owner.Todo(id).PayloadBytes, 5000)
	}
	for _, id := range a.done {
		Equal(w.T, "a completed todo", w.owner.stateOf(id), "done")
	}
	for _, token := range a.access {
		w.as(token).Send("ping", "", "").Want(http.StatusOK)
	}
	for _, token := range a.surrendered {
		w.as(token).IsRefused()
	}
	for _, e := range a.live {
		w.agentOf(e).Send("ping", "", "").Want(http.StatusOK)
	}
	for _, e := range a.revoked {
		w.agentOf(e).IsRefused()
	}
}

func (s *Server) isIntact() {
	s.T.Helper()
	if s.Database == "" {
		Equal(s.T, "the integrity check", s.column(`PRAGMA integrity_check`), []string{"ok"})
		Equal(s.T, "rows that refer to none", s.Count(`SELECT COUNT(*) FROM pragma_foreign_key_check`), 0)
	}
	s.countsAreTrue()
}

func TestKillLosesNothingThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	l, dice := newLoad(populate(StartBinary(t, loadFlags...))), rand.New(rand.NewPCG(9, 9))
	var rounds []ledger
	for round := range *crashes {
		l.during(func() {
			if round == 0 {
				l.awaitEachKind()
			}
			time.Sleep(time.Duration(dice.IntN(150_000)) * time.Microsecond)
			l.Kill()
		})
		l.Restart(loadFlags...)
		rounds = append(rounds, l.take())
		l.honours(rounds[round])
	}
	for _, acked := range rounds {
		l.honours(acked)
	}
	l.isIntact()
	t.Log(*crashes, "kills;", l.todos(), "todos;", l.Count(`SELECT COUNT(*) FROM tokens`), "tokens;", len(l.trail("endpoint.revoked")), "revocations")
}

func TestBackupUnderLoadRestores(t *testing.T) {
	t.Parallel()
	l, file := newLoad(populate(StartBinary(t, loadFlags...))), filepath.Join(t.TempDir(), "backup.db")
	var before ledger
	l.during(func() {
		l.awaitEachKind()
		before = l.take()
		Equal(t, "the exit code", l.RunAdmin("", "backup", file).Code, 0)
	})
	Contains(t, l.RunAdmin("", "backup", file).Stderr, "replaces no file")
	Equal(t, "its mode", Must(os.Stat(file))(t).Mode().Perm(), 0o600)
	key := SecretKey
	if l.Database == "" {
		key = string(Must(os.ReadFile(filepath.Join(l.Dir, "master.key")))(t))
	}
	Lacks(t, string(Must(os.ReadFile(file))(t)), strings.TrimSpace(key))
	l.Stop()

	onPostgres := l.Database != ""
	l.Dir, l.Database = t.TempDir(), ""
	Check(t, os.Rename(file, filepath.Join(l.Dir, "switchboard.db")))
	Check(t, os.WriteFile(filepath.Join(l.Dir, "master.key"), []byte(key), 0o600))
	if onPostgres {
		url := programs.SharedCluster(t).Database(t, "")
		Contains(t, l.RunAdmin("", "copy-to", url).Stderr, "copied")
		l.Database = url
	}
	l.Restart(loadFlags...)
	l.honours(before)
	l.isIntact()
	l.owner.Open("/ui/endpoints").Want(http.StatusOK, l.owner.Email)
}
