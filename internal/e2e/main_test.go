package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"switchboard/internal/app"
	"switchboard/web/api"
)

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == stdioArgument {
		serveStdio()
		return
	}
	log := queryLog{slog.NewTextHandler(os.Stderr, nil), new(sync.Map)}
	slog.SetDefault(slog.New(log))
	code := m.Run()
	CleanUp()
	if err := log.checkPlans(context.Background()); err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

// world is the usual start: a server, a person, and an endpoint of theirs on github and ci.
type world struct {
	*Server
	owner    *Person
	endpoint api.Endpoint
}

func newWorld(t *testing.T, flags ...string) world {
	t.Helper()
	t.Parallel()
	return populate(Start(t, flags...))
}

func populate(s *Server) world {
	owner := s.Owner()
	return world{s, owner, owner.Vend("github,ci", AllVerbs)}
}

// inTime runs a test in a world whose clock time.Sleep moves.
func inTime(t *testing.T, test func(*testing.T, world), flags ...string) {
	t.Helper()
	t.Parallel()
	InBubble(t, flags, func(t *testing.T, s *Server) { test(t, populate(s)) })
}

func eachEra(t *testing.T, test func(*testing.T, Era)) {
	t.Helper()
	t.Parallel()
	for _, era := range Eras {
		t.Run(string(era), func(t *testing.T) { test(t, era) })
	}
}

// agent uses the endpoint's key.
func (w world) agent() *Agent { return w.as(w.endpoint.Key) }

func (w world) as(credential string) *Agent { return w.Agent(w.endpoint.URL, credential) }

// connect gives a new client a grant on the endpoint.
func (w world) connect() (*Client, Tokens) {
	c := w.Register()
	return c, c.Connect(w.owner, w.endpoint.URL)
}

// trail lists the audit entries of one kind, oldest first, as "actor | detail | count".
func (s *Server) trail(kind string) []string {
	return s.column(`SELECT actor || ' | ' || detail || ' | ' || count FROM audit WHERE kind = $1 ORDER BY id`, kind)
}

// column returns the texts that a query gives.
func (s *Server) column(query string, args ...any) []string {
	s.T.Helper()
	rows, texts := Must(s.DB().Query(query, args...))(s.T), []string{}
	defer rows.Close()
	for rows.Next() {
		texts = append(texts, "")
		Check(s.T, rows.Scan(&texts[len(texts)-1]))
	}
	Check(s.T, rows.Err())
	return texts
}

// either picks the SQL for the server's database.
func (s *Server) either(sqlite, postgres string) string {
	if s.Database == "" {
		return sqlite
	}
	return postgres
}

// breakWrites makes an INSERT or an UPDATE on the table fail, until mend is called.
func (s *Server) breakWrites(kind, table string) (mend func()) {
	Must(s.DB().Exec(s.either(`CREATE TRIGGER broken BEFORE `+kind+` ON `+table+` BEGIN SELECT RAISE(ABORT, 'broken'); END`,
		`CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''broken''; END';
		CREATE TRIGGER broken BEFORE `+kind+` ON `+table+` FOR EACH ROW EXECUTE FUNCTION broken()`)))(s.T)
	return func() { Must(s.DB().Exec(s.either(`DROP TRIGGER broken`, `DROP FUNCTION broken CASCADE`)))(s.T) }
}

// clients counts those that were stored since the start.
func (s *Server) clients() int {
	return s.Count(`SELECT COUNT(*) FROM clients WHERE kind <> 'built-in'`)
}

// stored is all that is in the database's files or, on PostgreSQL, in a backup of it.
func (s *Server) stored() (all string) {
	if s.Database != "" {
		path := filepath.Join(s.T.TempDir(), "backup")
		Check(s.T, app.Data{DatabaseURL: s.Database}.Backup(s.T.Context(), path))
		madeAt := regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`) // in the backup's own record of migrations
		return madeAt.ReplaceAllString(string(Must(os.ReadFile(path))(s.T)), "")
	}
	for _, name := range Must(filepath.Glob(filepath.Join(s.Dir, "switchboard.db*")))(s.T) {
		all += string(Must(os.ReadFile(name))(s.T))
	}
	return all
}
