package live

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// ActivityMinutes is how far back an endpoint's activity goes.
const ActivityMinutes = 30

// maxActive bounds the memory of Activity. The endpoint that was idle longest is forgotten first.
const maxActive = 20_000

// Activity counts each endpoint's calls by the minute. It is kept in memory, so that a call which
// only reads stays free of writes.
type Activity struct {
	mu     sync.Mutex
	counts *simplelru.LRU[string, *minutes]
}

// minutes is a ring. Each place says which minute it counts, so none ever has to be cleared.
type minutes [ActivityMinutes]struct{ minute, calls uint32 }

// NewActivity returns an Activity with no calls.
func NewActivity() *Activity {
	counts, _ := simplelru.NewLRU[string, *minutes](maxActive, nil) // fails only for a size below 1
	return &Activity{counts: counts}
}

func thisMinute() uint32 { return uint32(time.Now().Unix() / 60) }

// Count adds a call.
func (a *Activity) Count(endpointID string) {
	now := thisMinute()
	a.mu.Lock()
	defer a.mu.Unlock()
	ring, ok := a.counts.Get(endpointID)
	if !ok {
		ring = new(minutes)
		a.counts.Add(endpointID, ring)
	}
	place := &ring[now%ActivityMinutes]
	if place.minute != now {
		place.minute, place.calls = now, 0
	}
	place.calls++
}

// Of returns the calls of each minute, ending with this one.
func (a *Activity) Of(endpointID string) (calls [ActivityMinutes]int) {
	now := thisMinute()
	a.mu.Lock()
	defer a.mu.Unlock()
	if ring, ok := a.counts.Peek(endpointID); ok {
		for _, place := range ring {
			if age := now - place.minute; age < ActivityMinutes {
				calls[ActivityMinutes-1-age] = int(place.calls)
			}
		}
	}
	return calls
}
