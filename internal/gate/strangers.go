package gate

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"switchboard/internal/fault"
)

// maxStrangers is the most connections that are open without a request that has a valid credential.
const maxStrangers = 1024

// strangers closes, past the limit, the stalest connection of whichever kind is more common: those
// that are silent, or those in a request. Refusing new ones would let a few slow callers shut everyone out.
type strangers struct {
	mu             sync.Mutex
	silent, asking *simplelru.LRU[net.Conn, struct{}]
	// unproven counts requests, which can outlast their connections while the database is slow.
	unproven atomic.Int32
}

type (
	connKey  struct{}
	vouchKey struct{}
)

// BoundStrangers bounds the memory that callers with no credential can hold at a server.
func BoundStrangers(server *http.Server) {
	s, next := &strangers{}, server.Handler
	s.silent, _ = simplelru.NewLRU[net.Conn, struct{}](maxStrangers+1, nil) // fails only for a size below 1
	s.asking, _ = simplelru.NewLRU[net.Conn, struct{}](maxStrangers+1, nil)
	server.ConnState = s.track
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connKey{}).(net.Conn)
		counted := sync.OnceFunc(func() { s.unproven.Add(-1) })
		defer counted()
		if s.unproven.Add(1) > 2*maxStrangers {
			fault.ErrUnavailable.SetRetryAfter(w.Header())
			Refuse(w, http.StatusServiceUnavailable, "temporarily_unavailable", fault.ErrUnavailable.Message)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), vouchKey{}, func() {
			counted()
			s.track(conn, http.StateHijacked)
		})))
	})
}

func (s *strangers) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.silent.Remove(conn)
	s.asking.Remove(conn)
	switch state {
	case http.StateNew, http.StateIdle:
		s.silent.Add(conn, struct{}{})
	case http.StateActive:
		s.asking.Add(conn, struct{}{})
	}
	if s.silent.Len()+s.asking.Len() <= maxStrangers {
		return
	}
	common := s.silent
	if s.asking.Len() > common.Len() {
		common = s.asking
	}
	oldest, _, _ := common.RemoveOldest()
	if encrypted, ok := oldest.(*tls.Conn); ok {
		oldest = encrypted.NetConn() // its own Close would write, and could block
	}
	_ = oldest.Close() // it may have closed by itself
}

// Vouch says that a request has a valid credential, so its connection is kept until it is answered.
func Vouch(ctx context.Context) {
	if vouch, ok := ctx.Value(vouchKey{}).(func()); ok {
		vouch()
	}
}
