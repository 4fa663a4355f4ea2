//! Inputs and outputs that are too large for an entry of history, and those that stay out of it.

use super::*;

const LARGE: &str = r#"set: {rows: '${ [range(2000) | {n: .}] }'}"#;

fn steps(count: usize) -> String {
    (0..count).map(|number| format!("\n- s{number}: {{call: a, with: '${{ . + {{step: {number}}} }}'}}")).collect()
}

#[test]
fn a_value_that_passes_through_ten_steps_is_stored_once() {
    let mut world = World::of(&format!("- a: {{{LARGE}}}{}", steps(10)));
    world.restores_always = true;
    let output = json(&world.run().output());
    let stored = &world.stored["main"];
    let written: usize = stored.archive.values().chain(stored.parts.values()).map(Vec::len).sum();
    assert!(written < output.bytes() * 5 / 4, "{written} bytes for {}", output.bytes());

    let of_calls = stored.full_history().into_iter().filter(|entry| entry.activity.as_deref() == Some("a"));
    let data: Vec<_> = of_calls.filter_map(|entry| entry.data).collect();
    assert_eq!(data.len(), 20);
    assert!(data.iter().all(|data| data.get("rows") == output.get("rows")));
}

#[test]
fn arguments_and_events_are_whole_too() {
    let mut world = World::of(&format!(
        "use: {{functions: {{f: {{set: '1'}}}}}}\ndo: [a: {{{LARGE}}}, c: {{run: {{workflow: {{namespace: test, name: child, version: latest, input: {{of: '${{ .rows }}'}}}}}}}}, \
         f: {{call: f, with: {{given: '${{ .of }}'}}}}, l: {{listen: {{to: {{any: []}}}}}}]"
    ))
    .with("child", "- a: {set: .}");
    let text = format!("\"{}\"", "é".repeat(5000));
    world.run().post("main", Message::Event(probes::event("x", "1", &text))).run();
    let history = world.stored["main"].full_history();
    let data = |happening, task: &str| {
        let is_it = |entry: &&Entry| entry.event == happening && entry.task.as_deref() == Some(task);
        history.iter().find(is_it).unwrap().data.clone().unwrap()
    };
    let rows = data(Happening::Completed, "/do/0/a").get("rows").cloned();
    assert_eq!(data(Happening::ChildStarted, "/do/1/c").get("input").unwrap().get("of").cloned(), rows);
    assert_eq!(data(Happening::Started, "/do/2/f").get("given").cloned(), rows);
    assert_eq!(data(Happening::EventConsumed, "/do/3/l").get("data"), Some(&json(&text)));
}

#[test]
fn dropping_retired_parts_leaves_later_entries_whole() {
    let grow = r#"export: {as: '$context | .rows += ["x" * 900 + ($item | tostring)]'}"#;
    let mut world =
        run(&format!("- e: {{for: {{in: '[range(60)]'}}, do: [a: {{call: a, with: '${{ $context }}', {grow}}}]}}"));
    let whole = world.stored["main"].full_history();
    let stored = &mut world.stored["main"];
    for (index, entry) in whole.iter().enumerate() {
        let mut filled = stored.history[index].clone();
        stored.fill_in(&mut filled);
        assert_eq!(filled, *entry);
        entry
            .archived
            .iter()
            .flat_map(|archived| &archived.retired)
            .for_each(|part| drop(stored.archive.remove(part).unwrap()));
    }
    assert_eq!(stored.archive.len(), stored.parts.values().filter(|part| part.is_empty()).count());
}

#[test]
fn brief_history_archives_nothing() {
    let mut world = World::default().with("main", &format!("- a: {{{LARGE}}}{}", steps(2)));
    world.detail = Detail::Brief;
    world.start("main", json("{}"));
    assert!(world.run().stored["main"].archive.is_empty());
}

#[test]
fn hidden_data_stays_hidden_until_a_call_replaces_it() {
    let world = {
        let mut world = World::of(
            r#"
            - card: {set: '${ "4242" + "4242" }', export: {as: {card: '${ . }'}}, metadata: {hideData: true, compensate: [u: {set: .}]}}
            - keep: {do: [copy: {set: {number: '${ . }'}}]}
            - child: {run: {await: false, workflow: {namespace: test, name: child, version: latest}}}
            - charge: {call: a, output: {as: '"receipt"'}}
            - show: {set: {shown: '${ . }'}}
            - fail: {raise: {error: {type: 'urn:x', status: 500}}}"#,
        )
        .with("child", "- a: {set: '.number | tonumber | error'}");
        world.run();
        world
    };
    let shown = format!("{:?}", world.stored.values().map(|stored| stored.full_history()).collect::<Vec<_>>());
    assert!(!shown.contains("42424242"), "{shown}");
    assert!(shown.contains("receipt"));
}

#[test]
fn a_task_that_fails_at_once_shows_its_input() {
    let world = run("- a: {set: {n: 1}}\n- b: {set: '.n + {}'}");
    let inputs: Vec<_> = world.stored["main"].history.iter().filter_map(|entry| entry.input.clone()).collect();
    assert_eq!(inputs, [json("{}"), json(r#"{"n": 1}"#)]);
}
