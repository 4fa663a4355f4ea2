//! Conversions to and from text, and the `@` formats.

use std::io;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Builtin;
use super::strings::join;
use crate::Value;
use crate::expression::arithmetic;
use crate::expression::fault::{Fault, Outcome, describe, expected, fault, items, text};
use crate::expression::meter::{self, Limit, Metered};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const URI_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const HTML: Escapes = &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&#39;"), ('"', "&quot;")];
const TSV: Escapes = &[('\t', "\\t"), ('\n', "\\n"), ('\r', "\\r"), ('\\', "\\\\")];

type Escapes = &'static [(char, &'static str)];

pub const FUNCTIONS: &[Builtin] = functions! {
    "tostring"(input) => Ok(to_text(input)?),
    "tojson"(input) => Ok(to_json(&input)?),
    "fromjson"(input) => from_json(&input),
    "tonumber"(input) => match input {
        Value::Int(_) | Value::Uint(_) | Value::Float(_) => Ok(input),
        Value::String(_) => arithmetic::parse(text(&input)?.trim()).ok_or_else(|| unparsable(&input, "a number")),
        _ => Err(unparsable(&input, "a number")),
    },
    "toboolean"(input) => {
        let flag = input.as_bool().or_else(|| input.as_str()?.parse().ok());
        flag.map(Value::Bool).ok_or_else(|| unparsable(&input, "a boolean"))
    },
    "@html"(input) => escape(&to_text(input)?, "", HTML),
    "@uri"(input) => {
        let mut encoded = String::new();
        for piece in utf8_percent_encode(text(&to_text(input)?)?, URI_RESERVED) {
            meter::append(&mut encoded, piece)?;
        }
        Ok(meter::string(&encoded)?)
    },
    "@urid"(input) => Ok(meter::string(&percent_decode_str(text(&to_text(input)?)?).decode_utf8_lossy())?),
    "@base64"(input) => Ok(meter::string(&BASE64.encode(text(&to_text(input)?)?))?),
    "@base64d"(input) => {
        let input = to_text(input)?;
        let bytes = BASE64.decode(text(&input)?.trim_end()).map_err(|_| unparsable(&input, "base64"))?;
        Ok(meter::string(&String::from_utf8_lossy(&bytes))?)
    },
    "@csv"(input) => row(items(&input)?, ",", "", |cell| escape(cell, "\"", &[('"', "\"\"")])),
    "@tsv"(input) => row(items(&input)?, "\t", "", |cell| escape(cell, "", TSV)),
    "@sh"(input) => {
        let words = input.as_array().map_or(std::slice::from_ref(&input), |words| words);
        row(words, " ", "null", |word| escape(word, "'", &[('\'', "'\\''")]))
    },
};

fn unparsable(value: &Value, what: &str) -> Fault {
    fault(format_args!("{} cannot be parsed as {what}", describe(value)))
}

/// A string as it is, and anything else as JSON.
pub fn to_text(value: Value) -> Metered<Value> {
    if let Value::String(_) = value { Ok(value) } else { to_json(&value) }
}

/// Pays as it is written to, since escapes can make JSON six times longer than `Value::bytes` says.
struct MeteredBuffer(Vec<u8>);

impl io::Write for MeteredBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let paid = meter::check_bytes(self.0.len() + bytes.len()).and_then(|()| meter::spend_bytes(bytes.len()));
        paid.map_err(|_| io::ErrorKind::QuotaExceeded)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn to_json(value: &Value) -> Metered<Value> {
    let mut buffer = MeteredBuffer(Vec::new());
    serde_json::to_writer(&mut buffer, &arithmetic::regular(value)?).map_err(|_| meter::stop(Limit::Bytes))?;
    meter::string(&String::from_utf8_lossy(&buffer.0))
}

fn from_json(input: &Value) -> Outcome {
    let json = text(input)?;
    // Each of these marks may stand for an allocation.
    let cost = |byte| match byte {
        b'{' => 16,
        b'[' => 8,
        b',' | b':' => 3,
        b'"' => 1,
        _ => 0,
    };
    meter::spend(json.len() / 8 + json.bytes().map(cost).sum::<usize>())?;
    let value = Value::from_json(json).map_err(|error| unparsable(input, &format!("JSON: {error}")))?;
    Ok(meter::bounded(value)?)
}

fn escape(input: &Value, quote: &str, escapes: Escapes) -> Outcome {
    let escape_of = |character| escapes.iter().find(|(special, _)| *special == character).map(|(_, escape)| *escape);
    let mut escaped = quote.to_owned();
    for piece in text(input)?.split_inclusive(|character| escape_of(character).is_some()) {
        let mut characters = piece.chars();
        let (plain, escape) =
            characters.next_back().and_then(escape_of).map_or((piece, ""), |escape| (characters.as_str(), escape));
        meter::append(&mut escaped, plain)?;
        meter::append(&mut escaped, escape)?;
    }
    Ok(meter::string(&(escaped + quote))?)
}

fn row(cells: &[Value], separator: &str, null: &str, render: fn(&Value) -> Outcome) -> Outcome {
    join(cells.iter().cloned(), separator, |cell| match cell {
        Value::Null => Ok(null.into()),
        Value::String(_) => render(&cell),
        Value::Array(_) | Value::Object(_) => Err(expected("a string, number, boolean or null in a row", &cell)),
        _ => Ok(to_json(&cell)?),
    })
}
