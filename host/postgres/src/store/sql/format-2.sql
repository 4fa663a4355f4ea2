-- From format 1 to format 2. `windlass.upgrade` then fills in each instance's new columns.

DROP VIEW IF EXISTS windlass.heads;
DROP FUNCTION IF EXISTS windlass.count_changes CASCADE;
DROP FUNCTION IF EXISTS
    windlass.hold, windlass.join_as, windlass.renew, windlass.leave, windlass.holds, windlass.claim, windlass.deliver,
    windlass.post, windlass.lock_topics, windlass.is_current, windlass.retain, windlass.broadcast, windlass.commit,
    windlass.broadcast_alone, windlass.delete_instances, windlass.purge, windlass.tidy, windlass.letters_after;
DROP TYPE IF EXISTS windlass.notice;

-- A host of format 1 that is still running hears this at its next renewal, and stops its work. All else that it could
-- write through is gone or has another name.
CREATE FUNCTION windlass.join_as(text, bigint) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'this store has been upgraded to format 2; stop this host, and start a newer windlass in its place';
END $$;
CREATE FUNCTION windlass.renew(bigint, bigint, bigint) RETURNS bigint LANGUAGE sql AS $$ SELECT windlass.join_as('', 0) $$;
ALTER TABLE windlass.registers RENAME TO named_records;

-- The instances after `upgraded_to`, up to `last_of_format_1`, are yet to be upgraded.
ALTER TABLE windlass.format ADD upgraded_to bigint NOT NULL DEFAULT 0, ADD last_of_format_1 bigint NOT NULL DEFAULT 0;
UPDATE windlass.format SET version = 2, last_of_format_1 = (SELECT coalesce(max(serial), 0) FROM windlass.instance_rows);

-- The server's process that last renewed a lease shows whether its host is alive. It is 0 behind a pooler.
ALTER TABLE windlass.hosts ADD report bytea NOT NULL DEFAULT '', ADD backend integer, ADD renewed_at timestamptz;

ALTER TABLE windlass.instance_rows
    ADD line text COLLATE "C",
    ADD line_since timestamptz,
    ADD loaded_bytes bigint NOT NULL DEFAULT 0,
    ADD stored_bytes bigint NOT NULL DEFAULT 0,
    ADD letters bigint NOT NULL DEFAULT 0,
    ADD mail_bytes bigint NOT NULL DEFAULT 0,
    ADD tags uuid[] NOT NULL DEFAULT '{}',
    ADD label_sets uuid[],
    ADD details bytea,
    -- The serial that its receipts are under, if that is not its own. A later run takes that over, and
    -- leaves it an unused one.
    ADD mailbox bigint;
CREATE INDEX ON windlass.instance_rows (program, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ON windlass.instance_rows (line, line_since) WHERE line IS NOT NULL AND owner IS NULL;

-- Where a row has a digest, its bytes are in `shared`.
CREATE TABLE windlass.shared (digest uuid PRIMARY KEY, holders bigint NOT NULL, bytes bytea NOT NULL) WITH (fillfactor = 50);
ALTER TABLE windlass.parts ADD digest uuid;
ALTER TABLE windlass.events ADD digest uuid;
CREATE TABLE windlass.archive (serial bigint, id bigint, bytes bytea NOT NULL, digest uuid, PRIMARY KEY (serial, id));

ALTER TABLE windlass.letters
    ADD digest uuid,
    ADD size bigint NOT NULL DEFAULT 0,
    ADD is_filed boolean NOT NULL DEFAULT false,
    ADD topics uuid[],
    DROP CONSTRAINT letters_pkey,
    ADD PRIMARY KEY (serial, is_filed, number);
CREATE TABLE windlass.filings (serial bigint, topic uuid, number bigint, PRIMARY KEY (serial, topic, number));
ALTER TABLE windlass.received ADD expires timestamptz, ADD answer bytea;

CREATE TABLE windlass.labelled (
    label_set uuid,
    created_at timestamptz,
    serial bigint,
    PRIMARY KEY (label_set, created_at, serial)
);

-- A member that is let in has no letter any more.
CREATE TABLE windlass.queued (
    queue uuid,
    position bigint,
    serial bigint NOT NULL UNIQUE,
    most integer NOT NULL,
    letter bytea,
    PRIMARY KEY (queue, position)
);

-- Like `counts`, a tally is the sum of its rows.
CREATE TABLE windlass.tallies (
    tenant text COLLATE "C",
    name text COLLATE "C",
    backend integer,
    amount bigint NOT NULL,
    PRIMARY KEY (tenant, name, backend)
) WITH (fillfactor = 20);

-- Starts and events that applications have queued. A row with no workflow is an event.
CREATE TABLE windlass.submissions (
    key uuid PRIMARY KEY,
    position bigint GENERATED ALWAYS AS IDENTITY,
    tenant text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    workflow text,
    body text NOT NULL,
    queued_at timestamptz NOT NULL,
    refusal text,
    -- The epoch of the host that is applying it.
    taker bigint
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = off);
CREATE INDEX ON windlass.submissions (position) WHERE refusal IS NULL;
CREATE INDEX ON windlass.submissions (taker) WHERE taker IS NOT NULL;

-- For people, like `instances`.
CREATE VIEW windlass.intake AS
SELECT position, tenant, id, workflow, body::jsonb, queued_at, refusal FROM windlass.submissions;

-- Instances that start together share a page, and save together. So a page needs room for all its rows a second time.
ALTER TABLE windlass.instance_rows SET (fillfactor = 45);

-- These grow and shrink with each instance. At its usual pace, vacuum falls behind thousands of them a second, and to
-- shorten a file it would lock out all saves.
ALTER TABLE windlass.instance_rows SET (autovacuum_vacuum_cost_limit = 2000, vacuum_truncate = off);
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{history,parts,archive,shared,letters,filings,received,subscriptions,labelled,queued}'::text[] LOOP
        EXECUTE format('ALTER TABLE windlass.%I SET (autovacuum_vacuum_scale_factor = 0.05,
            autovacuum_vacuum_cost_limit = 2000, vacuum_truncate = off)', name);
    END LOOP;
END $$;
