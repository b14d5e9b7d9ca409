package people

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/alexedwards/argon2id"
	"golang.org/x/text/unicode/norm"

	"switchboard/internal/fault"
)

// The length of a password, in characters.
const (
	MinPassword = 10
	maxPassword = 1024
)

const (
	// maxHashing bounds the memory and the cores that sign-in attempts can take.
	maxHashing = 2
	// hashingWait is how long an attempt may queue before it is refused.
	hashingWait = 5 * time.Second
)

// cost is OWASP's recommendation for argon2id. A hash records its own, so this can be raised.
var cost = &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

var errBusy = fault.New(fault.Throttled, "too many people are signing in at once; try again in a moment").After(hashingWait)

// hasher hashes passwords, a few at a time. They are normalised first, since two keyboards can
// spell one accented letter in two ways.
type hasher struct{ slots chan struct{} }

func newHasher() hasher { return hasher{make(chan struct{}, maxHashing)} }

func (h hasher) inTurn(ctx context.Context, work func() error) error {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
		return work()
	case <-time.After(hashingWait):
		return errBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h hasher) hash(ctx context.Context, password string) (hash string, err error) {
	if n := utf8.RuneCountInString(password); n < MinPassword || n > maxPassword {
		return "", fault.Field("password", "use from %d to %d characters; a few unrelated words do well", MinPassword, maxPassword)
	}
	if !utf8.ValidString(password) || strings.ContainsRune(password, 0) {
		return "", fault.Field("password", "is not UTF-8 text, so nobody could type it; save it as UTF-8")
	}
	err = h.inTurn(ctx, func() error {
		hash, err = argon2id.CreateHash(norm.NFKC.String(password), cost)
		return err
	})
	return hash, err
}

var errWrongPassword = errors.New("wrong password")

// verify takes as long for an empty hash as for a real one, so that the time of a refusal does
// not tell whether the account exists.
func (h hasher) verify(ctx context.Context, password, hash string) error {
	password = norm.NFKC.String(password)
	return h.inTurn(ctx, func() error {
		if hash == "" {
			_, err := argon2id.CreateHash(password, cost)
			return errors.Join(errWrongPassword, err)
		}
		match, err := argon2id.ComparePasswordAndHash(password, hash)
		if err == nil && !match {
			return errWrongPassword
		}
		return err
	})
}
