//! Conversions to and from text, and the `@` formats.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Builtin;
use crate::Value;
use crate::expression::fault::{Fault, Outcome, describe, expected, fault, items, text};
use crate::expression::json::{self, to_text};
use crate::expression::meter::{self, Metered};
use crate::expression::number;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);
const URI_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// How a format writes a string.
struct Quoting {
    quote: &'static str,
    escapes: &'static [(char, &'static str)],
}

const HTML: Quoting = Quoting {
    quote: "",
    escapes: &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&apos;"), ('"', "&quot;"), ('\0', "\\0")],
};
const CSV: Quoting = Quoting { quote: "\"", escapes: &[('"', "\"\""), ('\0', "\\0")] };
const TSV: Quoting =
    Quoting { quote: "", escapes: &[('\t', "\\t"), ('\n', "\\n"), ('\r', "\\r"), ('\\', "\\\\"), ('\0', "\\0")] };
const SHELL: Quoting = Quoting { quote: "'", escapes: &[('\'', "'\\''"), ('\0', "\\0")] };

pub const FUNCTIONS: &[Builtin] = functions! {
    "tostring"(input) => Ok(to_text(input)?),
    "tojson"(input) => Ok(meter::string(&json::write(&input)?)?),
    "fromjson"(input) => json::read(&input, text(&input)?),
    "tonumber"(input) => match &input {
        Value::String(_) => number::parse(text(&input)?).ok_or_else(|| unparsable(&input, "a number")),
        _ if input.as_f64().is_some() => Ok(input),
        _ => Err(unparsable(&input, "a number")),
    },
    "toboolean"(input) => {
        let flag = input.as_bool().or_else(|| input.as_str()?.parse().ok());
        flag.map(Value::Bool).ok_or_else(|| unparsable(&input, "a boolean"))
    },
    "format"(input, name) in surroundings => (format_named(name)?.apply)(input, &[], surroundings),
    "@text"(input) => Ok(to_text(input)?),
    "@json"(input) => Ok(meter::string(&json::write(&input)?)?),
    "@html"(input) => {
        let mut escaped = String::new();
        HTML.append(&mut escaped, text(&to_text(input)?)?)?;
        Ok(meter::string(&escaped)?)
    },
    "@uri"(input) => {
        let mut encoded = String::new();
        for piece in utf8_percent_encode(text(&to_text(input)?)?, URI_RESERVED) {
            meter::append(&mut encoded, piece)?;
        }
        Ok(meter::string(&encoded)?)
    },
    "@urid"(input) => decode_uri(&to_text(input)?),
    "@base64"(input) => Ok(meter::string(&BASE64.encode(text(&to_text(input)?)?))?),
    "@base64d"(input) => decode_base64(&to_text(input)?),
    "@csv"(input) => row(items(&input)?, ",", "", &CSV),
    "@tsv"(input) => row(items(&input)?, "\t", "", &TSV),
    "@sh"(input) => row(input.as_array().map_or(std::slice::from_ref(&input), |words| words), " ", "null", &SHELL),
};

fn format_named(name: &Value) -> Outcome<&'static Builtin> {
    let wanted = Some(text(name)?);
    let format = FUNCTIONS.iter().find(|function| function.name.strip_prefix('@') == wanted);
    format.ok_or_else(|| expected("the name of a format", name))
}

fn unparsable(value: &Value, what: &str) -> Fault {
    fault(format_args!("{} cannot be parsed as {what}", describe(value)))
}

impl Quoting {
    fn append(&self, written: &mut String, text: &str) -> Metered {
        let escape_of = |character| self.escapes.iter().find(|(special, _)| *special == character);
        meter::append(written, self.quote)?;
        let mut plain_from = 0;
        for (at, character) in text.char_indices() {
            if let Some((_, escape)) = escape_of(character) {
                meter::append(written, &text[plain_from..at])?;
                meter::append(written, escape)?;
                plain_from = at + character.len_utf8();
            }
        }
        meter::append(written, &text[plain_from..])?;
        meter::append(written, self.quote)
    }
}

fn row(cells: &[Value], separator: &str, null: &str, quoting: &Quoting) -> Outcome {
    let mut row = String::new();
    for (at, cell) in cells.iter().enumerate() {
        meter::append(&mut row, if at == 0 { "" } else { separator })?;
        match cell {
            Value::String(_) => quoting.append(&mut row, text(cell)?)?,
            Value::Array(_) | Value::Object(_) => {
                return Err(expected("a string, number, boolean or null in a row", cell));
            }
            _ if cell.is_null() || cell.as_f64().is_some_and(f64::is_nan) => meter::append(&mut row, null)?,
            _ => json::append_text(&mut row, cell)?,
        }
    }
    Ok(meter::string(&row)?)
}

fn decode_uri(input: &Value) -> Outcome {
    let encoded = text(input)?;
    meter::spend_bytes(encoded.len())?;
    let has_digits =
        |escape: &str| escape.get(..2).is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
    let is_well_formed = encoded.split('%').skip(1).all(has_digits);
    match percent_decode_str(encoded).decode_utf8() {
        Ok(decoded) if is_well_formed => Ok(meter::string(&decoded)?),
        _ => Err(unparsable(input, "percent-encoded text")),
    }
}

/// Whatever follows the first `=` is ignored.
fn decode_base64(input: &Value) -> Outcome {
    let digits = text(input)?.split('=').next().unwrap_or_default();
    meter::allocate(digits.len())?;
    let bytes = BASE64.decode(digits).map_err(|_| unparsable(input, "base64"))?;
    let mut decoded = String::new();
    let mut rest = bytes.as_slice();
    while let Some(chunk) = rest.utf8_chunks().next() {
        meter::append(&mut decoded, chunk.valid())?;
        rest = &rest[chunk.valid().len()..];
        if !rest.is_empty() {
            meter::append(&mut decoded, "\u{fffd}")?;
            rest = &rest[broken_character_bytes(rest)..];
        }
    }
    Ok(meter::string(&decoded)?)
}

/// How much of the start of `bytes`, which is not UTF-8, jq replaces by one character.
fn broken_character_bytes(bytes: &[u8]) -> usize {
    let announced = match bytes[0] {
        0xC2..=0xDF => 2,
        0xE0..=0xEF => 3,
        0xF0..=0xF4 => 4,
        _ => 1,
    };
    match bytes.get(1..announced) {
        Some(tail) => 1 + tail.iter().take_while(|byte| matches!(byte, 0x80..=0xBF)).count(),
        None => bytes.len(),
    }
}
