//! What history says.

use super::*;

/// Each such entry as `NAME^PARENT'S NAME`, with its index or attempt.
fn lineages(world: &World, happening: Happening) -> String {
    let history = &world.stored["main"].history;
    let name = |entry: &Entry| entry.task.as_deref().unwrap_or("/main").rsplit('/').next().unwrap().to_owned();
    let entries = history.iter().filter(|entry| entry.event == happening && entry.task.is_some());
    let described = entries.map(|entry| {
        let parent = history.iter().find(|parent| parent.activation == entry.parent).unwrap();
        let index = entry.index.map(|index| format!("[{index}]")).unwrap_or_default();
        let attempt = entry.attempt.map(|attempt| format!("#{attempt}")).unwrap_or_default();
        format!("{}^{}{index}{attempt}", name(entry), name(parent))
    });
    described.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_passes_of_a_parallel_loop_pair_by_activation() {
    let world = run(
        "- each: {for: {in: [3, 1, 2]}, metadata: {concurrency: 3}, do: [{a: {call: a, with: {takes: '${ $item }', n: '${ $item }'}}}]}",
    );
    assert_eq!(lineages(&world, Happening::Completed), "a^each[1] a^each[2] a^each[0] each^main");
    let of_calls = |happening| {
        let entries = world.stored["main"].history.iter().filter(move |entry| entry.event == happening);
        let entries = entries.filter(|entry| entry.index.is_some());
        let mut pairs: Vec<_> =
            entries.map(|entry| (entry.activation, entry.data.as_ref().unwrap().get("n"))).collect();
        pairs.sort_by_key(|(activation, _)| *activation);
        pairs
    };
    assert_eq!(of_calls(Happening::Started), of_calls(Happening::Completed));
}

#[test]
fn attempts_functions_and_compensation_have_their_parents() {
    let world = run("
        use: {functions: {f: {call: a, with: {fails: 1}}}}
        do:
          - t:
              try:
                - book: {set: ., metadata: {compensate: [{undo: {set: .}}]}}
                - pay: {call: f}
              catch: {retry: {}}");
    assert_eq!(lineages(&world, Happening::Faulted), "f^pay pay^t#1");
    assert_eq!(lineages(&world, Happening::Completed), "book^t#1 undo^book book^t#2 f^pay pay^t#2 t^main");
    assert_eq!(lineages(&world, Happening::Compensated), "book^t");
}

fn unread(world: &World) -> Vec<String> {
    let entries = world.stored["main"].history.iter().filter(|entry| entry.event == Happening::EventUnread);
    entries.map(|entry| entry.data.as_ref().unwrap().to_json()).collect()
}

#[test]
fn an_event_that_nothing_took_is_recorded_once_however_the_instance_ends() {
    let expected = [r#"{"id":"y 1","source":"/test","type":"y","data":1}"#];
    let waiting = || {
        let mut world = World::of("- l: {listen: {to: {one: {with: {type: x}}}}, timeout: {after: PT9S}}");
        world.run_until(1).send("y", "1").run_until(2).crash(0).run_until(3);
        assert!(unread(&world).is_empty());
        world
    };
    assert_eq!(unread(waiting().send("x", "0").run().crash(0).run()), expected);
    assert_eq!(unread(waiting().command(Command::Suspend).command(Command::Terminate).run()), expected);
    assert_eq!(unread(waiting().run().command(RESUME).run()), expected);
}

#[test]
fn so_is_one_that_arrives_as_the_instance_ends() {
    assert_eq!(unread(run("- a: {set: .}").send("y", "1").run()).len(), 1);
}

#[test]
fn terminating_says_how_much_was_not_undone() {
    let mut world = World::of("- a: {set: ., metadata: {compensate: [{undo: {set: .}}]}}\n- w: {wait: PT9S}");
    let history = &world.run_until(1).command(Command::Terminate).run().stored["main"].history;
    let skipped = history.iter().find(|entry| entry.event == Happening::CompensationSkipped).unwrap();
    assert_eq!(skipped.data, Some(json(r#"{"count": 1}"#)));
}
