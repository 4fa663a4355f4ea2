//! Tests of the real binary, as users run it.

mod cluster;
mod sql;
