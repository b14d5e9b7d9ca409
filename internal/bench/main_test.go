// Package bench measures the real binary on loopback, with its defaults and only the rate limits
// lifted. Each benchmark prints one table of docs/performance.md. Run them with make bench.
package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"switchboard/internal/e2e"
)

var (
	runLength = flag.Duration("run-length", 3*time.Second, "how long each run lasts")
	scale     = flag.Float64("scale", 1, "a factor on every count of rows, streams and samples")
)

func scaled(n int) int { return max(2, int(float64(n)**scale)) }

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == bareArgument {
		serveBare(os.Args[2])
		return
	}
	code := m.Run()
	e2e.CleanUp()
	os.Exit(code)
}

// table gathers rows, and prints them in Markdown when its benchmark ends.
type table struct{ lines []string }

func newTable(b *testing.B, headings ...string) *table {
	t := &table{}
	t.row(headings...)
	t.lines = append(t.lines, strings.Repeat("|---", len(headings))+"|")
	b.Cleanup(func() { fmt.Printf("\n%s\n\n", strings.Join(t.lines, "\n")) })
	return t
}

func (t *table) row(cells ...string) { t.lines = append(t.lines, "| "+strings.Join(cells, " | ")+" |") }

func millis(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func verdict(target string, met bool) string {
	if met {
		return target + ", met"
	}
	return target + ", **missed**"
}
