package client_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"switchboard/authz/client"
	"switchboard/internal/fault"
	"switchboard/store"
)

// Any body is either refused as the sender's fault, or stored as a client that is safe to show
// and to redirect to.
func FuzzRegistration(f *testing.F) {
	for _, seed := range []string{
		``, `null`, `[]`, `{}`, `{"redirect_uris":[]}`, `{"redirect_uris":[null]}`, `{"redirect_uris":{"a":1}}`, strings.Repeat("[", 20_000),
		`{"redirect_uris":["https://app.example/cb"]}`,
		`{"redirect_uris":[" http://localhost/cb ","http://localhost/cb"],"token_endpoint_auth_method":"tls_client_auth"}`,
		`{"redirect_uris":["https://app.example/a https://evil.example/"]}`,
		`{"redirect_uris":["https://app.example/cb"],"redirect_uris":["javascript:alert(1)"]}`,
		`{"redirect_uris":["app://x"],"client_name":"a\u0000\u202e\n\ud800` + strings.Repeat("é", 200) + `"}`,
	} {
		f.Add([]byte(seed))
	}
	db, err := store.OpenSQLite(f.Context(), filepath.Join(f.TempDir(), "db"))
	if err != nil {
		f.Fatal(err)
	}
	defer db.Close()
	if err := db.Migrate(f.Context()); err != nil {
		f.Fatal(err)
	}
	clients := client.NewService(client.Policy{Registration: true}, db, nil)

	f.Fuzz(func(t *testing.T, body []byte) {
		reg, err := clients.Register(t.Context(), body, "127.0.0.1")
		if fault.Is(err, fault.Invalid) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		c, err := clients.Known(t.Context(), reg.Client.ID)
		if err != nil || len(c.Redirects) == 0 || !slices.Equal(c.Redirects, reg.Client.Redirects) {
			t.Fatalf("stored %q, replied %q (%v)", c.Redirects, reg.Client.Redirects, err)
		}
		for _, raw := range c.Redirects {
			if _, err := clients.Redirect(c, raw); err != nil {
				t.Fatalf("%q was registered and cannot be used: %v", raw, err)
			}
		}
		if !utf8.ValidString(c.Name) || utf8.RuneCountInString(c.Name) > 100 || strings.ContainsFunc(c.Name, unicode.IsControl) {
			t.Fatalf("the name is %q", c.Name)
		}
		if !slices.Contains(client.AuthMethods, reg.AuthMethod) || (reg.AuthMethod == client.AuthNone) != (c.SecretHash == nil) {
			t.Fatalf("method %q with secret hash %x", reg.AuthMethod, c.SecretHash)
		}
	})
}
