package bench

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"switchboard/internal/e2e"
	"switchboard/internal/e2e/programs"
	"switchboard/web/api"
)

// residentKiB is the server's memory, as the system counts it.
func (r rig) residentKiB() float64 {
	out := e2e.Must(exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(r.PID)).Output())(r.b)
	return e2e.Must(strconv.ParseFloat(strings.TrimSpace(string(out)), 64))(r.b)
}

// hold opens idle streams of the older protocol. The channel gets the time at which each one ends.
func (r rig) hold(e api.Endpoint, count int) <-chan time.Time {
	agent, ends := r.Agent(e.URL, e.Key), make(chan time.Time, count)
	agent.Initialize()
	request := wire(r.b, r.Request(http.MethodGet, e.URL, "", "Authorization", e2e.Bearer(e.Key), "Mcp-Session-Id", agent.Session))
	for range count {
		c := dial(r.b, r.Addr)
		e2e.Must(c.Write(request))(r.b)
		resp := e2e.Must(http.ReadResponse(c.replies, nil))(r.b) //nolint:bodyclose // its connection is closed below
		e2e.Equal(r.b, "the stream's status", resp.StatusCode, http.StatusOK)
		go func() {
			defer c.Close()
			_, _ = io.Copy(io.Discard, resp.Body) // any end will do
			ends <- time.Now()
		}()
	}
	return ends
}

// revoking returns the time from the request to the end of the last stream, which may be on another server.
func (r rig) revoking(at rig, streams int) time.Duration {
	e := r.owner.Vend("revoked", "claim")
	ends := at.hold(e, streams)
	e2e.Equal(r.b, "streams that ended before the revocation", len(ends), 0)
	start := time.Now()
	r.owner.Revoke(e)
	var last time.Time
	for range streams {
		last = e2e.Receive(r.b, "a stream's end", ends)
	}
	return last.Sub(start)
}

func BenchmarkStreams(b *testing.B) {
	out := newTable(b, "With 10,000 idle streams open", "Measured", "Target")
	p99 := func(name string, target time.Duration, samples int, sample func() time.Duration) {
		took := make([]time.Duration, scaled(samples))
		for i := range took {
			if took[i] = sample(); took[i] < 0 {
				b.Fatalf("%s: it came %s before its cause", name, -took[i])
			}
		}
		out.row(name, "p99 "+millis(percentile(took, 99)), verdict(target.String(), percentile(took, 99) <= target))
	}
	r := newRig(b, "", startBare(b))
	r.Restart(r.flags...) // so that it has hashed no password
	r.Agent(r.endpoint.URL, r.endpoint.Key).Works()
	idle, streams := r.residentKiB(), scaled(100)*100
	out.row("Memory before any is opened", fmt.Sprintf("%.1f MiB", idle/1024), verdict("35 MiB", idle <= 35<<10))
	for range streams / 100 {
		ends := r.hold(r.owner.Vend("idle", "claim"), 100)
		defer func() { e2e.Equal(b, "idle streams that ended", len(ends), 0) }()
	}
	each := (r.residentKiB() - idle) / float64(streams)
	out.row("Memory for each", fmt.Sprintf("%.1f KiB", each), verdict("35 KiB", each <= 35))

	p99("Revoke to closed, one stream", 10*time.Millisecond, 500, func() time.Duration { return r.revoking(r, 1) })
	p99("Revoke to closed, 1,000 streams", 250*time.Millisecond, 20, func() time.Duration { return r.revoking(r, scaled(1000)) })

	lateness := make(chan time.Duration, scaled(200))
	for range cap(lateness) {
		e := r.owner.VendFor("2s", "expiring", "claim")
		ends := r.hold(e, 1)
		go func() { lateness <- (<-ends).Sub(*e.ExpiresAt) }()
	}
	p99("Expiry to closed", 50*time.Millisecond, 200, func() time.Duration { return e2e.Receive(b, "an expiry", lateness) })

	bell := r.Agent(r.endpoint.URL, r.endpoint.Key).Listen("ci")
	p99("Push to doorbell", 10*time.Millisecond, 500, func() time.Duration {
		start := time.Now()
		id := r.owner.Push("ci", "work")
		e2e.Contains(b, e2e.Receive(b, "the ring", bell.Events), id)
		return time.Since(start)
	})

	database := startPostgres(b)
	servers := e2e.StartReplicas(b, []string{database, database}, r.flags...)
	here, there := rig{Server: servers[0], b: b, owner: servers[0].Owner()}, rig{Server: servers[1], b: b}
	p99("Revoke to closed on another replica, with none other open", 100*time.Millisecond, 200, func() time.Duration { return here.revoking(there, 1) })
}

// startPostgres returns the URL of a database on a server with its own defaults, which flush each commit.
func startPostgres(b *testing.B) string {
	cluster := e2e.Must(programs.NewCluster(programs.Postgres.Need(b)))(b)
	b.Cleanup(cluster.Remove)
	return cluster.Database(b, "")
}
