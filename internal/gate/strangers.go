package gate

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// maxStrangers is the most connections that are open without a request that has a valid credential.
const maxStrangers = 1024

// Strangers bounds the memory that callers with no credential can hold. Past the limit it closes the
// connection that has gone longest without progress. Refusing new ones would let a few slow callers shut everyone out.
type Strangers struct {
	mu    sync.Mutex
	conns *simplelru.LRU[net.Conn, struct{}]
}

type connKey struct{}

// Watch makes the server keep to the limit.
func (s *Strangers) Watch(server *http.Server) {
	s.conns, _ = simplelru.NewLRU[net.Conn, struct{}](maxStrangers+1, nil) // fails only for a size below 1
	server.ConnState = s.track
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, func() { s.track(conn, http.StateHijacked) })
	}
}

func (s *Strangers) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state == http.StateClosed || state == http.StateHijacked {
		s.conns.Remove(conn)
		return
	}
	if s.conns.Add(conn, struct{}{}); s.conns.Len() > maxStrangers {
		oldest, _, _ := s.conns.RemoveOldest()
		if encrypted, ok := oldest.(*tls.Conn); ok {
			oldest = encrypted.NetConn() // its own Close would write, and could block
		}
		_ = oldest.Close() // it may have closed by itself
	}
}

// Vouch says that a request has a valid credential, so its connection is kept until it is answered.
func Vouch(r *http.Request) {
	if vouch, ok := r.Context().Value(connKey{}).(func()); ok {
		vouch()
	}
}
