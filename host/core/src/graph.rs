//! Draws a workflow as a Mermaid flowchart.

use std::collections::BTreeSet;

use crate::definition::{Backoff, Definition, Flow, RetryPolicy, TaskId, TaskKind, Template, Try};
use crate::problem::shortened;

/// The flowchart's text. A task that holds others is a subgraph, and each function that is called is drawn once.
pub fn mermaid(definition: &Definition) -> String {
    let mut chart =
        Chart { definition, nodes: String::new(), edges: String::new(), depth: 1, functions: BTreeSet::new() };
    let tasks = chart.tasks_of(Definition::ROOT);
    chart.line(r#"start(("start"))"#);
    chart.edge("start", "", &tasks.first().map_or("finish".into(), |first| node(*first)));
    chart.list(tasks, None);
    chart.line(r#"finish((("end")))"#);
    let mut drawn = BTreeSet::new();
    while let Some(function) = chart.functions.pop_first() {
        if drawn.insert(function) {
            chart.lone_task(function);
        }
    }
    // A node belongs to the subgraph that first mentions it, so the edges come last.
    format!("flowchart TD\n{}{}", chart.nodes, chart.edges)
}

struct Chart<'a> {
    definition: &'a Definition,
    nodes: String,
    edges: String,
    depth: usize,
    /// Called, and perhaps not yet drawn.
    functions: BTreeSet<TaskId>,
}

impl<'a> Chart<'a> {
    fn tasks_of(&self, sequence: TaskId) -> &'a [TaskId] {
        if let TaskKind::Sequence(tasks) = &self.definition[sequence].kind { tasks } else { &[] }
    }

    fn line(&mut self, text: &str) {
        self.nodes += &format!("{}{text}\n", "  ".repeat(self.depth));
    }

    fn edge(&mut self, from: &str, label: &str, to: &str) {
        self.arrow(from, "-->", label, to);
    }

    fn arrow(&mut self, from: &str, style: &str, label: &str, to: &str) {
        let label = if label.is_empty() { String::new() } else { format!("|\"{}\"|", escaped(label)) };
        self.edges += &format!("  {from} {style}{label} {to}\n");
    }

    fn subgraph(&mut self, id: TaskId, title: &str, draw: impl FnOnce(&mut Self)) {
        self.line(&format!("subgraph {}[\"{}\"]", node(id), escaped(title)));
        self.depth += 1;
        draw(self);
        self.depth -= 1;
        self.line("end");
    }

    fn sequence(&mut self, id: TaskId, title: &str) {
        self.subgraph(id, title, |chart| chart.list(chart.tasks_of(id), Some(id)));
    }

    /// Draws the tasks of the sequence `owner`, or of the workflow itself, and the ways between them.
    fn list(&mut self, tasks: &[TaskId], owner: Option<TaskId>) {
        let exit = owner.map_or("finish".into(), |owner| format!("{}_exit", node(owner)));
        let mut exit_is_used = false;
        for (index, id) in tasks.iter().enumerate() {
            self.task(*id);
            for (label, flow) in self.ways_out(*id) {
                let target = match flow {
                    Flow::Continue if owner.is_some() && index + 1 == tasks.len() && label.is_empty() => continue,
                    Flow::Continue => tasks.get(index + 1).map(|next| node(*next)),
                    Flow::Goto(index) => tasks.get(index as usize).map(|target| node(*target)),
                    Flow::End => Some("finish".into()),
                    Flow::Exit => None,
                };
                exit_is_used |= target.is_none();
                self.edge(&node(*id), &label, target.as_ref().unwrap_or(&exit));
            }
        }
        if exit_is_used && owner.is_some() {
            self.line(&format!("{exit}((\"exit\"))"));
        }
    }

    /// Draws a branch or function, which has no neighbours to go to.
    fn lone_task(&mut self, id: TaskId) {
        self.task(id);
        for (label, _) in self.ways_out(id).into_iter().filter(|(_, flow)| *flow == Flow::End) {
            self.edge(&node(id), &label, "finish");
        }
    }

    fn ways_out(&self, id: TaskId) -> Vec<(String, Flow)> {
        let task = &self.definition[id];
        let (mut ways, falls_through) = match &task.kind {
            TaskKind::Switch(cases) => (
                cases.iter().map(|case| (case.name.to_string(), case.then)).collect(),
                cases.iter().all(|case| case.when.is_some()),
            ),
            TaskKind::Try(attempt) => (Vec::from_iter(attempt.catch.then.map(|then| ("caught".into(), then))), true),
            kind => (Vec::new(), !matches!(kind, TaskKind::Throw(_))),
        };
        if falls_through {
            let label = if matches!(task.kind, TaskKind::Switch(_)) { "otherwise" } else { "" };
            ways.push((label.into(), task.then));
        }
        if task.condition.is_some() && !(falls_through && task.then == Flow::Continue) {
            ways.push(("skipped".into(), Flow::Continue));
        }
        ways
    }

    fn task(&mut self, id: TaskId) {
        let task = &self.definition[id];
        let mut title = match &task.kind {
            TaskKind::Http(http) if let Some(call) = &http.openapi => format!("{}: openapi {}", task.name, call.id),
            kind => format!("{}: {}", task.name, kind.activity()),
        };
        if task.background {
            title += ", in the background";
        }
        if let Some(condition) = &task.condition {
            title += &format!(", if {}", shortened(condition.source().trim(), 60));
        }
        match &task.kind {
            TaskKind::Sequence(_) => self.sequence(id, &title),
            TaskKind::ForEach(each) => self.subgraph(id, &title, |chart| chart.body(each.body)),
            TaskKind::Listen(listen) if let Some(foreach) = &listen.foreach => {
                self.subgraph(id, &title, |chart| chart.body(foreach.body));
            }
            TaskKind::Fork(fork) => {
                self.subgraph(id, &title, |chart| fork.branches.iter().for_each(|branch| chart.lone_task(*branch)));
            }
            TaskKind::Try(attempt) => self.subgraph(id, &title, |chart| chart.try_catch(attempt)),
            TaskKind::Switch(_) => self.line(&format!("{}{{\"{}\"}}", node(id), escaped(&title))),
            _ => self.line(&format!("{}[\"{}\"]", node(id), escaped(&title))),
        }
        if let TaskKind::Function { body, .. } = task.kind {
            self.functions.insert(body);
            self.arrow(&node(id), "-.->", "calls", &node(body));
        }
        if let Some(compensation) = &task.compensation {
            self.sequence(compensation.handler, &format!("undo {}", task.name));
            self.arrow(&node(id), "-.->", "compensate", &node(compensation.handler));
        }
    }

    fn body(&mut self, id: TaskId) {
        self.list(self.tasks_of(id), Some(id));
    }

    fn try_catch(&mut self, attempt: &Try) {
        let body = node(attempt.body);
        self.sequence(attempt.body, "try");
        if let Some(policy) = &attempt.catch.retry {
            let retry = format!("{body}_retry");
            self.line(&format!("{retry}([\"{}\"])", retry_title(policy)));
            self.arrow(&body, "-.->", "error", &retry);
            self.arrow(&retry, "-.->", "", &body);
        }
        if let Some(handler) = attempt.catch.handler {
            self.sequence(handler, "catch");
            let label = if attempt.catch.retry.is_some() { "no retry left" } else { "error" };
            self.arrow(&body, "-.->", label, &node(handler));
        }
    }
}

