package relay

import (
	"context"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// progressBacklog is how many reports may wait for a slow agent. Later ones are dropped.
	progressBacklog = 64
	// progressLag covers a report that came before the result, and that the SDK hands over after it.
	progressLag = 2 * time.Millisecond
)

type progress = *mcp.ProgressNotificationParams

// followProgress asks for the call's progress under a token of the link's own, until stop is
// called. It asks even if the agent did not, since progress shows that the call is alive.
func (l *link) followProgress(params *mcp.CallToolParams, c Call, hide scrubber) (stop func()) {
	token := strconv.FormatInt(l.progressSent.Add(1), 10)
	params.SetProgressToken(token)
	if c.Progress == nil {
		l.progress.Store(token, func(progress) { c.alive() })
		return func() { l.progress.Delete(token) }
	}
	reports, stopped := make(chan progress, progressBacklog), make(chan struct{})
	l.progress.Store(token, func(p progress) {
		c.alive()
		select {
		case reports <- p:
		default:
		}
	})
	go func() {
		defer close(stopped)
		for p := <-reports; p != nil; p = <-reports {
			c.Progress(&mcp.ProgressNotificationParams{Progress: p.Progress, Total: p.Total, Message: hide.text(p.Message)})
		}
	}()
	return func() {
		time.Sleep(progressLag)
		l.progress.Delete(token)
		reports <- nil
		<-stopped
	}
}

func (l *link) takeProgress(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
	token, _ := req.Params.ProgressToken.(string)
	if take, ok := l.progress.Load(token); ok {
		l.progressedAt.Store(time.Now().UnixNano())
		take.(func(progress))(req.Params)
	}
}
