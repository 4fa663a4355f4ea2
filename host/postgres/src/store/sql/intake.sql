-- Starts and events in an application's own transaction.
--
-- `start` and `send` are public API, and roles are granted them: a later version replaces them, and never drops them.
-- They send no notification, which would make the application's commits take turns.

CREATE FUNCTION windlass.submit(its_key uuid, its_tenant text, its_id text, its_workflow text, its_body text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(octet_length(its_tenant), 0) NOT BETWEEN 1 AND 64 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'windlass: `tenant` must have 1 to 64 bytes';
    ELSIF coalesce(octet_length(its_id), 0) NOT BETWEEN 1 AND 255 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'windlass: `id` must have 1 to 255 bytes';
    ELSIF octet_length(its_body) > 16 << 20 THEN
        RAISE program_limit_exceeded
        USING MESSAGE = format('windlass: this JSON is %s bytes; the limit is %s', octet_length(its_body), 16 << 20);
    END IF;
    INSERT INTO windlass.submissions (key, tenant, id, workflow, body, queued_at)
    VALUES (its_key, its_tenant, its_id, its_workflow, its_body, clock_timestamp());
END $$;

-- Returns the instance's id.
CREATE FUNCTION windlass.start(workflow text, id text DEFAULT NULL, input jsonb DEFAULT '{}', tenant text DEFAULT 'default')
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key uuid := gen_random_uuid();
BEGIN
    IF coalesce(octet_length(workflow), 0) NOT BETWEEN 1 AND 1024 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'windlass: `workflow` must have 1 to 1024 bytes';
    END IF;
    id := coalesce(id, key::text);
    PERFORM windlass.submit(key, tenant, id, workflow, coalesce(input::text, 'null'));
    RETURN id;
END $$;

-- Returns the event's id.
CREATE FUNCTION windlass.send(id text, event jsonb, tenant text DEFAULT 'default')
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key uuid := gen_random_uuid();
BEGIN
    IF jsonb_typeof(event -> 'type') IS DISTINCT FROM 'string' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'windlass: `event` must be a JSON object with a `type` that is text';
    END IF;
    event := jsonb_build_object('id', key, 'source', '/windlass/sql') || event;
    PERFORM windlass.submit(key, tenant, id, NULL, event::text);
    RETURN event ->> 'id';
END $$;

REVOKE ALL ON FUNCTION windlass.start, windlass.send FROM PUBLIC;

-- Hosts take turns here, so that all the taken submissions of one instance are with one of them.
CREATE FUNCTION windlass.take_submissions(my_epoch bigint, most integer, most_bytes bigint)
RETURNS SETOF windlass.submissions LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    PERFORM FROM windlass.submissions WHERE refusal IS NULL ORDER BY position LIMIT 1;
    IF NOT FOUND OR NOT windlass.holds(my_epoch) THEN
        RETURN;
    END IF;
    PERFORM windlass.begin_writing(), pg_advisory_xact_lock(hashtext('windlass intake'), 0);
    RETURN QUERY
    WITH oldest AS (
        SELECT key, position, octet_length(body) AS size FROM windlass.submissions
        WHERE refusal IS NULL AND (tenant, id) NOT IN (
            SELECT tenant, id FROM windlass.submissions WHERE taker = ANY (ARRAY(
                SELECT epoch FROM windlass.hosts WHERE epoch <> my_epoch AND lease_until > clock_timestamp())))
        ORDER BY position LIMIT most
    ), taken AS (
        UPDATE windlass.submissions SET taker = my_epoch
        WHERE refusal IS NULL AND key = ANY (ARRAY(
            SELECT key FROM (SELECT key, sum(size) OVER (ORDER BY position) - size AS before FROM oldest) summed
            WHERE before < most_bytes))
        RETURNING *)
    SELECT * FROM taken ORDER BY position;
END $$;

-- If so, it stays pending until the caller's transaction ends.
CREATE FUNCTION windlass.is_pending(its_key uuid) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM FROM windlass.submissions WHERE key = its_key AND refusal IS NULL FOR UPDATE;
    RETURN FOUND;
END $$;

-- With no cause, it is removed.
CREATE FUNCTION windlass.settle_submission(its_key uuid, cause text) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM windlass.begin_writing();
    IF cause IS NULL THEN
        DELETE FROM windlass.submissions WHERE key = its_key AND refusal IS NULL;
    ELSE
        UPDATE windlass.submissions SET refusal = cause, taker = NULL WHERE key = its_key AND refusal IS NULL;
    END IF;
END $$;

CREATE FUNCTION windlass.forget_submissions(its_tenant text) RETURNS void LANGUAGE sql AS $$
    SELECT windlass.begin_writing();
    DELETE FROM windlass.submissions WHERE tenant = its_tenant;
$$;

CREATE FUNCTION windlass.import_submissions(given windlass.submission[]) RETURNS void LANGUAGE sql AS $$
    SELECT windlass.begin_writing();
    INSERT INTO windlass.submissions (key, tenant, id, workflow, body, queued_at, refusal)
    SELECT key, tenant, id, workflow, body, queued_at, refusal FROM unnest(given) WITH ORDINALITY ORDER BY ordinality
    ON CONFLICT DO NOTHING;
$$;