fn node(id: TaskId) -> String {
    format!("t{}", id.0)
}

fn retry_title(policy: &RetryPolicy) -> String {
    let backoff = match policy.backoff {
        Backoff::Constant => "constant",
        Backoff::Linear => "linear",
        Backoff::Exponential { .. } => "exponential",
    };
    match &policy.count {
        Some(Template::Literal(count)) => format!("retry up to {count} times, {backoff}"),
        _ => format!("retry, {backoff}"),
    }
}

/// Text with an entity for each character that Mermaid, or the Markdown and HTML in its labels, could act on.
fn escaped(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let is_plain = match character {
            '.' | '-' => characters.peek().is_some_and(|next| next.is_alphanumeric()),
            ':' => characters.peek() == Some(&' '),
            _ => character.is_alphanumeric() || character == ' ' || character == ',',
        };
        if is_plain { result.push(character) } else { result += &format!("#{};", u32::from(character)) }
    }
    // Mermaid takes any line with `direction LR` in it for a statement.
    result.replace("direction ", "direction#32;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::tests::workflow;

    #[test]
    fn draws_nesting_jumps_retries_and_compensation() {
        let definition = workflow(
            "
do:
  - reserve: {call: stock.reserve, metadata: {compensate: [release: {call: log}]}}
  - pay:
      try: [charge: {call: payments.charge}]
      catch: {retry: {limit: {attempt: {count: 3}}}, do: [note: {call: log}], then: end}
  - check: {switch: [again: {when: .short, then: reserve}]}
  - ship:
      fork:
        branches:
          - each: {for: {in: .parcels}, do: [stop: {if: .full, set: ., then: exit}, send: {call: send}]}
use: {functions: {log: {set: .}}}",
        );
        let expected = r#"flowchart TD
  start(("start"))
  t1["reserve: stock.reserve"]
  subgraph t2["undo reserve"]
    t3["release: Function"]
  end
  subgraph t4["pay: Retry"]
    subgraph t5["try"]
      t6["charge: payments.charge"]
    end
    t5_retry(["retry up to 3 times, constant"])
    subgraph t7["catch"]
      t8["note: Function"]
    end
  end
  t9{"check: IfElse"}
  subgraph t10["ship: Parallel"]
    subgraph t11["each: ForEach"]
      t13["stop: Assign, if .full"]
      t14["send: send"]
      t12_exit(("exit"))
    end
  end
  finish((("end")))
  t15["log: Assign"]
  start --> t1
  t3 -.->|"calls"| t15
  t1 -.->|"compensate"| t2
  t1 --> t4
  t5 -.->|"error"| t5_retry
  t5_retry -.-> t5
  t8 -.->|"calls"| t15
  t5 -.->|"no retry left"| t7
  t4 -->|"caught"| finish
  t4 --> t9
  t9 -->|"again"| t1
  t9 -->|"otherwise"| t10
  t13 --> t12_exit
  t13 -->|"skipped"| t14
  t10 --> finish
"#;
        assert_eq!(mermaid(&definition), expected);
    }

    #[test]
    fn names_stay_text() {
        let chart = mermaid(&workflow(r#"do: ["\"]\n<b>`é`%%#1;": {set: .}]"#));
        assert_eq!(chart.lines().nth(2), Some(r##"  t1["#34;#93;#10;#60;b#62;#96;é#96;#37;#37;#35;1#59;: Assign"]"##));
    }
}
