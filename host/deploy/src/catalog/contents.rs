//! What a catalog needs to know of a deployment, so that it need not load it again.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use windlass_activity::components::digest;
use windlass_core::Value;
use windlass_core::definition::{Child, Definition, TaskKind, Template, WorkflowName};

use super::{Keeping, Stored};
use crate::Manifest;

#[derive(Clone, Debug)]
pub struct Contents {
    pub stored: Stored,
    /// In the order of their versions.
    pub(super) workflows: Vec<Workflow>,
}

#[derive(Clone, Debug)]
pub(super) struct Workflow {
    pub name: WorkflowName,
    pub text: Arc<str>,
    pub calls: Vec<String>,
    pub trigger: Option<String>,
}

pub(super) fn text_digest(text: &str) -> Arc<str> {
    digest(text.as_bytes())[..16].into()
}

/// `NAMESPACE.NAME`, unless an expression chooses.
fn written_label(child: &Child) -> Option<String> {
    match (&child.namespace, &child.name) {
        (Template::Literal(namespace), Template::Literal(name)) => {
            Some(format!("{}.{}", namespace.as_str()?, name.as_str()?))
        }
        _ => None,
    }
}

fn trigger(definition: &Definition) -> Option<String> {
    let document = &definition.document;
    let settings = ["timezone", "overlap"]
        .map(|key| Some((key.into(), document.get("document")?.get("metadata")?.get(key)?.clone())));
    let schedule = document.get("schedule")?.as_object()?.iter().map(|(key, value)| (key.clone(), value.clone()));
    let members: Vec<(windlass_core::Text, Value)> = schedule.chain(settings.into_iter().flatten()).collect();
    Some(members.iter().map(|(key, value)| format!("{} {}", &**key, value.to_plain_text())).join(", "))
}

impl Contents {
    pub fn of<'a>(manifest: &Manifest, definitions: impl Iterator<Item = &'a Definition>) -> Self {
        let mut stored = Stored {
            components: manifest.components.values().map(|pinned| pinned.digest.clone()).collect(),
            keeping: Keeping::Runnable,
            ..Stored::default()
        };
        let mut workflows = Vec::new();
        for definition in definitions {
            stored.patterns.extend(definition.patterns());
            let mut calls = BTreeSet::new();
            for task in &definition.tasks {
                match &task.kind {
                    TaskKind::CallWorkflow(child) | TaskKind::InvokeWorkflow(child) => match written_label(child) {
                        Some(label) => drop(stored.children.insert(label.into())),
                        None => stored.starts_any_child = true,
                    },
                    TaskKind::Call { activity, .. } => {
                        calls.extend(activity.split_once('.').map(|(component, _)| component))
                    }
                    TaskKind::Code(_) => calls.extend(manifest.components.keys().map(String::as_str)),
                    _ => {}
                }
            }
            // The text of a workflow in code is in its component.
            let body = definition.metadata.code.as_ref().and_then(|code| manifest.components.get(&*code.component));
            let text = manifest.wording(&definition.name) + body.map_or("", |body| &body.digest);
            workflows.push(Workflow {
                name: definition.name.clone(),
                text: text_digest(&text),
                calls: calls.into_iter().map(String::from).collect(),
                trigger: trigger(definition),
            });
        }
        workflows.sort_by_cached_key(|workflow| semver::Version::parse(&workflow.name.version).ok());
        Self { stored, workflows }
    }
}
