package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"switchboard/internal/gate"
	"switchboard/internal/upstream"
)

const interrupted = "Authorization is required out of band"

func TestRacingCallsRefreshOnce(t *testing.T) {
	eachUpstreamEra(t, func(t *testing.T, r relayWorld) {
		w := withProvider(r)
		w.provider.set(func(s *providerState) { s.listsAnonymously, s.expiresIn = true, -1 })
		one, two := w.agentOf(w.owner.VendTools("fake_echo")), w.agentOf(w.owner.VendTools("fake_echo"))
		w.owner.connectTo("fake")
		w.provider.set(func(s *providerState) { s.expiresIn = 3600 })
		// First the token is due by its own lifetime, and then the upstream refuses it.
		for round := range 3 {
			var replies []<-chan Reply
			for range 10 {
				replies = append(replies, one.inBackground("fake_echo"), two.inBackground("fake_echo"))
			}
			for _, reply := range replies {
				Equal(t, "the error", Receive(t, "a reply", reply).Result().Error, "")
			}
			Equal(t, "token requests", w.tokenRequests(), 2+round)
			if w.provider.kill("access"); round == 1 {
				w.Restart() // the rotated token was stored
			}
		}
	})
}

func TestRotatedTokenIsNotUsedUnlessItIsStored(t *testing.T) {
	w := newOAuthWorld(t)
	agent := w.connected("fake_echo")
	mend := w.breakWrites("UPDATE", "connections")
	w.provider.kill("access")
	Contains(t, agent.Try("fake_echo", "").Error, "refreshing the credential for fake is taking long")
	Lacks(t, w.fake.seen.String(), "upsecret-access-2")

	mend()
	agent.Call("fake_echo", "")
	Equal(t, "token requests", w.tokenRequests(), 2)
}

func TestRefreshThatOutlastsItsCallIsStillStored(t *testing.T) {
	w := newOAuthWorld(t)
	agent, answer := w.connected("fake_echo"), make(chan struct{})
	w.provider.kill("access")
	w.provider.set(func(s *providerState) {
		s.tokenFault = func(reply http.ResponseWriter, r *http.Request) {
			<-answer
			s.tokenFault, s.tokenRequests = nil, s.tokenRequests[:1]
			w.provider.token(reply, r)
		}
	})
	failed := agent.Try("fake_echo", "").Error
	close(answer)
	Contains(t, failed, "is taking long")
	agent.Call("fake_echo", "")
	Equal(t, "token requests", w.tokenRequests(), 2)
}

func refusing(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { gate.JSON(w, status, gate.ErrorBody{Error: code}) }
}

