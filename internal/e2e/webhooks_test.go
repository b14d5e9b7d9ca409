package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"switchboard/internal/queue"
	"switchboard/web/api"
)

const issueOpened = `{"action":"opened","issue":{"number":7,"title":"Login fails on Safari"},"repository":{"full_name":"example/app"}}`

// github delivers as GitHub does. The headers come last, and so replace its own.
func (s *Server) github(hook api.Webhook, event, id, body string, headers ...string) Reply {
	s.T.Helper()
	return s.Do(http.MethodPost, hook.URL, body, append([]string{
		"Content-Type", "application/json", "X-GitHub-Event", event, "X-GitHub-Delivery", id, "X-Hub-Signature-256", HubSignature(hook.Secret, body),
	}, headers...)...)
}

func (r Reply) made() string {
	r.t.Helper()
	return Decode[struct {
		ID string `json:"todo_id"`
	}](r.Want(http.StatusAccepted, `"outcome":"added"`)).ID
}

func (s *Server) todos() int { return s.Count(`SELECT COUNT(*) FROM todos`) }

func TestWebhookTakesGitHubsPublishedExample(t *testing.T) {
	w := newWorld(t)
	hook := w.owner.Webhook("ci", " GitHub ", `"secret":"It's a Secret to Everybody"`)
	Equal(t, "a given secret in the answer", hook.Secret, "")
	const signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	w.Do(http.MethodPost, hook.URL, "Hello, World?", "X-Hub-Signature-256", signature).Want(http.StatusUnauthorized)
	todo := w.owner.Todo(w.Do(http.MethodPost, hook.URL, "Hello, World!", "X-Hub-Signature-256", signature).made())
	Equal(t, "the todo", []string{todo.Title, string(todo.Payload), todo.PushedBy}, []string{"delivery: Hello, World!", `"Hello, World!"`, "github webhook " + hook.ID})
	Lacks(t, w.stored(), "Secret to Everybody")
}

func TestWebhookTakesStandardWebhooksPublishedExample(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		hook := w.owner.Webhook("ci", "standard", `"secret":"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"`)
		deliver := func(prefix, body string) Reply {
			return w.Do(http.MethodPost, hook.URL, body, prefix+"-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", prefix+"-timestamp", "1614265330",
				prefix+"-signature", "v1,bm90IHRoaXMgb25l v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=")
		}
		const body = `{"test": 2432232314}`
		deliver("webhook", body).Want(http.StatusUnauthorized, "5 minutes")
		w.Stop() // its timers would tick through all the years
		time.Sleep(time.Until(time.Unix(1614265330, 0)))
		w.Restart()
		deliver("webhook", body+" ").Want(http.StatusUnauthorized, "does not match")
		deliver("other", body).Want(http.StatusUnauthorized, "webhook-id")
		id := deliver("webhook", body).made()
		deliver("svix", body).Want(http.StatusAccepted, "duplicate", id)
		time.Sleep(6 * time.Minute)
		deliver("webhook", body).Want(http.StatusUnauthorized, "5 minutes")
		Equal(t, "todos", w.todos(), 1)
	})
}

func TestStandardWebhookTakesWhatItsLibrarySignsWithOurSecret(t *testing.T) {
	w := newWorld(t)
	hook, now := w.owner.Webhook("ci", "standard", ""), time.Now()
	const body = `{"type":"invoice.paid"}`
	signature := Must(Must(standardwebhooks.NewWebhook(hook.Secret))(t).Sign("msg_1", now, []byte(body)))(t)
	deliver := func(id string) Reply {
		return w.Do(http.MethodPost, hook.URL, body, "webhook-id", id, "webhook-timestamp", strconv.FormatInt(now.Unix(), 10), "webhook-signature", signature)
	}
	deliver("msg_2").Want(http.StatusUnauthorized, "does not match")
	Equal(t, "the title", w.owner.Todo(deliver("msg_1").made()).Title, "invoice.paid")
}

func TestWebhookDeliveryRingsAndNeverMakesASecondTodo(t *testing.T) {
	w := newWorld(t)
	hook, agent := w.owner.Webhook("ci", "github", ""), w.agent()
	stream := agent.Listen("ci")
	w.github(hook, "ping", "0", `{"zen":"Keep it simple."}`).Want(http.StatusAccepted, `"ping"`)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() { w.github(hook, "issues", "1", issueOpened).Want(http.StatusAccepted) })
	}
	senders.Wait()
	Equal(t, "todos", w.todos(), 1)
	Contains(t, Receive(t, "the ring", stream.Events), "issues.opened example/app#7: Login fails on Safari")
	claim := agent.Call("claim_next", "")
	Equal(t, "the payload", string(claim.Todo.Payload), issueOpened)
	agent.Call("complete", claim.Lease(""))
	w.github(hook, "issues", "1", issueOpened).Want(http.StatusAccepted, "duplicate", claim.Todo.ID)
	w.owner.API(http.MethodDelete, "/todos/"+claim.Todo.ID, "").Want(http.StatusNoContent)
	w.github(hook, "issues", "1", issueOpened).Want(http.StatusAccepted, "duplicate")
	w.github(hook, "issues", "2", issueOpened).made() // the same thing happened again

	form := url.Values{"payload": {issueOpened}}.Encode()
	Equal(t, "GitHub's form", string(w.owner.Todo(w.github(hook, "issues", "3", form, formHeaders...).made()).Payload), issueOpened)
	gitea := func(id string) Reply {
		return w.github(hook, "issues", id, form, "X-Gitea-Delivery", id, "X-Hub-Signature-256", HubSignature(hook.Secret, issueOpened))
	}
	Equal(t, "Gitea's form", string(w.owner.Todo(gitea("4").made()).Payload), issueOpened)
	gitea("5").Want(http.StatusAccepted, "duplicate")
}

