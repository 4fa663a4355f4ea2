//! The commands that a developer and an operator use.

mod actions;
mod asking;
mod deployments;
mod durability;
mod endings;
pub mod examples;
mod exits;
mod files_as_saved;
mod finding_files;
mod leaks;
mod migrating;
mod mocks_and_code;
mod next_times;
mod refusals;
mod registries;
mod restarts;
mod scaffolding;
mod seeing;
mod starting;
mod tenants;
mod test_files;
mod tokens;
mod tooling;
mod tutorial;
