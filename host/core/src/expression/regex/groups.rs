//! All that starts with a parenthesis.

use std::rc::Rc;

use super::parse::Parser;
use super::tree::{Look, Node, Reference};
use super::{Checked, Refusal};

const LOOKS: [(&str, Look); 4] = [
    ("=", Look { is_behind: false, is_negative: false }),
    ("!", Look { is_behind: false, is_negative: true }),
    ("<=", Look { is_behind: true, is_negative: false }),
    ("<!", Look { is_behind: true, is_negative: true }),
];
const BAD_NAME: Refusal = Refusal::Invalid("invalid name of a group");

impl Parser<'_> {
    /// After the parenthesis. A switch of options gives nothing.
    pub fn group(&mut self) -> Checked<Option<Node>> {
        if self.rest.starts_with('*') || self.rest.starts_with("?{") {
            return Err(Refusal::Unsupported("a callout"));
        }
        if !self.take("?") {
            return self.capture(None).map(Some);
        }
        if let Some((_, look)) = LOOKS.iter().find(|(start, _)| self.take(start)) {
            let mut body = self.enclosed()?;
            if look.is_behind {
                body.shorten_start();
            }
            return Ok(Some(Node::Look(*look, Box::new(body))));
        }
        if self.is_at_number() {
            return Ok(Some(Node::Call(self.reference(")")?)));
        }
        let before = self.rest;
        Ok(Some(match self.next() {
            Some('>') => Node::Atomic(Box::new(self.enclosed()?)),
            Some('<') => self.named_capture(">")?,
            // jq lacks this spelling, which stored workflows may hold.
            Some('P') if self.take("<") => self.named_capture(">")?,
            Some('\'') => self.named_capture("'")?,
            Some('&') => Node::Call(self.reference(")")?),
            Some('R') if self.take(")") => Node::Call(Reference::Number(0)),
            Some('(') => self.conditional()?,
            Some('~') => return Err(Refusal::Unsupported("the absent operator")),
            _ => {
                self.rest = before;
                return self.switch_options();
            }
        }))
    }

    fn is_at_number(&self) -> bool {
        let digits = self.rest.strip_prefix(['+', '-']).unwrap_or(self.rest);
        digits.starts_with(|digit: char| digit.is_ascii_digit())
    }

    fn enclosed(&mut self) -> Checked<Node> {
        self.enclosed_branches().map(Node::alternatives)
    }

    fn capture(&mut self, name: Option<String>) -> Checked<Node> {
        let number = self.groups.len();
        self.groups.push((name, Rc::new(Node::EMPTY)));
        self.groups[number].1 = Rc::new(self.enclosed()?);
        Ok(Node::Group(number))
    }

    fn named_capture(&mut self, end: &str) -> Checked<Node> {
        let name = self.until(end).ok_or(BAD_NAME)?;
        let starts_well = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
        if !starts_well || name.contains(')') {
            return Err(BAD_NAME);
        }
        self.capture(Some(name.into()))
    }

    /// A group's name or number, up to `end`. A number with a sign counts from here.
    pub fn reference(&mut self, end: &str) -> Checked<Reference> {
        let is_number = self.is_at_number();
        let name = self.until(end).ok_or(BAD_NAME)?;
        if !is_number {
            return Ok(Reference::Name(name.into()));
        }
        let number: isize = name.parse().map_err(|_| BAD_NAME)?;
        let absolute = match name.as_bytes()[0] {
            b'+' => self.groups.len().checked_add_signed(number),
            b'-' => (self.groups.len() + 1).checked_add_signed(number),
            _ => number.try_into().ok(),
        };
        absolute.map(Reference::Number).ok_or(BAD_NAME)
    }

    /// A reference in `<>` or `''`, if one follows.
    pub fn delimited_reference(&mut self) -> Checked<Option<Reference>> {
        let delimiters = [("<", ">"), ("'", "'")].into_iter().find(|(start, _)| self.take(start));
        delimiters.map(|(_, end)| self.reference(end)).transpose()
    }

    /// After `(?(`.
    fn conditional(&mut self) -> Checked<Node> {
        let condition = if self.is_at_number() {
            Node::HasMatched(self.reference(")")?)
        } else if let Some(group) = self.delimited_reference()? {
            self.take(")").then_some(Node::HasMatched(group)).ok_or(BAD_NAME)?
        } else {
            self.enclosed()?
        };
        if matches!(condition, Node::HasMatched(_)) && self.take(")") {
            return Ok(condition);
        }
        let mut branches = self.enclosed_branches()?;
        let then = branches.remove(0);
        let otherwise = if branches.is_empty() { Node::EMPTY } else { Node::alternatives(branches) };
        Ok(Node::Conditional(Box::new([condition, then, otherwise])))
    }

    /// After `(?`: `i-x)` for the rest of the enclosing group, or `i-x:` for a group of its own.
    fn switch_options(&mut self) -> Checked<Option<Node>> {
        let outside = self.options;
        let mut is_on = true;
        let is_bare = self.rest.starts_with(')');
        loop {
            match self.next() {
                Some('-') => is_on = false,
                Some('i') => self.options.ignores_case = is_on,
                Some('x') => self.options.ignores_blanks = is_on,
                Some('s') => self.options.dot_takes_newline = is_on,
                Some('m') => self.options.anchors_at_lines = is_on,
                Some(')') if !is_bare => return Ok(None),
                Some(':') => break,
                _ => return Err(Refusal::Invalid("unknown kind of group")),
            }
        }
        let body = self.enclosed()?;
        self.options = outside;
        // In a list of its own, an anchor may be repeated, and text does not run on into that around it.
        Ok(Some(Node::Sequence(vec![body])))
    }
}
