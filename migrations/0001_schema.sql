-- +goose Up

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- People and how they sign in. A column named hash holds the SHA-256 of a random secret.

CREATE TABLE people (
    id            TEXT PRIMARY KEY,
    email         TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL, -- empty: single sign-on only
    admin         BOOLEAN NOT NULL,
    created_at    BIGINT NOT NULL,
    disabled_at   BIGINT,
    sso_issuer    TEXT,
    sso_subject   TEXT,
    endpoints     BIGINT NOT NULL DEFAULT 0, -- a count, kept as they are vended and deleted
    UNIQUE (sso_issuer, sso_subject)
);

CREATE TABLE invitations (
    id            TEXT PRIMARY KEY,
    hash          BYTEA NOT NULL,
    email         TEXT NOT NULL UNIQUE,
    admin         BOOLEAN NOT NULL,
    invited_by    TEXT NOT NULL REFERENCES people (id),
    credential_id TEXT, -- the API credential that made it
    expires_at    BIGINT NOT NULL
);

CREATE TABLE setup_links (
    id         TEXT PRIMARY KEY,
    hash       BYTEA NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE sessions (
    id         TEXT PRIMARY KEY,
    hash       BYTEA NOT NULL,
    person_id  TEXT NOT NULL REFERENCES people (id),
    address    TEXT NOT NULL,
    browser    TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_person ON sessions (person_id);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

CREATE TABLE sign_in_attempts (
    id         TEXT PRIMARY KEY,
    count      BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sign_in_attempts_by_expiry ON sign_in_attempts (expires_at);

-- Endpoints. A slug stays after its endpoint is deleted, so that it is never given out again.

CREATE TABLE slugs (
    slug      TEXT PRIMARY KEY,
    name      TEXT NOT NULL,
    person_id TEXT NOT NULL REFERENCES people (id),
    ended_at  BIGINT,
    cause     TEXT,
    again     TEXT -- the request that would vend it again, in JSON; NULL if a template vended it
);
CREATE INDEX slugs_by_name ON slugs (name);
CREATE INDEX slugs_to_vend_again ON slugs (person_id, ended_at) WHERE again IS NOT NULL;

CREATE TABLE templates (
    id        TEXT PRIMARY KEY,
    name      TEXT NOT NULL UNIQUE,
    revision  TEXT NOT NULL,
    queues    TEXT NOT NULL,
    verbs     TEXT NOT NULL,
    upstreams TEXT,
    lifetime  BIGINT NOT NULL,
    people    TEXT NOT NULL,
    lends     TEXT NOT NULL, -- the ids of its upstreams
    pins      TEXT -- in JSON
);

CREATE TABLE endpoints (
    id          TEXT PRIMARY KEY,
    slug        TEXT NOT NULL UNIQUE REFERENCES slugs (slug),
    person_id   TEXT NOT NULL REFERENCES people (id),
    name        TEXT NOT NULL,
    queues      TEXT NOT NULL,
    verbs       TEXT NOT NULL,
    upstreams   TEXT,  -- the rest of its scope, in JSON
    created_at  BIGINT NOT NULL,
    expires_at  BIGINT,
    key_id      TEXT UNIQUE,
    key_hash    BYTEA, -- NULL beside a key_id: the key went with the API credential that made it
    key_used_at BIGINT,
    cut_off     TEXT,  -- why the server last ended one of its grants
    cut_off_at  BIGINT,
    vended_via  TEXT,  -- in words, which outlast the credential
    vended_by   TEXT,  -- the API credential that vended it
    key_by      TEXT,  -- the API credential that rotated its key
    template    TEXT,  -- the name of the one that vended it, at whose URL alone it is reached
    revision    TEXT,  -- of that template
    warn_at     BIGINT -- when its expiry is announced; NULL once that is done
);
CREATE INDEX endpoints_by_template ON endpoints (template, person_id) WHERE template IS NOT NULL;
CREATE INDEX endpoints_from_templates ON endpoints (person_id, template, id) WHERE template IS NOT NULL;
CREATE INDEX endpoints_to_warn_of ON endpoints (warn_at) WHERE warn_at IS NOT NULL;
CREATE INDEX endpoints_by_vendor ON endpoints (vended_by) WHERE vended_by IS NOT NULL;
CREATE INDEX endpoints_by_key_maker ON endpoints (key_by) WHERE key_by IS NOT NULL;
CREATE INDEX endpoints_by_person ON endpoints (person_id, id);
CREATE INDEX endpoints_by_expiry ON endpoints (expires_at) WHERE expires_at IS NOT NULL;

-- Upstreams. A column named sealed is encrypted under the master key.

CREATE TABLE upstreams (
    id           TEXT PRIMARY KEY,
    name         TEXT NOT NULL UNIQUE,
    sealed       TEXT, -- its spec; NULL if that is in the upstreams file
    spec_id      TEXT NOT NULL,
    revision     TEXT NOT NULL,
    people       TEXT NOT NULL,
    tools        TEXT NOT NULL,
    max_lifetime BIGINT NOT NULL,
    verified     TEXT -- what discovery confirmed, in JSON
);

CREATE TABLE pins (
    endpoint_id TEXT NOT NULL REFERENCES endpoints (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    upstream    TEXT NOT NULL,
    definition  TEXT NOT NULL,
    drift       TEXT,
    PRIMARY KEY (endpoint_id, name)
);
CREATE INDEX pins_by_upstream ON pins (upstream, endpoint_id);

CREATE TABLE connections (
    id           TEXT PRIMARY KEY,
    upstream_id  TEXT NOT NULL REFERENCES upstreams (id) ON DELETE CASCADE,
    person_id    TEXT NOT NULL REFERENCES people (id),
    target       TEXT NOT NULL,
    sealed       TEXT, -- NULL once it has expired for good
    scopes       TEXT NOT NULL,
    wanted       TEXT NOT NULL,
    connected_at BIGINT NOT NULL,
    refused      BOOLEAN NOT NULL DEFAULT FALSE, -- when it was last presented
    UNIQUE (upstream_id, person_id)
);
CREATE INDEX connections_by_person ON connections (person_id);

-- A browser's trip to a provider, to connect an upstream or to sign in.
CREATE TABLE trips (
    id         TEXT PRIMARY KEY,
    hash       BYTEA NOT NULL, -- of its state
    sealed     TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX trips_by_expiry ON trips (expires_at);

-- OAuth.

CREATE TABLE clients (
    id            TEXT PRIMARY KEY,
    position      TEXT NOT NULL UNIQUE, -- orders the list, since an id may be a URL
    kind          TEXT NOT NULL,
    name          TEXT NOT NULL,
    folded_name   TEXT NOT NULL, -- to search, as a todo's folded_title is
    redirects     TEXT NOT NULL,
    secret_hash   BYTEA,
    registered_by TEXT NOT NULL,
    created_at    BIGINT NOT NULL,
    fresh_until   BIGINT,
    last_used_at  BIGINT,
    blocked_at    BIGINT,
    unused_rank   BIGINT -- counts up among the clients that may be purged; NULL for the rest
);
CREATE INDEX clients_unused ON clients (unused_rank) WHERE unused_rank IS NOT NULL;

INSERT INTO clients (id, position, kind, name, folded_name, redirects, registered_by, created_at)
VALUES ('switchboard-cli', '0', 'built-in', 'Switchboard CLI', 'switchboard cli', 'http://127.0.0.1/callback', 'server', 0);

-- A form that was answered. It outlives its grant, so that posting it again revives nothing.
CREATE TABLE consent_forms (
    id         TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);
CREATE INDEX consent_forms_by_expiry ON consent_forms (expires_at);

-- A grant has exactly one code, which is spent once issued_at is set.
CREATE TABLE grants (
    id              TEXT PRIMARY KEY,
    person_id       TEXT NOT NULL REFERENCES people (id),
    client_id       TEXT NOT NULL REFERENCES clients (id),
    endpoint_id     TEXT REFERENCES endpoints (id) ON DELETE CASCADE, -- NULL: for the operator API
    scopes          TEXT NOT NULL, -- of the operator API
    redirect        TEXT NOT NULL,
    challenge       TEXT NOT NULL,
    code_hash       BYTEA NOT NULL,
    code_expires_at BIGINT NOT NULL,
    approved_at     BIGINT NOT NULL,
    issued_at       BIGINT,
    first_call_at   BIGINT,
    last_call_at    BIGINT,
    refusal         TEXT,
    refused_at      BIGINT
);
CREATE INDEX grants_by_endpoint ON grants (endpoint_id, id);
CREATE INDEX grants_by_person ON grants (person_id, id);
CREATE INDEX grants_by_client ON grants (client_id);
CREATE INDEX grants_unclaimed ON grants (code_expires_at) WHERE issued_at IS NULL;

-- An access token and the refresh token that was issued with it.
CREATE TABLE tokens (
    id                TEXT PRIMARY KEY,
    grant_id          TEXT NOT NULL REFERENCES grants (id) ON DELETE CASCADE,
    access_hash       BYTEA NOT NULL,
    access_expires_at BIGINT NOT NULL,
    refresh_hash      BYTEA NOT NULL,
    rotated_at        BIGINT,
    retries           BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX tokens_by_grant ON tokens (grant_id, rotated_at);
CREATE INDEX tokens_spent ON tokens (rotated_at) WHERE rotated_at IS NOT NULL;

-- A way into the operator API: a key, a grant (whose id it shares), or an outside identity.
CREATE TABLE api_credentials (
    id           TEXT PRIMARY KEY,
    person_id    TEXT NOT NULL REFERENCES people (id),
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,
    scopes       TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    expires_at   BIGINT,
    last_used_at BIGINT,
    hash         BYTEA,
    grant_id     TEXT REFERENCES grants (id) ON DELETE CASCADE,
    issuer       TEXT,
    subject      TEXT,
    UNIQUE (issuer, subject)
);
CREATE INDEX api_credentials_by_person ON api_credentials (person_id, id);
CREATE INDEX api_credentials_by_grant ON api_credentials (grant_id);

-- Work. It belongs to the person, and nothing here depends on an endpoint.

-- The counts are kept in the transactions that change a todo, so that no page has to count rows.
-- While a queue has a lack, its pending todos read as waiting: any backlog stops or starts with one write.
CREATE TABLE queues (
    person_id TEXT NOT NULL REFERENCES people (id),
    name      TEXT NOT NULL,
    id        TEXT NOT NULL,
    pending   BIGINT NOT NULL DEFAULT 0,
    claimed   BIGINT NOT NULL DEFAULT 0,
    done      BIGINT NOT NULL DEFAULT 0,
    failed    BIGINT NOT NULL DEFAULT 0,
    canceled  BIGINT NOT NULL DEFAULT 0,
    needs     TEXT,   -- the names of upstreams
    lack      TEXT,   -- the credential that its owner lacks for one of them, in JSON
    lack_at   BIGINT, -- when that last changed
    PRIMARY KEY (person_id, name)
);
CREATE INDEX queues_by_age ON queues (person_id, id);
CREATE INDEX queues_in_need ON queues (person_id) WHERE needs IS NOT NULL OR lack IS NOT NULL;
CREATE INDEX queues_waiting ON queues (person_id) WHERE lack IS NOT NULL;

CREATE TABLE todos (
    id           TEXT PRIMARY KEY,
    person_id    TEXT NOT NULL,
    queue        TEXT NOT NULL,
    title        TEXT NOT NULL,
    folded_title TEXT NOT NULL, -- to search, since SQLite knows the letter case of ASCII only
    state        TEXT NOT NULL,
    attempts     BIGINT NOT NULL,
    pushed_by    TEXT NOT NULL,
    dedup_key    TEXT,
    context_id   TEXT, -- set if an endpoint pushed it, which can then follow it
    message_id   TEXT,
    purposes     TEXT, -- in JSON
    payload_size BIGINT NOT NULL,
    payload_json BOOLEAN NOT NULL,
    result_size  BIGINT NOT NULL,
    result_json  BOOLEAN NOT NULL,
    due_at       BIGINT, -- when a lease lapses, or a backoff ends
    holder_id    TEXT,
    lease_hash   BYTEA,
    worked_by    TEXT,
    created_at   BIGINT NOT NULL,
    updated_at   BIGINT NOT NULL,
    FOREIGN KEY (person_id, queue) REFERENCES queues (person_id, name)
);
CREATE INDEX todos_by_person ON todos (person_id, id);
CREATE INDEX todos_by_queue ON todos (person_id, queue, id);
CREATE INDEX todos_by_state ON todos (person_id, queue, state, id);
CREATE INDEX todos_ready ON todos (person_id, queue, state, due_at, id) WHERE state = 'pending' AND due_at IS NULL;
CREATE INDEX todos_due ON todos (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX todos_finished ON todos (updated_at) WHERE state IN ('done', 'failed', 'canceled');
CREATE INDEX todos_held ON todos (holder_id) WHERE holder_id IS NOT NULL;
CREATE UNIQUE INDEX todos_dedup ON todos (person_id, queue, pushed_by, dedup_key) WHERE dedup_key IS NOT NULL;
CREATE UNIQUE INDEX todos_by_message ON todos (pushed_by, message_id) WHERE message_id IS NOT NULL;
CREATE INDEX todos_by_context ON todos (context_id, pushed_by) WHERE context_id IS NOT NULL;
CREATE INDEX todos_by_change ON todos (pushed_by, updated_at, id, state) WHERE context_id IS NOT NULL;

-- Payloads and results, in chunks, so that reading a part of one costs only that part.
CREATE TABLE contents (
    todo_id TEXT NOT NULL REFERENCES todos (id) ON DELETE CASCADE,
    part    TEXT NOT NULL,
    start   BIGINT NOT NULL,
    body    BYTEA NOT NULL,
    PRIMARY KEY (todo_id, part, start)
);

CREATE TABLE webhooks (
    id           TEXT PRIMARY KEY,
    person_id    TEXT NOT NULL,
    queue        TEXT NOT NULL,
    kind         TEXT NOT NULL,
    events       TEXT NOT NULL,
    sealed       TEXT NOT NULL, -- its secrets
    secret_by    TEXT NOT NULL, -- who set the current one, as the audit trail names them
    created_at   BIGINT NOT NULL,
    delivery     TEXT,
    delivered_at BIGINT,
    refusal      TEXT,
    refused_at   BIGINT,
    FOREIGN KEY (person_id, queue) REFERENCES queues (person_id, name)
);
CREATE INDEX webhooks_by_queue ON webhooks (person_id, queue, id);

-- What a webhook has taken. It outlives the todo, so that deleting that invites no second.
CREATE TABLE deliveries (
    webhook_id TEXT NOT NULL REFERENCES webhooks (id) ON DELETE CASCADE,
    hash       BYTEA NOT NULL, -- of what identifies it
    todo_id    TEXT NOT NULL,
    PRIMARY KEY (webhook_id, hash)
);

-- The audit trail refers to nothing by key, so that it outlives what it describes.
CREATE TABLE audit (
    id        TEXT PRIMARY KEY,
    at        BIGINT NOT NULL,
    kind      TEXT NOT NULL,
    person_id TEXT,
    actor     TEXT NOT NULL,
    endpoint  TEXT,
    client_id TEXT,
    detail    TEXT NOT NULL,
    count     BIGINT NOT NULL,
    last_at   BIGINT NOT NULL,
    tally     BYTEA -- equal for the entries that share one line
);
CREATE INDEX audit_by_person ON audit (person_id, id);
CREATE INDEX audit_by_endpoint ON audit (endpoint, id) WHERE endpoint IS NOT NULL;
CREATE INDEX audit_by_client ON audit (client_id, id) WHERE client_id IS NOT NULL;
CREATE INDEX audit_by_kind ON audit (kind, id);
CREATE UNIQUE INDEX audit_tallies ON audit (tally) WHERE tally IS NOT NULL;

-- An audit entry that is still to be posted to the notify URL.
CREATE TABLE notices (
    id       TEXT PRIMARY KEY REFERENCES audit (id) ON DELETE CASCADE,
    attempts BIGINT NOT NULL,
    due_at   BIGINT NOT NULL
);
CREATE INDEX notices_by_due ON notices (due_at);
