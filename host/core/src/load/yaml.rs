//! Builds a [`Node`] from YAML 1.2 events: the core schema, anchors and merge keys, within limits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span, Tag};

use super::json;
use super::node::Node;
use super::report::{Report, quoted};
use crate::diagnostic::Position;
use crate::{Value, limits};

pub(super) const START: Position = Position { line: 1, column: 1 };
pub(super) const QUOTE_EXPRESSION: &str = "put the whole expression in single quotes, as in `'${ {a: 1} }'`";

pub(super) fn without_bom(source: &str) -> &str {
    source.strip_prefix('\u{feff}').unwrap_or(source)
}

/// Parses `source`, which may be `max_bytes` long with its aliases expanded. `None` if it cannot be read to its end.
pub(super) fn read(source: &str, max_bytes: usize, report: &mut Report) -> Option<Node> {
    let source = without_bom(source);
    let Some(spare_bytes) = max_bytes.checked_sub(source.len()) else {
        let message = format!("the file is {} bytes; the limit is {max_bytes}", source.len());
        report.add(START, message, "split it, or let an activity read the large data");
        return None;
    };
    let mut tree = Tree { report, max_bytes, spare_bytes, open: Vec::new(), anchors: HashMap::new(), root: None };
    let events: Box<dyn Iterator<Item = _>> = match json::events(source) {
        Some(events) => Box::new(events),
        None => Box::new(Parser::new_from_str(source)),
    };
    for step in events {
        match step {
            Ok((event, span)) => tree.accept(event, span)?,
            Err(error) => return tree.syntax_error(source, &error),
        }
    }
    Some(tree.root.unwrap_or_else(|| Node::scalar(Value::Null, START)))
}

struct Tree<'a> {
    report: &'a mut Report,
    max_bytes: usize,
    spare_bytes: usize,
    open: Vec<Collection>,
    anchors: HashMap<usize, Node>,
    root: Option<Node>,
}

/// A list or object whose end is still to come.
struct Collection {
    position: Position,
    anchor: usize,
    is_object: bool,
    /// Each with whether it is the value of a `<<`.
    children: Vec<(Node, bool)>,
    key: Option<Key>,
}

struct Key {
    text: Arc<str>,
    position: Position,
    merges: bool,
}

