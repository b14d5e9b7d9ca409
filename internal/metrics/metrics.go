// Package metrics counts what the server does, for Prometheus. Every label's values are fixed by
// the code or by an admin, so none is a secret and none grows with use.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var seconds = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 30}

// What this process has done.
var (
	Requests = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "switchboard_requests_total", Help: "Requests that were answered.",
	}, []string{"route", "status"})
	Latency = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "switchboard_request_seconds", Help: "How long requests took, other than streams.", Buckets: seconds,
	}, []string{"route"})
	Refusals = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "switchboard_refusals_total", Help: "Requests that were refused, by the error code of the answer.",
	}, []string{"reason"})
	Events = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "switchboard_events_total", Help: "Audited events, such as grants, tokens and detected reuse.",
	}, []string{"kind"})
	UpstreamCalls = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "switchboard_upstream_call_seconds", Help: "How long relayed calls took.", Buckets: seconds,
	}, []string{"upstream", "outcome"})
	Revocations = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "switchboard_revocation_seconds", Help: "From the start of an act that takes access away to the end of the last stream.", Buckets: seconds,
	})
)

// Totals are the figures of the whole deployment, which every replica reports alike.
type Totals struct {
	Todos         map[string]int // by state
	OldestPending time.Time
	Expiring      map[string]int // endpoints, by how soon
}

// Gauges reads the figures that are not counted as they happen.
type Gauges struct {
	Streams func() int
	Totals  func(context.Context) (Totals, error)
}

var (
	streams  = prometheus.NewDesc("switchboard_open_streams", "Streams that are open on this server.", nil, nil)
	database = prometheus.NewDesc("switchboard_database_up", "Whether the database answers.", nil, nil)
	todos    = prometheus.NewDesc("switchboard_todos", "Todos on all queues.", []string{"state"}, nil)
	oldest   = prometheus.NewDesc("switchboard_oldest_pending_seconds", "The age of the oldest pending todo.", nil, nil)
	expiring = prometheus.NewDesc("switchboard_expiring_endpoints", "Endpoints that will expire soon.", []string{"within"}, nil)
)

func (g Gauges) collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	gauge(streams, g.Streams())
	totals, err := g.Totals(context.Background())
	if err != nil {
		gauge(database, 0)
		return
	}
	gauge(database, 1)
	for state, n := range totals.Todos {
		gauge(todos, n, state)
	}
	for within, n := range totals.Expiring {
		gauge(expiring, n, within)
	}
	if totals.OldestPending.IsZero() {
		totals.OldestPending = time.Now()
	}
	gauge(oldest, int(time.Since(totals.OldestPending).Seconds()))
}

// Handler serves /metrics.
func Handler(g Gauges) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(Requests, Latency, Refusals, Events, UpstreamCalls, Revocations, prometheus.CollectorFunc(g.collect),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return mux
}
