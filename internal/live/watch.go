package live

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// Move says that a todo, or a whole queue, has changed. It is a hint: the database has the truth.
type Move struct {
	Of string // what is watched
	To string // a todo's new state
	At time.Time
}

// Watches hands each move to all who watch for it. It never blocks the mover. The zero value is ready.
type Watches struct {
	mu       sync.Mutex
	watchers map[string]map[chan Move]struct{}
}

// Watch returns the moves of the keys until stop is called. Past a backlog they are dropped, so a
// watcher must look at the database after the last that it reads.
func (w *Watches) Watch(keys ...string) (_ <-chan Move, stop func()) {
	moves := make(chan Move, 2*backlog)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watchers == nil {
		w.watchers = map[string]map[chan Move]struct{}{}
	}
	for _, key := range keys {
		if w.watchers[key] == nil {
			w.watchers[key] = map[chan Move]struct{}{}
		}
		w.watchers[key][moves] = struct{}{}
	}
	return moves, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, key := range keys {
			if delete(w.watchers[key], moves); len(w.watchers[key]) == 0 {
				delete(w.watchers, key)
			}
		}
	}
}

// Tell passes the moves on.
func (w *Watches) Tell(moves ...Move) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, move := range moves {
		for watcher := range w.watchers[move.Of] {
			select {
			case watcher <- move:
			default:
			}
		}
	}
}

// Stir makes every watcher look at the database, since a move may have been missed.
func (w *Watches) Stir() {
	w.mu.Lock()
	keys := slices.Collect(maps.Keys(w.watchers))
	w.mu.Unlock()
	for _, key := range keys {
		w.Tell(Move{Of: key})
	}
}
