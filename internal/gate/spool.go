package gate

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"slices"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

const (
	// small is the largest body that is read straight into memory.
	small = 128 << 10
	// maxOnDisk is what all the larger ones may take together. Each is charged only for what has
	// arrived, so uploads that stall hold up no other.
	maxOnDisk = 2 << 30
	// maxShare is how much of that one webhook, endpoint or credential may take.
	maxShare = maxOnDisk / 2
	// maxTurn is long enough to parse and store any body. A call that waits after that makes room.
	maxTurn = 3 * time.Second
	// maxHeld bounds the large bodies that one sender's calls keep while they wait, with heldValue bytes for each JSON value.
	maxHeld, heldValue = 128 << 20, 32
	// maxDepth leaves room for a protocol's own levels around the deepest payload.
	maxDepth = 200
	// maxValues is the most in one body, and in all the large ones being parsed. Each can take 100 bytes.
	maxValues = 1_000_000
)

var (
	errBusy = fault.New(fault.Throttled, "too many large requests are arriving at once").After(10 * time.Second)
	errHeld = fault.New(fault.Throttled, "your open calls hold %d MiB of large requests; let some finish, or send them without waiting", maxHeld>>20).After(10 * time.Second)
)

// Spool bounds what large bodies cost, however slowly they come. Each waits on disk until all of it
// is there, and then takes its turn in memory.
type Spool struct {
	dir            string
	limit          int64
	admit          func() error
	memory, values *Room
	disk, held     *ledger
}

// NewSpool takes bodies of up to limit bytes, and writes to dir for as long as admit allows.
func NewSpool(dir string, limit int64, admit func() error) *Spool {
	return &Spool{
		dir: dir, limit: limit, admit: admit, memory: NewRoom(limit, limit), values: NewRoom(maxValues, maxValues),
		disk: newLedger(maxOnDisk, maxShare), held: newLedger(math.MaxInt64, maxHeld),
	}
}

// charged writes to a file for as long as there is room on disk.
type charged struct {
	*Spool
	who  string
	file *os.File
	size int64
}

func (c *charged) Write(p []byte) (int, error) {
	if err := c.admit(); err != nil {
		return 0, err
	} else if !c.disk.charge(c.who, int64(len(p))) {
		return 0, errBusy
	}
	c.size += int64(len(p))
	return c.file.Write(p)
}

// Body is a request's body, which is read at most once. It must be released.
type Body struct {
	spool    *Spool
	r        *http.Request
	who      string
	releases []func()
}

// Of returns the body of a request, unread, which counts against someone's share.
func (s *Spool) Of(r *http.Request, who string) *Body { return &Body{spool: s, r: r, who: who} }

// take waits for room, and has it until the body is released or its turn is over.
func (b *Body) take(room *Room, n int64) error {
	release, err := room.Take(b.r.Context(), b.who, n)
	if err != nil {
		return err
	}
	b.releases = append(b.releases, release)
	time.AfterFunc(maxTurn, release)
	return nil
}

// hold counts a body against its sender until it is released.
func (b *Body) hold(n int64) error {
	if !b.spool.held.charge(b.who, n) {
		return errHeld
	}
	b.releases = append(b.releases, func() { b.spool.held.charge(b.who, -n) })
	return nil
}

// Release gives up the body's room in memory.
func (b *Body) Release() {
	for _, release := range slices.Backward(b.releases) {
		release()
	}
	b.releases = nil
}

// JSON is Bytes for a body that some library will parse, at a cost that depends on its shape.
func (b *Body) JSON() ([]byte, error) {
	body, err := b.Bytes()
	switch depth, values := text.Shape(body); {
	case err != nil:
	case !text.IsUnicode(body): // a JSON parser would replace the odd bytes, and say nothing
		err = fault.New(fault.Invalid, "the request is not UTF-8 text")
	case depth > maxDepth:
		err = fault.New(fault.Invalid, "the request is nested more than %d deep", maxDepth)
	case values > maxValues:
		err = fault.New(fault.TooLarge, "the request has more than %d JSON values; send so many as text", maxValues)
	case len(body) > small:
		if err = b.take(b.spool.values, int64(values)); err == nil {
			err = b.hold(int64(len(body) + values*heldValue))
		}
	}
	return body, err
}

// Bytes returns all of the body.
func (b *Body) Bytes() ([]byte, error) {
	s, r := b.spool, b.r
	if r.ContentLength > s.limit {
		return nil, fault.Unreadable(&http.MaxBytesError{Limit: s.limit})
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, small+1))
	if err != nil || len(start) <= small {
		return start, unreadable(err)
	}
	file, err := os.CreateTemp(s.dir, "switchboard-body-")
	if err != nil {
		return nil, err
	}
	// Without a name, it is gone even after a crash. Windows removes only a file that is closed.
	if os.Remove(file.Name()) != nil {
		defer os.Remove(file.Name())
	}
	defer file.Close()
	kept := &charged{Spool: s, who: b.who, file: file}
	defer func() { s.disk.charge(b.who, -kept.size) }()
	if _, err := io.Copy(kept, io.MultiReader(bytes.NewReader(start), r.Body)); err != nil {
		return nil, unreadable(err)
	}
	if err := b.take(s.memory, kept.size); err != nil {
		return nil, err
	}
	body := make([]byte, kept.size)
	_, err = file.ReadAt(body, 0)
	return body, err
}

func unreadable(err error) error {
	_, disk := errors.AsType[*fs.PathError](err)
	if _, worded := errors.AsType[*fault.Error](err); disk || worded || err == nil {
		return err
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return fault.Unreadable(err)
	}
	return fault.New(fault.Invalid, "the body did not arrive whole, or not in time")
}
