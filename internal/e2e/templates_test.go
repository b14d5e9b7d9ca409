package e2e

import (
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/upstream"
	"switchboard/web/api"
)

// template makes one named team, and returns its URL. fields is the rest of the request.
func (p *Person) template(fields string) string {
	p.s.T.Helper()
	return Decode[api.Template](p.API(http.MethodPost, "/templates", `{"name":" Team",`+fields+`}`).Want(http.StatusCreated)).URL
}

func (p *Person) endpoints() []api.Endpoint {
	p.s.T.Helper()
	return Decode[api.Page[api.Endpoint]](p.API(http.MethodGet, "/endpoints?own=true", "").Want(http.StatusOK)).Items
}

// through connects a new client at a URL.
func (p *Person) through(mount string) *Agent {
	p.s.T.Helper()
	return p.s.Agent(mount, p.s.Register().Connect(p, mount).Access)
}

const twoPeople = `"people":["Owner@example.com, other@example.com"]`

func TestTwoPeopleGetTheirOwnEndpointsAtOneURL(t *testing.T) {
	eachEra(t, func(t *testing.T, era Era) {
		w := newRelayWorld(t, Modern)
		other, third := w.Other(), w.AddPerson("third@example.com", false)
		spec := w.fake.spec()
		spec.Token = &upstream.PastedToken{}
		w.admin.PutUpstream("fake", spec).Want(http.StatusOK)
		w.admin.setPolicy("fake", "", `{"people":["admin@example.com"]}`).Want(http.StatusOK)
		mount := w.admin.template(`"queues":["inbox"],"verbs":["read"],"tools":["fake_echo"],"ttl":"1h",` + twoPeople)
		Equal(t, "the URL", mount, w.URL+"/mcp/team")

		clients := map[*Person]*SDKClient{}
		dial := func(p *Person) {
			clients[p] = w.DialOAuth(era, mount, Callback, func(authorizeURL string) (*auth.AuthorizationResult, error) {
				if link := p.Open(authorizeURL).Find(`a[href*="/connect"]`).AttrOr("href", ""); link != "" {
					p.Submit(p.Open(link), "/connect", "token", "token-of-"+p.Email).Want(http.StatusOK, "wants to connect", "an endpoint of your own")
				}
				return Consenting(p.Browser)(authorizeURL)
			})
		}
		for _, p := range []*Person{w.owner, other} {
			p.Push("inbox", "for "+p.Email)
			dial(p)
		}
		works := func(p *Person) {
			t.Helper()
			todos := clients[p].Call("list_todos", "").Todos
			Equal(t, "their todos", []any{len(todos), todos[0].Title}, []any{1, "for " + p.Email})
			clients[p].Call("fake_echo", `"by":"`+p.Email+`"`)
			seen := w.fake.seen.String()
			before, _, found := strings.Cut(seen[strings.LastIndex(seen[:strings.LastIndex(seen, `"tools/call"`)], "POST /mcp"):], `"by":"`+p.Email)
			Equal(t, "the last call is theirs, with their token", found && strings.Contains(before, "Bearer token-of-"+p.Email), true)
		}
		works(w.owner)
		works(other)
		mine, theirs := w.owner.endpoints()[0], other.endpoints()[0]
		Equal(t, "the endpoints differ, at one URL", mine.Slug != theirs.Slug && mine.URL == mount && theirs.URL == mount, true)
		w.owner.TryVend(`"tools":["fake_write"]`).Want(http.StatusBadRequest) // the template lends its own tools only

		revoked := w.Agent(mount, clients[w.owner].Token().AccessToken)
		w.admin.Revoke(mine)
		revoked.IsRefused()
		works(other)

		Must(w.DB().Exec(`UPDATE endpoints SET expires_at = $1`, time.Now().UnixMilli()))(t)
		_, err := clients[other].CallTool(t.Context(), &mcp.CallToolParams{Name: "list_todos"})
		Equal(t, "consents", clients[other].Consents.Load(), 2)
		if era == Older { // a session ends with its grant, and the client must open another
			Equal(t, "the session is gone", errors.Is(err, mcp.ErrSessionMissing), true)
			dial(other)
		}
		works(other)
		Lacks(t, other.endpoints()[0].Slug, theirs.Slug)

		for _, unlisted := range []*Person{third, w.admin} {
			page := func(name string) string {
				return unlisted.Open(w.Register().Begin(w.URL + "/mcp/" + name).URL()).Want(http.StatusNotFound).Text("main")
			}
			Equal(t, "what someone unlisted is told", page("team"), page("none"))
			Equal(t, "their endpoints", len(unlisted.endpoints()), 0)
		}
		Lacks(t, third.Open("/ui/templates").Body+third.API(http.MethodGet, "/templates", "").Body+third.Open(w.Register().Begin("").URL()).Body, "/mcp/team")
		third.Open("/ui/upstreams/fake/connect").Want(http.StatusNotFound)
		Equal(t, "the challenge", strings.ReplaceAll(w.Agent(mount, "").List().Header.Get("WWW-Authenticate"), "team", "none"),
			w.Agent(w.URL+"/mcp/none", "").List().Header.Get("WWW-Authenticate"))
	})
}

