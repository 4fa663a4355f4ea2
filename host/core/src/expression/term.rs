//! A compiled expression: a tree in which every name is resolved.

use std::sync::Arc;

use super::builtins::Builtin;
use super::fault::Outcome;
use crate::Value;

pub struct Term {
    pub form: Form,
    /// The levels of terms within this one, with those of the functions that it calls.
    pub depth: usize,
}

pub enum Form {
    Identity,
    Literal(Value),
    /// A variable of the scope, by its place among those in use.
    Global(usize),
    Variable(Address),
    Parameter(Address),
    Path(Box<Path>),
    Pipe(Box<[Term; 2]>),
    Comma(Vec<Term>),
    Array(Box<Term>),
    Object(Vec<Member>),
    /// The pieces of a string with interpolations.
    Text(Vec<Term>),
    Operation(Operator, Box<[Term; 2]>),
    And(Box<[Term; 2]>),
    Or(Box<[Term; 2]>),
    Alternative(Box<[Term; 2]>),
    /// The condition and both branches.
    If(Box<[Term; 3]>),
    Try(Box<Term>, Option<Box<Term>>),
    Bind(Box<Bind>),
    Reduce(Box<Fold>),
    /// With the term that extracts each output from the state.
    Foreach(Box<Fold>, Box<Term>),
    Label(Box<Term>),
    Break(Address),
    Assignment(Box<Assignment>),
    Call(Call),
    Builtin(&'static Builtin, Vec<Term>),
    Generator(Generator, Vec<Term>),
}

pub type Operator = fn(Value, Value) -> Outcome;

/// Where a name's meaning is found at run time. Each `as`, `label` and call with arguments opens a frame.
#[derive(Clone, Copy)]
pub struct Address {
    pub frames_up: usize,
    pub slot: usize,
}

/// `head.a[key][]?`
pub struct Path {
    pub head: Term,
    pub steps: Vec<Step>,
    /// The keys that have to be computed, each from the input of the whole path.
    pub keys: Vec<Term>,
}

pub struct Step {
    pub access: Access,
    pub is_optional: bool,
}

pub enum Access {
    Key(Value),
    /// By its place in [`Path::keys`].
    ComputedKey(usize),
    Each,
}

pub struct Member {
    pub key: Term,
    /// Without one, the input's member of that name is taken.
    pub value: Option<Term>,
}

/// What follows `as`. It fills the slots of a frame, of which the first holds the whole value.
pub struct Pattern {
    pub slots: usize,
    /// The patterns between `?//`. A plain `$name` has none.
    pub alternatives: Vec<Vec<Extraction>>,
}

/// Copies one slot, or the part of it at `key`, to another.
pub struct Extraction {
    pub from: usize,
    pub key: Option<Term>,
    pub to: usize,
}

/// `source as pattern | body`
pub struct Bind {
    pub source: Term,
    pub pattern: Pattern,
    pub body: Term,
}

/// `source as pattern (start; update)`
pub struct Fold {
    pub source: Term,
    pub pattern: Pattern,
    pub start: Term,
    pub update: Term,
}

pub struct Assignment {
    pub target: Term,
    /// For a target of only fixed keys and `[]`, the runs of keys before, between and after the `[]`.
    pub route: Option<Vec<Vec<Value>>>,
    /// Makes the new value of the old one and the right side. `|=` has none.
    pub operator: Option<Operator>,
    pub right: Term,
}

pub struct Call {
    pub body: Arc<Term>,
    /// From the call to the definition.
    pub frames_up: usize,
    pub arguments: Vec<Term>,
}

/// The functions in Rust that run their arguments themselves, or have any number of outputs.
#[derive(Clone, Copy)]
pub enum Generator {
    Combinations,
    Descendants,
    Empty,
    First,
    GetPath,
    Last,
    Limit,
    Path,
    Range,
    RangeBy,
    Recurse,
    Repeat,
    Skip,
    ToStream,
    Until,
    Walk,
    While,
}

impl Term {
    pub const IDENTITY: Self = Self { form: Form::Identity, depth: 1 };

    pub fn new(form: Form) -> Self {
        Self { depth: 1 + form.inner_depth(), form }
    }

    pub fn literal(value: impl Into<Value>) -> Self {
        Self::new(Form::Literal(value.into()))
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let Form::Literal(value) = &self.form { Some(value) } else { None }
    }
}

fn deepest<'t>(terms: impl IntoIterator<Item = &'t Term>) -> usize {
    terms.into_iter().map(|term| term.depth).max().unwrap_or(0)
}

impl Form {
    fn inner_depth(&self) -> usize {
        match self {
            Self::Identity | Self::Literal(_) | Self::Break(_) => 0,
            Self::Global(_) | Self::Variable(_) | Self::Parameter(_) => 0,
            Self::Array(inner) | Self::Label(inner) => inner.depth,
            Self::Pipe(pair) | Self::Operation(_, pair) => deepest(&**pair),
            Self::And(pair) | Self::Or(pair) | Self::Alternative(pair) => deepest(&**pair),
            Self::Comma(terms) | Self::Text(terms) => deepest(terms),
            Self::Builtin(_, arguments) | Self::Generator(_, arguments) => deepest(arguments),
            Self::Path(path) => deepest(path.keys.iter().chain([&path.head])),
            Self::Object(members) => {
                deepest(members.iter().flat_map(|member| member.value.iter().chain([&member.key])))
            }
            Self::If(parts) => deepest(&**parts),
            Self::Try(body, handler) => deepest(handler.as_deref()).max(body.depth),
            Self::Bind(bind) => deepest(bind.pattern.keys().chain([&bind.source, &bind.body])),
            Self::Reduce(fold) => deepest(fold.terms()),
            Self::Foreach(fold, extract) => deepest(fold.terms()).max(extract.depth),
            Self::Assignment(assignment) => deepest([&assignment.target, &assignment.right]),
            Self::Call(call) => call.body.depth + deepest(&call.arguments),
        }
    }
}

impl From<Term> for Path {
    fn from(head: Term) -> Self {
        Self { head, steps: Vec::new(), keys: Vec::new() }
    }
}

impl Pattern {
    /// `$name`
    pub const WHOLE: Self = Self { slots: 1, alternatives: Vec::new() };

    fn keys(&self) -> impl Iterator<Item = &Term> {
        self.alternatives.iter().flatten().filter_map(|extraction| extraction.key.as_ref())
    }
}

impl Fold {
    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.pattern.keys().chain([&self.source, &self.start, &self.update])
    }
}
