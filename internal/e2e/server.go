// Package e2e starts the real server and drives it from outside, as people and clients do.
// The end-to-end tests and the benchmark share it.
package e2e

import (
	"bytes"
	"context"
	"database/sql"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"switchboard/internal/app"
	"switchboard/internal/e2e/programs"
)

// patience is how long a test waits for an event before it fails.
const patience = 30 * time.Second

// Server is a running Switchboard with a data folder of its own.
type Server struct {
	T        testing.TB
	URL      string // the base URL
	Addr     string // where it listens
	Dir      string
	Database string // its URL on PostgreSQL, and empty on SQLite
	PID      int    // if it is the binary
	// HTTP follows no redirect and keeps no cookie.
	HTTP *http.Client
	// Output is what the server printed, with its log if it is the binary.
	Output *Transcript

	launch     func(flags []string) (stop func())
	stop, kill func()
	frozen     bool // its clock is a bubble's
}

// SecretKey is the master key of every server on PostgreSQL.
const SecretKey = "dGhlIG1hc3RlciBrZXkgb2YgdGhlIHRlc3RzIG9ubHk="

// anyDatabase is for a test that runs on either: SQLite, unless the environment asks for PostgreSQL.
func anyDatabase(t testing.TB) string {
	if !programs.OnPostgres() {
		return ""
	}
	return programs.SharedCluster(t).Database(t, "")
}

func (s *Server) dataFlags() []string {
	if s.Database == "" {
		return []string{"--data-dir", s.Dir}
	}
	return []string{"--data-dir", s.Dir, "--database-url", s.Database, "--secret-key", SecretKey}
}

func newServer(t testing.TB, database string) *Server {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, ExpectContinueTimeout: patience}
	s := &Server{
		T: t, Database: database, Addr: "127.0.0.1:" + programs.FreePort(), Dir: filepath.Join(t.TempDir(), "data"), Output: &Transcript{},
		HTTP: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	t.Cleanup(s.Stop)
	return s
}

// Start runs the server in this process, on a loopback port, with the flags of serve.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	return newServer(t, anyDatabase(t)).start(flags)
}

func (s *Server) start(flags []string) *Server {
	t := s.T
	s.launch = func(flags []string) func() { return s.serve(Must(net.Listen("tcp", s.Addr))(t), flags) }
	s.Restart(flags...)
	return s
}

func (s *Server) serve(listener net.Listener, flags []string) (stop func()) {
	var cfg app.Config
	Must(Must(kong.New(&cfg))(s.T).Parse(append(s.dataFlags(), flags...)))(s.T)
	ctx, cancel := context.WithCancel(context.Background())
	server := Must(app.Open(ctx, cfg, listener.Addr()))(s.T)
	s.URL, s.Addr = server.Site.String(), listener.Addr().String()
	leave := func() {}
	if !s.frozen { // a socket that is always listening would keep the clock from moving
		leave = Must(server.Join(ctx))(s.T)
	}
	Check(s.T, server.Greet(ctx, s.Output))
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()
	return func() {
		cancel()
		Check(s.T, <-served)
		leave()
		Check(s.T, server.Close())
	}
}

// Stop shuts the server down gracefully, if it is running.
func (s *Server) Stop() {
	if stop := s.stop; stop != nil {
		s.stop = nil
		s.HTTP.CloseIdleConnections()
		stop()
		s.HTTP.CloseIdleConnections()
	}
}

// Restart starts the server again on the same address and data, with these flags.
func (s *Server) Restart(flags ...string) {
	s.T.Helper()
	s.Stop()
	s.stop = s.launch(flags)
}

// DB opens the server's database beside it, to look at what is stored or to break it.
func (s *Server) DB() *sql.DB {
	driver, source := "pgx", s.Database
	if source == "" {
		driver, source = "sqlite", "file:"+filepath.Join(s.Dir, "switchboard.db")+"?_pragma=busy_timeout(5000)"
	}
	db := Must(sql.Open(driver, source))(s.T)
	db.SetMaxIdleConns(0)
	s.T.Cleanup(func() { Check(s.T, db.Close()) })
	return db
}

// Count returns the number that a query on the database gives.
func (s *Server) Count(query string, args ...any) (n int) {
	s.T.Helper()
	Check(s.T, s.DB().QueryRow(query, args...).Scan(&n))
	return n
}

// Transcript collects what a process prints.
type Transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *Transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *Transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
