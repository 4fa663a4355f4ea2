-- What every writing function shares: durability, counts, and bytes that are stored once.
--
-- Each operation is one statement, so a host that freezes holds no lock. Nothing relies on a session's settings or
-- locks, so a pooler may hand each transaction to another one. The clock is read after locks are taken.

-- Whatever the server's defaults, a commit must be durable, also on a synchronous standby, and a statement must see the
-- latest rows.
CREATE FUNCTION windlass.begin_writing() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE serialization_failure USING MESSAGE = 'windlass needs the isolation level read committed';
    END IF;
    IF current_setting('synchronous_commit') IN ('off', 'local') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    -- The host has given up by then, but the server does not notice that while it waits.
    IF current_setting('lock_timeout') = '0' THEN
        PERFORM set_config('lock_timeout', '60s', true);
    END IF;
END $$;

CREATE FUNCTION windlass.tally(its_tenant text, its_name text, more bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO windlass.tallies AS t VALUES (its_tenant, its_name, pg_backend_pid(), more)
    ON CONFLICT (tenant, name, backend) DO UPDATE SET amount = t.amount + excluded.amount;
END $$;

CREATE FUNCTION windlass.account(moves windlass.move[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    has_labels boolean;
BEGIN
    WITH m AS (
        SELECT * FROM unnest(moves)
    ), counted AS (
        INSERT INTO windlass.counts AS c
        SELECT tenant, group_id, pg_backend_pid(), min(workflow), min(status), min(task), min(error_type), sum(sign)
        FROM m GROUP BY tenant, group_id HAVING sum(sign) <> 0
        ON CONFLICT (tenant, group_id, backend) DO UPDATE SET count = c.count + excluded.count
    ), tallied AS (
        INSERT INTO windlass.tallies AS t
        SELECT tenant, '#bytes', pg_backend_pid(), sum(sign * bytes) FROM m GROUP BY tenant HAVING sum(sign * bytes) <> 0
        UNION ALL
        SELECT tenant, '#' || tag, pg_backend_pid(), sum(sign)
        FROM (SELECT DISTINCT serial, tenant, sign, unnest(tags) AS tag FROM m) tagged
        GROUP BY tenant, tag HAVING sum(sign) <> 0
        ON CONFLICT (tenant, name, backend) DO UPDATE SET amount = t.amount + excluded.amount
    )
    SELECT bool_or(label_sets IS NOT NULL) INTO has_labels FROM m;
    IF has_labels THEN
        WITH changed AS (
            SELECT label_set, created_at, serial, sum(sign) AS sign FROM unnest(moves) m, unnest(m.label_sets) label_set
            GROUP BY 1, 2, 3
        ), removed AS (
            DELETE FROM windlass.labelled l USING changed c
            WHERE c.sign < 0 AND (l.label_set, l.created_at, l.serial) = (c.label_set, c.created_at, c.serial)
        )
        INSERT INTO windlass.labelled SELECT label_set, created_at, serial FROM changed WHERE sign > 0;
    END IF;
END $$;

CREATE FUNCTION windlass.move_of(sign integer, i windlass.instance_rows) RETURNS windlass.move LANGUAGE sql IMMUTABLE AS $$
    SELECT (sign, i.serial, i.tenant::text, i.created_at, i.group_id, i.workflow, i.status, i.task, i.error_type,
            i.stored_bytes + i.mail_bytes, i.tags, i.label_sets)::windlass.move
$$;

-- Holds each of these once, for the caller to let go at its end.
CREATE FUNCTION windlass.supply(supplied windlass.shared_bytes[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO windlass.shared AS s SELECT digest, 1, bytes FROM unnest(supplied) ORDER BY digest
    ON CONFLICT (digest) DO UPDATE SET holders = s.holders + 1;
END $$;

-- Adds `each` holders for every mention of a digest. Nulls are passed over.
CREATE FUNCTION windlass.hold_shared(digests uuid[], each bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    item record;
    remaining bigint;
BEGIN
    IF coalesce(cardinality(array_remove(digests, NULL)), 0) = 0 THEN
        RETURN;
    END IF;
    FOR item IN SELECT digest, count(*) FROM unnest(digests) digest WHERE digest IS NOT NULL GROUP BY 1 ORDER BY 1 LOOP
        UPDATE windlass.shared SET holders = holders + each * item.count WHERE digest = item.digest
        RETURNING holders INTO remaining;
        IF remaining <= 0 THEN
            DELETE FROM windlass.shared WHERE digest = item.digest;
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION windlass.bytes_of(own bytea, shared_digest uuid) RETURNS bytea LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF shared_digest IS NULL THEN
        RETURN own;
    END IF;
    RETURN coalesce((SELECT bytes FROM windlass.shared WHERE digest = shared_digest), '');
END $$;

-- A commit that a named record guards holds this lock shared.
CREATE FUNCTION windlass.write_record(its_name text, expected bigint, its_bytes bytea) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM windlass.begin_writing();
    PERFORM pg_advisory_xact_lock(hashtext('windlass record'), hashtext(its_name));
    IF windlass.version_of(its_name) <> expected THEN
        RETURN false;
    ELSIF its_bytes IS NULL THEN
        DELETE FROM windlass.named_records WHERE name = its_name;
    ELSE
        INSERT INTO windlass.named_records VALUES (its_name, expected + 1, its_bytes)
        ON CONFLICT (name) DO UPDATE SET version = excluded.version, bytes = excluded.bytes;
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION windlass.create_record(its_name text, its_version bigint, its_bytes bytea) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM windlass.begin_writing();
    PERFORM pg_advisory_xact_lock(hashtext('windlass record'), hashtext(its_name));
    INSERT INTO windlass.named_records VALUES (its_name, its_version, its_bytes) ON CONFLICT (name) DO NOTHING;
    RETURN FOUND;
END $$;

CREATE FUNCTION windlass.version_of(its_name text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce((SELECT version FROM windlass.named_records WHERE name = its_name), 0);
END $$;

CREATE VIEW windlass.heads AS
SELECT i.*, h.id AS owner_id, h.lease_until AS owned_until
FROM windlass.instance_rows i
LEFT JOIN windlass.hosts h ON h.epoch = i.owner AND h.lease_until > statement_timestamp();

CREATE VIEW windlass.loads AS
SELECT h.*, p.*
FROM windlass.heads h, LATERAL (
    SELECT array_agg(p.id) AS part_ids, array_agg(a.id IS NOT NULL) AS parts_are_archived,
           array_agg(windlass.bytes_of(coalesce(a.bytes, p.bytes), coalesce(a.digest, p.digest))) AS parts
    FROM windlass.parts p LEFT JOIN LATERAL (
        SELECT * FROM windlass.archive a
        WHERE a.serial = p.serial AND a.id = p.id AND octet_length(p.bytes) = 0 AND p.digest IS NULL LIMIT 1) a ON true
    WHERE p.serial = h.serial) p;

-- A function keeps its plan, where a statement is planned each time.
CREATE FUNCTION windlass.load(its_tenant text, its_id text) RETURNS SETOF windlass.loads
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY SELECT * FROM windlass.loads WHERE tenant = its_tenant AND id = its_id;
END $$;
