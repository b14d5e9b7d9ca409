// Package disk writes private files whole. It also keeps some of the data folder's disk free, so
// that access can still be taken away when it is nearly full.
package disk

import (
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"switchboard/internal/fault"
)

// Reserve is the space that is kept free. The zero Reserve keeps none.
type Reserve struct {
	Dir   string
	Bytes uint64
}

var (
	errLow  = fault.New(fault.Internal, "the server is low on disk space; try again later").After(30 * time.Second)
	warning = rate.Sometimes{Interval: time.Minute}
)

// AdmitIntake refuses what is new once only the reserve is left.
func (r Reserve) AdmitIntake() error { return r.admit(r.Bytes) }

// AdmitRoutine lets the work that is under way go on into half of the reserve.
func (r Reserve) AdmitRoutine() error { return r.admit(r.Bytes / 2) }

func (r Reserve) admit(floor uint64) error {
	if floor == 0 {
		return nil
	}
	// On a file system that cannot say, a write still fails cleanly.
	if free, known := Free(r.Dir); known && free < floor {
		warning.Do(func() { slog.Warn("the disk is nearly full, so intake has stopped", "free_mib", free>>20) })
		return errLow
	}
	return nil
}
