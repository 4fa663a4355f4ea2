//! Tests of the embedding API.
