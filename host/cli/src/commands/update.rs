//! `update`: moves the pins of components in registries.

use std::process::ExitCode;

use crate::failure::Outcome;
use crate::place::Place;
use crate::render::{note, safe, say, say_json};

pub fn update(place: &Place, names: &[String]) -> Outcome {
    let pins = place.project.update_pins(names)?;
    if place.global.json {
        say_json(&pins)?;
        return Ok(ExitCode::SUCCESS);
    }
    if pins.is_empty() {
        note("no activity has a `component` that starts with `oci://`");
    }
    for pin in &pins {
        let change = match &pin.former {
            None => "is pinned to".into(),
            Some(former) if *former == pin.digest => "stays at".into(),
            Some(former) => format!("moves from {former} to"),
        };
        say(format!("{} {change} {}", safe(&pin.activity), pin.digest))?;
    }
    Ok(ExitCode::SUCCESS)
}
