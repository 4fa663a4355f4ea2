//! Leaving a session as it was found. Through a pooler, the next transaction may get another.
//!
//! The driver looks up an application's own types with statements that it prepares once for each connection. They must
//! not stay behind in a shared session, where another process may draw the same names. So they move with the connection.

use tokio_postgres::SimpleQueryMessage;
use windlass_postgres::Connection;

/// What a function called by the guest can leave behind, and a rollback does not undo.
const RESET: &str =
    "SET SESSION AUTHORIZATION DEFAULT; RESET ALL; CLOSE ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES;
    SELECT pg_advisory_unlock_all()";
const BY_THE_GUEST: &str = "from_sql";
/// A pooler that keeps track of prepared statements gives them other names, and moves them by itself.
const BY_THE_DRIVER: &str = "name ~ '^s[0-9]+$'";

fn deallocation(condition: &str) -> String {
    format!(
        "DO $$ DECLARE prepared text; BEGIN
            FOR prepared IN SELECT name FROM pg_catalog.pg_prepared_statements WHERE {condition} LOOP
                EXECUTE format('DEALLOCATE %I', prepared);
            END LOOP;
        END $$"
    )
}

/// What to run once a transaction has begun.
pub(super) async fn arrival(connection: &Connection) -> Result<String, tokio_postgres::Error> {
    if connection.is_direct().await? {
        return Ok(String::new());
    }
    Ok(format!("{}; {}", deallocation(BY_THE_DRIVER), connection.restoration.lock()))
}

/// Ends the transaction as `ending` says. All goes in one request, so that it all reaches the same session.
pub(super) async fn leave(connection: &Connection, ending: &str) -> Result<(), tokio_postgres::Error> {
    if connection.is_direct().await? {
        return connection.batch_execute(&format!("{ending}; {RESET}; {}", deallocation(BY_THE_GUEST))).await;
    }
    let leaving = format!(
        "{ending}; {RESET}; SET client_encoding = 'UTF8';
         SELECT format(E'PREPARE %I AS %s\\n;', name, statement) AS restoration FROM pg_catalog.pg_prepared_statements
         WHERE {BY_THE_DRIVER} AND NOT from_sql AND parameter_types = '{{oid}}' AND statement LIKE '%FROM pg_catalog.%';
         {}",
        deallocation(&format!("{BY_THE_GUEST} OR {BY_THE_DRIVER}"))
    );
    for message in connection.simple_query(&leaving).await? {
        if let SimpleQueryMessage::Row(row) = message
            && let Ok(Some(statement)) = row.try_get("restoration")
        {
            connection.restoration.lock().push_str(statement);
        }
    }
    Ok(())
}
