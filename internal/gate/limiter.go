// Package gate holds what every HTTP door needs before its own work: rate limits, the caller's
// address, and JSON replies.
package gate

import (
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"switchboard/internal/fault"
)

// maxKeys bounds a limiter's memory. The key that was idle longest is forgotten first.
const maxKeys = 50_000

// Limiter allows each key a rate, with a burst of two seconds' worth.
type Limiter struct {
	perSecond float64
	refusal   *fault.Error

	mu      sync.Mutex
	buckets *simplelru.LRU[string, *rate.Limiter]
}

// NewLimiter returns a limiter whose refusal says what is counted. A rate of 0 allows everything.
func NewLimiter(perSecond float64, what string) *Limiter {
	buckets, _ := simplelru.NewLRU[string, *rate.Limiter](maxKeys, nil) // fails only for a size below 1
	refusal := fault.New(fault.Throttled, "too many %s; the limit is %g a second", what, perSecond).After(time.Second)
	return &Limiter{perSecond: perSecond, refusal: refusal, buckets: buckets}
}

// Take spends one of the key's allowance, or returns a Throttled fault.
func (l *Limiter) Take(key string) error {
	if l.perSecond == 0 {
		return nil
	}
	l.mu.Lock()
	bucket, ok := l.buckets.Get(key)
	if !ok {
		bucket = rate.NewLimiter(rate.Limit(l.perSecond), int(math.Ceil(2*l.perSecond)))
		l.buckets.Add(key, bucket)
	}
	l.mu.Unlock()
	if !bucket.Allow() {
		return l.refusal
	}
	return nil
}