func TestTemplatesEndpointIsReusedUntilItExpires(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		mount := w.Admin().template(`"queues":["ci"],"verbs":["claim"],"ttl":"30m","people":["*"]`)
		other := w.Other()
		first := other.through(mount)
		time.Sleep(10 * time.Minute)
		second := other.through(mount)
		Equal(t, "endpoints", len(other.endpoints()), 1)

		// Its tokens are for the template's URL alone, and the endpoint has no other.
		own := w.URL + "/mcp/" + other.endpoints()[0].Slug
		w.Agent(own, first.Credential).IsRefused()
		w.Agent(mount, w.endpoint.Key).IsRefused()
		other.Open(w.Register().Begin(own).URL()).Want(http.StatusNotFound)

		stream := second.Listen("ci")
		time.Sleep(20 * time.Minute)
		second.WaitEnd(stream)
		first.IsRefused()

		// A client that names no URL can be given a template too.
		flow := w.Register().Begin("")
		picker := other.Open(flow.URL()).Want(http.StatusOK, mount)
		code := other.Submit(picker, "/consent", "decision", "approve", "endpoint", "team").Location().Query().Get("code")
		w.Agent(mount, flow.Exchange(code).Tokens().Access).Works()
		first.IsRefused()
	})
}

func TestRacingConsentsVendOneEndpointAndASpentFormNone(t *testing.T) {
	w := newWorld(t)
	mount, other := w.Admin().template(`"queues":["ci"],"verbs":["read"],`+twoPeople), w.Other()
	var flows []*Flow
	var pages []Reply
	for range 8 {
		flows = append(flows, w.Register().Begin(mount))
		pages = append(pages, other.Open(flows[len(flows)-1].URL()))
	}
	Equal(t, "endpoints before any approval", len(other.endpoints()), 0)
	for i, reply := range atOnce(len(pages), func(i int) Reply { return other.Submit(pages[i], "/consent", "decision", "approve") }) {
		w.Agent(mount, flows[i].Exchange(reply.Location().Query().Get("code")).Tokens().Access).Works()
	}
	Equal(t, "endpoints", len(other.endpoints()), 1)
	other.Revoke(other.endpoints()[0])
	other.Submit(pages[0], "/consent", "decision", "approve").Want(http.StatusConflict)
	Equal(t, "endpoints after the form is posted again", len(other.endpoints()), 0)
}

