//! Strings, arrays and objects. One that holds only literals becomes a value here.

use super::tokens::{Kind, Token};
use super::{Parsed, Parser};
use crate::Value;
use crate::expression::term::{Form, Member, Term};
use crate::expression::{CompileError, json};

impl<'s> Parser<'s, '_> {
    /// Whether a string starts there, with or without a format.
    pub(super) fn is_string_at(&self, ahead: usize) -> bool {
        let has_format = self.peek_at(ahead).kind == Kind::Format;
        self.peek_at(ahead + usize::from(has_format)).is("\"")
    }

    pub(super) fn string(&mut self) -> Parsed {
        let format = (self.peek().kind == Kind::Format).then(|| self.advance());
        if let Some(format) = format {
            self.resolve_call(format, Vec::new())?;
        }
        self.expect("\"")?;
        let mut pieces = Vec::new();
        while !self.take("\"") {
            let piece = if self.take("\\(") { self.interpolation(format)? } else { text(self.advance())? };
            pieces.push(piece);
        }
        match pieces.as_slice() {
            [] => Ok(Term::literal("")),
            [only] if only.as_literal().and_then(Value::as_str).is_some() => Ok(pieces.remove(0)),
            _ => self.build(Form::Text(pieces)),
        }
    }

    fn interpolation(&mut self, format: Option<Token<'s>>) -> Parsed {
        let inner = self.parenthesised()?;
        let Some(format) = format else { return Ok(inner) };
        let format = self.resolve_call(format, Vec::new())?;
        self.build(Form::Pipe(Box::new([inner, format])))
    }

    /// After the opening bracket.
    pub(super) fn array(&mut self) -> Parsed {
        if self.take("]") {
            return Ok(Term::literal(Vec::new()));
        }
        let inner = self.pipeline()?;
        self.expect("]")?;
        let items = if let Form::Comma(items) = &inner.form { items } else { std::slice::from_ref(&inner) };
        match items.iter().map(|item| item.as_literal().cloned()).collect() {
            Some(constant) => self.build(Form::Literal(constant)),
            None => self.build(Form::Array(Box::new(inner))),
        }
    }

    /// After the opening brace.
    pub(super) fn object(&mut self) -> Parsed {
        let mut members = Vec::new();
        while !self.take("}") {
            members.push(self.member()?);
            if !self.take(",") && !self.peek().is("}") {
                return Err(self.expected("`,` or `}`"));
            }
        }
        self.build(object_form(members))
    }

    fn member(&mut self) -> Parsed<Member> {
        let first = self.peek();
        let key = match first.kind {
            Kind::Variable => {
                self.advance();
                self.variable(first)?
            }
            _ => self.member_key()?,
        };
        if first.is("(") || self.peek().is(":") {
            self.expect(":")?;
            return Ok(Member { key, value: Some(self.member_value()?) });
        }
        Ok(match first.kind {
            Kind::Variable => Member { key: Term::literal(first.name()), value: Some(key) },
            _ => Member { key, value: None },
        })
    }

    /// A name, a string or a term in parentheses.
    pub(super) fn member_key(&mut self) -> Parsed {
        if self.is_string_at(0) {
            return self.string();
        }
        if self.take("(") {
            return self.parenthesised();
        }
        Ok(Term::literal(self.expect_kind(Kind::Word, "a key")?.text))
    }
}

pub fn object_form(members: Vec<Member>) -> Form {
    let constant = members.iter().map(|member| {
        let key = member.key.as_literal()?.as_str()?;
        let value = member.value.as_ref()?.as_literal()?;
        Some((key, value.clone()))
    });
    match constant.collect::<Option<Vec<_>>>() {
        Some(constant) => Form::Literal(Value::object(constant)),
        None => Form::Object(members),
    }
}

fn text(token: Token) -> Parsed {
    json::unescape(token.text).map(Term::literal).map_err(|at| {
        let error = |message| CompileError::new(token.offset + at, message);
        if token.text[at..].starts_with('u') {
            return error("`\\u` needs the four hexadecimal digits of a character, or of each half of a pair");
        }
        error("unknown escape in a string").help("write `\\\\` for a backslash")
    })
}
