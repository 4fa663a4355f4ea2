//! What a test file expects, and how an outcome differs from it.

use std::collections::BTreeMap;

use serde::Deserialize;
use windlass::testing::Outcome;
use windlass::{Asked, Problem, Span, Status, Value};
use windlass_core::problem::short_type;

use super::names::Names;
use super::present;

type Members = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    status: Option<Status>,
    #[serde(default, deserialize_with = "present")]
    output: Option<Value>,
    error: Option<Members>,
    #[serde(default)]
    calls: BTreeMap<String, ExpectedCalls>,
    elapsed: Option<Span>,
    #[serde(default, deserialize_with = "present")]
    context: Option<Value>,
    #[serde(default)]
    labels: Members,
    #[serde(default)]
    queries: Members,
    answers: Option<Vec<ExpectedAnswer>>,
    /// Part of the reason why a migration is refused.
    unmoved: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
enum ExpectedCalls {
    Count(usize),
    Inputs(Vec<Value>),
}

impl TryFrom<Value> for ExpectedCalls {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Array(inputs) => Ok(Self::Inputs(inputs.into_vec())),
            other => other.to_serde().map(Self::Count).map_err(|_| "expected a count, or a list of inputs"),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
enum ExpectedAnswer {
    /// As [`written`] gives it.
    Exactly(Value),
    Refusal(Members),
}

impl TryFrom<Value> for ExpectedAnswer {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        const FORMS: &str = "expected `{reply: …}`, `{problem: {…}}`, `notTaken`, `taken` or `unanswered`";
        let only = |name| value.get(name).filter(|_| value.as_object().is_some_and(|members| members.len() == 1));
        if let Some(members) = only("problem") {
            return members.to_serde().map(Self::Refusal).map_err(|_| FORMS);
        }
        let is_known = only("reply").is_some() || matches!(value.as_str(), Some("notTaken" | "taken" | "unanswered"));
        if is_known { Ok(Self::Exactly(value)) } else { Err(FORMS) }
    }
}

/// An answer as a test file has it.
fn written(asked: &Asked) -> Value {
    match asked {
        Asked::Reply(reply) => Value::object([("reply", reply.clone())]),
        Asked::Refused(problem) => Value::object([("problem", problem.clone().into())]),
        Asked::NotTaken => "notTaken".into(),
        Asked::Unanswered => "unanswered".into(),
        _ => "taken".into(),
    }
}

/// A label is text, however the test spells it, and several values have no order.
fn as_label(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Array(values) if values.len() == 1 => as_label(&values[0]),
        Value::Array(values) => itertools::sorted(values.iter().map(Value::to_plain_text)).map(Value::from).collect(),
        other => other.to_plain_text().into(),
    }
}

#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn compare(&mut self, subject: &str, expected: &Value, actual: &Value) {
        if expected != actual {
            self.0.push(format!("{subject}: expected {expected}, got {actual}"));
        }
    }

    fn compare_problem(&mut self, subject: &str, members: &Members, problem: Option<&Problem>) {
        for (member, expected) in members {
            let plain = |value: &Value| {
                value.as_str().filter(|_| member == "type").map_or_else(|| value.clone(), |uri| short_type(uri).into())
            };
            let actual = problem.and_then(|problem| problem.get(member)).map(plain);
            self.compare(&format!("{subject}.{member}"), &plain(expected), &actual.into());
        }
    }
}

impl Expected {
    /// The activities whose calls it counts.
    pub fn activities(&self) -> impl Iterator<Item = &String> {
        self.calls.keys()
    }

    /// How the outcome differs.
    pub fn differences(&self, outcome: &Outcome, names: &Names) -> Vec<String> {
        let instance = &outcome.instance;
        let mut found = Differences::default();
        let status = self.status.unwrap_or(if self.error.is_some() { Status::Faulted } else { Status::Completed });
        found.compare("status", &status.as_str().into(), &instance.status.as_str().into());
        if let Some(output) = &self.output {
            found.compare("output", output, &instance.output);
        }
        if let Some(members) = &self.error {
            found.compare_problem("error", members, instance.error.as_ref());
        }
        self.compare_calls(outcome, names, &mut found);
        if let Some(elapsed) = self.elapsed {
            found.compare("elapsed", &elapsed.to_string().into(), &Span(outcome.elapsed).to_string().into());
        }
        self.compare_state(outcome, &mut found);
        self.compare_answers(outcome, &mut found);
        self.compare_migrations(outcome, &mut found);
        if let Some(error) = instance.error.as_ref().filter(|_| status != instance.status) {
            found.0.push(format!("the error: {error}"));
            found.0.extend(error.text("traceback").lines().map(|line| format!("  {line}")));
        }
        found.0
    }

    fn compare_calls(&self, outcome: &Outcome, names: &Names, found: &mut Differences) {
        for (activity, expected) in &self.calls {
            let subject = format!("calls of {activity}");
            let activity = names.activity(activity);
            let calls = outcome.calls_of(&activity);
            match expected {
                ExpectedCalls::Count(count) => found.compare(&subject, &(*count).into(), &calls.count().into()),
                ExpectedCalls::Inputs(inputs) => {
                    let actual = calls.map(|call| Value::from(call.input.clone())).collect();
                    found.compare(&subject, &inputs.clone().into(), &actual);
                }
            }
        }
    }

    fn compare_state(&self, outcome: &Outcome, found: &mut Differences) {
        let instance = &outcome.instance;
        if let Some(context) = &self.context {
            found.compare("context", context, &instance.context);
        }
        for (name, expected) in &self.labels {
            let actual = instance.labels.get(name).map(as_label).unwrap_or_default();
            found.compare(&format!("label {name}"), &as_label(expected), &actual);
        }
        for (name, expected) in &self.queries {
            match outcome.queries.get(name) {
                Some(actual) => found.compare(&format!("query {name}"), expected, actual),
                None if instance.queries.contains(name) => found.0.push(format!("query {name}: its expression fails")),
                None => found.0.push(format!("query {name}: the workflow has none of that name")),
            }
        }
    }

    fn compare_answers(&self, outcome: &Outcome, found: &mut Differences) {
        let Some(answers) = &self.answers else { return };
        found.compare("answers", &answers.len().into(), &outcome.answers.len().into());
        for (number, (expected, asked)) in (1..).zip(answers.iter().zip(&outcome.answers)) {
            let subject = format!("answer {number}");
            match (expected, asked) {
                (ExpectedAnswer::Exactly(expected), _) => found.compare(&subject, expected, &written(asked)),
                (ExpectedAnswer::Refusal(members), Asked::Refused(problem)) => {
                    found.compare_problem(&format!("{subject}: problem"), members, Some(problem));
                }
                (ExpectedAnswer::Refusal(_), _) => {
                    found.0.push(format!("{subject}: expected a problem, got {}", written(asked)));
                }
            }
        }
    }

    /// A refusal fails the test unless it is expected.
    fn compare_migrations(&self, outcome: &Outcome, found: &mut Differences) {
        let refusals = outcome.migrations.iter().flat_map(|migrated| &migrated.refused);
        let reasons: Vec<_> = refusals.map(|unmoved| &unmoved.reason).collect();
        let is_expected = |reason: &str| self.unmoved.as_ref().is_some_and(|part| reason.contains(part));
        for reason in reasons.iter().filter(|reason| !is_expected(reason)) {
            found.0.push(format!("the migration was refused: {reason}"));
        }
        if self.unmoved.is_some() && reasons.is_empty() {
            found.0.push("unmoved: expected a migration to be refused, and none was".into());
        }
    }
}
