//! Labels and queries.

use super::*;

fn labels(world: &World) -> String {
    world.stored["main"].labels.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn they_follow_the_context_and_outlast_the_instance() {
    let mut world = World::of(
        "metadata: {labels: {team: sales, plan: '${ $context.plan }', n: '${ $context.n }'}, queries: {state: {plan: '${ $context.plan }'}}}
         - w: {wait: PT1S, export: {as: {plan: gold, n: [2, 1, 2]}}}"
            .replace("\n         ", "\n")
            .as_str(),
    );
    let query = |world: &World, name| {
        let stored = &world.stored["main"];
        stored.snapshot().query(&stored.definition, name, world.now()).map(|value| value.unwrap().to_json())
    };
    world.run_until(0);
    assert_eq!((labels(&world), query(&world, "state")), ("team=sales".into(), Some(r#"{"plan":null}"#.into())));
    world.run();
    assert_eq!(labels(&world), "team=sales plan=gold n=1 n=2");
    assert_eq!((query(&world, "state"), query(&world, "other")), (Some(r#"{"plan":"gold"}"#.into()), None));
}

#[test]
fn a_label_that_fails_is_left_out_and_history_says_so_once() {
    let world = run(
        "metadata: {labels: {bad: '${ $context }', good: 1}}\n- a: {call: a, export: {as: {n: 1}}}\n- b: {call: b}",
    );
    assert_eq!((labels(&world), world.status()), ("good=1".into(), Status::Completed));
    let logged: Vec<_> = world.stored["main"].history.iter().filter(|entry| entry.event == Happening::Logged).collect();
    assert_eq!(logged.len(), 1);
    assert!(logged[0].data.as_ref().unwrap().to_json().contains("label `bad` is left out"));
}

#[test]
fn a_waiting_event_is_told_why_it_does_not_match() {
    let mut world =
        run("- l: {listen: {to: {one: {with: {type: paid}, correlate: {order: {from: .data.order, expect: 7}}}}}}");
    world.send("payed", "1").send("paid", r#"{"order": "7"}"#).run();
    let (now, letters) = (world.now(), Vec::from_iter(world.stored["main"].inbox.values().cloned()));
    let reasons: Vec<_> =
        letters.iter().map(|letter| world.instance("main").objections(letter, now).remove(0).reason).collect();
    assert_eq!(reasons, [r#"its `type` is "payed", not "paid""#, r#"its `order` is "7", not 7"#]);
    let needs = world.stored["main"].snapshot().active_tasks(&world.stored["main"].definition).remove(0).needs;
    assert_eq!(
        needs,
        [json(r#"{"with": {"type": "paid"}, "correlate": {"order": {"from": ".data.order", "expect": 7}}}"#)]
    );
}
