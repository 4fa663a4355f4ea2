//! JSON text as jq writes and reads it.

use std::io;

use super::fault::{Fault, Outcome, describe, fault};
use super::meter::{self, Items, Limit, Metered};
use super::{edit, number};
use crate::Value;

/// A string as it is, and anything else as JSON.
pub fn to_text(value: Value) -> Metered<Value> {
    if value.as_str().is_some() { Ok(value) } else { meter::string(&write(&value)?) }
}

/// Adds what [`to_text`] would give to a string that is being built.
pub fn append_text(text: &mut String, value: &Value) -> Metered {
    match value.as_str() {
        Some(more) => meter::append(text, more),
        None => meter::append(text, &write(value)?),
    }
}

/// Pays as it is written to, since escapes can make JSON six times longer than `Value::bytes` says.
#[derive(Default)]
struct MeteredBuffer {
    bytes: Vec<u8>,
    limit: Option<Limit>,
}

impl io::Write for MeteredBuffer {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.limit = meter::check_bytes(self.bytes.len() + more.len()).and(meter::allocate(more.len())).err();
        if self.limit.is_some() { Err(io::ErrorKind::QuotaExceeded.into()) } else { self.bytes.write(more) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn write(value: &Value) -> Metered<String> {
    const DELETE: char = '\x7f';
    let mut buffer = MeteredBuffer::default();
    serde_json::to_writer(&mut buffer, &number::regular(value)?).map_err(|_| buffer.limit.unwrap_or(Limit::Bytes))?;
    let text = String::from_utf8(buffer.bytes).expect("JSON is UTF-8");
    if !text.contains(DELETE) {
        return Ok(text);
    }
    meter::allocate(6 * text.len())?;
    Ok(text.replace(DELETE, "\\u007f"))
}

/// Resolves the escapes between the quotes of a string. Fails with the offset of a bad one's letter.
pub fn unescape(raw: &str) -> Result<String, usize> {
    let mut text = String::with_capacity(raw.len());
    let mut rest = raw;
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (character, length) = escaped(escape).ok_or(raw.len() - escape.len())?;
        text.push_str(plain);
        text.push(character);
        rest = &escape[length..];
    }
    text.push_str(rest);
    Ok(text)
}

/// The character that follows a backslash, and the length of its spelling.
fn escaped(escape: &str) -> Option<(char, usize)> {
    let character = match escape.chars().next()? {
        same @ ('"' | '\\' | '/') => same,
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        _ => return escaped_code(escape),
    };
    Some((character, 1))
}

fn escaped_code(escape: &str) -> Option<(char, usize)> {
    let unit = |text: &str| {
        let digits = text.strip_prefix('u')?.get(..4).filter(|digits| !digits.starts_with('+'))?;
        u16::from_str_radix(digits, 16).ok()
    };
    let first = unit(escape)?;
    if !(0xD800..0xDC00).contains(&first) {
        return Some((char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER), "uXXXX".len()));
    }
    let second = unit(escape.get("uXXXX".len()..)?.strip_prefix('\\')?)?;
    Some((char::decode_utf16([first, second]).next()?.ok()?, "uXXXX\\uXXXX".len()))
}

/// Reads one value. Beyond JSON, jq takes a byte order mark, half a surrogate pair, and all of [`number::parse`].
pub fn read(source: &Value, text: &str) -> Outcome {
    meter::spend(text.len() / 8)?;
    let mut reader = Reader { source, text, rest: text.strip_prefix('\u{feff}').unwrap_or(text) };
    let value = reader.value(0)?;
    reader.skip_blanks();
    if reader.rest.is_empty() { Ok(value) } else { Err(reader.expected("the end")) }
}

const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];

struct Reader<'a> {
    source: &'a Value,
    text: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    fn expected(&self, what: &str) -> Fault {
        let offset = self.text.len() - self.rest.len();
        fault(format_args!("{} cannot be parsed as JSON: expected {what} at byte {offset}", describe(self.source)))
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches(BLANKS);
    }

    fn take(&mut self, symbol: char) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Outcome {
        meter::check_depth(depth)?;
        meter::spend(1)?;
        if self.take('"') {
            self.string()
        } else if self.take('[') {
            self.array(depth + 1)
        } else if self.take('{') {
            self.object(depth + 1)
        } else {
            self.word()
        }
    }

    /// Calls `part` for each part of an array or object.
    fn parts(&mut self, closer: char, mut part: impl FnMut(&mut Self) -> Outcome<()>) -> Outcome<()> {
        if self.take(closer) {
            return Ok(());
        }
        loop {
            part(self)?;
            if self.take(closer) {
                return Ok(());
            }
            if !self.take(',') {
                return Err(self.expected(&format!("`,` or `{closer}`")));
            }
        }
    }

    fn array(&mut self, depth: usize) -> Outcome {
        let mut items = Items::default();
        self.parts(']', |reader| Ok(items.push(reader.value(depth)?)?))?;
        Ok(items.finish()?)
    }

    fn object(&mut self, depth: usize) -> Outcome {
        let mut members = meter::empty_object()?;
        self.parts('}', |reader| {
            let Value::String(key) = reader.value(depth)? else { return Err(reader.expected("a string as the key")) };
            if !reader.take(':') {
                return Err(reader.expected("`:`"));
            }
            Ok(edit::insert(&mut members, &key, reader.value(depth)?)?)
        })?;
        Ok(meter::bounded(members.into())?)
    }

    /// After the opening quote.
    fn string(&mut self) -> Outcome {
        let mut has_escapes = false;
        let mut end = 0;
        loop {
            match self.rest.as_bytes().get(end) {
                Some(b'"') => break,
                Some(b'\\') => {
                    has_escapes = true;
                    end += 2;
                }
                Some(b' '..) => end += 1,
                _ => return Err(self.expected("a closed string without control characters")),
            }
        }
        let raw = &self.rest[..end];
        let string = match has_escapes {
            true => meter::string(&unescape(raw).map_err(|_| self.expected("valid escapes in the string"))?)?,
            false => meter::string(raw)?,
        };
        self.rest = &self.rest[end + 1..];
        Ok(string)
    }

    fn word(&mut self) -> Outcome {
        let ends_word = |byte: &u8| b" \t\r\n\"[]{},:".contains(byte);
        let length = self.rest.as_bytes().iter().position(ends_word).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(length);
        let value = match word {
            "null" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            _ => number::parse(word).ok_or_else(|| self.expected("a value"))?,
        };
        self.rest = rest;
        Ok(value)
    }
}
