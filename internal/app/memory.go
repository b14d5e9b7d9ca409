package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between two collections the heap may grow by half, and by slack.
const slack = 24 << 20

// PaceCollector replaces Go's rule, which lets the heap double, unless GOGC is set. The heap is
// mostly so small that by that rule it would be collected a hundred times a second, and when
// many streams or large bodies have filled it, doubling is too much.
func PaceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(50 + int(100*slack/max(live[0].Value.Uint64(), 4<<20)))
	runtime.AddCleanup(new(*byte), func(struct{}) { PaceCollector() }, struct{}{}) // after the next collection
}
