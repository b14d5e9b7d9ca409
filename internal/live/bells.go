package live

import (
	"container/list"
	"maps"
	"slices"
	"sync"
)

// Bell says that a todo became ready to claim. It is a hint: the database has the truth.
type Bell struct {
	PersonID string
	Queue    string
	TodoID   string // empty in a test ring
}

// Role is how a listener answers a bell. A lower role is rung first.
type Role int

const (
	// Claimer is a call that waits to claim. It takes the todo at no further cost.
	Claimer Role = iota
	// Notifier is a stream that passes the bell to an agent, at the cost of a model's turn.
	Notifier
)

func (r Role) String() string { return [...]string{Claimer: "waiting call", Notifier: "stream"}[r] }

// backlog is how many bells a listener may have unread before it is passed over.
const backlog = 8

type line struct {
	personID, queue string
	role            Role
}

// Bells hands each bell to exactly one listener, in turn. It never blocks the ringer.
type Bells struct {
	Watches Watches

	mu    sync.Mutex
	lines map[line]*list.List

	stop    sync.Once
	stopped chan struct{}
}

// NewBells returns bells with no listeners.
func NewBells() *Bells { return &Bells{lines: map[line]*list.List{}, stopped: make(chan struct{})} }

// Listener receives bells on C until it is closed.
type Listener struct {
	C      chan Bell
	hearer Hearer
	bells  *Bells
	places map[line]*list.Element
	missed []Bell // the last of each queue for which no listener had room
}

// Hearer is who listens.
type Hearer struct {
	Endpoint string // a slug
	Role     Role
}

// Listen starts listening to some of a person's queues.
func (b *Bells) Listen(personID string, queues []string, who Hearer) *Listener {
	l := &Listener{C: make(chan Bell, backlog), hearer: who, bells: b, places: map[line]*list.Element{}}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, queue := range queues {
		key := line{personID, queue, who.Role}
		if b.lines[key] == nil {
			b.lines[key] = list.New()
		}
		if l.places[key] == nil {
			l.places[key] = b.lines[key].PushBack(l)
		}
	}
	return l
}

// Refill moves to C what had no room there, so that a burst on one queue drowns no other's bell.
func (l *Listener) Refill() {
	l.bells.mu.Lock()
	defer l.bells.mu.Unlock()
	l.missed = slices.DeleteFunc(l.missed, l.take)
}

func (l *Listener) take(bell Bell) bool {
	select {
	case l.C <- bell:
		return true
	default:
		return false
	}
}

// Close stops listening, and returns the bells that were never read.
func (l *Listener) Close() (unread []Bell) {
	b := l.bells
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, place := range l.places {
		if b.lines[key].Remove(place); b.lines[key].Len() == 0 {
			delete(b.lines, key)
		}
	}
	for len(l.C) > 0 {
		unread = append(unread, <-l.C)
	}
	return append(unread, l.missed...)
}

// Ring gives each bell to the listener whose turn it is, and returns those whose queue has none.
func (b *Bells) Ring(bells ...Bell) (unheard []Bell) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, bell := range bells {
		if !b.offer(bell) {
			unheard = append(unheard, bell)
		}
	}
	return unheard
}

func (b *Bells) offer(bell Bell) bool {
	lines := b.linesOf(bell.PersonID, bell.Queue)
	for _, waiting := range lines {
		for place := waiting.Front(); place != nil; place = place.Next() {
			if place.Value.(*Listener).take(bell) {
				waiting.MoveToBack(place)
				return true
			}
		}
	}
	if len(lines) > 0 {
		l := lines[0].Back().Value.(*Listener) // the last that had room
		l.missed = append(slices.DeleteFunc(l.missed, func(m Bell) bool { return m.Queue == bell.Queue }), bell)
	}
	return len(lines) > 0
}

// RingAll gives a test ring to every listener of its queue that has room for it, and returns those.
func (b *Bells) RingAll(bell Bell) (heard []Hearer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, waiting := range b.linesOf(bell.PersonID, bell.Queue) {
		for place := waiting.Front(); place != nil; place = place.Next() {
			if l := place.Value.(*Listener); l.take(bell) {
				heard = append(heard, l.hearer)
			}
		}
	}
	return heard
}

// Listeners counts those of a bell's queue.
func (b *Bells) Listeners(of Bell) (n Listeners) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for role := range n {
		if waiting := b.lines[line{of.PersonID, of.Queue, Role(role)}]; waiting != nil {
			n[role] = waiting.Len()
		}
	}
	return n
}

// Heeded returns a bell with no todo for each queue that has a listener.
func (b *Bells) Heeded() []Bell {
	b.mu.Lock()
	defer b.mu.Unlock()
	queues := map[Bell]bool{}
	for l := range b.lines {
		queues[Bell{PersonID: l.personID, Queue: l.queue}] = true
	}
	return slices.Collect(maps.Keys(queues))
}

func (b *Bells) linesOf(personID, queue string) (lines []*list.List) {
	for _, role := range []Role{Claimer, Notifier} {
		if waiting := b.lines[line{personID, queue, role}]; waiting != nil {
			lines = append(lines, waiting)
		}
	}
	return lines
}

// Stop tells every listener that no more bells will come, because the server is shutting down.
func (b *Bells) Stop() { b.stop.Do(func() { close(b.stopped) }) }

// Stopped is closed by Stop.
func (b *Bells) Stopped() <-chan struct{} { return b.stopped }
