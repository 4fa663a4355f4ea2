//! The tables of idioms, run here and by the real jq.
//!
//! A line is `EXPRESSION ==> JSON`, or `EXPRESSION ==> error`. The input is null.

use std::process::Command;

use super::{evaluate, json};
use crate::Value;

const AS_IN_JQ: [&str; 4] = [
    include_str!("tables/idioms.txt"),
    include_str!("tables/language.txt"),
    include_str!("tables/functions.txt"),
    include_str!("tables/patterns.txt"),
];
const UNLIKE_JQ: &str = include_str!("tables/extras.txt");

struct Idiom {
    source: &'static str,
    expected: &'static str,
}

fn idioms(tables: &[&'static str]) -> Vec<Idiom> {
    let lines = tables.iter().flat_map(|table| table.lines());
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let pairs = lines.map(|line| line.split_once(" ==> ").unwrap_or_else(|| panic!("no `==>` in {line}")));
    pairs.map(|(source, expected)| Idiom { source, expected }).collect()
}

/// Compares as text, so that the order of keys and the form of numbers count.
fn assert_agreement<'a>(results: impl Iterator<Item = (&'a Idiom, Result<Value, String>)>) {
    let wrong: Vec<_> = results
        .filter(|(idiom, result)| match (idiom.expected, result) {
            ("error", result) => result.is_ok(),
            (expected, result) => !result.as_ref().is_ok_and(|value| value.to_json() == json(expected).to_json()),
        })
        .map(|(idiom, result)| format!("{}\n  expected {}\n  found    {result:?}", idiom.source, idiom.expected))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn assert_expected_values(tables: &[&'static str]) {
    let idioms = idioms(tables);
    assert_agreement(idioms.iter().map(|idiom| (idiom, evaluate(idiom.source, &Value::Null).map_err(|error| error.0))));
}

#[test]
fn idioms_give_the_expected_values() {
    assert_expected_values(&AS_IN_JQ);
}

#[test]
fn the_documented_differences_hold() {
    assert_expected_values(&[UNLIKE_JQ]);
}

/// Earlier releases of 1.8 have faults that the tables would meet.
fn has_reference_jq() -> bool {
    let Ok(output) = Command::new("jq").arg("--version").output() else { return false };
    let patch = String::from_utf8_lossy(&output.stdout).trim().strip_prefix("jq-1.8.").map(str::parse::<u32>);
    matches!(patch, Some(Ok(2..)))
}

#[test]
fn the_real_jq_gives_the_same_values() {
    if !has_reference_jq() {
        assert!(std::env::var_os("CI").is_none(), "CI must have jq 1.8 on the PATH, from 1.8.2 on");
        return eprintln!("skipped: the `jq` on the PATH is not jq 1.8, from 1.8.2 on");
    }
    let shared = idioms(&AS_IN_JQ);
    assert!(shared.len() >= 500);

    // One run for many idioms, since jq is slow to start.
    let results = shared.chunks(50).flat_map(|batch| {
        let programs: Vec<_> = batch.iter().map(|idiom| format!("(try [{}] catch tostring)", idiom.source)).collect();
        let output = Command::new("jq").env("TZ", "UTC").arg("-nc").arg(programs.join(",\n")).output().unwrap();
        let lines: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().map(json).collect();
        assert_eq!(lines.len(), batch.len(), "{}", String::from_utf8_lossy(&output.stderr));
        lines.into_iter().map(|line| match line.as_array() {
            Some(results) if results.len() <= 1 => {
                // jq keeps the spelling of a literal, so `1e3` comes back as a float.
                evaluate(".[0]", &line).map_err(|error| error.0)
            }
            _ => Err(line.to_json()),
        })
    });
    assert_agreement(shared.iter().zip(results));
}
