//! Write activities for windlass as ordinary functions with serde types.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use windlass_guest::Failure;
//!
//! #[derive(Deserialize)]
//! struct Person {
//!     name: String,
//! }
//!
//! #[derive(Serialize)]
//! struct Greeting {
//!     greeting: String,
//! }
//!
//! fn greet(person: Person) -> Result<Greeting, Failure> {
//!     Ok(Greeting { greeting: format!("Hello, {}!", person.name) })
//! }
//!
//! windlass_guest::export!(greet);
//! # fn main() {}
//! ```
//!
//! Build the crate as a `cdylib` for `wasm32-wasip2`. The component imports only the interfaces that it calls.
//! On any other target the `testing` module plays the host, so `cargo test` works.

#![warn(missing_docs)]

pub mod config;
pub mod context;
mod failure;
mod function;
pub mod http;
mod json;
pub mod log;
pub mod sql;
#[cfg(not(target_family = "wasm"))]
pub mod testing;

pub use failure::Failure;
pub use function::Function;

#[cfg(target_family = "wasm")]
use bindings::windlass::activity as host;
#[cfg(not(target_family = "wasm"))]
use testing::host;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "plugin",
        pub_export_macro: true,
        export_macro_name: "export_plugin",
        default_bindings_module: "windlass_guest::bindings",
        additional_derives: [PartialEq],
    });
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::exports::windlass::activity::activity as wit;
    pub use crate::function::{call, describe, run};
}
