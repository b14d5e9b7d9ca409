// Package programs finds what the test suites need beside Go, and runs PostgreSQL for them.
package programs

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Program is something that a suite needs beside Go.
type Program struct {
	HowToEnable string
	names       []string
	probe       []string // arguments with which it must succeed
}

// The programs.
var (
	Chromium = Program{
		HowToEnable: "to run the browser tests, put Chromium or Chrome on PATH",
		names:       []string{"chromium", "chromium-browser", "google-chrome"},
		probe:       []string{"--version"},
	}
	Node = Program{
		HowToEnable: "to run the tests with third-party clients and axe-core, put Node.js 22.13 or later and npm on PATH",
		names:       []string{"node"},
		probe:       []string{"--permission", "--print", "0"}, // that flag came with 22.13
	}
	Postgres = Program{HowToEnable: "to run the tests of replicas, install PostgreSQL's server programs", names: append([]string{"initdb"}, debians("/usr/lib/postgresql/*/bin/initdb")...), probe: []string{"--version"}}
	Nginx    = Program{HowToEnable: "to test the proxy snippet, put nginx on PATH", names: []string{"nginx", "/usr/sbin/nginx"}, probe: []string{"-v"}}
	Pebble   = Program{HowToEnable: "to test ACME, put pebble and pebble-challtestsrv on PATH", names: []string{"pebble-challtestsrv"}, probe: []string{"-help"}}
	Unshare  = Program{HowToEnable: "to test a full disk, use Linux with unshare and user namespaces", names: []string{"unshare"}, probe: []string{"-rm", "true"}}

	All = []Program{Chromium, Node, Postgres, Nginx, Pebble, Unshare}
)

// found keeps a program from being probed for each test.
var found sync.Map

// Path returns where the program is, or "" if this machine lacks it.
func (p Program) Path() string {
	path, _ := found.LoadOrStore(p.HowToEnable, sync.OnceValue(p.find))
	return path.(func() string)()
}

func (p Program) find() string {
	for _, name := range p.names {
		if path, err := exec.LookPath(name); err == nil && exec.Command(path, p.probe...).Run() == nil {
			return path
		}
	}
	return ""
}

// Need returns where the program is. Without it the test is skipped or, in CI, fails.
func (p Program) Need(t testing.TB) string {
	t.Helper()
	path := p.Path()
	if path == "" && os.Getenv("SWITCHBOARD_TEST_ALL") != "" {
		t.Fatal(p.HowToEnable)
	} else if path == "" {
		t.Skip(p.HowToEnable)
	}
	return path
}

func debians(pattern string) []string {
	paths, _ := filepath.Glob(pattern) // the pattern is well formed
	return paths
}
