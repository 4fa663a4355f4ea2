//! `listen` and `emit`.

use super::probes::event;
use super::*;
use crate::event::CloudEvent;

const ONE_X: &str = "listen: {to: {one: {with: {type: x}}}}";
const ONE_ORDER: &str =
    "listen: {to: {one: {with: {type: x}, correlate: {order: {from: .data.order, expect: '${ 7 }'}}}}}";

fn listening(task: &str) -> World {
    run(&format!("- l: {{{task}}}"))
}

#[test]
fn the_output_is_an_array_of_what_read_names() {
    let read = |read| listening(&format!("listen: {{to: {{any: []}}, read: {read}}}")).send("x", "[1]").run().output();
    assert_eq!(listening(ONE_X).send("y", "0").send("x", "1").run().output(), "[1]");
    assert_eq!(read("raw"), r#"["[1]"]"#);
    assert_eq!(read("envelope"), r#"[{"id":"x [1]","source":"/test","type":"x","data":[1],"specversion":"1.0"}]"#);
}

#[test]
fn until_sees_the_array_or_waits_for_events_of_its_own() {
    let until = |until| {
        let mut world = listening(&format!("listen: {{to: {{any: [{{with: {{type: x}}}}], until: {until}}}}}"));
        world
            .send("x", "1")
            .send("x", "2")
            .run()
            .crash(0)
            .send("x", "3")
            .send("stop", "0")
            .send("x", "4")
            .run()
            .output()
    };
    assert_eq!(until("'add >= 3'"), "[1,2]");
    assert_eq!(until("{one: {with: {type: stop}}}"), "[1,2,3]");
}

#[test]
fn an_attribute_is_equality_or_a_predicate_that_may_fail() {
    let mut world = listening("listen: {to: {one: {with: {source: /test, data: '${ .n > 1 }'}}}}");
    world.post("main", Message::Event(event("x", "a", r#"{"n":5}"#).with("source", "/other").unwrap()));
    assert_eq!(world.send("x", "1").send("x", r#"{"n":1}"#).send("x", r#"{"n":2}"#).run().output(), r#"[{"n":2}]"#);
}

#[test]
fn a_correlation_is_compared_with_expect_or_binds_its_first_value() {
    let mut expecting = listening(ONE_ORDER);
    expecting.broadcast("x", r#"{"order":8}"#).send("x", r#"{"order":9}"#).broadcast("x", r#"{"order":7.0}"#);
    assert_eq!(expecting.run().output(), r#"[{"order":7.0}]"#);
    let filter = |name| format!("{{with: {{type: {name}}}, correlate: {{order: {{from: '.data[0]'}}}}}}");
    let mut binding = listening(&format!("listen: {{to: {{all: [{}, {}]}}}}", filter("x"), filter("y")));
    binding.broadcast("y", "[1]").run().crash(0).broadcast("x", "[2]").broadcast("y", "[1,0]").broadcast("x", "[1,1]");
    assert_eq!(binding.run().output(), "[[1],[1,1]]");
    assert!(binding.stored["main"].inbox.is_empty());
}

#[test]
fn foreach_handles_events_one_at_a_time_in_order() {
    let mut world = listening(
        "listen: {to: {any: [{with: {type: x}}], until: 'length == 3'}}, \
         foreach: {do: [{a: {call: a, with: {takes: 5, pair: '${ [$index, $item] }'}}}], output: {as: .pair}}",
    );
    world.broadcast("x", "7").broadcast("x", "8").send("x", "9").broadcast("x", "10").run_until(6).crash(0).run();
    assert_eq!((&*world.output(), &*world.trace()), ("[[0,7],[1,8],[2,9]]", "a@0 a@5 a@6 a@11"));
}

#[test]
fn a_broadcast_kept_for_a_busy_listener_does_not_serve_a_later_one() {
    let mut world = run(&format!(
        "
        - busy: {{listen: {{to: {{any: [], until: 'false'}}}}, foreach: {{do: [{{w: {{wait: PT5S, then: exit}}}}]}}}}
        - pause: {{wait: PT5S}}
        - later: {{{ONE_X}}}"
    ));
    assert_eq!(world.broadcast("x", "1").broadcast("x", "2").run().status(), Status::Waiting);
    assert_eq!((world.second(), world.tasks_with(Happening::EventConsumed)), (10, vec!["/do/0/busy"]));
}

#[test]
fn a_listen_until_false_collects_nothing() {
    let mut world = listening("listen: {to: {any: [], until: 'false'}}");
    (0..300).for_each(|n| _ = world.send("x", &n.to_string()).run());
    assert_eq!(world.tasks_with(Happening::EventConsumed).len(), 300);
    assert!(world.stored["main"].saves.iter().all(|bytes| *bytes < 200));
}

#[test]
fn an_early_event_waits_in_the_inbox_for_one_listen() {
    let mut world =
        World::of(&format!("- a: {{call: a, with: {{takes: 5}}}}\n- first: {{{ONE_X}}}\n- second: {{{ONE_X}}}"));
    world.run_until(1).send("x", "1").run_until(2).crash(0).run();
    assert_eq!((world.status(), world.tasks_with(Happening::EventConsumed)), (Status::Waiting, vec!["/do/1/first"]));
    assert_eq!(world.crash(0).send("x", "1").run().status(), Status::Waiting);
    assert_eq!(world.send("x", "2").run().output(), "[2]");
}

#[test]
fn the_oldest_early_event_goes_first() {
    let mut world = World::of(&format!(
        "- pause: {{wait: PT5S}}\n- pick: {{fork: {{compete: true, branches: [{{x: {{{ONE_X}}}}}, {{y: {{{}}}}}]}}}}",
        ONE_X.replace("x}", "y}")
    ));
    assert_eq!(world.run_until(0).send("y", "1").send("x", "2").run().output(), "[1]");
    assert_eq!(world.stored["main"].inbox.len(), 1);
}

#[test]
fn a_broadcast_reaches_every_listener_at_that_time() {
    let body = format!("- l: {{{ONE_X}}}");
    let mut world = World::of(&body).with("other", &body).with("late", &body);
    world.start("other", Value::Null);
    world.run().broadcast("x", "1").start("late", Value::Null);
    assert_eq!(world.run().statuses(), "completed completed waiting");
}

#[test]
fn a_later_listen_gets_a_broadcast_if_it_expects_it_and_it_is_within_the_window() {
    let status = |listen: &str, sent, pause| {
        let mut world = World::default().with("main", &format!("- pause: {{wait: {pause}}}\n- l: {{{listen}}}"));
        if sent < 10 {
            world.run_until(sent).broadcast("x", r#"{"order":7}"#);
        }
        world.run_until(10).start("main", Value::Null);
        if sent >= 10 {
            world.run_until(sent).broadcast("x", r#"{"order":7}"#);
        }
        world.run().status()
    };
    assert_eq!(status(ONE_ORDER, 11, "P7D"), Status::Completed);
    assert_eq!(status(ONE_ORDER, 11, "P8D"), Status::Waiting);
    assert_eq!(status(ONE_ORDER, 9, "P1D"), Status::Waiting);
    assert_eq!(status(ONE_X, 11, "P1D"), Status::Waiting);
}

#[test]
fn an_instance_consumes_an_event_once() {
    let mut world = listening(&format!("fork: {{branches: [{{a: {{{ONE_ORDER}}}}}, {{b: {{{ONE_ORDER}}}}}]}}"));
    assert_eq!(world.broadcast("x", r#"{"order":7}"#).run().crash(0).run().status(), Status::Waiting);
    assert_eq!(world.tasks_with(Happening::EventConsumed), ["/do/0/l/fork/branches/0/a"]);
}

#[test]
fn source_and_id_identify_duplicates() {
    let first = event("x", "a", "1");
    assert_eq!(first.identity(), event("y", "a", "2").identity());
    assert_ne!(first.identity(), event("x", "b", "1").identity());
    assert_ne!(first.identity(), first.clone().with("source", "/other").unwrap().identity());
}

#[test]
fn equal_values_have_one_digest() {
    let digest = |text| crate::event::digest(&json(text));
    assert_eq!(digest(r#"{"a":-1.0,"b":1e19}"#), digest(r#"{"b":10000000000000000000,"a":-1}"#));
    assert_ne!(digest("1"), digest(r#""1""#));
}

#[test]
fn a_wait_that_timed_out_consumes_nothing() {
    for crashes in [false, true] {
        let mut world = World::of(&format!(
            "
            - t:
                try: [{{both: {{listen: {{to: {{all: [{{with: {{type: x}}}}, {{with: {{type: y}}}}]}}}}, timeout: {{after: PT5S}}}}}}]
                catch: {{}}
            - l: {{{ONE_X}}}"
        ));
        world.run_until(1).send("x", "1").run_until(2);
        if crashes {
            world.crash(0);
        }
        assert_eq!((&*world.run().output(), world.second()), ("[1]", 5));
        assert_eq!(world.tasks_with(Happening::EventConsumed), ["/do/1/l"]);
    }
}

#[test]
fn emit_returns_the_event_and_sends_it_once() {
    let mut world =
        World::of("- e: {emit: {event: {with: {type: x, data: 1}}}, output: {as: 'del(.id)'}}\n- w: {wait: PT5S}");
    let expected =
        r#"{"specversion":"1.0","source":"/workflows/test/main","time":"2030-01-01T00:00:00Z","type":"x","data":1}"#;
    assert_eq!((&*world.run_until(1).crash(0).run().output(), world.emitted.len()), (expected, 1));
}

#[test]
fn a_listen_does_not_hear_what_its_instance_emitted_before_it() {
    let emit = "{e: {emit: {event: {with: {type: x, data: 1}}}}}";
    assert_eq!(run(&format!("do: [{emit}, {{l: {{{ONE_X}}}}}]")).status(), Status::Waiting);
    assert_eq!(
        listening(&format!("fork: {{branches: [{{l: {{{ONE_X}}}}}, {emit}]}}, output: {{as: '.[0]'}}")).output(),
        "[1]"
    );
}

#[test]
fn an_invalid_event_is_refused() {
    let refusal = |text| CloudEvent::try_from(json(text)).unwrap_err().to_string();
    assert_eq!(refusal("[]"), "an event is a JSON object, not array");
    assert_eq!(refusal(r#"{"id":"a","type":"x"}"#), "an event needs `source`, as text that is not empty");
    assert_eq!(
        refusal(r#"{"id":"a\u0000","source":"/","type":"x"}"#),
        "an event's `id` cannot hold control characters"
    );
    assert_eq!(
        refusal(r#"{"id":"a","source":"/","type":"x","time":null,"subject":42}"#),
        "an event's `subject` is text, not number"
    );
    assert_eq!(listening("emit: {event: {with: {type: '${ 1 }'}}}").failure(), "faulted validation 400 /do/0/l");
}

#[test]
fn thousands_of_listeners_each_find_their_event_whether_it_is_early_or_late() {
    for sent in [1, 9] {
        let mut world = World::of(&format!(
            "
            - pause: {{wait: PT5S}}
            - each:
                for: {{in: '[range(2000)]'}}
                metadata: {{concurrency: 2000}}
                do: [{{l: {{{}}}}}]
                output: {{as: 'map(.[0].order) == [range(2000)]'}}",
            ONE_ORDER.replace('7', "$item")
        ));
        world.skips_audits = true;
        world.run_until(sent);
        (0..2000).rev().for_each(|order| _ = world.send("x", &format!(r#"{{"order":{order}}}"#)));
        assert_eq!(world.run().output(), "true");
    }
}
