package bench

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"switchboard/internal/e2e"
)

// The lists that have no limit of their own, endpoints and grants, are left out: they print all 100,000.
var commands = []string{
	"queues", "todo list ci", "todo show {id}", "todo push ci work", "audit", "vend bot --queue ci --verb read", "rotate-key {slug}", "grants {slug}", "pins {slug}",
	"upstream list", "template list", "webhook list", "people list", "people invitations", "account sessions",
}

// timeCommand runs the commands, which semicolons part, one after the other.
func (v viewer) timeCommand(lines string) time.Duration {
	return timed(v.b, v.Addr, func(conn) (_ int, err error) {
		for line := range strings.SplitSeq(v.names.Replace(lines), ";") {
			err = errors.Join(err, exec.Command(e2e.Binary(v.b), append(strings.Fields(line), "--url", v.URL, "--token", v.owner.APIKey)...).Run())
		}
		return 1, err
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

func BenchmarkWidth(b *testing.B) {
	out, bare := sizesTable{newTable(b, "Work", "Small", "Large", "Growth", "PostgreSQL, small", "Large", "Growth")}, startBare(b)
	var admins, others [4]viewer
	for i, database := range []string{"", "", startPostgres(b), startPostgres(b)} {
		r := newRig(b, database, bare)
		r.fill([]int{100, scaled(100_000)}[i%2])
		admins[i], others[i] = r.viewers()
	}
	single := func(name string, measure func(viewer) time.Duration) {
		out.times(name, onEach(admins, measure))
	}
	alone := func(name string, newStep func(rig) step) {
		single(name, func(v viewer) time.Duration { return timed(b, v.Addr, newStep(v.rig)) })
	}
	reads := append(admins[0].apiReads(), filters...)
	out.worst(b, "API reads", admins, viewer.timeRead, reads)
	out.worst(b, "pages", admins, viewer.timePage, slices.Concat(pages, adminPages, publicPages))
	out.worst(b, "reads by the second person", others, viewer.timeRead, slices.DeleteFunc(reads, func(path string) bool { return slices.Contains(adminReads, path) }))
	out.worst(b, "pages of the second person", others, viewer.timePage, pages)
	single("The consent page", func(v viewer) time.Duration { return v.timeConsent(v.endpoint.URL) })
	single("The consent page, with a choice of endpoints", func(v viewer) time.Duration { return v.timeConsent("") })
	for _, path := range searches {
		single("Finding nothing: `"+path+"`", func(v viewer) time.Duration { return v.timeRead(path) })
	}
	single("Finding nothing: the page `/clients?q=none`", func(v viewer) time.Duration { return v.timePage("/clients?q=none") })
	single("A2A `ListTasks`", func(v viewer) time.Duration { return v.timeTasks("") })
	single("Those of one state", func(v viewer) time.Duration { return v.timeTasks(`"status":"TASK_STATE_SUBMITTED"`) })
	single("Those of one context, which has 50", func(v viewer) time.Duration { return v.timeTasks(`"contextId":"1"`) })
	single("All, after a wait for a credential", viewer.timeFreedTasks)
	single("Audit export, for each 1,000 entries", viewer.timeExport)
	out.worst(b, "commands", admins, viewer.timeCommand, commands)
	single("The commands `vend` and then `revoke`", func(v viewer) time.Duration { return v.timeCommand("vend job --queue ci --verb read; revoke job") })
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
		loads := onEach(admins, func(v viewer) load { return v.load(w.newStep) })
		out.rates(w.name, compare(b, *runLength/3, loads[:]...))
	}
	sqlite, postgres := admins[1].timePruning(), admins[3].timePruning()
	for i, name := range []string{"Pruning the audit entries and finished todos", "Meanwhile a refresh: p99", "Meanwhile a refresh: the slowest"} {
		out.row(name, "", sqlite[i], "", "", postgres[i], "")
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
