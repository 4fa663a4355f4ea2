//! Tests of the real binary, as users run it.

mod cli;
mod cluster;
mod durability;
mod embedding_examples;
mod holding;
mod language;
mod observing;
mod service;
mod sql;
