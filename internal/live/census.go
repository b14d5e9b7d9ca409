package live

import "context"

// Survey asks what is open.
type Survey struct {
	Endpoints []string `json:",omitempty"` // ids
	Queues    []Bell   `json:",omitempty"` // each with no todo
	// Ring gives every listener of those queues a test ring.
	Ring bool `json:",omitempty"`
}

// Census answers a survey. Its lists are in the order of the survey's.
type Census struct {
	Endpoints []Usage     `json:",omitempty"`
	Listeners []Listeners `json:",omitempty"`
	Heard     []Hearer    `json:",omitempty"`
}

// Usage is how much an endpoint is used.
type Usage struct {
	Streams  int
	Activity [ActivityMinutes]int // calls by the minute, ending with this one
}

// Listeners counts those of a queue, by their role.
type Listeners [Notifier + 1]int

// Total is all of them.
func (l Listeners) Total() int { return l[Claimer] + l[Notifier] }

// Surveyor takes a census of every server.
type Surveyor interface {
	Survey(ctx context.Context, s Survey) Census
}

// Take answers a survey for this server.
func (s Survey) Take(work *Registry, bells *Bells) (c Census) {
	for _, id := range s.Endpoints {
		c.Endpoints = append(c.Endpoints, Usage{work.Streams(id), work.Activity.Of(id)})
	}
	for _, queue := range s.Queues {
		if c.Listeners = append(c.Listeners, bells.Listeners(queue)); s.Ring {
			c.Heard = append(c.Heard, bells.RingAll(queue)...)
		}
	}
	return c
}

// Add joins another server's answer to the same survey.
func (c *Census) Add(other Census) {
	for i, usage := range other.Endpoints {
		c.Endpoints[i].Streams += usage.Streams
		for minute, calls := range usage.Activity {
			c.Endpoints[i].Activity[minute] += calls
		}
	}
	for i, listeners := range other.Listeners {
		for role, n := range listeners {
			c.Listeners[i][role] += n
		}
	}
	c.Heard = append(c.Heard, other.Heard...)
}
