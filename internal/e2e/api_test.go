package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"switchboard/internal/people"
	"switchboard/web/api"
)

// everyItem walks a list in pages of two.
func everyItem[T any](p *Person, path string) (items []T) {
	for cursor, more := "", true; more; more = cursor != "" {
		page := Decode[api.Page[T]](p.API(http.MethodGet, path+"limit=2&cursor="+cursor, "").Want(http.StatusOK))
		items, cursor = append(items, page.Items...), page.NextCursor
	}
	return items
}

func TestListsArePagedAndHoldOnlyWhatTheCallerMaySee(t *testing.T) {
	w := newWorld(t)
	admin, other := w.Admin(), w.Other()
	w.objectsOf(other, "theirs")
	for i := range 4 {
		w.objectsOf(w.owner, fmt.Sprint("q", i))
	}
	sizes := func(p *Person) []int {
		return []int{
			len(everyItem[api.Endpoint](p, "/endpoints?")), len(everyItem[api.Grant](p, "/grants?")), len(everyItem[api.Queue](p, "/queues?")),
			len(everyItem[api.Todo](p, "/todos?")), len(everyItem[api.AuditEntry](p, "/audit?kind=Endpoint&")),
		}
	}
	Equal(t, "the owner's endpoints, grants, queues, todos and entries", sizes(w.owner), []int{5, 4, 6, 4, 13})
	Equal(t, "an admin's", sizes(admin), []int{6, 5, 0, 0, 16})
	admin.APIKey = admin.NewAPIKey(people.EndpointsRead, people.TodosRead, people.AuditRead)
	Equal(t, "an admin's, without that scope", sizes(admin), []int{0, 0, 0, 0, 0})

	Equal(t, "pending todos of one queue", len(everyItem[api.Todo](w.owner, "/todos?queue=Q1&state=pending&")), 1)
	Equal(t, "entries of one endpoint", len(everyItem[api.AuditEntry](w.owner, "/audit?endpoint="+w.endpoint.Slug+"&")), 1)
	Equal(t, "entries of a family", len(everyItem[api.AuditEntry](w.owner, "/audit?kind=endpoint.*&endpoint="+w.endpoint.Slug+"&")), 1)
	w.owner.API(http.MethodGet, "/audit?kind=revoked", "").Want(http.StatusBadRequest, "connector, endpoint, grant")
	refused := w.owner.Open("/ui/audit?kind=endpoint.revoke").Want(http.StatusBadRequest, "endpoint.revoked, endpoint.expiring")
	Equal(t, "what was typed", refused.Find("[name=kind]").AttrOr("value", ""), "endpoint.revoke")
	for query, field := range map[string]string{"cursor=junk": "cursor", "limit=101": "limit", "limit=x": "limit", "state=lost": "state", "stat=done": "stat"} {
		w.owner.API(http.MethodGet, "/todos?"+query, "").WantProblem(http.StatusBadRequest, "validation_error", "").Want(http.StatusBadRequest, `"field":"`+field+`"`)
	}
}

func TestVendingIsNoWayRoundScopes(t *testing.T) {
	w := newWorld(t)
	vendWith := func(verbs string, scopes ...people.Scope) Reply {
		return w.API(w.owner.NewAPIKey(scopes...), http.MethodPost, "/endpoints", `{"name":"x","queues":["ci"],"verbs":["`+verbs+`"]}`)
	}
	needs := func(r Reply, scopes string) {
		t.Helper()
		Contains(t, r.Want(http.StatusForbidden).Header.Get("WWW-Authenticate"), `scope="`+scopes+`"`)
	}
	needs(vendWith("read", people.EndpointsWrite, people.TodosWrite), "endpoints:write todos:read")
	needs(vendWith("push", people.EndpointsWrite, people.TodosRead), "endpoints:write todos:write")
	needs(vendWith("claim", people.EndpointsWrite, people.TodosWrite), "endpoints:write todos:read todos:write")
	needs(vendWith("claim", people.AuditRead), "endpoints:write todos:read todos:write")
	vendWith("push", people.EndpointsWrite, people.TodosWrite).Want(http.StatusCreated)

	rotate := "/endpoints/" + w.endpoint.Slug + "/rotate-key"
	needs(w.API(w.owner.NewAPIKey(people.EndpointsWrite), http.MethodPost, rotate, ""), "endpoints:write todos:read todos:write")
	w.Admin().API(http.MethodPost, rotate, "").WantProblem(http.StatusNotFound, "not_found", "")
	w.agent().Works()
	fresh := Decode[api.Endpoint](w.owner.API(http.MethodPost, rotate, "").Want(http.StatusOK))
	w.agent().IsRefused()
	w.as(fresh.Key).Works()
}

