package bench

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"switchboard/internal/e2e"
	"switchboard/internal/queue"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

// In a path, a name in braces stands for one that the viewer has.
var (
	// filters are timed beside each GET of the OpenAPI document.
	filters = []string{
		"/todos?queue=ci", "/todos?state=failed", "/todos?queue=ci&state=pending", "/audit?kind=endpoint", "/audit?client=none",
		"/audit?endpoint={slug}", "/audit?endpoint={name}", "/audit?endpoint=none", "/audit?endpoint={name}&kind=grant",
		"/audit?endpoint={name}&kind=token&client=none", "/audit?kind=grant&person={email}",
	}
	pages = []string{
		"/endpoints", "/endpoints/{slug}", "/vend", "/vend/tools?name=bot&ttl=1h&upstreams=bare", "/vend/review?name=bot&ttl=1h&queues=ci&verbs=read&credential=key",
		"/queues", "/queues/ci", "/queues/ci?state=failed", "/todos/{id}", "/todos/{id}/payload", "/todos/{id}/result", "/webhooks", "/webhooks/{webhook}",
		"/templates", "/upstreams", "/upstreams/own/connect", "/audit", "/account", "/settings",
	}
	adminPages  = []string{"/clients", "/people", "/identities", "/upstreams/bare", "/add-upstream"}
	publicPages = []string{"/login", "/join?token={invitation}"}
	adminReads  = []string{"/people", "/invitations", "/templates/{template}/tools"}
	// Nothing matches these. 200 endpoints have had the first name, and 300 the second.
	searches = []string{"/endpoints?q=none", "/todos?queue=ci&q=none", "/audit?endpoint=many-none", "/audit?endpoint=more-none"}
)

// viewer is a rig as one person sees it.
type viewer struct {
	rig
	names *strings.Replacer
}

// viewers returns the admin, who has all that fill made, and a person who has one of each thing.
func (r rig) viewers() (admin, other viewer) {
	r.owner.PutUpstream("own", upstream.Spec{URL: "https://mcp.example.com/mcp", Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	for _, name := range []string{"bare", "own"} {
		r.owner.API(http.MethodPut, "/upstreams/"+name+"/policy", `{"people":["*"]}`).Want(http.StatusOK)
	}
	r.owner.API(http.MethodPost, "/templates", `{"name":"team","tools":["bare_echo"],"people":["*"]}`).Want(http.StatusCreated)
	link := e2e.Decode[api.Invitation](r.owner.API(http.MethodPost, "/invitations", `{"email":"new@example.com"}`).Want(http.StatusCreated)).URL
	invitation := e2e.Must(url.Parse(link))(r.b).Query().Get("token")
	admin = r.furnish("old", invitation)
	r.owner = r.Other()
	return admin, r.furnish("bot", invitation)
}

// furnish gives the rig's person one of each thing. Some endpoints of theirs have the name.
func (r rig) furnish(name, invitation string) viewer {
	ended := r.owner.Vend("ci", "read")
	r.owner.Revoke(ended)
	e := e2e.Decode[api.Endpoint](r.owner.API(http.MethodPost, "/endpoints",
		`{"name":"`+name+`","queues":["ci"],"verbs":["`+e2e.AllVerbs+`"],"tools":["bare_echo"]}`).Want(http.StatusCreated))
	r.Register().Connect(r.owner, e.URL)
	agent := r.Agent(e.URL, e.Key)
	id := agent.Call("push_todo", `"title":"t","payload":"<p>the end</html>"`).ID
	e2e.Must(r.DB().Exec(`UPDATE todos SET attempts = $2 WHERE id = $1`, id, queue.MaxAttempts-1))(r.b)
	agent.Call("fail", agent.Call("claim", `"id":"`+id+`"`).Lease(`"result":"<p>the end</html>"`))
	r.owner.Push("ci", "pending")
	return viewer{r, strings.NewReplacer("{slug}", e.Slug, "{name}", name, "{ended}", ended.Slug, "{queue}", "ci", "{id}", id, "{upstream}", "bare",
		"{template}", "team", "{webhook}", r.owner.Webhook("ci", "github", "").ID, "{invitation}", invitation, "{email}", r.owner.Email)}
}

// apiReads returns the path of each GET that the API has.
func (r rig) apiReads() (paths []string) {
	type item struct{ Get json.RawMessage }
	for path, methods := range e2e.Decode[struct{ Paths map[string]item }](r.Get("/api/openapi.json").Want(http.StatusOK)).Paths {
		if methods.Get != nil {
			paths = append(paths, strings.TrimPrefix(path, "/v1"))
		}
	}
	slices.Sort(paths)
	e2e.Equal(r.b, "the document has /todos", slices.Contains(paths, "/todos"), true)
	return paths
}

// timeRead and the like return how long one takes on its own.
func (v viewer) timeRead(path string) time.Duration {
	want := `":[{"` // a list with something in it
	if strings.HasSuffix(path, "none") {
		want = `"items":[]`
	} else if !strings.Contains(path, "?") && (strings.HasSuffix(path, "}") || path == "/me" || path == "/capabilities") {
		want = `":"`
	}
	return timed(v.b, v.Addr, v.repeat(v.api(http.MethodGet, v.names.Replace(path), ""), http.StatusOK, want))
}

func (v viewer) page(path string) *http.Request {
	request := v.Request(http.MethodGet, "/ui"+v.names.Replace(path), "")
	if !slices.Contains(publicPages, path) {
		for _, cookie := range v.owner.Jar.Cookies(request.URL) {
			request.AddCookie(cookie)
		}
	}
	return request
}

func (v viewer) timePage(path string) time.Duration {
	return timed(v.b, v.Addr, v.repeat(v.page(path), http.StatusOK, "</html>"))
}

// timeConsent is of the page for a resource or, with none, the one that offers a choice.
func (v viewer) timeConsent(resource string) time.Duration {
	return v.timePage("/consent?" + v.owner.Open(v.Register().Begin(resource).URL()).URL.RawQuery)
}

// timeExport gives the time for a thousand of the whole trail's entries.
func (v viewer) timeExport() time.Duration {
	c, request := dial(v.b, v.Addr), wire(v.b, v.page("/audit/export"))
	defer c.Close()
	start := time.Now()
	lines := e2e.Must(c.exchange(request, http.StatusOK, `"kind":"token.refreshed"`))(v.b)
	return time.Since(start) * 1000 / time.Duration(strings.Count(string(lines), "\n"))
}

func (v viewer) timeTasks(filter string) time.Duration {
	return timed(v.b, v.Addr, v.repeat(v.Peer(v.endpoint).Request("ListTasks", filter), http.StatusOK, `"tasks":[{`))
}

// timeFreedTasks is timeTasks just after a wait for a credential.
func (v viewer) timeFreedTasks() time.Duration {
	e2e.Must(v.DB().Exec(`UPDATE queues SET lack_at = $1 WHERE name = 'ci'`, time.Now().UnixMilli()))(v.b)
	defer func() { e2e.Must(v.DB().Exec(`UPDATE queues SET lack_at = NULL WHERE name = 'ci'`))(v.b) }()
	return v.timeTasks("")
}
