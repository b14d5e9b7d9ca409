package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"testing"

	"switchboard/internal/people"
)

// atOnce starts n tasks together, and returns their results.
func atOnce[T any](n int, task func(i int) T) []T {
	results := make([]T, n)
	start := make(chan struct{})
	var tasks sync.WaitGroup
	for i := range n {
		tasks.Go(func() {
			<-start
			results[i] = task(i)
		})
	}
	close(start)
	tasks.Wait()
	return results
}

// checkOneWinner checks a race for one code or refresh token. The losers replayed it, so not
// even the winner keeps access.
func (w world) checkOneWinner(replies []Reply) {
	winners := 0
	for _, reply := range replies {
		if reply.Status == http.StatusOK {
			winners++
			w.as(reply.Tokens().Access).IsRefused()
		} else {
			reply.WantError(http.StatusBadRequest, "invalid_grant")
		}
	}
	Equal(w.T, "winners", winners, 1)
}

func TestParallelRedemptionsOfOneCodeHaveOneWinner(t *testing.T) {
	w := newWorld(t, "--limit-anonymous", "0")
	for range 5 {
		flow := w.Register().Begin(w.endpoint.URL)
		code := flow.Code(w.owner)
		w.checkOneWinner(atOnce(32, func(int) Reply { return flow.Exchange(code) }))
	}
}

func TestParallelRefreshesOfOneTokenHaveOneWinner(t *testing.T) {
	w := newWorld(t, "--limit-anonymous", "0")
	for range 5 {
		c, tokens := w.connect()
		w.checkOneWinner(atOnce(32, func(int) Reply { return c.Refresh(tokens.Refresh) }))
	}
}

func TestWorkersNeverHoldTheSameTodo(t *testing.T) {
	w := newWorld(t)
	second := w.owner.Vend("ci", "claim,complete")
	worker := func(i int) *Agent {
		if i%2 == 0 {
			return w.Agent(second.URL, second.Key)
		}
		return w.agent().In(Modern)
	}

	id := w.owner.Push("ci", "wanted by all")
	holders := 0
	for _, result := range atOnce(32, func(i int) Result { return worker(i).Try("claim", `"id":"`+id+`"`) }) {
		if result.Error == "" {
			holders++
		} else {
			Contains(t, result.Error, "conflict: ")
		}
	}
	Equal(t, "holders of one todo", holders, 1)

	const todos = 150
	for i := range todos {
		w.owner.Push("ci", fmt.Sprint("todo ", i))
	}
	var held sync.Map
	atOnce(32, func(i int) bool {
		for claim := worker(i).Call("claim_next", ""); !claim.Empty; claim = worker(i).Call("claim_next", "") {
			if _, twice := held.LoadOrStore(claim.Todo.ID, i); twice {
				t.Errorf("%s was claimed twice", claim.Todo.ID)
			}
			worker(i).Call("complete", claim.Lease(""))
		}
		return true
	})
	Equal(t, "todos done at the first attempt", w.Count(`SELECT COUNT(*) FROM todos WHERE state = 'done' AND attempts = 1`), todos)
}

