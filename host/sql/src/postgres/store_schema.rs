//! Keeping components out of a store that shares their database.

use tokio_postgres::Client;

/// Takes the store's schema off the search path for one transaction. The default path begins with the role's name,
/// so for a role named `windlass` the store's tables would hide the application's.
pub(super) const LEAVE_OFF_PATH: &str = "
    SELECT set_config('search_path', array_to_string(ARRAY(
        SELECT quote_ident(name) FROM unnest(current_schemas(false)) name WHERE name <> 'windlass'), ','), true)
    WHERE CASE WHEN 'windlass' = ANY (current_schemas(false)) THEN to_regclass('windlass.format') IS NOT NULL END";

/// Whether the role, or any that it can become, can use the schema of a store.
pub(super) async fn is_open_to(client: &Client) -> Result<bool, tokio_postgres::Error> {
    let question = "SELECT EXISTS (
        SELECT FROM pg_catalog.pg_namespace store
        JOIN pg_catalog.pg_class marker ON marker.relnamespace = store.oid AND marker.relname = 'format'
        JOIN pg_catalog.pg_roles held ON pg_has_role(session_user, held.oid, 'MEMBER')
        WHERE store.nspname = 'windlass'
          AND (held.oid = store.nspowner OR has_schema_privilege(held.oid, store.oid, 'USAGE')))";
    client.query_typed_one(question, &[]).await?.try_get(0)
}
