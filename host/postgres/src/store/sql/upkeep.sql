-- Whole instances: purge, import and upgrade. And what clears away old rows.

-- The rows must be locked.
CREATE FUNCTION windlass.delete_instances(serials bigint[]) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    moves windlass.move[];
    mailboxes bigint[];
    digests uuid[];
BEGIN
    WITH parts AS (DELETE FROM windlass.parts WHERE serial = ANY (serials) RETURNING digest),
         archive AS (DELETE FROM windlass.archive WHERE serial = ANY (serials) RETURNING digest),
         letters AS (DELETE FROM windlass.letters WHERE serial = ANY (serials) RETURNING digest)
    SELECT array_agg(digest) INTO digests
    FROM (TABLE parts UNION ALL TABLE archive UNION ALL TABLE letters) held WHERE digest IS NOT NULL;
    WITH deleted AS (
        DELETE FROM windlass.instance_rows i WHERE serial = ANY (serials)
        RETURNING windlass.move_of(-1, i) AS counted, coalesce(mailbox, serial) AS mailbox)
    SELECT array_agg(counted), array_agg(mailbox) INTO moves, mailboxes FROM deleted;
    DELETE FROM windlass.history WHERE serial = ANY (serials);
    DELETE FROM windlass.filings WHERE serial = ANY (serials);
    DELETE FROM windlass.received WHERE serial = ANY (mailboxes);
    DELETE FROM windlass.subscriptions WHERE serial = ANY (serials);
    DELETE FROM windlass.queued WHERE serial = ANY (serials);
    PERFORM windlass.account(moves), windlass.hold_shared(digests, -1);
END $$;

