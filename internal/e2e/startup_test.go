package e2e

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"switchboard/internal/e2e/programs"
)

func (s *Server) refusesToStart(why string, flags ...string) {
	s.T.Helper()
	before := s.stored()
	got := Run(s.T, "", slices.Concat([]string{"serve", "--listen", "127.0.0.1:0"}, s.dataFlags(), flags)...)
	Contains(s.T, got.Stderr, why)
	Equal(s.T, "the exit code", got.Code, 1)
	Equal(s.T, "the database is as it was", s.stored() == before, true)
}

func TestWrongOrMissingKeyStopsTheServerAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.Stop()
	other := base64.StdEncoding.EncodeToString(make([]byte, 32))
	w.refusesToStart("is not the one", "--secret-key", other)
	w.refusesToStart("32 bytes in base64", "--secret-key", "short")
	if w.Database != "" {
		w.refusesToStart("set SWITCHBOARD_SECRET_KEY", "--secret-key", "")
	} else {
		path := filepath.Join(w.Dir, "master.key")
		key := Must(os.ReadFile(path))(t)
		for content, why := range map[string]string{other: "is not the one", "damaged": path} {
			Check(t, os.WriteFile(path, []byte(content), 0o600))
			w.refusesToStart(why)
			Equal(t, "the file", string(Must(os.ReadFile(path))(t)), content)
		}
		Check(t, os.Remove(path))
		w.refusesToStart("the master key is missing")
		Equal(t, "keys that it made", len(Must(filepath.Glob(path))(t)), 0)
		Check(t, os.WriteFile(path, key, 0o600))
	}
	w.Restart()
	w.agent().Works()
}

func TestNewerDatabaseStopsTheServerAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.Stop()
	Must(w.DB().Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`))(t)
	Contains(t, w.RunAdmin("", "create-key", w.owner.Email).Stderr, "run a newer switchboard")
	if w.Database == "" {
		w.refusesToStart("run a newer switchboard")
	} else {
		Contains(t, Run(t, "", append([]string{"serve", "--listen", "127.0.0.1:0"}, w.dataFlags()...)...).Stderr, "run a newer switchboard")
	}
}

func TestUnfitPostgresIsNamedAndItsPasswordIsNot(t *testing.T) {
	once(t)
	cluster := programs.SharedCluster(t)
	for url, why := range map[string]string{
		cluster.Database(t, "TEMPLATE template0 ENCODING 'LATIN1'"):                          "ENCODING 'UTF8'",
		strings.Replace(cluster.Database(t, ""), "test@", "nobody:private@", 1):              `"nobody" does not exist`,
		"postgres://user:private%zz@127.0.0.1:1/name":                                        "percent-encode",
		"mysql://user:private@127.0.0.1:1/name":                                              "must be like postgres://",
		"postgres://user:private@127.0.0.1:" + programs.FreePort() + "/name?sslmode=disable": "connection refused",
	} {
		got := Run(t, "", "serve", "--listen", "127.0.0.1:0", "--database-url", url, "--secret-key", SecretKey)
		Contains(t, got.Stderr, why)
		Lacks(t, got.Stderr, "private")
	}
}

func TestCopyToTakesOnlyAStoppedServerAndAnEmptyTarget(t *testing.T) {
	once(t)
	url, w := programs.SharedCluster(t).Database(t, ""), populate(newServer(t, "").start([]string{"--secret-key", SecretKey}))
	for i := range 500 {
		w.owner.Push("ci", strconv.Itoa(i))
	}
	Contains(t, w.RunAdmin("", "copy-to", url).Stderr, "stop it first")
	w.Stop()
	Contains(t, w.RunAdmin("", "copy-to", url).Stderr, "todos: 500 rows, verified", "copied")
	w.refusesToStart("was copied to PostgreSQL")
	for _, command := range [][]string{{"create-key", w.owner.Email}, {"backup", filepath.Join(t.TempDir(), "stale.db")}, {"add-user", "new@example.com", "--password-stdin"}} {
		Contains(t, w.RunAdmin(Password, command...).Stderr, "was copied to PostgreSQL")
	}
	Check(t, os.Remove(filepath.Join(w.Dir, "moved")))
	Contains(t, w.RunAdmin("", "copy-to", url).Stderr, "the target is in use")
	w.Database = url
	w.Restart()
	Equal(t, "the first todo", w.agent().Call("claim_next", "").Todo.Title, "0")
}

// A compose file often lists a variable with no value.
func TestEmptyPathSettingIsNoneAndNotTheWorkingFolder(t *testing.T) {
	for _, name := range []string{"UPSTREAMS", "CA_FILE", "TLS_CERT", "TLS_KEY", "PIN_CLIENT_DOCUMENT"} {
		t.Setenv("SWITCHBOARD_"+name, "")
	}
	StartBinary(t).Get("/healthz").Want(http.StatusOK)
}
