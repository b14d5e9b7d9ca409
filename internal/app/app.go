// Package app plugs the rules, the store and the doors together, and runs them as a server.
package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"switchboard/authz"
	"switchboard/authz/bearer"
	"switchboard/authz/client"
	"switchboard/internal/a2a"
	"switchboard/internal/disk"
	"switchboard/internal/egress"
	"switchboard/internal/gate"
	"switchboard/internal/live"
	"switchboard/internal/notice"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/replica"
	"switchboard/internal/secret"
	"switchboard/internal/site"
	"switchboard/internal/team"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/relay"
	"switchboard/internal/upstream/vault"
	"switchboard/internal/webhook"
	"switchboard/mcpmount"
	"switchboard/reaper"
	"switchboard/store"
	"switchboard/vend"
	"switchboard/web"
	"switchboard/web/api"
	"switchboard/web/hook"
)

// Version is stamped in by make dist. Without that, it is what Go knows of the source.
var Version string

func init() {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
		Version = cmp.Or(strings.Trim(info.Main.Version, "()"), "devel")
	}
}

// App is a server that is ready to serve.
type App struct {
	Site site.Site

	where   string // its data, in words
	unlock  func() error
	tls     *tls.Config
	metrics net.Listener
	servers *replica.Set
	store   *store.Store
	egress  *egress.Guard
	work    *live.Registry
	bells   *live.Bells
	reaper  *reaper.Reaper
	people  *people.Service
	notices *notice.Sender

	upstreams *upstream.Service
	vault     *vault.Vault
	relay     *relay.Relay

	queues *queue.Service

	guard   *bearer.Guard
	door    *bearer.Door
	agent   *a2a.Agent
	authz   *authz.Server
	mount   *mcpmount.Mount
	console *web.Console
	api     http.Handler
	hooks   http.Handler
}

