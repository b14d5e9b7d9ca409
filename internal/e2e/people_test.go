package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestSetupLinkWorksOnceAndExpires(t *testing.T) {
	t.Parallel()
	InBubble(t, nil, func(t *testing.T, s *Server) {
		newest := func() string { links := setupLink.FindAllString(s.Output.String(), -1); return links[len(links)-1] }
		b := s.Browser()
		expired := b.Open(newest()).Want(http.StatusOK)
		time.Sleep(time.Hour)
		b.Submit(expired, "/setup", "email", "admin@example.com", "password", Password).Want(http.StatusNotFound, "restart the server")

		s.Restart()
		replaced := newest()
		s.Restart()
		b.Open(replaced).Want(http.StatusNotFound)
		b.Post("/ui/setup", Form("email", "admin@example.com", "password", Password)).Want(http.StatusNotFound)

		page := b.Open(newest())
		weak := b.Submit(page, "/setup", "email", "admin@example.com", "password", "short").Want(http.StatusBadRequest, "10 to")
		Equal(t, "what was typed", weak.Find("[name=email]").AttrOr("value", ""), "admin@example.com")
		created := 0
		for _, reply := range atOnce(4, func(i int) Reply {
			return s.Browser().Submit(page, "/setup", "email", fmt.Sprintf("admin%d@example.com", i), "password", Password)
		}) {
			if reply.Status == http.StatusOK {
				created++
				reply.Want(http.StatusOK, "clients", "no endpoints yet")
			}
		}
		Equal(t, "admins", []int{created, s.Count(`SELECT COUNT(*) FROM people WHERE admin AND password_hash LIKE '$argon2id$%'`)}, []int{1, 1})

		printed := len(s.Output.String())
		s.Restart()
		Lacks(t, s.Output.String()[printed:], "token=")
	})
}

func (s *Server) tryPassword(email, password string, headers ...string) Reply {
	return s.Browser().Post("/ui/login", Form("email", email, "password", password), headers...)
}

func TestSignInIsThrottledAlikeForRealAndUnknownAccounts(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		for _, email := range []string{w.owner.Email, "nobody@example.com"} {
			for range 10 {
				w.tryPassword(email, "wrong").Want(http.StatusBadRequest, "do not match")
			}
			Equal(t, "Retry-After", w.tryPassword(email, Password).Want(http.StatusTooManyRequests, "try again in 15m").Header.Get("Retry-After"), "900")
		}
		Equal(t, "the audit trail", w.trail("session.refused"), []string{"server | wrong email or password | 10", "server | wrong email or password | 10"})
		w.Restart()
		w.tryPassword(w.owner.Email, Password).Want(http.StatusTooManyRequests)
		time.Sleep(15 * time.Minute)
		w.tryPassword(" Owner@Example.COM ", Password).Want(http.StatusOK, "endpoints")
	})
}

func TestForwardedAddressIsBelievedOnlyFromAConfiguredProxy(t *testing.T) {
	w := newWorld(t)
	guess := func(from string) Reply { return w.tryPassword(w.owner.Email, "wrong", "X-Forwarded-For", from) }
	for i := range 10 {
		guess(fmt.Sprint("203.0.113.", i)).Want(http.StatusBadRequest)
	}
	guess("203.0.113.99").Want(http.StatusTooManyRequests)

	w.Restart("--trusted-proxies", "127.0.0.1")
	for i := range 10 {
		guess(fmt.Sprintf("198.51.100.%d, 203.0.113.7", i)).Want(http.StatusBadRequest) // only the last is the proxy's word
	}
	guess("203.0.113.7").Want(http.StatusTooManyRequests)
	w.tryPassword(w.owner.Email, Password, "X-Forwarded-For", "203.0.113.8").Want(http.StatusOK) // a guesser locks nobody else out
}

func TestSessionEndsOnTheServer(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		ui := Must(url.Parse(w.URL + "/ui/"))(t)
		thief := w.Browser()
		thief.Jar.SetCookies(ui, w.owner.Jar.Cookies(ui))
		stolen := thief.Open("/ui/endpoints").Want(http.StatusOK, w.endpoint.Slug)
		w.owner.Submit(stolen, "/logout").Want(http.StatusOK, "sign in")
		Equal(t, "where the copy leads", thief.Open("/ui/endpoints").URL.Path, "/ui/login")

		w.owner.SignIn(w.owner.Open("/ui/login"), w.owner.Email)
		Must(w.DB().Exec(`UPDATE sessions SET expires_at = $1`, time.Now().UnixMilli()))(t)
		Equal(t, "where an old session leads", w.owner.Open("/ui/endpoints").URL.Path, "/ui/login")
	})
}

func TestSessionCookieIsConfinedAndNamedPerInstance(t *testing.T) {
	w := newWorld(t)
	second := Start(t)
	second.Owner()
	var names []string
	for _, s := range []*Server{w.Server, second} {
		cookie := Must(http.ParseSetCookie(s.PostForm("/ui/login", Form("email", w.owner.Email, "password", Password)).Header.Get("Set-Cookie")))(t)
		Equal(t, "the cookie", fmt.Sprint(cookie.Path, cookie.HttpOnly, cookie.SameSite == http.SameSiteLaxMode), "/uitrue true")
		names = append(names, cookie.Name)
	}
	Equal(t, "the names are the same", names[0] == names[1], false)
}

