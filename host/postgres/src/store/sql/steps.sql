-- Most saves change an instance's state and history, and nothing that is indexed or counted. For those, this does what
-- `windlass.commit` would, with far less work. It returns the numbers of the commits that it has applied, and leaves the
-- others untouched.
CREATE FUNCTION windlass.commit_steps(my_epoch bigint, changes windlass.change[], usage windlass.usage[])
RETURNS integer[] LANGUAGE plpgsql
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    applied integer[];
BEGIN
    PERFORM windlass.begin_writing();
    WITH updated AS (
        UPDATE windlass.instance_rows i
        SET updated_at = clock_timestamp(), wake_at = c.wake_at, revision = i.revision + 1, seen = c.seen, takeovers = 0,
            blocked = NULL, history_len = i.history_len + c.history_count, state = c.state, loaded_bytes = c.loaded_bytes,
            stored_bytes = c.stored_bytes, details = c.details
        -- In the order in which all lock them.
        FROM (SELECT c.*, r.serial, c.stored_bytes - r.stored_bytes AS growth
              FROM unnest(changes) c,
              LATERAL (SELECT * FROM windlass.instance_rows r WHERE r.tenant = c.tenant AND r.id = c.id OFFSET 0) r
              WHERE r.revision = c.revision AND r.group_id = c.group_id AND r.tags = c.tags
                AND r.label_sets IS NOT DISTINCT FROM c.label_sets AND r.version = c.version AND r.program = c.program
              ORDER BY r.serial OFFSET 0) c
        -- With `=` for the owner, the planner might go through its index.
        WHERE i.serial = ANY (ARRAY[c.serial]) AND i.revision = c.revision AND i.line IS NULL AND i.owner IS NOT DISTINCT FROM my_epoch
        RETURNING c.commit_number, i.serial, i.tenant, i.history_len - c.history_count AS first, c.history, c.growth
    ), appended AS (
        INSERT INTO windlass.history SELECT serial, first, history FROM updated WHERE history <> ''
    ), tallied AS (
        INSERT INTO windlass.tallies AS t
        SELECT tenant, '#bytes', pg_backend_pid(), sum(growth) FROM updated GROUP BY tenant HAVING sum(growth) <> 0
        ON CONFLICT (tenant, name, backend) DO UPDATE SET amount = t.amount + excluded.amount
    )
    SELECT coalesce(array_agg(commit_number), '{}') INTO applied FROM updated;
    IF cardinality(applied) > 0 AND NOT windlass.holds(my_epoch) THEN
        RAISE 'the lease has ended';
    END IF;
    IF cardinality(usage) > 0 THEN
        PERFORM windlass.tally(tenant, name, sum(amount)::bigint) FROM unnest(usage)
        WHERE commit_number = ANY (applied) GROUP BY tenant, name;
    END IF;
    RETURN applied;
END $$;
