//! The variables, labels and functions that are in scope while a term is parsed.

use std::sync::Arc;

use super::Parsed;
use super::tokens::Token;
use crate::diagnostic::{listed, nearest};
use crate::expression::CompileError;
use crate::expression::library::{self, Signature};
use crate::expression::term::{Address, Form, Term};

/// Bounds the time that finding a name takes.
const NAMES_IN_SCOPE: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub enum Name<'s> {
    Variable(&'s str),
    Label(&'s str),
    Function(Signature<'s>),
}

enum Meaning {
    Slot(usize),
    Body(Arc<Term>),
    /// A function, seen from its own body.
    Unfinished,
}

struct Binding<'s> {
    name: Name<'s>,
    meaning: Meaning,
    /// How many frames were open when it was made.
    frames: usize,
}

/// A function that the expression itself defines.
pub enum Local {
    Parameter(Address),
    Defined { body: Arc<Term>, frames_up: usize },
    Unfinished,
}

/// A state of [`Names`] to go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    bindings: usize,
    frames: usize,
}

pub struct Names<'s, 'a> {
    bindings: Vec<Binding<'s>>,
    frames: usize,
    /// The variables of the scope, and those of them that are used.
    offered: &'a [&'a str],
    globals: Vec<&'s str>,
}

impl<'s, 'a> Names<'s, 'a> {
    pub fn new(offered: &'a [&'a str]) -> Self {
        Self { bindings: Vec::new(), frames: 0, offered, globals: Vec::new() }
    }

    pub fn into_globals(self) -> Vec<Arc<str>> {
        self.globals.into_iter().map(Arc::from).collect()
    }

    pub fn is_crowded(&self) -> bool {
        self.bindings.len() > NAMES_IN_SCOPE
    }

    pub fn mark(&self) -> Mark {
        Mark { bindings: self.bindings.len(), frames: self.frames }
    }

    pub fn restore(&mut self, mark: Mark) {
        self.bindings.truncate(mark.bindings);
        self.frames = mark.frames;
    }

    /// Opens a frame in which these names have these slots. Gives the state before.
    pub fn open_frame(&mut self, slots: impl IntoIterator<Item = (Name<'s>, usize)>) -> Mark {
        let before = self.mark();
        self.frames += 1;
        for (name, slot) in slots {
            self.bind(name, Meaning::Slot(slot));
        }
        before
    }

    pub fn begin_definition(&mut self, signature: Signature<'s>) {
        self.bind(Name::Function(signature), Meaning::Unfinished);
    }

    pub fn define(&mut self, signature: Signature<'s>, body: Arc<Term>) {
        self.bind(Name::Function(signature), Meaning::Body(body));
    }

    fn bind(&mut self, name: Name<'s>, meaning: Meaning) {
        self.bindings.push(Binding { name, meaning, frames: self.frames });
    }

    /// The nearest meaning of a name, and how many frames up it is.
    fn find(&self, name: Name<'s>) -> Option<(&Meaning, usize)> {
        let binding = self.bindings.iter().rfind(|binding| binding.name == name)?;
        Some((&binding.meaning, self.frames - binding.frames))
    }

    pub fn address(&self, name: Name<'s>) -> Option<Address> {
        match self.find(name)? {
            (&Meaning::Slot(slot), frames_up) => Some(Address { frames_up, slot }),
            _ => None,
        }
    }

    pub fn function(&self, signature: Signature<'s>) -> Option<Local> {
        Some(match self.find(Name::Function(signature))? {
            (&Meaning::Slot(slot), frames_up) => Local::Parameter(Address { frames_up, slot }),
            (Meaning::Body(body), frames_up) => Local::Defined { body: body.clone(), frames_up },
            (Meaning::Unfinished, _) => Local::Unfinished,
        })
    }

    pub fn functions(&self) -> impl Iterator<Item = Signature<'s>> {
        self.bindings.iter().filter_map(|binding| match binding.name {
            Name::Function(signature) => Some(signature),
            _ => None,
        })
    }

    pub fn variable(&mut self, token: Token<'s>) -> Parsed<Form> {
        let name = token.name();
        if let Some(address) = self.address(Name::Variable(name)) {
            return Ok(Form::Variable(address));
        }
        if let Some(place) = self.globals.iter().position(|used| *used == name) {
            return Ok(Form::Global(place));
        }
        if !self.offered.contains(&name) {
            return Err(self.unknown_variable(token));
        }
        self.globals.push(name);
        Ok(Form::Global(self.globals.len() - 1))
    }

    fn unknown_variable(&self, token: Token) -> CompileError {
        let local = self.bindings.iter().filter_map(|binding| match binding.name {
            Name::Variable(name) => Some(name),
            _ => None,
        });
        let known = || self.offered.iter().copied().chain(local.clone());
        let help = match (token.text, nearest(token.name(), known())) {
            ("$secrets", _) => "`$secrets` may stand only in an HTTP call's authentication and headers".into(),
            ("$ENV", _) => library::NO_MACHINE.into(),
            (_, Some(near)) => format!("did you mean `${near}`?"),
            (_, None) => format!("in scope here: {}", listed(known().map(|name| format!("${name}")))),
        };
        CompileError::new(token.offset, format!("there is no variable `{}` here", token.text)).help(help)
    }
}
