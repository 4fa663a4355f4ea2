//! Tests of the embedding API.

mod deployments;
mod embedding;
mod fuzz;
mod grants;
mod languages;
mod leases;
mod reflection;
mod sandbox;
mod service;
mod setup;
mod simulation;
mod stores;
mod tenants;
mod test_kit;
