package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

// behind starts a server behind a reverse proxy, under a path of the proxy's URL. meddle, if
// given, stands in front of that.
func behind(t *testing.T, path string, rewrite func(*httputil.ProxyRequest), meddle func(http.Handler) http.Handler) *Server {
	front := httptest.NewUnstartedServer(nil)
	s := Start(t, "--base-url", "http://"+front.Listener.Addr().String()+path)
	front.Config.Handler = Buffered(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: s.Addr})
			r.SetXForwarded()
			if rewrite != nil {
				rewrite(r)
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	if meddle != nil {
		front.Config.Handler = meddle(front.Config.Handler)
	}
	front.Start()
	t.Cleanup(func() {
		s.Stop()
		front.Close()
	})
	return s
}

func TestWholeFlowBehindAProxy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		path    string
		rewrite func(*httputil.ProxyRequest)
	}{
		"that keeps Host": {"/", func(r *httputil.ProxyRequest) { r.Out.Host = r.In.Host }},
		"that rewrites Host": {"", func(r *httputil.ProxyRequest) {
			r.Out.Host = "backend.internal"
			r.Out.Header.Set("X-Forwarded-Host", "evil.example")
		}},
		"under a path": {"/tools/switchboard/", nil},
		"under a path that it strips": {"/sb", func(r *httputil.ProxyRequest) {
			r.Out.URL.Path = strings.TrimPrefix(r.Out.URL.Path, "/sb")
		}},
		"under a path that is also a route": {"/mcp", nil},
		"that strips such a path": {"/mcp", func(r *httputil.ProxyRequest) {
			r.Out.URL.Path = strings.TrimPrefix(r.Out.URL.Path, "/mcp")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			eachEra(t, func(t *testing.T, era Era) {
				w := populate(behind(t, c.path, c.rewrite, nil))
				base := Must(url.Parse(w.URL))(t)
				Equal(t, "the base URL's path", base.Path, strings.TrimSuffix(c.path, "/"))
				metadata := w.Get("http://"+base.Host+"/.well-known/oauth-authorization-server"+base.Path).Want(http.StatusOK, `"issuer":"`+w.URL+`"`)
				Lacks(t, metadata.Body, "backend.internal", "evil.example", w.Addr)

				client := w.dial(era)
				client.Listen("ci")
				w.owner.Submit(w.owner.Open("/ui/queues/ci"), "/queues/ci", "title", "through the proxy").Want(http.StatusOK, "added")
				client.Call("complete", client.Call("claim_next", "").Lease(""))
				c, tokens := w.connect()
				w.as(c.Refresh(tokens.Refresh).Tokens().Access).Works()

				page := w.owner.Open("/").Want(http.StatusOK, w.endpoint.URL, "1 open stream")
				w.Get("http://" + base.Host + page.Find("link[rel=stylesheet]").AttrOr("href", "")).Want(http.StatusOK)
				// An older browser sends only Origin, which the rewritten Host does not match.
				w.owner.Post("/ui/endpoints/"+w.endpoint.Slug+"/revoke", nil, "Origin", "http://"+base.Host).Want(http.StatusOK, "revoked")
				Receive(t, "the end of the stream", client.StreamEnded)
			})
		})
	}
}

func TestChangedBaseURLIsAnnouncedAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	old := w.URL
	w.Restart("--base-url", old+"/")
	Lacks(t, w.Output.String(), "has changed")

	w.Restart("--base-url", "https://tunnel.example")
	Contains(t, w.Output.String(), "the base URL has changed", "replace "+old+" with https://tunnel.example")
	w.agent().Works()
	w.Get(old+"/.well-known/oauth-authorization-server").Want(http.StatusOK, `"issuer":"https://tunnel.example"`)
	Contains(t, w.PostForm(old+"/ui/login", Form("email", w.owner.Email, "password", Password)).Header.Get("Set-Cookie"), "Secure")
}
