package bench

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"switchboard/internal/e2e"
)

var (
	lists = []string{
		"/endpoints", "/grants", "/queues", "/todos", "/todos?queue=ci", "/todos?state=failed", "/todos?queue=ci&state=pending", "/webhooks", "/templates",
		"/upstreams", "/people", "/invitations", "/me/sessions", "/audit", "/audit?kind=person", "/audit?client=none", "/audit?endpoint=old-10000001",
		"/audit?endpoint=old", "/audit?endpoint=none",
	}
	pages = []string{
		"/endpoints", "/endpoints/old-10000001", "/vend", "/queues", "/queues/ci", "/queues/ci?state=failed", "/todos/00000000000010000000000001", "/webhooks",
		"/templates", "/upstreams", "/clients", "/people", "/identities", "/audit", "/account", "/settings",
	}
	// Nothing matches these, so each reads all that there is.
	searches = []string{"/endpoints?q=none", "/todos?queue=ci&q=none"}
	commands = []string{"queues", "todo list ci", "todo push ci work", "audit", "vend bot --queue ci --verb read"}
)

func (r rig) page(path string) *http.Request {
	request := r.Request(http.MethodGet, "/ui"+path, "")
	for _, cookie := range r.owner.Jar.Cookies(e2e.Must(url.Parse(r.URL + "/ui/"))(r.b)) {
		request.AddCookie(cookie)
	}
	return request
}

// timeList, timePage and the like return how long one takes on its own.
func (r rig) timeList(path string) time.Duration {
	return timed(r.b, r.Addr, r.repeat(r.api(http.MethodGet, path, ""), http.StatusOK, `"items":[`))
}

func (r rig) timePage(path string) time.Duration {
	return timed(r.b, r.Addr, r.repeat(r.page(path), http.StatusOK, "</html>"))
}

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

func BenchmarkWidth(b *testing.B) {
	out, bare := newTable(b, "Work", "Small", "Large", "Large, as a multiple", "Large on PostgreSQL"), startBare(b)
	rigs := []rig{newRig(b, "", bare), newRig(b, "", bare), newRig(b, startPostgres(b), bare)}
	for i, endpoints := range []int{100, scaled(100_000), scaled(100_000)} {
		rigs[i].fill(endpoints)
	}
	// row shows the one of several that is slowest on the large database.
	row := func(name string, measure func(rig, string) time.Duration, each ...string) {
		var worst [3]time.Duration
		var which string
		for _, one := range each {
			took := [3]time.Duration{measure(rigs[0], one), measure(rigs[1], one), measure(rigs[2], one)}
			if testing.Verbose() {
				b.Log(one, took)
			}
			if worst[2] = max(worst[2], took[2]); took[1] > worst[1] {
				worst[0], worst[1], which = took[0], took[1], one
			}
		}
		if which != "" {
			name = fmt.Sprintf("Slowest of %d %s: `%s`", len(each), name, which)
		}
		out.row(name, millis(worst[0]), millis(worst[1]), fmt.Sprintf("%.2f×", float64(worst[1])/float64(worst[0])), millis(worst[2]))
	}
	alone := func(name string, newStep func(rig) step) {
		row(name, func(r rig, _ string) time.Duration { return timed(b, r.Addr, newStep(r)) }, "")
	}
	row("API lists", rig.timeList, lists...)
	row("pages", rig.timePage, pages...)
	row("searches that find nothing", rig.timeList, searches...)
	row("commands", rig.timeCommand, commands...)
	row("Start to first answer", func(r rig, _ string) time.Duration { return r.timeStart() }, "")
	row("Code exchange", func(r rig, _ string) time.Duration { return r.timeExchange() }, "")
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
		out.row(w.name, fmt.Sprintf("%.0f/s", rates[0]), fmt.Sprintf("%.0f/s", rates[1]), fmt.Sprintf("%.2f×", rates[0]/rates[1]), fmt.Sprintf("%.0f/s", rates[2]))
	}
	out.row("p99 of a refresh while the todos and audit entries are pruned", "", millis(rigs[1].timeWhilePruning()), "", millis(rigs[2].timeWhilePruning()))
}

func (r rig) timeWhilePruning() time.Duration {
	refresh := r.refresh()
	r.Restart(append(r.flags, "--keep-todos", "30d", "--keep-audit", "30d")...)
	c := dial(r.b, r.Addr)
	defer c.Close()
	var took []time.Duration
	for began := time.Now(); len(took) == 0 || time.Since(began) < 2**runLength; {
		start := time.Now()
		e2e.Must(refresh(c))(r.b)
		took = append(took, time.Since(start))
	}
	e2e.Equal(r.b, "the oldest entries are gone", r.Count(`SELECT COUNT(*) FROM audit WHERE id = `+id("1")), 0)
	return percentile(took, 99)
}
