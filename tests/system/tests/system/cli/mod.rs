//! The commands that a developer uses.

mod durability;
mod endings;
pub mod examples;
mod exits;
mod files_as_saved;
mod finding_files;
mod leaks;
mod next_times;
mod refusals;
mod scaffolding;
mod tooling;
