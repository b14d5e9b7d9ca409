package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// publisher is an https host of client metadata documents.
type publisher struct {
	*httptest.Server
	fetches atomic.Int32
	answer  atomic.Pointer[http.HandlerFunc]
	caFile  string
}

func newPublisher(t *testing.T) *publisher {
	p := &publisher{}
	p.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.fetches.Add(1)
		(*p.answer.Load())(w, r)
	}))
	t.Cleanup(p.Close)
	p.caFile = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Certificate().Raw})))
	p.publish(`"client_name":"Example App","redirect_uris":["` + Callback + `"]`)
	return p
}

func (p *publisher) id() string   { return p.URL + "/client.json" }
func (p *publisher) host() string { return p.Listener.Addr().String() }

// flags let a server fetch from this publisher.
func (p *publisher) flags() []string {
	return []string{"--ca-file", p.caFile, "--allow-private", p.host()}
}

func (p *publisher) serve(answer http.HandlerFunc) { p.answer.Store(&answer) }

// publish serves a document that names itself, with the fields and the headers.
func (p *publisher) publish(fields string, headers ...string) {
	p.serve(func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		fmt.Fprintf(w, `{"client_id":%q,%s}`, p.URL+r.URL.RequestURI(), fields)
	})
}

func documentWorld(t *testing.T) (world, *publisher, *Client) {
	p := newPublisher(t)
	w := newWorld(t, p.flags()...)
	return w, p, w.KnownClient(p.id(), "", Callback)
}

func (w world) ageDocuments() { Must(w.DB().Exec(`UPDATE clients SET fresh_until = 1`))(w.T) }

func TestDocumentClientConnectsAndItsHostIsItsIdentity(t *testing.T) {
	w, p, c := documentWorld(t)
	w.Get("/.well-known/oauth-authorization-server").Want(http.StatusOK, `"client_id_metadata_document_supported":true`)
	page := w.owner.Open(c.Begin(w.endpoint.URL).URL()).Want(http.StatusOK, "Example App", "any program on this computer")
	Contains(t, page.Text(".identity"), "verified host "+p.host())
	tokens := c.Connect(w.owner, w.endpoint.URL)
	w.as(tokens.Access).Works()

	w.ageDocuments()
	w.as(c.Refresh(tokens.Refresh).Tokens().Access).Works()
	Equal(t, "fetches, with none for the refresh", p.fetches.Load(), 1)

	p.publish(`"redirect_uris":["https://app.example/cb","` + Callback + `"]`)
	Lacks(t, w.owner.Open(c.Begin(w.endpoint.URL).URL()).Want(http.StatusOK, "an unnamed app").Body, "any program")
}

func TestStrangersCauseNoFetch(t *testing.T) {
	w, p, c := documentWorld(t)
	Equal(t, "where it leads", w.Browser().Open(c.Begin(w.endpoint.URL).URL()).URL.Path, "/ui/login")
	c.Refresh("sbr_x").WantError(http.StatusUnauthorized, "invalid_client")
	c.Post("/oauth/revoke", Form("token", "x")).WantError(http.StatusUnauthorized, "invalid_client")
	Equal(t, "fetches", p.fetches.Load(), 0)

	browser := w.Browser()
	browser.SignIn(browser.Open(c.Begin(w.endpoint.URL).URL()), w.owner.Email).Want(http.StatusOK, "Example App")
	Equal(t, "fetches after sign-in", p.fetches.Load(), 1)
}

func TestDocumentOnAPrivateAddressIsNotFetched(t *testing.T) {
	p := newPublisher(t)
	w := newWorld(t, "--ca-file", p.caFile)
	for _, id := range []string{p.id(), strings.Replace(p.id(), "127.0.0.1", "localhost", 1)} {
		w.owner.Open(w.KnownClient(id, "", Callback).Begin(w.endpoint.URL).URL()).Want(http.StatusBadRequest, "not on the public internet")
	}
	Equal(t, "fetches", p.fetches.Load(), 0)
}

