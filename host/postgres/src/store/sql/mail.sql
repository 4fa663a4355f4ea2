-- Letters, broadcasts and queues. `near` are the epochs of the caller's own hosts, which it tells by itself.

-- Puts one letter into each of these inboxes, unless it has had the letter, and says how many that was. The rows must
-- be locked.
CREATE FUNCTION windlass.deliver(
    recipients bigint[], letter_identity uuid, letter windlass.body, stored_at timestamptz, expires_at timestamptz,
    post_number integer, near bigint[], OUT reached bigint, OUT outcomes windlass.outcome[])
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    their_tenant text;
    is_due boolean;
    far text[];
BEGIN
    IF letter_identity IS NOT NULL THEN
        WITH inboxes AS (
            SELECT serial, coalesce(mailbox, serial) AS mailbox FROM windlass.instance_rows WHERE serial = ANY (recipients)
        ), fresh AS (
            INSERT INTO windlass.received AS r SELECT mailbox, letter_identity, expires_at FROM inboxes
            ON CONFLICT (serial, identity) DO UPDATE SET expires = excluded.expires
            WHERE r.expires < clock_timestamp()
            RETURNING serial
        )
        -- A full join is never planned as a loop within a loop.
        SELECT array_agg(inboxes.serial) FILTER (WHERE fresh.serial IS NOT NULL) INTO recipients
        FROM inboxes FULL JOIN fresh ON fresh.serial = inboxes.mailbox;
    END IF;
    WITH raised AS (
        UPDATE windlass.instance_rows SET posted = posted + 1, letters = letters + 1, mail_bytes = mail_bytes + letter.size
        WHERE serial = ANY (recipients) RETURNING serial, tenant, id, owner, posted
    ), stored AS (
        INSERT INTO windlass.letters (serial, number, at, identity, body, digest, size)
        SELECT serial, posted, stored_at, letter_identity, letter.bytes, letter.digest, letter.size FROM raised
    )
    SELECT count(*), min(tenant), bool_or(owner IS NULL), array_agg(tenant || '/' || id) FILTER (WHERE owner <> ALL (near)),
           array_agg(('mail', post_number, NULL, tenant, id, posted, stored_at)::windlass.outcome) FILTER (WHERE owner = ANY (near))
    INTO reached, their_tenant, is_due, far, outcomes FROM raised;
    IF reached = 0 THEN
        RETURN;
    END IF;
    PERFORM windlass.tally(their_tenant, '#bytes', reached * letter.size), windlass.hold_shared(ARRAY[letter.digest], reached);
    IF far IS NOT NULL THEN
        PERFORM pg_notify('windlass', name) FROM unnest(far) name WHERE name IS NOT NULL;
    END IF;
    IF is_due THEN
        -- The same payload goes out once in a transaction. An empty one says that something is due.
        PERFORM pg_notify('windlass', '');
        outcomes := outcomes || ('due', 0, NULL, NULL, NULL, NULL, NULL)::windlass.outcome;
    END IF;
END $$;

CREATE FUNCTION windlass.post_letter(letter windlass.post, post_number integer, near bigint[], submission uuid)
RETURNS windlass.outcome[] LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    recipient record;
    moment timestamptz;
    delivery text := 'stored';
    outcomes windlass.outcome[];
BEGIN
    LOOP
        SELECT serial, coalesce(mailbox, serial) AS mailbox, status, revision, letters, mail_bytes INTO recipient
        FROM windlass.instance_rows WHERE tenant = letter.tenant AND id = letter.id FOR UPDATE;
        -- As in `at_rest`.
        EXIT WHEN FOUND OR NOT EXISTS (SELECT FROM windlass.instance_rows WHERE tenant = letter.tenant AND id = letter.id);
    END LOOP;
    moment := clock_timestamp();
    IF recipient.serial IS NULL THEN
        delivery := 'not found';
    ELSIF letter.identity IS NOT NULL AND EXISTS (
        SELECT FROM windlass.received
        WHERE serial = recipient.mailbox AND identity = letter.identity AND coalesce(expires >= moment, true))
    THEN
        delivery := 'duplicate';
    ELSIF recipient.status IN ('completed', 'cancelled')
        OR recipient.status = 'faulted' AND NOT letter.revives AND letter.kept_at_revision IS DISTINCT FROM recipient.revision
    THEN
        delivery := 'ended';
    ELSIF recipient.letters >= letter.most_letters OR recipient.mail_bytes >= letter.most_bytes THEN
        delivery := 'full';
    ELSE
        outcomes := (windlass.deliver(
            ARRAY[recipient.serial], letter.identity, letter.body, moment, letter.expires, post_number, near)).outcomes;
        IF submission IS NOT NULL THEN
            DELETE FROM windlass.submissions WHERE key = submission;
        END IF;
    END IF;
    RETURN outcomes || ('delivery', post_number, delivery, NULL, NULL, NULL, NULL)::windlass.outcome;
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

