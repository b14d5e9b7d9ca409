// Package bench measures the real binary on loopback, with its defaults and only the rate limits
// lifted. Run it with make bench.
package bench

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"switchboard/internal/e2e"
	"switchboard/internal/secret"
	"switchboard/web/api"
)

func TestMain(m *testing.M) {
	code := m.Run()
	e2e.CleanUp()
	os.Exit(code)
}

// rig is a fresh server with one endpoint.
type rig struct {
	*e2e.Server
	b        *testing.B
	owner    *e2e.Person
	endpoint api.Endpoint
}

func (r rig) connect() (*e2e.Client, e2e.Tokens) {
	c := r.Register()
	return c, c.Connect(r.owner, r.endpoint.URL)
}

func (r rig) agent(era e2e.Era) *e2e.Agent {
	_, tokens := r.connect()
	agent := r.Agent(r.endpoint.URL, tokens.Access).In(era)
	if era == e2e.Older {
		agent.Initialize()
	}
	return agent
}

// repeat sends one request over and over.
func (r rig) repeat(request *http.Request, status int, want string) step {
	sent := wire(r.b, request)
	return func(c conn) (int, error) {
		_, err := c.exchange(sent, status, want)
		return 1, err
	}
}

func (r rig) refresh() step {
	client, tokens := r.connect()
	form := e2e.Form("grant_type", "refresh_token", "client_id", client.ID, "refresh_token", tokens.Refresh)
	request := wire(r.b, r.Request(http.MethodPost, "/oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded"))
	slot := slotOf(request, tokens.Refresh)
	return func(c conn) (int, error) {
		body, err := c.exchange(request, http.StatusOK, `"refresh_token":"sbr_`)
		if err == nil {
			copy(slot, field(body, "refresh_token"))
		}
		return 1, err
	}
}

func (r rig) register() step {
	const body = `{"client_name":"bench","token_endpoint_auth_method":"none","redirect_uris":["https://app.example/cb"]}`
	return r.repeat(r.Request(http.MethodPost, "/oauth/register", body, "Content-Type", "application/json"), http.StatusCreated, `"client_id":"`)
}

func getTodo(era e2e.Era) func(rig) step {
	return func(r rig) step {
		agent := r.agent(era)
		id := agent.Call("push_todo", `"title":"review the change","payload":{"repo":"example/app","number":7}`).ID
		return r.repeat(agent.CallRequest("get_todo", `"id":"`+id+`"`), http.StatusOK, `"repo":"example/app"`)
	}
}

// work pushes before it claims, so there is always a todo to claim.
func (r rig) work() step {
	agent := r.agent(e2e.Older)
	id, token := strings.Repeat("I", 26), strings.Repeat("T", 30)
	push, claim := wire(r.b, agent.CallRequest("push_todo", `"title":"t","payload":"p"`)), wire(r.b, agent.CallRequest("claim_next", ""))
	complete := wire(r.b, agent.CallRequest("complete", `"id":"`+id+`","lease_token":"`+token+`","result":"ok"`))
	idSlot, tokenSlot := slotOf(complete, id), slotOf(complete, token)
	return func(c conn) (int, error) {
		if _, err := c.exchange(push, http.StatusOK, `"state":"pending"`); err != nil {
			return 0, err
		}
		claimed, err := c.exchange(claim, http.StatusOK, `"state":"claimed"`)
		if err != nil {
			return 0, err
		}
		copy(idSlot, field(claimed, "id"))
		copy(tokenSlot, field(claimed, "lease_token"))
		_, err = c.exchange(complete, http.StatusOK, `"state":"done"`)
		return 3, err
	}
}

func (r rig) apiPush() step {
	return r.repeat(r.api(http.MethodPost, "/queues/ci/todos", `{"title":"t","payload":{"n":1}}`), http.StatusCreated, `"state":"pending"`)
}

// webhook sends what is about the size of GitHub's payload for an issue, each time under a new id.
func (r rig) webhook() step {
	hook, id := r.owner.Webhook("ci", "github", ""), strings.Repeat("D", 26)
	body := `{"action":"opened","issue":{"number":7,"title":"t","labels":[` + strings.Repeat(`{"url":"https://example.com/l/1"},`, 240) + `{}]}}`
	deliver := wire(r.b, r.Request(http.MethodPost, hook.URL, body,
		"X-GitHub-Event", "issues", "X-GitHub-Delivery", id, "X-Hub-Signature-256", e2e.HubSignature(hook.Secret, body)))
	slot := slotOf(deliver, id)
	return func(c conn) (int, error) {
		copy(slot, secret.Random(len(id)))
		_, err := c.exchange(deliver, http.StatusAccepted, `"outcome":"added"`)
		return 1, err
	}
}

func (r rig) a2aSend() step {
	id := strings.Repeat("M", 26)
	send := wire(r.b, r.Peer(r.endpoint).Request("SendMessage", e2e.Message(id, "")+e2e.AtOnce))
	slot := slotOf(send, id)
	return func(c conn) (int, error) {
		copy(slot, secret.Random(len(id)))
		_, err := c.exchange(send, http.StatusOK, "TASK_STATE_SUBMITTED")
		return 1, err
	}
}

func (r rig) api(method, path, body string) *http.Request {
	return r.Request(method, "/api/v1"+path, body, "Authorization", e2e.Bearer(r.owner.APIKey), "Content-Type", "application/json")
}

func (r rig) apiVendRevoke() step {
	vend := wire(r.b, r.api(http.MethodPost, "/endpoints", `{"name":"bot","queues":["ci"],"verbs":["claim"],"ttl":"20m"}`))
	revoke := wire(r.b, r.api(http.MethodDelete, "/endpoints/bot-SSSSSSSS", ""))
	slot := slotOf(revoke, "bot-SSSSSSSS")
	return func(c conn) (int, error) {
		vended, err := c.exchange(vend, http.StatusCreated, `"key":"sbk_`)
		if err != nil {
			return 0, err
		}
		copy(slot, field(vended, "slug"))
		_, err = c.exchange(revoke, http.StatusNoContent, "")
		return 2, err
	}
}

// apiList reads full pages, of a queue to which each worker first adds its share.
func (r rig) apiList() step {
	for range 50 {
		r.owner.Push("ci", "review the change")
	}
	return r.repeat(r.api(http.MethodGet, "/todos?queue=ci&limit=25", ""), http.StatusOK, `"next_cursor":"`)
}

func BenchmarkServer(b *testing.B) {
	for _, w := range []struct {
		name    string
		newStep func(rig) step
	}{
		{"refresh", rig.refresh},
		{"register", rig.register},
		{"get_todo_older", getTodo(e2e.Older)},
		{"get_todo_2026-07-28", getTodo(e2e.Modern)},
		{"push_claim_complete", rig.work},
		{"api_push", rig.apiPush},
		{"api_vend_revoke", rig.apiVendRevoke},
		{"api_list_25", rig.apiList},
		{"webhook_8KiB", rig.webhook},
		{"a2a_send", rig.a2aSend},
		{"echo_direct", rig.direct},
		{"echo_relayed", rig.relayed},
	} {
		b.Run(w.name, func(b *testing.B) {
			r := rig{Server: e2e.StartBinary(b, "--limit-calls", "0", "--limit-anonymous", "0"), b: b}
			r.owner = r.Admin()
			r.addBare()
			addr := r.Addr
			if w.name == "echo_direct" {
				addr = bare().Listener.Addr().String()
			}
			r.endpoint = r.owner.Vend("ci", e2e.AllVerbs)
			b.ReportMetric(drive(b, addr, func() step { return w.newStep(r) }), "calls/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}