func TestBadDocumentsAreRefusedWithTheirCause(t *testing.T) {
	w, p, c := documentWorld(t)
	const redirects = `"redirect_uris":["` + Callback + `"]`
	refused := func(c *Client, cause string) {
		t.Helper()
		w.Restart(p.flags()...) // a person may cause only a few fetches a second
		w.owner.Open(c.Begin(w.endpoint.URL).URL()).Want(http.StatusBadRequest, cause)
	}
	for cause, fields := range map[string]string{
		"not exactly its own URL": redirects + `,"client_id":"` + p.id() + `?"`,
		"redirect_uris":           `"redirect_uris":["javascript:alert(1)"]`,
		"tls_client_auth":         redirects + `,"token_endpoint_auth_methods_supported":["tls_client_auth"]`,
		"private_key_jwt":         redirects + `,"token_endpoint_auth_method":"private_key_jwt"`,
		"larger than 64 KiB":      redirects + `,"padding":"` + strings.Repeat("x", 64<<10) + `"`,
		"not a JSON object":       redirects + `,`,
	} {
		p.publish(fields)
		refused(c, cause)
	}
	p.serve(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere.json", http.StatusFound) })
	before := p.fetches.Load()
	refused(c, "HTTP 302")
	for _, id := range []string{"http://" + p.host() + "/client.json", p.URL, p.URL + "/", p.URL + "/a/../client.json", p.id() + "#x", "https://a@" + p.host() + "/c"} {
		refused(w.KnownClient(id, "", Callback), "must be https, with a path")
	}
	Equal(t, "fetches, with none after the redirect", p.fetches.Load()-before, 1)
	Equal(t, "stored clients", w.clients(), 0)
}

func TestDocumentsCacheHeadersAreFollowedWithinBounds(t *testing.T) {
	w, p, c := documentWorld(t)
	for header, want := range map[string]time.Duration{
		"public, max-age=600": 10 * time.Minute, "max-age=31536000": 24 * time.Hour, "max-age=0": time.Minute,
		"no-store": time.Minute, "no-cache": time.Minute, "": time.Hour,
	} {
		p.publish(`"redirect_uris":["`+Callback+`"]`, "Cache-Control", header)
		w.ageDocuments()
		before := p.fetches.Load()
		c.Begin(w.endpoint.URL).Code(w.owner)
		Equal(t, "fetches for one consent", p.fetches.Load()-before, 1)
		Equal(t, header, time.Until(time.UnixMilli(int64(w.Count(`SELECT fresh_until FROM clients WHERE id = $1`, c.ID)))).Round(time.Minute), want)
	}
}

func TestLastGoodDocumentOutlastsARefusalButNotAWithdrawal(t *testing.T) {
	w, p, c := documentWorld(t)
	c.Connect(w.owner, w.endpoint.URL)
	consent := func(status int) Reply {
		p.serve(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>checking your browser", status) })
		w.ageDocuments()
		return w.owner.Open(c.Begin(w.endpoint.URL).URL())
	}
	for _, status := range []int{http.StatusForbidden, http.StatusServiceUnavailable, http.StatusOK} {
		consent(status).Want(http.StatusOK, "Example App")
	}
	consent(http.StatusNotFound).Want(http.StatusBadRequest, "it is gone")
	consent(http.StatusServiceUnavailable).Want(http.StatusBadRequest, "HTTP 503")
	w.Admin().Open("/ui/clients").Want(http.StatusOK, "Example App")

	p.publish(`"redirect_uris":["https://app.example/new"]`)
	w.owner.Open(c.Begin(w.endpoint.URL).URL()).Want(http.StatusBadRequest, "redirect_uri")
	w.ageDocuments() // a stale copy must not refuse a redirect that has been added since
	p.publish(`"redirect_uris":["` + Callback + `"]`)
	c.Connect(w.owner, w.endpoint.URL)
}

func TestOperatorChoosesWhichDocumentsCount(t *testing.T) {
	w, p, c := documentWorld(t)
	open := func(c *Client) Reply { return w.owner.Open(c.Begin(w.endpoint.URL).URL()) }
	open(c).Want(http.StatusOK)

	w.Restart(append(p.flags(), "--no-client-documents")...)
	w.Get("/.well-known/oauth-authorization-server").Want(http.StatusOK, `"client_id_metadata_document_supported":false`)
	open(c).Want(http.StatusBadRequest, "documents are off")

	w.Restart(append(p.flags(), "--allow-client-documents", p.URL+"/listed.json")...)
	open(c).Want(http.StatusBadRequest, "--allow-client-documents")
	open(w.KnownClient(p.URL+"/listed.json", "", Callback)).Want(http.StatusOK)

	pinned := "\ufeff{\r\n\"client_id\":\"" + p.id() + "\",\"client_name\":\"Pinned\",\"redirect_uris\":[\"" + Callback + "\"]}\r\n"
	w.Restart(append(p.flags(), "--pin-client-document", writeFile(t, pinned))...)
	open(c).Want(http.StatusOK, "Pinned")
	Equal(t, "fetches", p.fetches.Load(), 2)
}

func TestPinnedDocumentIsNeverPurged(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		w.Register()
		Must(w.DB().Exec(`UPDATE clients SET created_at = 0`))(t)
		time.Sleep(2 * time.Minute)
		Equal(t, "clients", w.column(`SELECT id FROM clients WHERE kind <> 'built-in'`), []string{claudeCodeID})
	}, "--pin-client-document", writeFile(t, claudeCodeDocument))
}
