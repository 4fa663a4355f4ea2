//! Checks that a node has the expected type and keys. `form` is always an example of the right spelling.

use super::Loader;
use super::node::Node;
use super::report::quoted;
use super::yaml::QUOTE_EXPRESSION;
use crate::diagnostic::{listed, nearest};

impl Loader {
    /// Reports a fault in a node's value.
    pub(super) fn refuse<T>(&mut self, node: &Node, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.report.add(node.position, message, help);
        None
    }

    /// Reports a fault in a node's key.
    pub(super) fn refuse_key(&mut self, node: &Node, message: impl Into<String>, help: impl Into<String>) {
        self.report.add(node.key_position, message, help);
    }

    pub(super) fn mistyped<T>(&mut self, node: &Node, expected: &str, form: &str) -> Option<T> {
        let split_expression = node.members().first().is_some_and(|member| member.key.starts_with("${"));
        let help = if split_expression { QUOTE_EXPRESSION.into() } else { write(form) };
        self.refuse(node, format!("{} must be {expected}, not {}", node.label(), node.kind()), help)
    }

    /// An object with any keys.
    pub(super) fn members<'n>(&mut self, node: &'n Node, form: &str) -> Option<&'n [Node]> {
        if node.is_object() { Some(node.members()) } else { self.mistyped(node, "an object", form) }
    }

    /// An object. Keys other than `keys` are reported, and the rest is still worth reading.
    pub(super) fn object<'n>(&mut self, node: &'n Node, keys: &[&str], form: &str) -> Option<&'n Node> {
        for member in self.members(node, form)?.iter().filter(|member| !keys.contains(&&*member.key)) {
            self.unknown_key(member, &node.label(), keys);
        }
        Some(node)
    }

    pub(super) fn unknown_key(&mut self, member: &Node, owner: &str, keys: &[&str]) {
        let help = self.report.suggest(&member.key, "it takes", keys.iter().copied());
        self.refuse_key(member, format!("unknown key {} in {owner}", quoted(&member.key)), help);
    }

    pub(super) fn items<'n>(&mut self, node: &'n Node, form: &str) -> Option<&'n [Node]> {
        if node.value.as_array().is_some() { Some(node.children()) } else { self.mistyped(node, "a list", form) }
    }

    pub(super) fn required<'n>(&mut self, object: &'n Node, key: &str, form: &str) -> Option<&'n Node> {
        let member = object.get(key);
        if member.is_none() && !self.is_misspelled(object, &[key]) {
            self.refuse_key(object, format!("{} has no `{key}`", object.label()), write(form));
        }
        member
    }

    /// The only one of `keys` that the object has.
    pub(super) fn one_of<'n>(&mut self, object: &'n Node, keys: &[&str], form: &str) -> Option<&'n Node> {
        let mut found = object.members().iter().filter(|member| keys.contains(&&*member.key));
        let first = found.next();
        match (first, found.next()) {
            (Some(first), Some(second)) => {
                let message = format!("{} has both `{}` and `{}`", object.label(), first.key, second.key);
                self.refuse_key(second, message, "keep one of them");
            }
            (None, _) if !self.is_misspelled(object, keys) => {
                self.refuse_key(object, format!("{} needs one of {}", object.label(), listed(keys)), write(form));
            }
            _ => {}
        }
        first
    }

    /// Whether a slip for one of `keys` is already reported, so that its absence is no news.
    pub(super) fn is_misspelled(&self, object: &Node, keys: &[&str]) -> bool {
        let mut reported = object.members().iter().filter(|member| self.report.has_fault_at(member.key_position));
        reported.any(|member| nearest(&member.key, keys.iter().copied()).is_some())
    }

    pub(super) fn text<'n>(&mut self, node: &'n Node, form: &str) -> Option<&'n str> {
        node.as_str().or_else(|| self.mistyped(node, "a string", form))
    }

    /// The boolean under `key`, if there is one.
    pub(super) fn flag(&mut self, object: &Node, key: &str) -> Option<bool> {
        let node = object.get(key)?;
        node.value.as_bool().or_else(|| self.mistyped(node, "`true` or `false`", &format!("{key}: true")))
    }

    /// A string that is one of `words`.
    pub(super) fn word<'n>(&mut self, node: &'n Node, words: &[&str]) -> Option<&'n str> {
        let text = self.text(node, &format!("{}: {}", node.key, words[0]))?;
        if words.contains(&text) {
            return Some(text);
        }
        let help = format!("windlass supports {}", listed(words));
        self.refuse(node, format!("{} cannot be {}", node.label(), quoted(text)), help)
    }
}

fn write(form: &str) -> String {
    format!("write `{form}`")
}
