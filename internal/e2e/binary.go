package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"switchboard/internal/e2e/programs"
)

var buildDir string

var build = sync.OnceValues(func() (path string, err error) {
	if buildDir, err = os.MkdirTemp("", "switchboard-build-"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "switchboard")
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", path, "switchboard/cmd/switchboard").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// Binary builds the real program, once, and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	return Must(build())(t)
}

// CleanUp removes what the tests shared. It is for TestMain.
func CleanUp() {
	programs.RemoveCluster()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir) // it is in the system's temporary folder anyway
	}
}

var servingLine = regexp.MustCompile(`msg\W+serving\W+listen\W+([^\s"]+)\W+base_url\W+([^\s"]+)`)

// StartBinary runs the real program, on a loopback port, with the flags of serve.
func StartBinary(t testing.TB, flags ...string) *Server {
	t.Helper()
	return StartBinaryOn(t, anyDatabase(t), flags...)
}

// StartBinaryOn is StartBinary on a PostgreSQL database or, with no URL, on SQLite.
func StartBinaryOn(t testing.TB, databaseURL string, flags ...string) *Server {
	t.Helper()
	return newServer(t, databaseURL).startBinary(Binary(t), flags)
}

// Kill ends the real program with SIGKILL.
func (s *Server) Kill() {
	s.stop = nil
	s.kill()
}

func (s *Server) startBinary(program string, flags []string) *Server {
	t := s.T
	s.launch = func(flags []string) func() {
		seen := len(s.Output.String())
		cmd := exec.Command(program, slices.Concat([]string{"serve", "--listen", s.Addr}, s.dataFlags(), flags)...)
		cmd.Stdout, cmd.Stderr = s.Output, s.Output
		Check(t, cmd.Start())
		s.PID = cmd.Process.Pid
		s.kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() } // which reports the signal
		s.stop = func() { Check(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait())) }
		Eventually(t, "the server's start", func() bool {
			line := servingLine.FindStringSubmatch(s.Output.String()[seen:])
			if line != nil {
				s.Addr, s.URL = line[1], line[2]
			}
			return line != nil
		})
		return s.stop
	}
	s.Restart(flags...)
	return s
}

// Outcome is how a command ended.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run runs one command of the real program to its end.
func Run(t testing.TB, stdin string, args ...string) Outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// RunAdmin runs an admin command on the server's database.
func (s *Server) RunAdmin(stdin string, args ...string) Outcome {
	s.T.Helper()
	return Run(s.T, stdin, slices.Concat([]string{"admin"}, s.dataFlags(), args)...)
}

// Beside runs another program until the test ends, and returns once it listens.
func Beside(t testing.TB, port string, cmd *exec.Cmd) {
	var said Transcript
	cmd.Stdout, cmd.Stderr = &said, &said
	Check(t, cmd.Start())
	t.Cleanup(func() {
		if _, _ = cmd.Process.Kill(), cmd.Wait(); t.Failed() {
			t.Log(said.String())
		}
	})
	Eventually(t, cmd.Path, func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
}
