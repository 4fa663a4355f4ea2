-- Commits, letters and broadcasts. Rows are locked in the order of their serials, so that hosts seldom deadlock.

-- A letter that was delivered, for the caller to pass on to the instance's owner.
CREATE TYPE windlass.notice AS (tenant text, id text, owner bigint, number bigint, at timestamptz);

-- Puts one letter into each of these inboxes, unless it has had the letter. The rows must be locked.
CREATE FUNCTION windlass.deliver(recipients bigint[], letter_identity uuid, letter bytea, stored_at timestamptz,
                                 my_epoch bigint) RETURNS windlass.notice[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    notices windlass.notice[];
BEGIN
    IF letter_identity IS NOT NULL THEN
        WITH fresh AS (
            INSERT INTO windlass.received SELECT unnest(recipients), letter_identity ON CONFLICT DO NOTHING RETURNING serial)
        SELECT coalesce(array_agg(serial), '{}') INTO recipients FROM fresh;
    END IF;
    WITH raised AS (
        UPDATE windlass.instance_rows SET posted = posted + 1 WHERE serial = ANY (recipients)
        RETURNING serial, tenant, id, owner, posted
    ), stored AS (
        INSERT INTO windlass.letters SELECT serial, posted, stored_at, letter_identity, letter FROM raised
    )
    SELECT coalesce(array_agg((tenant, id, owner, posted, stored_at)::windlass.notice), '{}') INTO notices FROM raised;
    -- The same payload goes out once in a transaction. An empty one says that something is due.
    PERFORM pg_notify('windlass', CASE WHEN owner IS NULL THEN '' ELSE tenant || '/' || id END)
    FROM unnest(notices) WHERE owner IS NULL OR owner IS DISTINCT FROM my_epoch;
    RETURN notices;
END $$;

CREATE FUNCTION windlass.post(to_tenant text, to_id text, letter_identity uuid, letter bytea, revives boolean,
                              my_epoch bigint, OUT delivery text, OUT notices windlass.notice[])
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    recipient bigint;
    its_status text;
BEGIN
    SELECT serial, status INTO recipient, its_status FROM windlass.instance_rows
    WHERE tenant = to_tenant AND id = to_id FOR UPDATE;
    notices := '{}';
    IF recipient IS NULL THEN
        delivery := 'not found';
    ELSIF letter_identity IS NOT NULL
          AND EXISTS (SELECT FROM windlass.received WHERE serial = recipient AND identity = letter_identity) THEN
        delivery := 'duplicate';
    ELSIF its_status IN ('completed', 'cancelled') OR its_status = 'faulted' AND NOT revives THEN
        delivery := 'ended';
    ELSE
        delivery := 'stored';
        notices := windlass.deliver(ARRAY[recipient], letter_identity, letter, clock_timestamp(), my_epoch);
    END IF;
END $$;

-- A broadcast and a new subscriber of one topic must not overlook each other, so they take turns.
CREATE FUNCTION windlass.lock_topics(broadcast_on uuid[], replayed uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM CASE WHEN is_broadcast THEN pg_advisory_xact_lock(hashtext('windlass topic'), bucket)
                 ELSE pg_advisory_xact_lock_shared(hashtext('windlass topic'), bucket) END
    FROM (SELECT uuid_hash(topic) & 31 AS bucket, bool_or(is_broadcast) AS is_broadcast
          FROM (SELECT unnest(broadcast_on), true UNION ALL SELECT unnest(replayed), false) t (topic, is_broadcast)
          GROUP BY 1 ORDER BY 1) buckets;
END $$;

CREATE FUNCTION windlass.is_current(register text, expected bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce((SELECT version FROM windlass.registers WHERE name = register), 0) = expected;
END $$;

CREATE FUNCTION windlass.retain(event_tenant text, event_identity uuid, stored_at timestamptz, kept uuid[], letter bytea)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO windlass.events
    VALUES (event_tenant, event_identity, stored_at, kept, CASE WHEN cardinality(kept) > 0 THEN letter ELSE '' END)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO windlass.retained SELECT DISTINCT unnest(kept), event_tenant, stored_at, event_identity;
    RETURN true;
END $$;

-- Returns null for a duplicate. The topics must be locked.
CREATE FUNCTION windlass.broadcast(event_tenant text, event_identity uuid, letter bytea, topics uuid[], kept uuid[],
                                   my_epoch bigint) RETURNS windlass.notice[]
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    recipients bigint[];
BEGIN
    IF NOT windlass.retain(event_tenant, event_identity, clock_timestamp(), kept, letter) THEN
        RETURN NULL;
    END IF;
    recipients := ARRAY(
        SELECT serial FROM windlass.instance_rows
        WHERE serial = ANY (ARRAY(SELECT serial FROM windlass.subscriptions WHERE topic = ANY (topics) AND tenant = event_tenant))
          AND status NOT IN ('completed', 'cancelled', 'faulted')
        ORDER BY serial FOR UPDATE);
    RETURN windlass.deliver(recipients, event_identity, letter, clock_timestamp(), my_epoch);
END $$;

-- Many commits in one transaction. Each group of arguments is a table in columns, whose first column says which commit
-- (c_ changes, q_ posts, b_ broadcasts), change (p_ parts, l_ letters, s_ subscriptions) or broadcast (r_ routes) a row
-- belongs to, counted from 1.
--
-- It returns a row for each refused commit, with the reason, and one for each letter, with the post that it came from.
CREATE FUNCTION windlass.commit(
    my_epoch bigint,
    c_commit integer[], c_tenant text[], c_id text[], c_revision bigint[], c_version text[], c_parent text[],
    c_input_digest uuid[], c_group_id uuid[], c_workflow text[], c_status text[], c_task text[], c_error_type text[],
    c_program text[], c_wake_at timestamptz[], c_state bytea[], c_history bytea[], c_history_count bigint[],
    c_seen bigint[], c_release boolean[],
    p_change integer[], p_id bigint[], p_bytes bytea[],
    l_change integer[], l_number bigint[], l_forget boolean[],
    s_change integer[], s_topic uuid[], s_join boolean[], s_since timestamptz[],
    q_commit integer[], q_tenant text[], q_id text[], q_identity uuid[], q_body bytea[], q_revives boolean[],
    b_commit integer[], b_tenant text[], b_identity uuid[], b_body bytea[], b_register text[], b_version bigint[],
    r_broadcast integer[], r_topic uuid[], r_retained boolean[])
RETURNS TABLE (refused integer, reason text, post integer, to_tenant text, to_id text, to_owner bigint,
               letter_number bigint, letter_at timestamptz)
LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz;
    found_serials bigint[];
    serials bigint[];
    refusals integer[];
    reasons text[];
    has_due boolean;
    item record;
BEGIN
    IF cardinality(r_topic) > 0 OR cardinality(s_topic) > 0 THEN
        PERFORM windlass.lock_topics(
            ARRAY(SELECT topic FROM unnest(r_topic, r_retained) r (topic, retained) WHERE retained),
            ARRAY(SELECT topic FROM unnest(s_topic, s_since) s (topic, since) WHERE since IS NOT NULL));
    END IF;
    IF cardinality(q_id) > 0 THEN
        PERFORM FROM windlass.instance_rows i
        JOIN unnest(c_tenant || q_tenant, c_id || q_id) k (tenant, id) ON i.tenant = k.tenant AND i.id = k.id
        ORDER BY i.serial FOR UPDATE OF i;
    END IF;

    SELECT array_agg(i.serial ORDER BY c.n),
           coalesce(array_agg(c.commit_number) FILTER (WHERE verdict IS NOT NULL), '{}'),
           coalesce(array_agg(verdict) FILTER (WHERE verdict IS NOT NULL), '{}')
    INTO found_serials, refusals, reasons
    FROM unnest(c_commit, c_tenant, c_id, c_revision) WITH ORDINALITY c (commit_number, tenant, id, revision, n)
    LEFT JOIN LATERAL (
        SELECT serial, owner, revision FROM windlass.instance_rows WHERE tenant = c.tenant AND id = c.id FOR UPDATE) i ON true,
    LATERAL (SELECT CASE WHEN c.revision IS NULL THEN CASE WHEN i.serial IS NOT NULL THEN 'exists' END
                         WHEN i.owner = my_epoch AND i.revision = c.revision THEN NULL
                         ELSE 'fenced' END) v (verdict);
    moment := clock_timestamp();
    IF my_epoch IS NOT NULL AND NOT windlass.holds(my_epoch) THEN
        RETURN QUERY SELECT DISTINCT unnest(c_commit), 'lease lost', 0, '', '', 0::bigint, 0::bigint, moment;
        RETURN;
    END IF;
    FOR n IN 1 .. cardinality(b_commit) LOOP
        IF NOT windlass.is_current(b_register[n], b_version[n]) THEN
            refusals := refusals || b_commit[n];
            reasons := reasons || 'stale routes'::text;
        END IF;
    END LOOP;
    IF cardinality(refusals) > 0 THEN
        RETURN QUERY SELECT unnest(refusals), unnest(reasons), 0, '', '', 0::bigint, 0::bigint, moment;
    END IF;

    WITH c AS (
        SELECT * FROM unnest(found_serials, c_commit, c_tenant, c_id, c_version, c_parent, c_input_digest, c_group_id,
                             c_workflow, c_status, c_task, c_error_type, c_program, c_wake_at, c_state, c_history,
                             c_history_count, c_seen, c_release) WITH ORDINALITY
            c (serial, commit_number, tenant, id, version, parent, input_digest, group_id, workflow, status, task,
               error_type, program, wake_at, state, history, history_count, seen, release, n)
        WHERE commit_number <> ALL (refusals)
    ), fresh AS (
        SELECT c.*, nextval('windlass.instance_rows_serial_seq') AS new_serial FROM c WHERE serial IS NULL
    ), created AS (
        INSERT INTO windlass.instance_rows (serial, tenant, id, version, parent, input_digest, group_id, workflow, status,
            task, error_type, program, created_at, updated_at, wake_at, revision, history_len, owner, state)
        OVERRIDING SYSTEM VALUE
        SELECT new_serial, tenant, id, version, parent, input_digest, group_id, workflow, status, task, error_type,
               program, moment, moment, wake_at, 1, history_count, CASE WHEN NOT release THEN my_epoch END, state
        FROM fresh
    ), updated AS (
        UPDATE windlass.instance_rows i
        SET group_id = c.group_id, workflow = c.workflow, status = c.status, task = c.task, error_type = c.error_type,
            program = c.program, updated_at = moment, wake_at = c.wake_at, revision = i.revision + 1, seen = c.seen,
            history_len = i.history_len + c.history_count, takeovers = 0, blocked = NULL, state = c.state,
            owner = CASE WHEN NOT c.release THEN my_epoch END
        FROM c WHERE i.serial = c.serial
        RETURNING c.n, i.serial, i.history_len - c.history_count AS first, c.history, i.due_at
    ), written AS (
        SELECT * FROM updated
        UNION ALL SELECT n, new_serial, 0, history, CASE WHEN release OR my_epoch IS NULL THEN wake_at END FROM fresh
    ), appended AS (
        INSERT INTO windlass.history SELECT serial, first, history FROM written WHERE history <> ''
    )
    SELECT array_agg(serial ORDER BY n), bool_or(due_at <= moment) INTO serials, has_due
    FROM (SELECT n, serial, due_at FROM written
          UNION ALL SELECT n, NULL, NULL FROM unnest(c_commit) WITH ORDINALITY r (commit_number, n)
          WHERE commit_number = ANY (refusals)) every_change;
    IF has_due THEN
        PERFORM pg_notify('windlass', '');
    END IF;

    IF cardinality(p_id) > 0 THEN
        INSERT INTO windlass.parts SELECT serials[change], id, bytes FROM unnest(p_change, p_id, p_bytes) p (change, id, bytes)
        WHERE bytes IS NOT NULL AND serials[change] IS NOT NULL;
        DELETE FROM windlass.parts old USING unnest(p_change, p_id, p_bytes) p (change, id, bytes)
        WHERE p.bytes IS NULL AND old.serial = serials[p.change] AND old.id = p.id;
    END IF;
    IF cardinality(l_number) > 0 THEN
        WITH removed AS (
            DELETE FROM windlass.letters old USING unnest(l_change, l_number, l_forget) l (change, number, forget)
            WHERE old.serial = serials[l.change] AND old.number = l.number RETURNING old.serial, old.identity, l.forget)
        DELETE FROM windlass.received r USING removed
        WHERE removed.forget AND r.serial = removed.serial AND r.identity = removed.identity;
    END IF;
    IF cardinality(s_topic) > 0 THEN
        DELETE FROM windlass.subscriptions old USING unnest(s_change, s_topic, s_join) s (change, topic, joins)
        WHERE NOT s.joins AND old.serial = serials[s.change] AND old.topic = s.topic;
        INSERT INTO windlass.subscriptions
        SELECT serials[change], topic, c_tenant[change] FROM unnest(s_change, s_topic, s_join) s (change, topic, joins)
        WHERE joins AND serials[change] IS NOT NULL ON CONFLICT DO NOTHING;
        FOR item IN
            SELECT DISTINCT serials[s.change] AS serial, r.tenant, r.identity, r.at
            FROM unnest(s_change, s_topic, s_since) s (change, topic, since)
            JOIN windlass.retained r ON r.topic = s.topic AND r.tenant = c_tenant[s.change] AND r.at >= s.since
            WHERE serials[s.change] IS NOT NULL ORDER BY r.at
        LOOP
            RETURN QUERY SELECT 0, '', 0, d.* FROM windlass.events e,
                unnest(windlass.deliver(ARRAY[item.serial], e.identity, e.body, e.at, my_epoch)) d
            WHERE e.tenant = item.tenant AND e.identity = item.identity;
        END LOOP;
    END IF;
    FOR item IN
        SELECT * FROM unnest(q_commit, q_tenant, q_id, q_identity, q_body, q_revives) WITH ORDINALITY
            q (commit_number, tenant, id, identity, body, revives, n) WHERE commit_number <> ALL (refusals) ORDER BY n
    LOOP
        RETURN QUERY SELECT 0, '', item.n::integer, d.*
        FROM windlass.post(item.tenant, item.id, item.identity, item.body, item.revives, my_epoch) p, unnest(p.notices) d;
    END LOOP;
    FOR n IN 1 .. cardinality(b_commit) LOOP
        CONTINUE WHEN b_commit[n] = ANY (refusals);
        RETURN QUERY SELECT 0, '', 0, d.* FROM unnest(windlass.broadcast(b_tenant[n], b_identity[n], b_body[n],
            ARRAY(SELECT topic FROM unnest(r_broadcast, r_topic) r (b, topic) WHERE b = n),
            ARRAY(SELECT topic FROM unnest(r_broadcast, r_topic, r_retained) r (b, topic, kept) WHERE b = n AND kept),
            my_epoch)) d;
    END LOOP;
END $$;

-- A broadcast from outside. Returns how many it reached: null for a duplicate, and -1 if its routes are out of date.
CREATE FUNCTION windlass.broadcast_alone(event_tenant text, event_identity uuid, letter bytea, topics uuid[], kept uuid[],
                                         register text, expected bigint) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM windlass.lock_topics(kept, '{}');
    IF NOT windlass.is_current(register, expected) THEN
        RETURN -1;
    END IF;
    RETURN cardinality(windlass.broadcast(event_tenant, event_identity, letter, topics, kept, NULL));
END $$;

CREATE FUNCTION windlass.delete_instances(serials bigint[]) RETURNS void LANGUAGE sql SET enable_seqscan = off AS $$
    DELETE FROM windlass.parts WHERE serial = ANY (serials);
    DELETE FROM windlass.history WHERE serial = ANY (serials);
    DELETE FROM windlass.letters WHERE serial = ANY (serials);
    DELETE FROM windlass.received WHERE serial = ANY (serials);
    DELETE FROM windlass.subscriptions WHERE serial = ANY (serials);
    DELETE FROM windlass.instance_rows WHERE serial = ANY (serials);
$$;

-- Returns the positions of those that it deleted, counted from 1.
CREATE FUNCTION windlass.purge(tenants text[], ids text[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    serials bigint[];
    positions bigint[];
BEGIN
    SELECT array_agg(serial), coalesce(array_agg(n ORDER BY n), '{}') INTO serials, positions FROM (
        SELECT i.serial, k.n FROM unnest(tenants, ids) WITH ORDINALITY k (tenant, id, n)
        JOIN windlass.instance_rows i ON i.tenant = k.tenant AND i.id = k.id
        WHERE i.status IN ('completed', 'cancelled', 'faulted') AND i.posted <= i.seen
        ORDER BY i.serial FOR UPDATE OF i) ended;
    PERFORM windlass.delete_instances(serials);
    RETURN positions;
END $$;

-- Forgets some old broadcasts, and folds the counts of all connections into one row for each group.
CREATE FUNCTION windlass.tidy(before timestamptz) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    forgotten bigint;
BEGIN
    IF NOT pg_try_advisory_xact_lock(hashtext('windlass tidy'), 0) THEN
        RETURN false;
    END IF;
    WITH folded AS (
        DELETE FROM windlass.counts WHERE (tenant, group_id, backend) IN (
            SELECT tenant, group_id, backend FROM windlass.counts WHERE backend <> 0 FOR UPDATE SKIP LOCKED)
        RETURNING *)
    INSERT INTO windlass.counts AS c
    SELECT tenant, group_id, 0, min(workflow), min(status), min(task), min(error_type), sum(count)
    FROM folded GROUP BY tenant, group_id
    ON CONFLICT (tenant, group_id, backend) DO UPDATE SET count = c.count + excluded.count;
    DELETE FROM windlass.counts WHERE backend = 0 AND count = 0;
    WITH old AS (
        DELETE FROM windlass.events
        WHERE (tenant, identity) IN (SELECT tenant, identity FROM windlass.events WHERE at < before ORDER BY at LIMIT 1000)
        RETURNING tenant, identity, at, topics
    ), unindexed AS (
        DELETE FROM windlass.retained r USING old
        WHERE r.topic = ANY (old.topics) AND r.tenant = old.tenant AND r.at = old.at AND r.identity = old.identity
    )
    SELECT count(*) INTO forgotten FROM old;
    RETURN forgotten = 1000;
END $$;

-- Waits for a letter that has been stamped and not yet committed, so that no later one has an earlier time.
CREATE FUNCTION windlass.letters_after(of_tenant text, of_id text, after bigint) RETURNS SETOF windlass.letters
LANGUAGE plpgsql AS $$
DECLARE
    recipient bigint;
BEGIN
    SELECT serial INTO recipient FROM windlass.instance_rows WHERE tenant = of_tenant AND id = of_id FOR SHARE;
    RETURN QUERY SELECT * FROM windlass.letters WHERE serial = recipient AND number > after ORDER BY number;
END $$;
