//! What a test file does to its instance: events, requests, callbacks and an operator's actions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use windlass::testing::WorkflowTest;
use windlass::{Action, Bundle, CloudEvent, Diagnostic, MigrationOptions, RerunOptions, Span, Value};
use windlass_core::diagnostic::nearest;

use crate::failure::Outcome;

const DEFAULT_WAIT: Duration = Duration::from_secs(30);

fn since_the_start(after: Option<Span>) -> Duration {
    after.map(|after| after.0).unwrap_or_default()
}

/// An event or a request.
#[derive(Deserialize)]
pub struct Injected {
    after: Option<Span>,
    #[serde(default)]
    broadcast: bool,
    wait: Option<Span>,
    #[serde(rename = "type")]
    event_type: String,
    /// Apart from the attributes, since `flatten` rounds long numbers.
    #[serde(default)]
    data: Value,
    #[serde(flatten)]
    attributes: BTreeMap<String, Value>,
}

impl Injected {
    pub fn check_as_event(&self) -> Result<(), Diagnostic> {
        if self.wait.is_some() {
            return Err(Diagnostic::new("an event has no `wait`").help("put it under `requests`"));
        }
        self.check_keys("events", ["after", "broadcast"])
    }

    pub fn check_as_request(&self) -> Result<(), Diagnostic> {
        if self.broadcast {
            return Err(Diagnostic::new("a request cannot be broadcast").help("put it under `events`"));
        }
        self.check_keys("requests", ["after", "wait"])
    }

    /// Any other key is an attribute of the event, so only a near miss of this file's own keys is refused.
    fn check_keys(&self, list: &str, own: [&str; 2]) -> Result<(), Diagnostic> {
        let slip = self.attributes.keys().find_map(|key| Some((key, nearest(key, own)?)));
        slip.map_or(Ok(()), |(key, near)| {
            Err(Diagnostic::new(format!("unknown key `{key}` in `{list}`")).help(format!("did you mean `{near}`?")))
        })
    }

    fn event(&self) -> Result<CloudEvent, Diagnostic> {
        let mut event = CloudEvent::new(&self.event_type, "/windlass/test", self.data.clone());
        for (attribute, value) in &self.attributes {
            event = event.and_then(|event| event.with(attribute, value.clone()));
        }
        event.map_err(Diagnostic::new)
    }

    pub fn send(&self, test: WorkflowTest) -> Outcome<WorkflowTest> {
        let after = since_the_start(self.after);
        Ok(if self.broadcast { test.broadcast(after, self.event()?) } else { test.event(after, self.event()?) })
    }

    pub fn ask(&self, test: WorkflowTest) -> Outcome<WorkflowTest> {
        Ok(test.request(since_the_start(self.after), self.event()?, self.wait.map_or(DEFAULT_WAIT, |wait| wait.0)))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Callback {
    after: Option<Span>,
    link: Option<usize>,
    #[serde(default)]
    data: Value,
}

impl Callback {
    pub fn follow(&self, test: WorkflowTest) -> WorkflowTest {
        let after = since_the_start(self.after);
        match self.link {
            Some(link) => test.callback_to(after, link, self.data.clone()),
            None => test.callback(after, self.data.clone()),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operated {
    after: Span,
    action: Verb,
    /// The edited workflow.
    to: Option<PathBuf>,
    /// A task that is mapped to nothing is gone for good.
    #[serde(default)]
    map: BTreeMap<String, Option<String>>,
    from: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Cancel,
    Terminate,
    Suspend,
    Resume,
    Migrate,
    Rerun,
}

impl Operated {
    pub fn check(&self) -> Result<(), Diagnostic> {
        let migrates = self.action == Verb::Migrate;
        let reruns = self.action == Verb::Rerun;
        let rules = [
            (migrates && self.to.is_none(), "`migrate` needs `to`, the edited workflow's file"),
            (reruns && self.from.is_none(), "`rerun` needs `from`, a top-level task"),
            (!migrates && !reruns && self.to.is_some(), "`to` goes with `migrate` and `rerun`"),
            (!migrates && !self.map.is_empty(), "`map` goes with `migrate`"),
            (!reruns && self.from.is_some(), "`from` goes with `rerun`"),
        ];
        rules.into_iter().find(|(is_broken, _)| *is_broken).map_or(Ok(()), |(_, rule)| Err(Diagnostic::new(rule)))
    }

    pub fn edited_file(&self) -> Option<&Path> {
        self.to.as_deref()
    }

    pub fn take(&self, test: WorkflowTest, gather: impl FnOnce(&Path) -> Outcome<Bundle>) -> Outcome<WorkflowTest> {
        let after = self.after.0;
        let edited = self.to.as_deref().map(gather).transpose()?;
        Ok(match self.action {
            Verb::Cancel => test.act(after, Action::Cancel),
            Verb::Terminate => test.act(after, Action::Terminate),
            Verb::Suspend => test.act(after, Action::Suspend),
            Verb::Resume => test.act(after, Action::Resume),
            Verb::Migrate => test.migrate(after, edited.unwrap_or_default(), self.migration()),
            Verb::Rerun => {
                let options = RerunOptions::from(self.from.clone().unwrap_or_default());
                match edited {
                    Some(edited) => test.deploy(after, edited).rerun(after, options.latest()),
                    None => test.rerun(after, options),
                }
            }
        })
    }

    fn migration(&self) -> MigrationOptions {
        let renames = self.map.iter().map(|(old, new)| (old, new.as_deref().unwrap_or_default()));
        renames.fold(MigrationOptions::new(), |options, (old, new)| options.map(old, new))
    }
}
