package e2e

import (
	"net/http"
	"testing"
	"time"

	"switchboard/internal/audit"
	"switchboard/vend"
)

func TestRefreshRotatesAndEndsNothingElse(t *testing.T) {
	w := newWorld(t)
	c, first := w.connect()
	agent := w.as(first.Access)
	stream := agent.Listen("ci")
	second := c.Refresh(first.Refresh).Tokens()
	if second.Refresh == first.Refresh || second.Access == first.Access {
		t.Fatal("a token was given out twice")
	}
	agent.Works()
	agent.Credential = second.Access // with the same session
	agent.Works()
	id := w.owner.Push("ci", "after the refresh")
	Contains(t, Receive(t, "the ring", stream.Events), id)
}

func TestUnnamedClientsReuseEndsTheGrantAtOnce(t *testing.T) {
	w := newWorld(t)
	c, first := w.connect()
	second := c.Refresh(first.Refresh).Tokens()
	stream := w.as(second.Access).Listen("ci")

	c.Refresh(first.Refresh).WantError(http.StatusBadRequest, "invalid_grant")

	w.agent().WaitEnd(stream)
	w.as(first.Access).IsRefused()
	w.as(second.Access).IsRefused()
	c.Refresh(second.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
	Contains(t, w.trail("grant.refresh_reused")[0], "looks like a race", "--refresh-grace-clients")
	w.owner.Open("/ui/endpoints").Want(http.StatusOK, "cut off", "Test Client: a refresh token was used again", "--refresh-grace-clients")
}

// asClaudeCode runs a test with a grant of a client that the default flags name.
func asClaudeCode(t *testing.T, test func(*testing.T, world, *Client, Tokens), flags ...string) {
	inTime(t, func(t *testing.T, w world) {
		c := w.KnownClient(claudeCodeID, "", "http://localhost:54321/callback")
		test(t, w, c, c.Connect(w.owner, w.endpoint.URL))
	}, append(flags, "--pin-client-document", writeFile(t, claudeCodeDocument))...)
}

func TestNamedClientsProcessesShareOneRefreshToken(t *testing.T) {
	asClaudeCode(t, func(t *testing.T, w world, c *Client, shared Tokens) {
		replies := atOnce(5, func(int) Reply { return c.Refresh(shared.Refresh) })
		time.Sleep(8 * time.Minute)
		seen := map[string]bool{}
		for _, reply := range append(replies, c.Refresh(shared.Refresh)) {
			w.as(reply.Tokens().Access).Works()
			seen[reply.Tokens().Refresh] = true
		}
		Equal(t, "different refresh tokens", len(seen), 6)

		time.Sleep(2 * time.Minute)
		c.Refresh(shared.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
		w.as(replies[0].Tokens().Access).IsRefused()
		Equal(t, "the audit trail", w.trail("grant.refresh_reused"), []string{"client | a refresh token was used again 10m after its rotation | 1"})
	})
}

func TestSiblingsCannotForkTheChainForGood(t *testing.T) {
	asClaudeCode(t, func(_ *testing.T, w world, c *Client, shared Tokens) {
		mine, stolen := c.Refresh(shared.Refresh).Tokens(), c.Refresh(shared.Refresh).Tokens()
		time.Sleep(time.Hour)
		mine = c.Refresh(mine.Refresh).Tokens()
		time.Sleep(10 * time.Minute)
		c.Refresh(stolen.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
		w.as(mine.Access).IsRefused()
	})
}

func TestReuseInsideTheWindowIsCapped(t *testing.T) {
	asClaudeCode(t, func(_ *testing.T, w world, c *Client, shared Tokens) {
		for range 1 + vend.MaxRetries {
			c.Refresh(shared.Refresh).Tokens()
		}
		c.Refresh(shared.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
		w.as(shared.Access).IsRefused()
	})
}

func TestGraceCanBeTurnedOff(t *testing.T) {
	for _, flag := range []string{"--refresh-grace-clients=", "--refresh-grace=0"} {
		t.Run(flag, func(t *testing.T) {
			asClaudeCode(t, func(_ *testing.T, _ world, c *Client, shared Tokens) {
				c.Refresh(shared.Refresh).Tokens()
				c.Refresh(shared.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
			}, flag)
		})
	}
}

func TestGraceCanNameEveryClient(t *testing.T) {
	w := newWorld(t, "--refresh-grace-clients", "*")
	c, shared := w.connect()
	c.Refresh(shared.Refresh).Tokens()
	w.as(c.Refresh(shared.Refresh).Tokens().Access).Works()
}

func TestValidRefreshIsNeverThrottledByAddress(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		c, tokens := w.connect()
		for range 25 {
			c.Refresh("sbr_wrong")
		}
		throttled := c.Refresh("sbr_wrong").Want(http.StatusTooManyRequests, "without a valid credential")
		Equal(t, "Retry-After", throttled.Header.Get("Retry-After"), "1")
		w.as("wrong").List().Want(http.StatusTooManyRequests)
		w.Registration("{}").Want(http.StatusTooManyRequests)

		w.as(c.Refresh(tokens.Refresh).Tokens().Access).Works()
		w.owner.Open("/ui/endpoints").Want(http.StatusOK)
		time.Sleep(time.Second)
		c.Refresh("sbr_wrong").WantError(http.StatusBadRequest, "invalid_grant")
	}, "--limit-anonymous", "10")
}

func TestRepeatedRefusalOfARealTokenCausesFewWrites(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		_, tokens := w.connect()
		other := w.Register()
		for range 5 {
			other.Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
		}
		Equal(t, "notes", w.Count(`SELECT SUM(count) FROM audit WHERE kind = $1`, string(audit.RequestRefused)), 1)
	})
}
