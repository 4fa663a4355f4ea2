//! A parsed file: values that know where they were written.

use std::rc::Rc;
use std::sync::Arc;

use super::report::quoted;
use crate::Value;
use crate::diagnostic::Position;

/// A value and its place. Cloning is O(1).
#[derive(Clone)]
pub(super) struct Node {
    pub value: Value,
    pub position: Position,
    /// The key that it stands under; empty for an item of a list.
    pub key: Arc<str>,
    /// Of that key, or else of the value.
    pub key_position: Position,
    /// The column of a string's first character, if the file spells it on one line and without escapes.
    pub text_column: Option<u32>,
    /// The items or members, in the order of `value`.
    children: Option<Rc<[Node]>>,
}

impl Node {
    pub fn scalar(value: Value, position: Position) -> Self {
        Self { value, position, key: Arc::default(), key_position: position, text_column: None, children: None }
    }

    pub fn list(items: Vec<Node>, position: Position) -> Self {
        let value = items.iter().map(|item| item.value.clone()).collect();
        Self { children: Some(items.into()), ..Self::scalar(value, position) }
    }

    /// The keys of `members` must differ.
    pub fn object(members: Vec<Node>, position: Position) -> Self {
        let value = Value::object(members.iter().map(|member| (member.key.clone(), member.value.clone())));
        Self { children: Some(members.into()), ..Self::scalar(value, position) }
    }

    pub fn children(&self) -> &[Node] {
        self.children.as_deref().unwrap_or_default()
    }

    /// The members of an object; nothing for anything else.
    pub fn members(&self) -> &[Node] {
        if self.is_object() { self.children() } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.children().get(self.index_of(key)?)
    }

    /// Whether it has both keys, in this order.
    pub fn has_in_order(&self, first: &str, second: &str) -> bool {
        self.index_of(first).zip(self.index_of(second)).is_some_and(|(first, second)| first < second)
    }

    fn index_of(&self, key: &str) -> Option<usize> {
        self.value.as_object()?.get_index_of(key)
    }

    pub fn is_object(&self) -> bool {
        self.value.as_object().is_some()
    }

    pub fn as_str(&self) -> Option<&str> {
        self.value.as_str()
    }

    /// What a message calls it.
    pub fn label(&self) -> String {
        if self.key.is_empty() { "this item".into() } else { quoted(&self.key) }
    }

    /// What a message calls its type.
    pub fn kind(&self) -> &'static str {
        match self.value {
            Value::Null => "empty",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Uint(_) | Value::Float(_) | Value::Decimal(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(_) => "a list",
            Value::Object(_) => "an object",
        }
    }

    /// The place of the byte at `offset` of a string, as nearly as it is known.
    pub fn position_of(&self, offset: usize) -> Position {
        match (self.text_column, self.as_str().and_then(|text| text.get(..offset))) {
            (Some(column), Some(before)) => {
                Position { column: column + before.chars().count() as u32, ..self.position }
            }
            _ => self.position,
        }
    }
}