func TestWebhookRefusalStoresNothingAndTellsTheOwnerWhy(t *testing.T) {
	w := newWorld(t)
	hook := w.owner.Webhook("ci", "github", "")
	for signature, why := range map[string]string{"": "no X-Hub-Signature-256", "sha256=zz": "no X-Hub-Signature-256", HubSignature("other", issueOpened): "does not match"} {
		w.github(hook, "issues", "1", issueOpened, "X-Hub-Signature-256", signature).Want(http.StatusUnauthorized, why)
		w.owner.Open("/ui/webhooks/"+hook.ID).Want(http.StatusOK, why)
	}
	w.github(hook, "issues", "1", "\xff\xfe").Want(http.StatusBadRequest, "UTF-8")
	w.Do(http.MethodPost, "/hooks/"+strings.Repeat("0", 26), "").Want(http.StatusNotFound)
	w.Get(hook.URL).Want(http.StatusMethodNotAllowed)
	Lacks(t, w.stored(), "Login fails", hook.Secret)

	mend := w.breakWrites("INSERT", "todos")
	w.github(hook, "issues", "1", issueOpened).Want(http.StatusServiceUnavailable)
	mend()
	w.github(hook, "issues", "1", issueOpened).made() // no refusal used its id up
	w.owner.API(http.MethodGet, "/webhooks/"+hook.ID, "").Want(http.StatusOK, `"last_delivery":"issues.opened made a todo"`, `"last_refusal":"payload: is not UTF-8`)
}

func TestWebhookTokenComesInAnyOfItsPlaces(t *testing.T) {
	w := newWorld(t)
	hook := w.owner.Webhook("ci", "token", "")
	for _, c := range []struct{ url, header, value, body, title string }{
		{hook.URL, "Authorization", "bearer " + hook.Secret, `{"title":"disk is full"}`, "delivery: disk is full"},
		{hook.URL + "/?token=" + hook.Secret, "Authorization", "Bearer a-proxys", "backup failed\r\nat 3:00", "delivery: backup failed"},
		{strings.Replace(hook.URL, "//", "//me:"+hook.Secret+"@", 1), "", "", `{"type":"invoice.paid","data":{"name":"March"},"title":5}`, "invoice.paid: March"},
		{hook.URL, "X-Webhook-Token", hook.Secret, "", "delivery"},
		{hook.URL, "X-Gitlab-Token", hook.Secret, `{"object_kind":"merge_request","project":{"path_with_namespace":"a/b"},"object_attributes":{"iid":3,"action":"open","title":"Fix\u0000 it"}}`, "merge_request.open a/b#3: Fix it"},
		{hook.URL, "X-Webhook-Token", hook.Secret, `{"title":"Deploy failed","action":"x","data":{"name":"web-1"}}`, "delivery: Deploy failed"},
	} {
		Equal(t, "the title", w.owner.Todo(w.Do(http.MethodPost, c.url, c.body, c.header, c.value).made()).Title, c.title)
	}
	Equal(t, "the challenge", w.Do(http.MethodPost, hook.URL, "x").Want(http.StatusUnauthorized, "no token").Header.Get("WWW-Authenticate"), "Bearer")
	w.Do(http.MethodPost, hook.URL+"?token=wrong", "x").Want(http.StatusUnauthorized, "not this webhook's")
	id := w.Do(http.MethodPost, hook.URL+"?token="+hook.Secret, "x", "Idempotency-Key", "a").made()
	w.Do(http.MethodPost, hook.URL+"?token="+hook.Secret, "x", "Idempotency-Key", "a").Want(http.StatusAccepted, "duplicate", id)
	w.owner.Open("/ui/webhooks").Want(http.StatusOK, "weaker · not signed")
}

