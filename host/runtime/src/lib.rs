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
//! | `postgres` | The PostgreSQL store, and PostgreSQL databases for components |
//! | `service` | The HTTP service and its console |
//! | `telemetry` | OpenTelemetry export of spans |
//! | `testing` | The test kit, and the conformance suite for stores |

#![warn(missing_docs)]

mod activity;
mod api;
pub mod backup;
mod cache;
mod capability;
mod clock;
mod connection_string;
mod deploy;
mod error;
#[cfg(feature = "postgres")]
mod postgres;
mod private_files;
pub mod project;
mod runtime;
mod sandbox;
#[cfg(feature = "service")]
pub mod service;
pub mod store;
#[cfg(feature = "telemetry")]
pub mod telemetry;
#[cfg(feature = "testing")]
pub mod testing;
mod tls;
mod units;

pub use activity::{Breaker, Context, Level, Native, Throttle};
pub use api::*;
pub use capability::dirs::Dir;
pub use capability::secrets::Secret;
pub use capability::sql::Database;
pub use deploy::{Bundle, Component, ComponentSettings};
pub use error::{Error, Result};
pub use runtime::{Counters, GateStatus, Hosting, Tracked};
pub use sandbox::{Function, Interface};
#[cfg(feature = "service")]
pub use service::ServiceHost;
#[cfg(feature = "postgres")]
pub use store::PostgresStore;
pub use store::{MemoryStore, Selector, SledStore};
#[doc(hidden)]
pub use tls::{http_client, plain_http_client};
pub use units::{Rate, Size, Span};
pub use windlass_core::builder::{self, *};
pub use windlass_core::event::CloudEvent;
pub use windlass_core::history::{Entry, Happening};
pub use windlass_core::instance::{ActiveTask, Status};
pub use windlass_core::{Diagnostic, ErrorKind, Invalid, Problem, Text, Time, Value};
