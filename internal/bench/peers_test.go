package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"switchboard/internal/e2e"
)

// peer is another server, and the work that stands for ours there.
type peer struct {
	name, addr string
	newStep    func(rig) step
}

// peers are the addresses of the running ones.
type peers struct{ bare, provider, typeScript string }

func startPeers(b *testing.B) peers {
	return peers{startBare(b), startNode(b, "oidc-provider.mjs"), startNode(b, "echo.mjs")}
}

func (p peers) refreshes() peer {
	return peer{"oidc-provider, in memory", p.provider, func(r rig) step {
		return r.refreshAt("http://"+p.provider+"/token", "bench", r.Get("http://"+p.provider+"/seed").Want(http.StatusOK).Body)
	}}
}

func (p peers) registrations() peer {
	return peer{p.refreshes().name, p.provider, func(r rig) step { return r.registerAt("http://" + p.provider + "/reg") }}
}

func (p peers) olderEcho(args string) peer {
	return peer{"TypeScript SDK echo, no auth", p.typeScript, func(r rig) step {
		agent := r.Agent("http://"+p.typeScript+"/mcp", "")
		agent.Initialize()
		return r.repeat(agent.CallRequest("echo", args), http.StatusOK, args)
	}}
}

func (p peers) modernEcho(tool, args string) peer {
	return peer{"Go SDK typed echo, no auth", p.bare, func(r rig) step {
		return r.repeat(r.Agent("http://"+p.bare, "").In(e2e.Modern).CallRequest(tool, args), http.StatusOK, echoOf(args))
	}}
}

// race drives a new server of ours and the peer in turn, and returns the cells that compare them.
func (p peers) race(b *testing.B, length time.Duration, workers int, ours func(rig) step, other peer) (cells []string, ratio float64) {
	r := newRig(b, "", p.bare)
	rates := compare(b, length, load{r.Addr, workers, r.load(ours).newStep}, load{other.addr, workers, r.load(other.newStep).newStep})
	ratio = rates[0] / rates[1]
	return []string{fmt.Sprintf("%.0f", rates[0]), other.name, fmt.Sprintf("%.0f", rates[1]), fmt.Sprintf("%.2f×", ratio)}, ratio
}

func BenchmarkPeers(b *testing.B) {
	out, p := newTable(b, "Work", "Ours, a second", "Peer", "Theirs", "Ratio", "Target"), startPeers(b)
	for _, w := range []struct {
		name   string
		ours   func(rig) step
		peer   peer
		target float64
	}{
		{"Rotating refresh", rig.refresh, p.refreshes(), 2},
		{"Registration", rig.register, p.registrations(), 2},
		{"`get_todo`, older protocol", getTodo(e2e.Older), p.olderEcho(echoArgs), 2},
		{"`get_todo`, 2026-07-28", getTodo(e2e.Modern), p.modernEcho("echo", echoArgs), 0.8},
		{"`claim_next` and `complete`", rig.drain, p.olderEcho(echoArgs), 1},
		{"That echo, relayed", relayed("bare_echo", echoArgs, echoOf(echoArgs)), p.modernEcho("echo", echoArgs), 0.35},
	} {
		b.Run(w.name, func(b *testing.B) {
			cells, ratio := p.race(b, *runLength, usualWorkers, w.ours, w.peer)
			out.row(append(append([]string{w.name}, cells...), verdict(fmt.Sprintf("%g×", w.target), ratio >= w.target))...)
		})
	}
}

// BenchmarkOtherLoads shows whether the ratios hold at sizes that have no target.
func BenchmarkOtherLoads(b *testing.B) {
	out, p := newTable(b, "Work", "Workers", "Ours, a second", "Peer", "Theirs", "Ratio"), startPeers(b)
	long := `"text":"` + strings.Repeat("a line of a file, ", 6<<10/18) + `"`
	for _, w := range []struct {
		name    string
		workers int
		ours    func(rig) step
		peer    peer
	}{
		{"Rotating refresh", 1, rig.refresh, p.refreshes()},
		{"Rotating refresh", 100, rig.refresh, p.refreshes()},
		{"`get_todo`", 1, getTodo(e2e.Older), p.olderEcho(echoArgs)},
		{"`get_todo`", 100, getTodo(e2e.Older), p.olderEcho(echoArgs)},
		{"`get_todo` of 6 KiB", usualWorkers, getTodoWith(e2e.Older, long), p.olderEcho(long)},
		{"Push, claim, complete", 100, rig.work, p.olderEcho(echoArgs)},
		{"A relayed echo of 6 KiB", usualWorkers, relayed("bare_echo", long, echoOf(long)), p.modernEcho("echo", long)},
		{"A relayed echo of 21 arguments", usualWorkers, relayed("bare_wide", echoArgs, echoOf(echoArgs)), p.modernEcho("wide", echoArgs)},
		{"Reads, queue work, refreshes, webhooks and A2A at once", 40,
			mixed(getTodo(e2e.Older), rig.work, rig.refresh, webhook(8<<10), rig.a2aSend), p.olderEcho(echoArgs)},
	} {
		b.Run(w.name, func(b *testing.B) {
			cells, _ := p.race(b, *runLength, w.workers, w.ours, w.peer)
			out.row(append([]string{w.name, fmt.Sprint(w.workers)}, cells...)...)
		})
	}
}
