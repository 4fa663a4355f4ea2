-- Hosts, and what they claim.

-- Returns the new epoch, or null while an earlier start of this id may be alive. Behind a pooler, the server's process
-- says nothing of a host, so the id is free only when the lease has ended. It stops waiting for a lock before the host
-- does, or each attempt would leave a session behind.
CREATE FUNCTION windlass.join_store(host text, term_micros bigint, is_direct boolean) RETURNS bigint
LANGUAGE plpgsql SET lock_timeout = '1500ms' AS $$
DECLARE
    earlier windlass.hosts;
    fresh bigint;
    moment timestamptz;
BEGIN
    PERFORM windlass.begin_writing();
    PERFORM pg_advisory_xact_lock(hashtext('windlass host'), hashtext(host));
    SELECT * INTO earlier FROM windlass.hosts WHERE id = host FOR UPDATE;
    moment := clock_timestamp();
    IF earlier.lease_until > moment AND (earlier.backend = 0 OR EXISTS (
        SELECT FROM pg_stat_activity WHERE pid = earlier.backend AND coalesce(backend_start <= earlier.renewed_at, true)))
    THEN
        RETURN NULL;
    END IF;
    DELETE FROM windlass.hosts WHERE id = host OR id IN (
        SELECT id FROM windlass.hosts WHERE lease_until < moment - interval '1 hour' FOR UPDATE SKIP LOCKED);
    fresh := nextval('windlass.epochs');
    INSERT INTO windlass.hosts (id, epoch, started_at, lease_until, backend, renewed_at)
    VALUES (host, fresh, moment, moment + term_micros * interval '1 microsecond',
            CASE WHEN is_direct THEN pg_backend_pid() ELSE 0 END, moment);
    RETURN fresh;
END $$;

-- Returns the time, or null if the lease is over.
CREATE FUNCTION windlass.renew_lease(
    my_epoch bigint, is_direct boolean, term_micros bigint, now_loaded bigint, new_report bytea)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz;
BEGIN
    PERFORM windlass.begin_writing();
    PERFORM FROM windlass.hosts WHERE epoch = my_epoch FOR UPDATE;
    moment := clock_timestamp();
    UPDATE windlass.hosts
    SET lease_until = moment + term_micros * interval '1 microsecond', loaded = now_loaded, report = new_report,
        backend = CASE WHEN is_direct THEN pg_backend_pid() ELSE 0 END, renewed_at = moment
    WHERE epoch = my_epoch AND lease_until > moment;
    RETURN CASE WHEN FOUND THEN moment END;
END $$;

CREATE FUNCTION windlass.leave_store(my_epoch bigint) RETURNS void LANGUAGE sql AS $$
    SELECT windlass.begin_writing();
    UPDATE windlass.instance_rows SET owner = NULL
    WHERE serial IN (SELECT serial FROM windlass.instance_rows WHERE owner = my_epoch FOR UPDATE SKIP LOCKED);
    DELETE FROM windlass.hosts WHERE epoch = my_epoch;
    SELECT pg_notify('windlass', '');
$$;

CREATE FUNCTION windlass.holds(my_epoch bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM windlass.hosts WHERE epoch = my_epoch AND lease_until > clock_timestamp());
END $$;

-- Returns when the instance is due, if it is.
CREATE FUNCTION windlass.release(my_epoch bigint, its_tenant text, its_id text, reason text, retry_at timestamptz)
RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    due timestamptz;
BEGIN
    PERFORM windlass.begin_writing();
    -- It is by its program that hosts pass over what they cannot run.
    UPDATE windlass.instance_rows
    SET owner = NULL, blocked = reason, seen = CASE WHEN retry_at IS NULL THEN seen ELSE posted END,
        wake_at = coalesce(retry_at, CASE WHEN reason IS NOT NULL THEN line_since END, wake_at),
        line = CASE WHEN reason IS NULL THEN line END, line_since = CASE WHEN reason IS NULL THEN line_since END
    WHERE tenant = its_tenant AND id = its_id AND owner = my_epoch
    RETURNING least(due_at, line_since) INTO due;
    IF due <= clock_timestamp() THEN
        PERFORM pg_notify('windlass', '');
        RETURN clock_timestamp();
    END IF;
    RETURN due;
END $$;

