//! `[...]`. Brackets do not nest, and `&&`, `--` and `~~` are no operators.

use super::class::{self, Class};
use super::parse::Parser;
use super::tree::Node;
use super::{Checked, Refusal};
use crate::expression::meter;

enum Item {
    Character(char),
    Class(Class),
}

impl Parser<'_> {
    /// After the opening bracket.
    pub fn bracket(&mut self) -> Checked<Node> {
        let is_negated = self.take("^");
        let mut ranges = Vec::new();
        // The first item may be a `]`.
        loop {
            match self.item()? {
                Item::Class(class) => {
                    ranges.extend(class.ranges());
                    // It cannot start a range.
                    ranges.extend(self.take("-").then_some('-'..='-'));
                }
                Item::Character(first) => ranges.push(first..=self.range_end(first)?),
            }
            if self.take("]") {
                break;
            }
        }
        let class = Class::of(ranges)?;
        if !self.options.ignores_case {
            return class.negated_if(is_negated).into_node();
        }
        let class = class.in_all_cases()?;
        if is_negated { class.negated_if(true).into_node() } else { with_long_foldings(class) }
    }

    fn range_end(&mut self, first: char) -> Checked<char> {
        if self.rest.starts_with("-]") || !self.take("-") {
            return Ok(first);
        }
        match self.item()? {
            Item::Character(last) if first <= last => Ok(last),
            Item::Character(_) => Err(Refusal::Invalid("a range in brackets is in the wrong order")),
            Item::Class(_) => Err(Refusal::Invalid("a range in brackets ends in a class")),
        }
    }

    fn item(&mut self) -> Checked<Item> {
        if let Some(class) = self.posix_class()? {
            return Ok(Item::Class(class));
        }
        match self.next().ok_or(Refusal::Invalid("unclosed brackets"))? {
            '\\' => match self.escaped_class(Class::property)? {
                Some(class) => Ok(Item::Class(class)),
                None => self.escaped_character().map(Item::Character),
            },
            character => Ok(Item::Character(character)),
        }
    }

    /// `[:alpha:]` or `[:^alpha:]`
    fn posix_class(&mut self) -> Checked<Option<Class>> {
        let Some(inside) = self.rest.strip_prefix("[:") else { return Ok(None) };
        let positive = inside.strip_prefix('^').unwrap_or(inside);
        let after_name = positive.trim_start_matches(char::is_alphabetic);
        let name = &positive[..positive.len() - after_name.len()];
        let Some(rest) = after_name.strip_prefix(":]").filter(|_| after_name.len() < inside.len()) else {
            return Ok(None);
        };
        self.rest = rest;
        Ok(Some(Class::posix(name)?.negated_if(inside.starts_with('^'))))
    }
}

/// Where case is ignored, `[ß]` also matches `ss`.
fn with_long_foldings(class: Class) -> Checked<Node> {
    let long = class::LONG_FOLDINGS.iter().filter(|character| class.contains(**character));
    let mut branches: Vec<Node> = long.map(|character| Node::Caseless(character.to_string())).collect();
    meter::allocate(64 * branches.len())?;
    branches.insert(0, class.into_node()?);
    Ok(Node::alternatives(branches))
}
