//! The host: it joins the store, claims instances, and takes each from stimulus to transition to commit to dispatch.
//!
//! Applications use this through the `windlass` crate.

#![warn(missing_docs)]

mod api;
pub mod backup;
mod budget;
mod dispatch;
mod driver;
mod engine;
mod gate;
mod heavy;
#[doc(hidden)]
pub mod records;
mod saving;
mod session;
mod tenants;
mod tracking;
mod troubles;
mod unread;
mod upkeep;
mod vault;
mod waiters;
mod workers;

use windlass_deploy::{Error, Result};

pub use self::api::*;
pub use self::engine::Hosting;
pub use self::gate::GateStatus;
#[doc(hidden)]
pub use self::tenants::DEFAULT_TENANT;
#[doc(hidden)]
pub use self::tracking::link_spans_with;
pub use self::tracking::{Counters, Tracked};
pub use self::troubles::{Trouble, TroubleKind};
pub use self::workers::WorkerStatus;
#[doc(hidden)]
pub use self::workers::{CallReport, Ending, Orders, WorkerLink, WorkerOffer};
