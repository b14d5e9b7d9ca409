package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"switchboard/internal/people"
	"switchboard/internal/team"
	"switchboard/web/api"
)

func (p *Person) invite(email string, admin bool) string {
	p.s.T.Helper()
	return Decode[api.Invitation](p.API(http.MethodPost, "/invitations", JSON(api.NewInvitation{Email: email, Admin: admin})).Want(http.StatusCreated)).URL
}

func (p *Person) change(email, body string) Reply {
	p.s.T.Helper()
	return p.API(http.MethodPatch, "/people/"+email, body)
}

func TestInvitationMakesOneAccountOnce(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		admin := w.Admin()
		replaced := admin.invite("new@example.com", true)
		link := admin.Submit(admin.Open("/ui/people"), "/invite", "email", " New@Example.com ").Want(http.StatusOK, "shown only this once").Text(".once pre")
		w.Get(replaced).Want(http.StatusNotFound, "ask an admin")
		Lacks(t, w.stored()+admin.Open("/ui/people").Body, strings.TrimPrefix(link, w.URL+"/ui/join?token="))

		page := w.Browser().Open(link).Want(http.StatusOK, "admin@example.com has invited you, as new@example.com")
		w.Browser().Submit(page, "/join", "password", "short").Want(http.StatusBadRequest, "10 to")
		Lacks(t, w.Browser().Submit(page, "/join", "email", "chosen@example.com", "password", Password).Want(http.StatusOK, "new@example.com").Text("nav"), "people")
		w.Browser().Submit(page, "/join", "password", "another password").Want(http.StatusNotFound)
		admin.API(http.MethodPost, "/invitations", `{"email":"new@example.com"}`).Want(http.StatusConflict, "already has an account")

		withdrawn, old := admin.invite("a@example.com", false), admin.invite("b@example.com", false)
		byKey := admin.with(admin.NewAPIKey(people.Admin)).invite("c@example.com", true)
		admin.revokeNewest()
		admin.API(http.MethodDelete, "/invitations/a@example.com", "").Want(http.StatusNoContent)
		w.Get(withdrawn).Want(http.StatusNotFound)
		w.Get(byKey).Want(http.StatusNotFound)
		w.Get(old).Want(http.StatusOK)
		time.Sleep(team.InvitationLifetime)
		w.Get(old).Want(http.StatusNotFound)
	})
}

