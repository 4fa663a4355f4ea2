//! Workflow definitions, expressions and the interpreter of windlass.
//!
//! Nothing here does I/O or reads a clock: time comes in, decisions go out.

pub mod builder;
pub mod code;
pub mod definition;
pub mod diagnostic;
pub mod duration;
pub mod event;
pub mod expression;
pub mod graph;
pub mod history;
pub mod instance;
pub mod limits;
pub mod link;
pub mod load;
pub mod mock;
pub mod openapi;
pub mod problem;
pub mod saved;

pub use diagnostic::Diagnostic;
pub use problem::{ErrorKind, Problem};
pub use windlass_value::{self as value, Invalid, Text, Value};

/// A moment on the store's clock.
pub type Time = chrono::DateTime<chrono::Utc>;
