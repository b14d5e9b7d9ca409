package programs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// OnPostgres reports whether the suites that run on either database are to use PostgreSQL.
func OnPostgres() bool { return os.Getenv("SWITCHBOARD_TEST_POSTGRES") != "" }

// Cluster is a PostgreSQL server in a temporary folder, on a loopback port.
type Cluster struct {
	bin, dir, port string
	settings       []string
}

// NewCluster starts one, with its own defaults but for the settings. The caller must Remove it.
func NewCluster(initdb string, settings ...string) (c *Cluster, err error) {
	c = &Cluster{settings: settings}
	if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "switchboard-postgres-"); err != nil {
		return nil, err
	}
	c.bin, c.port = filepath.Dir(initdb), FreePort()
	if os.Geteuid() == 0 {
		err = exec.Command("chown", "nobody", c.dir).Run()
	}
	return c, errors.Join(err, c.run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"), c.Start())
}

func (c *Cluster) run(program string, args ...string) error {
	args = append([]string{filepath.Join(c.bin, program), "-D", filepath.Join(c.dir, "data")}, args...)
	if os.Geteuid() == 0 { // which PostgreSQL refuses to be
		args = append([]string{"runuser", "-u", "nobody", "--"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = c.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

// Start returns once the server answers.
func (c *Cluster) Start() error {
	options := append([]string{"-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c port=" + c.port}, c.settings...)
	return c.run("pg_ctl", "start", "--wait", "-l", filepath.Join(c.dir, "log"), "-o", strings.Join(options, " -c "))
}

// Crash stops the server as a power cut would.
func (c *Cluster) Crash() error { return c.run("pg_ctl", "stop", "--wait", "--mode=immediate") }

// Remove stops the server if it runs, and deletes its data.
func (c *Cluster) Remove() {
	_, _ = c.Crash(), os.RemoveAll(c.dir) // it is in the system's temporary folder anyway
}

func (c *Cluster) url(database string) string {
	return "postgres://test@127.0.0.1:" + c.port + "/" + database + "?sslmode=disable"
}

func (c *Cluster) exec(statement string) error {
	conn, err := pgx.Connect(context.Background(), c.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(context.Background(), statement)
	return errors.Join(err, conn.Close(context.Background()))
}

// Database returns the URL of a new, empty one. options follow its name in CREATE DATABASE.
func (c *Cluster) Database(t testing.TB, options string) string {
	t.Helper()
	name := "t" + strings.ToLower(rand.Text())
	if err := c.exec("CREATE DATABASE " + name + " " + options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.exec("DROP DATABASE " + name + " WITH (FORCE)") }) // it only saves room
	return c.url(name)
}

var shared struct {
	sync.Mutex
	cluster *Cluster
}

// SharedCluster returns the one that a test binary's tests share. Its TestMain must call RemoveCluster.
func SharedCluster(t testing.TB) *Cluster {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster == nil {
		cluster, err := NewCluster(Postgres.Need(t), "fsync=off", "max_connections=400")
		if err != nil {
			t.Fatal(err)
		}
		shared.cluster = cluster
	}
	return shared.cluster
}

// RemoveCluster removes the shared one, if it was started.
func RemoveCluster() {
	if shared.cluster != nil {
		shared.cluster.Remove()
	}
}
