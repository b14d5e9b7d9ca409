// Package doctor walks a deployment from outside, as a client would, and says what to fix.
// It changes nothing, and talks only to the origin that it was given.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/site"
	"switchboard/internal/text"
)

// Timeout is how long one check may take.
const Timeout = 5 * time.Second

// ErrUnwell says that a check failed.
var ErrUnwell = errors.New("some checks failed")

// finding is a failed check.
type finding struct{ problem, fix string }

func (f finding) Error() string { return f.problem + " → " + f.fix }

func found(fix, format string, args ...any) error { return finding{fmt.Sprintf(format, args...), fix} }

// exam is what the checks have learnt so far.
type exam struct {
	http   *http.Client
	origin string
	mount  string
	key    string

	metadataURL string
	issuer      string
	server      serverMetadata
	session     string
}

type check struct {
	name  string
	needs string // the check whose findings this one uses
	run   func(*exam, context.Context) (string, error)
}

var (
	openChecks = []check{
		{"challenge", "", (*exam).challenge},
		{"bearer header", "challenge", (*exam).bearerHeader},
		{"metadata", "challenge", (*exam).resourceMetadata},
		{"issuer", "metadata", (*exam).serverMetadata},
		{"token endpoint", "issuer", (*exam).tokenEndpoint},
		{"cors", "issuer", (*exam).cors},
	}
	keyChecks = []check{
		{"tool call", "challenge", (*exam).toolCall},
		{"stream", "tool call", (*exam).stream},
	}
)

// Run examines an endpoint's URL, or a server's base URL, and prints a line for each check.
// With the endpoint's key it also calls a tool and opens a stream.
func Run(ctx context.Context, out io.Writer, target, key string) error {
	target = strings.TrimSpace(target)
	s, err := site.Parse(target)
	if err != nil {
		return fault.New(fault.Invalid, "%v", err)
	}
	e := &exam{
		origin: s.Origin, mount: s.String(), key: strings.TrimSpace(key),
		http: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	defer e.http.CloseIdleConnections()
	if !strings.Contains(s.BasePath, site.MountPrefix) {
		if e.key != "" {
			return fault.New(fault.Invalid, "a key belongs to one endpoint; give that endpoint's URL")
		}
		e.mount = s.Mount("doctor") // every slug is challenged alike
	}
	checks := openChecks
	if e.key != "" {
		checks = slices.Concat(openChecks, keyChecks)
	}

	var result error
	passed := map[string]bool{"": true}
	for _, c := range checks {
		mark, line := "-", "not checked, since it needs: "+c.needs
		if passed[c.needs] {
			ctx, cancel := context.WithTimeout(ctx, Timeout)
			line, err = c.run(e, ctx)
			cancel()
			if mark, passed[c.name] = "✓", err == nil; err != nil {
				mark, line, result = "✗", err.Error(), ErrUnwell
			}
		}
		fmt.Fprintf(out, "%s %-15s %s\n", mark, c.name, text.Visible(text.Clip(line, 600)))
	}
	if e.key == "" {
		fmt.Fprintln(out, "from outside, an endpoint that does not exist looks the same; give its URL and its key (--key-stdin) to check it, with a tool call and a stream")
	}
	return result
}

// answer is a whole response.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// open sends a request. Headers come as name, value, name, value.
func (e *exam) open(ctx context.Context, method, url, body string, headers ...string) (*http.Response, error) {
	if !strings.HasPrefix(url, e.origin+"/") {
		return nil, found("give clients URLs on that origin, or restart the server with --base-url set to the public URL",
			"the server points to %s, which is not on %s", url, e.origin)
	}
	r, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	resp, err := e.http.Do(r)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", err, finding{"no answer", "check the URL, its certificate, and that the server or tunnel is running"})
	}
	return resp, nil
}

func (e *exam) ask(ctx context.Context, method, url, body string, headers ...string) (answer, error) {
	resp, err := e.open(ctx, method, url, body, headers...)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	return answer{resp.StatusCode, resp.Header, data}, err
}
