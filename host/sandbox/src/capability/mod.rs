//! What a component can be granted, one module for each.

pub(crate) mod application;
pub(crate) mod http;
pub(crate) mod key_value;
pub(crate) mod platform;
pub(crate) mod random;
mod sql;
pub(crate) mod stdio;
