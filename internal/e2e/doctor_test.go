package e2e

import (
	"net/http"
	"strings"
	"testing"
)

// marks keeps the first character of each of the doctor's checks.
func marks(report string) (marks string) {
	for line := range strings.Lines(report) {
		if mark, _, _ := strings.Cut(line, " "); mark != "from" {
			marks += mark
		}
	}
	return marks
}

func TestDoctorPassesAHealthyServerAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := populate(behind(t, "/sb", nil, nil))
	id := w.owner.Push("ci", "untouched")
	for _, verbs := range []string{"read", "claim", "push"} {
		e := w.owner.Vend("ci", verbs)
		got := Run(t, e.Key+"\r\n", "doctor", e.URL, "--key-stdin")
		Equal(t, got.Stdout+got.Stderr, marks(got.Stdout), "✓✓✓✓✓✓✓✓")
		Equal(t, "the exit code", got.Code, 0)
		Contains(t, got.Stdout, "answers, one of")
		Lacks(t, got.Stdout, e.Key)
	}
	Equal(t, "with only the base URL", marks(Run(t, "", "doctor", w.URL+"/").Stdout), "✓✓✓✓✓✓")
	Equal(t, "what it left", []int{w.owner.Todo(id).Attempts, w.Count(`SELECT COUNT(*) FROM todos`), w.clients(), len(w.trail("request.refused"))}, []int{0, 1, 0, 0})

	wrongKey := Run(t, "sbk_wrong", "doctor", w.endpoint.URL, "--key-stdin")
	Equal(t, "with a wrong key", marks(wrongKey.Stdout), "✓✓✓✓✓✓✗-")
	otherName := Run(t, "", "doctor", "http://"+w.Addr+"/sb")
	Equal(t, "under another name", marks(otherName.Stdout), "✓✓✗---")
	Contains(t, otherName.Stdout, "--base-url")
	w.Stop()
	Contains(t, Run(t, "", "doctor", "http://"+w.Addr).Stdout, "✗ challenge", "is running")
}

// meddler is a response writer that alters the headers and, if it buffers, never flushes.
type meddler struct {
	http.ResponseWriter
	alter   func(http.Header)
	buffers bool
}

func (m meddler) WriteHeader(status int) {
	m.alter(m.Header())
	m.ResponseWriter.WriteHeader(status)
}

func (m meddler) Flush() {
	if !m.buffers {
		m.ResponseWriter.(http.Flusher).Flush()
	}
}

func TestDoctorNamesTheFixForEachBrokenProxy(t *testing.T) {
	t.Parallel()
	type meddle = func(w http.ResponseWriter, r *http.Request, next http.Handler)
	blocks := func(prefix string, status int) meddle {
		return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasPrefix(r.URL.Path, prefix) {
				http.Error(w, "<html>blocked", status)
			} else {
				next.ServeHTTP(w, r)
			}
		}
	}
	alters := func(alter func(http.Header), buffers bool) meddle {
		return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(meddler{w, alter, buffers}, r)
		}
	}
	for name, c := range map[string]struct {
		meddle     meddle
		marks, fix string
	}{
		"a firewall on the mount":    {blocks("/mcp/", http.StatusForbidden), "✗-------", "CDN, firewall"},
		"no well-known route":        {blocks("/.well-known/", http.StatusNotFound), "✓✓✗---✓✓", "/.well-known/oauth-*"},
		"no issuer's metadata":       {blocks("/.well-known/oauth-auth", http.StatusNotFound), "✓✓✓✗--✓✓", "/.well-known/oauth-*"},
		"a firewall on registration": {blocks("/oauth/register", http.StatusForbidden), "✓✓✓✓✗✓✓✓", "CDN, firewall"},
		"a lost challenge":           {alters(func(h http.Header) { h.Del("WWW-Authenticate") }, false), "✗-------", "WWW-Authenticate"},
		"CORS twice":                 {alters(func(h http.Header) { h.Add("Access-Control-Allow-Origin", "*") }, false), "✓✓✓✓✓✗✓✓", "none of its own"},
		"a lost session":             {alters(func(h http.Header) { h.Del("Mcp-Session-Id") }, false), "✓✓✓✓✓✓✓✗", "Mcp-Session-Id"},
		"buffering":                  {alters(func(http.Header) {}, true), "✓✓✓✓✓✓✓✗", "buffering off"},
		"a lost token": {func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasPrefix(r.URL.Path, "/mcp/") {
				r.Header.Del("Authorization")
			}
			next.ServeHTTP(w, r)
		}, "✓✗✓✓✓✓✗-", "header Authorization"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := populate(behind(t, "", nil, func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.meddle(w, r, next) })
			}))
			got := Run(t, w.endpoint.Key, "doctor", w.endpoint.URL, "--key-stdin")
			Equal(t, got.Stdout, marks(got.Stdout), c.marks)
			Contains(t, got.Stdout, c.fix)
			Equal(t, "the exit code", got.Code, 1)
		})
	}
}
