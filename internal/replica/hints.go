package replica

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"switchboard/internal/live"
)

// maxOutbox bounds the hints that wait for a slow database. Past it, the others are told to catch up.
const maxOutbox = 10_000

// hasHints reports whether there is news besides endings, which the store itself sends.
func hasHints(n live.News) bool {
	return len(n.Bells)+len(n.Moves)+len(n.Cancelled) > 0 || !n.Due.IsZero()
}

// post queues the hints of an act for the other servers, and reports whether it did.
func (s *Set) post(n live.News) bool {
	if !hasHints(n) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	out := &s.outbox
	if len(s.peers) == 0 {
		s.aloneAt = time.Now()
		return false
	} else if len(out.Bells)+len(out.Moves)+len(out.Cancelled) > maxOutbox {
		s.lost = true
		return false
	}
	out.Bells, out.Moves, out.Cancelled = append(out.Bells, n.Bells...), append(out.Moves, n.Moves...), append(out.Cancelled, n.Cancelled...)
	out.FallsDue(n.Due)
	select {
	case s.posted <- struct{}{}:
	default:
	}
	return true
}

// flush sends all the hints that have gathered, so a busy server sends few messages.
func (s *Set) flush(ctx context.Context) {
	s.mu.Lock()
	hints := s.outbox
	s.outbox = live.News{}
	s.mu.Unlock()

	var err error
	bells := hints.Bells
	if hints.Bells = nil; hasHints(hints) {
		err = s.send(ctx, message{News: hints})
	}
	for id, share := range s.shareOut(ctx, bells) {
		if id == s.id {
			s.ringShare(share)
		} else {
			err = errors.Join(err, s.send(ctx, message{To: id, Share: share}))
		}
	}
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lost = true
	}
}

// ringShare rings this server's share. A bell whose listener has left since the survey is shared out anew.
func (s *Set) ringShare(share []live.Bell) {
	if len(share) > 0 {
		s.post(live.News{Bells: s.bells.Ring(share...)})
	}
}

// shareOut gives each bell to one server: that of a waiting call while there is one, or else that
// of a stream. Each listener has the same chance. A bell with no listener is dropped, since one
// that starts later looks for itself.
func (s *Set) shareOut(ctx context.Context, bells []live.Bell) map[string][]live.Bell {
	if len(bells) == 0 {
		return nil
	}
	var survey live.Survey
	places := map[live.Bell]int{}
	for _, bell := range bells {
		bell.TodoID = ""
		if _, seen := places[bell]; !seen {
			places[bell], survey.Queues = len(survey.Queues), append(survey.Queues, bell)
		}
	}
	servers := append(s.ask(ctx, message{Survey: survey}), message{From: s.id, Census: survey.Take(s.work, s.bells)})
	shares := map[string][]live.Bell{}
	for _, bell := range bells {
		if id := pick(servers, places[live.Bell{PersonID: bell.PersonID, Queue: bell.Queue}]); id != "" {
			shares[id] = append(shares[id], bell)
		}
	}
	return shares
}

// pick draws a listener of one of a survey's queues, and returns its server, if it has any.
func pick(servers []message, queue int) string {
	for _, role := range []live.Role{live.Claimer, live.Notifier} {
		var chosen *message
		total := 0
		for i, server := range servers {
			n := server.Census.Listeners[queue][role]
			if total += n; n > 0 && rand.IntN(total) < n {
				chosen = &servers[i]
			}
		}
		if chosen != nil {
			if role == live.Claimer { // it takes only one
				chosen.Census.Listeners[queue][role]--
			}
			return chosen.From
		}
	}
	return ""
}
