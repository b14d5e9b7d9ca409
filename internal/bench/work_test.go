package bench

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"switchboard/internal/e2e"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

// rig is a server with an admin, an endpoint of theirs, and the bare server as the upstreams bare and local.
type rig struct {
	*e2e.Server
	b        *testing.B
	flags    []string
	owner    *e2e.Person
	endpoint api.Endpoint
}

func newRig(b *testing.B, databaseURL, bare string) rig {
	file := filepath.Join(b.TempDir(), "upstreams.json")
	e2e.Check(b, os.WriteFile(file, []byte(`{"mcpServers":`+e2e.JSON(map[string]upstream.Spec{
		"bare":  {URL: "http://" + bare, Headers: map[string]string{"Authorization": "Bearer shared-token-1"}},
		"local": {Command: e2e.Must(os.Executable())(b), Args: []string{bareArgument, "stdio"}},
	})+`}`), 0o600))
	r := rig{b: b, flags: []string{"--limit-calls", "0", "--limit-anonymous", "0", "--upstreams", file}}
	r.Server = e2e.StartBinaryOn(b, databaseURL, r.flags...)
	r.owner = r.Admin()
	r.endpoint = r.owner.Vend("ci", e2e.AllVerbs)
	return r
}

func (r rig) load(newStep func(rig) step) load {
	return load{r.Addr, usualWorkers, func() step { return newStep(r) }}
}

func (r rig) agent(era e2e.Era) *e2e.Agent {
	agent := r.Agent(r.endpoint.URL, r.Register().Connect(r.owner, r.endpoint.URL).Access).In(era)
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

// unique stands in a request for an id that is new each time.
var unique = strings.Repeat("U", 26)

func (r rig) repeatAnew(request *http.Request, status int, want string) step {
	sent := wire(r.b, request)
	slot := slotOf(sent, unique)
	return func(c conn) (int, error) {
		copy(slot, secret.NewID())
		_, err := c.exchange(sent, status, want)
		return 1, err
	}
}

func (r rig) form(url string, fields ...string) []byte {
	return wire(r.b, r.Request(http.MethodPost, url, e2e.Form(fields...).Encode(), "Content-Type", "application/x-www-form-urlencoded"))
}

// refreshAt follows a chain of refresh tokens. One that was not rotated would fail the check.
func (r rig) refreshAt(url, clientID, token string) step {
	request := r.form(url, "grant_type", "refresh_token", "client_id", clientID, "refresh_token", token)
	slot := slotOf(request, token)
	return func(c conn) (int, error) {
		body, err := c.exchange(request, http.StatusOK, `"refresh_token":"`)
		if err != nil {
			return 0, err
		} else if next := field(body, "refresh_token"); !bytes.Equal(next, slot) {
			copy(slot, next)
			return 1, nil
		}
		return 0, errors.New("the refresh token was not rotated")
	}
}

func (r rig) refresh() step {
	client := r.Register()
	return r.refreshAt("/oauth/token", client.ID, client.Connect(r.owner, r.endpoint.URL).Refresh)
}

func (r rig) registerAt(url string) step {
	const body = `{"client_name":"bench","token_endpoint_auth_method":"none","redirect_uris":["https://app.example/cb"]}`
	return r.repeat(r.Request(http.MethodPost, url, body, "Content-Type", "application/json"), http.StatusCreated, `"client_id":"`)
}

func (r rig) register() step { return r.registerAt("/oauth/register") }

func getTodo(era e2e.Era) func(rig) step { return getTodoWith(era, `"repo":"example/app","number":7`) }

// getTodoWith reads a todo whose payload has the fields.
func getTodoWith(era e2e.Era, fields string) func(rig) step {
	return func(r rig) step {
		agent := r.agent(era)
		id := agent.Call("push_todo", `"title":"review the change","payload":{`+fields+`}`).ID
		return r.repeat(agent.CallRequest("get_todo", `"id":"`+id+`"`), http.StatusOK, fields)
	}
}

// mixed gives the workers each kind of work in turn.
func mixed(kinds ...func(rig) step) func(rig) step {
	turn := 0
	return func(r rig) step {
		turn++
		return kinds[turn%len(kinds)](r)
	}
}

// claimAndComplete needs a todo to be ready.
func (r rig) claimAndComplete(agent *e2e.Agent) step {
	id, token := strings.Repeat("I", 26), strings.Repeat("T", 30)
	claim := wire(r.b, agent.CallRequest("claim_next", ""))
	complete := wire(r.b, agent.CallRequest("complete", `"id":"`+id+`","lease_token":"`+token+`","result":"ok"`))
	idSlot, tokenSlot := slotOf(complete, id), slotOf(complete, token)
	return func(c conn) (int, error) {
		claimed, err := c.exchange(claim, http.StatusOK, `"state":"claimed"`)
		if err != nil {
			return 0, err
		}
		copy(idSlot, field(claimed, "id"))
		copy(tokenSlot, field(claimed, "lease_token"))
		_, err = c.exchange(complete, http.StatusOK, `"state":"done"`)
		return 2, err
	}
}

// drain works on a backlog, to which it first adds more than a worker can do in a run.
func (r rig) drain() step {
	r.addBacklog(100 + int(runLength.Milliseconds()))
	return r.claimAndComplete(r.agent(e2e.Older))
}

// work pushes each todo that it then does.
func (r rig) work() step {
	agent := r.agent(e2e.Older)
	push, finish := r.repeat(agent.CallRequest("push_todo", `"title":"t","payload":"p"`), http.StatusOK, `"state":"pending"`), r.claimAndComplete(agent)
	return func(c conn) (int, error) {
		if _, err := push(c); err != nil {
			return 0, err
		}
		calls, err := finish(c)
		return 1 + calls, err
	}
}

// relayed gives each worker an endpoint of its own, as each agent would have.
func relayed(tool, args, want string) func(rig) step {
	return func(r rig) step {
		e := r.owner.VendTools(tool)
		return r.repeat(r.Agent(e.URL, e.Key).In(e2e.Modern).CallRequest(tool, args), http.StatusOK, want)
	}
}

func (r rig) api(method, path, body string) *http.Request {
	return r.Request(method, "/api/v1"+path, body, "Authorization", e2e.Bearer(r.owner.APIKey), "Content-Type", "application/json")
}

func (r rig) apiPush() step {
	return r.repeat(r.api(http.MethodPost, "/queues/ci/todos", `{"title":"t","payload":{"n":1}}`), http.StatusCreated, `"state":"pending"`)
}

func (r rig) a2aSend() step {
	return r.repeatAnew(r.Peer(r.endpoint).Request("SendMessage", e2e.Message(unique, "")+e2e.AtOnce), http.StatusOK, "TASK_STATE_SUBMITTED")
}

func webhook(size int) func(rig) step {
	return func(r rig) step {
		const label = `{"url":"https://example.com/l/1"},`
		hook := r.owner.Webhook("hook-"+secret.Random(8), "github", "")
		body := `{"action":"opened","issue":{"number":7,"title":"t","labels":[` + strings.Repeat(label, size/len(label)) + `{}]}}`
		return r.repeatAnew(r.Request(http.MethodPost, hook.URL, body, "X-GitHub-Event", "issues", "X-GitHub-Delivery", unique,
			"X-Hub-Signature-256", e2e.HubSignature(hook.Secret, body)), http.StatusAccepted, `"outcome":"added"`)
	}
}

func (r rig) vendAndRevoke() step {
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
