//! `test`: workflow tests written in YAML, run by the library's test kit.

mod expected;
mod names;
mod stimuli;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use itertools::Itertools;
use serde::{Deserialize, Deserializer};
use windlass::project::{Gathered, Project, read_text};
use windlass::testing::{self, Answer, WorkflowTest};
use windlass::{Diagnostic, Error, ErrorKind, Problem, Span, Time, Value};

use self::expected::Expected;
use self::names::Names;
use self::stimuli::{Callback, Injected, Operated};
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
    requests: Vec<Injected>,
    #[serde(default)]
    callbacks: Vec<Callback>,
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

impl Case {
    fn check(&self) -> Result<(), Diagnostic> {
        self.events.iter().try_for_each(Injected::check_as_event)?;
        self.requests.iter().try_for_each(Injected::check_as_request)?;
        self.actions.iter().try_for_each(Operated::check)
    }

    fn activities(&self) -> impl Iterator<Item = &String> {
        self.mocks.keys().chain(self.expect.activities()).unique()
    }

    /// A name that stands for nothing fails the test, whatever else happened.
    fn differences(&self, outcome: &testing::Outcome, names: &Names) -> Vec<String> {
        let objections = self.activities().filter_map(|name| names.objection(name, outcome));
        objections.chain(self.expect.differences(outcome, names)).collect()
    }

    fn run(&self, file: &Path, project: &Project, gathered: &Gathered, names: &Names) -> Outcome<testing::Outcome> {
        let prepared = |bundle| self.mocks.keys().try_fold(bundle, |bundle, mocked| names.prepare(bundle, mocked));
        let bundle =
            prepared(gathered.bundle.clone()).map_err(|refusal| refusal.at(file.display().to_string(), None))?;
        let mut test = self.mocks.iter().fold(WorkflowTest::new(bundle), |test, (name, answers)| {
            test.mock(&names.activity(name), answers.iter().map(Mocked::answer))
        });
        if let Some(folder) = project.compile_cache() {
            test = test.compile_cache(Some(folder));
        }
        test = self.now.into_iter().fold(test, WorkflowTest::starting_at);
        test = self.horizon.into_iter().fold(test, |test, horizon| test.horizon(horizon.0));
        for event in &self.events {
            test = event.send(test)?;
        }
        for request in &self.requests {
            test = request.ask(test)?;
        }
        for callback in &self.callbacks {
            test = callback.follow(test);
        }
        for action in &self.actions {
            test = action.take(test, |edited| Ok(prepared(gather(project, &beside(file, edited))?.bundle)?))?;
        }
        let workflow = gathered.wanted_name();
        // A component that has not been built is no matter if all its calls are mocked.
        test.run(&workflow, self.input.as_ref().unwrap_or(&Value::object::<&str>([]))).map_err(|error| match error {
            Error::Refused(found) => Error::Refused(gathered.with_causes(found)).into(),
            // The workflow is in a component that could not be read.
            Error::NotFound(_) if !gathered.with_causes([]).is_empty() => {
                Error::Refused(gathered.with_causes([])).into()
            }
            error => error.into(),
        })
    }
}

fn load(global: &Global, file: &Path) -> Outcome<(Suite, Project, Gathered)> {
    let name = file.display().to_string();
    let data = windlass_core::load::parse_data(&name, &read_text(file)?)?;
    let suite: Suite = data.to_serde().map_err(|error| Diagnostic::new(error.to_string()).at(&name, None))?;
    suite.tests.iter().try_for_each(Case::check).map_err(|refusal| refusal.at(&name, None))?;
    let workflow = beside(file, &suite.workflow);
    let project = Place::find(global.clone(), Some(&workflow))?.project;
    let gathered = gather(&project, &workflow)?;
    Ok((suite, project, gathered))
}

fn beside(file: &Path, relative: &Path) -> PathBuf {
    file.with_file_name("").join(relative)
}

/// A component that cannot be read is let pass, since its calls may be mocked. The workflow itself is not.
fn gather(project: &Project, workflow: &Path) -> Outcome<Gathered> {
    let gathered = project.gather_for(workflow)?;
    if !gathered.wants_code() {
        read_text(workflow)?;
    }
    Ok(gathered)
}

pub async fn test(global: Global, named: &[PathBuf]) -> Outcome {
    let files =
        if named.is_empty() { tests_of(&Place::find(global.clone(), None)?.project)? } else { named_tests(named)? };
    let (mut results, mut failed) = (Vec::new(), 0);
    for file in &files {
        let (suite, project, gathered) = load(&global, file)?;
        let used: Vec<_> = suite.tests.iter().flat_map(Case::activities).collect();
        let mut names = Names::of(&project, &gathered, &used).await;
        for edited in suite.tests.iter().flat_map(|case| &case.actions).filter_map(Operated::edited_file) {
            names.add_files(&gather(&project, &beside(file, edited))?.bundle);
        }
        for case in &suite.tests {
            let differences = case.differences(&case.run(file, &project, &gathered, &names)?, &names);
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
