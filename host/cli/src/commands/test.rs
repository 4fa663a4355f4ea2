//! `test`: workflow tests written in YAML, run by the library's test kit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::{Deserialize, Deserializer};
use windlass::project::{Gathered, Project, read_text};
use windlass::testing::{self, Answer, WorkflowTest};
use windlass::{Action, CloudEvent, Diagnostic, Error, ErrorKind, Problem, Span, Status, Time, Value};
use windlass_core::diagnostic::nearest;
use windlass_core::problem::short_type;

use crate::args::Global;
use crate::failure::{Failure, Outcome};
use crate::files::{HOW_TESTS_ARE_NAMED, named_tests, tests_of};
use crate::place::Place;
use crate::render::{safe, say, say_json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "the keys `workflow` and `tests`")]
struct Suite {
    workflow: PathBuf,
    tests: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    #[serde(default, deserialize_with = "present")]
    input: Option<Value>,
    now: Option<Time>,
    horizon: Option<Span>,
    #[serde(default)]
    mocks: BTreeMap<String, Vec<Mocked>>,
    #[serde(default)]
    events: Vec<Injected>,
    #[serde(default)]
    actions: Vec<Operated>,
    expect: Expected,
}

/// Tells `null` from nothing.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mocked {
    #[serde(default)]
    output: Value,
    error: Option<BTreeMap<String, Value>>,
    times: Option<u64>,
    takes: Option<Span>,
}

