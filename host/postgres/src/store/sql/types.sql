-- What the functions take and return. `arguments.rs` has the same types, and fields are matched by name.

CREATE TYPE windlass.shared_bytes AS (digest uuid, bytes bytea);
CREATE TYPE windlass.part AS (id bigint, bytes bytea, digest uuid);
CREATE TYPE windlass.body AS (bytes bytea, digest uuid, size bigint);
CREATE TYPE windlass.receipt AS (identity uuid, expires timestamptz, answer bytea);
CREATE TYPE windlass.filing AS (number bigint, topics uuid[]);
CREATE TYPE windlass.subscription AS (topic uuid, since timestamptz);

-- One for each commit of a batch. What belongs to a commit has its `commit_number`, counted from 1.
CREATE TYPE windlass.terms AS (epoch bigint, guard text, guard_version bigint, not_after timestamptz, submission uuid);

CREATE TYPE windlass.change AS (
    commit_number integer, tenant text, id text,
    -- `absent`, `succeeds`, `revision`, `unowned` or `caught up`
    expects text, revision bigint, earlier_created_at timestamptz, earlier_id text,
    parent text, input_digest uuid, owner bigint,
    group_id uuid, workflow text, status text, task text, error_type text, version text, program text,
    wake_at timestamptz, line text, line_since timestamptz, seen bigint, loaded_bytes bigint, stored_bytes bigint,
    tags uuid[], label_sets uuid[], details bytea, state bytea, history bytea, history_count bigint);

-- A list that is empty is null.
CREATE TYPE windlass.edits AS (
    change_number integer, tenant text, id text,
    removed_parts bigint[], added_parts windlass.part[], archived_parts windlass.part[], dropped_parts bigint[],
    dropped_from bigint, dropped_until bigint,
    filed windlass.filing[], consumed bigint[], discarded bigint[], answers windlass.receipt[],
    unsubscribed uuid[], subscribed windlass.subscription[],
    leaves_queue boolean, queue uuid, queue_limit integer, queue_letter bytea);

CREATE TYPE windlass.post AS (
    commit_number integer, tenant text, id text, identity uuid, body windlass.body, revives boolean,
    kept_at_revision bigint, most_letters bigint, most_bytes bigint, expires timestamptz);

CREATE TYPE windlass.broadcast AS (
    commit_number integer, tenant text, identity uuid, body windlass.body, topics uuid[], retained uuid[]);

CREATE TYPE windlass.usage AS (commit_number integer, tenant text, name text, amount bigint);

-- | kind      | number        | the rest                                                        |
-- | refused   | its commit    | `word` is the reason                                            |
-- | delivery  | its post      | `word` is what became of it                                     |
-- | reached   | its broadcast | `amount` is how many; null for a duplicate                      |
-- | mail      | its post, or 0| `tenant`, `id`, the letter's number as `amount`, and `at`       |
-- | due       |               | something that nobody owns is due now                           |
CREATE TYPE windlass.outcome AS (kind text, number integer, word text, tenant text, id text, amount bigint, at timestamptz);

-- An instance as it is counted: with sign 1 as it becomes, and with -1 as it was.
CREATE TYPE windlass.move AS (
    sign integer, serial bigint, tenant text, created_at timestamptz, group_id uuid, workflow text, status text,
    task text, error_type text, bytes bigint, tags uuid[], label_sets uuid[]);

CREATE TYPE windlass.imported AS (
    change windlass.change, created_at timestamptz, updated_at timestamptz, posted bigint, letters bigint,
    mail_bytes bigint, takeovers integer, blocked text, topics uuid[],
    queue uuid, queue_position bigint, queue_limit integer, queue_letter bytea);
CREATE TYPE windlass.letter AS (number bigint, at timestamptz, identity uuid, body windlass.body, topics uuid[]);
CREATE TYPE windlass.belongings AS (
    tenant text, id text, parts windlass.part[], archive windlass.part[], history windlass.part[],
    letters windlass.letter[], receipts windlass.receipt[]);
CREATE TYPE windlass.event AS (tenant text, identity uuid, at timestamptz, topics uuid[], body windlass.body);
CREATE TYPE windlass.named_record AS (name text, version bigint, bytes bytea);
CREATE TYPE windlass.submission AS (
    key uuid, tenant text, id text, workflow text, body text, queued_at timestamptz, refusal text);
CREATE TYPE windlass.upgraded AS (serial bigint, tags uuid[], details bytea);
