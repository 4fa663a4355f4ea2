//! JSON as YAML events. The YAML parser refuses some valid JSON, such as surrogate-pair escapes.

use saphyr_parser::{Event, Marker, ScalarStyle, ScanError, Span};
use serde::de::IgnoredAny;

use crate::Value;

type Step<'a> = Result<(Event<'a>, Span), ScanError>;

/// The events of `source`, if it is JSON.
pub(super) fn events(source: &str) -> Option<impl Iterator<Item = Step<'_>>> {
    serde_json::from_str::<IgnoredAny>(source).ok()?;
    Some(Tokens { rest: source, line: 1, column: 0 })
}

/// Walks text that is known to be JSON.
struct Tokens<'a> {
    rest: &'a str,
    line: usize,
    column: usize,
}

impl<'a> Tokens<'a> {
    fn take_bytes(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        for character in taken.chars() {
            (self.line, self.column) =
                if character == '\n' { (self.line + 1, 0) } else { (self.line, self.column + 1) };
        }
        taken
    }

    fn marker(&self) -> Marker {
        Marker::new(0, self.line, self.column)
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Step<'a>;

    fn next(&mut self) -> Option<Step<'a>> {
        let is_filler = |c: char| c.is_ascii_whitespace() || c == ',' || c == ':';
        self.take_bytes(self.rest.find(|c| !is_filler(c))?);
        let start = self.marker();
        let (event, bytes) = match self.rest.chars().next()? {
            '{' => (Event::MappingStart(0, None), 1),
            '}' => (Event::MappingEnd, 1),
            '[' => (Event::SequenceStart(0, None), 1),
            ']' => (Event::SequenceEnd, 1),
            '"' => {
                let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<IgnoredAny>();
                strings.next()?.ok()?;
                let string = Value::from_json(&self.rest[..strings.byte_offset()]).ok()?;
                let text = string.as_str()?.to_owned();
                (Event::Scalar(text.into(), ScalarStyle::DoubleQuoted, 0, None), strings.byte_offset())
            }
            _ => {
                let word = self.rest.split(|c| is_filler(c) || c == '}' || c == ']').next()?;
                (Event::Scalar(word.into(), ScalarStyle::Plain, 0, None), word.len())
            }
        };
        self.take_bytes(bytes);
        Some(Ok((event, Span::new(start, self.marker()))))
    }
}
