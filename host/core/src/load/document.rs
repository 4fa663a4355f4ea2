//! The top level of a workflow file.

use std::sync::Arc;

use super::Loader;
use super::expressions::STANDARD_VARIABLES;
use super::node::Node;
use super::report::quoted;
use crate::definition::{Definition, Task, TaskKind, WorkflowName};

const KEYS: [&str; 9] = ["document", "input", "use", "do", "timeout", "output", "schedule", "evaluate", "$schema"];
const DOCUMENT_KEYS: [&str; 8] = ["dsl", "namespace", "name", "version", "title", "summary", "tags", "metadata"];
const DOCUMENT_FORM: &str = "document: {dsl: '1.0.3', namespace: default, name: my-workflow, version: '1.0.0'}";

impl Loader {
    pub(super) fn workflow(&mut self, root: &Node) -> (Option<WorkflowName>, Option<Definition>) {
        if !root.is_object() {
            let message = format!("a workflow is an object with `document` and `do`, but this file is {}", root.kind());
            return (self.refuse(root, message, format!("start with `{DOCUMENT_FORM}`")), None);
        }
        for member in root.members().iter().filter(|member| !KEYS.contains(&&*member.key)) {
            self.unknown_key(member, "the workflow", &KEYS[..KEYS.len() - 1]);
        }
        for (key, form) in [("document", DOCUMENT_FORM), ("do", "do: [{greet: {set: {text: hello}}}]")] {
            if root.get(key).is_none() && !self.is_misspelled(root, &[key]) {
                self.refuse_key(root, format!("the workflow has no `{key}`"), format!("add `{form}`"));
            }
        }
        let document = root.get("document");
        let name = document.and_then(|document| self.document(document));
        let metadata = document.and_then(|document| document.get("metadata"));
        let settings = metadata.map(|metadata| self.document_metadata(metadata)).unwrap_or_default();
        let hides_data = metadata.is_some_and(|metadata| self.hides_data(metadata));
        self.is_code = settings.code.is_some();
        let schedule = self.schedule(root.get("schedule"), metadata).map(Arc::new);
        if let Some(evaluate) = root.get("evaluate") {
            self.evaluate(evaluate);
        }
        let mut variables = STANDARD_VARIABLES.to_vec();
        variables.extend(self.is_code.then_some(crate::code::STEP));
        self.with_variables(&variables, |loader| {
            loader.root_task(root, name.as_ref().map_or("", |name| &name.name));
        });
        self.tasks[Definition::ROOT.0 as usize].hides_data = hides_data;
        let is_whole = self.report.count() == 0;
        let definition = name.clone().filter(|_| is_whole).map(|name| {
            let mut definition = Definition::new(name, root.value.clone(), std::mem::take(&mut self.tasks));
            definition.secrets = self.reusable.secrets.iter().cloned().collect();
            definition.schedule = schedule;
            definition.metadata = settings;
            definition
        });
        (name, definition)
    }

    fn root_task(&mut self, root: &Node, name: &str) {
        let id = self.reserve();
        if let Some(parts) = root.get("use") {
            self.declare_reusable(parts);
        }
        let mut body = Vec::new();
        for member in root.members() {
            match &*member.key {
                "use" => self.functions(),
                "do" => body = self.task_list(member, "/do", false),
                _ => {}
            }
        }
        self.tasks[id.0 as usize] = Task {
            definition: root.value.clone(),
            implicit: true,
            input: self.shaping(root, "input"),
            output: self.shaping(root, "output"),
            timeout: root.get("timeout").and_then(|timeout| self.timeout(timeout)),
            ..Task::new(name, "/", TaskKind::Sequence(body))
        };
        self.finish_reusable();
    }

    fn document(&mut self, node: &Node) -> Option<WorkflowName> {
        self.object(node, &DOCUMENT_KEYS, DOCUMENT_FORM)?;
        if let Some(dsl) = self.required(node, "dsl", "dsl: '1.0.3'")
            && let Some(text) = self.text(dsl, "dsl: '1.0.3'")
            && !semver::Version::parse(text).is_ok_and(|version| (version.major, version.minor) == (1, 0))
        {
            self.report.add(
                dsl.position,
                format!("DSL version {} is not supported", quoted(text)),
                "write `dsl: '1.0.3'`",
            );
        }
        for prose in ["title", "summary"].into_iter().filter_map(|key| node.get(key)) {
            self.text(prose, &format!("{}: Some text", prose.key));
        }
        if let Some(tags) = node.get("tags") {
            self.members(tags, "tags: {team: sales}");
        }
        let namespace = self.required(node, "namespace", "namespace: default").and_then(|part| self.name_part(part));
        let name = self.required(node, "name", "name: my-workflow").and_then(|part| self.name_part(part));
        let version = self.required(node, "version", "version: '1.0.0'").and_then(|part| self.version(part));
        Some(WorkflowName { namespace: namespace?, name: name?, version: version? })
    }

    /// A workflow's name or namespace.
    pub(super) fn name_part(&mut self, node: &Node) -> Option<String> {
        let text = self.text(node, &format!("{}: 'my-name'", node.key))?;
        let allowed = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if allowed && (1..=63).contains(&text.len()) && !text.starts_with('-') && !text.ends_with('-') {
            return Some(text.into());
        }
        let help = "use 1 to 63 ASCII letters, digits and inner hyphens, as in `ship-order`";
        self.refuse(node, format!("{} is not a valid workflow {}", quoted(text), node.key), help)
    }

    pub(super) fn version(&mut self, node: &Node) -> Option<String> {
        let text = node.as_str().map_or_else(|| node.value.to_json(), str::to_owned);
        if semver::Version::parse(&text).is_ok() {
            return Some(text);
        }
        self.refuse(
            node,
            format!("{} is not a semantic version", quoted(&text)),
            "give three numbers: `version: '1.0.0'`",
        )
    }

    fn evaluate(&mut self, node: &Node) {
        self.object(node, &["language", "mode"], "evaluate: {language: jq}");
        for (key, supported) in [("language", "jq"), ("mode", "strict")] {
            if let Some(member) = node.get(key) {
                self.word(member, &[supported]);
            }
        }
    }
}
