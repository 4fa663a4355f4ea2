//! The table of idioms, run here and by the real jq.

use std::process::Command;

use super::{evaluate, json};
use crate::Value;

struct Idiom {
    source: &'static str,
    /// JSON, or `error`.
    expected: &'static str,
    /// The minor version of the first jq 1.x that agrees. `None` for a documented difference.
    since: Option<u32>,
}

fn idioms() -> Vec<Idiom> {
    let (mut idioms, mut since) = (Vec::new(), None);
    for line in include_str!("idioms.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match (line.strip_prefix("%% "), line.split_once(" ==> ")) {
            (Some(section), _) => since = section.strip_prefix("jq 1.").map(|minor| minor.parse().unwrap()),
            (None, Some((source, expected))) => idioms.push(Idiom { source, expected, since }),
            (None, None) => panic!("no `==>` in {line}"),
        }
    }
    idioms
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

#[test]
fn idioms_give_the_expected_values() {
    let idioms = idioms();
    assert_agreement(idioms.iter().map(|idiom| (idiom, evaluate(idiom.source, &Value::Null).map_err(|error| error.0))));
}

#[test]
fn the_real_jq_gives_the_same_values() {
    let Ok(version) = Command::new("jq").arg("--version").output() else {
        assert!(std::env::var_os("CI").is_none(), "CI must have jq installed");
        return eprintln!("skipped: jq is not installed");
    };
    let version = String::from_utf8(version.stdout).unwrap();
    let minor: u32 = version.split(['.', '-', '\n']).nth(2).unwrap().parse().unwrap();
    let (shared, newer): (Vec<_>, Vec<_>) =
        idioms().into_iter().filter(|idiom| idiom.since.is_some()).partition(|idiom| idiom.since <= Some(minor));
    eprintln!("jq 1.{minor} checks {} idioms; {} need a newer one", shared.len(), newer.len());
    assert!(shared.len() >= 200);

    // One run for many idioms, since jq is slow to start.
    let results = shared.chunks(50).flat_map(|batch| {
        let programs: Vec<_> = batch.iter().map(|idiom| format!("(try [{}] catch tostring)", idiom.source)).collect();
        let output = Command::new("jq").env("TZ", "UTC").arg("-nc").arg(programs.join(",\n")).output().unwrap();
        let lines: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().map(json).collect();
        assert_eq!(lines.len(), batch.len(), "{}", String::from_utf8_lossy(&output.stderr));
        lines.into_iter().map(|line| match line.as_array() {
            Some(results) if results.len() <= 1 => Ok(results.first().cloned().into()),
            _ => Err(line.to_json()),
        })
    });
    assert_agreement(shared.iter().zip(results));
}
