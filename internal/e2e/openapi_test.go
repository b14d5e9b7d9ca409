package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"switchboard/internal/people"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

type openAPI struct {
	Servers    []struct{ URL string }
	Paths      map[string]map[string]describedOperation
	Components struct {
		SecuritySchemes map[string]struct {
			Type             string
			OpenIDConnectURL string
			Flows            struct {
				AuthorizationCode struct {
					AuthorizationURL, TokenURL string
					Scopes                     map[string]string
				}
			}
		}
	}
}

type describedOperation struct {
	Security    []map[string][]people.Scope
	RequestBody json.RawMessage
	Responses   map[string]json.RawMessage
}

func (s *Server) openAPI() openAPI {
	return Decode[openAPI](s.Get("/api/openapi.json").Want(http.StatusOK))
}

// objectsOf makes one object of each kind that a path can name, by the name of its parameter.
func (s *Server) objectsOf(p *Person, queue string) map[string]string {
	e := p.Vend(queue, AllVerbs)
	s.Register().Connect(p, e.URL)
	todo := p.Push(queue, "work")
	agent := s.Agent(e.URL, e.Key)
	agent.Call("fail", agent.Call("claim", `"id":"`+todo+`"`).Lease(""))
	grants := Decode[api.Page[api.Grant]](p.API(http.MethodGet, "/endpoints/"+e.Slug+"/grants", ""))
	ended := p.Vend(queue, "read")
	p.Revoke(ended)
	sessions := Decode[api.Page[api.Session]](p.API(http.MethodGet, "/me/sessions", ""))
	return map[string]string{"webhook": p.Webhook(queue, "github", "").ID, "ended": ended.Slug, "session": sessions.Items[0].ID, "template": queue, "upstream": queue,
		"person": "gone@example.com", "invitee": "invited@example.com", "slug": e.Slug, "queue": queue, "id": todo, "grant": grants.Items[0].ID, "key": e.Key}
}

var (
	placeholder    = regexp.MustCompile(`\{([a-z]+)\}`)
	missingObjects = map[string]string{
		"webhook": strings.Repeat("0", 26), "ended": "bot-00000000", "session": strings.Repeat("0", 26), "template": "never-made", "person": "nobody@example.com", "invitee": "nobody@example.com",
		"upstream": "never-added", "slug": "bot-00000000", "queue": "never-used", "id": strings.Repeat("0", 26), "grant": strings.Repeat("0", 26), "key": "sbk_" + strings.Repeat("0", 58),
	}
	// bodies has a valid one for each operation that takes one. An empty vend calls for no scope of a verb.
	bodies = map[string]string{
		"post /v1/endpoints":                        `{"name":"x"}`,
		"post /v1/revocations":                      `{"key":"{key}"}`,
		"post /v1/queues/{queue}/todos":             `{"title":"x"}`,
		"put /v1/upstreams/{upstream}":              `{"url":"{server}"}`,
		"put /v1/upstreams/{upstream}/policy":       `{}`,
		"post /v1/upstream-proposals":               `{"url":"{server}"}`,
		"post /v1/templates":                        `{"name":"new","queues":["x"],"verbs":["read"],"people":["*"]}`,
		"put /v1/templates/{template}":              `{"queues":["x"],"verbs":["read"],"ttl":"1h","people":["*"]}`,
		"patch /v1/people/{person}":                 `{"disabled":true}`,
		"post /v1/people/{person}/hand-over":        `{"to":"admin@example.com"}`,
		"post /v1/invitations":                      `{"email":"new@example.com"}`,
		"post /v1/templates/{template}/people":      `{"add":["x@example.com"]}`,
		"post /v1/webhooks":                         `{"queue":"x","kind":"github"}`,
		"put /v1/webhooks/{webhook}/events":         `{"events":[]}`,
		"post /v1/webhooks/{webhook}/rotate-secret": `{}`,
		"put /v1/queues/{queue}":                    `{"needs":[]}`,
		"post /v1/todos/{id}/resolve":               `{"outcome":"declined"}`,
		"post /v1/queues/{queue}/retry":             `{}`,
		"post /v1/queues/{queue}/release":           `{}`,
		"post /v1/queues/{queue}/delete":            `{"state":"any"}`,
		"put /v1/me/password":                       `{"current":"` + Password + `","password":"` + Password + `"}`,
	}
	// makeTheirObject are the operations for which a name that is not yet the caller's is no error.
	makeTheirObject = []string{"post /v1/queues/{queue}/todos", "put /v1/queues/{queue}"}
)

