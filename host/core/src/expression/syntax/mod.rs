//! From text to a term, in one pass that also resolves names and bounds the depth.
//!
//! The grammar is jq's, and a little more that stored workflows may hold: a keyword is special only where the grammar
//! expects it, `def` and `label` may start any term, assignments chain, and `def @name` defines a format.

mod control;
mod functions;
mod literals;
mod names;
mod operators;
mod patterns;
mod terms;
mod tokens;

use std::sync::Arc;

use self::names::Names;
use self::tokens::{Kind, Token};
use super::CompileError;
use super::fault::shorten;
use super::library::{self, Functions, Signature};
use super::term::{Form, Term};

const SOURCE_BYTES: usize = 64 << 10;
/// Terms within terms. Each stage of a pipeline and each operator of a chain counts, and so does the body of a
/// function where it is called.
const TERM_DEPTH: usize = 128;
/// The parser's own recursion, which also passes through parentheses.
const PARSER_DEPTH: usize = TERM_DEPTH + tokens::BRACKET_DEPTH;

type Parsed<T = Term> = Result<T, CompileError>;

pub struct Program {
    pub term: Term,
    /// The variables of the scope that it uses, without `$`.
    pub variables: Vec<Arc<str>>,
    pub reads_clock: bool,
}

struct Parser<'s, 'a> {
    source: &'s str,
    /// The last is [`Kind::End`].
    tokens: Vec<Token<'s>>,
    next: usize,
    depth: usize,
    names: Names<'s, 'a>,
    library: &'a Functions<'s>,
    reads_clock: bool,
}

pub fn program(source: &str, variables: &[&str]) -> Parsed<Program> {
    if source.len() > SOURCE_BYTES {
        let message = format!("the expression is {} bytes long; the limit is {SOURCE_BYTES}", source.len());
        return Err(CompileError::new(0, message));
    }
    let mut parser = Parser::new(source, variables, library::functions())?;
    if parser.peek().kind == Kind::End {
        return Err(CompileError::new(0, "the expression is empty").help("`.` stands for the input"));
    }
    if let word @ ("import" | "include" | "module") = parser.peek().text {
        return Err(CompileError::new(0, format!("`{word}` is not available: an expression cannot load modules")));
    }
    let term = parser.pipeline()?;
    if parser.peek().kind != Kind::End {
        return Err(parser.expected("an operator"));
    }
    Ok(Program { term, variables: parser.names.into_globals(), reads_clock: parser.reads_clock })
}

/// Reads definitions that call `primitives` and those before them.
pub fn library<'s>(source: &'s str, primitives: &Functions<'s>) -> Parsed<Vec<(Signature<'s>, Arc<Term>)>> {
    let mut parser = Parser::new(source, &[], primitives)?;
    let mut definitions = Vec::new();
    while parser.peek().kind != Kind::End {
        parser.expect("def")?;
        let (signature, body) = parser.definition()?;
        // How deep the library's functions are is no concern of their callers.
        let body = Arc::new(Term { depth: 0, ..body });
        parser.names.define(signature, body.clone());
        definitions.push((signature, body));
    }
    Ok(definitions)
}

fn too_deep(offset: usize) -> CompileError {
    CompileError::new(offset, "the expression nests too deeply, or has too long a chain of operators")
        .help("split it over several tasks")
}

impl<'s, 'a> Parser<'s, 'a> {
    fn new(source: &'s str, variables: &'a [&'a str], library: &'a Functions<'s>) -> Parsed<Self> {
        let tokens = tokens::read(source)?;
        Ok(Self { source, tokens, next: 0, depth: 0, names: Names::new(variables), library, reads_clock: false })
    }

    fn peek(&self) -> Token<'s> {
        self.peek_at(0)
    }

    fn peek_at(&self, ahead: usize) -> Token<'s> {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn advance(&mut self) -> Token<'s> {
        let token = self.peek();
        self.next += 1;
        token
    }

    /// Takes the next token if it is this symbol or word.
    fn take(&mut self, text: &str) -> bool {
        let is_it = self.peek().is(text);
        self.next += usize::from(is_it);
        is_it
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.take(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expect_kind(&mut self, kind: Kind, what: &str) -> Parsed<Token<'s>> {
        if self.peek().kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    fn expected(&self, what: &str) -> CompileError {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the expression".into(),
            _ => format!("`{}`", shorten(token.text, 20)),
        };
        let error = CompileError::new(token.offset, format!("expected {what}, but found {found}"));
        match token.text {
            "||" | "!" => error.help("jq has `and`, `or` and `not`"),
            "===" | "!==" | "<>" => error.help("jq compares with `==` and `!=`"),
            _ if token.kind == Kind::Number && token.text.starts_with('.') => error.help("write `.[0]` for an item"),
            _ => error,
        }
    }

    /// Every recursion of the parser passes here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == PARSER_DEPTH || self.names.is_crowded() {
            return Err(too_deep(self.peek().offset));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn build(&self, form: Form) -> Parsed {
        let term = Term::new(form);
        if term.depth > TERM_DEPTH { Err(too_deep(self.peek().offset)) } else { Ok(term) }
    }
}
