//! Moving an instance to an edited definition.

use super::*;

/// Runs `old` up to second 1, and moves it to `new`.
#[track_caller]
fn moved(old: &str, new: &str, renames: &[(&str, &str)]) -> World {
    let mut world = World::of(old);
    let new = world.run_until(1).deploy("main", new);
    world.migrate("main", new, renames).unwrap();
    world
}

#[track_caller]
fn misfit(old: &str, new: &str, renames: &[(&str, &str)]) -> String {
    let mut world = World::of(old);
    let new = world.run_until(1).deploy("main", new);
    world.migrate("main", new, renames).unwrap_err().to_string()
}

#[test]
fn other_tasks_can_be_inserted_removed_and_edited() {
    let mut world = moved(
        "do: [a: {call: a}, gone: {call: gone}, w: {wait: PT5S}, b: {call: b}]",
        "do: [early: {call: early}, a: {call: other}, w: {wait: PT5S}, new: {call: new}, b: {call: mended}]",
        &[],
    );
    assert_eq!(world.crash(0).run().trace(), "a@0 gone@0 new@5 mended@5");
    assert!(world.stored["main"].history.iter().any(|entry| entry.event == Happening::Migrated));
}

#[test]
fn a_changed_wait_timeout_or_backoff_counts_from_its_start() {
    assert_eq!(
        moved("do: [w: {wait: P30D}, a: {call: a}]", "do: [w: {wait: PT30S}, a: {call: a}]", &[]).run().trace(),
        "a@30"
    );
    let listen = |after| format!("- l: {{listen: {{to: {{any: []}}}}, timeout: {{after: {after}}}}}");
    assert_eq!(moved(&listen("P1D"), &listen("PT9S"), &[]).run().second(), 9);
    let retry = |delay, count| {
        format!(
            "- t: {{try: [a: {{call: a, with: {{fails: 2}}}}], catch: {{retry: {{delay: {delay}, limit: {{attempt: {{count: {count}}}}}}}}}}}"
        )
    };
    let mut world = moved(&retry("PT1H", 1), &retry("PT3S", 5), &[]);
    assert_eq!((world.run().trace(), world.keys()), ("a@0 a@3 a@6".into(), vec![0, 0, 0]));
}

#[test]
fn a_mended_filter_takes_the_event_that_waits() {
    let listen = |name| format!("- l: {{listen: {{to: {{one: {{with: {{type: {name}}}}}}}}}}}");
    for noise in [0, 300] {
        let mut world = run(&listen("payed"));
        world.send("paid", "7");
        (0..noise).for_each(|number| _ = world.send("noise", &number.to_string()));
        let new = world.run().deploy("main", &listen("paid"));
        world.migrate("main", new, &[]).unwrap();
        assert_eq!(world.run().output(), "[7]");
    }
    assert_eq!(moved(&listen("payed"), &listen("paid"), &[]).broadcast("paid", "8").run().output(), "[8]");
}

#[test]
fn a_failed_call_can_be_wrapped_in_a_retry_and_keeps_its_key() {
    let old = "do: [a: {call: a}, pay: {call: b, with: {fails: 1, error: unknown}}]";
    let new = "do: [a: {call: a}, pay: {try: [charge: {call: b, with: {fails: 2}}], catch: {retry: {delay: PT1S}}}]";
    let mut world = moved(old, new, &[]);
    assert_eq!(world.status(), Status::Faulted);
    world.crash(0).command(RESUME).run();
    assert_eq!((world.trace(), world.keys()), ("a@0 b@0 b@1 b@2".into(), vec![0, 1, 1, 1]));
}

#[test]
fn a_rename_keeps_the_key_that_a_retry_holds() {
    let retry = |list, name| {
        format!("- {list}: {{try: [{name}: {{call: a, with: {{fails: 1}}}}], catch: {{retry: {{delay: PT5S}}}}}}")
    };
    let mut world = moved(&retry("t", "a"), &retry("u", "b"), &[("t", "u"), ("a", "b")]);
    assert_eq!(world.run().keys(), [0, 0]);
}

#[test]
fn an_instance_can_be_sent_past_a_task_that_is_gone() {
    let mut world =
        moved("do: [bad: {call: a, with: {fails: true}}, b: {call: b}]", "do: [b: {call: b}]", &[("bad", "b")]);
    assert_eq!((world.command(RESUME).run().trace(), world.keys()), ("a@0 b@1".into(), vec![0, 1]));
    assert_eq!(moved("do: [w: {wait: P1D}, b: {call: b}]", "do: [b: {call: b}]", &[("w", "b")]).run().trace(), "b@1");
}

#[test]
fn branches_keep_their_outputs_and_a_new_one_begins() {
    let mut world = moved(
        "- f: {fork: {branches: [done: {set: '1'}, gone: {set: '2'}, slow: {wait: PT5S, output: {as: '3'}}]}}",
        "- f: {fork: {branches: [slow: {wait: PT5S, output: {as: '3'}}, new: {set: '4'}, done: {set: '9'}]}}",
        &[],
    );
    assert_eq!(world.run().output(), "[3,4,1]");
}

#[test]
fn a_loop_goes_on_under_a_new_name_for_its_item_and_so_does_its_compensation() {
    let each = |item: &str, undo: &str| {
        format!(
            "do: [e: {{for: {{each: {item}, in: [1, 2]}}, do: [a: {{call: a, with: {{n: '${{ ${item} }}'}}, \
             metadata: {{compensate: [u: {{call: {undo}, with: {{n: '${{ ${item} }}'}}}}]}}}}, w: {{wait: PT5S}}]}}, \
             r: {{raise: {{error: {{type: 'urn:x', status: 500}}}}}}]"
        )
    };
    let mut world = moved(&each("item", "broken"), &each("line", "undo"), &[]);
    assert_eq!(world.run().trace(), "a@0 a@5 undo@10 undo@10");
    assert_eq!(world.inputs(), r#"{"n":1} {"n":2} {"n":2} {"n":1}"#);
}

#[test]
fn what_does_not_fit_is_refused_with_its_reason() {
    let waiting = "do: [a: {call: a, metadata: {compensate: [u: {call: undo}]}}, w: {wait: PT5S}]";
    let armed = "a: {call: a, metadata: {compensate: [u: {call: undo}]}}";
    for (new, reason) in [
        (
            format!("do: [{armed}, x: {{wait: PT5S}}]"),
            "`/do/1/w` is under way, and the new definition has no task of that name there; map it to one",
        ),
        (format!("do: [w: {{wait: PT5S}}, {armed}]"), "`/do/0/a` has been passed, and would run again"),
        (
            "do: [w: {wait: PT5S}]".into(),
            "`/do/0/a` is gone, and its compensation is armed; map it to a task, or to nothing to give that up",
        ),
    ] {
        assert_eq!(misfit(waiting, &new, &[]), reason);
    }
    assert_eq!(moved(waiting, "do: [w: {wait: PT5S}]", &[("a", "")]).command(Command::Cancel).run().trace(), "a@0");
    let in_a_loop = format!("do: [{armed}, e: {{for: {{in: [1]}}, do: [w: {{wait: PT5S}}]}}]");
    assert_eq!(
        misfit(waiting, &in_a_loop, &[("w", "w")]),
        "`/do/1/w` has moved into or out of a loop, fork, function or compensation"
    );
    assert_eq!(
        misfit("- a: {call: a, with: {takes: 5}}", "- a: {call: b}", &[]),
        "`/do/0/a` has begun its work, and now does other work"
    );
}