func TestNothingWorksAfterRevokeHasReturned(t *testing.T) {
	w := newWorld(t, "--limit-anonymous", "0")
	for round := range 12 {
		w.endpoint = w.owner.Vend("ci", AllVerbs)
		c, first := w.connect()
		flow := c.Begin(w.endpoint.URL)
		code := flow.Code(w.owner)
		listeners := []*Agent{w.as(first.Access), w.agent(), w.as(first.Access).In(Modern), w.agent().In(Modern)}
		listeners[0].Initialize()
		listeners[1].Initialize()

		var mu sync.Mutex
		issued, streams := []Tokens{first}, []Stream{}
		keep := func(reply Reply) (tokens Tokens, ok bool) {
			if reply.Status != http.StatusOK {
				reply.WantError(http.StatusBadRequest, "invalid_grant")
				return tokens, false
			}
			mu.Lock()
			defer mu.Unlock()
			issued = append(issued, reply.Tokens())
			return reply.Tokens(), true
		}
		const late = 4
		var todosAtReturn int
		racers := []func(){
			func() {
				for range round { // so that it lands at a different point each time
					w.agent().Works()
				}
				w.owner.Revoke(w.endpoint)
				todosAtReturn = w.Count(`SELECT COUNT(*) FROM todos`)
				for range late { // a stream that was still open would ring for one of these
					w.owner.Push("ci", "too late for "+w.endpoint.Slug)
				}
			},
			func() { keep(flow.Exchange(code)) },
			func() {
				for tokens, ok := first, true; ok; {
					tokens, ok = keep(c.Refresh(tokens.Refresh))
				}
			},
			func() {
				for w.agent().Post("push_todo", `"title":"racing"`).Status == http.StatusOK {
					w.agent().Post("claim_next", "")
				}
			},
		}
		for _, agent := range listeners {
			racers = append(racers, func() {
				for stream := agent.TryListen("ci"); stream.Status == http.StatusOK; stream = agent.TryListen("ci") {
					mu.Lock()
					streams = append(streams, stream)
					mu.Unlock()
				}
			})
		}
		atOnce(len(racers), func(i int) bool { racers[i](); return true })

		for _, stream := range streams {
			Lacks(t, strings.Join(w.agent().WaitEnd(stream), " "), "too late for "+w.endpoint.Slug)
		}
		for _, tokens := range issued {
			w.as(tokens.Access).IsRefused()
			c.Refresh(tokens.Refresh).WantError(http.StatusBadRequest, "invalid_grant")
		}
		Equal(t, "todos, beside those at the moment of the answer", w.Count(`SELECT COUNT(*) FROM todos`), todosAtReturn+late)
		Equal(t, "todos still held or charged", w.Count(`SELECT COUNT(*) FROM todos WHERE state <> 'pending' OR attempts > 0`), 0)
	}
}

// slowly gives a request a body that comes only after meanwhile has run, once the server has asked for it.
func slowly(r *http.Request, meanwhile func()) *http.Request {
	body, asked := r.Body, make(chan struct{})
	r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(asked) }}))
	r.Header.Set("Expect", "100-continue")
	late, sending := io.Pipe()
	r.Body, r.GetBody = late, nil
	go func() {
		defer sending.Close()
		select {
		case <-asked:
			meanwhile()
			_, _ = io.Copy(sending, body) // the request fails if this does
		case <-r.Context().Done():
		}
	}()
	return r
}

func TestSlowBodyOutlastsNoCredential(t *testing.T) {
	w := newWorld(t)
	admin, id := w.Admin(), w.owner.Push("ci", "private")
	for _, c := range []struct {
		method, path string
		status       int
	}{{http.MethodPost, "/queues/ci/todos", http.StatusCreated}, {http.MethodGet, "/todos/" + id, http.StatusOK}} {
		request := w.Request(c.method, "/api/v1"+c.path, `{"title":"late"}`, "Authorization", Bearer(w.owner.NewAPIKey(people.TodosRead, people.TodosWrite)), "Content-Type", "application/json")
		again := request.Clone(t.Context())
		again.Body = Must(request.GetBody())(t)
		w.Browser().Do(slowly(request, func() {})).Want(c.status)
		w.Browser().Do(slowly(again, func() { w.owner.Submit(w.owner.Open("/ui/settings"), "/revoke").Want(http.StatusOK) })).Want(http.StatusUnauthorized)
	}
	Equal(t, "todos", w.todos(), 2)

	makeKey := func(meanwhile func()) Reply {
		return admin.Do(slowly(w.Request(http.MethodPost, "/ui/settings/keys", "name=late&scopes=admin&ttl=1h", formHeaders...), meanwhile))
	}
	makeKey(func() {}).Want(http.StatusOK, "shown only this once")
	Equal(t, "the page after its session ended", makeKey(func() { admin.Post("/ui/logout", nil) }).URL.Path, "/ui/login")
	Equal(t, "keys", w.Count(`SELECT COUNT(*) FROM api_credentials WHERE name = 'late'`), 1)
}