func TestEditingATemplateAffectsOnlyLaterEndpoints(t *testing.T) {
	w := newRelayWorld(t, Modern)
	other := w.Other()
	mount := w.admin.template(`"tools":["fake_echo"],` + twoPeople)
	edit := func(fields string) Reply {
		return w.admin.API(http.MethodPut, "/templates/team", `{"ttl":"7d",`+fields+`}`)
	}
	before, stale := w.owner.through(mount), other.Open(w.Register().Begin(mount).URL())

	w.fake.mcp.AddTool(newTool("echo", "A new wording.", true), echo)
	edit(`"tools":["fake_write"],"read_only":["fake"],` + twoPeople).Want(http.StatusOK)
	other.Submit(stale, "/consent", "decision", "approve").Want(http.StatusConflict, "changed meanwhile", "fake_write")
	Lacks(t, before.List().Body+w.owner.through(mount).List().Body, "fake_write")
	after := other.through(mount)
	Lacks(t, after.List().Want(http.StatusOK, "fake_write", "Repeat the arguments.").Body, "A new wording.")
	w.admin.API(http.MethodGet, "/templates/team/tools", "").Want(http.StatusOK, `"now":"A new wording."`)

	// On the pages: the change is shown, and adopted only if it is ticked.
	wizard := w.admin.Open(w.admin.Open("/ui/templates").Find(`a[href*="template=edit"]`).AttrOr("href", ""))
	Equal(t, "the upstream is ticked", wizard.Find(`[name=upstreams][checked]`).Length(), 1)
	answers := With(wizard.URL.Query(), "upstreams", "fake", "people", "owner@example.com\r\n")
	tools := w.admin.Open("/ui/vend/tools?"+answers.Encode()).Want(http.StatusOK, "A new wording.", "adopt this change")
	Equal(t, "changes that are adopted by default", tools.Find(`[name=adopt][checked]`).Length(), 0)
	stream := after.Listen("")
	w.admin.Submit(w.admin.Open("/ui/vend/review?"+With(answers, "adopt", "fake_echo").Encode()), "/templates").Want(http.StatusOK, "saved")
	after.WaitEnd(stream)
	after.IsRefused()
	before.Works()
	w.owner.Revoke(w.owner.endpoints()[0])
	last := w.owner.through(mount)
	last.List().Want(http.StatusOK, "A new wording.")

	w.fake.stop() // changing its people asks no upstream
	edit(`"tools":["fake_echo"],` + twoPeople).Want(http.StatusOK)
	w.admin.setPolicy("fake", "?confirm=all", `{"tools":["fake_echo","fake_write","fake_whoami"]}`).Want(http.StatusOK)
	last.Works()
	w.admin.setPolicy("fake", "?confirm=all", `{"max_lifetime":"1h"}`).Want(http.StatusOK)
	last.IsRefused()
	other.Open(w.Register().Begin(mount).URL()).Want(http.StatusConflict, "until an admin edits it", "at most 1h")
	w.admin.Open("/ui/templates").Want(http.StatusOK, "at most 1h")

	edit(`"tools":["fake_echo"],"ttl":"1h",` + twoPeople).Want(http.StatusOK)
	last = other.through(mount)
	w.admin.Submit(w.admin.Open("/ui/templates"), "/delete").Want(http.StatusOK, "no templates yet")
	last.IsRefused()
}

func TestTemplateNameIsNeverASlug(t *testing.T) {
	w := newWorld(t)
	admin := w.Admin()
	create := func(by *Person, name, people string) Reply {
		return by.API(http.MethodPost, "/templates", `{"name":"`+name+`","queues":["ci"],"verbs":["read"],"people":["`+people+`"]}`)
	}
	for range 20 {
		create(admin, w.owner.Vend("ci", "read").Slug, "*").Want(http.StatusBadRequest, "ends like an endpoint's slug")
	}
	create(admin, "team-research", "*").Want(http.StatusCreated)
	create(admin, "Team Research", "*").Want(http.StatusConflict, "already")
	create(admin, "x", "").Want(http.StatusBadRequest, "say who may use it")
	create(admin, "x", "everyone").Want(http.StatusBadRequest, "is not an email")
	w.owner.Post("/ui/templates", Form("template", "new", "name", "x", "queues", "ci", "verbs", "read", "ttl", "1h", "people", "*")).Want(http.StatusForbidden)
}