-- Returns the positions of those that it deleted, counted from 1.
CREATE FUNCTION windlass.purge_runs(tenants text[], ids text[], starts timestamptz[], last_letters bigint[], force boolean)
RETURNS bigint[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    serials bigint[];
    positions bigint[];
    queues uuid[];
BEGIN
    PERFORM windlass.begin_writing();
    IF EXISTS (SELECT FROM windlass.queued) THEN
        PERFORM windlass.lock_queues(ARRAY(SELECT windlass.queue_of(tenant, id) FROM unnest(tenants, ids) k (tenant, id)));
    END IF;
    PERFORM FROM windlass.instance_rows WHERE serial = ANY (ARRAY(
        SELECT r.serial FROM unnest(tenants, ids) k (tenant, id),
        LATERAL (SELECT serial FROM windlass.instance_rows WHERE tenant = k.tenant AND id = k.id OFFSET 0) r))
    ORDER BY serial FOR UPDATE;
    SELECT array_agg(serial), coalesce(array_agg(n ORDER BY n), '{}') INTO serials, positions FROM (
        SELECT i.serial, k.n FROM (
            SELECT tenant, id, created_at, max(posted) AS posted, min(n) AS n
            FROM unnest(tenants, ids, starts, last_letters) WITH ORDINALITY given (tenant, id, created_at, posted, n)
            GROUP BY 1, 2, 3) k,
        LATERAL (SELECT * FROM windlass.instance_rows WHERE tenant = k.tenant AND id = k.id OFFSET 0 FOR UPDATE) i
        WHERE i.created_at = k.created_at
          AND (force OR i.status IN ('completed', 'cancelled', 'faulted') AND i.posted <= least(i.seen, k.posted))) ended;
    -- Any that joined a queue since the first look are locked late.
    queues := ARRAY(SELECT DISTINCT queue FROM windlass.queued WHERE serial = ANY (serials));
    PERFORM windlass.lock_queues(queues), windlass.delete_instances(serials);
    PERFORM windlass.let_in(queue, '{}') FROM unnest(queues) queue;
    RETURN positions;
END $$;

-- Folds the rows of all connections into one for each group and tally.
CREATE FUNCTION windlass.fold_counts() RETURNS void LANGUAGE sql AS $$
    WITH folded AS (
        DELETE FROM windlass.counts WHERE (tenant, group_id, backend) IN (
            SELECT tenant, group_id, backend FROM windlass.counts WHERE backend <> 0 FOR UPDATE SKIP LOCKED)
        RETURNING *)
    INSERT INTO windlass.counts AS c
    SELECT tenant, group_id, 0, min(workflow), min(status), min(task), min(error_type), sum(count)
    FROM folded GROUP BY tenant, group_id
    ON CONFLICT (tenant, group_id, backend) DO UPDATE SET count = c.count + excluded.count;
    DELETE FROM windlass.counts WHERE backend = 0 AND count = 0;
    WITH folded AS (
        DELETE FROM windlass.tallies WHERE (tenant, name, backend) IN (
            SELECT tenant, name, backend FROM windlass.tallies WHERE backend <> 0 FOR UPDATE SKIP LOCKED)
        RETURNING *)
    INSERT INTO windlass.tallies AS t SELECT tenant, name, 0, sum(amount) FROM folded GROUP BY tenant, name
    ON CONFLICT (tenant, name, backend) DO UPDATE SET amount = t.amount + excluded.amount;
    DELETE FROM windlass.tallies WHERE backend = 0 AND amount = 0;
$$;

CREATE FUNCTION windlass.delete_events(tenants text[], identities uuid[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    digests uuid[];
BEGIN
    WITH gone AS (
        DELETE FROM windlass.events e USING unnest(tenants, identities) k (tenant, identity)
        WHERE e.tenant = k.tenant AND e.identity = k.identity RETURNING e.tenant, e.identity, e.at, e.topics, e.digest
    ), unindexed AS (
        DELETE FROM windlass.retained r USING gone
        WHERE r.topic = ANY (gone.topics) AND r.tenant = gone.tenant AND r.at = gone.at AND r.identity = gone.identity
    )
    SELECT array_agg(digest) INTO digests FROM gone;
    PERFORM windlass.hold_shared(digests, -1);
END $$;

-- Forgets some old broadcasts, of one tenant or of all, and says whether there are more.
CREATE FUNCTION windlass.forget_events(of_tenant text, before timestamptz) RETURNS boolean
LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    chosen record;
BEGIN
    PERFORM windlass.begin_writing(), pg_advisory_xact_lock(hashtext('windlass tidy'), 0);
    SELECT array_agg(tenant) AS tenants, array_agg(identity) AS identities, count(*) INTO chosen FROM (
        SELECT tenant, identity FROM windlass.events WHERE at < before AND (of_tenant IS NULL OR tenant = of_tenant) LIMIT 1000) e;
    PERFORM windlass.delete_events(chosen.tenants, chosen.identities), windlass.fold_counts();
    RETURN chosen.count = 1000;
END $$;

CREATE FUNCTION windlass.import_belongings(b windlass.belongings) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    its_serial bigint := (SELECT serial FROM windlass.instance_rows WHERE tenant = b.tenant AND id = b.id);
    digests uuid[];
BEGIN
    IF its_serial IS NULL THEN
        RAISE 'the export has more of `%/%`, and not `%/%` itself', b.tenant, b.id, b.tenant, b.id;
    END IF;
    WITH parts AS (INSERT INTO windlass.parts SELECT its_serial, * FROM unnest(b.parts) RETURNING digest),
         archive AS (INSERT INTO windlass.archive SELECT its_serial, * FROM unnest(b.archive) RETURNING digest),
         history AS (INSERT INTO windlass.history SELECT its_serial, id, bytes FROM unnest(b.history)),
         receipts AS (INSERT INTO windlass.received SELECT its_serial, * FROM unnest(b.receipts)),
         filings AS (INSERT INTO windlass.filings SELECT DISTINCT its_serial, unnest(topics), number FROM unnest(b.letters)),
         letters AS (
             INSERT INTO windlass.letters (serial, number, at, identity, body, digest, size, is_filed, topics)
             SELECT its_serial, number, at, identity, (body).bytes, (body).digest, (body).size, topics IS NOT NULL, topics
             FROM unnest(b.letters) RETURNING digest)
    SELECT array_agg(digest) INTO digests FROM (TABLE parts UNION ALL TABLE archive UNION ALL TABLE letters) held;
    PERFORM windlass.hold_shared(digests, 1);
END $$;

CREATE FUNCTION windlass.import(
    records windlass.named_record[], instances windlass.imported[], belongings windlass.belongings[],
    events windlass.event[], sums windlass.usage[], supplied windlass.shared_bytes[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    moves windlass.move[];
BEGIN
    PERFORM windlass.begin_writing(), windlass.supply(supplied);
    INSERT INTO windlass.named_records SELECT * FROM unnest(records)
    ON CONFLICT (name) DO UPDATE SET version = excluded.version, bytes = excluded.bytes;
    PERFORM windlass.delete_instances(ARRAY(
        SELECT i.serial FROM unnest(instances) n
        JOIN windlass.instance_rows i ON i.tenant = (n.change).tenant AND i.id = (n.change).id FOR UPDATE OF i));
    WITH n AS (
        SELECT nextval('windlass.instance_rows_serial_seq') AS serial, (n.change).*, n.created_at, n.updated_at, n.posted,
               n.letters, n.mail_bytes, n.takeovers, n.blocked, n.topics, n.queue, n.queue_position, n.queue_limit, n.queue_letter
        FROM unnest(instances) n
    ), created AS (
        INSERT INTO windlass.instance_rows AS i (
            serial, tenant, id, version, parent, input_digest, group_id, workflow, status, task, error_type, program,
            created_at, updated_at, wake_at, line, line_since, revision, posted, seen, letters, mail_bytes, history_len,
            takeovers, blocked, state, loaded_bytes, stored_bytes, tags, label_sets, details)
        OVERRIDING SYSTEM VALUE
        SELECT serial, tenant, id, version, parent, input_digest, group_id, workflow, status, task, error_type, program,
               created_at, updated_at, wake_at, line, line_since, revision, posted, seen, letters, mail_bytes, history_count,
               takeovers, blocked, state, loaded_bytes, stored_bytes, tags, label_sets, details
        FROM n RETURNING windlass.move_of(1, i) AS counted
    ), subscribed AS (
        INSERT INTO windlass.subscriptions SELECT serial, unnest(topics), tenant FROM n
    ), joined AS (
        INSERT INTO windlass.queued SELECT queue, queue_position, serial, queue_limit, queue_letter FROM n WHERE queue IS NOT NULL
    )
    SELECT array_agg(counted) INTO moves FROM created;
    PERFORM windlass.account(moves);
    PERFORM windlass.import_belongings(b) FROM unnest(belongings) b;
    PERFORM windlass.delete_events(array_agg(tenant), array_agg(identity)) FROM unnest(events);
    PERFORM windlass.retain(e) FROM unnest(events) e;
    DELETE FROM windlass.tallies t USING unnest(sums) s WHERE t.tenant = s.tenant AND t.name = s.name;
    PERFORM windlass.tally(tenant, name, amount) FROM unnest(sums);
    PERFORM windlass.hold_shared(ARRAY(SELECT digest FROM unnest(supplied)), -1);
END $$;

-- Fills in the columns that format 1 lacked, for the instances up to `last`. Doing it twice does no harm.
CREATE FUNCTION windlass.upgrade(instances windlass.upgraded[], last bigint) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    done bigint;
    moves windlass.move[];
BEGIN
    PERFORM windlass.begin_writing();
    SELECT upgraded_to INTO done FROM windlass.format FOR UPDATE;
    UPDATE windlass.letters SET size = octet_length(body) WHERE serial > done AND serial <= last;
    WITH upgraded AS (
        UPDATE windlass.instance_rows i
        SET tags = u.tags, details = u.details, loaded_bytes = octet_length(i.state) + p.bytes,
            stored_bytes = octet_length(i.state) + p.bytes + h.bytes, letters = l.count, mail_bytes = l.bytes
        FROM unnest(instances) u,
        LATERAL (SELECT coalesce(sum(octet_length(bytes)), 0) AS bytes FROM windlass.parts WHERE serial = u.serial) p,
        LATERAL (SELECT coalesce(sum(octet_length(bytes)), 0) AS bytes FROM windlass.history WHERE serial = u.serial) h,
        LATERAL (SELECT count(*), coalesce(sum(size), 0) AS bytes FROM windlass.letters WHERE serial = u.serial) l
        WHERE i.serial = u.serial AND u.serial > done
        RETURNING i.*)
    -- Their groups are counted already.
    SELECT array_agg((s.sign, serial, tenant, created_at, group_id, workflow, status, task, error_type,
                      CASE WHEN s.sign > 0 THEN stored_bytes + mail_bytes ELSE 0 END,
                      CASE WHEN s.sign > 0 THEN tags END, NULL)::windlass.move)
    INTO moves FROM upgraded, (VALUES (1), (-1)) s (sign);
    PERFORM windlass.account(moves);
    UPDATE windlass.format SET upgraded_to = greatest(done, last);
END $$;
