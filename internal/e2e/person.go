package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"

	"github.com/PuerkitoBio/goquery"
	"github.com/alexedwards/argon2id"

	"switchboard/internal/app"
	"switchboard/internal/audit"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
	"switchboard/store"
	"switchboard/web/api"
)

// Password is everyone's.
const Password = "correct horse battery staple"

// Browser keeps cookies, follows redirects inside the console, and submits forms as they are on the page.
type Browser struct {
	s   *Server
	Jar http.CookieJar
}

// Browser returns one that is signed out.
func (s *Server) Browser() *Browser { return &Browser{s, Must(cookiejar.New(nil))(s.T)} }

// Do sends a request and follows the server's redirects to its own pages. It stops at one that
// leads elsewhere, such as to a client's callback.
func (b *Browser) Do(r *http.Request) Reply {
	b.s.T.Helper()
	client := *b.s.HTTP
	client.Jar = b.Jar
	reply := b.s.send(&client, r)
	if reply.Status == http.StatusSeeOther && strings.HasPrefix(reply.Location().String(), b.s.URL+"/") {
		return b.Open(reply.Location().String())
	}
	return reply
}

// Open goes to a page.
func (b *Browser) Open(target string) Reply {
	b.s.T.Helper()
	return b.Do(b.s.Request(http.MethodGet, target, ""))
}

// Post sends a form that is on no page.
func (b *Browser) Post(target string, form url.Values, headers ...string) Reply {
	b.s.T.Helper()
	return b.Do(b.s.Request(http.MethodPost, target, form.Encode(), append(headers, formHeaders...)...))
}

// Submit posts the page's first form whose action ends with the text or, failing that, has it, with its hidden fields
// and the given ones.
func (b *Browser) Submit(page Reply, action string, fields ...string) Reply {
	b.s.T.Helper()
	form := page.Find(`form[method=post][action$="` + action + `"]`).First()
	if form.Length() == 0 {
		form = page.Find(`form[method=post][action*="` + action + `"]`).First()
	}
	if form.Length() == 0 {
		b.s.T.Fatalf("%s (status %d) has no form for %s:\n%s", page.URL.Path, page.Status, action, page.Text("body"))
	}
	hidden := url.Values{}
	form.Find("input[type=hidden]").Each(func(_ int, input *goquery.Selection) { hidden.Add(input.AttrOr("name", ""), input.AttrOr("value", "")) })
	return b.Post(Must(page.URL.Parse(form.AttrOr("action", "")))(b.s.T).String(), With(hidden, fields...))
}

// SignIn fills in the sign-in page.
func (b *Browser) SignIn(page Reply, email string) Reply {
	b.s.T.Helper()
	return b.Submit(page, "/login", "email", email, "password", Password)
}

// Person has an account, a browser that is signed in, and an API key with all their scopes.
type Person struct {
	*Browser
	Email  string
	APIKey string
}

// Owner adds the usual person, who is no admin.
func (s *Server) Owner() *Person { return s.AddPerson("owner@example.com", false) }

// Other adds a second person.
func (s *Server) Other() *Person { return s.AddPerson("other@example.com", false) }

// Admin adds an admin.
func (s *Server) Admin() *Person { return s.AddPerson("admin@example.com", true) }

// quickHash is of Password, at the lowest cost. A hash names its own cost, so signing in is as quick.
var quickHash = sync.OnceValues(func() (string, error) {
	return argon2id.CreateHash(Password, &argon2id.Params{Memory: 8, Iterations: 1, Parallelism: 1, SaltLength: 16, KeyLength: 32})
})

// AddPerson does what admin add-user and admin create-key do, and signs in.
func (s *Server) AddPerson(email string, admin bool) *Person {
	s.T.Helper()
	p := &Person{Browser: s.Browser(), Email: email}
	account := people.Account{Person: people.Person{ID: secret.NewID(), Email: email, Admin: admin}, PasswordHash: Must(quickHash())(s.T)}
	s.withStore(func(db *store.Store) { Check(s.T, db.AddPerson(s.T.Context(), account, audit.ByShell)) })
	p.APIKey = p.NewAPIKey()
	p.SignIn(p.Open("/ui/login"), email).Want(http.StatusOK, email)
	return p
}

