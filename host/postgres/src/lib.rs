//! PostgreSQL: connections as libpq makes them, and the store for many hosts.

mod connection;
mod store;

pub use self::connection::{Connection, Pool, Pooled, Server, Suspect, message};
pub use self::store::PostgresStore;
