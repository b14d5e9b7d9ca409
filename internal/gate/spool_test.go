package gate

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// These bodies are not released, like those of calls that wait.
func TestOneSendersWaitingBodiesAreBoundedAndDelayOthersByOneTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 16 << 20
		s, large := NewSpool(t.TempDir(), size, func() error { return nil }), strings.Repeat(" ", size)
		read := func(who, content string) (*Body, error) {
			b := s.Of(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(content)), who)
			_, err := b.JSON()
			return b, err
		}
		held := make(chan *Body, maxHeld/size)
		for range cap(held) {
			go func() {
				b, err := read("rude", large)
				if held <- b; err != nil {
					t.Error(err)
				}
			}()
		}
		synctest.Wait()
		began := time.Now()
		other, err := read("other", large)
		if other.Release(); err != nil || time.Since(began) > maxTurn {
			t.Fatalf("another sender waited for %s: %v", time.Since(began), err)
		}

		time.Sleep(time.Minute)
		refused, over := read("rude", large)
		refused.Release()
		_, small := read("rude", "{}")
		(<-held).Release()
		last, afterOne := read("rude", large)
		if !errors.Is(over, errHeld) || small != nil || afterOne != nil {
			t.Errorf("one more gave %v, a small one %v, and one after a release %v", over, small, afterOne)
		}
		for last.Release(); len(held) > 0; {
			(<-held).Release()
		}
		if n := len(s.held.shares) + len(s.disk.shares) + len(s.memory.shares); n > 0 {
			t.Errorf("%d shares are left", n)
		}
	})
}
