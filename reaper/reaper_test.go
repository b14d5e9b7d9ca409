package reaper

import (
	"testing"
	"testing/synctest"
	"time"

	"switchboard/internal/live"
)

func TestAnEndingWaitsForItsWorkToCloseButNotForEver(t *testing.T) {
	for takes, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: patience} {
		synctest.Test(t, func(t *testing.T) {
			registry := live.NewRegistry()
			ctx, work := registry.Open(t.Context(), func() {})
			work.Bind("endpoint")
			defer time.AfterFunc(takes, work.Close).Stop()

			start := time.Now()
			wait := New(nil, registry, live.NewBells()).Hear(live.News{Ended: []string{"endpoint"}})
			if ctx.Err() == nil {
				t.Error("the work was not cancelled")
			}
			if wait(t.Context()); time.Since(start) != want {
				t.Errorf("waited %s for work that takes %s to close; want %s", time.Since(start), takes, want)
			}
		})
	}
}
