//! Splits the source into tokens, and checks that its brackets and quotes pair up.

use super::{Parsed, too_deep};
use crate::expression::CompileError;

/// Brackets and strings within each other.
pub const BRACKET_DEPTH: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// `.name`
    Field,
    /// `$name`
    Variable,
    /// `@name`
    Format,
    Number,
    /// An operator, a bracket, a quote or `\(`.
    Symbol,
    /// A run of a string, with its escapes as they were written.
    Text,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub offset: usize,
}

impl<'s> Token<'s> {
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text == text
    }

    /// Without the `.` of a field or the `$` of a variable.
    pub fn name(&self) -> &'s str {
        self.text.trim_start_matches(['.', '$'])
    }
}

pub fn read(source: &str) -> Parsed<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut open: Vec<Token> = Vec::new();
    let mut rest = source;
    loop {
        let in_string = open.last().is_some_and(|opener| opener.is("\""));
        if !in_string {
            rest = skip_blanks(rest);
        }
        let offset = source.len() - rest.len();
        if rest.is_empty() {
            tokens.push(Token { kind: Kind::End, text: "", offset });
            return open.last().map_or(Ok(tokens), |opener| Err(never_closed(opener)));
        }
        let (kind, length) = if in_string { string_token(rest) } else { code_token(rest, offset)? };
        let token = Token { kind, text: &rest[..length], offset };
        if kind == Kind::Symbol {
            pair_up(token, &mut open)?;
        }
        tokens.push(token);
        rest = &rest[length..];
    }
}

fn pair_up<'s>(token: Token<'s>, open: &mut Vec<Token<'s>>) -> Parsed<()> {
    match (open.last().map(|opener| opener.text), token.text) {
        (Some("\""), "\"") | (Some("(" | "\\("), ")") | (Some("["), "]") | (Some("{"), "}") => drop(open.pop()),
        (_, "\"" | "\\(" | "(" | "[" | "{") if open.len() == BRACKET_DEPTH => return Err(too_deep(token.offset)),
        (_, "\"" | "\\(" | "(" | "[" | "{") => open.push(token),
        (_, ")" | "]" | "}") => return Err(CompileError::new(token.offset, format!("unexpected `{}`", token.text))),
        _ => {}
    }
    Ok(())
}

fn never_closed(opener: &Token) -> CompileError {
    CompileError::new(opener.offset, format!("this `{}` is never closed", opener.text))
}

fn skip_blanks(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start();
        if !rest.starts_with('#') {
            return rest;
        }
        rest = skip_comment(rest);
    }
}

/// A comment goes on after a line that ends in an odd number of backslashes.
fn skip_comment(mut rest: &str) -> &str {
    loop {
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        let line = line.strip_suffix('\r').unwrap_or(line);
        let backslashes = line.len() - line.trim_end_matches('\\').len();
        if backslashes % 2 == 0 {
            return after;
        }
        rest = after;
    }
}

fn string_token(rest: &str) -> (Kind, usize) {
    if let Some(symbol) = ["\"", "\\("].iter().find(|symbol| rest.starts_with(**symbol)) {
        return (Kind::Symbol, symbol.len());
    }
    let mut characters = rest.char_indices();
    while let Some((at, character)) = characters.next() {
        let ends = match character {
            '\\' => matches!(characters.next(), Some((_, '('))),
            _ => character == '"',
        };
        if ends {
            return (Kind::Text, at);
        }
    }
    (Kind::Text, rest.len())
}

fn code_token(rest: &str, offset: usize) -> Parsed<(Kind, usize)> {
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let length_of = |is_part: &dyn Fn(&u8) -> bool| 1 + rest.bytes().skip(1).take_while(is_part).count();
    Ok(match rest.as_bytes() {
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Word, length_of(&is_name_byte)),
        [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Field, length_of(&is_name_byte)),
        [b'$', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Variable, length_of(&is_name_byte)),
        [b'@', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Format, length_of(&is_name_byte)),
        [b'$', b'{', ..] => {
            let help = "`${ }` goes around a whole expression; in a string, write `\\(.name)`";
            return Err(CompileError::new(offset + 1, "expected a name").help(help));
        }
        [b'$' | b'@', ..] => return Err(CompileError::new(offset + 1, "expected a name")),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_length(rest)),
        [b'.', b'.', ..] => (Kind::Symbol, 2),
        // Operators of other languages stay whole, so that the error can name them.
        [first, ..] if b"|=!<>+-*/%".contains(first) => (Kind::Symbol, length_of(&|byte| b"|=!<>+*/%".contains(byte))),
        [first, ..] if b".:;,?\"()[]{}".contains(first) => (Kind::Symbol, 1),
        _ => return Err(stray(offset, rest.chars().next().unwrap_or_default())),
    })
}

fn number_length(text: &str) -> usize {
    fn skip_digits(text: &str) -> &str {
        text.trim_start_matches(|character: char| character.is_ascii_digit())
    }
    let mut rest = skip_digits(text);
    if let Some(fraction) = rest.strip_prefix('.') {
        rest = skip_digits(fraction);
    }
    if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
        let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if digits.starts_with(|character: char| character.is_ascii_digit()) {
            rest = skip_digits(digits);
        }
    }
    text.len() - rest.len()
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
