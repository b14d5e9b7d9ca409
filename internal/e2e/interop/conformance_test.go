package interop

import (
	"encoding/json"
	"maps"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"switchboard/internal/audit"
	"switchboard/internal/e2e"
	"switchboard/internal/e2e/programs"
)

const suite = "node_modules/@modelcontextprotocol/conformance/dist/index.js"

type status string

const (
	success status = "SUCCESS"
	failure status = "FAILURE"
	skipped status = "SKIPPED"
	info    status = "INFO"
	// untestable is our word for the failure that the suite reports when it lacks a fixture.
	untestable status = "UNTESTABLE"
)

type check struct {
	ID           string
	Status       status
	ErrorMessage string
}

var listedScenario = regexp.MustCompile(`(?m)^  - (\S+)`)

// listScenarios asks the suite what it has, sorted.
func listScenarios(t *testing.T, filters ...string) (names []string) {
	t.Helper()
	p := start(t, suite, append([]string{"list"}, filters...)...)
	e2e.Check(t, p.finish())
	for _, match := range listedScenario.FindAllStringSubmatch(strings.Join(p.unread, "\n"), -1) {
		names = append(names, match[1])
	}
	if len(names) == 0 {
		t.Fatal("the suite listed no scenario")
	}
	slices.Sort(names)
	return names
}

// judge reads the report that a run left in its folder. The exit status would not do: it is 0
// after a warning and after a scenario that checked nothing, and 1 after an excused check.
func judge(t *testing.T, run *program, scenario string) {
	t.Helper()
	exit := run.finish()
	reports := e2e.Must(filepath.Glob(filepath.Join(run.dir, "*-"+scenario+"-[0-9]*", "checks.json")))(t)
	if len(reports) != 1 {
		t.Fatalf("%d reports of %s; the run ended with %v", len(reports), scenario, exit)
	}
	var checks []check
	e2e.Check(t, json.Unmarshal(e2e.Must(os.ReadFile(reports[0]))(t), &checks))

	excuses, successes := excusedChecks[scenario], 0
	for _, c := range checks {
		if c.Status == failure && strings.HasPrefix(c.ErrorMessage, "Not testable:") {
			c.Status = untestable
		}
		want := success
		if excuse, ok := excuses[c.ID]; ok {
			want = excuse.status
			t.Logf("excused %s: %s", c.ID, excuse.reason)
		}
		if c.Status != want {
			t.Errorf("%s: %s is %s, want %s. %s", scenario, c.ID, c.Status, want, c.ErrorMessage)
		} else if want == success && c.ID != "wire-schema-valid" { // which even a refusal passes
			successes++
		}
	}
	for id := range excuses {
		if !slices.ContainsFunc(checks, func(c check) bool { return c.ID == id }) {
			t.Errorf("%s has no check %s to excuse", scenario, id)
		}
	}
	if successes == 0 {
		t.Errorf("%s: no check succeeded", scenario)
	}
}

func TestConformanceScenariosAreRunOrLeftOutWithAReason(t *testing.T) {
	t.Parallel()
	needPackages(t)
	e2e.Equal(t, "authorization scenarios", slices.Sorted(slices.Values(authorizationScenarios)), listScenarios(t, "--authorization"))

	accounted := slices.Clone(serverScenarios)
	for _, scenario := range slices.Sorted(maps.Keys(leftOut)) {
		if reason := leftOut[scenario]; reason != "" {
			t.Logf("left out %s: %s", scenario, reason)
			accounted = append(accounted, scenario)
		}
	}
	slices.Sort(accounted)
	e2e.Equal(t, "server scenarios that are run or left out", accounted, listScenarios(t, "--server"))
}

func TestConformanceOfTheAuthorizationServer(t *testing.T) {
	t.Parallel()
	for _, era := range e2e.Eras {
		t.Run(string(era), func(t *testing.T) {
			w := newWorld(t)
			port := programs.FreePort()
			client := w.Register("http://127.0.0.1:" + port + "/callback")
			// One run for both scenarios, since the second works from what the first has fetched.
			run := start(t, suite, "authorization", "--url", w.URL, "--client-id", client.ID, "--resource", w.endpoint.URL,
				"--port", port, "--spec-version", string(era), "--output-dir", ".")
			run.await("^Callback server started")
			w.decide(run, "approve")
			for _, scenario := range authorizationScenarios {
				judge(t, run, scenario)
			}
			e2e.Equal(t, "tokens issued", w.audited(audit.TokenIssued), 1)
		})
	}
}

// withToken returns a URL for the mount that adds an OAuth access token, as the suite cannot send
// one. Host and Origin reach the server as the suite wrote them.
func (w world) withToken() string {
	server := e2e.Must(url.Parse(w.URL))(w.T)
	token := w.Register().Connect(w.owner, w.endpoint.URL).Access
	proxy := httptest.NewServer(e2e.Buffered(&httputil.ReverseProxy{Transport: w.HTTP.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(server)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", e2e.Bearer(token))
	}}))
	w.T.Cleanup(proxy.Close)
	return proxy.URL + strings.TrimPrefix(w.endpoint.URL, w.URL)
}

func TestConformanceOfAMount(t *testing.T) {
	mountURL := newWorld(t).withToken()
	eras := map[string][]e2e.Era{}
	for _, era := range e2e.Eras {
		for _, scenario := range listScenarios(t, "--server", "--spec-version", string(era)) {
			eras[scenario] = append(eras[scenario], era)
		}
	}
	for _, scenario := range serverScenarios {
		if len(eras[scenario]) == 0 {
			t.Errorf("the suite has %s for neither era", scenario)
		}
		for _, era := range eras[scenario] {
			t.Run(scenario+"/"+string(era), func(t *testing.T) {
				t.Parallel()
				judge(t, start(t, suite, "server", "--url", mountURL, "--scenario", scenario, "--spec-version", string(era), "--output-dir", "."), scenario)
			})
		}
	}
}
