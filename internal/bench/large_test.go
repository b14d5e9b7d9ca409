package bench

import (
	"strconv"
	"strings"
	"time"

	"switchboard/internal/e2e"
	"switchboard/internal/secret"
)

// id is the SQL for an id of the server's form, which is older than any that it makes.
func id(n string) string { return `'000000000000' || CAST(10000000000000 + ` + n + ` AS TEXT)` }

// fill gives the owner endpoints, and ten times as many tokens, todos and audit entries, all a year old.
// Half of the todos are on the queue ci, and a fifth of those are pending. The rig's endpoint sent a fifth of
// them too, fifty to a context. A full page of each list needs 100.
func (r rig) fill(endpoints int) {
	r.Stop()
	db := r.DB()
	db.SetMaxIdleConns(1)
	if r.Database == "" {
		e2e.Must(db.Exec(`PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000`))(r.b)
	}
	spread := `i % ` + strconv.Itoa(endpoints) + ` + 1`
	slug := func(n string) string { return `'old-' || CAST(10000000 + ` + n + ` AS TEXT)` }
	names := strings.NewReplacer("OWNER", `(SELECT MIN(id) FROM people)`, "AT", strconv.FormatInt(time.Now().AddDate(-1, 0, 0).UnixMilli(), 10)+` + i`,
		"ID", id("i"), "HASH", `(SELECT key_hash FROM endpoints WHERE slug = '`+r.endpoint.Slug+`')`)
	for _, insert := range []struct {
		rows       int
		into, each string
	}{
		{endpoints, `slugs (slug, name, person_id)`, slug("i") + `, 'old', OWNER`},
		// Endpoints that have ended, and whose entries were pruned.
		{200, `slugs (slug, name, person_id)`, `'many-none-' || CAST(10000000 + i AS TEXT), 'many-none', OWNER`},
		{300, `slugs (slug, name, person_id)`, `'more-none-' || CAST(10000000 + i AS TEXT), 'more-none', OWNER`},
		{endpoints, `endpoints (id, slug, person_id, name, queues, verbs, created_at)`, `ID, ` + slug("i") + `, OWNER, 'old', 'ci', 'read claim', AT`},
		{endpoints, `clients (id, position, kind, name, folded_name, redirects, registered_by, created_at)`,
			`ID, ID, 'self-registered', 'old', 'old', 'https://app.example/cb', '', AT`},
		{endpoints, `grants (id, person_id, client_id, endpoint_id, scopes, redirect, challenge, code_hash, code_expires_at, approved_at, issued_at)`,
			`ID, OWNER, ID, ID, '', 'https://app.example/cb', '', HASH, AT, AT, AT`},
		{10 * endpoints, `tokens (id, grant_id, access_hash, access_expires_at, refresh_hash, rotated_at)`,
			`ID, ` + id(spread) + `, HASH, AT, HASH, ` + strconv.FormatInt(time.Now().UnixMilli(), 10)},
		{50, `queues (person_id, name, id)`, `OWNER, 'queue-' || i, ID`},
		{10 * endpoints, `todos (id, person_id, queue, title, folded_title, state, attempts, pushed_by, context_id,
			payload_size, payload_json, result_size, result_json, created_at, updated_at)`,
			`ID, OWNER, CASE WHEN i % 2 = 0 THEN 'ci' ELSE 'queue-' || (i / 2 % 50 + 1) END, 'review change ' || i, 'review change ' || i,
			CASE WHEN i % 10 = 0 THEN 'pending' WHEN i % 7 = 0 THEN 'failed' ELSE 'done' END, 1,
			CASE WHEN i % 20 < 4 AND i % 2 = 0 THEN '` + r.endpoint.Slug + `' ELSE 'old' END, CAST(i / 500 AS TEXT), 0, FALSE, 0, FALSE, AT, AT`},
		{10 * endpoints, `audit (id, at, kind, person_id, actor, endpoint, client_id, detail, count, last_at)`,
			`ID, AT, 'token.refreshed', OWNER, 'client', ` + slug(spread) + `, ` + id(spread) + `, '', 1, AT`},
	} {
		e2e.Must(db.Exec(`WITH RECURSIVE n (i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < ` + strconv.Itoa(insert.rows) + `)
			INSERT INTO ` + insert.into + ` SELECT ` + names.Replace(insert.each) + ` FROM n`))(r.b)
	}
	for _, state := range []string{"pending", "done", "failed"} {
		e2e.Must(db.Exec(`UPDATE queues SET ` + state + ` = (SELECT COUNT(*) FROM todos WHERE person_id = queues.person_id AND queue = name AND state = '` + state + `')`))(r.b)
	}
	e2e.Must(db.Exec(`UPDATE people SET endpoints = (SELECT COUNT(*) FROM endpoints WHERE person_id = people.id)`))(r.b)
	if r.Database != "" {
		e2e.Must(db.Exec(`VACUUM ANALYZE`))(r.b) // as autovacuum would have by now
	}
	e2e.Check(r.b, db.Close())
	r.Restart(r.flags...)
}

// addBacklog puts pending todos on the queue ci, each with a payload.
func (r rig) addBacklog(count int) {
	db, batch := r.DB(), secret.NewID()[:19]
	ids := `WITH RECURSIVE n (i) AS (SELECT 1000000 UNION ALL SELECT i + 1 FROM n WHERE i < 999999 + $2) `
	e2e.Must(db.Exec(ids+`INSERT INTO todos (id, person_id, queue, title, folded_title, state, attempts, pushed_by,
			payload_size, payload_json, result_size, result_json, created_at, updated_at)
		SELECT $1 || i, person_id, name, 't', 't', 'pending', 0, 'old', 1, FALSE, 0, FALSE, 1, 1 FROM n, queues WHERE name = 'ci'`, batch, count))(r.b)
	e2e.Must(db.Exec(ids+`INSERT INTO contents (todo_id, part, start, body) SELECT $1 || i, 'payload', 0, $3 FROM n`, batch, count, []byte("p")))(r.b)
	e2e.Must(db.Exec(`UPDATE queues SET pending = pending + $1 WHERE name = 'ci'`, count))(r.b)
}
