package e2e

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func (s *Server) metrics() string {
	s.T.Helper()
	var address []string
	Eventually(s.T, "the metrics' address", func() bool {
		address = regexp.MustCompile(`msg\W+metrics\W+listen\W+([^\s"]+)`).FindStringSubmatch(s.Output.String())
		return address != nil
	})
	return s.Get("http://" + address[1] + "/metrics").Want(http.StatusOK).Body
}

func (s *Server) metric(series string) float64 {
	s.T.Helper()
	all := s.metrics()
	Contains(s.T, all, "\n"+series+" ")
	_, rest, _ := strings.Cut(all, "\n"+series+" ")
	return Must(strconv.ParseFloat(strings.Fields(rest)[0], 64))(s.T)
}

func TestMetricsCountWhatHappenedAndNameNobody(t *testing.T) {
	t.Parallel()
	fake := newFakeServer(t, Modern)
	w := populate(StartBinary(t, "--metrics-listen", "127.0.0.1:0"))
	admin := w.Admin()
	admin.PutUpstream("fake", fake.spec()).Want(http.StatusOK)
	w.agentOf(admin.VendTools("fake_echo")).Call("fake_echo", "")
	w.reuseToken()
	w.as("").List().Want(http.StatusUnauthorized)
	w.owner.Push("ci", "work")
	w.owner.VendFor("2h", "ci", "read")
	w.agent().Listen("ci")
	w.Do("ODD", "/private-path/"+w.endpoint.Key, "")
	w.owner.API(http.MethodGet, "/private-path", "")

	for series, want := range map[string]float64{
		`switchboard_requests_total{route="POST /api/v1/queues/{queue}/todos",status="201"}`: 1,
		`switchboard_request_seconds_count{route="/oauth/token"}`:                            3,
		`switchboard_events_total{kind="grant.approved"}`:                                    1,
		`switchboard_events_total{kind="grant.refresh_reused"}`:                              1,
		`switchboard_refusals_total{reason="invalid_grant"}`:                                 1,
		`switchboard_refusals_total{reason="unauthenticated"}`:                               1,
		`switchboard_upstream_call_seconds_count{outcome="ok",upstream="fake"}`:              1,
		`switchboard_revocation_seconds_count`:                                               1,
		`switchboard_open_streams`:                                                           1,
		`switchboard_todos{state="pending"}`:                                                 1,
		`switchboard_expiring_endpoints{within="1h"}`:                                        0,
		`switchboard_expiring_endpoints{within="24h"}`:                                       1,
	} {
		Equal(t, series, w.metric(series), want)
	}
	Must(w.DB().Exec(`UPDATE todos SET created_at = created_at - 3600000`))(t)
	Equal(t, "hours that the oldest has been pending", int(w.metric("switchboard_oldest_pending_seconds")/3600), 1)
	Lacks(t, w.metrics(), "bot-", "@example", "sbk_", "private-path", "ODD", `"ci"`)
	Lacks(t, w.Get("/metrics").Body, "switchboard_")
}

func TestJSONLogNamesTheRequestOfEachLine(t *testing.T) {
	t.Parallel()
	w := populate(StartBinary(t, "--log-format", "json"))
	w.breakWrites("INSERT", "todos")
	id := w.agent().Post("push_todo", `"queue":"ci","title":"work"`).Want(http.StatusServiceUnavailable).Header.Get("X-Request-Id")
	w.Stop()
	var failures []string
	for line := range strings.Lines(w.Output.String()) {
		if strings.Contains(line, "ERROR") {
			failures = append(failures, decode[struct {
				ID string `json:"request_id"`
			}](t, []byte(line)).ID)
		}
	}
	Equal(t, "the requests that failed", failures, []string{id})
	Equal(t, "the id's length", len(id), 16)
}
