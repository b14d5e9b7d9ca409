package e2e

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"switchboard/internal/e2e/programs"
)

const smallDiskVariable = "SWITCHBOARD_TEST_SMALL_DISK"

// onSmallDisk runs a program in a namespace of its own, where a disk of the size is mounted.
func onSmallDisk(t *testing.T, size, script string, args ...string) string {
	cmd := exec.Command(programs.Unshare.Need(t), append([]string{"-rm", "sh", "-c",
		`mount -t tmpfs -o size=` + size + ` disk "$` + smallDiskVariable + `" && cd "$` + smallDiskVariable + `" && ` + script}, args...)...)
	cmd.Env = append(os.Environ(), smallDiskVariable+"="+t.TempDir())
	out, _ := cmd.CombinedOutput()
	return string(out)
}

func TestBackupThatSucceedsIsWholeAndOneThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	w := populate(StartBinary(t))
	for range 6 {
		w.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"large","payload":"`+strings.Repeat("x", 1<<20)+`"}`).Want(http.StatusCreated)
	}
	restored := newServer(t, "")
	restored.Dir = t.TempDir()
	backUp := func(size string) string {
		return onSmallDisk(t, size, `"$0" admin "$@" backup b.db && cp b.db `+restored.Dir+`/switchboard.db; echo "left:" $(ls -A) .`, append([]string{Binary(t)}, w.dataFlags()...)...)
	}
	Contains(t, backUp("4m"), "disk is full", "left: .")
	Contains(t, backUp("9m"), "backed up", "left: b.db .")
	restored.isIntact()
	Equal(t, "the bytes of the payloads", restored.Count(`SELECT SUM(LENGTH(body)) FROM contents`), 6<<20)
}

func TestFullDisk(t *testing.T) {
	dir := os.Getenv(smallDiskVariable)
	if dir == "" {
		once(t)
		Contains(t, onSmallDisk(t, "48m", `cd "$OLDPWD" && exec "$0" -test.run '^TestFullDisk$' -test.v`, os.Args[0]), "--- PASS: TestFullDisk")
		return
	}
	s := newServer(t, "")
	s.Dir = dir
	w := populate(s.start([]string{"--keep-free", "16"}))
	c, tokens := w.connect()
	hook, doomed := w.owner.Webhook("ci", "token", ""), w.owner.Vend("ci", AllVerbs)
	stream, large := w.agentOf(doomed).Listen("other"), `{"title":"large","payload":"`+strings.Repeat("x", 1<<20)+`"}`

	// Intake fills the disk as far as it may. All else goes on.
	pushed := 0
	for pushed < 100 && w.owner.API(http.MethodPost, "/queues/ci/todos", large).Status == http.StatusCreated {
		pushed++
	}
	Check(t, os.WriteFile(filepath.Join(dir, "a little more"), make([]byte, 2<<20), 0o600))
	for _, reply := range []Reply{
		w.owner.API(http.MethodPost, "/queues/ci/todos", `{"title":"small"}`), w.agent().Post("push_todo", `"queue":"ci","title":"small"`),
		w.Peer(w.endpoint).Call("SendMessage", Message("m", onCI)), w.Do(http.MethodPost, hook.URL, "x", "Authorization", Bearer(hook.Secret)),
		w.Registration(`{"redirect_uris":["` + Callback + `"]}`), w.owner.TryVend(`"queues":["ci"],"verbs":["read"]`),
	} {
		reply.Want(http.StatusServiceUnavailable, "low on disk space").unavailable()
	}
	tokens = c.Refresh(tokens.Refresh).Tokens()
	w.agent().Call("complete", w.agent().Call("claim_next", "").Lease(""))
	w.owner.Revoke(doomed)
	w.agent().WaitEnd(stream)

	// Another program takes the rest, and the server is left no reserve to stop at.
	w.Restart("--keep-free", "0")
	Equal(t, "the disk is full", errors.Is(os.WriteFile(filepath.Join(dir, "the rest"), make([]byte, 48<<20), 0o600), syscall.ENOSPC), true)
	reply := c.Refresh(tokens.Refresh)
	for tries := 0; reply.Status == http.StatusOK && tries < 1000; tries++ {
		tokens = reply.Tokens()
		reply = c.Refresh(tokens.Refresh)
	}
	reply.unavailable()
	w.agent().Post("claim_next", "").unavailable()
	w.as(tokens.Access).Call("list_todos", "")

	Check(t, os.Remove(filepath.Join(dir, "the rest")))
	w.as(c.Refresh(tokens.Refresh).Tokens().Access).Call("push_todo", `"queue":"ci","title":"after"`)
	w.agentOf(doomed).IsRefused()
	Equal(t, "todos", w.todos(), pushed+1)
	w.isIntact()
}
