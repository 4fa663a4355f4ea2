//! The Rust in the manual, compiled and run as doctests.
#![cfg(doctest)]

#[doc = include_str!("../../../docs/embedding.md")]
mod embedding {}

#[doc = include_str!("../../../docs/plugins.md")]
mod plugins {}

#[doc = include_str!("../../../docs/service.md")]
mod service {}

#[doc = include_str!("../../../docs/testing.md")]
mod testing {}

#[doc = include_str!("../../../docs/workflow-foundation.md")]
mod workflow_foundation {}
