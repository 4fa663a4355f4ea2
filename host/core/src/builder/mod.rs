//! Workflows written in Rust.
//!
//! A [`Workflow`] becomes the same document that a YAML file holds, and is checked when it is deployed.
//!
//! ```
//! # use windlass_core::builder::*;
//! use std::time::Duration;
//!
//! let order = Workflow::new("order")
//!     .then(Retry::new(call("payments.charge")).count(10).interval(Duration::from_secs(1)).exponential())
//!     .then(PersistencePoint)
//!     .then(CallWorkflow::new("ship"))
//!     .then(call("notify"));
//! # assert!(windlass_core::load::load("order", &order.to_source()).definition.is_some());
//! ```
//!
//! Wherever several activities can stand, give one, a tuple of mixed ones, or a `Vec`. In data, a string that is
//! wholly `${ }` is a jq expression; in a condition `${ }` is optional.
//!
//! ```
//! # use windlass_core::builder::*;
//! use serde_json::json;
//!
//! let reserve = call("stock.reserve").with(json!({"sku": "${ $item }"})).compensate(call("stock.release"));
//! let restock = Workflow::new("restock")
//!     .then(ForEach::new(".skus", (reserve, Emit::new("com.example.reserved"))).concurrency(8))
//!     .then(IfElse::new("length > 100", Suspend).otherwise(Assign::new(json!({"reserved": "${ length }"}))));
//! # assert!(windlass_core::load::load("restock", &restock.to_source()).definition.is_some());
//! ```

#[macro_use]
mod options;

mod answers;
mod calls;
mod control;
mod data;
mod errors;
mod events;
mod http;
mod openapi;
mod step;
#[cfg(test)]
mod tests;
mod workflow;

pub use answers::{Callback, Reply};
pub use calls::{Assign, Call, CallWorkflow, Delay, InvokeWorkflow, PersistencePoint, Suspend, call};
pub use control::{ForEach, IfElse, Parallel, Pick, Sequence, Switch, While};
pub use data::Length;
pub use errors::{Rethrow, Retry, Throw, TryCatch};
pub use events::{Emit, EventFilter, Events, Listen};
pub use http::Http;
pub use openapi::OpenApi;
pub use step::{Activities, Step};
pub use workflow::Workflow;

pub use crate::definition::Overlap;
