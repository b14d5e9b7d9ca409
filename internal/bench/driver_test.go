package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"switchboard/internal/e2e"
)

const (
	usualWorkers = 16
	runs         = 3
)

// conn is one worker's connection. It shares the cores with the server, so it does as little as
// HTTP allows.
type conn struct {
	net.Conn
	replies *bufio.Reader
}

// exchange sends a request that is already in wire format, and checks the reply.
func (c conn) exchange(request []byte, status int, want string) ([]byte, error) {
	if _, err := c.Write(request); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && (resp.StatusCode != status || !bytes.Contains(body, []byte(want))) {
		err = fmt.Errorf("status %d, want %d with %q: %.300s", resp.StatusCode, status, want, body)
	}
	return body, err
}

// wire puts a request in wire format, once, so that a loop only has to swap its changing parts.
func wire(b *testing.B, r *http.Request) []byte {
	var out bytes.Buffer
	e2e.Check(b, r.Write(&out))
	return out.Bytes()
}

// slotOf returns the part of a request that holds the text, to be overwritten in place.
func slotOf(request []byte, text string) []byte {
	start := bytes.Index(request, []byte(text))
	return request[start : start+len(text)]
}

// field returns the value of the last string field with the name, with no JSON parser.
func field(body []byte, name string) []byte {
	key := []byte(`"` + name + `":"`)
	value, _, _ := bytes.Cut(body[bytes.LastIndex(body, key)+len(key):], []byte(`"`))
	return value
}

// step is one turn of a worker's loop. It returns how many calls it made.
type step func(conn) (int, error)

// load is a kind of work at an address. newStep is called anew for each worker of each run.
type load struct {
	addr    string
	workers int
	newStep func() step
}

func dial(b *testing.B, addr string) conn {
	socket := e2e.Must(net.Dial("tcp", addr))(b)
	return conn{socket, bufio.NewReader(socket)}
}

// run drives closed loops, and returns their calls a second.
func (l load) run(b *testing.B, length time.Duration) (rate float64) {
	steps, calls, errs := make([]step, l.workers), make([]int, l.workers), make([]error, l.workers)
	for i := range steps {
		steps[i] = l.newStep()
	}
	var loops sync.WaitGroup
	start := time.Now()
	for i, step := range steps {
		c := dial(b, l.addr)
		loops.Go(func() {
			defer c.Close()
			for n := 0; errs[i] == nil && time.Since(start) < length; calls[i] += n {
				n, errs[i] = step(c)
			}
		})
	}
	loops.Wait()
	e2e.Check(b, errors.Join(errs...))
	for _, n := range calls {
		rate += float64(n) / time.Since(start).Seconds()
	}
	return rate
}

// compare warms each load up, drives them in turn, and returns the median rate of each.
func compare(b *testing.B, length time.Duration, loads ...load) (medians []float64) {
	rates := make([][]float64, len(loads))
	for range 1 + runs {
		for i, l := range loads {
			rates[i] = append(rates[i], l.run(b, length))
		}
	}
	for _, all := range rates {
		medians = append(medians, percentile(all[1:], 50))
	}
	return medians
}

func percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}

// timed returns how long one step takes on its own, as the median of as many as fit in a short while.
func timed(b *testing.B, addr string, s step) time.Duration {
	c := dial(b, addr)
	defer c.Close()
	var took []time.Duration
	for began := time.Now(); len(took) < min(5, scaled(100)) || time.Since(began) < *runLength/20; {
		start := time.Now()
		e2e.Must(s(c))(b)
		took = append(took, time.Since(start))
	}
	return percentile(took, 50)
}
