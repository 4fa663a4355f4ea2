-- The tables of format 1. State, letters and history are opaque bytes.

CREATE TABLE windlass.format (version integer NOT NULL);
INSERT INTO windlass.format VALUES (1);

CREATE SEQUENCE windlass.epochs;

CREATE TABLE windlass.hosts (
    id text PRIMARY KEY,
    epoch bigint NOT NULL UNIQUE,
    started_at timestamptz NOT NULL,
    lease_until timestamptz NOT NULL,
    loaded bigint NOT NULL DEFAULT 0
);

-- A step of a running instance changes no indexed column, and pages have room for its new row, so it touches no index.
CREATE TABLE windlass.instance_rows (
    serial bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    version text NOT NULL,
    parent text,
    input_digest uuid NOT NULL,
    group_id uuid NOT NULL,
    workflow text NOT NULL,
    status text NOT NULL,
    task text,
    error_type text,
    program text NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    wake_at timestamptz,
    revision bigint NOT NULL,
    posted bigint NOT NULL DEFAULT 0,
    seen bigint NOT NULL DEFAULT 0,
    history_len bigint NOT NULL,
    takeovers integer NOT NULL DEFAULT 0,
    blocked text,
    owner bigint,
    due_at timestamptz GENERATED ALWAYS AS (
        CASE WHEN owner IS NOT NULL THEN NULL WHEN posted > seen THEN '-infinity'::timestamptz ELSE wake_at END
    ) STORED,
    state bytea NOT NULL,
    UNIQUE (tenant, id)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX ON windlass.instance_rows (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ON windlass.instance_rows (owner) WHERE owner IS NOT NULL;
CREATE INDEX ON windlass.instance_rows (group_id, created_at, serial);

CREATE TABLE windlass.parts (serial bigint, id bigint, bytes bytea NOT NULL, PRIMARY KEY (serial, id));

CREATE TABLE windlass.history (serial bigint, first bigint, bytes bytea NOT NULL, PRIMARY KEY (serial, first));

CREATE TABLE windlass.letters (
    serial bigint,
    number bigint,
    at timestamptz NOT NULL,
    identity uuid,
    body bytea NOT NULL,
    PRIMARY KEY (serial, number)
);

-- The identities of the letters that an instance has, or has consumed.
CREATE TABLE windlass.received (serial bigint, identity uuid, PRIMARY KEY (serial, identity));

CREATE TABLE windlass.subscriptions (
    serial bigint,
    topic uuid,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (serial, topic)
);
CREATE INDEX ON windlass.subscriptions (topic, tenant);

CREATE TABLE windlass.events (
    tenant text COLLATE "C",
    identity uuid,
    at timestamptz NOT NULL,
    topics uuid[] NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (tenant, identity)
);
CREATE INDEX ON windlass.events (at);

CREATE TABLE windlass.retained (
    topic uuid,
    tenant text COLLATE "C",
    at timestamptz,
    identity uuid,
    PRIMARY KEY (topic, tenant, at, identity)
);

CREATE TABLE windlass.registers (name text COLLATE "C" PRIMARY KEY, version bigint NOT NULL, bytes bytea NOT NULL);

-- A group's size is the sum of its rows. Each connection changes rows of its own, so none waits for another.
CREATE TABLE windlass.counts (
    tenant text COLLATE "C",
    group_id uuid,
    backend integer,
    workflow text NOT NULL,
    status text NOT NULL,
    task text,
    error_type text,
    count bigint NOT NULL,
    PRIMARY KEY (tenant, group_id, backend)
) WITH (fillfactor = 20);

-- For people. The other relations may change from release to release.
CREATE VIEW windlass.instances AS
SELECT i.tenant, i.id, i.workflow, i.version, i.status, i.task, i.error_type, i.parent, i.created_at, i.updated_at,
       i.wake_at, h.id AS owner_id, h.lease_until AS owned_until
FROM windlass.instance_rows i
LEFT JOIN windlass.hosts h ON h.epoch = i.owner AND h.lease_until > statement_timestamp();
