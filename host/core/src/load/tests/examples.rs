//! The standard's own workflows.

use std::fs;

use super::*;

/// The documented reasons for refusing a valid workflow.
const REFUSALS: [&str; 9] = [
    "`run.container` is not supported",
    "`run.shell` is not supported",
    "`run.script` is not supported",
    "`call: grpc` is not supported",
    "`call: asyncapi` is not supported",
    "`call: mcp` is not supported",
    "is in a remote catalog",
    "`use.extensions` is not supported",
    "`oidc` authentication is not supported",
];

/// How many of `sources` load. The rest must be refused for documented reasons alone.
fn count_accepted(sources: &[String]) -> usize {
    let is_accepted = |source: &&String| {
        let loaded = load("w.yaml", source);
        let documented = |found: &Diagnostic| REFUSALS.iter().any(|reason| found.message.contains(reason));
        assert!(loaded.diagnostics.iter().all(documented), "{}\n{source}", printed(&loaded));
        loaded.definition.is_some()
    };
    sources.iter().filter(is_accepted).count()
}

fn files_in(folder: &str) -> Option<Vec<String>> {
    let entries = fs::read_dir(standard_folder()?.join(folder)).unwrap();
    Some(entries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect())
}

#[test]
fn each_example_loads_or_is_refused_for_a_documented_reason() {
    let Some(examples) = files_in("examples") else { return };
    assert_eq!((examples.len(), count_accepted(&examples)), (68, 45));
}

#[test]
fn the_conformance_kit_loads() {
    let Some(features) = files_in("ctk/features") else { return };
    let blocks = features.iter().flat_map(|feature| feature.split("Given a workflow with definition:").skip(1));
    let workflows: Vec<_> = blocks.map(|block| block.split("\"\"\"").nth(1).unwrap().replacen("yaml", "", 1)).collect();
    assert_eq!((workflows.len(), count_accepted(&workflows)), (21, 21));
}
