//! Inboxes with more events than an instance keeps at hand.

use super::*;

fn flooded(body: &str, events: &[(&str, usize)]) -> World {
    let mut world = World::of(body);
    world.run_until(0);
    for (event_type, count) in events {
        (0..*count).for_each(|number| _ = world.send(event_type, &number.to_string()));
        world.run_until(0);
    }
    world
}

#[test]
fn unmatched_events_leave_the_inbox() {
    let mut world = flooded("- l: {listen: {to: {one: {with: {type: x}}}}}", &[("noise", 1000)]);
    assert_eq!((world.stored["main"].inbox.len(), world.stored["main"].filed.len()), (0, 1000));
    assert_eq!(world.crash(0).send("x", "1").run().output(), "[1]");
    let unread = world.stored["main"].history.iter().filter(|entry| entry.event == Happening::EventUnread);
    assert_eq!(unread.count(), 1000);
    assert_eq!(world.stored["main"].wake_at, None);
}

#[test]
fn filed_events_are_taken_in_their_order_and_before_later_ones() {
    let all: Vec<_> = (0..300).chain(0..5).map(|number| number.to_string()).collect();
    let to = "to: {any: [{with: {type: x}}, {with: {type: y}}], until: 'length == 305'}";
    let once = "to: {any: [{with: {type: x}}, {with: {type: y}}]}";
    for listening in [
        format!("- l: {{listen: {{{to}}}}}"),
        format!("- l: {{listen: {{{to}}}, foreach: {{do: [w: {{wait: PT1S}}]}}}}"),
        format!(
            "- e: {{for: {{in: '[range(305)]'}}, metadata: {{concurrency: 1}}, do: [l: {{listen: {{{once}}}, output: {{as: '.[0]'}}}}]}}"
        ),
    ] {
        for restores_always in [false, true] {
            let mut world =
                flooded(&format!("- w: {{wait: PT5S}}\n{listening}"), &[("x", 300), ("noise", 250), ("y", 5)]);
            (world.restores_always, world.skips_audits) = (restores_always, true);
            assert_eq!(world.run().output(), format!("[{}]", all.join(",")));
        }
    }
}

#[test]
fn a_filed_event_beats_a_deadline_and_completes_a_set() {
    let listen =
        "- l: {listen: {to: {all: [{with: {type: x, data: 250}}, {with: {type: y}}]}}, timeout: {after: PT0S}}";
    let mut world = flooded(&format!("- w: {{wait: PT5S}}\n{listen}"), &[("y", 1), ("x", 300)]);
    assert_eq!(world.run().output(), "[0,250]");
}

#[test]
fn a_suspended_instance_files_them_too() {
    let mut world =
        flooded("- s: {call: suspend}\n- l: {listen: {to: {one: {with: {type: x, data: 999}}}}}", &[("x", 1000)]);
    assert!(world.stored["main"].inbox.is_empty());
    assert_eq!(world.crash(0).command(RESUME).run().output(), "[999]");
}
