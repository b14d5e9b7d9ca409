// Package replica makes several servers on one database act as one. It carries each act's news to
// the others, gives each bell to one listener among them all, and adds up what they have open.
// With one server it only hands the news to the reaper.
package replica

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"switchboard/internal/live"
	"switchboard/internal/secret"
)

// Bus carries messages to every server that listens, the sender included, in the order of their commits.
type Bus interface {
	Send(ctx context.Context, message []byte) error
	// Listen calls listening once it is, and then hear with each message, until it fails.
	Listen(ctx context.Context, listening func(), hear func(message []byte)) error
	// Gone returns those of the ids that name nothing any more.
	Gone(ctx context.Context, ids []string) ([]string, error)
	// SetReachable says whether statements are to be tried, or to fail at once.
	SetReachable(is bool)
}

// Reaper acts on news in this server.
type Reaper interface {
	Hear(n live.News) (wait func(context.Context))
	CatchUp(ctx context.Context) error
}

// message is what servers tell each other. The store's own have only the news.
type message struct {
	live.News
	From  string `json:",omitempty"`
	To    string `json:",omitempty"` // empty: all
	Beat  bool   `json:",omitempty"`
	Hello bool   `json:",omitempty"` // it has begun to listen, and asks who is there
	Lost  bool   `json:",omitempty"` // some of its hints may not have gone out
	Bye   bool   `json:",omitempty"`

	Share []live.Bell `json:",omitempty"` // for the listeners that a survey found there

	Question string      `json:",omitempty"` // an id, to which each answers once it has acted
	Survey   live.Survey `json:",omitzero"`
	Answer   string      `json:",omitempty"`
	Census   live.Census `json:",omitzero"`
}

// Set is this server's view of them all.
type Set struct {
	bus    Bus
	reaper Reaper
	work   *live.Registry
	bells  *live.Bells
	id     string

	mu        sync.Mutex
	peers     map[string]*peer
	questions map[string]chan message
	outbox    live.News // hints that are still to go out
	lost      bool      // some did not
	aloneAt   time.Time // when it last kept hints to itself, knowing of no other server
	posted    chan struct{}
}

type peer struct {
	heardAt time.Time
	mute    bool // it left a question unanswered, and is not waited for until it speaks
}

// New returns a set of one, until it joins.
func New(reaper Reaper, work *live.Registry, bells *live.Bells) *Set {
	return &Set{
		reaper: reaper, work: work, bells: bells, id: secret.NewID(),
		peers: map[string]*peer{}, questions: map[string]chan message{}, posted: make(chan struct{}, 1),
	}
}

// Hear takes the news of an act of this server's. It returns once the work that depended on what
// ended has closed, here and on every server that answers.
func (s *Set) Hear(ctx context.Context, n live.News) {
	here := n
	if s.post(n) {
		here.Bells = nil
	}
	defer s.reaper.Hear(here)(ctx)
	if len(n.Ended) > 0 {
		s.ask(ctx, message{News: live.News{Ended: n.Ended}})
	}
}

// Ring gives each bell to one listener among all the servers.
func (s *Set) Ring(bells ...live.Bell) {
	if !s.post(live.News{Bells: bells}) {
		s.bells.Ring(bells...)
	}
}

// Survey implements live.Surveyor.
func (s *Set) Survey(ctx context.Context, survey live.Survey) live.Census {
	census := survey.Take(s.work, s.bells)
	if len(survey.Endpoints)+len(survey.Queues) > 0 {
		for _, answer := range s.ask(ctx, message{Survey: survey}) {
			census.Add(answer.Census)
		}
	}
	return census
}

// answerPatience is how long a server that has died can hold up a question, once.
const answerPatience = 500 * time.Millisecond

// ask returns the answers of the other servers.
func (s *Set) ask(ctx context.Context, m message) (answers []message) {
	awaited := map[string]*peer{}
	s.mu.Lock()
	for id, p := range s.peers {
		if !p.mute {
			awaited[id] = p
		}
	}
	if len(awaited) == 0 {
		s.mu.Unlock()
		return nil
	}
	arrived := make(chan message, 2*len(s.peers))
	m.Question = secret.NewID()
	s.questions[m.Question] = arrived
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerPatience)
	defer cancel()
	for sent := s.send(ctx, m) == nil; sent && len(awaited) > 0 && ctx.Err() == nil; {
		select {
		case answer := <-arrived:
			answers = append(answers, answer)
			delete(awaited, answer.From)
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.questions, m.Question)
	for _, p := range awaited {
		p.mute = true
	}
	return answers
}

func (s *Set) send(ctx context.Context, m message) error {
	m.From = s.id
	encoded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return s.bus.Send(ctx, encoded)
}
