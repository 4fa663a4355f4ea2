//! From text to a term. jaq's lexer and parser recurse without a limit, so the text is measured before each.

use jaq_core::load::lex::{self, Lexer, StrPart, Tok, Token};
use jaq_core::load::parse::{self, Parser, Term};

use super::CompileError;
use super::fault::shorten;

const SOURCE_BYTES: usize = 64 << 10;
const BRACKET_DEPTH: usize = 50;
/// The sum of [`weight`] over the tokens in one pair of brackets and in all pairs around it.
const TOKEN_WEIGHT: usize = 4096;

/// Where `part` starts in `source`, of which it is a slice.
pub fn offset(source: &str, part: &str) -> Option<usize> {
    part.as_ptr().addr().checked_sub(source.as_ptr().addr()).filter(|offset| *offset <= source.len())
}

pub fn too_deep(offset: usize) -> CompileError {
    CompileError::new(offset, "the expression nests too deeply, or has too long a chain of operators")
        .help("split it over several tasks")
}

pub fn parse(source: &str) -> Result<Term<&str>, CompileError> {
    if source.len() > SOURCE_BYTES {
        let message = format!("the expression is {} bytes long; the limit is {SOURCE_BYTES}", source.len());
        return Err(CompileError::new(0, message));
    }
    check_brackets(source)?;
    let tokens = Lexer::new(source).lex().map_err(|errors| lexing_error(source, &errors[0]))?;
    match tokens.as_slice() {
        [] => return Err(CompileError::new(0, "the expression is empty").help("`.` stands for the input")),
        [Token(word @ ("import" | "include" | "module"), _), ..] => {
            return Err(CompileError::new(0, format!("`{word}` is not available: an expression cannot load modules")));
        }
        _ => check_weight(&tokens, 0).map_err(|token| too_deep(offset(source, token).unwrap_or(0)))?,
    }
    Parser::new(&tokens).parse(Parser::term).map_err(|errors| parsing_error(source, &errors[0]))
}

/// Follows strings and comments as the lexer does, and refuses all that would make it lose its place.
fn check_brackets(source: &str) -> Result<(), CompileError> {
    let mut open: Vec<(usize, char)> = Vec::new();
    let mut characters = source.char_indices();
    while let Some((at, character)) = characters.next() {
        match (open.last().map(|(_, opener)| *opener), character) {
            (Some('"'), '\\') => open.extend(characters.next().filter(|(_, escaped)| *escaped == '(')),
            (Some('"'), '"') | (Some('('), ')') | (Some('['), ']') | (Some('{'), '}') => drop(open.pop()),
            (Some('"'), _) => {}
            (_, '"' | '(' | '[' | '{') => open.push((at, character)),
            (_, '#') => skip_comment(characters.by_ref().map(|(_, character)| character)),
            (_, 'a'..='z' | 'A'..='Z' | '0'..='9') => {}
            _ if character.is_whitespace() || "_$@|=!<>+-*/%.:;,?".contains(character) => {}
            _ => return Err(stray(at, character)),
        }
        if open.len() > BRACKET_DEPTH {
            return Err(too_deep(at));
        }
    }
    open.pop().map_or(Ok(()), |(at, opener)| Err(CompileError::new(at, format!("this `{opener}` is never closed"))))
}

/// A comment goes on after a line that ends in an odd number of backslashes.
fn skip_comment(characters: impl Iterator<Item = char>) {
    let (mut escaped, mut previous) = (false, '#');
    for character in characters {
        escaped = match character {
            '\n' if !escaped => return,
            '\\' => previous != '\\' || !escaped,
            '\r' => escaped && previous == '\\',
            _ => false,
        };
        previous = character;
    }
}

