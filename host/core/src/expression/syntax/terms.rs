//! One term, with the keys, brackets and question marks that follow it.

use super::literals::object_form;
use super::tokens::{Kind, Token};
use super::{Parsed, Parser, too_deep};
use crate::Value;
use crate::expression::term::{Access, Form, Generator, Member, Path, Step, Term};
use crate::expression::{builtins, number};

/// The steps of one chain, as in `.a[0].b`.
const PATH_STEPS: usize = 800;

impl<'s> Parser<'s, '_> {
    pub(super) fn term(&mut self) -> Parsed {
        let head = self.nested(Self::head)?;
        self.suffixes(head)
    }

    fn head(&mut self) -> Parsed {
        let token = self.peek();
        if token.kind == Kind::Field || (token.is(".") && self.is_string_at(1)) {
            return Ok(Term::IDENTITY);
        }
        if self.is_string_at(0) {
            return self.string();
        }
        let parse: fn(&mut Self, Token<'s>) -> Parsed = match (token.kind, token.text) {
            (Kind::Symbol, ".") => |_, _| Ok(Term::IDENTITY),
            (Kind::Symbol, "..") => |_, _| Ok(Term::new(Form::Generator(Generator::Descendants, Vec::new()))),
            (Kind::Symbol, "-") => |parser, _| parser.negation(),
            (Kind::Symbol, "(") => |parser, _| parser.parenthesised(),
            (Kind::Symbol, "[") => |parser, _| parser.array(),
            (Kind::Symbol, "{") => |parser, _| parser.object(),
            (Kind::Number, _) => |_, token| Ok(Term::literal(number::parse(token.text))),
            (Kind::Variable, _) => Self::variable,
            (Kind::Word, "if") => |parser, _| parser.conditional(),
            (Kind::Word, "try") => |parser, _| parser.try_catch(),
            (Kind::Word, "reduce" | "foreach") => Self::fold,
            (Kind::Word, "label") => |parser, _| parser.label(),
            (Kind::Word, "break") => |parser, _| parser.break_out(),
            (Kind::Word, "def") => |parser, _| parser.definitions(),
            (Kind::Word | Kind::Format, _) => Self::call,
            _ => return Err(self.expected("a value")),
        };
        self.advance();
        parse(self, token)
    }

    /// After the opening parenthesis.
    pub(super) fn parenthesised(&mut self) -> Parsed {
        let inner = self.pipeline()?;
        self.expect(")")?;
        Ok(inner)
    }

    fn negation(&mut self) -> Parsed {
        let operand = self.term()?;
        if let Some(negated) = operand.as_literal().and_then(number::negate) {
            return Ok(Term::literal(negated));
        }
        let negate = Term::new(Form::Builtin(&builtins::NEGATE, Vec::new()));
        self.build(Form::Pipe(Box::new([operand, negate])))
    }

    pub(super) fn variable(&mut self, token: Token<'s>) -> Parsed {
        match self.names.variable(token) {
            Err(_) if token.text == "$__loc__" => {
                let line = 1 + self.source[..token.offset].matches('\n').count();
                Ok(Term::literal(Value::object([("file", "<top-level>".into()), ("line", line.into())])))
            }
            variable => variable.map(Term::new),
        }
    }

    /// A `?` that belongs to no step is a `try` around all before it.
    fn suffixes(&mut self, mut term: Term) -> Parsed {
        /// Stored workflows may hold any number of `.a??`. From this depth on, the second `?` adds no level.
        const DOUBLED_DEPTH: usize = 16;
        if self.take_question_marks() {
            term = self.build(Form::Try(Box::new(term), None))?;
        }
        let mut path = Path::from(term);
        while matches!(self.peek(), token if token.kind == Kind::Field || token.is(".") || token.is("[")) {
            self.step(&mut path)?;
            if self.take_question_marks() && path.head.depth < DOUBLED_DEPTH {
                let so_far = self.build(Form::Path(Box::new(path)))?;
                let head = self.build(Form::Try(Box::new(so_far), None))?;
                path = Path::from(head);
            }
        }
        if path.steps.is_empty() { Ok(path.head) } else { self.build(Form::Path(Box::new(path))) }
    }

    fn take_question_marks(&mut self) -> bool {
        let has_any = self.take("?");
        while self.take("?") {}
        has_any
    }

    /// A `?` after a step forgives only that step.
    fn step(&mut self, path: &mut Path) -> Parsed<()> {
        if path.steps.len() == PATH_STEPS {
            return Err(too_deep(self.peek().offset));
        }
        let access = match self.key()? {
            None => Access::Each,
            Some(Term { form: Form::Literal(key), .. }) => Access::Key(key),
            Some(key) => {
                path.keys.push(key);
                Access::ComputedKey(path.keys.len() - 1)
            }
        };
        path.steps.push(Step { access, is_optional: self.take("?") });
        Ok(())
    }

    /// The key of one step. `[]` has none.
    fn key(&mut self) -> Parsed<Option<Term>> {
        if self.peek().kind == Kind::Field {
            return Ok(Some(Term::literal(self.advance().name())));
        }
        if self.take(".") && self.is_string_at(0) {
            return self.nested(Self::string).map(Some);
        }
        if !self.take("[") {
            return Err(self.expected("a key"));
        }
        if self.take("]") {
            return Ok(None);
        }
        let key = self.nested(Self::index_or_slice)?;
        self.expect("]")?;
        Ok(Some(key))
    }

    /// A slice is the key `{start, end}`.
    fn index_or_slice(&mut self) -> Parsed {
        let start = if self.peek().is(":") { None } else { Some(self.pipeline()?) };
        let has_start = start.is_some();
        let start = start.unwrap_or(Term::literal(Value::Null));
        if !self.take(":") {
            return Ok(start);
        }
        let end = if has_start && self.peek().is("]") { Term::literal(Value::Null) } else { self.pipeline()? };
        let bound = |name: &str, value| Member { key: Term::literal(name), value: Some(value) };
        self.build(object_form(vec![bound("start", start), bound("end", end)]))
    }
}
