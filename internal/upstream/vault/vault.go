// Package vault keeps each person's own credentials for upstreams, sealed, and is the OAuth
// client that gets and refreshes them.
package vault

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/gate"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/site"
	"switchboard/internal/text"
	"switchboard/internal/trip"
	"switchboard/internal/upstream"
)

// Connection is one person's credential for one upstream, as it is stored.
type Connection struct {
	ID          string // new with each connecting; sessions and calls hang off it
	PersonID    string
	UpstreamID  string
	Target      string   // where it may be sent
	Sealed      string   // empty once it has expired for good
	Scopes      []string // that it has
	Wanted      []string // that the upstream has asked for since
	ConnectedAt time.Time
	// Refused says that it did not work when it was last presented. It is kept, since that may be the upstream's fault.
	Refused bool
}

// ErrNotConnected is the store's answer when a person has no connection to an upstream.
var ErrNotConnected = fault.New(fault.NotFound, "you have not connected this upstream")

// Store is what the vault needs from the database.
type Store interface {
	Connection(ctx context.Context, personID, upstreamID string) (Connection, error)
	// Connect replaces the person's connection, and ends the one before it.
	Connect(ctx context.Context, by people.Actor, c Connection, e audit.Entry) error
	DeleteConnection(ctx context.Context, personID, upstreamID string, e audit.Entry) error
	// Reseal replaces c's tokens, and returns ErrNotConnected if they are no longer the stored ones.
	Reseal(ctx context.Context, c Connection, sealed string) error
	ExpireConnection(ctx context.Context, c Connection, e audit.Entry) error
	// MarkRefused writes the entry only for a connection that becomes refused.
	MarkRefused(ctx context.Context, c Connection, refused bool, e audit.Entry) error
	Person(ctx context.Context, id string) (people.Person, error)
	WantScopes(ctx context.Context, connectionID string, scopes []string) error

	// Alone runs work that no other server does at the same time.
	Alone(ctx context.Context, name string, work func() error) error
	trip.Store
	Tally(ctx context.Context, e audit.Entry) error
}

// Vault applies the rules.
type Vault struct {
	// Connected is called once a person has a new credential, and before they are told so.
	Connected func(ctx context.Context, personID string) error

	store     Store
	upstreams *upstream.Service
	site      site.Site
	sealer    secret.Sealer
	trips     trip.Keeper[pending]
	pace      *gate.Limiter

	stalled *lru.Cache[string, time.Time] // by connection: when its provider last kept a queue waiting

	turns      sync.Map // by upstream
	refreshes  singleflight.Group
	refreshing sync.RWMutex // held for reading by each refresh
	settling   atomic.Bool
}

// New returns the vault.
func New(store Store, upstreams *upstream.Service, s site.Site, key secret.MasterKey) *Vault {
	stalled, _ := lru.New[string, time.Time](1024) // fails only for a size below 1
	return &Vault{
		stalled: stalled, store: store, upstreams: upstreams, site: s, sealer: key.Sealer("upstream credential"),
		trips: trip.Keeper[pending]{Store: store, Sealer: key.Sealer("upstream attempt")}, pace: gate.NewLimiter(5, "attempts to connect"),
	}
}

// tokens is what a connection seals.
type tokens struct {
	Access, Refresh    string
	RenewAt, ExpiresAt time.Time // zero if the provider named no lifetime
	Client             identity
}

// binding keeps sealed tokens from opening for another person or destination.
func (c Connection) binding() string { return c.ID + " " + c.PersonID + " " + c.Target }

func (v *Vault) open(c Connection) (tokens, error) {
	return secret.OpenJSON[tokens](v.sealer, c.Sealed, c.binding())
}

// Lacks says why the connection does not work for the upstream, or "" if it does. The zero Connection is missing.
func (c Connection) Lacks(u upstream.Upstream) upstream.Reason {
	reason := c.unusable(u)
	if reason == "" && c.Refused {
		return upstream.Expired
	}
	return reason
}

