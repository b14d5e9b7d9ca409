package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"switchboard/internal/app"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

// pathObjects says, by the segment before it, which of a person's objects a route's parameter names.
var pathObjects = map[string]string{
	"endpoints": "slug", "mcp": "slug", "a2a": "slug", "grants": "grant", "queues": "queue", "todos": "id", "credentials": "credential", "sessions": "session",
	"upstreams": "upstream", "templates": "template", "static": "queue", "webhooks": "webhook", "hooks": "webhook",
}

var routeParameter = regexp.MustCompile(`([a-z0-9-]+)/\{[a-z]+\}`)

// TestNoRouteShowsOrChangesAnotherPersonsObjects takes its list from the route table, so that it
// covers a new page, and fails until it knows what that page's parameters name.
func TestNoRouteShowsOrChangesAnotherPersonsObjects(t *testing.T) {
	w := newRelayWorld(t, Modern, "--limit-anonymous", "0")
	other := w.Other()
	w.admin.PutUpstream("theirs", upstream.Spec{URL: w.fake.spec().URL + "?private-host", Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	w.admin.setPolicy("theirs", "", `{"people":["other@example.com"]}`).Want(http.StatusOK)
	w.admin.API(http.MethodPost, "/templates", `{"name":"theirs","queues":["private-scope"],"verbs":["read"],"people":["other@example.com"]}`).Want(http.StatusCreated)
	other.pressConnect("theirs", "token", "private-token").Want(http.StatusOK)
	theirs := w.objectsOf(other, "theirs")
	theirs["credential"] = other.APIKey[4:30]
	other.API(http.MethodPost, "/queues/theirs/todos", `{"title":"private-title","payload":"private-payload"}`).Want(http.StatusCreated)
	theirs["id"] = Decode[api.Page[api.Todo]](other.API(http.MethodGet, "/todos?limit=1", "")).Items[0].ID
	e := Decode[api.Endpoint](other.API(http.MethodGet, "/endpoints/"+theirs["slug"], ""))
	worker := w.Agent(e.URL, theirs["key"])
	worker.Call("fail", worker.Call("claim", `"id":"`+theirs["id"]+`"`).Lease(`"result":"private-result"`))

	// Their work is theirs alone. An admin may see and end the rest.
	work := []string{"private-title", "private-payload", "private-result", "private-token", theirs["key"]}
	snapshot := func(paths ...string) (all string) {
		for _, path := range paths {
			all += other.API(http.MethodGet, path, "").Want(http.StatusOK).Body
		}
		return all
	}
	form := Form("email", other.Email, "to", w.owner.Email, "person", other.Email, "endpoint", theirs["slug"], "q", "", "name", "theirs", "template", "edit",
		"upstreams", "theirs", "people", "*", "queues", "x", "verbs", "read", "ttl", "1h", "title", "x", "token", "intruder-token", "decision", "approve",
		"newest", theirs["id"], "seen_at", "2100-01-01T00:00:00Z", "events", "x")
	walk := func(p *Person, hidden []string, spared func(path string) bool) {
		own, walked := w.agentOf(p.Vend("theirs", AllVerbs)), 0
		for _, pattern := range app.Patterns() {
			method, path, named := strings.Cut(pattern, " ")
			if !named {
				method, path = http.MethodGet, pattern
			}
			path = routeParameter.ReplaceAllStringFunc(strings.ReplaceAll(path, "{$}", ""), func(part string) string {
				collection, _, _ := strings.Cut(part, "/")
				if theirs[pathObjects[collection]] == "" {
					t.Fatalf("the test does not know what %s names", pattern)
				}
				return collection + "/" + theirs[pathObjects[collection]]
			})
			if path == "/ui/logout" || (method == http.MethodPost && spared(path)) {
				continue
			}
			walked++
			var replies []Reply
			if method == http.MethodPost {
				replies = []Reply{p.Post(path, form)}
			} else {
				replies = []Reply{p.Open(path), p.Open(path + "?" + form.Encode()), p.Open(path + "?person=" + other.Email)}
			}
			if strings.HasPrefix(path, "/mcp/") {
				for _, era := range Eras {
					Equal(t, "their stream", w.Agent(w.URL+path, own.Credential).In(era).TryListen("theirs").Status, http.StatusUnauthorized)
				}
			}
			for _, reply := range replies {
				if reply.Status >= http.StatusInternalServerError {
					t.Fatalf("%s gave %d", pattern, reply.Status)
				}
				Lacks(t, reply.Body, hidden...)
			}
		}
		Equal(t, "routes were walked", walked > 60, true)
		Equal(t, "their todos through a queue of the same name", own.Try("get_todo", `"id":"`+theirs["id"]+`"`).Error, "not_found: no such todo")
	}

	everything := []string{"/todos", "/queues", "/me/sessions", "/upstreams", "/templates", "/grants", "/webhooks", "/audit?kind=endpoint"}
	before := snapshot(everything...)
	walk(w.owner, append([]string{"private-", theirs["grant"] + "/", "Test Client"}, work...), func(string) bool { return false })
	Equal(t, "their objects after a member's tries", snapshot(everything...), before)
	worker.Works()

	before = snapshot("/todos", "/queues", "/webhooks", "/me/sessions")
	admins := regexp.MustCompile(`^/ui/(endpoints/[^/]+/revoke|grants/|templates|upstreams/theirs(/policy|/remove)?$)`)
	walk(w.admin, work, admins.MatchString)
	Equal(t, "their work after an admin's tries", snapshot("/todos", "/queues", "/webhooks", "/me/sessions"), before)
	worker.Works()

	// The control: the same pages do show these things to their owner.
	other.Open("/ui/todos/"+theirs["id"]).Want(http.StatusOK, work[:3]...)
	other.Open("/ui/templates").Want(http.StatusOK, "private-scope")
	Contains(t, other.Open("/ui/endpoints").Body, theirs["grant"]+"/", "Test Client")
}