func TestWritingIsNoWayToRead(t *testing.T) {
	w := newWorld(t)
	const push = `{"title":"secret title","payload":"secret payload","dedup_key":"k"}`
	id := Decode[api.Todo](w.owner.API(http.MethodPost, "/queues/ci/todos", push).Want(http.StatusCreated)).ID
	w.agent().Call("fail", w.agent().Call("claim_next", "").Lease(`"result":"secret result"`))

	writer := w.owner.NewAPIKey(people.TodosWrite)
	Lacks(t, w.API(writer, http.MethodPost, "/queues/ci/todos", `{"title":"x","dedup_key":"k"}`).Want(http.StatusOK, id).Body, "secret")
	Lacks(t, w.API(writer, http.MethodPost, "/todos/"+id+"/retry", "").Want(http.StatusOK, `"state":"pending"`).Body, "secret")
	w.owner.API(http.MethodGet, "/todos/"+id, "").Want(http.StatusOK, "secret title", "secret payload", "secret result")
	w.owner.API(http.MethodPost, "/todos/"+id+"/retry", "").WantProblem(http.StatusConflict, "conflict", "")
}

func TestCredentialsWorkOnlyAtTheirOwnDoor(t *testing.T) {
	w := newWorld(t)
	_, mount := w.connect()
	login := w.cli().Connect(w.owner, w.URL+"/api")
	for _, credential := range []string{w.endpoint.Key, mount.Access, mount.Refresh, login.Refresh} {
		w.API(credential, http.MethodGet, "/me", "").Want(http.StatusUnauthorized, "invalid_token")
	}
	for _, credential := range []string{w.owner.APIKey, login.Access} {
		w.API(credential, http.MethodGet, "/me", "").Want(http.StatusOK, w.owner.Email)
		w.as(credential).IsRefused()
	}
	// A browser would not even send the cookie here.
	var cookies []string
	for _, c := range w.owner.Jar.Cookies(w.Request(http.MethodGet, "/ui/endpoints", "").URL) {
		cookies = append(cookies, c.String())
	}
	w.Get("/ui/endpoints", "Cookie", strings.Join(cookies, "; ")).Want(http.StatusOK)
	w.Get("/api/v1/me", "Cookie", strings.Join(cookies, "; ")).Want(http.StatusUnauthorized, "unauthenticated")
}

func TestLeakedKeyRevokesItsEndpoint(t *testing.T) {
	w := newWorld(t)
	stream := w.agent().Listen("ci")
	w.owner.API(http.MethodPost, "/revocations", `{"key":"`+w.endpoint.Key[:30]+`"}`).Want(http.StatusBadRequest, "not a whole endpoint key")
	w.Admin().API(http.MethodPost, "/revocations", `{"key":" `+w.endpoint.Key+`\r\n"}`).Want(http.StatusOK, w.endpoint.Slug)
	w.agent().WaitEnd(stream)
	w.agent().IsRefused()
}

func TestAPIReadsInputAsItIsSavedAndDropsNoFilter(t *testing.T) {
	w := newWorld(t)
	w.owner.API(http.MethodPost, "/queues/ci/todos", "\ufeff{\"title\":\"x\"}\r\n").Want(http.StatusCreated)
	w.owner.API(http.MethodPost, "/queues/ci/todos", "{\"title\":\"x\",\"payload\":\"caf\xe9\"}").Want(http.StatusBadRequest, "not UTF-8")
	w.agent().Post("push_todo", "\"queue\":\"ci\",\"title\":\"x\",\"dedup_key\":\"caf\xe9\"").Want(http.StatusBadRequest, "not UTF-8")
	Contains(t, Run(t, "caf\xe9\n", "doctor", w.endpoint.URL, "--key-stdin").Stderr, "not UTF-8")
	Contains(t, Run(t, " \n", "doctor", w.endpoint.URL, "--key-stdin").Stderr, "is blank")
	Contains(t, Run(t, "", "todo", "push", "ci", "x", "--payload", "caf\xe9").Stderr, "argument 6 is not UTF-8")
	w.owner.API(http.MethodGet, "/todos?queue=%zz", "").Want(http.StatusBadRequest, "not well encoded")
	for _, list := range []string{"/endpoints?q=", "/audit?endpoint="} {
		w.owner.API(http.MethodGet, list+strings.Repeat("_", 60000), "").Want(http.StatusOK, `"items":[]`)
	}
	w.owner.API(http.MethodGet, "/api/v1/endpoints", "").WantProblem(http.StatusNotFound, "no_such_operation", "")
}
