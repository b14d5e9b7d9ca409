package store

import (
	"context"
	"time"

	"switchboard/internal/metrics"
)

// The ways to run an act. An error undoes all of it.

// read starts an act that only reads. Its statements are too short to be worth interrupting.
func (s *Store) read(ctx context.Context) *tx {
	return &tx{ctx: context.WithoutCancel(ctx), runner: s.reader(), now: time.Now()}
}

// do runs an act as if it were alone. It is right for any act, and it may use the reserve.
func (s *Store) do(ctx context.Context, act func(*tx) error) error { return s.commit(ctx, false, act) }

// end is do for an act that takes access away, which a caller who hangs up does not stop.
func (s *Store) end(ctx context.Context, act func(*tx) error) error {
	return s.do(context.WithoutCancel(ctx), act)
}

// routine runs a frequent act, beside others of its kind and never beside one of do's. So whatever
// only those change, such as whether an endpoint is live, holds until it commits.
func (s *Store) routine(ctx context.Context, act func(*tx) error) error {
	if err := s.Reserve.AdmitRoutine(); err != nil {
		return err
	}
	return s.commit(ctx, true, act)
}

// signingIn is routine for a step of signing in, which may use the reserve: a person must get in to revoke.
func (s *Store) signingIn(ctx context.Context, act func(*tx) error) error {
	return s.commit(ctx, true, act)
}

// intake is routine for an act that brings in something new, which is the first to stop when the disk fills.
func (s *Store) intake(ctx context.Context, act func(*tx) error) error {
	if err := s.Reserve.AdmitIntake(); err != nil {
		return err
	}
	return s.commit(ctx, true, act)
}

// commit tells the act's news only after it: a request that slips in after the reaper's sweep must
// already fail its lookup.
func (s *Store) commit(ctx context.Context, concurrent bool, act func(*tx) error) error {
	began, done := time.Now(), (*tx)(nil)
	err := s.transact(ctx, concurrent, func(t *tx) error {
		done = t
		return act(t)
	})
	if err != nil {
		return err
	}
	s.hear(context.WithoutCancel(ctx), done.news)
	for _, kind := range done.audited {
		metrics.Events.WithLabelValues(string(kind)).Inc()
	}
	if len(done.news.Ended) > 0 {
		metrics.Revocations.Observe(time.Since(began).Seconds())
	}
	return nil
}

// write runs an act with a result, in one of those ways.
func write[T any](ctx context.Context, run func(context.Context, func(*tx) error) error, act func(*tx) (T, error)) (T, error) {
	var result, none T
	err := run(ctx, func(t *tx) (err error) {
		result, err = act(t)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}