// unusable is Lacks for a call, which tries a refused credential again.
func (c Connection) unusable(u upstream.Upstream) upstream.Reason {
	switch {
	case c.Target != u.Target():
		return upstream.Missing
	case c.Sealed == "":
		return upstream.Expired
	case u.OAuth != nil && len(without(u.OAuth.Scopes, c.Scopes)) > 0:
		return upstream.InsufficientScope
	}
	return ""
}

// Asks lists the scopes that connecting would ask for. It keeps those that the connection has.
func (c Connection) Asks(u upstream.Upstream) []string {
	scopes := []string{}
	if u.OAuth != nil {
		scopes = append(scopes, u.OAuth.Scopes...)
	}
	if c.Target == u.Target() {
		scopes = append(scopes, without(c.Wanted, scopes)...)
	}
	return scopes
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(others, s) })
}

// Connection returns the person's connection, or one with only their id if they have none.
func (v *Vault) Connection(ctx context.Context, personID string, u upstream.Upstream) (Connection, error) {
	c, err := v.store.Connection(ctx, personID, u.ID)
	if errors.Is(err, ErrNotConnected) {
		return Connection{PersonID: personID}, nil
	}
	return c, err
}

// ConnectURL is the page on which one person connects an upstream. It names them, and proves nothing.
func (v *Vault) ConnectURL(personID, name string) string {
	return v.site.URL("/ui/upstreams/" + name + "/connect?for=" + personID)
}

func (v *Vault) interrupt(u upstream.Upstream, c Connection, reason upstream.Reason) *upstream.Interrupt {
	return &upstream.Interrupt{Provider: u.Name, Scopes: c.Asks(u), Reason: reason, ConnectURL: v.ConnectURL(c.PersonID, u.Name)}
}

// connect stores a credential, and ends the sessions of the one that it replaces.
func (v *Vault) connect(ctx context.Context, by people.Actor, u upstream.Upstream, t tokens, scopes, wanted []string) (Connection, error) {
	c := Connection{ID: secret.NewID(), PersonID: by.Person.ID, UpstreamID: u.ID, Target: u.Target(), Scopes: scopes, Wanted: wanted}
	c.Sealed = secret.SealJSON(v.sealer, t, c.binding())
	detail := u.Name
	if len(scopes) > 0 {
		detail += " with " + strings.Join(scopes, " ")
	}
	if err := v.store.Connect(ctx, by, c, entry(audit.Connected, by, detail)); err != nil {
		return c, err
	}
	return c, v.Connected(ctx, by.Person.ID)
}

func entry(kind audit.Kind, by people.Actor, detail string) audit.Entry {
	return audit.Entry{Kind: kind, PersonID: by.Person.ID, Actor: by.String(), Detail: detail}
}

const maxToken = 16 << 10

// Paste stores a token that a person got from the upstream themselves.
func (v *Vault) Paste(ctx context.Context, by people.Actor, u upstream.Upstream, pasted string) error {
	words := strings.Fields(pasted)
	if len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
		words = words[1:]
	}
	if len(words) != 1 || !isToken(words[0]) {
		return fault.Field("token", "paste the token alone: one word of ASCII, of at most %d KiB", maxToken>>10)
	}
	_, err := v.connect(ctx, by, u, tokens{Access: words[0]}, nil, nil)
	return err
}

func isToken(s string) bool {
	return len(s) <= maxToken && text.FitsHeader(s)
}

// Disconnect forgets the person's credential, and ends the calls and sessions that use it.
func (v *Vault) Disconnect(ctx context.Context, by people.Actor, name string) error {
	u, err := v.upstreams.GetKnown(ctx, by.Person, name)
	if err != nil {
		return err
	}
	return v.store.DeleteConnection(ctx, by.Person.ID, u.ID, entry(audit.Disconnected, by, u.Name))
}
