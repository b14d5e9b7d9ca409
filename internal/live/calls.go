package live

import (
	"context"
	"sync"
)

// Calls are the running calls that a client may cancel in another request. The zero value is ready.
type Calls struct{ running sync.Map }

// Cancellable returns a context that cancelling the key ends. An empty key is never cancelled.
func (c *Calls) Cancellable(ctx context.Context, key string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	if key == "" {
		return ctx, cancel
	}
	c.running.Store(key, &cancel)
	return ctx, func() {
		c.running.CompareAndDelete(key, &cancel)
		cancel()
	}
}

// Cancel ends the calls with the keys.
func (c *Calls) Cancel(keys ...string) {
	for _, key := range keys {
		if cancel, ok := c.running.Load(key); ok {
			(*cancel.(*context.CancelFunc))()
		}
	}
}
