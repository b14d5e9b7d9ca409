package e2e

import (
	"bytes"
	"crypto/sha256"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"switchboard/internal/e2e/programs"

	"github.com/gofrs/flock"
)

// NeedPackages installs what the package.json in the folder pins, unless it is there already.
func NeedPackages(t testing.TB, dir string) {
	t.Helper()
	programs.Node.Need(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	lock := flock.New(in("install.lock")) // the tests of two Go packages run at once
	Check(t, lock.Lock())
	defer lock.Close()

	pins := sha256.Sum256(append(Must(os.ReadFile(in("package.json")))(t), Must(os.ReadFile(in("package-lock.json")))(t)...))
	if installed, err := os.ReadFile(in("node_modules/.installed")); err == nil && bytes.Equal(installed, pins[:]) {
		return
	}
	npm := exec.Command("npm", "ci", "--ignore-scripts", "--include=dev")
	npm.Dir = dir
	if out, err := npm.CombinedOutput(); err != nil {
		t.Fatalf("npm ci: %v\n%s", err, out)
	}
	// A module of its own is outside ./..., whatever Go files a package brings along.
	Check(t, os.WriteFile(in("node_modules/go.mod"), []byte("module node_modules\n"), 0o600))
	Check(t, os.WriteFile(in("node_modules/.installed"), pins[:], 0o600))
}
