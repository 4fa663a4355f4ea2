//! The workflows in the manual.

use super::*;

/// The YAML examples of the language pages. One that leaves out `document` gets [`HEADER`].
pub(super) fn workflows() -> Vec<String> {
    let pages = ["conversations.md", "language.md", "workflow-foundation.md"]
        .map(|page| std::fs::read_to_string(format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap());
    let blocks = pages.iter().flat_map(|page| page.split("```yaml").skip(1));
    let sources = blocks.map(|block| block.split("```").next().unwrap());
    sources.map(|source| if is_workflow(source) { source.into() } else { format!("{HEADER}{source}") }).collect()
}

#[test]
fn every_example_loads() {
    let workflows = workflows();
    assert!(workflows.len() > 10);
    for source in workflows {
        accepted(&source);
    }
}