func TestOnlyAFinalRefusalDiscardsACredential(t *testing.T) {
	w := newOAuthWorld(t)
	agent := w.connected("fake_echo")
	for _, fault := range []http.HandlerFunc{
		refusing(http.StatusServiceUnavailable, "invalid_grant"), refusing(http.StatusTooManyRequests, ""), refusing(http.StatusBadRequest, "temporarily_unavailable"),
		page("<p>maintenance"), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		w.provider.kill("access")
		w.provider.set(func(s *providerState) { s.tokenFault = fault })
		Contains(t, agent.Try("fake_echo", "").Error, "internal: the token endpoint of fake")
		w.provider.set(func(s *providerState) { s.tokenFault = nil })
		agent.Call("fake_echo", "")
	}
	w.provider.kill("access")
	w.provider.set(func(s *providerState) { s.tokenFault = refusing(http.StatusBadRequest, "interaction_required") })
	Contains(t, agent.Try("fake_echo", "").Error, interrupted)
	w.provider.set(func(s *providerState) { s.tokenFault = nil })
	w.fake.onCall(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	Contains(t, agent.Try("fake_echo", "").Error, interrupted)
	w.fake.setGate(w.provider.guard)
	agent.Call("fake_echo", "")
	Equal(t, "expiries", len(w.trail("connector.auth_expired")), 0)

	w.provider.kill("upsecret")
	Contains(t, agent.Try("fake_echo", "").Error, "fake no longer accepts its credential", interrupted)
	before := w.tokenRequests()
	Contains(t, agent.Try("fake_echo", "").Error, interrupted)
	Equal(t, "token requests with a dead credential", w.tokenRequests(), before)
	Equal(t, "expiries", w.trail("connector.auth_expired"), []string{"server | fake: its refresh was refused with invalid_grant | 1"})
	Equal(t, "interrupts that were audited after the expiry", w.Count(`SELECT COUNT(*) FROM audit WHERE detail LIKE '%credential expired%'
		AND id > (SELECT id FROM audit WHERE kind = 'connector.auth_expired')`), 2)
	w.owner.Open("/ui/upstreams").Want(http.StatusOK, "expired", "reconnect")
	w.owner.connectTo("fake")
	agent.Call("fake_echo", "")
}

func TestShortScopeAsksForMore(t *testing.T) {
	w := newOAuthWorld(t)
	agent := w.connected("fake_echo", "fake_write")
	w.fake.setGate(func(rw http.ResponseWriter, r *http.Request, body string) bool {
		if strings.Contains(body, `"name":"write"`) && strings.HasSuffix(r.Header.Get("Authorization"), "-1") {
			rw.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
			rw.WriteHeader(http.StatusForbidden)
			return true
		}
		return w.provider.guard(rw, r, body)
	})
	Contains(t, agent.Try("fake_write", "").Error, "fake needs more access", interrupted)
	agent.Call("fake_echo", "")
	asked := func() string { return w.owner.pressConnect("fake").Location().Query().Get("scope") }
	back := w.owner.authorizeAt("fake")
	w.owner.Open(w.URL+back.Path+"?"+With(back.Query(), "code", "", "error", "invalid_scope").Encode()).Want(http.StatusConflict, "invalid_scope")
	Equal(t, "the scopes after the provider has refused them", asked(), "read")
	agent.Try("fake_write", "")
	Equal(t, "the scopes that are asked for", asked(), "read write")
	w.owner.connectTo("fake")
	agent.Call("fake_write", "")

	wider := w.spec()
	wider.OAuth.Scopes = []string{"read", "admin", "offline_access"}
	w.admin.PutUpstream("fake", wider).Want(http.StatusOK)
	Contains(t, agent.Try("fake_echo", "").Error, "fake needs more access")
	w.provider.set(func(s *providerState) { s.scope = "read write" })
	w.owner.Open(w.owner.authorizeAt("fake").String()).Want(http.StatusConflict, `["admin"] is missing`)
	w.provider.set(func(s *providerState) { s.scope = "read,admin" })
	w.owner.connectTo("fake")
	agent.Call("fake_echo", "")
}

func TestPastedTokenIsEachPersonsOwn(t *testing.T) {
	w := newRelayWorld(t, Older)
	spec := w.fake.spec()
	spec.Token = &upstream.PastedToken{}
	w.admin.PutUpstream("fake", spec).Want(http.StatusOK)
	mine, theirs := w.agentOf(w.owner.VendTools("fake_echo", "fake_wait")), w.agentOf(w.admin.VendTools("fake_echo"))
	unseen := upstream.Spec{URL: "https://elsewhere.example/mcp", Token: spec.Token}
	w.admin.PutUpstream("moving", spec).Want(http.StatusOK)
	stale := w.owner.Open("/ui/upstreams/moving/connect")
	w.admin.PutUpstream("moving", unseen).Want(http.StatusOK)
	w.owner.Submit(stale, "/connect", "token", "for-the-old-host").Want(http.StatusConflict, "look at it again", "elsewhere.example")
	Lacks(t, w.owner.pressConnect("fake", "token", "two words").Want(http.StatusBadRequest, "paste the token alone").Body, "two words")
	w.owner.pressConnect("fake", "token", " bearer owners-token\r\n").Want(http.StatusOK, "fake is connected")
	Contains(t, theirs.Try("fake_echo", "").Error, "fake is not connected")
	w.admin.pressConnect("fake", "token", "admins-token").Want(http.StatusOK)
	for agent, tokens := range map[*Agent][]string{mine: {"owners-token", "admins-token"}, theirs: {"admins-token", "owners-token"}} {
		agent.Call("fake_echo", "") // which opens its session
		before := len(w.fake.seen.String())
		agent.Call("fake_echo", "")
		Contains(t, w.fake.seen.String()[before:], "Authorization: Bearer "+tokens[0]+"\r\n")
		Lacks(t, w.fake.seen.String()[before:], tokens[1])
	}
	Lacks(t, w.stored(), "owners-token", "admins-token")

	running := mine.inBackground("fake_wait")
	Receive(t, "the call", w.fake.started)
	w.owner.Submit(w.owner.Open("/ui/upstreams"), "/disconnect").Want(http.StatusOK, "not connected")
	Contains(t, Receive(t, "the reply", running).Result().Error, "the call was cancelled")
	Receive(t, "the cancellation", w.fake.cancelled)
	Contains(t, mine.Try("fake_echo", "").Error, interrupted)

	// Pointing the upstream elsewhere takes no token along.
	elsewhere := newFakeServer(t, Modern)
	moved := spec
	moved.URL = elsewhere.URL + "/mcp"
	w.admin.PutUpstream("fake", moved).Want(http.StatusOK)
	Contains(t, theirs.Try("fake_echo", "").Error, "fake is not connected")
	w.admin.VendTools("fake_echo")
	Lacks(t, elsewhere.seen.String(), "admins-token")
	w.admin.PutUpstream("fake", spec).Want(http.StatusOK)
	theirs.Call("fake_echo", "")
}

func TestNoUpstreamSecretIsShownLoggedOrStored(t *testing.T) {
	t.Parallel()
	fake := newFakeServer(t, Older)
	s := StartBinary(t, "--log-level", "debug")
	w := withProvider(relayWorld{s, s.Admin(), s.Owner(), fake})
	failing := w.owner.authorizeAt("fake")
	shown := w.owner.Open(strings.Replace(failing.String(), "upsecret-code", "upsecret-wrong", 1)).Want(http.StatusServiceUnavailable, "invalid_grant").Body
	agent := w.connected("fake_whoami", "fake_refuse")
	for _, killed := range []string{"nothing", "access", "upsecret"} {
		w.provider.kill(killed)
		shown += agent.Post("fake_whoami", "").Body + agent.Post("fake_refuse", `"code":1`).Body + agent.List().Body
	}
	Contains(t, shown, "Bearer [redacted]", interrupted)
	shown += w.admin.API(http.MethodGet, "/audit?limit=100", "").Want(http.StatusOK, "connector.auth_expired").Body + w.owner.Open("/ui/upstreams").Body
	shown += w.stored()
	w.Stop()
	secrets := []string{"upsecret", "sbo_"}
	for _, request := range w.provider.state().tokenRequests[:2] {
		secrets = append(secrets, request["code_verifier"][0])
	}
	Contains(t, w.Output.String(), "/callback")
	Lacks(t, shown+w.Output.String(), secrets...)
}

func TestRefusalOfAnotherCallsTokenCostsNoRefresh(t *testing.T) {
	w := newOAuthWorld(t)
	slow, other := w.connected("fake_echo"), w.agentOf(w.owner.VendTools("fake_echo"))
	opening, proceed, first := make(chan struct{}), make(chan struct{}), atomic.Bool{}
	w.fake.setGate(func(rw http.ResponseWriter, r *http.Request, body string) bool {
		if strings.Contains(body, `"initialize"`) && first.CompareAndSwap(false, true) {
			close(opening)
			<-proceed
		}
		return w.provider.guard(rw, r, body)
	})
	w.provider.kill("access")
	stale := slow.inBackground("fake_echo")
	Receive(t, "the opening of the session", opening)
	other.Call("fake_echo", "")
	refreshes := w.tokenRequests()
	fresh := slow.inBackground("fake_echo")
	for range 20 { // meanwhile it joins the session that is being opened
		other.Call("fake_echo", "")
	}
	close(proceed)
	Equal(t, "the errors", Receive(t, "a reply", stale).Result().Error+Receive(t, "a reply", fresh).Result().Error, "")
	Equal(t, "token requests", w.tokenRequests(), refreshes)
}