// Open builds the server that will serve at the address. The caller must Close it.
func Open(ctx context.Context, cfg Config, listening net.Addr) (_ *App, err error) {
	a := &App{work: live.NewRegistry(), bells: live.NewBells()}
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if a.Site, err = cfg.site(listening); err != nil {
		return nil, err
	}
	roots, err := cfg.roots()
	if err != nil {
		return nil, flagError("--ca-file", err)
	}
	if a.egress, err = egress.New(cfg.AllowPrivate, roots); err != nil {
		return nil, flagError("--allow-private", err)
	}
	if a.unlock, err = cfg.lock(); err != nil {
		return nil, fmt.Errorf("%w; use that one, or give this one its own --data-dir", err)
	}
	if a.store, err = cfg.open(ctx); err != nil {
		return nil, errors.Join(err, a.unlock())
	}
	if err := a.wire(ctx, cfg); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) wire(ctx context.Context, cfg Config) error {
	key, err := cfg.MasterKey(ctx, a.store)
	if err != nil {
		return err
	}
	if err := a.store.Migrate(ctx); err != nil {
		return err
	}
	dir, err := cfg.dir()
	if err != nil {
		return err
	}
	reserve := disk.Reserve{Dir: dir, Bytes: uint64(cfg.KeepFree) << 20}
	if a.where = cfg.Where(); !cfg.onPostgres() {
		a.store.Reserve = reserve
	}
	if a.tls, err = a.tlsConfig(cfg.TLS, key); err != nil {
		return err
	}
	if cfg.MetricsListen != "" {
		if a.metrics, err = new(net.ListenConfig).Listen(ctx, "tcp", cfg.MetricsListen); err != nil {
			return flagError("--metrics-listen", err)
		}
	}
	anonymous, err := gate.NewAnonymous(cfg.LimitAnonymous, cfg.TrustedProxies)
	if err != nil {
		return flagError("--trusted-proxies", err)
	}
	origins, err := cfg.origins()
	if err != nil {
		return err
	}

	a.reaper = reaper.New(a.store, a.work, a.bells)
	a.servers = replica.New(a.reaper, a.work, a.bells)
	a.store.OnNews(a.servers.Hear)
	a.reaper.Retention = reaper.Retention{Todos: time.Duration(cfg.KeepTodos), Audit: time.Duration(cfg.KeepAudit)}
	a.people = people.NewService(a.store)
	if a.people.Policy, err = cfg.signInPolicy(); err != nil {
		return err
	}
	signOn, err := a.signOn(cfg, key)
	if err != nil {
		return err
	}
	if err := a.wireNotices(ctx, cfg, key); err != nil {
		return err
	}
	if err := a.wireUpstreams(ctx, cfg, key); err != nil {
		return err
	}
	vends := vend.NewService(a.store, a.upstreams, a.relay)
	teams := &team.Service{Store: a.store, Upstreams: a.upstreams}
	queues := queue.NewService(a.store, a.bells, a.servers, a.vault)
	a.queues, a.vault.Connected = queues, func(ctx context.Context, personID string) error { return queues.Check(ctx, personID) }
	webhooks := webhook.NewService(a.store, queues, key)
	clients, err := a.clients(ctx, cfg)
	if err != nil {
		return err
	}

	issuers, err := bearer.NewIssuers(cfg.TrustIssuer, cmp.Or(strings.TrimSpace(cfg.TrustAudience), a.Site.URL(site.APIPath)), a.egress)
	if err != nil {
		return flagError("--trust-issuer", err)
	}

	a.guard = &bearer.Guard{Site: a.Site, Vend: vends, People: a.people, Issuers: issuers, Anonymous: anonymous}
	a.authz = authz.New(authz.Config{
		Site: a.Site, Key: key, Vend: vends, Clients: clients, Anonymous: anonymous,
		Refreshes:      gate.NewLimiter(cfg.LimitCalls, "refreshes of this grant"),
		AccessTokenTTL: time.Duration(cfg.AccessTokenTTL),
		RefreshGrace:   time.Duration(cfg.RefreshGrace), GraceClients: cfg.RefreshGraceClients,
	})
	spool := gate.NewSpool(dir, queue.MaxRequest, reserve.AdmitRoutine)
	a.door = &bearer.Door{
		Guard: a.guard, Spool: spool, Work: a.work, Origins: origins, Rate: gate.NewLimiter(cfg.LimitCalls, "requests to this endpoint"),
	}
	a.mount = mcpmount.New(mcpmount.Config{Door: a.door, Queue: queues, Relay: a.relay, Key: key, Tell: a.servers.Hear, Version: Version})
	a.agent = a2a.New(a.door, queues, Version)
	a.hooks = hook.New(hook.Config{
		Webhooks: webhooks, Anonymous: anonymous, Spool: gate.NewSpool(dir, queue.MaxDelivery, reserve.AdmitIntake),
		Calls: gate.NewLimiter(cfg.LimitCalls, "deliveries to this webhook"),
	})
	a.api = api.New(api.Config{
		Guard: a.guard, People: a.people, Vend: vends, Queue: queues, Servers: a.servers, Spool: spool, Version: Version,
		Upstreams: a.upstreams, Vault: a.vault, Relay: a.relay, Team: teams, Webhooks: webhooks,
		Calls: gate.NewLimiter(cfg.LimitCalls, "requests with this credential"),
	})
	a.console, err = web.New(web.Config{
		Site: a.Site, Key: key, People: a.people, Vend: vends, Queue: queues, Clients: clients,
		Authz: a.authz, Issuers: issuers, Servers: a.servers, Anonymous: anonymous,
		Upstreams: a.upstreams, Vault: a.vault, Relay: a.relay, Team: teams, SignOn: signOn, Webhooks: webhooks,
	})
	return err
}

func (a *App) wireUpstreams(ctx context.Context, cfg Config, key secret.MasterKey) error {
	a.upstreams = upstream.NewService(a.store, a.egress, key)
	a.vault = vault.New(a.store, a.upstreams, a.Site, key)
	a.relay = relay.New(relay.Config{
		Store: a.store, Upstreams: a.upstreams, Vault: a.vault, Work: a.work, Egress: a.egress, Version: Version,
		Timeout: time.Duration(cfg.UpstreamTimeout), Idle: time.Duration(cfg.UpstreamIdle), MaxProcesses: int(cfg.MaxProcesses),
	})
	if cfg.Upstreams == "" {
		return nil
	}
	return flagError("--upstreams "+cfg.Upstreams, a.upstreams.LoadFile(ctx, cfg.Upstreams))
}

func (a *App) clients(ctx context.Context, cfg Config) (*client.Service, error) {
	clients := client.NewService(client.Policy{
		Registration: cfg.Registration, Documents: cfg.ClientDocuments,
		RedirectHosts: cfg.AllowRedirectHosts, DocumentURLs: cfg.AllowClientDocuments,
	}, a.store, a.egress.Client(client.FetchTimeout, client.MaxMetadata))
	for _, path := range cfg.PinClientDocument {
		document, err := os.ReadFile(path)
		if err == nil {
			err = clients.Pin(ctx, document)
		}
		if err != nil {
			return nil, flagError("--pin-client-document "+path, err)
		}
	}
	return clients, nil
}

// Close releases the database.
func (a *App) Close() error {
	a.egress.Close()
	if a.metrics != nil {
		_ = a.metrics.Close() // Serve may have closed it
	}
	return errors.Join(a.store.Close(), a.unlock())
}