-- The programs that have something due by `horizon`. Among many due instances it steps from program to program.
CREATE FUNCTION windlass.due_programs(horizon timestamptz) RETURNS text[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    programs text[];
    found_count integer;
BEGIN
    SELECT coalesce(array_agg(DISTINCT program), '{}'), count(*) INTO programs, found_count
    FROM (SELECT program FROM windlass.instance_rows WHERE due_at <= horizon ORDER BY due_at LIMIT 200) earliest;
    IF found_count < 200 THEN
        RETURN programs;
    END IF;
    RETURN ARRAY(
        WITH RECURSIVE firsts AS (
            SELECT ''::text AS program, 'infinity'::timestamptz AS due_at
            UNION ALL SELECT following.* FROM firsts, LATERAL (
                SELECT program, due_at FROM windlass.instance_rows i
                WHERE i.due_at IS NOT NULL AND i.program > firsts.program ORDER BY i.program, i.due_at LIMIT 1) following)
        SELECT program FROM firsts WHERE due_at <= horizon);
END $$;

CREATE FUNCTION windlass.lines() RETURNS text[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    lines text[] := '{}';
    following text := '';
BEGIN
    LOOP
        SELECT min(line) INTO following FROM windlass.instance_rows WHERE line > following AND owner IS NULL;
        EXIT WHEN following IS NULL;
        lines := lines || following;
    END LOOP;
    RETURN lines;
END $$;

-- `serials` is null if the lease is over.
CREATE FUNCTION windlass.claim_instances(
    my_epoch bigint, most integer, most_bytes bigint, most_mail_bytes bigint, passed_over text[], mail_only boolean,
    OUT serials bigint[], OUT has_more boolean, OUT next_due timestamptz)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    bytes bigint := 0;
    other bigint := 0;
    lease_end timestamptz;
    lines text[];
    lanes text[];
    lane text;
    share integer;
    taken integer;
    candidates refcursor;
    candidate record;
BEGIN
    PERFORM windlass.begin_writing();
    IF NOT windlass.holds(my_epoch) THEN
        RETURN;
    END IF;
    serials := '{}';
    LOOP
        SELECT min(owner) INTO other FROM windlass.instance_rows WHERE owner > other;
        EXIT WHEN other IS NULL;
        CONTINUE WHEN other = my_epoch;
        SELECT lease_until INTO lease_end FROM windlass.hosts WHERE epoch = other;
        IF lease_end > moment THEN
            next_due := least(next_due, lease_end);
            CONTINUE;
        END IF;
        FOR candidate IN
            SELECT serial, loaded_bytes + least(mail_bytes, most_mail_bytes) AS size FROM windlass.instance_rows
            WHERE owner = other AND (posted > seen OR NOT mail_only AND program <> ALL (passed_over))
            LIMIT most - cardinality(serials) FOR UPDATE SKIP LOCKED
        LOOP
            EXIT WHEN bytes >= most_bytes;
            serials := serials || candidate.serial;
            bytes := bytes + candidate.size;
        END LOOP;
    END LOOP;

    lines := CASE WHEN mail_only THEN '{}' ELSE ARRAY(SELECT unnest(windlass.lines()) EXCEPT SELECT unnest(passed_over)) END;
    lanes := windlass.due_programs(CASE WHEN mail_only THEN '-infinity' ELSE moment END) || lines;
    lanes := ARRAY(SELECT name FROM unnest(lanes) name ORDER BY random());
    WHILE cardinality(lanes) > 0 AND cardinality(serials) < most AND bytes < most_bytes LOOP
        share := greatest(1, (most - cardinality(serials)) / cardinality(lanes));
        FOREACH lane IN ARRAY lanes LOOP
            EXIT WHEN cardinality(serials) >= most OR bytes >= most_bytes;
            IF lane = ANY (lines) THEN
                OPEN candidates FOR
                SELECT serial, loaded_bytes + least(mail_bytes, most_mail_bytes) AS size FROM windlass.instance_rows
                WHERE line = lane AND owner IS NULL AND serial <> ALL (serials)
                ORDER BY line, line_since LIMIT share FOR UPDATE SKIP LOCKED;
            ELSE
                OPEN candidates FOR
                SELECT serial, loaded_bytes + least(mail_bytes, most_mail_bytes) AS size FROM windlass.instance_rows
                WHERE (program, due_at) >= (lane, '-infinity') AND program = lane AND serial <> ALL (serials)
                  AND due_at <= CASE WHEN mail_only OR lane = ANY (passed_over) THEN '-infinity' ELSE moment END
                ORDER BY program, due_at LIMIT share FOR UPDATE SKIP LOCKED;
            END IF;
            taken := 0;
            WHILE bytes < most_bytes LOOP
                FETCH candidates INTO candidate;
                EXIT WHEN NOT FOUND;
                serials := serials || candidate.serial;
                bytes := bytes + candidate.size;
                taken := taken + 1;
            END LOOP;
            CLOSE candidates;
            IF taken < share THEN
                lanes := array_remove(lanes, lane);
            END IF;
        END LOOP;
    END LOOP;

    IF cardinality(serials) > 0 THEN
        UPDATE windlass.instance_rows
        SET owner = my_epoch, revision = revision + 1, takeovers = takeovers + (owner IS NOT NULL)::integer
        WHERE serial = ANY (serials);
    END IF;
    has_more := cardinality(serials) >= most OR bytes >= most_bytes;
    IF NOT has_more AND NOT mail_only THEN
        next_due := least(next_due, (SELECT min(due_at) FROM windlass.instance_rows WHERE due_at > moment));
    END IF;
END $$;
