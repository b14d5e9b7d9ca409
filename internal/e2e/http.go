package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
)

// Reply is a whole HTTP response.
type Reply struct {
	t      testing.TB
	URL    *url.URL // what was asked for
	Status int
	Header http.Header
	Body   string
}

// Request builds a request. A target that starts with / is below the base URL. Headers come as
// name, value, name, value.
func (s *Server) Request(method, target, body string, headers ...string) *http.Request {
	if strings.HasPrefix(target, "/") {
		target = s.URL + target
	}
	r := Must(http.NewRequestWithContext(s.T.Context(), method, target, strings.NewReader(body)))(s.T)
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Del(headers[i]); headers[i+1] != "" {
			r.Header.Set(headers[i], headers[i+1])
		}
	}
	return r
}

func (s *Server) send(client *http.Client, r *http.Request) Reply {
	s.T.Helper()
	resp, err := client.Do(r)
	Check(s.T, err)
	defer resp.Body.Close()
	return Reply{s.T, r.URL, resp.StatusCode, resp.Header, string(Must(io.ReadAll(resp.Body))(s.T))}
}

// Do sends a request with no cookie.
func (s *Server) Do(method, target, body string, headers ...string) Reply {
	s.T.Helper()
	return s.send(s.HTTP, s.Request(method, target, body, headers...))
}

// Get fetches a target with no credential.
func (s *Server) Get(target string, headers ...string) Reply {
	s.T.Helper()
	return s.Do(http.MethodGet, target, "", headers...)
}

var formHeaders = []string{"Content-Type", "application/x-www-form-urlencoded"}

// PostForm posts a form with no cookie.
func (s *Server) PostForm(target string, form url.Values, headers ...string) Reply {
	s.T.Helper()
	return s.Do(http.MethodPost, target, form.Encode(), append(headers, formHeaders...)...)
}

// API calls the operator API with a credential, which may be empty.
func (s *Server) API(credential, method, path, body string) Reply {
	s.T.Helper()
	return s.Do(method, "/api/v1"+path, body, "Authorization", Bearer(credential), "Content-Type", "application/json")
}

// Bearer is the Authorization header for a credential, or no header for none.
func Bearer(credential string) string {
	if credential == "" {
		return ""
	}
	return "Bearer " + credential
}

// Want stops the test unless the reply has the status, and each of the texts in its body.
func (r Reply) Want(status int, texts ...string) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s: status %d, want %d; location %q; body:\n%.3000s", r.URL.Path, r.Status, status, r.Header.Get("Location"), r.Body)
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "text/html") {
		Contains(r.t, r.Text("body"), texts...)
	} else {
		Contains(r.t, r.Body, texts...)
	}
	return r
}

// WantProblem stops the test unless the reply is this problem of the API, with exactly this challenge.
func (r Reply) WantProblem(status int, code, challenge string) Reply {
	r.t.Helper()
	r.Want(status, `"code":"`+code+`"`)
	Equal(r.t, "the type", r.Header.Get("Content-Type"), "application/problem+json")
	Equal(r.t, "the challenge", r.Header.Get("WWW-Authenticate"), challenge)
	return r
}

// Location is where a redirect leads.
func (r Reply) Location() *url.URL {
	r.t.Helper()
	return Must(r.URL.Parse(r.Want(http.StatusSeeOther).Header.Get("Location")))(r.t)
}

// Find selects elements of a page.
func (r Reply) Find(selector string) *goquery.Selection {
	return Must(goquery.NewDocumentFromReader(strings.NewReader(r.Body)))(r.t).Find(selector)
}

// Texts is what a person reads in each of the selected elements.
func (r Reply) Texts(selector string) []string {
	return r.Find(selector).Map(func(_ int, s *goquery.Selection) string { return strings.Join(strings.Fields(s.Text()), " ") })
}

// Text is Texts in one string.
func (r Reply) Text(selector string) string { return strings.Join(r.Texts(selector), " ") }

// Decode reads a JSON reply.
func Decode[T any](r Reply) T {
	r.t.Helper()
	return decode[T](r.t, []byte(r.Body))
}

func decode[T any](t testing.TB, data []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatalf("%v in %.2000s", err, data)
	}
	return v
}

// JSON writes a value.
func JSON[T any](v T) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// Form makes a form from name, value, name, value.
func Form(pairs ...string) url.Values { return With(url.Values{}, pairs...) }

// With returns the form with fields set, or removed where the value is empty.
func With(form url.Values, pairs ...string) url.Values {
	changed, _ := url.ParseQuery(form.Encode()) // a copy
	for i := 0; i < len(pairs); i += 2 {
		if changed.Del(pairs[i]); pairs[i+1] != "" {
			changed.Set(pairs[i], pairs[i+1])
		}
	}
	return changed
}

// Buffered reads each request's body before a reverse proxy gets it. net/http closes that body when
// the reply begins, and a proxy that is still reading it then drops the reply.
func Buffered(proxy http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // one that is cut short fails at the server
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
