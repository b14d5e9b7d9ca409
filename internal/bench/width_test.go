package bench

import (
	"cmp"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"switchboard/internal/e2e"
)

var commands = []string{"queues", "todo list ci", "todo push ci work", "audit", "vend bot --queue ci --verb read"}

func (r rig) timeCommand(line string) time.Duration {
	return timed(r.b, r.Addr, func(conn) (int, error) {
		return 1, exec.Command(e2e.Binary(r.b), append(strings.Fields(line), "--url", r.URL, "--token", r.owner.APIKey)...).Run()
	})
}

func (r rig) timeExchange() time.Duration {
	c, client := dial(r.b, r.Addr), r.Register()
	defer c.Close()
	took := make([]time.Duration, scaled(100))
	for i := range took {
		flow := client.Begin(r.endpoint.URL)
		request := r.form("/oauth/token", "grant_type", "authorization_code", "client_id", client.ID, "code", flow.Code(r.owner), "code_verifier", flow.Verifier)
		start := time.Now()
		e2e.Must(c.exchange(request, http.StatusOK, `"access_token":"`))(r.b)
		took[i] = time.Since(start)
	}
	return percentile(took, 50)
}

func (r rig) timeStart() time.Duration {
	took := make([]time.Duration, 5)
	for i := range took {
		r.Stop()
		start := time.Now()
		r.Restart(r.flags...)
		r.Agent(r.endpoint.URL, r.endpoint.Key).Works()
		took[i] = time.Since(start)
	}
	return percentile(took, 50)
}

// timing is one kind of work on each database.
type timing struct {
	of                     string
	small, large, postgres time.Duration
}

func (t timing) growth() float64 { return float64(t.large) / float64(t.small) }

func (t timing) cells(name string) []string {
	return []string{name, millis(t.small), millis(t.large), multiple(t.growth()), millis(t.postgres)}
}

func multiple(growth float64) string {
	if growth > 1.5 {
		return fmt.Sprintf("%.2f×, **missed**", growth)
	}
	return fmt.Sprintf("%.2f×", growth)
}

func BenchmarkWidth(b *testing.B) {
	out, bare := newTable(b, "Work", "Small", "Large", "Large, as a multiple", "Large on PostgreSQL"), startBare(b)
	rigs := []rig{newRig(b, "", bare), newRig(b, "", bare), newRig(b, startPostgres(b), bare)}
	var admins, others [3]viewer
	for i, endpoints := range []int{100, scaled(100_000), scaled(100_000)} {
		rigs[i].fill(endpoints)
		admins[i], others[i] = rigs[i].viewers()
	}
	// row shows, of several, the one that is slowest on the large database, and the one of the rest that grows most.
	row := func(name string, on [3]viewer, measure func(viewer, string) time.Duration, each ...string) {
		var all []timing
		for _, one := range each {
			all = append(all, timing{one, measure(on[0], one), measure(on[1], one), measure(on[2], one)})
			if testing.Verbose() {
				b.Log(all[len(all)-1])
			}
		}
		if len(all) == 1 {
			out.row(all[0].cells(name)...)
			return
		}
		slices.SortFunc(all, func(a, b timing) int { return cmp.Compare(b.large, a.large) })
		next := slices.MaxFunc(all[1:], func(a, b timing) int { return cmp.Compare(a.growth(), b.growth()) })
		out.row(all[0].cells(fmt.Sprintf("Slowest of %d %s: `%s`", len(all), name, all[0].of))...)
		out.row(next.cells(fmt.Sprintf("Of the others, the one that grows most: `%s`", next.of))...)
	}
	single := func(name string, measure func(viewer) time.Duration) {
		row(name, admins, func(v viewer, _ string) time.Duration { return measure(v) }, "")
	}
	alone := func(name string, newStep func(rig) step) {
		single(name, func(v viewer) time.Duration { return timed(b, v.Addr, newStep(v.rig)) })
	}
	reads := append(rigs[0].apiReads(), filters...)
	row("API reads", admins, viewer.timeRead, reads...)
	row("pages", admins, viewer.timePage, slices.Concat(pages, adminPages, publicPages)...)
	row("API reads of a person who has little", others, viewer.timeRead, slices.DeleteFunc(reads, func(path string) bool { return slices.Contains(adminReads, path) })...)
	row("pages of that person", others, viewer.timePage, pages...)
	single("The consent page", viewer.timeConsent)
	row("searches that find nothing", admins, viewer.timeRead, searches...)
	row("A2A `ListTasks`", admins, viewer.timeTasks, `"pageSize":50`, `"status":"TASK_STATE_SUBMITTED"`, `"contextId":"1"`)
	single("Audit export, for 1,000 entries", viewer.timeExport)
	row("commands", admins, viewer.timeCommand, commands...)
	single("Start to first answer", viewer.timeStart)
	single("Code exchange", viewer.timeExchange)
	alone("Webhook delivery, 10 MiB", webhook(10<<20))
	alone("Relayed result, 1 MiB", relayed("bare_large", "", "the end"))
	alone("Call to a stdio upstream", relayed("local_echo", echoArgs, echoOf(echoArgs)))

	for _, w := range []struct {
		name    string
		newStep func(rig) step
	}{
		{"Refresh", rig.refresh}, {"Registration", rig.register}, {"`get_todo`", getTodo(e2e.Older)}, {"Push, claim, complete", rig.work},
		{"API: add a todo", rig.apiPush}, {"API: vend, revoke", rig.vendAndRevoke}, {"Webhook delivery, 1 KiB", webhook(1 << 10)}, {"A2A send", rig.a2aSend},
	} {
		rates := compare(b, *runLength/3, rigs[0].load(w.newStep), rigs[1].load(w.newStep), rigs[2].load(w.newStep))
		out.row(w.name, fmt.Sprintf("%.0f/s", rates[0]), fmt.Sprintf("%.0f/s", rates[1]), multiple(rates[0]/rates[1]), fmt.Sprintf("%.0f/s", rates[2]))
	}
	sqlite, postgres := rigs[1].timePruning(), rigs[2].timePruning()
	for i, name := range []string{"Pruning the audit entries and finished todos", "Meanwhile a refresh: p99", "Meanwhile a refresh: the slowest"} {
		out.row(name, "", sqlite[i], "", postgres[i])
	}
}

// timePruning refreshes until all that is old is gone. It returns how long that took, and the p99 and the longest of the refreshes.
func (r rig) timePruning() []string {
	refresh := r.refresh()
	r.Restart(append(r.flags, "--keep-todos", "30d", "--keep-audit", "30d")...)
	c, began, old := dial(r.b, r.Addr), time.Now(), time.Now().AddDate(0, -6, 0).UnixMilli()
	defer c.Close()
	var took []time.Duration
	for left := 1; left > 0; {
		for range 500 {
			start := time.Now()
			e2e.Must(refresh(c))(r.b)
			took = append(took, time.Since(start))
		}
		left = r.Count(`SELECT COUNT(*) FROM (SELECT at FROM audit ORDER BY id LIMIT 1) AS oldest WHERE at < $1`, old) +
			r.Count(`SELECT COUNT(*) FROM (SELECT 1 FROM todos WHERE state IN ('done', 'failed', 'canceled') AND updated_at < $1 LIMIT 1) AS finished`, old)
		e2e.Equal(r.b, "pruning ends within 20 minutes", time.Since(began) < 20*time.Minute, true)
	}
	return []string{fmt.Sprintf("%.0f s", time.Since(began).Seconds()), millis(percentile(took, 99)), millis(slices.Max(took))}
}