// scopes checks an operation's security, and returns what it needs.
func (op describedOperation) scopes(t *testing.T, doc openAPI) []people.Scope {
	var lanes []string
	var needs [][]people.Scope
	for _, alternative := range op.Security {
		Equal(t, "schemes in one alternative", len(alternative), 1)
		lanes, needs = slices.AppendSeq(lanes, maps.Keys(alternative)), slices.AppendSeq(needs, maps.Values(alternative))
	}
	Equal(t, "its lanes", sorted(lanes), slices.Sorted(maps.Keys(doc.Components.SecuritySchemes)))
	for _, scopes := range needs {
		Equal(t, "the scopes of each lane", scopes, needs[0])
	}
	Equal(t, "its known scopes", people.InOrder(needs[0]), needs[0])
	return needs[0]
}

func TestEveryOperationIsGuardedAsItsDocumentSays(t *testing.T) {
	t.Parallel()
	s := Start(t, "--trust-issuer", "https://issuer.example", "--limit-anonymous", "0")
	admin, owner, other := s.Admin(), s.Owner(), s.Other()
	theirs, doc := s.objectsOf(other, "theirs"), s.openAPI()
	metadata := `resource_metadata="` + s.URL + `/.well-known/oauth-protected-resource/api"`
	Equal(t, "lanes", len(doc.Components.SecuritySchemes), 3)

	// Each person may use the upstream and the template that are named like their queue, and no other.
	fake := newFakeServer(t, Modern)
	newProvider(t, fake).set(func(s *providerState) { s.listsAnonymously = true })
	allow := func(p *Person, name string) {
		admin.PutUpstream(name, fake.spec()).Want(http.StatusOK)
		admin.setPolicy(name, "", `{"people":["`+p.Email+`"]}`).Want(http.StatusOK)
		admin.API(http.MethodDelete, "/templates/"+name, "")
		admin.API(http.MethodPost, "/templates", `{"name":"`+name+`","queues":["x"],"verbs":["read"],"people":["`+p.Email+`"]}`).Want(http.StatusCreated)
		admin.invite("invited@example.com", false)
	}
	admin.change(s.AddPerson("gone@example.com", false).Email, `{"disabled":true}`).Want(http.StatusNoContent)
	allow(other, "theirs")

	walked := 0
	for path, methods := range doc.Paths {
		for method, op := range methods {
			walked++
			name := method + " " + path
			t.Log(name)
			needs := op.scopes(t, doc)
			Equal(t, "a body is needed, and the test has one", op.RequestBody != nil, bodies[name] != "")
			Equal(t, "refusals are described", op.Responses["401"] != nil && op.Responses["403"] != nil, true)
			call := func(credential string, objects map[string]string) Reply {
				fill := func(template string) string {
					return placeholder.ReplaceAllStringFunc(strings.ReplaceAll(template, "{server}", fake.spec().URL), func(p string) string {
						if objects[strings.Trim(p, "{}")] == "" {
							t.Fatalf("the test has no object for %s", p)
						}
						return objects[strings.Trim(p, "{}")]
					})
				}
				return s.Do(strings.ToUpper(method), doc.Servers[0].URL+fill(path), fill(bodies[name]), "Authorization", Bearer(credential), "Content-Type", "application/json")
			}

			call("", theirs).WantProblem(http.StatusUnauthorized, "unauthenticated", "Bearer "+metadata)
			call(theirs["key"], theirs).WantProblem(http.StatusUnauthorized, "invalid_token", `Bearer error="invalid_token", `+metadata)
			for _, lacking := range needs {
				key := admin.NewAPIKey(slices.DeleteFunc(slices.Clone(people.AllScopes), func(s people.Scope) bool { return s == lacking })...)
				for _, objects := range []map[string]string{theirs, missingObjects} {
					call(key, objects).WantProblem(http.StatusForbidden, "insufficient_scope",
						`Bearer error="insufficient_scope", scope="`+text.Join(needs, " ")+`", `+metadata)
				}
			}

			// The control: with the scopes, and on their own objects, a caller gets through.
			control := owner
			if slices.Contains(needs, people.Admin) {
				control = admin
			}
			allow(control, "mine")
			if page := control.Open("/"); page.URL.Path == "/ui/login" { // some operations sign it out
				control.SignIn(page, control.Email)
			}
			mine := s.objectsOf(control, "mine")
			if name == "post /v1/todos/{id}/release" {
				mine["id"] = control.Push("mine", "held")
				s.Agent(s.URL+"/mcp/"+mine["slug"], mine["key"]).Call("claim", `"id":"`+mine["id"]+`"`)
			}
			if name == "post /v1/todos/{id}/resolve" {
				admin.PutUpstream("pasted", upstream.Spec{URL: fake.spec().URL, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
				control.needs("needy", "pasted").Want(http.StatusOK)
				mine["id"] = control.Push("needy", "waiting")
			}
			passed := call(control.APIKey, mine)
			control.API(http.MethodDelete, "/webhooks/"+mine["webhook"], "") // a queue can have only so many
			if passed.Status >= 300 && name != "post /v1/endpoints" {
				t.Fatalf("the control gave %d: %s", passed.Status, passed.Body)
			}
			if control == admin || !placeholder.MatchString(path+bodies[name]) {
				continue
			}
			if slices.Contains(makeTheirObject, name) {
				call(admin.APIKey, theirs).Want(passed.Status)
				continue
			}
			foreign := call(owner.APIKey, theirs).WantProblem(http.StatusNotFound, "not_found", "")
			Equal(t, "the answer for a missing object", call(owner.APIKey, missingObjects).Body, foreign.Body)
		}
	}
	Equal(t, "operations were walked", walked >= 15, true)
	s.Agent(s.URL+"/mcp/"+theirs["slug"], theirs["key"]).Works()
	other.API(http.MethodGet, "/queues/theirs", "").Want(http.StatusOK, `"pending":1,`)
}

func TestDiscoveryHasThisDeploymentsLanesAndNoOther(t *testing.T) {
	t.Parallel()
	s := Start(t)
	type metadata struct {
		Resource string         `json:"resource"`
		Servers  []string       `json:"authorization_servers"`
		Scopes   []people.Scope `json:"scopes_supported"`
	}
	reply := s.Get("/.well-known/oauth-protected-resource/api").Want(http.StatusOK)
	Equal(t, "the metadata", Decode[metadata](reply), metadata{s.URL + "/api", []string{s.URL}, people.AllScopes})
	Lacks(t, reply.Body, "dpop", "tls_client")
	schemes := s.openAPI().Components.SecuritySchemes
	Equal(t, "the schemes", slices.Sorted(maps.Keys(schemes)), []string{"ApiKeyAuth", "OAuth2"})
	Equal(t, "the token URL", schemes["OAuth2"].Flows.AuthorizationCode.TokenURL, s.URL+"/oauth/token")
	Equal(t, "the scopes", sorted(slices.Collect(maps.Keys(schemes["OAuth2"].Flows.AuthorizationCode.Scopes))), sorted(text.Strings(people.AllScopes)))

	root := s.URL
	s.Restart("--base-url", root+"/team/sb", "--trust-issuer", "https://a.example/, https://b.example/realm,https://a.example/")
	location := root + "/.well-known/oauth-protected-resource/team/sb/api"
	s.API("", http.MethodGet, "/me", "").WantProblem(http.StatusUnauthorized, "unauthenticated", `Bearer resource_metadata="`+location+`"`)
	Equal(t, "the metadata", Decode[metadata](s.Get(location)), metadata{s.URL + "/api", []string{s.URL, "https://a.example/", "https://b.example/realm"}, people.AllScopes})
	doc := s.openAPI()
	Equal(t, "the server", doc.Servers[0].URL, root+"/team/sb/api")
	Equal(t, "the first issuer", doc.Components.SecuritySchemes["OpenIdConnect"].OpenIDConnectURL, "https://a.example/.well-known/openid-configuration")
	Equal(t, "the second issuer", doc.Components.SecuritySchemes["OpenIdConnect2"].OpenIDConnectURL, "https://b.example/realm/.well-known/openid-configuration")
	s.Owner().API(http.MethodGet, "/capabilities", "").Want(http.StatusOK, `"lane":"oidc","issuers":["https://a.example/","https://b.example/realm"]`)
}

func TestDocsListEveryOperationWithItsScopes(t *testing.T) {
	t.Parallel()
	document := Start(t).openAPI()
	var want, got []string
	for path, methods := range document.Paths {
		for method, op := range methods {
			want = append(want, strings.ToUpper(method)+" "+strings.TrimPrefix(path, "/v1")+" "+text.Join(op.scopes(t, document), " "))
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /\\S*)` \\|([^|]*)\\|").FindAllStringSubmatch(doc(t, "api.md"), -1) {
		got = append(got, row[1]+" "+strings.Join(strings.Fields(strings.NewReplacer("`", "", ",", "").Replace(row[2])), " "))
	}
	Equal(t, "the operations in api.md", sorted(got), sorted(want))
}
