//! `use`: the parts that a workflow defines once and names elsewhere.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::expressions::is_identifier_character;
use super::node::Node;
use super::report::quoted;
use super::task_list::Place;
use super::{Loader, Target};
use crate::definition::{TaskId, TaskKind};
use crate::diagnostic::Position;
use crate::{duration, limits};

/// The sections whose entries are compiled at each use, so that they see the variables there.
const INLINED: [&str; 4] = ["errors", "retries", "timeouts", "authentications"];

#[derive(Default)]
pub(super) struct Reusable {
    pub secrets: IndexSet<Arc<str>>,
    parts: Option<Node>,
    used: HashSet<(&'static str, Arc<str>)>,
    inlined_bytes: usize,
    /// In the order of `use.functions`.
    functions: Vec<Function>,
    /// The one being loaded.
    current: Option<usize>,
    /// The calls outside any function.
    calls: Vec<FunctionCall>,
}

#[derive(Default)]
struct Function {
    body: Option<TaskId>,
    /// Of its deepest task, counting the functions behind the calls that are linked.
    depth: usize,
    /// Those not yet linked.
    calls: Vec<FunctionCall>,
}

#[derive(Clone, Copy)]
struct FunctionCall {
    task: TaskId,
    callee: usize,
    position: Position,
    depth: usize,
}

impl Reusable {
    fn entries(&self, section: &str) -> Option<&Node> {
        self.parts.as_ref()?.get(section)
    }

    pub fn note_depth(&mut self, depth: usize) {
        if let Some(current) = self.current {
            self.functions[current].depth = self.functions[current].depth.max(depth);
        }
    }

    /// Records the call if `name` is a function.
    pub fn note_call(&mut self, task: TaskId, name: &str, position: Position, depth: usize) -> bool {
        let index = self.entries("functions").and_then(|functions| functions.value.as_object()?.get_index_of(name));
        let Some(callee) = index else { return false };
        let calls = self.current.map_or(&mut self.calls, |current| &mut self.functions[current].calls);
        calls.push(FunctionCall { task, callee, position, depth });
        true
    }
}

impl Loader {
    pub(super) fn declare_reusable(&mut self, parts: &Node) {
        for section in self.members(parts, "use: {secrets: [api-key]}").unwrap_or_default() {
            match &*section.key {
                "secrets" => self.declare_secrets(section),
                "extensions" => {
                    let help = "define the shared tasks in `use.functions`, and call them";
                    self.refuse_key(section, "`use.extensions` is not supported", help);
                }
                "catalogs" => {
                    let help = "define the functions in `use.functions`, or call a WebAssembly component";
                    self.refuse_key(section, "remote catalogs are not supported", help);
                }
                key if key == "functions" || INLINED.contains(&key) => {
                    self.members(section, &format!("{key}: {{myName: {{…}}}}"));
                }
                _ => self.unknown_key(section, "`use`", &[&INLINED[..], &["functions", "secrets"]].concat()),
            }
        }
        let functions = parts.get("functions").map_or(&[][..], Node::members);
        self.reusable.functions = functions.iter().map(|_| Function::default()).collect();
        self.reusable.parts = Some(parts.clone());
    }

    fn declare_secrets(&mut self, list: &Node) {
        const FORM: &str = "secrets: [api-key]";
        for item in self.items(list, FORM).unwrap_or_default() {
            if let Some(name) = self.text(item, FORM)
                && self.reusable.secrets.insert(name.into())
            {
                self.refer(item.position, Target::Secret(name.into()));
            }
        }
    }

    pub(super) fn check_secret(&mut self, node: &Node, name: &str) {
        if !self.reusable.secrets.contains(name) {
            let help = match self.reusable.secrets.is_empty() {
                true => format!("declare it: {}", quoted(&format!("use: {{secrets: [{name}]}}"))),
                false => {
                    self.report.suggest(name, "`use.secrets` has", self.reusable.secrets.iter().map(|name| &**name))
                }
            };
            self.report.add(node.position, format!("no secret {} in `use.secrets`", quoted(name)), help);
        }
    }

    /// Checks the secrets that an expression names as `$secrets.name` or `$secrets["name"]`.
    pub(super) fn check_secrets_in(&mut self, node: &Node, source: &str) {
        for after in source.split("$secrets").skip(1) {
            let name = match after.strip_prefix("[\"").or_else(|| after.strip_prefix(".\"")) {
                Some(rest) => rest.split('"').next().filter(|name| !name.contains('\\')),
                None => after.strip_prefix('.').and_then(|rest| rest.split(|c| !is_identifier_character(c)).next()),
            };
            if let Some(name) = name.filter(|name| !name.is_empty()) {
                self.check_secret(node, name);
            }
        }
    }

