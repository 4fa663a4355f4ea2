//! Workflows in YAML, run by [`world::World`], which plays the host in virtual time.

mod activities;
mod bodies;
mod callbacks;
mod children;
mod code;
mod commands;
mod compensation;
mod damage;
mod events;
mod filing;
mod filters;
mod flow;
mod generated;
mod growth;
mod history;
mod holds;
mod keys;
mod limits;
mod migration;
mod migration_properties;
mod probes;
mod properties;
mod requests;
mod reruns;
mod retry;
mod saves;
mod schedules;
mod store;
mod timeouts;
mod views;
mod whole_data;
mod world;

use self::world::World;
use super::*;
use crate::ErrorKind;

const RESUME: Command = Command::Resume { latest: false };

#[track_caller]
fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

/// Runs a workflow on `{}` until nothing more happens.
#[track_caller]
fn run(body: &str) -> World {
    let mut world = World::of(body);
    world.run();
    world
}

/// Runs a workflow, which must complete, on an input.
#[track_caller]
fn output(input: &str, body: &str) -> String {
    let mut world = World::default().with("main", body);
    world.start("main", json(input));
    world.run().output()
}
