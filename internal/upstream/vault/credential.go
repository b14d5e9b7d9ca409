package vault

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"time"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/live"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
)

// Credential is what one call presents. Its Token is empty for an upstream that takes no personal one.
type Credential struct {
	Token      string
	Connection Connection
}

// Resolve returns the person's credential, refreshed if it is due, or an *upstream.Interrupt.
func (v *Vault) Resolve(ctx context.Context, personID string, u upstream.Upstream) (Credential, error) {
	if !u.Personal() {
		return Credential{}, nil
	}
	c, t, err := v.load(ctx, personID, u)
	if err != nil || live.At(time.Now(), t.RenewAt) {
		return Credential{t.Access, c}, err
	}
	fresh, err := v.refresh(ctx, u, c)
	if _, gone := errors.AsType[*upstream.Interrupt](err); err != nil && !gone && live.At(time.Now(), t.ExpiresAt) {
		return Credential{t.Access, c}, nil // the provider is down, and the token has time left
	}
	return fresh, v.orInterrupt(ctx, u, c, err)
}

// orInterrupt lets the person connect again after a refusal that may or may not last. The credential is kept.
func (v *Vault) orInterrupt(ctx context.Context, u upstream.Upstream, c Connection, err error) error {
	if refused, ok := errors.AsType[*refusedError](err); ok && refused.code != "invalid_client" { // which only an admin can mend
		return v.Refused(ctx, u, Credential{Connection: c})
	}
	return err
}

func (v *Vault) load(ctx context.Context, personID string, u upstream.Upstream) (c Connection, t tokens, err error) {
	if c, err = v.Connection(ctx, personID, u); err != nil {
		return c, t, err
	}
	if reason := c.unusable(u); reason != "" {
		return c, t, v.interrupt(u, c, reason)
	}
	t, err = v.open(c)
	return c, t, err
}

// Replace returns a credential in place of one that the upstream refused. If it cannot be
// refreshed the answer is an interrupt, and it is kept: the refusal may be the upstream's fault.
func (v *Vault) Replace(ctx context.Context, u upstream.Upstream, refused Credential) (Credential, error) {
	c := refused.Connection
	t, err := v.open(c)
	if err != nil {
		return Credential{}, err
	}
	if t.Refresh == "" {
		return Credential{}, v.Refused(ctx, u, refused)
	}
	fresh, err := v.refresh(ctx, u, c)
	return fresh, v.orInterrupt(ctx, u, c, err)
}

// Refused notes that the upstream does not accept a credential, and returns the interrupt for that.
func (v *Vault) Refused(ctx context.Context, u upstream.Upstream, c Credential) error {
	e := audit.Entry{Kind: audit.AuthRefused, PersonID: c.Connection.PersonID, Actor: audit.ByServer, Detail: u.Name}
	if err := v.store.MarkRefused(context.WithoutCancel(ctx), c.Connection, true, e); err != nil {
		return err
	}
	return v.interrupt(u, c.Connection, upstream.Expired)
}

// Accepted notes that a credential works. A failure to do so does not fail the call, which has run.
func (v *Vault) Accepted(ctx context.Context, c Credential) {
	if !c.Connection.Refused {
		return
	}
	if err := v.store.MarkRefused(context.WithoutCancel(ctx), c.Connection, false, audit.Entry{}); err != nil {
		slog.WarnContext(ctx, "could not record that a credential works again", "error", err)
	}
}

// StepUp is the interrupt for a call that needs more scopes. The next connecting asks for them;
// until then the credential goes on serving the calls that it is enough for.
func (v *Vault) StepUp(ctx context.Context, u upstream.Upstream, short Credential, scope string) error {
	c := short.Connection
	if wanted, err := upstream.ParseScopes(append(slices.Clone(c.Wanted), scope)...); err == nil && len(wanted) > len(c.Wanted) {
		if err := v.store.WantScopes(ctx, c.ID, wanted); err != nil {
			return err
		}
		c.Wanted = wanted
	}
	return v.interrupt(u, c, upstream.InsufficientScope)
}

