package store

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"switchboard/authz/client"
	"switchboard/internal/audit"
	"switchboard/internal/e2e/programs"
	"switchboard/internal/live"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
	"switchboard/reaper"
	"switchboard/vend"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the flag exists
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		programs.RemoveCluster()
		os.Exit(code)
	}))
}

func check(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a store with one person and one endpoint of theirs.
type fixture struct {
	*Store
	by       people.Actor
	endpoint vend.Endpoint
}

func openSQLiteFile(t *testing.T) *Store {
	return closing(t)(OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "a name?with#odd%signs.db")))
}

func openPostgresDatabase(t *testing.T) *Store {
	return closing(t)(OpenPostgres(t.Context(), programs.SharedCluster(t).Database(t, "")))
}

func closing(t *testing.T) func(*Store, error) *Store {
	return func(s *Store, err error) *Store {
		check(t, err)
		t.Cleanup(func() { check(t, s.Close()) })
		return s
	}
}

// newFixture is on SQLite, unless the environment asks for PostgreSQL.
func newFixture(t *testing.T) fixture {
	if programs.OnPostgres() {
		return fixtureOn(t, openPostgresDatabase(t))
	}
	return fixtureOn(t, openSQLiteFile(t))
}

func fixtureOn(t *testing.T, s *Store) fixture {
	f := fixture{Store: s}
	check(t, f.Migrate(t.Context()))
	f.by = people.Actor{Person: people.Person{ID: secret.NewID(), Email: "owner@example.com"}}
	check(t, f.AddPerson(t.Context(), people.Account{Person: f.by.Person}, "test"))
	f.endpoint = vend.Endpoint{ID: secret.NewID(), Slug: "bot-1", PersonID: f.by.Person.ID, CreatedAt: time.Now(), Scope: vend.Scope{Queues: []string{"ci"}}}
	check(t, f.VendEndpoint(t.Context(), f.by, f.endpoint, secret.Ref{}, upstream.Choice{}))
	return f
}

func (f fixture) count(query string) int {
	n, _ := scalar[int](f.read(context.Background()), query)
	return n
}

func (f fixture) newTodo(payload string) queue.Todo {
	content, _ := queue.FromText(queue.PayloadPart, payload)
	return queue.Todo{ID: secret.NewID(), PersonID: f.by.Person.ID, Queue: "ci", State: queue.Pending, Payload: content}
}

func TestWriteForAnEndedEndpointIsRefusedInsideItsTransaction(t *testing.T) {
	for name, end := range map[string]string{"revoked": `DELETE FROM endpoints`, "expired": `UPDATE endpoints SET expires_at = 1`} {
		f := newFixture(t)
		todo, err := f.PushTodo(t.Context(), f.endpoint.Caller(), f.newTodo(""))
		check(t, err)
		form, code := vend.Form{ID: secret.NewID(), ExpiresAt: time.Now()}, secret.Ref{Hash: []byte{1}}
		grant := vend.Grant{ID: form.ID, ClientID: client.CLI, EndpointID: f.endpoint.ID, CodeExpiresAt: time.Now()}
		check(t, f.Approve(t.Context(), f.by, form, grant, code))
		check(t, f.do(t.Context(), func(t *tx) error { t.exec(end); return nil }))
		if name == "expired" {
			grant.EndpointExpiresAt = time.UnixMilli(1)
		}

		_, push := f.PushTodo(t.Context(), f.endpoint.Caller(), f.newTodo(""))
		_, change := f.ChangeTodo(t.Context(), f.endpoint.Caller(), todo.ID, queue.GiveBack)
		_, next := f.ChangeOldestReady(t.Context(), f.endpoint.Caller(), []string{"ci"}, queue.GiveBack)
		issue := f.RedeemCode(t.Context(), grant, code, vend.Pair{ID: secret.NewID(), AccessHash: code.Hash, RefreshHash: code.Hash, AccessExpiresAt: time.Now()})
		for _, err := range []error{push, change, next, issue} {
			if !errors.Is(err, live.ErrEnded) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestSlugIsNeverGivenOutAgain(t *testing.T) {
	f := newFixture(t)
	check(t, f.RevokeEndpoint(t.Context(), f.by, f.endpoint.Slug))
	if err := f.VendEndpoint(t.Context(), f.by, f.endpoint, secret.Ref{}, upstream.Choice{}); !errors.Is(err, vend.ErrSlugTaken) {
		t.Fatal(err)
	}
}

func TestAtTheCapTheOldestUnusedClientGoes(t *testing.T) {
	f := newFixture(t)
	register := func(id string) {
		check(t, f.SaveClient(t.Context(), client.Client{ID: id, Kind: client.SelfRegistered, CreatedAt: time.Now()}))
	}
	for _, id := range []string{"used", "oldest", "next", "newest"} {
		register(id)
	}
	form := vend.Form{ID: secret.NewID(), ExpiresAt: time.Now()}
	check(t, f.Approve(t.Context(), f.by, form, vend.Grant{ClientID: "used", EndpointID: f.endpoint.ID, CodeExpiresAt: time.Now()}, secret.Ref{Hash: []byte{1}}))
	check(t, f.RevokeEndpoint(t.Context(), f.by, f.endpoint.Slug)) // once used is enough
	check(t, f.do(t.Context(), func(t *tx) error {                 // as if the rest of the cap had come between
		t.exec(`UPDATE clients SET unused_rank = $1 WHERE id = 'newest'`, client.MaxUnused+1)
		return nil
	}))
	register("one more")
	if got := all(f.read(t.Context()), value[string], `SELECT id FROM clients ORDER BY position`); strings.Join(got, ",") != "switchboard-cli,used,next,newest,one more" {
		t.Fatalf("kept: %v", got)
	}
}

func TestAnyRangeOfContentReadsBackAsWritten(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(0, 3).Draw(t, "chunks")*chunkSize + rapid.IntRange(1, 3).Draw(t, "more") - 1
		body := secret.Random(size)
		todo, err := f.PushTodo(context.Background(), f.endpoint.Caller(), f.newTodo(body))
		check(t, err)
		offset := rapid.IntRange(0, size).Draw(t, "offset")
		length := rapid.IntRange(0, size-offset).Draw(t, "length")
		got, err := f.ReadContent(context.Background(), f.endpoint.Caller(), todo.ID, queue.PayloadPart, offset, length)
		if err != nil || string(got) != body[offset:offset+length] {
			t.Fatalf("read %d bytes, %v", len(got), err)
		}
	})
}

func TestQueueCountsFollowEveryChange(t *testing.T) {
	f := newFixture(t)
	var ids []string
	rapid.Check(t, func(t *rapid.T) {
		todo, err := f.PushTodo(context.Background(), f.endpoint.Caller(), f.newTodo(""))
		check(t, err)
		ids = append(ids, todo.ID)
		state := rapid.SampledFrom([]queue.State{queue.Pending, queue.Claimed, queue.Done, queue.Failed, queue.Canceled}).Draw(t, "state")
		_, err = f.ChangeTodo(context.Background(), f.endpoint.Caller(), ids[rapid.IntRange(0, 1000).Draw(t, "todo")%len(ids)],
			func(t *queue.Todo, _ time.Time) error { t.State = state; return nil })
		check(t, err)
		_, err = f.SetLack(context.Background(), f.by.Person.ID, "ci", rapid.SampledFrom([]*upstream.Interrupt{nil, {Provider: "github"}}).Draw(t, "lack"))
		check(t, err)
		q, err := f.Queue(context.Background(), f.by.Person.ID, "ci")
		check(t, err)
		for _, state := range queue.States {
			if want := f.count(`SELECT COUNT(*)` + fromTodos + `WHERE ` + todoState + ` = '` + string(state) + `'`); q.Count(state) != want {
				t.Fatalf("%s: counted %d of %d", state, q.Count(state), want)
			}
		}
	})
}

func TestNewerSchemaIsRefused(t *testing.T) {
	f := newFixture(t)
	check(t, f.do(t.Context(), func(t *tx) error {
		t.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
		return nil
	}))
	if err := f.Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), "newer switchboard") {
		t.Fatal(err)
	}
}

