//! `if`, `try`, `reduce`, `foreach`, `label` and `break`, each after its keyword.

use super::names::Name;
use super::tokens::{Kind, Token};
use super::{Parsed, Parser};
use crate::expression::CompileError;
use crate::expression::term::{Fold, Form, Term};

impl<'s> Parser<'s, '_> {
    pub(super) fn conditional(&mut self) -> Parsed {
        let condition = self.pipeline()?;
        self.expect("then")?;
        let then = self.pipeline()?;
        let otherwise = self.otherwise()?;
        self.build(Form::If(Box::new([condition, then, otherwise])))
    }

    fn otherwise(&mut self) -> Parsed {
        if self.take("elif") {
            return self.nested(Self::conditional);
        }
        if self.take("end") {
            return Ok(Term::IDENTITY);
        }
        if !self.take("else") {
            return Err(self.expected("`elif`, `else` or `end`"));
        }
        let otherwise = self.pipeline()?;
        self.expect("end")?;
        Ok(otherwise)
    }

    pub(super) fn try_catch(&mut self) -> Parsed {
        let body = self.term()?;
        let handler = if self.take("catch") { Some(Box::new(self.term()?)) } else { None };
        self.build(Form::Try(Box::new(body), handler))
    }

    pub(super) fn fold(&mut self, keyword: Token<'s>) -> Parsed {
        let malformed = || {
            let help = format!("write `{} .[] as $item (start; update)`", keyword.text);
            CompileError::new(keyword.offset, format!("`{}` needs a start and an update", keyword.text)).help(help)
        };
        let require = |parser: &mut Self, symbol| if parser.take(symbol) { Ok(()) } else { Err(malformed()) };
        let source = self.operation()?;
        self.expect("as")?;
        let (pattern, variables) = self.patterns()?;
        require(self, "(")?;
        let start = self.pipeline()?;
        require(self, ";")?;

        let outside = self.names.open_frame(variables);
        let update = self.pipeline()?;
        let fold = Box::new(Fold { source, pattern, start, update });
        let form = match keyword.text {
            "reduce" => Form::Reduce(fold),
            _ if self.take(";") => Form::Foreach(fold, Box::new(self.pipeline()?)),
            _ => Form::Foreach(fold, Box::new(Term::IDENTITY)),
        };
        self.names.restore(outside);
        self.expect(")")?;
        self.build(form)
    }

    pub(super) fn label(&mut self) -> Parsed {
        let label = self.expect_kind(Kind::Variable, "a variable")?;
        self.expect("|")?;
        let outside = self.names.open_frame([(Name::Label(label.name()), 0)]);
        let body = self.pipeline()?;
        self.names.restore(outside);
        self.build(Form::Label(Box::new(body)))
    }

    pub(super) fn break_out(&mut self) -> Parsed {
        let label = self.expect_kind(Kind::Variable, "a variable")?;
        match self.names.address(Name::Label(label.name())) {
            Some(address) => self.build(Form::Break(address)),
            None => {
                Err(CompileError::new(label.offset, format!("there is no `label {}` around this `break`", label.text)))
            }
        }
    }
}