    /// `node` itself, or the entry of `use.SECTION` that it names.
    pub(super) fn inline_or_reused(&mut self, node: &Node, section: &'static str) -> Option<Node> {
        let Some(name) = node.as_str() else { return Some(node.clone()) };
        let entries = self.reusable.entries(section);
        let Some(entry) = entries.and_then(|entries| entries.get(name)).cloned() else {
            let names = entries.map_or(&[][..], Node::members).iter().map(|entry| &*entry.key);
            let help = match duration::parse(name) {
                Ok(meant) if section == "timeouts" => {
                    format!("write `timeout: {{after: {}}}`", duration::to_iso(meant))
                }
                _ if entries.is_none() => "define it there, or write the definition here as an object".into(),
                _ => self.report.suggest(name, "it has", names),
            };
            return self.refuse(node, format!("no {} in `use.{section}`", quoted(name)), help);
        };
        self.reusable.used.insert((section, entry.key.clone()));
        if self.reusable.inlined_bytes > limits::VALUE_BYTES {
            return None;
        }
        self.reusable.inlined_bytes += entry.value.bytes();
        if self.reusable.inlined_bytes > limits::VALUE_BYTES {
            let message = format!("the parts taken from `use` add up to more than {} bytes", limits::VALUE_BYTES);
            return self.refuse(node, message, "use them in a function, and call that");
        }
        Some(entry)
    }

    pub(super) fn functions(&mut self) {
        let Some(functions) = self.reusable.entries("functions").cloned() else { return };
        for (index, function) in functions.members().iter().enumerate() {
            if super::call::is_built_in(&function.key) {
                self.refuse_key(function, format!("`{}` is a built-in call", function.key), "rename the function");
            }
            self.reusable.current = Some(index);
            self.reusable.functions[index].body = self.task(function, "/use/functions", Place::Function);
        }
        self.reusable.current = None;
    }

    /// Checks what nothing used, and links each call to its function.
    pub(super) fn finish_reusable(&mut self) {
        for section in INLINED {
            let Some(entries) = self.reusable.entries(section).cloned() else { continue };
            for entry in entries.members() {
                if !self.reusable.used.contains(&(section, entry.key.clone())) {
                    self.with_variables(&["error"], |loader| match section {
                        "errors" => drop(loader.inline_error(entry)),
                        "retries" => drop(loader.inline_retry(entry)),
                        "timeouts" => drop(loader.inline_timeout(entry)),
                        _ => drop(loader.inline_authentication(entry)),
                    });
                }
            }
        }
        for call in std::mem::take(&mut self.reusable.calls) {
            self.link(call, &mut Vec::new());
        }
        for index in 0..self.reusable.functions.len() {
            self.measure(index, &mut Vec::new());
        }
    }

    /// Gives a call its body, and returns how deep the tasks under it go. `callers` are the functions around it.
    fn link(&mut self, call: FunctionCall, callers: &mut Vec<usize>) -> usize {
        if let (TaskKind::Function { body, .. }, Some(callee)) =
            (&mut self.tasks[call.task.0 as usize].kind, self.reusable.functions[call.callee].body)
        {
            *body = callee;
        }
        if callers.contains(&call.callee) {
            let help = "functions cannot be recursive; loop with `for` or a `then` that names an earlier task";
            self.report.add(call.position, "this call leads back to the function that it is in", help);
            return 0;
        }
        let depth = match callers.len() < limits::TASK_DEPTH {
            true => call.depth + self.measure(call.callee, callers),
            false => usize::MAX,
        };
        if depth > limits::TASK_DEPTH {
            let message = format!("through this call, tasks nest more than {} deep", limits::TASK_DEPTH);
            self.report.add(call.position, message, "move the inner ones into a child workflow");
            return 0;
        }
        depth
    }

    fn measure(&mut self, index: usize, callers: &mut Vec<usize>) -> usize {
        callers.push(index);
        for call in std::mem::take(&mut self.reusable.functions[index].calls) {
            let depth = self.link(call, callers);
            self.reusable.functions[index].depth = self.reusable.functions[index].depth.max(depth);
        }
        callers.pop();
        self.reusable.functions[index].depth
    }
}
