package interop

import (
	"net/http"
	"regexp"
	"testing"

	"switchboard/internal/e2e"
	"switchboard/internal/upstream"
)

func TestA2AClientWaitsForItsOwnerAcrossARestart(t *testing.T) {
	w := newWorld(t)
	// The upstream is never called: the worker below does not use it.
	w.Admin().PutUpstream("github", upstream.Spec{URL: "http://127.0.0.1:1/mcp", Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	w.owner.API(http.MethodPut, "/queues/ci", `{"needs":["github"]}`).Want(http.StatusOK)
	sender := w.owner.Vend("ci", "push")

	client := start(t, "a2a.mjs", sender.A2AURL, sender.Key)
	client.await("^skills ci$")
	asked := client.await(`^{"task":.*TASK_STATE_AUTH_REQUIRED`)
	e2e.Contains(t, asked, `"kind":"credential"`, `"provider":"github"`)
	w.Restart()
	client.await(`^{"task":.*TASK_STATE_AUTH_REQUIRED`)

	link := regexp.MustCompile(`"connectUrl":"([^"]+)"`).FindStringSubmatch(asked)[1]
	w.owner.Submit(w.owner.Open(link), "/connect", "token", "a-token").Want(http.StatusOK, "github is connected")
	client.await(`statusUpdate.*TASK_STATE_SUBMITTED`)
	worker := w.DialKey(e2e.Modern, w.endpoint.URL, w.endpoint.Key)
	claim := worker.Call("claim_next", "")
	e2e.Equal(t, "its label", claim.Todo.PermittedPurposes, []string{"code-review"})
	worker.Call("complete", claim.Lease(`"result":"three are open"`))

	client.await(`statusUpdate.*TASK_STATE_WORKING`)
	client.await(`artifactUpdate.*"text":"three are open"`)
	client.await(`statusUpdate.*TASK_STATE_COMPLETED`)
	client.await("^listed 1 three are open$")
	e2e.Check(t, client.finish())
}
