//! Tests of the real binary, as users run it.

mod both_stores;
mod c_sdk;
mod cli;
mod cluster;
mod durability;
mod embedding_examples;
mod holding;
mod language;
mod observing;
mod sdks;
mod service;
mod sql;
mod ways;
