//! Reads JSON text. Unlike serde_json it keeps long numbers, shares keys, and takes half a surrogate pair for U+FFFD.

use std::borrow::Cow;

use crate::{MOST_DEPTH, Object, Value};

/// A little more than the limit on data, so that what holds such data can be read too.
const MOST_READ_DEPTH: usize = 128;
/// The open arrays and objects of a small document hold no more.
const USUAL_OPEN_VALUES: usize = 16;

/// Why text is not JSON, or not JSON of the wanted type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}{}", .position.map(|(line, column)| format!(" at line {line} column {column}")).unwrap_or_default())]
pub struct JsonError {
    pub(crate) cause: String,
    pub(crate) position: Option<(usize, usize)>,
}

impl JsonError {
    /// The cause, without the position.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The line and the column, both from 1, if the text is not JSON.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.position
    }

    fn at(text: &str, offset: usize, cause: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self { cause: cause.into(), position: Some((before.matches('\n').count() + 1, last_line.chars().count() + 1)) }
    }
}

#[derive(Clone, Copy)]
enum Fault {
    Expected(&'static str),
    Invalid(&'static str),
    TooDeep,
}

type Read<T> = Result<T, Fault>;

struct Reader<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    /// The parts of the arrays and objects that are open, so that each gets an allocation of just its size.
    values: Vec<Value>,
    names: Vec<Cow<'a, str>>,
}

impl Value {
    /// Reads JSON text.
    ///
    /// # Errors
    /// If it is not JSON, or nests more than 128 deep.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self, JsonError> {
        let bytes = text.as_ref();
        let text = str::from_utf8(bytes).map_err(|error| {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            JsonError::at(&valid, valid.len(), "it is not UTF-8")
        })?;
        let values = Vec::with_capacity(USUAL_OPEN_VALUES);
        let names = Vec::with_capacity(USUAL_OPEN_VALUES);
        let mut reader = Reader { text, at: 0, depth: 0, values, names };
        reader.document().map_err(|fault| {
            let cause = match fault {
                Fault::Expected(wanted) if reader.at >= text.len() => format!("expected {wanted}, but the text ends"),
                Fault::Expected(wanted) => format!("expected {wanted}"),
                Fault::Invalid(cause) => cause.into(),
                Fault::TooDeep => format!("it nests too deep; the limit is {MOST_DEPTH}"),
            };
            JsonError::at(text, reader.at, cause)
        })
    }
}

/// How many bytes at the start of a string's text stand for themselves.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // The top bit of the first byte that is below `limit` is set, and none before it.
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
        let is = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let special = below(word, b' ') | is(b'"') | is(b'\\');
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}

