//! Generated workflows, together with what running them must do.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use windlass::Bundle;

enum Node {
    /// An outside call, perhaps with a compensation.
    Effect {
        undoable: bool,
    },
    /// Under a Retry: a call, and one that fails so many times.
    Flaky(u32),
    /// Undoable calls, and an error that is caught.
    Saga(usize),
    Wait(u64),
    /// For an event that the client broadcasts.
    Listen,
    /// A branch that emits, and one that listens.
    Exchange,
    Sequence(Vec<Task>),
    Fork(Vec<Task>),
    For {
        items: usize,
        concurrency: Option<usize>,
        body: Box<Task>,
    },
    Child {
        awaited: bool,
        body: Box<Task>,
    },
}

pub struct Task {
    number: usize,
    node: Node,
}

/// What one run of a task must do. Each effect has a label of its own: `ROOT/TASK[INDEX]…`.
#[derive(Default)]
pub struct Expected {
    /// How many different keys each label is called with.
    pub effects: BTreeMap<String, usize>,
    /// The labels of the events that the client must send.
    pub events: Vec<String>,
    /// The labels that a cancel of the root must undo, if they had their effect.
    pub undoable: Vec<String>,
    pub children: usize,
    pub timers: usize,
    pub consumed: usize,
}

impl Task {
    pub fn generate(rng: &mut Rng, depth: u8, numbers: &mut std::ops::RangeFrom<usize>) -> Self {
        let mut below = |rng: &mut Rng| Self::generate(rng, depth.saturating_sub(1), numbers);
        let node = match rng.u8(if depth == 3 { 8..14 } else { 0..if depth == 0 { 8 } else { 14 } }) {
            0..3 => Node::Effect { undoable: rng.bool() },
            3 => Node::Flaky(rng.u32(1..3)),
            4 => Node::Saga(rng.usize(1..3)),
            5 => Node::Wait(rng.u64(1..2500)),
            6 => Node::Listen,
            7 => Node::Exchange,
            8 | 9 => Node::Sequence((0..rng.u8(2..4)).map(|_| below(rng)).collect()),
            10 => Node::Fork((0..2).map(|_| below(rng)).collect()),
            11 => Node::For { items: rng.usize(1..3), concurrency: rng.bool().then_some(2), body: below(rng).into() },
            _ => Node::Child { awaited: rng.u8(..3) > 0, body: below(rng).into() },
        };
        Self { number: numbers.next().unwrap(), node }
    }

    /// The workflow `main` that runs this task, and its children.
    pub fn bundle(&self) -> Bundle {
        let mut workflows = Vec::new();
        self.add_workflow("main", &mut workflows);
        workflows.into_iter().fold(Bundle::new(), |bundle, workflow| bundle.source("generated", workflow.to_string()))
    }

    fn add_workflow(&self, name: &str, workflows: &mut Vec<Value>) {
        let task = self.spell("", workflows);
        workflows.push(
            json!({"document": {"dsl": "1.0.3", "namespace": "sim", "name": name, "version": "1.0.0"}, "do": [task]}),
        );
    }

    /// `indexes` is the jq that spells the indexes of the loops around it.
    fn spell(&self, indexes: &str, workflows: &mut Vec<Value>) -> Value {
        let label = |suffix: &str| format!("${{ \"\\($workflow.input.at){indexes}/{}{suffix}\" }}", self.number);
        let call = |suffix: &str, failures: u32| json!({"call": "effect", "with": {"label": label(suffix), "failures": failures}});
        let undoable = |suffix: &str| {
            let mut task = call(suffix, 0);
            task["metadata"] = json!({"compensate": [{"undo": call(&format!("{suffix} undone"), 0)}]});
            task
        };
        let listen = json!({"listen": {"to": {"one": {"with": {"type": "sim"}, "correlate": {"it": {"from": ".subject", "expect": label("")}}}}}});
        let body = match &self.node {
            Node::Effect { undoable: true } => undoable(""),
            Node::Effect { undoable: false } => call("", 0),
            Node::Flaky(failures) => json!({
                "try": [{"steady": call(" steady", 0)}, {"flaky": call("", *failures)}],
                "catch": {"retry": {"delay": {"milliseconds": 300}, "limit": {"attempt": {"count": failures}}}},
            }),
            Node::Saga(steps) => {
                let steps = (0..*steps).map(|step| json!({format!("s{step}"): undoable(&format!(".{step}"))}));
                json!({"try": steps.chain([json!({"fail": {"raise": {"error": {"type": "sim:no", "status": 500}}}})]).collect::<Value>(), "catch": {}})
            }
            Node::Wait(milliseconds) => json!({"wait": {"milliseconds": milliseconds}}),
            Node::Listen => listen,
            Node::Exchange => {
                json!({"fork": {"branches": [{"say": {"emit": {"event": {"with": {"type": "sim", "subject": label("")}}}}}, {"hear": listen}]}})
            }
            Node::Sequence(tasks) => {
                json!({"do": tasks.iter().map(|task| task.spell(indexes, workflows)).collect::<Value>()})
            }
            Node::Fork(tasks) => {
                json!({"fork": {"branches": tasks.iter().map(|task| task.spell(indexes, workflows)).collect::<Value>()}})
            }
            Node::For { items, concurrency, body } => json!({
                "for": {"in": format!("[range({items})]"), "at": format!("i{}", self.number)},
                "metadata": concurrency.map_or(json!({}), |concurrency| json!({"concurrency": concurrency})),
                "do": [body.spell(&format!("{indexes}[\\($i{})]", self.number), workflows)],
            }),
            Node::Child { awaited, body } => {
                let name = format!("child-{}", self.number);
                body.add_workflow(&name, workflows);
                json!({"run": {"await": awaited, "workflow": {"namespace": "sim", "name": name, "version": "latest", "input": {"at": label("")}}}})
            }
        };
        json!({format!("t{}", self.number): body})
    }

