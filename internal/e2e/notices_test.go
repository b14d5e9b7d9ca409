package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"switchboard/internal/queue"
	"switchboard/internal/upstream"
)

type posted struct {
	header http.Header
	body   string
}

// receiver answers each notice with its status. At 0 it does not answer at all.
type receiver struct {
	*httptest.Server
	posts  chan posted
	status atomic.Int32
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{posts: make(chan posted, 100)}
	r.status.Store(http.StatusOK)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		status := r.status.Load()
		if r.posts <- (posted{req.Header, string(body)}); status == 0 {
			<-req.Context().Done()
			return
		}
		w.WriteHeader(int(status))
	}))
	t.Cleanup(r.Close)
	return r
}

func (w world) reuseToken() {
	client, tokens := w.connect()
	client.Refresh(tokens.Refresh).Tokens()
	client.Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
}

func TestEachEventThatNeedsAPersonIsPostedAndSigned(t *testing.T) {
	r := newReceiver(t)
	w := withProvider(newRelayWorld(t, Modern, "--notify-url", r.URL))
	verifier := Must(standardwebhooks.NewWebhook(strings.TrimSpace(w.RunAdmin("", "notify-secret").Stdout)))(t)
	expect := func(kind string, words ...string) {
		t.Helper()
		p := Receive(t, kind, r.posts)
		Check(t, verifier.Verify([]byte(p.body), p.header))
		notice := decode[struct{ Text, Type, Person string }](t, []byte(p.body))
		Equal(t, "the notice", []string{notice.Type, notice.Person}, []string{kind, w.owner.Email})
		Contains(t, notice.Text, words...)
		Lacks(t, p.body, "private", "upsecret", "sbr_", "sba_", "sbk_")
	}

	brief := w.owner.VendFor("1h", "ci", "read")
	Equal(t, "the time of the warning", w.Count(`SELECT (expires_at - warn_at) / 60000 FROM endpoints`), 6)
	Must(w.DB().Exec(`UPDATE endpoints SET warn_at = 1`))(t)
	expect("endpoint.expiring", "about to expire", brief.Slug)

	queues := world{w.Server, w.owner, w.owner.Vend("ci", AllVerbs)}
	queues.reuseToken()
	expect("grant.refresh_reused", "A token was reused", queues.endpoint.Slug)

	id := queues.agent().Call("push_todo", `"title":"private title","payload":"private payload"`).ID
	for attempt := range queue.MaxAttempts {
		if attempt > 0 {
			w.owner.API(http.MethodPost, "/todos/"+id+"/retry", "").Want(http.StatusOK)
		}
		queues.agent().Call("fail", queues.agent().Call("claim_next", "").Lease(`"result":"private result"`))
	}
	expect("todo.failed", id+" on ci")

	agent := w.connected("fake_echo", "fake_write")
	w.fake.mcp.RemoveTools("write")
	agent.Call("fake_echo", "")
	expect("upstream.tool_withheld", "fake_write is withheld")
	w.provider.kill("upsecret")
	agent.Try("fake_echo", "")
	expect("connector.auth_expired", "fake: its refresh was refused")
	Eventually(t, "an empty outbox", func() bool { return w.Count(`SELECT COUNT(*) FROM notices`) == 0 })
	Equal(t, "further notices", len(r.posts), 0)
}

func TestNoticeDelaysNothingAndIsRetriedAcrossARestart(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	w := populate(StartBinary(t))
	w.reuseToken()
	Equal(t, "notices with no URL", w.Count(`SELECT COUNT(*) FROM notices`), 0)

	flags := []string{"--notify-url", r.URL + "/hook-secret"}
	w.Restart(flags...)
	r.status.Store(0)
	w.reuseToken()
	hung := Receive(t, "the first attempt", r.posts)
	w.agent().Call("push_todo", `"queue":"ci","title":"while the receiver hangs"`)

	r.status.Store(http.StatusInternalServerError)
	w.Restart(flags...)
	Receive(t, "the attempt after the restart", r.posts)
	r.status.Store(http.StatusOK)
	retried := Receive(t, "the retry", r.posts)
	Equal(t, "the same notice", []string{retried.header.Get("Webhook-Id"), retried.body}, []string{hung.header.Get("Webhook-Id"), hung.body})
	Contains(t, w.Output.String(), "the notify URL answered HTTP 500")
	Lacks(t, w.Output.String(), "hook-secret")
}

func TestDeadSharedCredentialIsNoticed(t *testing.T) {
	r := newReceiver(t)
	w := newWorld(t, "--notify-url", r.URL)
	admin, refusing := w.Admin(), newReceiver(t)
	refusing.status.Store(http.StatusUnauthorized)
	admin.PutUpstream("docs", upstream.Spec{URL: refusing.URL, Headers: map[string]string{"Authorization": "Bearer old"}}).Want(http.StatusOK)
	admin.API(http.MethodGet, "/upstreams/docs/tools", "").Want(http.StatusServiceUnavailable, "an admin must configure it")
	Contains(t, Receive(t, "the notice", r.posts).body, "connector.auth_expired", "docs refuses its shared credential")
}

func TestMistypedNotifyURLIsNotPrinted(t *testing.T) {
	for _, typed := range []string{"hooks.example.com/services/hook-secret", `"https://hooks.example.com/services/hook-secret"`} {
		refusal := Run(t, "", "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--notify-url", typed).Stderr
		Contains(t, refusal, "--notify-url", "hooks.example.com", "is not an http or https URL")
		Lacks(t, refusal, "hook-secret")
	}
}