func TestWebhookFilterRotationAndHandOver(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		hook := w.owner.Webhook("ci", "github", `"events":[" Issues.Opened, pull_request.* "]`)
		for event, outcome := range map[string]string{"issues": "added", "pull_request": "added", "pull_request_review": "filtered", "issue": "filtered"} {
			w.github(hook, event, event, issueOpened).Want(http.StatusAccepted, outcome)
		}
		w.owner.Submit(w.owner.Open("/ui/webhooks/"+hook.ID), "/filter", "events", "issues:opened").Want(http.StatusBadRequest, "give none to take all")
		w.owner.Submit(w.owner.Open("/ui/webhooks/"+hook.ID), "/filter", "events", " All").Want(http.StatusOK, "saved")
		w.github(hook, "issue", "issue", issueOpened).made()

		rotate := func(body string) api.Webhook {
			return Decode[api.Webhook](w.owner.API(http.MethodPost, "/webhooks/"+hook.ID+"/rotate-secret", body).Want(http.StatusOK))
		}
		rotate(`{"overlap":"2h"}`) // and its secret is lost
		second := rotate(`{"overlap":"1h"}`)
		w.github(hook, "push", "a", "{}").made()
		w.github(second, "push", "b", "{}").made()
		time.Sleep(time.Hour)
		w.github(hook, "push", "c", "{}").Want(http.StatusUnauthorized)
		third := rotate("")
		w.github(second, "push", "c", "{}").Want(http.StatusUnauthorized)

		w.owner.Revoke(w.endpoint)
		admin, other := w.Admin(), w.Other()
		other.Push("ci", "their own")
		admin.change(w.owner.Email, `{"disabled":true}`).Want(http.StatusNoContent)
		w.github(third, "push", "d", "{}").made()
		admin.API(http.MethodPost, "/people/"+w.owner.Email+"/hand-over", `{"to":"`+other.Email+`"}`).Want(http.StatusOK)
		Equal(t, "the queue", other.Todo(w.github(third, "push", "e", "{}").made()).Queue, "ci-2")
		w.github(third, "push", "d", "{}").Want(http.StatusAccepted, "duplicate")
		page := other.Open("/ui/webhooks/"+hook.ID).Want(http.StatusOK, "could still send todos")
		Lacks(t, other.Submit(page, "/rotate-secret").Want(http.StatusOK, "sbw_").Body, "could still send")
		other.Submit(page, "/delete").Want(http.StatusOK, "no webhooks yet")
		w.github(third, "push", "f", "{}").Want(http.StatusNotFound)
		Equal(t, "todos", w.todos(), 8)
	})
}

func TestWebhookFilterTakesASpaceInAnEventForADot(t *testing.T) {
	w := newWorld(t)
	hook := w.owner.Webhook("ci", "token", `"events":["order.created"]`)
	for event, outcome := range map[string]string{"Order Created": "added", "Order Paid": "filtered"} {
		w.Do(http.MethodPost, hook.URL, `{"event":"`+event+`"}`, "X-Webhook-Token", hook.Secret).Want(http.StatusAccepted, outcome)
	}
}

func TestStalledUploadsHoldUpNoDelivery(t *testing.T) {
	w := newWorld(t)
	hook, body := w.owner.Webhook("ci", "github", ""), strings.Repeat("x", 200_000)
	for range 100 {
		conn := Must(net.Dial("tcp", w.Addr))(t)
		defer conn.Close()
		Must(fmt.Fprintf(conn, "POST /hooks/%s HTTP/1.1\r\nHost: x\r\nContent-Length: 300000\r\nX-Hub-Signature-256: %s\r\n\r\n%s", hook.ID, HubSignature("guess", ""), body))(t)
	}
	w.HTTP.Timeout = patience // they would be cut off only after a minute
	w.github(hook, "push", "1", body).made()
}

func TestWebhookMemoryIsBoundedUnderManyLargeDeliveries(t *testing.T) {
	t.Parallel()
	w := populate(StartBinary(t))
	hook := w.owner.Webhook("ci", "github", "")
	body := `{"text":"` + strings.Repeat("x", queue.MaxDelivery-11) + `"}`
	first := w.github(hook, "push", "first", body).made()
	w.github(hook, "push", "over", body+" ", "Expect", "100-continue").Want(http.StatusRequestEntityTooLarge, "25 MiB")

	const senders = 40 // a gigabyte in all
	var sending sync.WaitGroup
	right, wrong := HubSignature(hook.Secret, body), HubSignature("guess", "")
	for i := range senders {
		signature, want := wrong, http.StatusUnauthorized
		if i%10 == 0 {
			signature, want = right, http.StatusAccepted
		}
		sending.Go(func() {
			w.Do(http.MethodPost, hook.URL, body, "X-GitHub-Delivery", strconv.Itoa(i), "X-Hub-Signature-256", signature).Want(want)
		})
	}
	sending.Wait()
	Equal(t, "todos", w.todos(), 5)
	for range 16 {
		sending.Go(func() {
			resp, err := w.HTTP.Do(w.Request(http.MethodGet, "/api/v1/todos/"+first, "", "Authorization", Bearer(w.owner.APIKey)))
			Check(t, err)
			defer resp.Body.Close()
			Equal(t, "all of it came", Must(io.Copy(io.Discard, resp.Body))(t) > queue.MaxDelivery, true)
		})
	}
	sending.Wait()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.PID))
	if err != nil {
		t.Skip("this system does not say how much memory a process has had")
	}
	peak := Must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])))(t) >> 10
	t.Logf("the server's peak was %d MiB", peak)
	Equal(t, "its peak is under two thirds of what was sent", peak < senders*25*2/3, true)
}
