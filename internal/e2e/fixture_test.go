package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"switchboard/internal/app"
	"switchboard/internal/e2e/programs"
	"switchboard/internal/upstream"
	"switchboard/store"
	"switchboard/web/api"
)

// Each folder in testdata/releases is a database as one version of the schema stored it, with the
// secrets that reach its rows. It is made and opened in a bubble, whose clock always starts at the
// same moment, so nothing in it ever expires. A released one must never be made again.
var newFixture = flag.String("new-fixture", "", "the name of a folder to make in testdata/releases")

type fixtureSecrets struct {
	Email, APIKey, Invitation, Template string
	Cookies                             []*http.Cookie
	Endpoint, Tools, Revoked            api.Endpoint
	ClientID, ClientSecret              string
	Tokens                              Tokens
	Spent                               string
	Webhook                             api.Webhook
	Todos                               map[string]string // by state
	Lease                               string
}

// fixtureFlags keep a notice in its outbox: nothing listens at that port.
var fixtureFlags = []string{"--secret-key", SecretKey, "--notify-url", "http://127.0.0.1:1/"}

var largePayload = JSON(strings.Repeat("é0123456789", 10_000))

func (s *Server) fillEveryTable() (f fixtureSecrets) {
	w, admin := populate(s), s.Admin()
	f = fixtureSecrets{Email: w.owner.Email, APIKey: w.owner.APIKey, Endpoint: w.endpoint, Todos: map[string]string{}}
	f.Cookies, f.Invitation = w.owner.Jar.Cookies(Must(url.Parse(s.URL+"/ui/"))(s.T)), admin.invite("invited@example.com", false)
	f.Template = admin.template(`"queues":["inbox"],"verbs":["read"],"people":["*"]`)
	w.tryPassword(admin.Email, "a mistyped password")

	const host = "https://api.example.com"
	admin.PutUpstream("pasted", upstream.Spec{URL: host, Methods: []string{"GET"}, Token: &upstream.PastedToken{}}).Want(http.StatusOK)
	admin.PutUpstream("oauth", upstream.Spec{URL: host, Methods: []string{"GET"},
		OAuth: &upstream.OAuth{AuthorizationEndpoint: host + "/authorize", TokenEndpoint: host + "/token", ClientID: "id"}}).Want(http.StatusOK)
	w.owner.pressConnect("pasted", "token", "a-token").Want(http.StatusOK)
	w.owner.pressConnect("oauth").Location()
	f.Tools = Decode[api.Endpoint](w.owner.TryVend(`"tools":["pasted_get"],"paths":["pasted:/"],"ttl":"30d"`).Want(http.StatusCreated))
	f.Revoked = w.owner.Vend("ci", "read")
	w.owner.Revoke(f.Revoked)

	c := w.RegisterAs(`{"redirect_uris":["` + Callback + `"],"token_endpoint_auth_method":"client_secret_post"}`)
	f.ClientID, f.ClientSecret, f.Spent = c.ID, c.Secret, c.Connect(w.owner, w.endpoint.URL).Refresh
	f.Tokens = c.Refresh(f.Spent).Tokens()
	w.reuseToken()

	f.Todos["done"] = w.agent().Call("push_todo", `"queue":"ci","title":"done","dedup_key":"k","payload":`+largePayload).ID
	w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(`"result":{"ok":true}`))
	f.Todos["claimed"] = string(w.Peer(w.endpoint).Send("m", `,"metadata":{"queue":"ci","openwop":{"permittedPurposes":["review"]}}`).ID)
	f.Lease = w.agent().Call("claim_next", "").Lease("")
	f.Todos["canceled"] = string(Answer[a2a.Task](w.Peer(w.endpoint).Call("CancelTask", idOf(w.Peer(w.endpoint).Send("n", onCI)))).ID)
	w.owner.needs("needy", "pasted", "oauth").Want(http.StatusOK)
	f.Todos["waiting"], f.Todos["failed"] = w.owner.Push("needy", "waiting"), w.owner.Push("needy", "declined")
	w.owner.resolve(f.Todos["failed"], `{"outcome":"declined"}`).Want(http.StatusOK)
	f.Webhook = w.owner.Webhook("ci", "github", "")
	f.Todos["pending"] = w.github(f.Webhook, "issues", "1", issueOpened).made()
	// Only a server with no admin has one of these.
	Must(w.DB().Exec(`INSERT INTO setup_links (id, hash, expires_at) VALUES ('spent', $1, 0)`, []byte{1}))(s.T)
	return f
}

func TestMakeFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("it runs only with -new-fixture")
	}
	InBubble(t, fixtureFlags, func(t *testing.T, s *Server) {
		dir, file, secrets := filepath.Join("testdata/releases", *newFixture), filepath.Join(t.TempDir(), "backup"), s.fillEveryTable()
		for _, table := range s.column(`SELECT name FROM sqlite_schema WHERE type = 'table'`) {
			Equal(t, table+" has a row", s.Count(`SELECT COUNT(*) FROM `+table) > 0, true)
		}
		Check(t, app.Data{DataDir: s.Dir}.Backup(t.Context(), file))
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		Must(packer.Write(Must(os.ReadFile(file))(t)))(t)
		Check(t, errors.Join(packer.Close(), os.MkdirAll(dir, 0o750), os.WriteFile(dir+"/switchboard.db.gz", packed.Bytes(), 0o600),
			os.WriteFile(dir+"/secrets.json", Must(json.MarshalIndent(secrets, "", "  "))(t), 0o600)))
	})
}

func TestDatabaseOfEveryReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	for _, entry := range Must(os.ReadDir("testdata/releases"))(t) {
		dir, data := filepath.Join("testdata/releases", entry.Name()), t.TempDir()
		f := decode[fixtureSecrets](t, Must(os.ReadFile(dir+"/secrets.json"))(t))
		packed := Must(gzip.NewReader(bytes.NewReader(Must(os.ReadFile(dir + "/switchboard.db.gz"))(t))))(t)
		Check(t, os.WriteFile(filepath.Join(data, "switchboard.db"), Must(io.ReadAll(packed))(t), 0o600))
		InBubble(t, nil, func(t *testing.T, s *Server) {
			fresh, layout := []string(nil), `SELECT m.name || ' ' || COALESCE(c.name, '') FROM sqlite_schema m LEFT JOIN pragma_table_info(m.name) c ORDER BY m.name, c.cid`
			if s.Database == "" {
				fresh = s.column(layout)
			}
			s.Stop()
			s.Dir = data
			if programs.OnPostgres() {
				old := app.Data{DataDir: data}
				Check(t, old.WithStore(t.Context(), func(*store.Store) error { return nil }))
				Check(t, old.CopyTo(t.Context(), s.Database, func(string, int, bool) {}))
			}
			s.Restart(fixtureFlags...)
			if s.Database == "" {
				Equal(t, "its tables, columns and indexes", s.column(layout), fresh)
			}
			s.hasAllOf(f)
		})
	}
}

func (s *Server) hasAllOf(f fixtureSecrets) {
	t := s.T
	w := world{s, &Person{Browser: s.Browser(), Email: f.Email, APIKey: f.APIKey}, f.Endpoint}
	s.isIntact()
	Equal(t, "notices", s.Count(`SELECT COUNT(*) FROM notices`) > 0, true)
	w.owner.Jar.SetCookies(Must(url.Parse(s.URL+"/ui/"))(t), f.Cookies)
	w.owner.Open("/ui/audit").Want(http.StatusOK, f.Revoked.Slug)
	s.Browser().SignIn(s.Browser().Open("/ui/login"), "admin@example.com").Want(http.StatusOK, "admin@example.com")
	s.Browser().Open(f.Invitation).Want(http.StatusOK)
	w.owner.through(f.Template).Works()

	for state, id := range f.Todos {
		Equal(t, "a todo's state", string(w.owner.stateOf(id)), state)
	}
	done := w.owner.Todo(f.Todos["done"])
	Equal(t, "its contents are whole", string(done.Payload) == largePayload && string(done.Result) == `{"ok":true}`, true)
	Equal(t, "a dedup key's todo", w.agent().Call("push_todo", `"queue":"ci","title":"again","dedup_key":"k"`).ID, done.ID)
	Equal(t, "a message's todo", string(w.Peer(w.endpoint).Send("m", onCI).ID), f.Todos["claimed"])
	Equal(t, "its label", w.agent().Call("complete", f.Lease).Todo.PermittedPurposes, []string{"review"})
	w.github(f.Webhook, "issues", "1", issueOpened).Want(http.StatusAccepted, "duplicate")
	w.owner.needs("needy", "pasted").Want(http.StatusOK, `"waiting":0`) // for which the sealed token must open

	s.agentOf(f.Tools).List().Want(http.StatusOK, "pasted_get")
	s.agentOf(f.Revoked).IsRefused()
	w.as(f.Tokens.Access).Works()
	c := s.KnownClient(f.ClientID, f.ClientSecret, Callback)
	agent := w.as(c.Refresh(f.Tokens.Refresh).Tokens().Access)
	agent.Works()
	c.Refresh(f.Spent).WantError(http.StatusBadRequest, "invalid_grant")
	agent.IsRefused()
}