func TestEndedEndpointOffersItsOwnerToVendAgain(t *testing.T) {
	w := newRelayWorld(t, Modern)
	w.admin.PutUpstream("rest", upstream.Spec{URL: w.fake.URL, Methods: []string{"GET"}}).Want(http.StatusOK)
	e := Decode[api.Endpoint](w.admin.TryVend(`"queues":["a","b"],"verbs":["read"],"tools":["fake_echo","rest_get"],"paths":["rest:/x","rest:/y"],"ttl":"90m"`))
	w.admin.Revoke(e)
	var links []string
	for _, page := range []Reply{w.admin.Open("/ui/endpoints"), w.admin.Open("/ui/endpoints/" + e.Slug), w.admin.Open(w.Register().Begin(e.URL).URL())} {
		links = append(links, page.Find(`a:contains("vend again")`).AttrOr("href", ""))
	}
	Equal(t, "the links", links[1:], []string{links[0], links[0]})
	wizard := w.admin.Open(links[0])
	answers := wizard.URL.Query()
	answers["upstreams"] = wizard.Find("[name=upstreams][checked]").Map(func(_ int, s *goquery.Selection) string { return s.AttrOr("value", "") })
	w.admin.Submit(w.admin.Open("/ui/vend/review?"+answers.Encode()), "/endpoints").Want(http.StatusOK, "shown only this once")
	again := w.admin.endpoints()[0]
	Equal(t, "the scope and lifetime", []any{again.Queues, again.Verbs, again.Upstreams, again.ExpiresAt.Sub(again.CreatedAt)}, []any{e.Queues, e.Verbs, e.Upstreams, 90 * time.Minute})
	Lacks(t, w.owner.Open("/ui/endpoints/"+e.Slug).Body+w.owner.Open("/ui/endpoints").Body, "vend again")
}

func TestNothingBringsBackSomeoneWhoWasTakenOffATemplate(t *testing.T) {
	w := newWorld(t)
	admin := w.Admin()
	mount := admin.template(`"queues":["ci"],"verbs":["read"],"people":["a@example.com","b@example.com","c@example.com","owner@example.com","*"]`)
	path, agent := "/templates/"+mount[strings.LastIndex(mount, "/")+1:], w.owner.through(mount)
	form := Must(url.Parse(admin.Open("/ui/templates").Find(`a[href*="template=edit"]`).AttrOr("href", "")))(t).Query()
	Equal(t, "the revision in the wizard", admin.Open("/ui/vend?"+form.Encode()).Find("[name=revision]").AttrOr("value", ""), form.Get("revision"))
	review := admin.Open("/ui/vend/review?" + form.Encode())

	admin.API(http.MethodPost, path+"/people", `{"remove":["owner@example.com"]}`).Want(http.StatusBadRequest, "could still use it")
	admin.API(http.MethodPost, path+"/people", `{"add":["*@example.com"]}`).Want(http.StatusBadRequest, "not an email")
	admin.API(http.MethodPost, path+"/people", `{"remove":["*"]}`).Want(http.StatusOK)
	var removals sync.WaitGroup
	for _, name := range []string{"a", "b", "c", "Owner"} {
		removals.Go(func() {
			admin.API(http.MethodPost, path+"/people", `{"remove":["`+name+`@example.com"]}`).Want(http.StatusOK)
		})
	}
	removals.Wait()
	agent.IsRefused()
	admin.Submit(review, "/templates").Want(http.StatusConflict, "changed meanwhile")
	Equal(t, "its people", Decode[api.Template](admin.API(http.MethodGet, path, "")).People, nil)
	admin.API(http.MethodGet, "/audit?person=admin@example.com&endpoint="+path[len("/templates/"):], "").Want(http.StatusOK, "template.saved")
	admin.API(http.MethodGet, "/audit?endpoint="+path[len("/templates/"):], "").Want(http.StatusOK, "endpoint.revoked")

	link := admin.invite("late@example.com", false)
	admin.change("late@example.com", `{"disabled":true}`).Want(http.StatusNoContent)
	w.Get(link).Want(http.StatusNotFound)
}

