//! Random workflows, and what happens to them from outside.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::children::{awaiting, invoking};
use super::*;

/// Seeded, and quick unless `PROPTEST_CASES` asks for more.
pub fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[derive(Clone, Debug)]
pub enum Act {
    Send(&'static str, u8),
    Broadcast(&'static str, u8),
    Command(Command),
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub main: String,
    pub child: String,
    /// Each after this many seconds more.
    pub acts: Vec<(i64, Act)>,
    pub is_impatient: bool,
}

/// A task, short of its name and braces.
#[derive(Clone, Debug)]
struct Task {
    keys: String,
    metadata: String,
}

fn task(keys: impl Into<String>) -> Task {
    Task { keys: keys.into(), metadata: String::new() }
}

fn list(tasks: &[Task]) -> String {
    let named = tasks
        .iter()
        .enumerate()
        .map(|(n, task)| format!("{{t{n}: {{metadata: {{{}}}, {}}}}}", task.metadata, task.keys));
    format!("[{}]", named.collect::<Vec<_>>().join(", "))
}

/// Nothing, or one time in `rarity` one of these.
fn sometimes(rarity: u32, choices: &[&'static str]) -> BoxedStrategy<&'static str> {
    prop_oneof![rarity - 1 => Just(""), 1 => select(choices.to_vec())].boxed()
}

const UNDO: [&str; 4] = [
    "compensate: [{u: {call: undo, with: {takes: 1}}}], ",
    "compensate: [{u: {call: undo, with: {fails: 1}}}], ",
    "compensate: [{u: {wait: PT1S}}, {v: {call: undo, with: {}}}], ",
    "compensate: [{u: {run: {workflow: {namespace: test, name: leaf, version: latest}}}}], ",
];

fn call() -> impl Strategy<Value = Task> {
    let failure = sometimes(
        3,
        &["fails: 1", "fails: 2, error: unknown", "fails: 1, error: defect", "fails: 1, error: permanent"],
    );
    let metadata = sometimes(
        4,
        &["repeatable: true, ", "compensateIfAttempted: true, compensate: [{u: {call: undo, with: {}}}], "],
    );
    (select(&["a", "b", "pure", "declared"]), 0..4, failure, metadata).prop_map(|(name, takes, failure, metadata)| Task {
        keys: format!("call: {name}, with: {{takes: {takes}, attempt: '${{ $task.attempt }}', seen: '${{ $context.n }}', {failure}}}"),
        metadata: metadata.into(),
    })
}

fn leaf(child: &'static str) -> impl Strategy<Value = Task> {
    let simple = select(&[
        "set: {n: 1}",
        "set: '[.]'",
        "set: {large: '${ \"x\" * 3000 }'}, export: {as: '$context + .'}",
        "wait: PT0S",
        "wait: PT2S",
        "wait: PT5S",
        "call: persistencePoint",
        "call: shared",
        "call: http, with: {method: get, endpoint: 'https://shop.example/'}",
        "emit: {event: {with: {type: x, data: 1}}}",
        "emit: {event: {with: {type: y, data: 0}}}",
        "switch: [{odd: {when: '($context.n // 0) % 2 == 1', then: exit}}]",
    ]);
    let listen = select(&[
        "listen: {to: {one: {with: {type: x}}}}",
        "listen: {to: {one: {with: {type: y}, correlate: {c: {from: .data, expect: 0}}}}}",
        "listen: {to: {all: [{with: {type: x}}, {with: {type: y}}]}}",
        "listen: {to: {any: [{with: {type: x}}], until: {one: {with: {type: y}}}}}",
    ]);
    let rare = select(&[
        "raise: {error: {type: 'urn:x', status: 500}}",
        "set: '1 + {}'",
        "call: suspend",
        "set: '2', then: end",
    ]);
    prop_oneof![
        6 => call(),
        5 => simple.prop_map(task),
        2 => listen.prop_map(task),
        2 => select(vec![awaiting(child), awaiting(child), invoking(child)]).prop_map(task),
        1 => rare.prop_map(task),
    ]
}

fn decorated(tasks: impl Strategy<Value = Task> + 'static) -> BoxedStrategy<Task> {
    let keys = sometimes(
        3,
        &[
            ", timeout: {after: PT3S}",
            ", timeout: {after: PT7S}",
            ", export: {as: '$context | .n += 1'}",
            ", if: '$context.n != 1'",
            ", output: {as: 'if $context.n == 2 then error else . end'}",
        ],
    );
    let decorate = |(mut task, keys, undo, save): (Task, &str, &str, &str)| {
        task.keys += if keys.contains("export") && task.keys.contains("export") { "" } else { keys };
        task.metadata += if task.metadata.contains("compensate") { "" } else { undo };
        task.metadata += save;
        task
    };
    (tasks, keys, sometimes(4, &UNDO), sometimes(8, &["persistOnClose: true, "])).prop_map(decorate).boxed()
}

fn tasks(child: &'static str, depth: u32, attempt_limit: &'static str) -> impl Strategy<Value = String> {
    let tree = (0..depth).fold(decorated(leaf(child)), |inner, _| {
        let body = || prop::collection::vec(inner.clone(), 1..4).prop_map(|tasks| list(&tasks));
        let retry = format!("retry: {{jitter: {{from: PT0S, to: PT2S}}, limit: {{attempt: {{count: 2{attempt_limit}}}}}}}");
        let catch = prop_oneof![
            2 => Just(retry),
            1 => select(&["", "when: '.status == 408'", "retry: {delay: PT2S, limit: {duration: PT8S}}"]).prop_map(String::from),
            1 => body().prop_map(|body| format!("do: {body}")),
        ];
        let fork = (prop::collection::vec(inner.clone(), 2..4), any::<bool>(), any::<bool>());
        let fork = fork.prop_map(|(mut branches, compete, has_background)| {
            branches[0].metadata += if has_background { "background: true" } else { "" };
            task(format!("fork: {{compete: {compete}, branches: {}}}", list(&branches)))
        });
        let each = (body(), sometimes(2, &["concurrency: 2, "]));
        decorated(prop_oneof![
            6 => leaf(child),
            1 => body().prop_map(|body| task(format!("do: {body}"))),
            3 => (body(), catch).prop_map(|(body, catch)| task(format!("try: {body}, catch: {{{catch}}}"))),
            3 => fork,
            2 => each.prop_map(|(body, width)| Task { metadata: width.into(), ..task(format!("for: {{in: '[1, 2, 3]'}}, do: {body}")) }),
            1 => body().prop_map(|body| task(format!("listen: {{to: {{any: [], until: 'length == 2'}}}}, foreach: {{do: {body}}}"))),
        ])
    });
    (prop::collection::vec(tree, 1..4), sometimes(6, &["onFault: suspend"])).prop_map(|(tasks, metadata)| {
        let functions = "use: {functions: {shared: {call: a, with: {takes: 1, fails: 1}}}}";
        format!("metadata: {{{metadata}}}\n{functions}\ndo: {}", list(&tasks))
    })
}

/// `attempt_limit` goes beside the count of each Retry.
pub fn scenarios(attempt_limit: &'static str) -> impl Strategy<Value = Scenario> {
    let event = || (select(&["x", "y"]), 0..2u8);
    let act = prop_oneof![
        3 => event().prop_map(|(name, data)| Act::Send(name, data)),
        3 => event().prop_map(|(name, data)| Act::Broadcast(name, data)),
        1 => select(&[Command::Suspend, Command::Suspend, RESUME, RESUME, RESUME, Command::Cancel, Command::Cancel, Command::Terminate]).prop_map(Act::Command),
    ];
    let acts = prop::collection::vec((0..4i64, act), 0..10);
    (tasks("child", 3, attempt_limit), tasks("leaf", 1, attempt_limit), acts, any::<bool>())
        .prop_map(|(main, child, acts, is_impatient)| Scenario { main, child, acts, is_impatient })
}

impl Scenario {
    pub fn world(&self) -> World {
        let mut world =
            World::of(&self.main).with("child", &self.child).with("leaf", "- a: {call: a, with: {takes: 2}}");
        world.catalog.is_impatient = self.is_impatient;
        world
    }

    /// Plays the acts, and runs for as long as anything happens. `after_step` may interfere.
    pub fn play(&self, world: &mut World, mut after_step: impl FnMut(&mut World)) {
        let mut run = |world: &mut World, limit| {
            while world.step(limit) {
                after_step(world);
            }
        };
        for (index, (pause, act)) in self.acts.iter().enumerate() {
            let due = world.now() + chrono::TimeDelta::seconds(*pause);
            run(world, due);
            world.elapsed = world.elapsed.max(due - world::START);
            let event = |name, data: &u8| probes::event(name, &index.to_string(), &data.to_string());
            match act {
                Act::Send(name, data) => _ = world.post("main", Message::Event(event(name, data))),
                Act::Broadcast(name, data) => world.publish(event(name, data), None),
                Act::Command(command) => _ = world.command(*command),
            }
        }
        // An operator then helps every instance on for a while.
        for round in 0..8 {
            run(world, Time::MAX_UTC);
            world.broadcast(["x", "y"][round % 2], &(round / 2).to_string());
            for id in Vec::from_iter(world.stored.keys().cloned()) {
                world.post(&id, Message::Command(RESUME));
            }
        }
        run(world, Time::MAX_UTC);
    }
}