-- Returns false for a duplicate.
CREATE FUNCTION windlass.retain(kept windlass.event) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality(kept.topics) = 0 THEN
        kept.body := ('', NULL, 0)::windlass.body;
    END IF;
    INSERT INTO windlass.events VALUES (kept.tenant, kept.identity, kept.at, kept.topics, (kept.body).bytes, (kept.body).digest)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO windlass.retained SELECT DISTINCT unnest(kept.topics), kept.tenant, kept.at, kept.identity;
    PERFORM windlass.hold_shared(ARRAY[(kept.body).digest], 1);
    RETURN true;
END $$;

-- Its topics must be locked.
CREATE FUNCTION windlass.spread(sent windlass.broadcast, its_number integer, near bigint[]) RETURNS windlass.outcome[]
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    recipients bigint[];
    delivered record;
BEGIN
    IF NOT windlass.retain((sent.tenant, sent.identity, clock_timestamp(), sent.retained, sent.body)::windlass.event) THEN
        RETURN ARRAY[('reached', its_number, NULL, NULL, NULL, NULL, NULL)::windlass.outcome];
    END IF;
    recipients := ARRAY(
        SELECT serial FROM windlass.instance_rows
        WHERE serial = ANY (ARRAY(SELECT serial FROM windlass.subscriptions WHERE topic = ANY (sent.topics) AND tenant = sent.tenant))
          AND status NOT IN ('completed', 'cancelled', 'faulted')
        ORDER BY serial FOR UPDATE);
    SELECT * INTO delivered FROM windlass.deliver(recipients, sent.identity, sent.body, clock_timestamp(), NULL, 0, near);
    RETURN delivered.outcomes || ('reached', its_number, NULL, NULL, NULL, delivered.reached, NULL)::windlass.outcome;
END $$;

-- Its retained topics must be locked.
CREATE FUNCTION windlass.subscribe(its_serial bigint, its_tenant text, wanted windlass.subscription[], near bigint[])
RETURNS windlass.outcome[] LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    earlier record;
    outcomes windlass.outcome[];
BEGIN
    INSERT INTO windlass.subscriptions SELECT its_serial, topic, its_tenant FROM unnest(wanted) ON CONFLICT DO NOTHING;
    FOR earlier IN
        SELECT e.identity, e.at, (e.body, e.digest, octet_length(windlass.bytes_of(e.body, e.digest)))::windlass.body AS letter
        FROM windlass.events e
        WHERE e.tenant = its_tenant AND e.identity = ANY (ARRAY(
            SELECT r.identity FROM unnest(wanted) s
            JOIN windlass.retained r ON r.topic = s.topic AND r.tenant = its_tenant AND r.at >= s.since))
        ORDER BY e.at FOR KEY SHARE OF e
    LOOP
        outcomes := outcomes
            || (windlass.deliver(ARRAY[its_serial], earlier.identity, earlier.letter, earlier.at, NULL, 0, near)).outcomes;
    END LOOP;
    RETURN outcomes;
END $$;

