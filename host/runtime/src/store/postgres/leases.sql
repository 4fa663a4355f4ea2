-- Each operation is one statement, so a host that freezes holds no lock. The clock is read after locks are taken.

-- The session of a live host holds a shared lock on its epoch.
CREATE FUNCTION windlass.hold(my_epoch bigint) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_lock_shared(hashtext('windlass epoch'), (my_epoch % 2147483647)::integer)
$$;

-- Returns the new epoch, or null while an earlier start of this id is alive.
CREATE FUNCTION windlass.join_as(host text, term_micros bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    earlier windlass.hosts;
    fresh bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('windlass host'), hashtext(host));
    SELECT * INTO earlier FROM windlass.hosts WHERE id = host FOR UPDATE;
    IF earlier.lease_until > clock_timestamp()
       AND NOT pg_try_advisory_xact_lock(hashtext('windlass epoch'), (earlier.epoch % 2147483647)::integer) THEN
        RETURN NULL;
    END IF;
    DELETE FROM windlass.hosts WHERE id = host OR id IN (
        SELECT id FROM windlass.hosts WHERE lease_until < clock_timestamp() - interval '1 hour' FOR UPDATE SKIP LOCKED);
    fresh := nextval('windlass.epochs');
    PERFORM windlass.hold(fresh);
    INSERT INTO windlass.hosts
    VALUES (host, fresh, clock_timestamp(), clock_timestamp() + term_micros * interval '1 microsecond');
    RETURN fresh;
END $$;

-- Returns the time, or null if the lease is over.
CREATE FUNCTION windlass.renew(my_epoch bigint, term_micros bigint, now_loaded bigint) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz;
BEGIN
    PERFORM FROM windlass.hosts WHERE epoch = my_epoch FOR UPDATE;
    moment := clock_timestamp();
    UPDATE windlass.hosts SET lease_until = moment + term_micros * interval '1 microsecond', loaded = now_loaded
    WHERE epoch = my_epoch AND lease_until > moment;
    RETURN CASE WHEN FOUND THEN moment END;
END $$;

CREATE FUNCTION windlass.leave(my_epoch bigint) RETURNS void LANGUAGE sql AS $$
    UPDATE windlass.instance_rows SET owner = NULL
    WHERE serial IN (SELECT serial FROM windlass.instance_rows WHERE owner = my_epoch FOR UPDATE SKIP LOCKED);
    DELETE FROM windlass.hosts WHERE epoch = my_epoch;
    SELECT pg_notify('windlass', '');
$$;

CREATE FUNCTION windlass.holds(my_epoch bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM windlass.hosts WHERE epoch = my_epoch AND lease_until > clock_timestamp());
END $$;

-- `serials` is null if the lease is over.
CREATE FUNCTION windlass.claim(my_epoch bigint, most integer, programs text[], mail_only boolean,
                               OUT serials bigint[], OUT next_due timestamptz)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    other bigint := 0;
    lease_end timestamptz;
BEGIN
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
        ELSE
            serials := serials || ARRAY(
                SELECT serial FROM windlass.instance_rows
                WHERE owner = other AND (posted > seen OR NOT mail_only AND program <> ALL (programs))
                LIMIT most - cardinality(serials) FOR UPDATE SKIP LOCKED);
        END IF;
    END LOOP;
    serials := serials || ARRAY(
        SELECT serial FROM windlass.instance_rows
        WHERE due_at <= CASE WHEN mail_only THEN '-infinity' ELSE moment END AND (posted > seen OR program <> ALL (programs))
        ORDER BY due_at LIMIT most - cardinality(serials) FOR UPDATE SKIP LOCKED);
    IF cardinality(serials) > 0 THEN
        UPDATE windlass.instance_rows
        SET owner = my_epoch, revision = revision + 1, takeovers = takeovers + (owner IS NOT NULL)::integer
        WHERE serial = ANY (serials);
    END IF;
    IF cardinality(serials) = most THEN
        next_due := moment;
    ELSIF NOT mail_only THEN
        next_due := least(next_due, (
            SELECT due_at FROM windlass.instance_rows
            WHERE due_at > moment AND program <> ALL (programs) ORDER BY due_at LIMIT 1));
    END IF;
END $$;