// NewAPIKey makes another key, with the scopes or with all.
func (p *Person) NewAPIKey(scopes ...people.Scope) (key string) {
	t := p.s.T
	p.s.withStore(func(db *store.Store) {
		rules := people.NewService(db)
		by := Must(rules.ActAs(t.Context(), p.Email))(t)
		if len(scopes) == 0 {
			scopes = by.Scopes
		}
		key = Must(rules.CreateAPIKey(t.Context(), by, people.KeyRequest{Name: "test", Scopes: []string{text.Join(scopes, ",")}, TTL: "90d"}))(t)
	})
	return key
}

func (s *Server) withStore(act func(*store.Store)) {
	Check(s.T, app.Data{DataDir: s.Dir, DatabaseURL: s.Database}.WithStore(s.T.Context(), func(db *store.Store) error {
		act(db)
		return nil
	}))
}

// API calls the operator API with the person's key.
func (p *Person) API(method, path, body string) Reply {
	p.s.T.Helper()
	return p.s.API(p.APIKey, method, path, body)
}

// AllVerbs is a scope that can do everything.
const AllVerbs = "read,claim,complete,push"

// Vend makes an endpoint with a key, until revoked.
func (p *Person) Vend(queues, verbs string) api.Endpoint {
	p.s.T.Helper()
	return p.VendFor(text.UntilRevoked, queues, verbs)
}

// VendFor makes an endpoint with a key and a lifetime.
func (p *Person) VendFor(ttl, queues, verbs string) api.Endpoint {
	p.s.T.Helper()
	body := JSON(api.NewEndpoint{Name: "bot", Terms: api.Terms{Queues: []string{queues}, Verbs: []string{verbs}, TTL: &ttl}})
	return Decode[api.Endpoint](p.API(http.MethodPost, "/endpoints", body).Want(http.StatusCreated))
}

// Revoke ends an endpoint.
func (p *Person) Revoke(e api.Endpoint) {
	p.s.T.Helper()
	p.API(http.MethodDelete, "/endpoints/"+e.Slug, "").Want(http.StatusNoContent)
}

// Push adds a todo, and returns its id.
func (p *Person) Push(queue, title string) string {
	p.s.T.Helper()
	return Decode[api.Todo](p.API(http.MethodPost, "/queues/"+queue+"/todos", JSON(api.NewTodo{Title: title})).Want(http.StatusCreated)).ID
}

// Todo shows a todo.
func (p *Person) Todo(id string) api.Todo {
	p.s.T.Helper()
	return Decode[api.Todo](p.API(http.MethodGet, "/todos/"+id, "").Want(http.StatusOK))
}

// PutUpstream adds or replaces an upstream.
func (p *Person) PutUpstream(name string, spec upstream.Spec) Reply {
	p.s.T.Helper()
	return p.API(http.MethodPut, "/upstreams/"+name, JSON(spec))
}

// TryVend asks for an endpoint. fields is the inside of the request, without its name.
func (p *Person) TryVend(fields string) Reply {
	p.s.T.Helper()
	return p.API(http.MethodPost, "/endpoints", `{"name":"bot",`+fields+`}`)
}

// VendTools makes an endpoint with a key and upstream tools, until revoked.
func (p *Person) VendTools(tools ...string) api.Endpoint {
	p.s.T.Helper()
	return Decode[api.Endpoint](p.TryVend(`"tools":` + JSON(tools)).Want(http.StatusCreated))
}

// Webhook makes one. fields is the rest of the request's inside.
func (p *Person) Webhook(queue, kind, fields string) api.Webhook {
	p.s.T.Helper()
	body := `{` + strings.TrimSuffix(`"queue":"`+queue+`","kind":"`+kind+`",`+fields, ",") + `}`
	return Decode[api.Webhook](p.API(http.MethodPost, "/webhooks", body).Want(http.StatusCreated))
}

// HubSignature is how GitHub signs a body.
func HubSignature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}