impl Tree<'_> {
    fn accept(&mut self, event: Event<'_>, span: Span) -> Option<()> {
        let position = position(span.start);
        match event {
            Event::Scalar(text, style, anchor, tag) => self.scalar(&text, style, anchor, tag.as_deref(), span),
            Event::SequenceStart(anchor, tag) => self.begin(false, anchor, tag.as_deref(), position),
            Event::MappingStart(anchor, tag) => self.begin(true, anchor, tag.as_deref(), position),
            Event::SequenceEnd | Event::MappingEnd => {
                let Collection { position, anchor, is_object, children, .. } = self.open.pop()?;
                let node = if is_object {
                    Node::object(self.merged(children), position)
                } else {
                    Node::list(children.into_iter().map(|(item, _)| item).collect(), position)
                };
                self.place(node, anchor)
            }
            Event::Alias(anchor) => self.alias(anchor, position),
            _ => Some(()),
        }
    }

    fn begin(&mut self, is_object: bool, anchor: usize, tag: Option<&Tag>, position: Position) -> Option<()> {
        if let Some(tag) = tag.filter(|tag| core_name(tag) != Some(if is_object { "map" } else { "seq" })) {
            self.wrong_tag(tag, position);
        }
        if self.open.len() >= limits::FILE_DEPTH {
            return self.too_deep(position);
        }
        self.open.push(Collection { position, anchor, is_object, children: Vec::new(), key: None });
        Some(())
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, anchor: usize, tag: Option<&Tag>, span: Span) -> Option<()> {
        let plain = style == ScalarStyle::Plain;
        let pending_key = self.open.last().and_then(|parent| parent.key.as_ref());
        // A value that is left out has no place of its own.
        let position =
            pending_key.filter(|_| plain && text.is_empty()).map_or(position(span.start), |key| key.position);
        let is_key = pending_key.is_none() && self.open.last().is_some_and(|parent| parent.is_object);
        let value = match tag {
            None if plain && !is_key => resolve(text),
            None => text.into(),
            Some(tag) => tagged(text, tag).unwrap_or_else(|| {
                self.wrong_tag(tag, position);
                text.into()
            }),
        };
        if value.as_f64().is_some_and(|number| !number.is_finite()) {
            self.report.add(position, format!("JSON has no number {}", quoted(text)), "quote it if it is text");
        }
        let mut node = Node::scalar(if is_key { text.into() } else { value }, position);
        let quote = usize::from(!plain);
        if span.start.line() == span.end.line() && span.start.col() + text.chars().count() + 2 * quote <= span.end.col()
        {
            node.text_column = Some(position.column + quote as u32).filter(|_| !text.contains(['\\', '\'']) || plain);
        }
        self.place(node, anchor)?;
        if is_key && let Some(key) = &mut self.open.last_mut()?.key {
            key.merges = plain && text == "<<";
        }
        Some(())
    }

    fn alias(&mut self, anchor: usize, position: Position) -> Option<()> {
        let Some(node) = self.anchors.get(&anchor).cloned() else {
            return self.stop(position, "an alias stands inside its own anchor", "a value cannot contain itself");
        };
        let Some(spare_bytes) = self.spare_bytes.checked_sub(node.value.bytes()) else {
            let message = format!("with its aliases expanded, the file is over the limit of {} bytes", self.max_bytes);
            return self.stop(position, message, "repeat less; a workflow can share tasks through `use.functions`");
        };
        if self.open.len() + node.value.depth() > limits::FILE_DEPTH {
            return self.too_deep(position);
        }
        self.spare_bytes = spare_bytes;
        self.place(node, 0)
    }

    /// Puts a finished node into the collection around it.
    fn place(&mut self, mut node: Node, anchor: usize) -> Option<()> {
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            // A stray `---` makes an empty document, which says nothing.
            if !node.value.is_null() {
                if self.root.is_some() {
                    let help = "put each document in a file of its own";
                    return self.stop(node.position, "the file holds more than one YAML document", help);
                }
                self.root = Some(node);
            }
            return Some(());
        };
        match (parent.is_object, parent.key.take(), &node.value) {
            (false, ..) => parent.children.push((node, false)),
            (true, Some(key), _) => {
                (node.key, node.key_position) = (key.text, key.position);
                parent.children.push((node, key.merges));
            }
            (true, None, Value::String(text)) => {
                parent.key = Some(Key { text: text.clone().into(), position: node.position, merges: false });
            }
            (true, None, _) => {
                let help = "quote text that starts with `{` or `[`; an expression is written `'${ .name }'`";
                return self.stop(node.position, format!("a key must be a string, not {}", node.kind()), help);
            }
        }
        Some(())
    }

    /// The members of an object, with each `<<` replaced by those of its members that the object lacks.
    fn merged(&mut self, mut children: Vec<(Node, bool)>) -> Vec<Node> {
        let mut lines = HashMap::new();
        children.retain(|(member, _)| {
            let earlier = lines.insert(member.key.clone(), member.key_position.line);
            if let Some(line) = earlier {
                let message = format!("duplicate key {}", quoted(&member.key));
                self.report.add(member.key_position, message, format!("it is also on line {line}; keep one of them"));
            }
            earlier.is_none()
        });
        let mut taken = HashSet::new();
        let mut members = Vec::with_capacity(children.len());
        for (member, merges) in children {
            if !merges {
                members.push(member);
                continue;
            }
            let sources =
                if member.value.as_array().is_some() { member.children() } else { std::slice::from_ref(&member) };
            if !sources.iter().all(Node::is_object) {
                self.report.add(member.key_position, "`<<` merges only objects", "write `<<: *name` or `<<: [*a, *b]`");
            }
            let offered = sources.iter().flat_map(Node::members);
            members
                .extend(offered.filter(|new| !lines.contains_key(&new.key) && taken.insert(new.key.clone())).cloned());
        }
        members
    }

    fn wrong_tag(&mut self, tag: &Tag, position: Position) {
        let name = core_name(tag).map_or_else(|| format!("{}{}", tag.handle, tag.suffix), |name| format!("!!{name}"));
        let message = format!("the tag {} is unknown or does not fit its value", quoted(&name));
        self.report.add(position, message, "remove it, or quote text that starts with `!`");
    }

    fn syntax_error<T>(&mut self, source: &str, error: &ScanError) -> Option<T> {
        let position = position(*error.marker());
        if error.info().contains("recursion limit") {
            return self.too_deep(position);
        }
        let line = source.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
        let indentation = &line[..line.len() - line.trim_start().len()];
        let unquoted_expression = line.match_indices("${").any(|(at, _)| !line[..at].ends_with(['\'', '"']));
        let help = if indentation.contains('\t') || error.info().contains("tab") && !error.info().contains("printable")
        {
            "indent with spaces; YAML does not allow tabs there"
        } else if unquoted_expression || line.contains("\"${") {
            QUOTE_EXPRESSION
        } else {
            "check the indentation, brackets and quotes here and just above; quote text that holds `: ` or ` #`"
        };
        self.stop(position, format!("invalid YAML: {}", error.info()), help)
    }

    fn too_deep<T>(&mut self, position: Position) -> Option<T> {
        self.stop(position, format!("lists and objects nest more than {} deep", limits::FILE_DEPTH), "flatten the data")
    }

    fn stop<T>(&mut self, position: Position, message: impl Into<String>, help: &str) -> Option<T> {
        self.report.add(position, message, help);
        None
    }
}

fn position(marker: Marker) -> Position {
    Position { line: marker.line() as u32, column: marker.col() as u32 + 1 }
}

fn core_name(tag: &Tag) -> Option<&str> {
    tag.is_yaml_core_schema().then_some(&tag.suffix)
}

fn tagged(text: &str, tag: &Tag) -> Option<Value> {
    match (core_name(tag)?, resolve(text)) {
        ("str", _) => Some(text.into()),
        ("float", number) => number.as_f64().map(Value::Float),
        ("null", value @ Value::Null) | ("bool", value @ Value::Bool(_)) => Some(value),
        ("int", value @ (Value::Int(_) | Value::Uint(_))) => Some(value),
        _ => None,
    }
}

/// What an unquoted scalar means in the core schema.
fn resolve(text: &str) -> Value {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let in_radix = |prefix, radix| {
        let digits = text.strip_prefix(prefix).filter(|digits| !digits.starts_with('+'))?;
        u64::from_str_radix(digits, radix).ok()
    };
    match (text, unsigned) {
        ("" | "~" | "null" | "Null" | "NULL", _) => Value::Null,
        ("true" | "True" | "TRUE", _) => true.into(),
        ("false" | "False" | "FALSE", _) => false.into(),
        (".nan" | ".NaN" | ".NAN", _) | (_, ".inf" | ".Inf" | ".INF") => f64::NAN.into(),
        _ if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => text.into(),
        _ => (text.parse().ok().map(Value::Int))
            .or_else(|| text.parse().ok().or(in_radix("0x", 16)).or(in_radix("0o", 8)).map(Value::from))
            .or_else(|| Value::from_json(text.strip_prefix('+').unwrap_or(text)).ok())
            .or_else(|| text.parse().ok().map(Value::Float))
            .unwrap_or_else(|| text.into()),
    }
}
