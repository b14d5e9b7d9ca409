package live

import "time"

// News is what a committed act means for the work that is open. Replicas pass it on in JSON.
type News struct {
	Ended     []string  `json:",omitempty"` // the ids of endpoints, grants, keys, connections and upstream specs that are gone
	Bells     []Bell    `json:",omitempty"` // todos that became ready
	Moves     []Move    `json:",omitempty"`
	Due       time.Time `json:",omitzero"`  // the first of the expiries and lapses that it set
	Cancelled []string  `json:",omitempty"` // the keys of calls that their clients gave up
}

// FallsDue notes a time at which the reaper has something to do. Zero is none.
func (n *News) FallsDue(at time.Time) {
	if !at.IsZero() && (n.Due.IsZero() || at.Before(n.Due)) {
		n.Due = at
	}
}
