-- Commits. Locks are taken in one order, so that hosts seldom deadlock: named records, topics, queues, instances by
-- their serials, submissions, shared bytes.
--
-- Plans are kept, also those made while `instance_rows` was empty. For a join by `=`, such a plan would read a whole index,
-- however large that has become. So rows are looked up with LATERAL, or with `= ANY`.

CREATE FUNCTION windlass.edit(its_serial bigint, e windlass.edits, near bigint[]) RETURNS windlass.outcome[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    added uuid[];
    removed uuid[];
    outcomes windlass.outcome[];
BEGIN
    IF e.removed_parts IS NOT NULL THEN
        WITH gone AS (DELETE FROM windlass.parts WHERE serial = its_serial AND id = ANY (e.removed_parts) RETURNING digest)
        SELECT array_agg(digest) INTO removed FROM gone;
    END IF;
    IF e.added_parts IS NOT NULL THEN
        WITH new AS (INSERT INTO windlass.parts SELECT its_serial, * FROM unnest(e.added_parts) RETURNING digest)
        SELECT array_agg(digest) INTO added FROM new;
    END IF;
    IF e.archived_parts IS NOT NULL THEN
        WITH new AS (INSERT INTO windlass.archive SELECT its_serial, * FROM unnest(e.archived_parts) RETURNING digest)
        SELECT added || array_agg(digest) INTO added FROM new;
    END IF;
    IF e.dropped_parts IS NOT NULL THEN
        WITH gone AS (DELETE FROM windlass.archive WHERE serial = its_serial AND id = ANY (e.dropped_parts) RETURNING digest)
        SELECT removed || array_agg(digest) INTO removed FROM gone;
    END IF;
    IF cardinality(array_remove(added || removed, NULL)) > 0 THEN
        PERFORM windlass.hold_shared(added, 1), windlass.hold_shared(removed, -1);
    END IF;
    IF e.dropped_from < e.dropped_until THEN
        DELETE FROM windlass.history WHERE serial = its_serial AND first >= e.dropped_from AND first < e.dropped_until;
    END IF;

    IF e.filed IS NOT NULL THEN
        WITH unfiled AS (
            DELETE FROM windlass.filings old USING unnest(e.filed) f, windlass.letters l
            WHERE l.serial = its_serial AND l.is_filed AND l.number = f.number
              AND old.serial = its_serial AND old.topic = ANY (l.topics) AND old.number = f.number
              AND old.topic <> ALL (f.topics)
        ), filed AS (
            UPDATE windlass.letters l SET is_filed = true, topics = f.topics FROM unnest(e.filed) f
            WHERE l.serial = its_serial AND l.is_filed IN (false, true) AND l.number = f.number RETURNING l.number, l.topics
        )
        INSERT INTO windlass.filings SELECT its_serial, unnest(topics), number FROM filed ON CONFLICT DO NOTHING;
    END IF;
    IF e.consumed IS NOT NULL OR e.discarded IS NOT NULL THEN
        PERFORM windlass.remove_letters(its_serial, e.consumed, e.discarded);
    END IF;
    IF e.answers IS NOT NULL THEN
        INSERT INTO windlass.received
        SELECT coalesce(i.mailbox, i.serial), a.* FROM windlass.instance_rows i, unnest(e.answers) a WHERE i.serial = its_serial
        ON CONFLICT (serial, identity) DO UPDATE SET expires = NULL, answer = excluded.answer;
    END IF;
    IF e.unsubscribed IS NOT NULL THEN
        DELETE FROM windlass.subscriptions WHERE serial = its_serial AND topic = ANY (e.unsubscribed);
    END IF;
    IF e.subscribed IS NOT NULL THEN
        outcomes := windlass.subscribe(its_serial, e.tenant, e.subscribed, near);
    END IF;

    IF e.leaves_queue OR e.queue IS NOT NULL THEN
        DELETE FROM windlass.queued WHERE serial = its_serial;
    END IF;
    IF e.queue IS NOT NULL THEN
        INSERT INTO windlass.queued
        SELECT e.queue, coalesce(max(position) + 1, 0), its_serial, e.queue_limit, e.queue_letter
        FROM windlass.queued WHERE queue = e.queue;
    END IF;
    RETURN outcomes;
END $$;

-- Returns the queues that are joined or left.
CREATE FUNCTION windlass.lock_for(
    terms windlass.terms[], changes windlass.change[], edits windlass.edits[], posts windlass.post[],
    broadcasts windlass.broadcast[], OUT queues uuid[])
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('windlass record'), guard)
    FROM (SELECT DISTINCT hashtext(guard) AS guard FROM unnest(terms) WHERE guard IS NOT NULL ORDER BY 1) guards;
    IF cardinality(edits) > 0 OR cardinality(broadcasts) > 0 THEN
        PERFORM windlass.lock_topics(
            ARRAY(SELECT unnest(retained) FROM unnest(broadcasts)),
            ARRAY(SELECT s.topic FROM unnest(edits) e, unnest(e.subscribed) s WHERE s.since IS NOT NULL));
        SELECT array_agg(DISTINCT touched) INTO queues
        FROM unnest(edits) e, unnest(ARRAY[e.queue, windlass.queue_of(e.tenant, e.id)]) touched
        WHERE (e.queue IS NOT NULL OR e.leaves_queue) AND touched IS NOT NULL;
        IF queues IS NOT NULL THEN
            PERFORM windlass.lock_queues(queues);
        END IF;
    END IF;
    IF cardinality(posts) > 0 OR cardinality(changes) > 1 THEN
        PERFORM FROM windlass.instance_rows WHERE serial = ANY (ARRAY(
            SELECT r.serial FROM (SELECT tenant, id FROM unnest(changes) UNION ALL SELECT tenant, id FROM unnest(posts)) k,
            LATERAL (SELECT serial FROM windlass.instance_rows WHERE tenant = k.tenant AND id = k.id OFFSET 0) r))
        ORDER BY serial FOR UPDATE;
    END IF;
