package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNoSecretIsStoredOrLogged(t *testing.T) {
	t.Parallel()
	s := StartBinary(t, "--log-level", "debug")
	link := Must(url.Parse(setupLink.FindString(s.Output.String())))(t)
	s.Browser().Submit(s.Browser().Open(link.String()), "/setup", "email", "admin@example.com", "password", Password).Want(http.StatusOK)
	w := populate(s)
	w.tryPassword(w.owner.Email, "a mistyped password")

	c := w.RegisterAs(`{"redirect_uris":["` + Callback + `"],"token_endpoint_auth_method":"client_secret_post"}`)
	flow := c.Begin(w.endpoint.URL)
	code := flow.Code(w.owner)
	first := flow.Exchange(code).Tokens()
	second := c.Refresh(first.Refresh).Tokens()
	agent := w.as(second.Access)
	agent.Listen("ci")
	w.owner.Push("ci", "a title that is stored")
	lease := agent.Call("claim_next", "").LeaseToken
	w.Agent(w.URL+"/mcp/other?access_token="+first.Access, first.Access).IsRefused()
	rotated := w.owner.Submit(w.owner.Open("/ui/endpoints"), "/rotate-key").Text(".once pre")

	secrets := []string{
		Password, "a mistyped password", w.owner.APIKey, w.endpoint.Key, rotated, c.Secret, code, flow.Verifier,
		first.Access, first.Refresh, second.Access, second.Refresh, lease, agent.Session,
		w.owner.Jar.Cookies(Must(url.Parse(w.URL + "/ui/"))(t))[0].Value,
	}
	search := func() {
		t.Helper()
		stored := s.stored()
		for _, file := range Must(os.ReadDir(s.Dir))(t) {
			stored += string(Must(os.ReadFile(filepath.Join(s.Dir, file.Name())))(t))
			Equal(t, file.Name()+"'s mode", Must(file.Info())(t).Mode().Perm(), 0o600)
		}
		logs := strings.Replace(s.Output.String(), link.String(), "", 1) // printed once, for the operator
		Contains(t, stored+logs, "a title that is stored", "route=/oauth/token")
		for _, secret := range append(secrets, link.Query().Get("token")) {
			random := secret[len(secret)-16:] // the front of a token is its row's id
			for _, form := range []string{random, hex.EncodeToString([]byte(random)), base64.StdEncoding.EncodeToString([]byte(secret))} {
				if strings.Contains(stored+logs, form) {
					t.Errorf("%s is stored or logged", secret)
				}
			}
		}
		// A browser session's own secret is only ever inside its encrypted cookie.
		Equal(t, "a session's secret is there", strings.Contains(stored+logs, "sbs_"), false)
	}
	search()
	Equal(t, "the folder's mode", Must(os.Stat(s.Dir))(t).Mode().Perm(), 0o700)

	c.Refresh(first.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
	w.owner.Revoke(w.endpoint)
	s.Stop()
	search()
}

func TestEverythingCarriesOnAcrossARestart(t *testing.T) {
	t.Parallel()
	w := populate(StartBinary(t))
	c, tokens := w.connect()
	pending, unanswered := c.Begin(w.endpoint.URL), c.Begin(w.endpoint.URL)
	code, page := pending.Code(w.owner), w.owner.Open(unanswered.URL())
	agent := w.as(tokens.Access)
	streams := []Stream{agent.Listen("ci"), w.agent().In(Modern).Listen("ci")}
	client := w.dial(Older)
	client.Listen("ci")
	w.owner.Push("github", "in hand")
	claim := agent.Call("claim_next", "")
	revoked := w.owner.Vend("ci", "read")
	w.owner.Revoke(revoked)

	w.Restart() // which fails unless the process exits cleanly

	for _, stream := range streams {
		agent.WaitEnd(stream)
	}
	Lacks(t, w.Output.String(), "level=WARN", "level=ERROR")
	agent.Call("complete", claim.Lease("")) // in the same session
	id := w.owner.Push("ci", "after the restart")
	Contains(t, Receive(t, "the ring", agent.Listen("ci").Events), id)
	client.Call("get_todo", `"id":"`+id+`"`)
	w.as(c.Refresh(tokens.Refresh).Tokens().Access).Works()
	w.as(pending.Exchange(code).Tokens().Access).Works()
	unanswered.Exchange(w.owner.Submit(page, "/consent", "decision", "approve").Location().Query().Get("code")).Tokens()
	w.Agent(revoked.URL, revoked.Key).IsRefused()
	w.Get("/healthz").Want(http.StatusOK, "ok")
}

func TestShutdownAnswersAWaitingCall(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		waiting := later(func() Result { return w.agent().Call("claim_next", `"wait_seconds":300`) })
		w.Stop()
		Equal(t, "empty", Receive(t, "the answer", waiting).Empty, true)
	})
}