func TestFormsFromAnotherSiteAreRefused(t *testing.T) {
	w := newWorld(t)
	revoke := "/ui/endpoints/" + w.endpoint.Slug + "/revoke"
	for _, forged := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site", "Origin", "http://127.0.0.1:1"},
		{"Origin", "https://evil.example"}, {"Origin", "null"},
	} {
		w.owner.Post(revoke, nil, forged...).Want(http.StatusForbidden, "another site")
		w.tryPassword(w.owner.Email, Password, forged...).Want(http.StatusForbidden)
	}
	w.owner.Open(revoke).Want(http.StatusNotFound)
	w.agent().Works()
	w.owner.Post(revoke, nil, "Sec-Fetch-Site", "same-origin", "Origin", w.URL).Want(http.StatusOK, "revoked")
}

func TestSignInLeadsOnlyToOurOwnPages(t *testing.T) {
	w := newWorld(t)
	leadsTo := func(next string) string {
		return w.PostForm("/ui/login", Form("email", w.owner.Email, "password", Password, "next", next)).Want(http.StatusSeeOther).Header.Get("Location")
	}
	for _, next := range []string{"https://evil.example/ui/", "//evil.example", "/ui/../..//evil.example", `/ui/..\evil.example`, "/ui/%2e%2e/oauth/authorize", "javascript:1"} {
		Equal(t, next, leadsTo(next), "/ui/endpoints")
	}
	Equal(t, "the control", leadsTo("/ui/queues/ci?state=done"), "/ui/queues/ci?state=done")
}

func TestPagesCarryTheirHeaders(t *testing.T) {
	w := newWorld(t)
	for name, page := range map[string]Reply{
		"login": w.Get("/ui/login"), "consent": w.owner.Open(w.Register().Begin(w.endpoint.URL).URL()), "endpoints": w.owner.Open("/"),
	} {
		policy := page.Want(http.StatusOK).Header.Get("Content-Security-Policy")
		Contains(t, policy, "default-src 'none'", "frame-ancestors 'none'")
		if name == "endpoints" {
			Contains(t, policy, "form-action 'self'")
		} else {
			Lacks(t, policy, "form-action")
		}
		Equal(t, name, page.Header.Get("Cross-Origin-Opener-Policy")+page.Header.Get("Referrer-Policy"), "same-origin")
		Equal(t, name+" loads from elsewhere", page.Find(`[src^="http"], link[href^="http"]`).Length(), 0)
	}
}

func TestAdminCommandsWorkBesideTheServer(t *testing.T) {
	t.Parallel()
	s := StartBinary(t)
	admin := func(stdin string, args ...string) Outcome {
		return s.RunAdmin(stdin, args...)
	}
	fails := func(got Outcome, cause string) {
		t.Helper()
		Equal(t, "failed with nothing on stdout", got.Code != 0 && got.Stdout == "", true)
		Contains(t, got.Stderr, cause)
	}
	Equal(t, "add-user", admin("\ufeff"+Password+"\r\n", "add-user", " Admin@Example.com", "--admin", "--password-stdin").Code, 0)
	b := s.Browser()
	b.SignIn(b.Open("/"), "admin@example.com").Want(http.StatusOK, "clients")
	s.Get(setupLink.FindString(s.Output.String())).Want(http.StatusNotFound)

	fails(admin(Password, "add-user", "admin@example.com", "--password-stdin"), "already has an account")
	fails(admin(Password, "add-user", "not an email", "--password-stdin"), "email: ")
	fails(admin("short", "add-user", "other@example.com", "--password-stdin"), "password: ")
	fails(admin(Password, "add-user", "other@example.com"), "--password-stdin")
	fails(admin(Password, "reset-password", "nobody@example.com", "--password-stdin"), "nobody here")
	fails(admin("", "create-key", "admin@example.com", "--scope", "todos"), `"todos" is not a scope`)

	key := admin("", "create-key", "admin@example.com", "--scope", "todos:write").Stdout
	Equal(t, "the output", key[:4]+key[len(key)-1:], "sbp_\n")
	s.API(key[:len(key)-1], http.MethodPost, "/queues/ci/todos", `{"title":"t"}`).Want(http.StatusCreated)
	s.API(key[:len(key)-1], http.MethodGet, "/endpoints/x", "").Want(http.StatusForbidden, "insufficient_scope")

	fails(admin("caf\xe9 au lait\n", "reset-password", "admin@example.com", "--password-stdin"), "not UTF-8")
	utf16 := Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("caf\u00e9 au lait\r\n"))(t)
	Equal(t, "reset-password", admin(utf16, "reset-password", "admin@example.com", "--password-stdin").Code, 0)
	Equal(t, "where the old session leads", b.Open("/").URL.Path, "/ui/login")
	s.tryPassword("admin@example.com", Password).Want(http.StatusBadRequest)
	s.tryPassword("admin@example.com", "cafe\u0301 au lait").Want(http.StatusOK)
}