func TestDisablingEndsEveryWayInAndNoWork(t *testing.T) {
	f := newFederation(t)
	fake := newFakeServer(t, Modern)
	w := withProvider(relayWorld{f.Server, f.admin, f.owner, fake})
	p := f.owner
	w.admin.change(p.Email, `{"admin":true}`).Want(http.StatusNoContent)
	invitation := p.with(p.NewAPIKey()).invite("friend@example.com", true)
	relayed, pending := w.connected("fake_wait"), p.authorizeAt("fake")
	client, tokens := f.connect()
	unspent := client.Begin(f.endpoint.URL)
	code := unspent.Code(p)
	login := f.cli().Connect(p, f.URL+"/api")
	fromTemplate := p.through(f.admin.template(`"queues":["ci"],"verbs":["read"],"people":["*"]`))
	jwt, todo := f.issuer.sign(f.claims()), p.Push("ci", "their work")
	f.agent().Call("claim_next", "")
	for _, credential := range []string{p.APIKey, login.Access, jwt} {
		f.me(credential).Want(http.StatusOK)
	}
	agent := f.as(tokens.Access)
	stream, running := agent.Listen("ci"), relayed.inBackground("fake_wait")
	Receive(t, "the call", fake.started)

	f.admin.change(" OWNER@example.com", `{"disabled":true}`).Want(http.StatusNoContent)
	Equal(t, "relayed calls that had ended by the answer", len(f.trail("upstream.called")), 1)
	f.admin.Push("ci", "after")
	Equal(t, "events on the stream", agent.WaitEnd(stream), nil)
	Receive(t, "the reply", running).Want(http.StatusUnauthorized)
	dead := func() {
		t.Helper()
		for _, a := range []*Agent{f.agent(), agent, relayed, fromTemplate} {
			a.IsRefused()
		}
		for _, credential := range []string{p.APIKey, login.Access, jwt} {
			f.me(credential).Want(http.StatusUnauthorized)
		}
		client.Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
		f.cli().Refresh(login.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
		unspent.Exchange(code).WantError(http.StatusBadRequest, "invalid_grant")
		Equal(t, "where their browser is led", p.Open(pending.String()).URL.Path, "/ui/login")
		f.Get(invitation).Want(http.StatusNotFound)
		Equal(t, "upstream credentials", f.Count(`SELECT COUNT(*) FROM connections`), 0)
	}
	dead()
	f.tryPassword(p.Email, Password).Want(http.StatusForbidden, "disabled")
	f.tryPassword(p.Email, "wrong").Want(http.StatusBadRequest, "do not match")
	f.link("another-subject", p.Email).Want(http.StatusForbidden, "disabled")
	Contains(t, f.RunAdmin("", "create-key", p.Email).Stderr, "disabled")

	f.admin.change(p.Email, `{"disabled":false}`).Want(http.StatusNoContent)
	dead()
	p.SignIn(p.Open("/ui/login"), p.Email)
	p.Open("/ui/todos/"+todo).Want(http.StatusOK, "their work", "pending", "0 of 5")
}

func TestNothingIsVendedWhileAPersonIsDisabled(t *testing.T) {
	w := newWorld(t)
	admin := w.Admin()
	atOnce(17, func(i int) Reply {
		if i == 8 {
			return admin.change(w.owner.Email, `{"disabled":true}`).Want(http.StatusNoContent)
		}
		return w.owner.Post("/ui/endpoints", Form("name", "x", "queues", "ci", "verbs", "read", "ttl", "1h"))
	})
	Equal(t, "endpoints", w.Count(`SELECT COUNT(*) FROM endpoints`), 0)
}

func TestQueuesAreHandedOverOnTheRecord(t *testing.T) {
	w := newWorld(t)
	admin, other := w.Admin(), w.Other()
	todo := Decode[api.Todo](w.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"theirs","payload":"the payload"}`)).ID
	other.Push("ci", "mine")
	handOver := func(to string) Reply {
		return admin.API(http.MethodPost, "/people/owner@example.com/hand-over", `{"to":"`+to+`"}`)
	}
	handOver(admin.Email).Want(http.StatusConflict, "only a disabled person's")
	admin.Post("/ui/people/change", Form("email", w.owner.Email, "disabled", "true")).Want(http.StatusOK, "hand over")
	handOver(w.owner.Email).Want(http.StatusBadRequest, "not disabled")
	handOver(" Other@example.com").Want(http.StatusOK, `[{"from":"ci","to":"ci-2"},{"from":"github","to":"github"}]`)

	Equal(t, "the payload", string(other.Todo(todo).Payload), `"the payload"`)
	other.API(http.MethodGet, "/queues/ci", "").Want(http.StatusOK, `"pending":1`)
	Equal(t, "what their agent claims", w.agentOf(other.Vend("ci-2", "claim")).Call("claim_next", "").Todo.ID, todo)
	admin.API(http.MethodGet, "/todos/"+todo, "").Want(http.StatusNotFound)
	for _, email := range []string{w.owner.Email, other.Email} {
		admin.API(http.MethodGet, "/audit?kind=queue&person="+email, "").Want(http.StatusOK, "ci of owner@example.com is now ci-2 of other@example.com")
	}
}

func TestLastAdminStaysAndADemotedOneLosesWhatWasAnAdmins(t *testing.T) {
	w := newRelayWorld(t, Modern)
	for _, body := range []string{`{"admin":false}`, `{"disabled":true}`} {
		w.admin.change(w.admin.Email, body).Want(http.StatusConflict, "the last admin")
	}
	w.owner.Post("/ui/people/change", Form("email", w.owner.Email, "admin", "true")).Want(http.StatusForbidden)
	shared, own, invitation := w.admin.VendTools("fake_echo"), w.admin.Vend("ci", "read"), w.admin.invite("friend@example.com", true)
	w.admin.change(w.owner.Email, `{"admin":true}`).Want(http.StatusNoContent)
	second := w.owner.with(w.owner.NewAPIKey())
	second.change(w.admin.Email, `{"admin":false}`).Want(http.StatusNoContent)
	w.agentOf(shared).IsRefused()
	w.agentOf(own).Works()
	w.Get(invitation).Want(http.StatusNotFound)
	w.admin.API(http.MethodGet, "/people", "").Want(http.StatusForbidden)

	second.change(w.admin.Email, `{"admin":true}`).Want(http.StatusNoContent)
	w.admin.API(http.MethodGet, "/people", "").Want(http.StatusForbidden) // the old key does not get it back
	w.admin.API(http.MethodGet, "/endpoints", "").Want(http.StatusOK)
	first := w.admin.with(w.admin.NewAPIKey())
	atOnce(2, func(i int) Reply {
		return []*Person{first, second}[i].change([]string{second.Email, first.Email}[i], `{"disabled":true}`)
	})
	Equal(t, "admins after two disable each other", w.Count(`SELECT COUNT(*) FROM people WHERE admin AND disabled_at IS NULL`), 1)
}

func TestPeopleSeeAndEndTheirSessions(t *testing.T) {
	w := newWorld(t)
	another := func() *Browser {
		b := w.Browser()
		b.Post("/ui/login", Form("email", w.owner.Email, "password", Password), "User-Agent", "<b>Laptop</b>").Want(http.StatusOK)
		return b
	}
	laptop := another()
	w.owner.Submit(w.owner.Open("/ui/account").Want(http.StatusOK, "this browser", "<b>Laptop</b>", "from 127.0.0.1"), "/end").Want(http.StatusOK, "signed out")
	Equal(t, "where the laptop is led", laptop.Open("/").URL.Path, "/ui/login")

	laptop = another()
	change := func(current string) Reply {
		return w.owner.Post("/ui/account/password", Form("current", current, "password", "a new password"))
	}
	change("a wrong guess").Want(http.StatusBadRequest, "not your password")
	laptop.Open("/").Want(http.StatusOK, w.endpoint.Slug)
	change(Password).Want(http.StatusOK, "password changed")
	Equal(t, "where the laptop is led", laptop.Open("/").URL.Path, "/ui/login")
	w.tryPassword(w.owner.Email, Password).Want(http.StatusBadRequest)
	w.tryPassword(w.owner.Email, "a new password").Want(http.StatusOK)
	for range 10 {
		change("a wrong guess")
	}
	change("a new password").Want(http.StatusTooManyRequests)
}

func TestAuditPageFiltersAndExports(t *testing.T) {
	w := newWorld(t, "--limit-calls", "0")
	admin, other := w.Admin(), w.Other()
	client, tokens := w.connect()
	for range 1100 {
		tokens = client.Refresh(tokens.Refresh).Tokens()
	}
	theirs := other.Vend("ci", "read")
	w.owner.Revoke(w.endpoint)
	kinds := func(p *Person, query string) []string {
		return p.Open("/ui/audit?" + query).Want(http.StatusOK).Texts(".entry a.chip")
	}
	Equal(t, "a gone endpoint's", kinds(w.owner, "kind=+Endpoint&endpoint="+strings.ToUpper(w.endpoint.Slug)), []string{"endpoint.revoked", "endpoint.vended"})
	Equal(t, "a family of everyone's, page by page", kinds(admin, "kind=endpoint&limit=2"), []string{"endpoint.revoked", "endpoint.vended", "endpoint.vended"})
	Equal(t, "a client's", kinds(admin, "kind=grant&client="+client.ID), []string{"grant.approved"})
	Equal(t, "a person's", kinds(admin, "kind=endpoint&person=Other@example.com"), []string{"endpoint.vended"})
	Equal(t, "another person's", len(kinds(w.owner, "person="+other.Email))+len(kinds(w.owner, "endpoint="+theirs.Slug)), 0)

	export := w.owner.Open("/ui/audit/export?kind=token.refreshed").Want(http.StatusOK)
	ids := map[string]bool{}
	for line := range strings.Lines(export.Body) {
		ids[decode[api.AuditEntry](t, []byte(line)).ID] = true
	}
	Equal(t, "exported entries", len(ids), 1100)
	Equal(t, "the command's export", Run(t, "", "audit", "--url", w.URL, "--token", w.owner.APIKey, "--kind", "token.refreshed", "--export").Stdout, export.Body)
	Lacks(t, w.owner.Open("/ui/audit/export").Body, theirs.Slug)
	Contains(t, admin.Open("/ui/audit/export").Body, theirs.Slug, w.endpoint.Slug)
}

func TestAuditFindsAllTheEndpointsOfAName(t *testing.T) {
	w := newWorld(t, "--limit-calls", "0")
	w.owner.API(http.MethodPost, "/endpoints", `{"name":"bot-two","queues":["ci"],"verbs":["read"]}`).Want(http.StatusCreated)
	admin, namesakes := w.Admin(), 1
	admin.template(`"queues":["ci"],"verbs":["read"],"people":["*"]`) // whose name is shorter than any slug
	for _, more := range []int{2, 200} {                              // a few are looked up one by one, and many are searched for
		for range more {
			w.owner.Vend("ci", "read")
		}
		namesakes += more
		Equal(t, "entries", len(everyItem[api.AuditEntry](admin, "/audit?endpoint=Bot&")), namesakes)
	}
	Equal(t, "another person's", len(everyItem[api.AuditEntry](w.Other(), "/audit?endpoint=bot&")), 0)

	const likeASlug = "Backup 20260102"
	w.owner.API(http.MethodPost, "/endpoints", `{"name":"`+likeASlug+`","queues":["ci"],"verbs":["read"]}`).Want(http.StatusCreated)
	Equal(t, "by the name as it was typed", len(everyItem[api.AuditEntry](w.owner, "/audit?endpoint="+url.QueryEscape(likeASlug)+"&")), 1)
}

func TestPeopleAreListedWithTheirLiveEndpoints(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		admin := w.Admin()
		has := func(want int) {
			t.Helper()
			Equal(t, "endpoints", Decode[api.Page[api.Person]](admin.API(http.MethodGet, "/people?q=owner", "")).Items[0].Endpoints, want)
			w.countsAreTrue()
		}
		w.owner.VendFor("1m", "ci", "read")
		w.owner.Vend("ci", "read")
		admin.Vend("ci", "read")
		has(3)
		admin.Revoke(w.endpoint)
		time.Sleep(61 * time.Second)
		has(1)
		admin.API(http.MethodPatch, "/people/"+w.owner.Email, `{"disabled":true}`).Want(http.StatusNoContent)
		has(0)
	})
}