func TestEverySecurityRelevantActIsAudited(t *testing.T) {
	w := newWorld(t)
	c, tokens := w.connect()
	c.Refresh(tokens.Refresh).Tokens()
	w.owner.Submit(w.owner.Open(c.Begin(w.endpoint.URL).URL()), "/consent", "decision", "deny")
	page := w.owner.Open("/ui/endpoints")
	for _, action := range []string{"/disconnect", "/rotate-key", "/revoke", "/logout"} {
		w.owner.Submit(page, action).Want(http.StatusOK)
	}
	kinds := w.column(`SELECT kind || CASE WHEN endpoint = $1 THEN '*' ELSE '' END FROM audit ORDER BY id`, w.endpoint.Slug)
	Equal(t, "the trail, with * for the endpoint that is gone", kinds, []string{
		"person.added", "api_credential.created", "session.started", "endpoint.vended*", "client.registered", "grant.approved*", "token.issued*",
		"token.refreshed*", "grant.denied*", "grant.ended*", "endpoint.key_rotated*", "endpoint.revoked*", "session.ended",
	})
}

func TestServeRefusesUnsafeOrBadFlags(t *testing.T) {
	t.Parallel()
	for want, flags := range map[string][]string{
		"in the clear":                {"--base-url", "http://switchboard.example.com"},
		"not an http or https URL":    {"--base-url", "switchboard.example.com"},
		"--access-token-ttl":          {"--access-token-ttl", "0"},
		"not a duration":              {"--refresh-grace", "soon"},
		"--trusted-proxies":           {"--trusted-proxies", "proxy.example"},
		"--allow-origins":             {"--allow-origins", "*"},
		"--allow-private":             {"--allow-private", "id.corp.example"},
		"not a client metadata":       {"--pin-client-document", writeFile(t, "{}")},
		"choose another address with": {"--listen", Start(t).Addr},
	} {
		got := Run(t, "", append([]string{"serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0"}, flags...)...)
		Contains(t, got.Stderr, want)
		Equal(t, "failed", got.Code != 0, true)
	}
}

func TestSecondServerOnOneFolderRefusesToStart(t *testing.T) {
	t.Parallel()
	s := StartBinaryOn(t, "")
	second := Run(t, "", "serve", "--data-dir", s.Dir, "--listen", "127.0.0.1:0")
	Equal(t, "the exit code", second.Code, 1)
	Contains(t, second.Stderr, "another switchboard is serving from "+s.Dir)
	Equal(t, "an admin command beside the first", Run(t, Password, "admin", "add-user", "a@example.com", "--password-stdin", "--data-dir", s.Dir).Code, 0)

	mistyped := s.Dir + "x"
	Contains(t, Run(t, "", "admin", "create-key", "a@example.com", "--data-dir", mistyped).Stderr, "no database in "+mistyped)
	_, err := os.Stat(mistyped)
	Equal(t, "the folder is missing", os.IsNotExist(err), true)
}
