package relay

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"time"
)

// listenPatience is how long connecting waits for the stream of notices.
const listenPatience = 2 * time.Second

// listen opens an older session's stream of notices. The SDK waits for it without end, and fails
// the session and its calls if it fails. So anything but a prompt stream is passed on as "there
// is none", and a stream that is passed on lasts as long as the session.
func (t linkTransport) listen(r *http.Request) *http.Response {
	resp, _ := t.openNotices(r)
	if resp == nil {
		return &http.Response{StatusCode: http.StatusMethodNotAllowed, Header: http.Header{}, Body: http.NoBody, Request: r}
	}
	lasting := *resp
	read, write := io.Pipe()
	lasting.Body = read
	go func() { write.CloseWithError(t.keepListening(r, resp, write)) }()
	return &lasting
}

// openNotices returns no response unless it is a stream, and says if the session is gone.
func (t linkTransport) openNotices(r *http.Request) (_ *http.Response, gone bool) {
	ctx, cancel := context.WithCancel(r.Context())
	giveUp := time.AfterFunc(listenPatience, cancel)
	r, _ = t.authorized(ctx, r)
	resp, err := t.next.RoundTrip(r)
	if giveUp.Stop() && err == nil && resp.StatusCode == http.StatusOK && strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream") {
		return resp, false
	}
	if cancel(); err == nil {
		_ = resp.Body.Close() // nothing of it is wanted
	}
	return nil, err == nil && (resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusBadRequest)
}

// keepListening copies one stream after another, since proxies drop those that are idle.
func (t linkTransport) keepListening(r *http.Request, resp *http.Response, to io.Writer) error {
	for pause := firstBackoff; ; pause = min(2*pause, lastBackoff) {
		if resp != nil {
			opened := time.Now()
			if copyEvents(to, resp.Body); time.Since(opened) > lastBackoff {
				pause = firstBackoff
			}
		}
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
			return r.Context().Err()
		}
		var gone bool
		if resp, gone = t.openNotices(r); gone { //nolint:bodyclose // copyEvents does, in the next round
			t.link.work.Cut(errBroken)
		} else if resp != nil {
			t.link.toolsChanged() // a notice may have been missed
		}
	}
}

// copyEvents passes on only whole events, since the rest of one that was cut off never comes.
func copyEvents(to io.Writer, stream io.ReadCloser) {
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxAnswer)
	for event := []byte(nil); lines.Scan(); {
		if event = append(append(event, lines.Bytes()...), '\n'); len(lines.Bytes()) == 0 {
			_, _ = to.Write(event) // it fails only once the session has ended, and with that the stream
			event = nil
		}
	}
}