func TestCredentialCanBeDisconnectedAfterItsLastTemplateEndpointEnds(t *testing.T) {
	w := newRelayWorld(t, Modern)
	spec := w.fake.spec()
	spec.Token = &upstream.PastedToken{}
	w.admin.PutUpstream("fake", spec).Want(http.StatusOK)
	w.admin.setPolicy("fake", "", `{"people":["admin@example.com"]}`).Want(http.StatusOK)
	mount := w.admin.template(`"tools":["fake_echo"],"people":["*"]`)
	w.owner.pressConnect("fake", "token", "a-token").Want(http.StatusOK)
	w.owner.through(mount)
	w.admin.API(http.MethodPut, "/templates/team", `{"queues":["ci"],"verbs":["read"],"ttl":"1h","people":["*"]}`).Want(http.StatusOK)
	w.owner.Revoke(w.owner.endpoints()[0])

	w.owner.Submit(w.owner.Open("/ui/upstreams"), "/disconnect").Want(http.StatusOK)
	Equal(t, "connections", w.Count(`SELECT COUNT(*) FROM connections`), 0)
	w.owner.Open("/ui/upstreams/fake/connect").Want(http.StatusNotFound)
}

func TestTemplateLendsOnlyTheUpstreamThatItWasMadeFor(t *testing.T) {
	w := newRelayWorld(t, Modern)
	other, spec := w.Other(), w.fake.spec()
	spec.Token = &upstream.PastedToken{}
	add := func() {
		w.admin.PutUpstream("lent", spec).Want(http.StatusOK)
		w.admin.setPolicy("lent", "", `{"people":["admin@example.com"]}`).Want(http.StatusOK)
		w.admin.pressConnect("lent", "token", "admins-token").Want(http.StatusOK)
	}
	add()
	w.admin.API(http.MethodPost, "/templates", `{"name":"docs","tools":["lent_echo"],"people":["other@example.com","owner@example.com"]}`).Want(http.StatusCreated)
	other.pressConnect("lent", "token", "their-token").Want(http.StatusOK)
	w.admin.API(http.MethodPost, "/templates/docs/people", `{"remove":["other@example.com"]}`).Want(http.StatusOK)
	Equal(t, "credentials, which are the admin's alone", w.Count(`SELECT COUNT(*) FROM connections`), 1)

	w.admin.API(http.MethodDelete, "/upstreams/lent?confirm=all", "").Want(http.StatusNoContent)
	add()
	w.admin.API(http.MethodPost, "/templates/docs/people", `{"add":["other@example.com"]}`).Want(http.StatusOK)
	Contains(t, other.Open(w.Register().Begin(w.URL+"/mcp/docs").URL()).Text("body"), "not the one that it was made for")
	Lacks(t, other.API(http.MethodGet, "/upstreams", "").Want(http.StatusOK).Body, `"lent"`)
}

func TestEditThatLeavesSomethingOutIsRefused(t *testing.T) {
	w := newWorld(t)
	admin := w.Admin()
	const terms = `"queues":["inbox"],"verbs":["read"],"people":["*"]`
	route := "/templates/" + path.Base(admin.template(terms+`,"ttl":"7d"`))
	admin.API(http.MethodPut, route, `{`+terms+`}`).Want(http.StatusBadRequest, `"field":"ttl"`)
	admin.API(http.MethodPut, route, `{`+terms+`,"ttl":"until-revoked"}`).Want(http.StatusOK)
	admin.change(w.owner.Email, `{}`).Want(http.StatusBadRequest, "set admin or disabled")
}
