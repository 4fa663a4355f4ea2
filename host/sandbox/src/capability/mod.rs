//! What a component can be granted, one module for each.

pub(crate) mod http;
mod sql;
pub(crate) mod stdio;
