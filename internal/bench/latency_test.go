package bench

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"switchboard/internal/e2e"
	"switchboard/internal/e2e/programs"
)

func BenchmarkRevokeAcrossReplicas(b *testing.B) {
	cluster := e2e.Must(programs.NewCluster(programs.Postgres.Need(b)))(b)
	b.Cleanup(cluster.Remove)
	url := cluster.Database(b, "")
	servers := e2e.StartReplicas(b, []string{url, url})
	owner := servers[0].Owner()
	var took []time.Duration
	for range 200 {
		e := owner.Vend("ci", "claim")
		agent := servers[1].Agent(e.URL, e.Key)
		stream, closed := agent.Listen("ci"), make(chan time.Time)
		go func() {
			agent.WaitEnd(stream)
			closed <- time.Now()
		}()
		start := time.Now()
		owner.API(http.MethodDelete, "/endpoints/"+e.Slug, "").Want(http.StatusNoContent)
		took = append(took, (<-closed).Sub(start))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(0, "ns/op")
}
