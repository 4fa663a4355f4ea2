//! The commands that a developer uses.

mod durability;
mod endings;
mod examples;
mod files_as_saved;
mod refusals;
mod scaffolding;
mod tooling;
