package bench

import (
	"fmt"
	"net/http"
	"testing"

	"switchboard/internal/e2e"
)

func BenchmarkPeers(b *testing.B) {
	out := newTable(b, "Work", "Ours, a second", "Peer", "Theirs", "Ratio", "Target")
	bare, provider, typeScript := startBare(b), startNode(b, "oidc-provider.mjs"), startNode(b, "echo.mjs")
	type peer struct {
		name, addr string
		newStep    func(rig) step
	}
	refreshes := peer{"oidc-provider, in memory", provider, func(r rig) step {
		return r.refreshAt("http://"+provider+"/token", "bench", r.Get("http://"+provider+"/seed").Want(http.StatusOK).Body)
	}}
	registrations := peer{refreshes.name, provider, func(r rig) step { return r.registerAt("http://" + provider + "/reg") }}
	olderEcho := peer{"TypeScript SDK echo, no auth", typeScript, func(r rig) step {
		agent := r.Agent("http://"+typeScript+"/mcp", "")
		agent.Initialize()
		return r.repeat(agent.CallRequest("echo", echoArgs), http.StatusOK, echoArgs)
	}}
	modernEcho := peer{"Go SDK typed echo, no auth", bare, func(r rig) step {
		return r.repeat(r.Agent("http://"+bare, "").In(e2e.Modern).CallRequest("echo", echoArgs), http.StatusOK, echoReply)
	}}
	for _, w := range []struct {
		name   string
		ours   func(rig) step
		peer   peer
		target float64
	}{
		{"Rotating refresh", rig.refresh, refreshes, 2},
		{"Registration", rig.register, registrations, 2},
		{"`get_todo`, older protocol", getTodo(e2e.Older), olderEcho, 2},
		{"`get_todo`, 2026-07-28", getTodo(e2e.Modern), modernEcho, 0.8},
		{"`push_todo`, `claim_next`, `complete`", rig.work, olderEcho, 1},
		{"That echo, relayed", relayed("bare_echo", echoArgs, echoReply), modernEcho, 0.35},
	} {
		b.Run(w.name, func(b *testing.B) {
			r := newRig(b, "", bare)
			rates := compare(b, *runLength, r.load(w.ours), load{w.peer.addr, r.load(w.peer.newStep).newStep})
			ratio := rates[0] / rates[1]
			out.row(w.name, fmt.Sprintf("%.0f", rates[0]), w.peer.name, fmt.Sprintf("%.0f", rates[1]), fmt.Sprintf("%.2f×", ratio),
				verdict(fmt.Sprintf("%g×", w.target), ratio >= w.target))
		})
	}
}
