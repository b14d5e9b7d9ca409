package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"switchboard/internal/upstream"
	"switchboard/web/api"
)

func TestHTTPAPIIsConfinedToItsMethodsAndPaths(t *testing.T) {
	w := newOAuthWorld(t)
	w.fake.mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.HasSuffix(r.URL.Path, "/moved") {
			http.Redirect(w, r, "/v1/admin", http.StatusFound)
			return
		}
		w.Header()["Link"] = []string{`</1>; rel="prev"`, `</3>; rel="next"`}
		fmt.Fprintf(w, "%s %s %s|%s|%s", r.Method, r.RequestURI, r.Header.Get("Content-Type"), body, r.Header.Get("Authorization"))
	})
	spec := upstream.Spec{URL: w.fake.URL + "/v1/", Methods: []string{"get, Post", "delete"}, OAuth: w.provider.oauth()}
	spec.OAuth.Issuer, spec.OAuth.ClientID = "", "app"
	discovery := w.provider.state().requests
	w.admin.PutUpstream("rest", spec).Want(http.StatusOK)

	w.owner.TryVend(`"tools":["rest_get"]`).Want(http.StatusBadRequest, "say which paths of rest")
	w.owner.TryVend(`"tools":["rest_get"],"paths":["rest:/files/.."]`).Want(http.StatusBadRequest, "plain path")
	w.owner.TryVend(`"tools":["rest_put"],"paths":["rest:/"]`).Want(http.StatusBadRequest, "no tool")
	e := Decode[api.Endpoint](w.owner.TryVend(`"tools":["rest_get","rest_post"],"paths":["REST:files/"]`).Want(http.StatusCreated))
	agent := w.agentOf(e)
	agent.List().Want(http.StatusOK, "those below them: /files")
	Contains(t, agent.Try("rest_get", `"path":"/files"`).Error, interrupted)

	asked := w.owner.pressConnect("rest").Location()
	Equal(t, "the redirect and PKCE", []string{asked.Query().Get("redirect_uri"), asked.Query().Get("code_challenge_method")}, []string{w.URL + "/ui/upstreams/rest/callback", "S256"})
	back := w.Get(asked.String()).Location()
	w.owner.Open(w.URL+back.Path+"?"+With(back.Query(), "iss", "").Encode()).Want(http.StatusOK, "rest is connected")
	Equal(t, "requests to a provider with no metadata", w.provider.state().requests-discovery, 2)

	w.provider.kill("access")
	Contains(t, agent.Call("rest_get", `"path":"files/a b/c%2Fd?x=1","query":{"n":2,"q":"a&b"}`).Said, "HTTP 200", "GET /v1/files/a%20b/c%2Fd?n=2&q=a%26b&x=1 ||Bearer [redacted]")
	Contains(t, agent.Call("rest_post", `"path":"/files","body":{"a":1}`).Said, `POST /v1/files application/json|{"a":1}|`, `rel="prev", </3>; rel="next"`)
	Contains(t, agent.Call("rest_post", `"path":"/files/","form":{"a":"b c"}`).Said, `POST /v1/files/ application/x-www-form-urlencoded|a=b+c|`)
	Contains(t, agent.Try("rest_get", `"path":"/files/moved"`).Error, "HTTP 302")

	before := w.fake.seen.String()
	for _, args := range []string{
		`"path":"/admin"`, `"path":"/files-private"`, `"path":"/Files"`, `"path":"/files/../admin"`, `"path":"/files/%2e%2E/admin"`, `"path":"/files/..%2fadmin"`,
		`"path":"/files/%252e%252e/admin"`, `"path":"/files/..;/admin"`, `"path":"/files\\..\\admin"`, `"path":"/files/．．/admin"`, `"path":"//evil.example/files"`,
		`"path":"https://evil.example/files"`, `"path":"@evil.example/files"`, `"path":"/files/a\r\nHost: b"`, `"path":"/admin#/files"`, `"path":"/admin?/files"`, ``,
		`"path":"/files","headers":{"Host":"b"}`, `"path":"/files?_method=delete"`, `"path":"/files","form":{"_method":"PUT"}`, `"path":"/files","body":{"_method":"PUT"}`,
	} {
		Contains(t, agent.Try("rest_post", args).Error, "invalid_argument: ")
	}
	Contains(t, agent.Try("rest_delete", `"path":"/files"`).Error, "unknown tool")
	Equal(t, "requests", w.fake.seen.String(), before)
	Lacks(t, before, "/admin")

	spec.Methods = []string{"GET"}
	w.admin.PutUpstream("rest", spec).Want(http.StatusOK)
	Contains(t, agent.Try("rest_post", `"path":"/files"`).Error, "no longer allows that method")
}
