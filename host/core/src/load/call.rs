//! `call` and `run`.

use super::expressions::is_expression;
use super::node::Node;
use super::report::quoted;
use super::{Loader, Target};
use crate::definition::{Child, TaskId, TaskKind, Template, WorkflowName};

const OTHER_PROTOCOLS: [&str; 4] = ["grpc", "asyncapi", "a2a", "mcp"];
const PROCESSES: [&str; 3] = ["container", "shell", "script"];
const CHILD_FORM: &str = "workflow: {namespace: default, name: ship, version: latest}";

/// Whether `call` gives this name a meaning of its own.
pub(super) fn is_built_in(name: &str) -> bool {
    ["http", "openapi", "persistencePoint", "suspend"].contains(&name) || OTHER_PROTOCOLS.contains(&name)
}

impl Loader {
    pub(super) fn call(&mut self, id: TaskId, task: &Node, node: &Node) -> Option<TaskKind> {
        let name = self.text(node, "call: payments.charge")?;
        if let Some(kind) = crate::code::kind_of(name).filter(|_| self.is_code) {
            return Some(kind);
        }
        if name == "http" {
            return self.http(task).map(|call| TaskKind::Http(Box::new(call)));
        }
        if name == "openapi" {
            return self.openapi(task).map(|call| TaskKind::Http(Box::new(call)));
        }
        if OTHER_PROTOCOLS.contains(&name) {
            let help = "use `call: http`, or a WebAssembly component that speaks the protocol";
            return self.refuse(node, format!("`call: {name}` is not supported"), help);
        }
        if is_built_in(name) {
            if let Some(with) = task.get("with") {
                self.refuse_key(
                    with,
                    format!("`{name}` takes no `with`"),
                    "remove it; the task passes its input through",
                );
            }
            return Some(if name == "suspend" { TaskKind::Suspend } else { TaskKind::PersistencePoint });
        }
        let faults = self.report.count();
        let with = task.get("with").and_then(|with| self.arguments(with)).filter(|_| self.report.count() == faults);
        if self.reusable.note_call(id, name, node.position, self.depth) {
            // `finish_reusable` fills in the body, which may come later in the file.
            return Some(TaskKind::Function { body: id, with });
        }
        if is_expression(node) || name.is_empty() {
            return self.refuse(
                node,
                "`call` needs a name that is written out",
                "choose between calls with a `switch`",
            );
        }
        if name.contains("://") || name.contains('@') {
            let message = format!("{} is in a remote catalog, which is not supported", quoted(name));
            return self.refuse(node, message, "define it in `use.functions`, or call a WebAssembly component");
        }
        self.refer(node.position, Target::Activity { name: name.into(), with: with.clone() });
        Some(TaskKind::Call { activity: name.into(), with })
    }

    pub(super) fn run(&mut self, node: &Node) -> Option<TaskKind> {
        self.members(node, &format!("run: {{{CHILD_FORM}}}"))?;
        if let Some(process) = PROCESSES.iter().find_map(|key| node.get(key)) {
            let message = format!("`run.{}` is not supported, because it leaves the sandbox", process.key);
            self.refuse_key(process, message, "put the code in a WebAssembly component and `call` it");
            return None;
        }
        self.object(node, &["workflow", "await", "return"], CHILD_FORM);
        if let Some(choice) = node.get("return").filter(|choice| choice.as_str() != Some("stdout")) {
            self.refuse_key(
                choice,
                "`return` has no effect on a workflow",
                "shape the child's result with `output.as`",
            );
        }
        let awaited = self.flag(node, "await").unwrap_or(true);
        let workflow = self.required(node, "workflow", CHILD_FORM)?;
        let child = Box::new(self.child(workflow)?);
        Some(if awaited { TaskKind::CallWorkflow(child) } else { TaskKind::InvokeWorkflow(child) })
    }

    fn child(&mut self, node: &Node) -> Option<Child> {
        self.object(node, &["namespace", "name", "version", "input"], CHILD_FORM)?;
        let input = node.get("input").and_then(|input| self.arguments(input));
        let [namespace, name, version] = ["namespace", "name", "version"].map(|key| self.child_part(node, key));
        let child = Child { namespace: namespace?, name: name?, version: version?, input };
        let written = [&child.namespace, &child.name, &child.version].map(|part| match part {
            Template::Literal(value) => value.as_str().map(str::to_owned),
            _ => None,
        });
        let target = match written {
            [Some(namespace), Some(name), Some(version)] => Target::Workflow(WorkflowName { namespace, name, version }),
            _ => Target::AnyWorkflow,
        };
        self.refer(node.get("name")?.position, target);
        Some(child)
    }

    fn child_part(&mut self, child: &Node, key: &str) -> Option<Template> {
        let node = self.required(child, key, CHILD_FORM)?;
        if is_expression(node) {
            return self.expression(node).map(Template::Expression);
        }
        let text = match key {
            "version" if node.as_str() == Some(WorkflowName::LATEST) => WorkflowName::LATEST.into(),
            "version" => self.version(node)?,
            _ => self.name_part(node)?,
        };
        Some(Template::Literal(text.into()))
    }
}
