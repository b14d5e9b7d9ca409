package e2e

import (
	"context"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// InBubble runs a test against a server whose clock is synctest's, so that time.Sleep lets hours
// pass at once for every timer in it. Its HTTP goes over pipes, since the clock of a bubble
// stands still while a socket is open.
func InBubble(t *testing.T, flags []string, test func(*testing.T, *Server)) {
	t.Helper()
	database := anyDatabase(t)
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, database)
		s.frozen = true
		s.launch = func(flags []string) func() {
			pipes := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
			// It hangs up before the server would, or a request after a sleep of just that long could race the server's close.
			s.HTTP.Transport = &http.Transport{DialContext: pipes.dial, IdleConnTimeout: time.Minute}
			return s.serve(pipes, flags)
		}
		s.Restart(flags...)
		test(t, s)
	})
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8080} }
