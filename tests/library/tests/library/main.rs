//! Tests of the embedding API.

mod bounds;
mod code;
mod compile_cache;
mod deployments;
mod embedding;
mod exits;
mod fuzz;
mod grants;
mod host_functions;
mod languages;
mod leases;
mod other_platforms;
mod reflection;
mod repairing;
mod rerunning;
mod sandbox;
mod service;
mod setup;
mod sign_in;
mod simulation;
mod stores;
mod streams;
mod talking;
mod tenancy;
mod tenants;
mod test_kit;
