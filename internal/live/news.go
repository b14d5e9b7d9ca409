package live

import "time"

// News is what a committed act means for the work that is open.
type News struct {
	Ended []string // the ids of endpoints, grants, keys, connections and upstream specs that are gone
	Bells []Bell   // todos that became ready
	Moves []Move
	Due   time.Time // the first of the expiries and lapses that it set
}

// FallsDue notes a time at which the reaper has something to do. Zero is none.
func (n *News) FallsDue(at time.Time) {
	if !at.IsZero() && (n.Due.IsZero() || at.Before(n.Due)) {
		n.Due = at
	}
}