fn stray(at: usize, character: char) -> CompileError {
    let shown = if character.is_ascii_graphic() { character.to_string() } else { character.escape_debug().to_string() };
    let error = CompileError::new(at, format!("unexpected `{shown}`"));
    match character {
        '\'' | '`' | '‘' | '’' | '“' | '”' => error.help("strings stand in straight double quotes"),
        '&' => error.help("jq has `and`, `or` and `not`"),
        _ if character.is_alphabetic() => error.help("a key with such a character needs quotes, as in `.\"größe\"`"),
        _ => error,
    }
}

/// A token's share of the stack, should it open a level that lasts until the closing bracket.
fn weight(token: &Token<&str>) -> usize {
    match token {
        Token("if" | "try" | "def" | "label" | "reduce" | "foreach" | "as" | "-", _) => 32,
        Token(",", _) => 1,
        Token(":" | ";", _) => 0,
        Token(symbol, Tok::Sym) if !symbol.starts_with('.') => 4,
        Token("and" | "or", _) => 4,
        _ => 0,
    }
}

/// Fails with the token that is one too many.
fn check_weight<'s>(tokens: &[Token<&'s str>], mut total: usize) -> Result<(), &'s str> {
    for token in tokens {
        total += weight(token);
        if total > TOKEN_WEIGHT {
            return Err(token.0);
        }
    }
    tokens.iter().try_for_each(|token| match &token.1 {
        Tok::Block(inner) => check_weight(inner, total + 64),
        Tok::Str(parts) => parts.iter().try_for_each(|part| match part {
            StrPart::Term(inner) => check_weight(std::slice::from_ref(inner), total),
            _ => Ok(()),
        }),
        _ => Ok(()),
    })
}

fn lexing_error(source: &str, (expected, rest): &lex::Error<&str>) -> CompileError {
    let error = |message| CompileError::new(source.len() - rest.len(), message);
    match expected {
        lex::Expect::Digit => error("expected a digit"),
        lex::Expect::Ident if rest.starts_with('{') => {
            error("expected a name").help("`${ }` goes around a whole expression; in a string, write `\\(.name)`")
        }
        lex::Expect::Ident => error("expected a name"),
        lex::Expect::Escape => error("unknown escape in a string").help("write `\\\\` for a backslash"),
        lex::Expect::Unicode => error("`\\u` needs the four hexadecimal digits of a character")
            .help("write a character beyond U+FFFF as itself"),
        _ => error("unexpected character"),
    }
}

fn parsing_error(source: &str, (expected, found): &parse::TError<&str>) -> CompileError {
    let at = found.and_then(|token| offset(source, token.0)).unwrap_or(source.len());
    let text = found.map(|token| token.0);
    let found = text.map_or("the end of the expression".into(), |text| format!("`{}`", shorten(text, 20)));
    let expected = match expected {
        parse::Expect::Just(token) => &format!("`{token}`"),
        parse::Expect::Var => "a variable",
        parse::Expect::Pattern => "a variable or a pattern",
        parse::Expect::ElseOrEnd => "`elif`, `else` or `end`",
        parse::Expect::CommaOrRBrack => "`,` or `]`",
        parse::Expect::CommaOrRBrace => "`,` or `}`",
        parse::Expect::SemicolonOrRParen => "`;` or `)`",
        parse::Expect::Term => "a value",
        parse::Expect::AssocOp => "`and` or `or` between two comparisons",
        parse::Expect::Key => "a key",
        parse::Expect::Ident | parse::Expect::Arg => "a name",
        parse::Expect::Str => "a string",
        _ => "an operator",
    };
    let error = CompileError::new(at, format!("expected {expected}, but found {found}"));
    match text {
        Some("||" | "!") => error.help("jq has `and`, `or` and `not`"),
        Some(_) if source[..at].ends_with('.') && source[at..].starts_with(|first: char| first.is_ascii_digit()) => {
            error.help("write `0.5` for a fraction, and `.[0]` for an item")
        }
        Some("===" | "!==" | "<>") => error.help("jq compares with `==` and `!=`"),
        _ => error,
    }
}