#[derive(Deserialize)]
struct Injected {
    after: Option<Span>,
    #[serde(default)]
    broadcast: bool,
    #[serde(rename = "type")]
    event_type: String,
    /// Apart from the attributes, since `flatten` rounds long numbers.
    #[serde(default)]
    data: Value,
    #[serde(flatten)]
    attributes: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operated {
    after: Span,
    action: Verb,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Cancel,
    Terminate,
    Suspend,
    Resume,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    status: Option<Status>,
    #[serde(default, deserialize_with = "present")]
    output: Option<Value>,
    error: Option<BTreeMap<String, Value>>,
    #[serde(default)]
    calls: BTreeMap<String, ExpectedCalls>,
    elapsed: Option<Span>,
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

impl Mocked {
    fn answer(&self) -> Answer {
        let problem = |members: &BTreeMap<String, Value>| {
            let base = if members.contains_key("type") {
                Problem::custom("", 500)
            } else {
                Problem::new(ErrorKind::Runtime, "mocked")
            };
            members.iter().fold(base, |problem, (member, value)| problem.with(member, value.clone()))
        };
        let answer =
            self.error.as_ref().map_or_else(|| Answer::output(&self.output), |members| Answer::error(problem(members)));
        answer.times(self.times.unwrap_or(1)).takes(self.takes.map(|takes| takes.0).unwrap_or_default())
    }
}

impl Injected {
    /// Any other key is an attribute of the event, so only a near miss of this file's own keys is refused.
    fn check(&self) -> Result<(), Diagnostic> {
        let slip = self.attributes.keys().find_map(|key| Some((key, nearest(key, ["after", "broadcast"])?)));
        slip.map_or(Ok(()), |(key, near)| {
            Err(Diagnostic::new(format!("unknown key `{key}` in `events`")).help(format!("did you mean `{near}`?")))
        })
    }
}

impl Case {
    fn run(&self, project: &Project, gathered: &Gathered) -> Outcome<testing::Outcome> {
        let mut test =
            self.mocks.iter().fold(WorkflowTest::new(gathered.bundle.clone()), |test, (activity, answers)| {
                test.mock(activity, answers.iter().map(Mocked::answer))
            });
        if let Some(folder) = project.compile_cache() {
            test = test.compile_cache(Some(folder));
        }
        test = self.now.into_iter().fold(test, WorkflowTest::starting_at);
        test = self.horizon.into_iter().fold(test, |test, horizon| test.horizon(horizon.0));
        for injected in &self.events {
            let event = CloudEvent::new(&injected.event_type, "/windlass/test", injected.data.clone());
            let event = injected
                .attributes
                .iter()
                .fold(event, |event, (attribute, value)| event?.with(attribute, value.clone()))
                .map_err(Diagnostic::new)?;
            let after = injected.after.map(|after| after.0).unwrap_or_default();
            test = if injected.broadcast { test.broadcast(after, event) } else { test.event(after, event) };
        }
        for Operated { after, action } in &self.actions {
            test = test
                .act(after.0, [Action::Cancel, Action::Terminate, Action::Suspend, Action::Resume][*action as usize]);
        }
        let workflow = gathered.first.as_ref().map(|definition| definition.name.to_string()).unwrap_or_default();
        // A component that has not been built is no matter if all its calls are mocked.
        test.run(&workflow, self.input.as_ref().unwrap_or(&Value::object::<&str>([]))).map_err(|error| match error {
            Error::Refused(found) => Error::Refused(gathered.with_causes(found)).into(),
            error => error.into(),
        })
    }
}

impl Expected {
    /// How the outcome differs.
    fn differences(&self, outcome: &testing::Outcome) -> Vec<String> {
        let (instance, mut found) = (&outcome.instance, Vec::new());
        let mut compare = |subject: &str, expected: Value, actual: Value| {
            if expected != actual {
                found.push(format!("{subject}: expected {expected}, got {actual}"));
            }
        };
        let status = self.status.unwrap_or(if self.error.is_some() { Status::Faulted } else { Status::Completed });
        compare("status", status.as_str().into(), instance.status.as_str().into());
        self.output.iter().for_each(|output| compare("output", output.clone(), instance.output.clone()));
        for (member, expected) in self.error.iter().flatten() {
            let plain = |value: &Value| {
                value.as_str().filter(|_| member == "type").map_or_else(|| value.clone(), |uri| short_type(uri).into())
            };
            compare(
                &format!("error.{member}"),
                plain(expected),
                instance.error.as_ref().and_then(|error| error.get(member)).map(plain).into(),
            );
        }
        for (activity, expected) in &self.calls {
            let (subject, calls) = (format!("calls of {activity}"), outcome.calls_of(activity));
            match expected {
                ExpectedCalls::Count(count) => compare(&subject, (*count).into(), calls.count().into()),
                ExpectedCalls::Inputs(inputs) => {
                    compare(&subject, inputs.clone().into(), calls.map(|call| call.input.clone().into()).collect())
                }
            }
        }
        self.elapsed.iter().for_each(|elapsed| {
            compare("elapsed", elapsed.to_string().into(), Span(outcome.elapsed).to_string().into())
        });
        found.extend(
            instance.error.iter().filter(|_| status != instance.status).map(|error| format!("the error: {error}")),
        );
        found
    }
}

fn load(global: &Global, file: &Path) -> Outcome<(Suite, Project, Gathered)> {
    let name = file.display().to_string();
    let data = windlass_core::load::parse_data(&name, &read_text(file)?)?;
    let suite: Suite = data.to_serde().map_err(|error| Diagnostic::new(error.to_string()).at(&name, None))?;
    let mut events = suite.tests.iter().flat_map(|case| &case.events);
    events.try_for_each(Injected::check).map_err(|refusal| refusal.at(&name, None))?;
    let workflow = file.with_file_name("").join(&suite.workflow);
    let project = Place::find(global.clone(), Some(&workflow))?.project;
    let gathered = project.gather(std::slice::from_ref(&workflow))?;
    read_text(&workflow)?;
    Ok((suite, project, gathered))
}

pub fn test(global: Global, named: &[PathBuf]) -> Outcome {
    let files =
        if named.is_empty() { tests_of(&Place::find(global.clone(), None)?.project)? } else { named_tests(named)? };
    let (mut results, mut failed) = (Vec::new(), 0);
    for file in &files {
        let (suite, project, gathered) = load(&global, file)?;
        for case in &suite.tests {
            let differences = case.expect.differences(&case.run(&project, &gathered)?);
            failed += usize::from(!differences.is_empty());
            if !global.json {
                say(format!(
                    "{}  {}: {}",
                    if differences.is_empty() { "ok  " } else { "FAIL" },
                    file.display(),
                    safe(&case.name)
                ))?;
                differences.iter().try_for_each(|difference| say(format!("      {}", safe(difference))))?;
            }
            results.push(serde_json::json!({"file": file.display().to_string(), "name": case.name, "passed": differences.is_empty(), "differences": differences}));
        }
    }
    if results.is_empty() {
        return Err(Failure::refused("there are no tests", HOW_TESTS_ARE_NAMED));
    }
    if global.json {
        say_json(&results)?
    } else {
        say(format!("{} passed, {failed} failed", results.len() - failed))?
    }
    Ok(ExitCode::from(u8::from(failed > 0)))
}
