// Package fault is the one way to make an error that a caller may be shown.
// Any other error is the server's own: its text is logged and never sent.
package fault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"
)

// Code is the kind of a fault. Programs act on it; people read the message.
type Code string

// The codes.
const (
	Invalid   Code = "invalid_argument"
	NotFound  Code = "not_found"
	Conflict  Code = "conflict"
	Forbidden Code = "forbidden"
	TooLarge  Code = "too_large"
	Throttled Code = "rate_limited"
	Internal  Code = "internal"
	// Unproven refuses a webhook's delivery that may not be from its sender.
	Unproven Code = "unauthenticated"
	// Mismatch refuses an upstream whose OAuth metadata disagrees with its configuration.
	Mismatch Code = "connection_auth_metadata_mismatch"
)

var statuses = map[Code]int{
	Invalid:   http.StatusBadRequest,
	NotFound:  http.StatusNotFound,
	Conflict:  http.StatusConflict,
	Forbidden: http.StatusForbidden,
	TooLarge:  http.StatusRequestEntityTooLarge,
	Throttled: http.StatusTooManyRequests,
	Unproven:  http.StatusUnauthorized,
	Mismatch:  http.StatusUnprocessableEntity,
	// 503 tells a client to come back, and makes none of them drop its tokens.
	Internal: http.StatusServiceUnavailable,
}

// Status is the HTTP status that every door gives for the code.
func (c Code) Status() int { return statuses[c] }

// Error is a refusal whose message names the cause and, where there is one, the fix.
type Error struct {
	Code       Code
	Field      string // the input at fault, if it is a single one
	Message    string
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

// New returns a fault that concerns the request as a whole.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Field returns an Invalid fault that concerns one input.
func Field(field, format string, args ...any) *Error {
	return New(Invalid, format, args...).On(field)
}

// On returns the fault as one that concerns one input.
func (e *Error) On(field string) *Error { return &Error{e.Code, field, e.Message, e.RetryAfter} }

// After returns the fault as one that waiting can get past.
func (e *Error) After(wait time.Duration) *Error { return &Error{e.Code, e.Field, e.Message, wait} }

// Is reports whether err is a fault with the code.
func Is(err error, code Code) bool {
	f, ok := errors.AsType[*Error](err)
	return ok && f.Code == code
}

// Unreadable is the fault for a request body that could not be read or parsed.
func Unreadable(err error) *Error {
	if big, ok := errors.AsType[*http.MaxBytesError](err); ok && big.Limit >= 1<<20 {
		return New(TooLarge, "the request body is over the limit of %d MiB", big.Limit>>20)
	} else if ok {
		return New(TooLarge, "the request body is over the limit of %d KiB", big.Limit>>10)
	}
	return New(Invalid, "the request body could not be read: %v", err)
}

// Public returns what the caller may know of err, and logs what it may not.
func Public(ctx context.Context, err error) *Error {
	if f, ok := errors.AsType[*Error](err); ok {
		return f
	}
	if !errors.Is(err, context.Canceled) {
		slog.ErrorContext(ctx, "request failed", "error", err)
	}
	return ErrUnavailable
}

// ErrUnavailable is all that a caller learns of a failure of the server's own.
var ErrUnavailable = New(Internal, "the server could not do this just now; try again shortly").After(2 * time.Second)

// IsOutage reports whether err says nothing of the request, but only that the server cannot serve it now.
func IsOutage(err error) bool {
	f, public := errors.AsType[*Error](err)
	return (public && f.Code == Internal && f.RetryAfter > 0) || (!public && err != nil && !errors.Is(err, context.Canceled))
}

// SetRetryAfter tells an HTTP client when to come back, if coming back can help.
func (e *Error) SetRetryAfter(h http.Header) {
	if e.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int((e.RetryAfter+time.Second-1)/time.Second)))
	}
}
