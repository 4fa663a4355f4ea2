//! Definitions and calls.

use std::sync::Arc;

use super::names::{Local, Name};
use super::tokens::{Kind, Token};
use super::{Parsed, Parser};
use crate::Value;
use crate::expression::CompileError;
use crate::expression::library::{self, Function, Signature};
use crate::expression::term::{Address, Bind, Call, Form, Pattern, Term};

impl<'s> Parser<'s, '_> {
    /// After the first `def`: the definitions, and the pipeline that sees them.
    pub(super) fn definitions(&mut self) -> Parsed {
        let outside = self.names.mark();
        loop {
            let (signature, body) = self.definition()?;
            self.names.define(signature, Arc::new(body));
            if !self.take("def") {
                break;
            }
        }
        let rest = self.pipeline()?;
        self.names.restore(outside);
        Ok(rest)
    }

    /// After `def`.
    pub(super) fn definition(&mut self) -> Parsed<(Signature<'s>, Term)> {
        if !matches!(self.peek().kind, Kind::Word | Kind::Format) {
            return Err(self.expected("a name"));
        }
        let name = self.advance().text;
        let parameters = self.list(Self::parameter)?;
        self.expect(":")?;
        let signature = (name, parameters.len());

        let outside = self.names.mark();
        self.names.begin_definition(signature);
        let body = self.body(&parameters)?;
        self.names.restore(outside);
        self.expect(";")?;
        Ok((signature, body))
    }

    fn parameter(&mut self) -> Parsed<Token<'s>> {
        match self.peek().kind {
            Kind::Word | Kind::Variable => Ok(self.advance()),
            _ => Err(self.expected("a name")),
        }
    }

    /// `def f($a): body` means `def f(a): a as $a | body`.
    fn body(&mut self, parameters: &[Token<'s>]) -> Parsed {
        if !parameters.is_empty() {
            self.names.open_frame(parameters.iter().map(|parameter| Name::Function((parameter.name(), 0))).zip(0..));
        }
        let mut sources = Vec::new();
        for (slot, parameter) in parameters.iter().enumerate() {
            if parameter.kind == Kind::Variable {
                sources.push(Term::new(Form::Parameter(Address { frames_up: sources.len(), slot })));
                self.names.open_frame([(Name::Variable(parameter.name()), 0)]);
            }
        }
        let mut body = self.pipeline()?;
        for source in sources.into_iter().rev() {
            body = self.build(Form::Bind(Box::new(Bind { source, pattern: Pattern::WHOLE, body })))?;
        }
        Ok(body)
    }

    /// `(a; b)`, or nothing.
    fn list<T>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        if !self.take("(") {
            return Ok(items);
        }
        loop {
            items.push(item(self)?);
            if self.take(")") {
                return Ok(items);
            }
            if !self.take(";") {
                return Err(self.expected("`;` or `)`"));
            }
        }
    }

    /// After the name.
    pub(super) fn call(&mut self, name: Token<'s>) -> Parsed {
        let arguments = self.list(Self::pipeline)?;
        match (name.text, arguments.len()) {
            ("null", 0) => Ok(Term::literal(Value::Null)),
            ("true", 0) => Ok(Term::literal(true)),
            ("false", 0) => Ok(Term::literal(false)),
            _ => self.resolve_call(name, arguments),
        }
    }

    pub(super) fn resolve_call(&mut self, name: Token<'s>, arguments: Vec<Term>) -> Parsed {
        let signature = (name.text, arguments.len());
        let form = match (self.names.function(signature), self.library.get(&signature)) {
            (Some(Local::Parameter(address)), _) => Form::Parameter(address),
            (Some(Local::Defined { body, frames_up }), _) => Form::Call(Call { body, frames_up, arguments }),
            (Some(Local::Unfinished), _) => {
                let message = format!("`{}` calls itself, and an expression may not recurse", name.text);
                let help = "use `reduce`, `recurse`, `walk`, `while` or `until`";
                return Err(CompileError::new(name.offset, message).help(help));
            }
            (None, Some(Function::Builtin(builtin))) => {
                self.reads_clock |= builtin.name == "now";
                Form::Builtin(builtin, arguments)
            }
            (None, Some(Function::Generator(generator))) => Form::Generator(*generator, arguments),
            // The library looks at no frame outside its own.
            (None, Some(Function::Defined(body))) => Form::Call(Call { body: body.clone(), frames_up: 0, arguments }),
            (None, None) => return Err(library::unknown(signature, self.names.functions(), name.offset)),
        };
        self.build(form)
    }
}
