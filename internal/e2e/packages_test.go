package e2e

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

var packages = flag.Bool("packages", false, "also test what make dist and go install build, which takes minutes")

func command(t *testing.T, dir, name string, args ...string) {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

func TestPackagesRunTheMainJobFromAnEmptyFolder(t *testing.T) {
	if !*packages {
		t.Skip("it runs only with -packages")
	}
	clone, installed := t.TempDir(), t.TempDir()
	command(t, clone, "git", "clone", "--quiet", "file://"+Must(filepath.Abs("../.."))(t), ".")
	t.Setenv("GOBIN", installed)
	command(t, clone, "go", "install", "./cmd/switchboard")
	command(t, clone, "make", "dist", "VERSION=v1.2.3", "PLATFORMS="+runtime.GOOS+"-"+runtime.GOARCH)
	name := "switchboard-v1.2.3-" + runtime.GOOS + "-" + runtime.GOARCH
	packaged := filepath.Join(installed, name)
	Check(t, os.Rename(filepath.Join(clone, "bin/dist", name), packaged))
	Equal(t, "the checksums", string(Must(os.ReadFile(filepath.Join(clone, "bin/dist/SHA256SUMS")))(t)),
		fmt.Sprintf("%x  %s\n", sha256.Sum256(Must(os.ReadFile(packaged))(t)), name))
	Equal(t, "its version", string(Must(exec.Command(packaged, "version").Output())(t)), "switchboard v1.2.3\n")
	Check(t, os.RemoveAll(clone))

	for _, program := range []string{packaged, filepath.Join(installed, "switchboard")} {
		t.Chdir(t.TempDir())
		populate(newServer(t, "").startBinary(program, nil)).mainJob(Modern)
	}
}
