//! Alternatives, sequences and quantifiers.

use std::rc::Rc;

use super::class::Class;
use super::tree::{Anchor, Node, Quantifier, Tree};
use super::{Checked, Options, Refusal};
use crate::expression::meter;

/// Groups and quantifiers within each other.
const DEPTH: usize = 64;
const MOST_REPEATS: usize = 100_000;

pub struct Parser<'p> {
    pub rest: &'p str,
    pub options: Options,
    pub groups: Vec<(Option<String>, Rc<Node>)>,
    depth: usize,
    /// The greatest depth within the current item. Each of its quantifiers adds one.
    deepest: usize,
}

pub fn parse(pattern: &str, options: Options) -> Checked<Tree> {
    meter::spend(100 + 48 * pattern.len())?;
    meter::allocate(size_of::<Node>() * pattern.len())?;
    let mut parser = Parser { rest: pattern, options, groups: Vec::new(), depth: 0, deepest: 0 };
    let root = Node::alternatives(parser.branches()?);
    if !parser.rest.is_empty() {
        return Err(Refusal::Invalid("unopened group"));
    }
    Ok(Tree { root, groups: parser.groups })
}

impl<'p> Parser<'p> {
    pub fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    pub fn take(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// Takes up to `most` digits.
    pub fn digits(&mut self, radix: u32, most: usize) -> &'p str {
        let length = self.rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        digits
    }

    /// Takes what comes before `end`, and `end`.
    pub fn until(&mut self, end: &str) -> Option<&'p str> {
        let (before, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(before)
    }

    fn reach(&mut self, depth: usize) -> Checked<()> {
        self.deepest = self.deepest.max(depth);
        if depth > DEPTH { Err(Refusal::Invalid("it nests too deeply")) } else { Ok(()) }
    }

    /// The branches up to the closing parenthesis, which also ends the options that were set in them.
    pub fn enclosed_branches(&mut self) -> Checked<Vec<Node>> {
        let options = self.options;
        self.depth += 1;
        self.reach(self.depth)?;
        let branches = self.branches()?;
        self.depth -= 1;
        self.options = options;
        if self.take(")") { Ok(branches) } else { Err(Refusal::Invalid("unclosed group")) }
    }

    fn branches(&mut self) -> Checked<Vec<Node>> {
        let mut branches = vec![self.sequence()?];
        while self.take("|") {
            branches.push(self.sequence()?);
        }
        Ok(branches)
    }

    fn sequence(&mut self) -> Checked<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip_comments()?;
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                return Ok(Node::sequence(nodes));
            }
            let deepest_before = std::mem::replace(&mut self.deepest, self.depth);
            if let Some(atom) = self.atom(&mut nodes)? {
                let item = self.quantified(atom)?;
                push(&mut nodes, item);
            }
            self.deepest = self.deepest.max(deepest_before);
        }
    }

    fn skip_comments(&mut self) -> Checked<()> {
        loop {
            if self.options.ignores_blanks {
                self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r', '\x0c']);
            }
            if self.options.ignores_blanks && self.take("#") {
                self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
            } else if self.take("(?#") {
                self.skip_to_parenthesis()?;
            } else {
                return Ok(());
            }
        }
    }

    fn skip_to_parenthesis(&mut self) -> Checked<()> {
        loop {
            match self.next().ok_or(Refusal::Invalid("unclosed comment"))? {
                ')' => return Ok(()),
                '\\' => drop(self.next()),
                _ => {}
            }
        }
    }

    /// What a quantifier would repeat. A switch of options gives nothing.
    fn atom(&mut self, earlier: &mut Vec<Node>) -> Checked<Option<Node>> {
        if self.quantifier()?.is_some() {
            return Err(Refusal::Invalid("a quantifier has nothing to repeat"));
        }
        if self.take("\\Q") {
            return Ok(Some(self.quoted(earlier)));
        }
        let Options { anchors_at_lines, dot_takes_newline, .. } = self.options;
        Ok(Some(match self.next().unwrap_or_default() {
            '(' => return self.group(),
            '[' => self.bracket()?,
            '\\' => self.escape()?,
            '.' if dot_takes_newline => Class::any().into_node()?,
            '.' => Class::any_but_newline().into_node()?,
            '^' => Node::Anchor(if anchors_at_lines { Anchor::LineStart } else { Anchor::TextStart }),
            '$' => Node::Anchor(if anchors_at_lines { Anchor::LineEnd } else { Anchor::LastLineEnd }),
            character => self.literal(character),
        }))
    }

    pub fn literal(&self, character: char) -> Node {
        if self.options.ignores_case { Node::Caseless(character.into()) } else { Node::Char(character) }
    }

    /// After `\Q`. A quantifier takes only the last character.
    fn quoted(&mut self, earlier: &mut Vec<Node>) -> Node {
        let text = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
        let mut characters = text.chars().map(|character| self.literal(character));
        let last = characters.next_back().unwrap_or(Node::EMPTY);
        characters.for_each(|node| push(earlier, node));
        last
    }

    fn quantified(&mut self, mut node: Node) -> Checked<Node> {
        loop {
            self.skip_comments()?;
            let Some(mut quantifier) = self.quantifier()? else { return Ok(node) };
            if matches!(node, Node::Anchor(_) | Node::Look(..) | Node::Keep) {
                return Err(Refusal::Invalid("an anchor cannot be repeated"));
            }
            self.reach(self.deepest + 1)?;
            quantifier.is_greedy = !self.take("?");
            node = Node::Repeat(Box::new(node), quantifier);
            if quantifier.is_greedy && self.take("+") {
                node = Node::Atomic(Box::new(node));
            }
        }
    }

    fn quantifier(&mut self) -> Checked<Option<Quantifier>> {
        let before = self.rest;
        let bounds = match self.next() {
            Some('*') => Some((0, None)),
            Some('+') => Some((1, None)),
            Some('?') => Some((0, Some(1))),
            Some('{') => self.interval()?,
            _ => None,
        };
        if bounds.is_none() {
            self.rest = before;
        }
        Ok(bounds.map(|(min, max)| Quantifier { min, max, is_greedy: true }))
    }

    /// After `{`. A brace that starts no `{n}`, `{n,}` or `{n,m}` is an ordinary character.
    fn interval(&mut self) -> Checked<Option<(usize, Option<usize>)>> {
        let Some(min) = self.count()? else { return Ok(None) };
        let max = if self.take(",") { self.count()? } else { Some(min) };
        if !self.take("}") {
            return Ok(None);
        }
        if max.is_some_and(|max| max < min) {
            return Err(Refusal::Invalid("the bounds of a quantifier are in the wrong order"));
        }
        Ok(Some((min, max)))
    }

    fn count(&mut self) -> Checked<Option<usize>> {
        let digits = self.digits(10, usize::MAX);
        match digits.parse() {
            _ if digits.is_empty() => Ok(None),
            Ok(count @ ..=MOST_REPEATS) => Ok(Some(count)),
            _ => Err(Refusal::Invalid("a quantifier may not exceed 100000")),
        }
    }
}

fn push(nodes: &mut Vec<Node>, node: Node) {
    match (nodes.last_mut(), node) {
        (Some(Node::Caseless(text)), Node::Caseless(more)) => text.push_str(&more),
        (_, node) => nodes.push(node),
    }
}
