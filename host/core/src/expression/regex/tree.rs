//! A parsed pattern.

use std::rc::Rc;

use super::class::Class;
use crate::expression::meter::{self, Metered};
use crate::expression::order;

pub struct Tree {
    pub root: Node,
    /// The name and the body of each group, in the order of their opening parentheses.
    pub groups: Vec<(Option<String>, Rc<Node>)>,
}

pub enum Node {
    Char(char),
    /// Text in which case is ignored. It stays in one piece, since `ß` matches `ss`.
    Caseless(String),
    Class(Rc<Class>),
    Anchor(Anchor),
    /// `\K`
    Keep,
    Sequence(Vec<Node>),
    Alternatives(Vec<Node>),
    Repeat(Box<Node>, Quantifier),
    /// Groups count from 0 here.
    Group(usize),
    Atomic(Box<Node>),
    Look(Look, Box<Node>),
    BackReference {
        group: Reference,
        ignores_case: bool,
    },
    /// `\g<name>`
    Call(Reference),
    /// The `(1)` of `(?(1)a|b)`.
    HasMatched(Reference),
    /// The condition and both branches.
    Conditional(Box<[Node; 3]>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    TextStart,
    TextEnd,
    /// Also before a newline that ends the text.
    LastLineEnd,
    LineStart,
    LineEnd,
    SearchStart,
    WordBoundary,
    NoWordBoundary,
}

#[derive(Clone, Copy)]
pub struct Quantifier {
    pub min: usize,
    pub max: Option<usize>,
    pub is_greedy: bool,
}

#[derive(Clone, Copy)]
pub struct Look {
    pub is_behind: bool,
    pub is_negative: bool,
}

pub enum Reference {
    /// As it was written, so from 1. The whole pattern is 0.
    Number(usize),
    Name(String),
}

impl Node {
    pub const EMPTY: Self = Self::Sequence(Vec::new());

    pub fn sequence(mut nodes: Vec<Self>) -> Self {
        if nodes.len() == 1 { nodes.remove(0) } else { Self::Sequence(nodes) }
    }

    pub fn alternatives(mut nodes: Vec<Self>) -> Self {
        if nodes.len() == 1 { nodes.remove(0) } else { Self::Alternatives(nodes) }
    }

    /// For a look-behind, to which more rounds of its first quantifiers make no difference.
    pub fn shorten_start(&mut self) {
        match self {
            Self::Repeat(body, quantifier) if matches!(**body, Self::Char(_) | Self::Caseless(_) | Self::Class(_)) => {
                quantifier.max = Some(quantifier.min);
            }
            Self::Alternatives(branches) => branches.iter_mut().for_each(Self::shorten_start),
            Self::Sequence(nodes) => {
                for node in nodes {
                    node.shorten_start();
                    if !matches!(node, Self::Repeat(_, Quantifier { max: Some(0), .. })) {
                        break;
                    }
                }
            }
            _ => {}
        }
    }
}

impl Tree {
    /// Says yes if in doubt.
    pub fn can_be_empty(&self, node: &Node) -> Metered<bool> {
        meter::spend(1)?;
        Ok(match node {
            Node::Char(_) | Node::Caseless(_) | Node::Class(_) => false,
            Node::Sequence(nodes) => order::all(nodes, |node| self.can_be_empty(node))?,
            Node::Alternatives(nodes) => !order::all(nodes, |node| Ok(!self.can_be_empty(node)?))?,
            Node::Repeat(body, quantifier) => quantifier.min == 0 || self.can_be_empty(body)?,
            Node::Group(group) => self.can_be_empty(&self.groups[*group].1)?,
            Node::Atomic(body) => self.can_be_empty(body)?,
            _ => true,
        })
    }

    /// How many characters it matches, if that is always the same.
    pub fn fixed_length(&self, node: &Node) -> Metered<Option<usize>> {
        meter::spend(1)?;
        let lengths =
            |nodes: &[Node]| nodes.iter().map(|node| self.fixed_length(node)).collect::<Metered<Option<Vec<_>>>>();
        Ok(match node {
            Node::Char(_) | Node::Class(_) => Some(1),
            Node::Caseless(text) => Some(text.chars().count()),
            Node::Anchor(_) | Node::Keep | Node::Look(..) | Node::HasMatched(_) => Some(0),
            Node::Sequence(nodes) => {
                lengths(nodes)?.and_then(|lengths| lengths.into_iter().try_fold(0, usize::checked_add))
            }
            Node::Alternatives(nodes) => lengths(nodes)?
                .and_then(|lengths| lengths.iter().all(|length| *length == lengths[0]).then_some(lengths[0])),
            Node::Repeat(body, Quantifier { min, max, .. }) if *max == Some(*min) => {
                self.fixed_length(body)?.and_then(|length| length.checked_mul(*min))
            }
            Node::Group(group) => self.fixed_length(&self.groups[*group].1)?,
            Node::Atomic(body) => self.fixed_length(body)?,
            Node::Repeat(..) | Node::BackReference { .. } | Node::Call(_) | Node::Conditional(_) => None,
        })
    }
}
