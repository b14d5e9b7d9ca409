package relay

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"switchboard/internal/upstream"
)

func TestComparisonHoldsForTwoMinutesOrUntilANotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newComparison()
		holds := func(when string, want bool) {
			t.Helper()
			if got := c.current() != nil; got != want {
				t.Errorf("%s, a comparison holds: %v", when, got)
			}
		}
		holds("on a new connection", false)
		c.verdict.Store(&verdict{at: time.Now()})
		time.Sleep(2*time.Minute - time.Second)
		holds("within two minutes", true)
		time.Sleep(time.Second)
		holds("after two minutes", false)
		c.verdict.Store(&verdict{at: time.Now()})
		c.toolsChanged()
		holds("after a notice", false)
	})
}

func TestScrubberTakesSecretsAndLeavesSettings(t *testing.T) {
	s := newScrubber(upstream.Upstream{Spec: upstream.Spec{
		URL: "https://a.example/s/0123456789abcdefghijklmnop/mcp?apiKey=query-secret&region=eu-north-1",
		Args: []string{
			"--api-key", "arg-secret-1", "--token=arg-secret-2", "--root", "/srv/files-1", "postgres://app:db%40secret@db/app",
			"--header", "Authorization: Bearer arg-secret-3", "-e", "GITHUB_TOKEN=arg-secret-4", "--env=API_TOKEN=arg-secret-5",
			"--header", "Authorization: ApiKey arg-secret-6", "--header", "Authorization: Zoho-oauthtoken arg-secret-7",
		},
		Headers: map[string]string{"Authorization": "Zoho-oauthtoken header-secret-1", "Accesskey": "header-secret-2"},
		Env: map[string]string{
			"API_KEY": "a/b<c>secret", "PGPASSWORD": "Supersecretpw", "MYSQL_PWD": "correct horse battery", "HEADERS": `{"Authorization": "Bearer json-secret"}`,
			"PIN_TOKEN": "10000001", "AUTH_MODE": "single-user", "GOOGLE_CREDENTIALS": "/etc/app/key.json", "DB_PASSWORD": "postgres",
			"GIT_AUTHOR_EMAIL": "a@example.com", "MAX_TOKENS": "20000000", "KEYCLOAK_REALM": "production-eu",
			"MORE_HEADERS": `{"authorization":"Splunk splunk-secret","Accept":"application/json"}`,
		},
	}}).with("person-token")
	for _, secret := range []string{
		"0123456789abcdefghijklmnop", "query-secret", "arg-secret-1", "arg-secret-2", "arg-secret-3", "arg-secret-4", "arg-secret-5", "db%40secret", "db@secret",
		"a/b<c>secret", `a\/b<c>secret`, `a\\/b<c>secret`, `a/b\u003cc\u003esecret`, "Supersecretpw", "correct horse battery", "json-secret", "10000001", "person-token",
		"arg-secret-6", "arg-secret-7", "splunk-secret", "header-secret-1", "header-secret-2",
	} {
		if got := string(s.json([]byte(`["(` + secret + `)"]`))); got != `["([redacted])"]` {
			t.Errorf("%s became %s", secret, got)
		}
	}
	const settings = `["single-user /etc/app/key.json postgres a@example.com 20000000 production-eu /srv/files-1 eu-north-1 application/json",210000001]`
	if got := string(s.json([]byte(settings))); got != settings {
		t.Errorf("the settings became %s", got)
	}
}

func TestOnlyMessagesPassTheFilter(t *testing.T) {
	for line := range strings.Lines(`yes {"jsonrpc":"2.0","id":0,"result":{}}
yes {"jsonrpc":"2.0","method":"notifications/progress"}
no {"level":"debug","request":{"jsonrpc":"2.0","id":1}}
no {"jsonrpc":"2.0","id":null,"error":{"code":-32700}}
no listening on stdio`) {
		if want, message, _ := strings.Cut(line, " "); isMessage([]byte(message)) != (want == "yes") {
			t.Errorf("wrong for %s", line)
		}
	}
}
