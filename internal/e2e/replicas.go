package e2e

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
)

// sharedURL is the base URL of replicas. Nothing listens there: each client is dialled to a server.
const sharedURL = "http://localhost:2"

// StartReplicas runs the real program once for each URL of one PostgreSQL database.
func StartReplicas(t testing.TB, databaseURLs []string, flags ...string) (servers []*Server) {
	t.Helper()
	for _, url := range databaseURLs {
		s := StartBinaryOn(t, url, append([]string{"--base-url", sharedURL}, flags...)...)
		s.dialTo(sharedURL, func() string { return s.Addr })
		servers = append(servers, s)
	}
	return servers
}

// dialTo sends the requests for an origin's host to an address, as DNS and a balancer would.
func (s *Server) dialTo(origin string, address func() string) {
	host := Must(url.Parse(origin))(s.T).Host
	s.HTTP.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, to string) (net.Conn, error) {
		if to == host {
			to = address()
		}
		return new(net.Dialer).DialContext(ctx, network, to)
	}
}

// RoundRobin returns the replicas as a client sees them behind a balancer: each request goes to the next.
func RoundRobin(servers []*Server) *Server {
	s := newServer(servers[0].T, servers[0].Database)
	var turn atomic.Int32
	s.URL, s.HTTP.Transport.(*http.Transport).DisableKeepAlives = sharedURL, true
	s.dialTo(sharedURL, func() string { return servers[int(turn.Add(1))%len(servers)].Addr })
	return s
}

// At returns the person as a user of another replica.
func (p Person) At(s *Server) *Person {
	p.Browser = &Browser{s, p.Jar}
	return &p
}

// At returns the client as a user of another replica.
func (c Client) At(s *Server) *Client {
	c.s = s
	return &c
}
