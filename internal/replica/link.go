package replica

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/live"
)

const (
	// beatEvery is how often a server tells the others, and itself, that the bus works.
	beatEvery = time.Second
	// silence is how long without a beat means that a connection, or a server, is dead.
	silence = 4 * time.Second
	// maxDoubt is how long work may go on while an ending could be missed.
	maxDoubt = 8 * time.Second
	// retryAfter is the pause between attempts to listen.
	retryAfter = 200 * time.Millisecond
)

var errSilent = errors.New("no notification arrives; a connection pooler in between must keep sessions, and not only transactions")

// link is the set's membership, from Join until it leaves.
type link struct {
	*Set
	running sync.WaitGroup
	doubt   *time.Timer // its end is an outage
	down    atomic.Bool
	joined  func()
}

// Join returns once this server hears the others, and keeps it so until leave is called. Whenever it
// may have missed a message, it checks all its work again. If it cannot, it cuts that work and
// fails every statement until it can.
func (s *Set) Join(ctx context.Context, bus Bus) (leave func(), _ error) {
	s.bus = bus
	joined := make(chan struct{})
	l := &link{Set: s, joined: sync.OnceFunc(func() { close(joined) })}
	l.doubt = time.AfterFunc(maxDoubt, l.outage)
	linked, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.running.Go(func() { l.listen(linked) })
	l.running.Go(func() {
		for linked.Err() == nil {
			select {
			case <-s.posted:
				s.flush(linked)
			case <-linked.Done():
			}
		}
	})
	leave = func() {
		last, cancel := context.WithTimeout(linked, time.Second)
		defer cancel()
		s.flush(last)
		stop()
		l.running.Wait()
		l.doubt.Stop()
		last, cancel = context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = s.send(last, message{Bye: true}) // without it, the others notice the silence
	}
	select {
	case <-joined:
		return leave, nil
	case <-time.After(maxDoubt):
		leave()
		return nil, errSilent
	}
}

func (l *link) outage() {
	slog.Error("the database cannot be reached, so streams are closed and requests get 503")
	l.bus.SetReachable(false)
	l.down.Store(true)
	l.work.CutAll(fault.ErrUnavailable)
}

func (l *link) listen(ctx context.Context) {
	for first := true; ctx.Err() == nil; first = false {
		began := time.Now()
		if listened, err := l.session(ctx, first); listened && ctx.Err() == nil {
			slog.WarnContext(ctx, "the notification connection was lost", "error", err)
		}
		select {
		case <-time.After(retryAfter - time.Since(began)):
		case <-ctx.Done():
		}
	}
}

// session listens on one connection, for as long as its own beats come back.
func (l *link) session(ctx context.Context, first bool) (listened bool, _ error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	watchdog := time.AfterFunc(silence, func() { end(errSilent) })
	defer watchdog.Stop()
	err := l.bus.Listen(ctx, func() {
		listened = true
		if l.down.Swap(false) {
			slog.InfoContext(ctx, "the database can be reached again")
			l.doubt.Reset(maxDoubt)
			l.bus.SetReachable(true)
		}
		l.running.Go(func() { end(l.beat(ctx, first)) })
	}, func(encoded []byte) {
		var m message
		switch err := json.Unmarshal(encoded, &m); {
		case err != nil:
			end(errors.New("a message could not be read"))
		case m.From != l.id:
			l.hear(ctx, m)
		case m.Beat: // so it has checked its work, and has heard all that came before this
			watchdog.Reset(silence)
			l.doubt.Reset(maxDoubt)
			l.joined()
		}
	})
	return listened, errors.Join(context.Cause(ctx), err)
}

// beat checks the open work, and then speaks until the session ends.
func (l *link) beat(ctx context.Context, first bool) error {
	gone, err := l.bus.Gone(ctx, l.work.Doubt(fault.ErrUnavailable))
	if err != nil {
		return err
	}
	l.reaper.Hear(live.News{Ended: gone})
	for hello := true; ; hello = false {
		l.mu.Lock()
		lost, before := l.lost || (hello && !first), len(l.peers)
		l.lost = false
		maps.DeleteFunc(l.peers, func(_ string, p *peer) bool { return time.Since(p.heardAt) > silence })
		vanished := len(l.peers) < before // perhaps with hints unsent
		l.mu.Unlock()
		if err := l.send(ctx, message{Beat: true, Hello: hello, Lost: lost}); err != nil {
			return err
		}
		if lost || vanished {
			l.catchUp(ctx)
		}
		select {
		case <-time.After(beatEvery):
		case <-ctx.Done():
			return nil
		}
	}
}

func (l *link) catchUp(ctx context.Context) {
	l.running.Go(func() {
		if err := l.reaper.CatchUp(ctx); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "could not look for work that came unannounced", "error", err)
		}
	})
}

// hear acts on another's message. It must not block, or it would hold up the next revocation.
func (l *link) hear(ctx context.Context, m message) {
	l.mu.Lock()
	if m.Bye {
		delete(l.peers, m.From)
	} else if m.From != "" {
		if p, known := l.peers[m.From]; (known && p.mute) || (!known && !m.Hello && time.Since(l.aloneAt) < silence) {
			l.lost = true // it was there, and was passed over
		}
		l.peers[m.From] = &peer{heardAt: time.Now()}
	}
	select {
	case l.questions[m.Answer] <- m:
	default:
	}
	l.mu.Unlock()
	if m.To != "" && m.To != l.id {
		return
	}
	wait := l.reaper.Hear(m.News)
	l.ringShare(m.Share)
	if m.Lost {
		l.catchUp(ctx)
	}
	if m.Question != "" || m.Hello {
		l.running.Go(func() {
			wait(ctx)
			// If this fails, the asker goes on without it.
			_ = l.send(ctx, message{To: m.From, Answer: m.Question, Census: m.Survey.Take(l.work, l.bells)})
		})
	}
}