pub(crate) fn plain_start(text: &str) -> &str {
    &text[..plain_length(text.as_bytes())]
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Read<Value> {
        let value = self.value()?;
        match self.next_token() {
            None => Ok(value),
            Some(_) => Err(Fault::Invalid("trailing characters")),
        }
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn next_token(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\t' | b'\r') = self.peek() {
            self.at += 1;
        }
        self.peek()
    }

    #[inline]
    fn take(&mut self, token: u8) -> bool {
        let is_next = self.next_token() == Some(token);
        self.at += usize::from(is_next);
        is_next
    }

    fn value(&mut self) -> Read<Value> {
        match self.next_token() {
            Some(b'"') => Ok(Value::from(&*self.string()?)),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'{') => self.object(),
            Some(b'[') => self.array(),
            Some(b't') => self.word("true", true.into()),
            Some(b'f') => self.word("false", false.into()),
            _ => self.word("null", Value::Null),
        }
    }

    fn word(&mut self, word: &str, value: Value) -> Read<Value> {
        if !self.text[self.at..].starts_with(word) {
            return Err(Fault::Expected("a value"));
        }
        self.at += word.len();
        Ok(value)
    }

    /// Reads the parts between brackets with `part`, and returns the values that it pushed.
    #[inline]
    fn parts(
        &mut self,
        close: u8,
        expected: &'static str,
        part: impl Fn(&mut Self) -> Read<Value>,
    ) -> Read<Vec<Value>> {
        if self.depth == MOST_READ_DEPTH {
            return Err(Fault::TooDeep);
        }
        self.at += 1;
        if self.take(close) {
            return Ok(Vec::new());
        }
        self.depth += 1;
        let first = self.values.len();
        loop {
            let value = part(self)?;
            self.values.push(value);
            if !self.take(b',') {
                break;
            }
            if self.next_token() == Some(close) {
                return Err(Fault::Invalid("trailing comma"));
            }
        }
        self.depth -= 1;
        if self.take(close) { Ok(self.values.drain(first..).collect()) } else { Err(Fault::Expected(expected)) }
    }

    fn array(&mut self) -> Read<Value> {
        self.parts(b']', "`,` or `]`", Self::value).map(Value::from)
    }

    fn object(&mut self) -> Read<Value> {
        let first = self.names.len();
        let values = self.parts(b'}', "`,` or `}`", Self::member)?;
        let object = Object::from_columns(&self.names[first..], values);
        self.names.truncate(first);
        Ok(object.into())
    }

    fn member(&mut self) -> Read<Value> {
        if self.next_token() != Some(b'"') {
            return Err(Fault::Expected("a key in double quotes"));
        }
        let name = self.string()?;
        self.names.push(name);
        if self.take(b':') { self.value() } else { Err(Fault::Expected("`:`")) }
    }

    #[inline]
    fn plain(&mut self) -> &'a str {
        let plain = plain_start(&self.text[self.at..]);
        self.at += plain.len();
        plain
    }

    #[inline]
    fn string(&mut self) -> Read<Cow<'a, str>> {
        self.at += 1;
        let mut text = Cow::Borrowed(self.plain());
        loop {
            match self.peek() {
                Some(b'"') => {
                    self.at += 1;
                    return Ok(text);
                }
                Some(b'\\') => {
                    let text = text.to_mut();
                    text.push(self.escape()?);
                    text.push_str(self.plain());
                }
                Some(_) => return Err(Fault::Invalid("a control character in a string must be escaped")),
                None => return Err(Fault::Expected("`\"`")),
            }
        }
    }

    fn escape(&mut self) -> Read<char> {
        let letter = match self.text.as_bytes().get(self.at + 1) {
            Some(b'u') => return self.unicode_escape(),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(itself @ (b'"' | b'\\' | b'/')) => char::from(*itself),
            _ => return Err(Fault::Invalid("invalid escape")),
        };
        self.at += 2;
        Ok(letter)
    }

    fn unicode_escape(&mut self) -> Read<char> {
        const LENGTH: usize = r"\u0000".len();
        let unit = |at: usize| {
            let digits = self.text.get(at..at + LENGTH)?.strip_prefix(r"\u")?;
            u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
        };
        let first = unit(self.at).ok_or(Fault::Invalid("invalid escape"))?;
        let units = [first].into_iter().chain(unit(self.at + LENGTH));
        let letter = char::decode_utf16(units).next().and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.at += LENGTH * letter.len_utf16();
        Ok(letter)
    }

    fn digits(&mut self) -> Read<()> {
        let start = self.at;
        while self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        if self.at > start { Ok(()) } else { Err(Fault::Invalid("invalid number")) }
    }

    fn skip_any(&mut self, bytes: &[u8]) -> bool {
        let is_next = self.peek().is_some_and(|next| bytes.contains(&next));
        self.at += usize::from(is_next);
        is_next
    }

    fn number(&mut self) -> Read<Value> {
        let start = self.at;
        self.skip_any(b"-");
        if !self.skip_any(b"0") {
            self.digits()?;
        }
        let whole_end = self.at;
        if self.skip_any(b".") {
            self.digits()?;
        }
        if self.skip_any(b"eE") {
            self.skip_any(b"+-");
            self.digits()?;
        }
        Ok(Value::from_number(&self.text[start..self.at], self.at == whole_end))
    }
}
