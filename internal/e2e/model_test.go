package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"switchboard/web/api"
)

// The reference model of who may get in. It knows nothing of how the server decides.

type modelEndpoint struct {
	api.Endpoint
	ends    time.Time // zero: never
	revoked bool
}

func (e *modelEndpoint) live() bool {
	return !e.revoked && (e.ends.IsZero() || time.Now().Before(e.ends))
}

type modelGrant struct {
	endpoint *modelEndpoint
	id, code string
	flow     *Flow
	approved time.Time
	refresh  []string // only the last is unspent
	ended    bool
}

func (g *modelGrant) live() bool { return !g.ended && g.endpoint.live() }

// modelCredential is a key or an access token.
type modelCredential struct {
	secret   string
	endpoint *modelEndpoint
	grant    *modelGrant
	issued   time.Time
	stream   *Stream
}

func (c *modelCredential) live() bool {
	if c.grant == nil {
		return c.endpoint.live() && c.endpoint.Key == c.secret
	}
	return c.grant.live() && time.Since(c.issued) < time.Hour
}

type model struct {
	world
	dice        *rand.Rand
	client      *Client
	endpoints   []*modelEndpoint
	grants      []*modelGrant
	credentials []*modelCredential
}

// recent picks one of the last few, so that most steps fall on something that is still live.
func recent[T any](m *model, all []T) T { return all[len(all)-1-m.dice.IntN(min(len(all), 3))] }

func (m *model) hold(secret string, e *modelEndpoint, g *modelGrant) {
	c := &modelCredential{secret: secret, endpoint: e, grant: g, issued: time.Now()}
	c.stream = new(m.Agent(e.URL, secret).Listen("ci"))
	m.credentials = append(m.credentials, c)
}

func statusIf(live bool, then, otherwise int) int {
	if live {
		return then
	}
	return otherwise
}

func (m *model) vend() {
	e := &modelEndpoint{Endpoint: m.owner.Vend("ci", "claim")}
	if m.dice.IntN(2) == 0 {
		e = &modelEndpoint{Endpoint: m.owner.VendFor("90m", "ci", "claim"), ends: time.Now().Add(90 * time.Minute)}
	}
	m.endpoints = append(m.endpoints, e)
	m.hold(e.Key, e, nil)
}

func (m *model) consent() {
	e := recent(m, m.endpoints)
	g := &modelGrant{endpoint: e, flow: m.client.Begin(e.URL), approved: time.Now()}
	if !e.live() {
		Equal(m.T, "buttons to approve", m.owner.Open(g.flow.URL()).Find(`[value=approve]`).Length(), 0)
		return
	}
	g.code = g.flow.Code(m.owner)
	g.id = Decode[api.Page[api.Grant]](m.owner.API(http.MethodGet, "/endpoints/"+e.Slug+"/grants?limit=1", "")).Items[0].ID
	m.grants = append(m.grants, g)
}

// spend presents a code or a refresh token, which gives a pair only if it should.
func (m *model) spend(g *modelGrant, reply Reply, should bool) {
	if !should {
		reply.WantError(http.StatusBadRequest, "invalid_grant")
		return
	}
	tokens := reply.Tokens()
	g.refresh = append(g.refresh, tokens.Refresh)
	m.hold(tokens.Access, g.endpoint, g)
}

func (m *model) exchange() {
	if g := recent(m, m.grants); len(g.refresh) == 0 {
		m.spend(g, g.flow.Exchange(g.code), g.live() && time.Since(g.approved) < 5*time.Minute)
	}
}

func (m *model) refresh() {
	if g := recent(m, m.grants); len(g.refresh) > 0 {
		m.spend(g, m.client.Refresh(g.refresh[len(g.refresh)-1]), g.live())
	}
}

func (m *model) replay() {
	g := recent(m, m.grants)
	if len(g.refresh) == 0 {
		return
	}
	if spent := m.dice.IntN(len(g.refresh)); spent == 0 {
		m.spend(g, g.flow.Exchange(g.code), false)
	} else {
		m.spend(g, m.client.Refresh(g.refresh[spent-1]), false)
	}
	g.ended = true
}

func (m *model) disconnect() {
	g := recent(m, m.grants)
	if reply := m.owner.API(http.MethodDelete, "/grants/"+g.id, ""); g.live() && len(g.refresh) > 0 {
		reply.Want(http.StatusNoContent)
	}
	g.ended = true
}

func (m *model) rotate() {
	e := recent(m, m.endpoints)
	reply := m.owner.API(http.MethodPost, "/endpoints/"+e.Slug+"/rotate-key", "").Want(statusIf(e.live(), http.StatusOK, http.StatusNotFound))
	if e.live() {
		e.Key = Decode[api.Endpoint](reply).Key
		m.hold(e.Key, e, nil)
	}
}

func (m *model) revoke() {
	e := recent(m, m.endpoints)
	m.owner.API(http.MethodDelete, "/endpoints/"+e.Slug, "").Want(statusIf(e.live(), http.StatusNoContent, http.StatusNotFound))
	e.revoked = true
}

func (m *model) expire() { time.Sleep([]time.Duration{15, 30, 45}[m.dice.IntN(3)] * time.Minute) }

// agrees compares the server with the model: who gets in and where, and whose streams are open.
func (m *model) agrees(credentials []*modelCredential) {
	synctest.Wait()
	for _, c := range credentials {
		at := c.endpoint
		if m.dice.IntN(5) == 0 {
			at = recent(m, m.endpoints)
		}
		m.Agent(at.URL, c.secret).Send("ping", "", "").Want(statusIf(c.live() && at == c.endpoint, http.StatusOK, http.StatusUnauthorized))
		open := true
		select {
		case _, open = <-c.stream.Events:
		default:
		}
		Equal(m.T, "its stream is open", open, c.live())
	}
}

func TestServerAgreesWithAModelOfWhoMayGetIn(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inTime(t, func(t *testing.T, w world) {
				m := &model{world: w, dice: rand.New(rand.NewPCG(seed, 4)), client: w.Register()}
				steps := []func(){m.vend, m.consent, m.consent, m.consent, m.exchange, m.exchange, m.exchange, m.exchange, m.refresh, m.refresh, m.refresh,
					m.replay, m.disconnect, m.rotate, m.revoke, m.expire}
				m.vend()
				m.consent()
				for range 200 {
					steps[m.dice.IntN(len(steps))]()
					m.agrees(m.credentials[max(0, len(m.credentials)-6):])
				}
				m.agrees(m.credentials)
				Equal(t, "some grant was refreshed", slices.ContainsFunc(m.grants, func(g *modelGrant) bool { return len(g.refresh) > 1 }), true)
			}, "--limit-anonymous", "0")
		})
	}
}
