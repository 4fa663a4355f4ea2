//! What holds for every generated workflow. [`World`] also audits the parts and subscriptions of each commit.

use proptest::prelude::*;

use super::generated::{config, scenarios};
use super::*;

/// Everything that shows from outside.
pub fn observed(world: &World) -> Vec<String> {
    let calls = world
        .calls
        .iter()
        .map(|(call, at)| format!("{at}: {} {} {} {}", call.task, call.attempt, call.key, call.input));
    let instances = world.stored.iter().flat_map(|(id, stored)| {
        let history = stored.full_history().into_iter();
        let history = history.filter(|entry| ![Happening::Saved, Happening::Repeated].contains(&entry.event));
        history.map(|entry| format!("{:?}", Entry { archived: None, ..entry })).chain([format!(
            "{id} {} {:?}",
            stored.status,
            stored.snapshot().end()
        )])
    });
    calls.chain(world.emitted.iter().map(|event| event.envelope().to_json())).chain(instances).collect()
}

/// With nothing left to happen, each instance that has not ended waits for someone who can still act.
fn assert_nothing_is_stuck(world: &World) {
    for stored in world.stored.values().filter(|stored| !stored.status.is_settled()) {
        let tasks = stored.snapshot().active_tasks(&stored.definition);
        assert!(stored.status == Status::Waiting && !tasks.is_empty());
        for task in tasks {
            let awaits_child = task.child.as_ref().is_some_and(|child| !world.stored[child].status.has_ended());
            assert!(task.waits_for == "event" || awaits_child, "{task:?}");
        }
    }
}

/// Cancels what is left, which must end it and undo all that it completed.
pub fn assert_all_end(world: &mut World) {
    assert_nothing_is_stuck(world);
    // A handler that fails suspends its instance until the next cancel.
    for _ in 0..200 {
        let Some(index) = world.stored.values().rposition(|stored| !stored.status.has_ended()) else { break };
        let snapshot = world.stored[index].snapshot();
        world.post(&snapshot.identity().id, Message::Command(Command::Cancel)).run();
        assert_nothing_is_stuck(world);
    }
    for stored in world.stored.values() {
        assert!(stored.status.has_ended() && stored.topics.is_empty() && stored.wake_at.is_none());
        if stored.snapshot().problem().is_none_or(|problem| problem.detail() == "the instance was terminated") {
            continue;
        }
        for task in stored.definition.tasks.iter().filter(|task| task.compensation.is_some()) {
            let entries = || stored.history.iter().filter(|entry| entry.task.as_ref() == Some(&task.path));
            let completed =
                entries().filter(|entry| entry.event == Happening::Completed && entry.data.is_some()).count();
            let failed =
                entries().filter(|entry| [Happening::Faulted, Happening::OutcomeUnknown].contains(&entry.event));
            let undone = entries().filter(|entry| entry.event == Happening::Compensating).count();
            assert!(
                (completed..=completed + failed.count()).contains(&undone),
                "{} was undone {undone} times",
                task.path
            );
        }
    }
}

proptest! {
    #![proptest_config(config(100))]

    /// No attempt has a time limit here, since a restore gives a call under way its whole attempt again.
    #[test]
    fn restoring_after_every_transition_changes_nothing(scenario in scenarios("")) {
        let [straight, restored] = [false, true].map(|restores_always| {
            let mut world = scenario.world();
            world.restores_always = restores_always;
            scenario.play(&mut world, |_| {});
            assert_all_end(&mut world);
            observed(&world)
        });
        straight.iter().zip(&restored).for_each(|(straight, restored)| assert_eq!(straight, restored));
        assert_eq!(straight.len(), restored.len());
    }

    #[test]
    fn every_instance_ends_whenever_the_host_dies(
        scenario in scenarios(", duration: PT4S"),
        crashes in prop::collection::btree_map(1..80, 0..5i64, 0..8),
    ) {
        let (mut world, mut steps) = (scenario.world(), 0);
        scenario.play(&mut world, |world| {
            steps += 1;
            if let Some(downtime) = crashes.get(&steps) {
                world.crash(*downtime);
            }
        });
        assert_all_end(&mut world);
    }
}
