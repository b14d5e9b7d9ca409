package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"switchboard/vend"
)

func doc(t *testing.T, name string) string { return string(Must(os.ReadFile("../../docs/" + name))(t)) }

func TestDocsHaveTheVerbTable(t *testing.T) {
	var rows string
	for _, rule := range vend.Verbs {
		rows += fmt.Sprintf("| `%s` | `%s` | %s |\n", rule.Verb, strings.Join(rule.Tools, "`, `"), rule.Summary)
	}
	Contains(t, doc(t, "queues.md"), "|---|\n"+rows+"\n")
}

func TestDocsListEveryFlagOfServe(t *testing.T) {
	names := func(pattern, text string) (list []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			list = append(list, match[1])
		}
		return sorted(list)
	}
	Equal(t, "the flags in configuration.md", names("(?m)^\\| `--(?:no-)?([a-z-]+)`", doc(t, "configuration.md")),
		names(`(?m)^ {6}--(?:\[no-\])?([a-z-]+)`, Run(t, "", "serve", "--help").Stdout))
}

func TestDocsNameOnlyTestsThatExist(t *testing.T) {
	var source string
	for _, path := range slices.Concat(Must(filepath.Glob("../../*/*_test.go"))(t), Must(filepath.Glob("../../*/*/*_test.go"))(t), Must(filepath.Glob("*/*_test.go"))(t)) {
		source += string(Must(os.ReadFile(path))(t))
	}
	names := regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(doc(t, "security.md")+doc(t, "standards.md")+doc(t, "../CONTRIBUTING.md"), -1)
	Equal(t, "it names some", len(names) > 0, true)
	for _, name := range names {
		Equal(t, name[1]+" exists", strings.Contains(source, "func "+name[1]+"("), true)
	}
}

func TestRestoreRecipeRestoresAndOverwritesNothing(t *testing.T) {
	once(t)
	w, dir := populate(StartBinaryOn(t, "")), t.TempDir()
	recipe := regexp.MustCompile("(?s)\nDATA=[^\n]*(.*?)```").FindStringSubmatch(doc(t, "operations.md"))[1]
	Equal(t, "the backup's exit code", w.RunAdmin("", "backup", filepath.Join(dir, "switchboard-2027-01-04.db")).Code, 0)
	restoreAfterACrash := func() error {
		w.owner.Push("ci", "after the backup")
		w.Kill()
		defer w.Restart()
		return exec.Command("sh", "-c", `cd "$0"; DATA=$1`+recipe, dir, w.Dir).Run()
	}
	Check(t, restoreAfterACrash())
	w.owner.API(http.MethodGet, "/todos", "").Want(http.StatusOK, `"items":[]`)
	Equal(t, "a step fails", restoreAfterACrash() != nil, true)
	w.owner.API(http.MethodGet, "/todos", "").Want(http.StatusOK, "after the backup")
}
