//! What a component can be granted, one module for each.

pub(crate) mod dirs;
pub(crate) mod egress;
pub(crate) mod http;
pub(crate) mod origins;
pub(crate) mod scrubber;
pub(crate) mod secrets;
pub(crate) mod sql;
pub(crate) mod stdio;