func TestWhatStrangersStoreIsCapped(t *testing.T) {
	f := newFixture(t)
	check(t, f.do(t.Context(), func(t *tx) error {
		t.exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20050) INSERT INTO sign_in_attempts (id, count, expires_at)
			SELECT CAST(i AS TEXT), CASE WHEN i = 1 THEN 2 ELSE 1 END, CAST($1 AS BIGINT) + i FROM n`, ms(t.now.Add(time.Minute)))
		t.exec(`INSERT INTO trips (id, hash, sealed, expires_at) SELECT id, $1, '', expires_at FROM sign_in_attempts`, []byte{1})
		return nil
	}))
	_, err := f.Prune(t.Context(), reaper.Retention{}, 100)
	check(t, err)
	if trips, throttles := f.count(`SELECT COUNT(*) FROM trips`), f.count(`SELECT COUNT(*) FROM sign_in_attempts`); trips != 20000 || throttles != 20001 {
		t.Fatalf("kept %d and %d", trips, throttles)
	}
}

func TestPruningSparesAnEntryUntilItsNoticeIsSettled(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	check(t, f.SetNotices(ctx, true))
	check(t, f.Audit(ctx, audit.Entry{Kind: audit.Noticed[0]}))
	check(t, f.Audit(ctx, audit.Entry{Kind: audit.SignedOut}))
	prune := func() (left int) {
		check(t, f.do(ctx, func(t *tx) error { t.exec(`UPDATE audit SET at = 1`); return nil }))
		for more := true; more; {
			var err error
			more, err = f.Prune(ctx, reaper.Retention{Audit: time.Hour}, 1)
			check(t, err)
		}
		return f.count(`SELECT COUNT(*) FROM audit`)
	}
	left := prune()
	due, err := f.DueNotices(ctx, 10)
	if err != nil || left != 1 || len(due) != 1 {
		t.Fatalf("%d entries and %d notices are left: %v", left, len(due), err)
	}
	if check(t, f.SettleNotice(ctx, due[0].ID, time.Time{})); prune() != 0 {
		t.Error("the entry outlived its notice")
	}
}

func TestTodoThatARefusedChangeHadLockedIsStillClaimed(t *testing.T) {
	f, ctx := fixtureOn(t, openPostgresDatabase(t)), t.Context()
	todo, err := f.PushTodo(ctx, f.endpoint.Caller(), f.newTodo(""))
	check(t, err)
	claimed := make(chan error, 1)
	_, err = f.ChangeTodo(ctx, f.endpoint.Caller(), todo.ID, func(*queue.Todo, time.Time) error {
		go func() {
			_, err := f.ChangeOldestReady(ctx, f.endpoint.Caller(), []string{"ci"}, queue.FallDue)
			claimed <- err
		}()
		for len(claimed) == 0 && f.count(`SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) == 0 {
			time.Sleep(time.Millisecond)
		}
		return errors.ErrUnsupported
	})
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Fatal(err)
	}
	check(t, <-claimed)
}
