//! `listen` and `emit`.

use super::Loader;
use super::expressions::is_expression;
use super::filters::FILTER_FORM;
use super::node::Node;
use super::report::quoted;
use super::task_list::pointer;
use crate::definition::{EventFilter, Foreach, Listen, Quantity, Read, Strategy, Task, TaskKind, Template, Until};
use crate::event::TEXT_ATTRIBUTES;

const QUANTITIES: [&str; 3] = ["one", "any", "all"];
const STRATEGY_FORM: &str = "one: {with: {type: com.example.paid}}";

impl Loader {
    pub(super) fn emit(&mut self, node: &Node) -> Option<Template> {
        const FORM: &str = "emit: {event: {with: {type: com.example.paid, data: {id: 1}}}}";
        self.object(node, &["event"], FORM)?;
        let event = self.required(node, "event", FORM)?;
        self.object(event, &["with"], FORM)?;
        let with = self.required(event, "with", FORM)?;
        self.attributes(with)?;
        self.required(with, "type", FORM);
        Some(self.template(with))
    }

    pub(super) fn attributes(&mut self, with: &Node) -> Option<()> {
        self.members(with, FILTER_FORM)?;
        for attribute in TEXT_ATTRIBUTES.iter().filter_map(|key| with.get(key)) {
            let text = self.text(attribute, &format!("{}: 'some text'", attribute.key));
            if let Some(time) = text.filter(|_| &*attribute.key == "time" && !is_expression(attribute))
                && chrono::DateTime::parse_from_rfc3339(time).is_err()
            {
                let message = format!("{} is not an RFC 3339 time", quoted(time));
                self.report.add(attribute.position, message, "write `time: '2030-01-31T12:00:00Z'`");
            }
        }
        Some(())
    }

    pub(super) fn listen(&mut self, task: &Node, node: &Node, path: &str) -> Option<TaskKind> {
        let form = format!("listen: {{to: {{{STRATEGY_FORM}}}}}");
        let foreach = task.get("foreach").and_then(|foreach| self.foreach(foreach, path));
        self.object(node, &["to", "read"], &form)?;
        let read = self.read(node);
        let to = self.required(node, "to", &form)?;
        Some(TaskKind::Listen(Box::new(Listen { to: self.strategy(to)?, read, foreach })))
    }

    /// The `read` of `owner`.
    pub(super) fn read(&mut self, owner: &Node) -> Read {
        match owner.get("read").and_then(|read| self.word(read, &["data", "envelope", "raw"])) {
            Some("envelope") => Read::Envelope,
            Some("raw") => Read::Raw,
            _ => Read::Data,
        }
    }

    pub(super) fn strategy(&mut self, node: &Node) -> Option<Strategy> {
        self.object(node, &["one", "any", "all", "until"], &format!("{}: {{{STRATEGY_FORM}}}", node.key))?;
        let chosen = self.one_of(node, &QUANTITIES, STRATEGY_FORM)?;
        let listed = match &*chosen.key {
            "one" => std::slice::from_ref(chosen),
            key => self.items(chosen, &format!("{key}: [{{{FILTER_FORM}}}]"))?,
        };
        let mut filters: Vec<_> = listed.iter().filter_map(|filter| self.event_filter(filter)).collect();
        let quantity = if &*chosen.key == "all" { Quantity::All } else { Quantity::Any };
        if listed.is_empty() {
            if quantity == Quantity::All {
                self.refuse_key(chosen, "`all` has no filters", "add some, or wait for any event with `any: []`");
            }
            filters.push(EventFilter::default());
        }
        let until = node.get("until").and_then(|until| self.until(until, node, chosen));
        Some(Strategy { quantity, filters, until })
    }

    fn until(&mut self, node: &Node, owner: &Node, chosen: &Node) -> Option<Until> {
        if &*owner.key == "until" {
            self.refuse_key(node, "an `until` cannot have an `until` of its own", "remove it");
            return None;
        }
        if &*chosen.key != "any" {
            self.refuse_key(
                node,
                "`until` stands only beside `any`",
                format!("write `any` in place of `{}`", chosen.key),
            );
        }
        if node.is_object() {
            self.strategy(node).map(|events| Until::Events(Box::new(events)))
        } else {
            self.expression(node).map(Until::Condition)
        }
    }

    fn foreach(&mut self, node: &Node, path: &str) -> Option<Foreach> {
        let form = "foreach: {item: event, do: [{handle: {set: '${ $event }'}}]}";
        self.object(node, &["item", "at", "do", "output", "export"], form)?;
        let (item, index) = self.loop_variables(node, "item");
        let path = pointer(path, "foreach");
        let body = self.with_variables(&[&item, &index], |loader| {
            let body = node.get("do").map(|list| loader.sequence(list, &path)).unwrap_or_else(|| {
                let id = loader.reserve();
                let empty = Task::new("do", &pointer(&path, "do"), TaskKind::Sequence(Vec::new()));
                loader.tasks[id.0 as usize] = Task { implicit: true, ..empty };
                id
            });
            loader.tasks[body.0 as usize].output = loader.shaping(node, "output");
            loader.tasks[body.0 as usize].export = loader.shaping(node, "export");
            body
        });
        Some(Foreach { item, index, body })
    }
}
