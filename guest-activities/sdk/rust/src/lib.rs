//! Write activities for windlass as ordinary functions with serde types, and [workflows](flow) as `async fn`s.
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
pub mod flow;
mod function;
pub mod host;
pub mod http;
mod json;
pub mod log;
mod progress;
pub mod sql;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod want;

pub use failure::Failure;
pub use flow::Retry;
pub use function::Function;
pub use progress::progress;
pub use want::Want;

#[cfg(target_family = "wasm")]
use bindings::windlass::activity as imports;
#[cfg(not(target_family = "wasm"))]
use testing::imports;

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

/// A world of its own, so that only a component with `workflows!` exports the interface.
#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod workflow_bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package windlass:guest; world workflows { export windlass:activity/workflow@0.1.0; }",
        world: "windlass:guest/workflows",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_workflows",
        default_bindings_module: "windlass_guest::workflow_bindings",
    });
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::exports::windlass::activity::activity as wit;
    pub use crate::flow::workflow::start;
    pub use crate::function::{call, describe, run};
    pub use crate::want::declare;

    /// What `workflows!` finds where there is no `export!`, so that it can say so in words of its own.
    pub mod without_export {
        pub const __WINDLASS_HAS_EXPORT: bool = false;
        pub const __WINDLASS_ACTIVITIES: &[crate::Function] = &[];
        pub const __WINDLASS_ACTIVITY_TYPES: &[fn() -> std::any::TypeId] = &[];
    }
}