END $$;

-- Many commits in one transaction.
CREATE FUNCTION windlass.commit(
    near bigint[], terms windlass.terms[], changes windlass.change[], edits windlass.edits[], posts windlass.post[],
    broadcasts windlass.broadcast[], usage windlass.usage[], supplied windlass.shared_bytes[])
RETURNS SETOF windlass.outcome LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moment timestamptz;
    epochs bigint[];
    -- The submission of each commit; null if none has one.
    applied uuid[];
    -- For each change: the row that has its id, as it is counted.
    olds windlass.move[];
    news windlass.move[];
    serials bigint[];
    mailboxes bigint[];
    refusals windlass.outcome[];
    refused integer[];
    has_successors boolean;
    has_due boolean;
    queues uuid[];
    each_queue uuid;
    outcomes windlass.outcome[];
    each_edit windlass.edits;
    each_post windlass.post;
    each_broadcast windlass.broadcast;
    number integer;
BEGIN
    PERFORM windlass.begin_writing();
    SELECT array_agg(epoch), CASE WHEN count(submission) > 0 THEN array_agg(submission) END INTO epochs, applied
    FROM unnest(terms);
    queues := windlass.lock_for(terms, changes, edits, posts, broadcasts);

    SELECT array_agg(i.counted ORDER BY c.ordinality), array_agg(i.mailbox ORDER BY c.ordinality),
           array_agg(('refused', c.commit_number, verdict, NULL, NULL, NULL, NULL)::windlass.outcome ORDER BY c.ordinality DESC)
               FILTER (WHERE verdict IS NOT NULL),
           bool_or(c.expects = 'succeeds')
    INTO olds, mailboxes, refusals, has_successors
    FROM unnest(changes) WITH ORDINALITY c
    LEFT JOIN LATERAL (
        SELECT (-1, r.serial, r.tenant, r.created_at, r.group_id, r.workflow, r.status, r.task, r.error_type,
                r.stored_bytes, r.tags, r.label_sets)::windlass.move AS counted,
               r.serial, coalesce(r.mailbox, r.serial) AS mailbox, r.owner, r.revision, r.created_at, r.posted, r.seen
        FROM windlass.instance_rows r WHERE r.tenant = c.tenant AND r.id = c.id FOR UPDATE) i ON true,
    LATERAL (SELECT CASE
        WHEN c.expects = 'absent' THEN CASE WHEN i.serial IS NOT NULL THEN 'exists' END
        WHEN i.revision = c.revision AND CASE c.expects
            WHEN 'revision' THEN i.owner = epochs[c.commit_number]
            WHEN 'unowned' THEN i.owner IS NULL OR NOT windlass.holds(i.owner)
            WHEN 'caught up' THEN (i.owner IS NULL OR NOT windlass.holds(i.owner)) AND i.posted <= c.seen
            ELSE i.owner IS NULL AND i.posted <= i.seen AND i.created_at = c.earlier_created_at END THEN NULL
        ELSE 'fenced' END) v (verdict);
    moment := clock_timestamp();

    -- The last reason for a commit is the one that counts: its lease, or else its first change that does not fit. Whoever
    -- repeats a commit that has applied must not hear that it is too late.
    WITH kinds AS MATERIALIZED (
        SELECT array_agg(ordinality::integer) AS numbers, CASE
            WHEN epoch IS NOT NULL AND NOT windlass.holds(epoch) THEN 'lease lost'
            WHEN submission IS NOT NULL AND NOT windlass.is_pending(submission) THEN 'fenced'
            WHEN guard IS NOT NULL AND windlass.version_of(guard) <> guard_version THEN 'outdated'
            WHEN not_after < moment THEN 'too late' END AS verdict
        FROM unnest(terms) WITH ORDINALITY GROUP BY epoch, guard, guard_version, not_after, submission)
    SELECT array_agg(refusal) FILTER (WHERE verdict <> 'lease lost') || refusals
           || array_agg(refusal) FILTER (WHERE verdict = 'lease lost')
    INTO refusals
    FROM (SELECT verdict, ('refused', n, verdict, NULL, NULL, NULL, NULL)::windlass.outcome AS refusal
          FROM kinds, unnest(numbers) n WHERE verdict IS NOT NULL) refused_by_terms;
    refused := '{}';
    IF refusals IS NOT NULL THEN
        refused := ARRAY(SELECT r.number FROM unnest(refusals) r);
    END IF;
    IF cardinality(supplied) > 0 THEN
        PERFORM windlass.supply(supplied);
    END IF;
    IF applied IS NOT NULL THEN
        DELETE FROM windlass.submissions WHERE key = ANY (ARRAY(
            SELECT applied[commit_number] FROM unnest(changes) WHERE commit_number <> ALL (refused)));
    END IF;
    IF has_successors THEN
        UPDATE windlass.instance_rows i SET id = c.earlier_id, mailbox = nextval('windlass.instance_rows_serial_seq')
        FROM unnest(changes) WITH ORDINALITY c
        WHERE c.expects = 'succeeds' AND c.commit_number <> ALL (refused) AND i.serial = ANY (ARRAY[(olds[c.ordinality]).serial]);
    END IF;

    IF cardinality(changes) > 0 THEN
        WITH c AS (
            SELECT c.*, c.expects IN ('absent', 'succeeds') AS is_new FROM unnest(changes) WITH ORDINALITY c
            WHERE c.commit_number <> ALL (refused)
        ), fresh AS (
            SELECT c.*, nextval('windlass.instance_rows_serial_seq') AS serial FROM c WHERE is_new
        ), kept AS (
            SELECT c.*, olds[ordinality] AS old FROM c WHERE NOT is_new
        ), created AS (
            INSERT INTO windlass.instance_rows (
                serial, tenant, id, version, parent, input_digest, group_id, workflow, status, task, error_type, program,
                created_at, updated_at, wake_at, line, line_since, revision, seen, history_len, owner, state, loaded_bytes,
                stored_bytes, tags, label_sets, details, mailbox)
            OVERRIDING SYSTEM VALUE
            SELECT serial, tenant, id, version, parent, input_digest, group_id, workflow, status, task, error_type, program,
                   moment, moment, wake_at, line, line_since, 1, seen, history_count, owner, state, loaded_bytes,
                   stored_bytes, tags, label_sets, details, mailboxes[ordinality]
            FROM fresh
        ), updated AS (
            UPDATE windlass.instance_rows i
            SET group_id = c.group_id, workflow = c.workflow, status = c.status, task = c.task, error_type = c.error_type,
                version = c.version, program = c.program, updated_at = moment, wake_at = c.wake_at, line = c.line,
                line_since = c.line_since, revision = i.revision + 1, seen = c.seen, takeovers = 0, blocked = NULL,
                history_len = i.history_len + c.history_count, state = c.state, loaded_bytes = c.loaded_bytes,
                stored_bytes = c.stored_bytes, tags = c.tags, label_sets = c.label_sets, details = c.details, owner = c.owner
            FROM kept c WHERE i.serial = ANY (ARRAY[(c.old).serial])
            RETURNING c.ordinality, i.serial, i.history_len - c.history_count AS first, c.history, c.old,
                      i.owner IS NULL AND least(i.due_at, i.line_since) <= moment AS is_due,
                      (1, i.serial, c.tenant, i.created_at, c.group_id, c.workflow, c.status, c.task, c.error_type,
                       c.stored_bytes, c.tags, c.label_sets)::windlass.move AS new
        ), written AS (
            SELECT * FROM updated
            UNION ALL
            SELECT ordinality, serial, 0, history, NULL, owner IS NULL AND least(wake_at, line_since) <= moment,
                   (1, serial, tenant, moment, group_id, workflow, status, task, error_type, stored_bytes, tags,
                    label_sets)::windlass.move
            FROM fresh
        ), appended AS (
            INSERT INTO windlass.history SELECT serial, first, history FROM written WHERE history <> ''
        )
        SELECT array_agg(serial ORDER BY ordinality), bool_or(is_due),
               array_agg(new) FILTER (WHERE serial IS NOT NULL) || array_agg(old) FILTER (WHERE (old).sign IS NOT NULL)
        INTO serials, has_due, news
        FROM (SELECT ordinality, serial, is_due, new, old FROM written
              UNION ALL SELECT r.ordinality, NULL, NULL, NULL, NULL FROM unnest(changes) WITH ORDINALITY r
              WHERE cardinality(refused) > 0 AND r.commit_number = ANY (refused)) every_change;
        PERFORM windlass.account(news);
        IF has_due THEN
            PERFORM pg_notify('windlass', '');
            outcomes := ARRAY[('due', 0, NULL, NULL, NULL, NULL, NULL)::windlass.outcome];
        END IF;
    END IF;

    FOREACH each_edit IN ARRAY edits LOOP
        CONTINUE WHEN serials[each_edit.change_number] IS NULL;
        outcomes := outcomes || windlass.edit(serials[each_edit.change_number], each_edit, near);
    END LOOP;
    FOREACH each_queue IN ARRAY coalesce(queues, '{}') LOOP
        outcomes := outcomes || windlass.let_in(each_queue, near);
    END LOOP;
    IF cardinality(usage) > 0 THEN
        PERFORM windlass.tally(tenant, name, sum(amount)::bigint) FROM unnest(usage)
        WHERE commit_number <> ALL (refused) GROUP BY tenant, name;
    END IF;
    number := 0;
    FOREACH each_post IN ARRAY posts LOOP
        number := number + 1;
        CONTINUE WHEN each_post.commit_number = ANY (refused);
        outcomes := outcomes || windlass.post_letter(each_post, number, near, applied[each_post.commit_number]);
    END LOOP;
    number := 0;
    FOREACH each_broadcast IN ARRAY broadcasts LOOP
        number := number + 1;
        CONTINUE WHEN each_broadcast.commit_number = ANY (refused);
        outcomes := outcomes || windlass.spread(each_broadcast, number, near);
    END LOOP;
    IF cardinality(supplied) > 0 THEN
        PERFORM windlass.hold_shared(ARRAY(SELECT digest FROM unnest(supplied)), -1);
    END IF;
    RETURN QUERY SELECT * FROM unnest(refusals || outcomes);
END $$;
