//! A durable workflow runtime whose custom activities are sandboxed WebAssembly components.
//!
//! ```
//! use std::time::Duration;
//! use windlass::builder::{PersistencePoint, Retry, Workflow, call};
//! use windlass::{Problem, Runtime, SledStore};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let runtime = Runtime::builder()
//!     .store(SledStore::open(&folder)?)
//!     .activity("double", |_context, n: u64| async move { Ok::<_, Problem>(2 * n) })
//!     .workflow(
//!         Workflow::new("quadruple")
//!             .then(Retry::new(call("double")).count(10).interval(Duration::from_secs(1)).exponential())
//!             .then(PersistencePoint)
//!             .then(call("double")),
//!     )
//!     .start()
//!     .await?;
//! let result: u64 = runtime.start("quadruple", &21).await?.output().await?;
//! assert_eq!(result, 84);
//! runtime.shutdown().await;
//! # Ok(()) }
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `sandbox` | Components. It is on by default; a client that hosts none can do without wasmtime |
//! | `sqlite` | SQLite databases for components |
//! | `postgres` | The PostgreSQL store, and PostgreSQL databases for components |
//! | `service` | The HTTP service and its console |
//! | `telemetry` | OpenTelemetry export of spans |
//! | `testing` | The test kit, and the conformance suite for stores |

#![warn(missing_docs)]

mod code;
mod http_client;
pub mod project;
#[cfg(feature = "telemetry")]
pub mod telemetry;
#[cfg(feature = "testing")]
pub mod testing;

/// Where instances live, and what the author of another store needs.
pub mod store {
    #[cfg(feature = "postgres")]
    pub use windlass_postgres::PostgresStore;
    pub use windlass_sled::SledStore;
    pub use windlass_store::*;
}

#[doc(hidden)]
pub use http_client::{http_client, plain_http_client};
#[cfg(feature = "postgres")]
pub use store::PostgresStore;
pub use store::{Cursor, MemoryStore, Selector, SledStore};
pub use windlass_activity::components::{Function, Interface, Want, WantKind};
pub use windlass_activity::dirs::Dir;
pub use windlass_activity::secrets::Secret;
pub use windlass_activity::units::{Rate, Size, Span};
pub use windlass_activity::{Breaker, Context, HostCall, HostFunction, Level, Native, Throttle};
pub use windlass_core::builder::{self, *};
pub use windlass_core::event::CloudEvent;
pub use windlass_core::history::{Entry, Happening};
pub use windlass_core::instance::{ActiveTask, Objection, Status};
pub use windlass_core::{Diagnostic, ErrorKind, Invalid, Problem, Text, Time, Value};
pub use windlass_deploy::catalog::{Change, ChangeKind, Subject};
#[cfg(feature = "sandbox")]
pub use windlass_deploy::compile_in_child_processes;
pub use windlass_deploy::names::{check_instance_id, check_new_instance_id, check_tenant as check_tenant_name};
pub use windlass_deploy::{
    Bundle, Component, ComponentSettings, Error, PluginUsage, Result, SecretSettings, TenantPolicy, TenantSettings,
    Usage, WorkerSettings,
};
pub use windlass_engine::*;
#[cfg(feature = "service")]
pub use windlass_service::{self as service, ServiceHost};
pub use windlass_sql::Database;
