//! Generated workflows, moved at every save.

use proptest::prelude::*;

use super::generated::{Scenario, config, scenarios};
use super::properties::assert_all_end;
use super::*;

/// An edit whose effect on an instance is known wherever that stands.
#[derive(Clone, Copy, Debug)]
enum Edit {
    None,
    /// Tasks that change nothing stand before and after each task of every list, so all paths and numbers change.
    Pad,
    /// Every task is renamed, and the top-level ones are mapped with all that is in them.
    Rename,
    /// The whole workflow is put into a `do`.
    Wrap,
}

fn edited(value: &Value, edit: Edit, key: &str) -> Value {
    match value {
        Value::Object(members) => {
            let renamed = |name: &str| match (edit, name.strip_prefix('t').map(str::parse::<u32>)) {
                (Edit::Rename, Some(Ok(number))) => format!("renamed{number}"),
                _ => name.to_owned(),
            };
            Value::object(members.iter().map(|(name, member)| (renamed(name), edited(member, edit, name))))
        }
        Value::Array(tasks) if matches!(edit, Edit::Pad) && ["do", "try", "compensate"].contains(&key) => {
            let pad = |number: usize| json(&format!(r#"{{"pad{number}": {{"set": "."}}}}"#));
            let padded = tasks.iter().enumerate().flat_map(|(number, task)| [pad(number), edited(task, edit, "")]);
            padded.chain([pad(tasks.len())]).collect()
        }
        Value::Array(items) => items.iter().map(|item| edited(item, edit, "")).collect(),
        _ => value.clone(),
    }
}

/// The edited definition, and the renames that lead to it.
type Target = (Arc<Definition>, Vec<(String, String)>);

fn edit_of(old: &Definition, edit: Edit) -> Target {
    let mut document = edited(&old.document, edit, "");
    if matches!(edit, Edit::Wrap) {
        let wrapper = Value::object([("all", Value::object([("do", document.get("do").cloned().unwrap())]))]);
        document = crate::history::with_member(&document, "do", vec![wrapper].into());
    }
    let new = crate::load::tests::accepted(&document.to_json());
    let named = |definition: &Definition| -> Vec<String> {
        let tasks = definition.tasks.iter().filter(|task| !task.implicit && &*task.name != "all");
        tasks.map(|task| task.path.to_string()).collect()
    };
    let renames = match edit {
        Edit::Rename | Edit::Wrap => named(old).into_iter().zip(named(&new)).collect(),
        Edit::None | Edit::Pad => Vec::new(),
    };
    (Arc::new(new), renames)
}

/// The calls and ends, without what an edit may change: paths, ids and the spelling of keys. Padding changes the order
/// of branches within one instant.
fn outcome(world: &World) -> Vec<String> {
    let keys = world.keys();
    let calls = world.calls.iter().zip(&keys).map(|((call, at), first)| {
        format!("{at}: {} {} {} first at {}", call.activity, call.attempt, call.input, world.calls[*first].1)
    });
    calls.chain([world.statuses()]).collect()
}

/// Plays the scenario, and migrates after the save with this number. Nothing if there is no such save.
fn played(scenario: &Scenario, save: usize, edit: Option<&Target>) -> Option<(World, Result<(), Misfit>)> {
    let mut world = scenario.world();
    world.skips_audits = true;
    let mut result = None;
    scenario.play(&mut world, |world| {
        if result.is_none() && world.saves() > save && !world.instance_has_unsaved_work("main") {
            result = Some(edit.map_or(Ok(()), |(new, renames)| {
                let renames: Vec<_> = renames.iter().map(|(old, new)| (&**old, &**new)).collect();
                world.migrate("main", new.clone(), &renames)
            }));
        }
    });
    Some((world, result?))
}

/// Whether what happens does not depend on the ids of frames or the order of branches, which an edit changes.
fn is_sequential(scenario: &Scenario) -> bool {
    !["fork", "concurrency", "jitter"].iter().any(|word| scenario.main.contains(word))
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn a_moved_instance_ends_as_the_edit_would_have(scenario in scenarios("")) {
        let scenario = Scenario { main: scenario.main.replace("jitter: {from: PT0S, to: PT2S}", "delay: PT1S"), ..scenario };
        let expected = played(&scenario, 0, None).map(|(world, _)| outcome(&world)).unwrap();
        let old = scenario.world().stored["main"].definition.clone();
        for edit in [Edit::None, Edit::Pad, Edit::Rename, Edit::Wrap] {
            let target = edit_of(&old, edit);
            for (mut world, result) in (0..16).map_while(|save| played(&scenario, save, Some(&target))) {
                let only_renames = matches!(edit, Edit::None | Edit::Rename);
                if let (true, Err(misfit)) = (only_renames, &result) {
                    prop_assert_eq!(misfit.to_string(), "it has ended, and cannot be resumed");
                }
                if only_renames || result.is_err() || is_sequential(&scenario) && !scenario.is_impatient {
                    prop_assert_eq!(&outcome(&world), &expected, "{:?}", edit);
                }
                if matches!(edit, Edit::None) {
                    assert_all_end(&mut world);
                }
            }
        }
    }
}
