package gate

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Room is memory that callers wait for in turn. Each can hold or wait for only its share at a time,
// so however much one asks for, the others queue behind no more than that.
type Room struct {
	all   *semaphore.Weighted
	share int64

	mu     sync.Mutex
	shares map[string]*share
}

type share struct {
	*semaphore.Weighted
	users int
}

// NewRoom returns a room of a size, in which nobody may ask for more than a share.
func NewRoom(size, each int64) *Room {
	return &Room{all: semaphore.NewWeighted(size), share: each, shares: map[string]*share{}}
}

// Take waits for n of the room. Its release may be called more than once.
func (r *Room) Take(ctx context.Context, who string, n int64) (release func(), _ error) {
	own := r.use(who, 1)
	if err := own.Acquire(ctx, n); err != nil {
		r.use(who, -1)
		return nil, err
	}
	leave := func() {
		own.Release(n)
		r.use(who, -1)
	}
	if err := r.all.Acquire(ctx, n); err != nil {
		leave()
		return nil, err
	}
	return sync.OnceFunc(func() {
		r.all.Release(n)
		leave()
	}), nil
}

func (r *Room) use(who string, change int) *share {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.shares[who]
	if own == nil {
		own = &share{Weighted: semaphore.NewWeighted(r.share)}
		r.shares[who] = own
	}
	if own.users += change; own.users == 0 {
		delete(r.shares, who)
	}
	return own
}

// ledger is room that is refused, and not waited for.
type ledger struct {
	size, each int64

	mu     sync.Mutex
	used   int64
	shares map[string]int64
}

func newLedger(size, each int64) *ledger {
	return &ledger{size: size, each: each, shares: map[string]int64{}}
}

// charge takes room, or with a negative n gives it back.
func (l *ledger) charge(who string, n int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.used+n > l.size || l.shares[who]+n > l.each {
		return false
	}
	l.used += n
	if l.shares[who] += n; l.shares[who] == 0 {
		delete(l.shares, who)
	}
	return true
}