    /// The same as an operation of the probe's workflow `script`, which is in code.
    pub fn as_code(&self, at: &str) -> Value {
        let label = |suffix: &str| format!("{at}/{}{suffix}", self.number);
        let call = |suffix: &str, failures: u32| json!({"op": "call", "name": "effect", "input": {"label": label(suffix), "failures": failures}});
        let undoable = |suffix: &str| {
            let mut step = call(suffix, 0);
            step["undo"] = call(&format!("{suffix} undone"), 0);
            step
        };
        let block = |ops: Vec<Value>, retries: u32| json!({"op": "retry", "retry": {"count": retries, "delay": 0.3}, "ops": ops});
        let all = |ops: Vec<Value>| json!({"op": "all", "ops": ops});
        match &self.node {
            Node::Effect { undoable: true } => undoable(""),
            Node::Effect { undoable: false } => call("", 0),
            Node::Flaky(failures) => block(vec![call(" steady", 0), call("", *failures)], *failures),
            Node::Saga(steps) => {
                let steps = (0..*steps).map(|step| undoable(&format!(".{step}")));
                json!({"op": "try", "ops": [block(steps.chain([json!({"op": "fail", "detail": "no"})]).collect(), 0)]})
            }
            Node::Wait(milliseconds) => json!({"op": "sleep", "seconds": *milliseconds as f64 / 1000.0}),
            Node::Listen => json!({"op": "listen", "type": "sim", "subject": label("")}),
            Node::Exchange => {
                all(vec![json!({"op": "emit", "type": label("")}), json!({"op": "listen", "type": label("")})])
            }
            Node::Sequence(tasks) => block(tasks.iter().map(|task| task.as_code(at)).collect(), 0),
            Node::Fork(tasks) => all(tasks.iter().map(|task| task.as_code(at)).collect()),
            Node::For { items, concurrency, body } => {
                let passes = (0..*items).map(|index| body.as_code(&format!("{at}[{index}]"))).collect();
                if concurrency.is_some() { all(passes) } else { block(passes, 0) }
            }
            Node::Child { awaited, body } => {
                let op = if *awaited { "child" } else { "spawn" };
                json!({"op": op, "name": "script", "input": {"ops": [body.as_code(&label(""))]}})
            }
        }
    }

    /// `at` is the start of its labels.
    pub fn expect(&self, at: &str, in_root: bool, expected: &mut Expected) {
        let label = format!("{at}/{}", self.number);
        match &self.node {
            Node::Effect { undoable } => {
                expected.undoable.extend((*undoable && in_root).then(|| label.clone()));
                expected.effects.insert(label, 1);
            }
            Node::Flaky(failures) => {
                expected.effects.extend([(format!("{label} steady"), *failures as usize + 1), (label, 1)])
            }
            Node::Saga(steps) => {
                for step in (0..*steps).map(|step| format!("{label}.{step}")) {
                    expected.undoable.push(step.clone());
                    expected.effects.extend([(format!("{step} undone"), 1), (step, 1)]);
                }
            }
            Node::Wait(_) => expected.timers += 1,
            Node::Listen => {
                expected.events.push(label);
                expected.consumed += 1;
            }
            Node::Exchange => expected.consumed += 1,
            Node::Sequence(tasks) | Node::Fork(tasks) => {
                tasks.iter().for_each(|task| task.expect(at, in_root, expected))
            }
            Node::For { items, body, .. } => {
                (0..*items).for_each(|index| body.expect(&format!("{at}[{index}]"), in_root, expected))
            }
            Node::Child { body, .. } => {
                expected.children += 1;
                body.expect(&label, false, expected);
            }
        }
    }
}
