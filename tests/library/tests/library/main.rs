//! Tests of the embedding API.

mod stores;