CREATE FUNCTION windlass.remove_letters(its_serial bigint, consumed bigint[], discarded bigint[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    gone record;
    its_row record;
BEGIN
    WITH removed AS (
        DELETE FROM windlass.letters l USING (
            SELECT number, bool_and(forgets) AS forgets
            FROM (SELECT unnest(consumed), false UNION ALL SELECT unnest(discarded), true) given (number, forgets) GROUP BY 1) n
        WHERE l.serial = its_serial AND l.is_filed IN (false, true) AND l.number = n.number
        RETURNING l.number, l.identity, l.digest, l.size, l.topics, n.forgets
    ), unfiled AS (
        DELETE FROM windlass.filings f USING removed
        WHERE f.serial = its_serial AND f.topic = ANY (removed.topics) AND f.number = removed.number
    )
    SELECT count(*), coalesce(sum(size), 0)::bigint AS bytes, array_agg(digest) AS digests,
           array_agg(identity) FILTER (WHERE forgets AND identity IS NOT NULL) AS forgotten
    INTO gone FROM removed;
    UPDATE windlass.instance_rows SET letters = letters - gone.count, mail_bytes = mail_bytes - gone.bytes
    WHERE serial = its_serial RETURNING tenant, coalesce(mailbox, serial) AS mailbox INTO its_row;
    PERFORM windlass.tally(its_row.tenant, '#bytes', -gone.bytes), windlass.hold_shared(gone.digests, -1);
    IF gone.forgotten IS NOT NULL THEN
        DELETE FROM windlass.received WHERE serial = its_row.mailbox AND identity = ANY (gone.forgotten);
    END IF;
END $$;

CREATE FUNCTION windlass.queue_of(its_tenant text, its_id text) RETURNS uuid
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT queue FROM windlass.queued
            WHERE serial = (SELECT serial FROM windlass.instance_rows WHERE tenant = its_tenant AND id = its_id));
END $$;

-- Nulls are passed over.
CREATE FUNCTION windlass.lock_queues(queues uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('windlass queue'), bucket)
    FROM (SELECT DISTINCT uuid_hash(queue) & 63 AS bucket FROM unnest(queues) queue WHERE queue IS NOT NULL ORDER BY 1) buckets;
END $$;

-- Lets in those at the head of a queue that now have room. The queue must be locked.
CREATE FUNCTION windlass.let_in(its_queue uuid, near bigint[]) RETURNS windlass.outcome[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    member windlass.queued;
    inside integer := 0;
    outcomes windlass.outcome[];
BEGIN
    FOR member IN SELECT * FROM windlass.queued WHERE queue = its_queue ORDER BY position LOOP
        IF member.letter IS NOT NULL THEN
            EXIT WHEN inside >= member.most;
            UPDATE windlass.queued SET letter = NULL WHERE serial = member.serial;
            PERFORM FROM windlass.instance_rows WHERE serial = member.serial FOR UPDATE;
            outcomes := outcomes || (windlass.deliver(ARRAY[member.serial], NULL,
                (member.letter, NULL, octet_length(member.letter))::windlass.body, clock_timestamp(), NULL, 0, near)).outcomes;
        END IF;
        inside := inside + 1;
    END LOOP;
    RETURN outcomes;
END $$;

-- A letter with no body says that the page's limits cut it short. `tray` is `inbox`, `filed` or `topics`.
CREATE FUNCTION windlass.letter_page(its_serial bigint, tray text, under uuid[], after bigint, most integer, page_bytes bigint)
RETURNS TABLE (number bigint, at timestamptz, identity uuid, digest uuid, body bytea)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    numbers bigint[];
BEGIN
    IF tray = 'topics' THEN
        numbers := ARRAY(
            SELECT DISTINCT f.number FROM unnest(under) t (topic), LATERAL (
                SELECT f.number FROM windlass.filings f WHERE f.serial = its_serial AND f.topic = t.topic AND f.number > after
                ORDER BY f.number LIMIT most + 1) f
            ORDER BY 1 LIMIT most + 1);
    ELSE
        numbers := ARRAY(
            SELECT l.number FROM windlass.letters l
            WHERE l.serial = its_serial AND l.is_filed = (tray = 'filed') AND l.number > after ORDER BY l.number LIMIT most + 1);
    END IF;
    RETURN QUERY
    SELECT l.number, l.at, l.identity, l.digest,
           CASE WHEN count(*) OVER so_far <= most AND sum(l.size) OVER so_far - l.size < page_bytes
                THEN windlass.bytes_of(l.body, l.digest) END
    FROM windlass.letters l WHERE l.serial = its_serial AND l.is_filed = (tray <> 'inbox') AND l.number = ANY (numbers)
    WINDOW so_far AS (ORDER BY l.number) ORDER BY l.number;
END $$;

-- Waits for a commit to the instance that has read the clock and not yet ended, so that no later one has an earlier time.
CREATE FUNCTION windlass.at_rest(its_tenant text, its_id text, OUT serial bigint, OUT mailbox bigint)
LANGUAGE plpgsql AS $$
BEGIN
    LOOP
        SELECT i.serial, coalesce(i.mailbox, i.serial) INTO serial, mailbox
        FROM windlass.instance_rows i WHERE i.tenant = its_tenant AND i.id = its_id FOR SHARE;
        -- That commit may have given the id to a new run, which only the next statement sees.
        EXIT WHEN FOUND OR NOT EXISTS (SELECT FROM windlass.instance_rows i WHERE i.tenant = its_tenant AND i.id = its_id);
    END LOOP;
END $$;

CREATE FUNCTION windlass.receipt_of(its_tenant text, its_id text, letter_identity uuid,
                                    OUT moment timestamptz, OUT is_known boolean, OUT expires timestamptz, OUT answer bytea)
LANGUAGE plpgsql AS $$
DECLARE
    its_mailbox bigint := (windlass.at_rest(its_tenant, its_id)).mailbox;
BEGIN
    moment := clock_timestamp();
    SELECT r.expires, r.answer INTO expires, answer
    FROM windlass.received r WHERE r.serial = its_mailbox AND r.identity = letter_identity;
    is_known := FOUND;
END $$;