// maxRefreshes is how many run at once for one upstream, so that a slow provider cannot take every lock.
const maxRefreshes = 4

// A call waits for a refresh only so long. Storing its tokens is tried for longer, within the two minutes that its lock lasts.
const (
	refreshPatience = 10 * time.Second
	storePatience   = 45 * time.Second
)

// refresh replaces the tokens that stale holds, once however many calls ask. It goes on when its
// callers hang up, since a rotated token that is not stored is a lost credential.
func (v *Vault) refresh(ctx context.Context, u upstream.Upstream, stale Connection) (Credential, error) {
	select {
	case result := <-v.refreshes.DoChan(stale.Sealed, func() (any, error) {
		v.refreshing.RLock()
		defer v.refreshing.RUnlock()
		turns, _ := v.turns.LoadOrStore(u.ID, make(chan struct{}, maxRefreshes))
		turns.(chan struct{}) <- struct{}{}
		defer func() { <-turns.(chan struct{}) }()
		if v.settling.Load() { // it has spent nothing yet
			return Credential{}, fault.ErrUnavailable
		}
		ctx := context.WithoutCancel(ctx)
		var fresh Credential
		err := v.store.Alone(ctx, "refresh "+stale.ID, func() (err error) {
			fresh, err = v.rotate(ctx, u, stale)
			return err
		})
		return fresh, err
	}):
		return result.Val.(Credential), result.Err
	case <-time.After(refreshPatience):
		return Credential{}, fault.New(fault.Internal, "refreshing the credential for %s is taking long; try again shortly", u.Name)
	case <-ctx.Done():
		return Credential{}, context.Cause(ctx)
	}
}

// Settle waits for the refreshes that are under way, so that the store can be closed.
func (v *Vault) Settle() {
	v.settling.Store(true)
	v.refreshing.Lock()
	defer v.refreshing.Unlock()
}

func (v *Vault) rotate(ctx context.Context, u upstream.Upstream, stale Connection) (Credential, error) {
	c, t, err := v.load(ctx, stale.PersonID, u)
	if err != nil || c.Sealed != stale.Sealed { // an earlier flight has done it
		return Credential{t.Access, c}, err
	}
	if t.Refresh == "" {
		return Credential{}, v.expire(ctx, u, c, "its token ran out, and came with no refresh token")
	}
	next, _, err := v.requestTokens(ctx, u, t.Client, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {t.Refresh}})
	if refused, ok := errors.AsType[*refusedError](err); ok && refused.final {
		return Credential{}, v.expire(ctx, u, c, "its refresh was refused with "+refused.code)
	} else if err != nil {
		return Credential{}, err
	}
	sealed := secret.SealJSON(v.sealer, next, c.binding())
	if err := v.reseal(ctx, c, sealed); errors.Is(err, ErrNotConnected) {
		c, t, err = v.load(ctx, c.PersonID, u) // the person has disconnected, or connected anew
		return Credential{t.Access, c}, err
	} else if err != nil {
		return Credential{}, err
	}
	c.Sealed = sealed
	return Credential{next.Access, c}, nil
}

// reseal rides out a short outage of the database, since the provider has spent the stored token.
func (v *Vault) reseal(ctx context.Context, c Connection, sealed string) error {
	for began := time.Now(); ; time.Sleep(time.Second) {
		if err := v.store.Reseal(ctx, c, sealed); !fault.IsOutage(err) || time.Since(began) > storePatience {
			return err
		}
	}
}

func (v *Vault) expire(ctx context.Context, u upstream.Upstream, c Connection, why string) error {
	e := audit.Entry{Kind: audit.AuthExpired, PersonID: c.PersonID, Actor: audit.ByServer, Detail: u.Name + ": " + why}
	if err := v.store.ExpireConnection(ctx, c, e); err != nil {
		return err
	}
	return v.interrupt(u, c, upstream.Expired)
}
