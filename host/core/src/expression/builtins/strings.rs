//! Functions on text.

use super::Builtin;
use crate::Value;
use crate::expression::fault::{Outcome, expected, items, text};
use crate::expression::meter::{self, Metered};
use crate::expression::{access, arithmetic, json};

pub const FUNCTIONS: &[Builtin] = functions! {
    "utf8bytelength"(input) => Ok(text(&input)?.len().into()),
    "ascii_downcase"(input) => Ok(meter::string(&text(&input)?.to_ascii_lowercase())?),
    "ascii_upcase"(input) => Ok(meter::string(&text(&input)?.to_ascii_uppercase())?),
    "startswith"(input, prefix) => Ok(text(&input)?.starts_with(text(prefix)?).into()),
    "endswith"(input, suffix) => Ok(text(&input)?.ends_with(text(suffix)?).into()),
    "ltrimstr"(input, prefix) => strip(input, prefix, |text, prefix| text.strip_prefix(prefix)),
    "rtrimstr"(input, suffix) => strip(input, suffix, |text, suffix| text.strip_suffix(suffix)),
    "trim"(input) => Ok(meter::string(text(&input)?.trim())?),
    "ltrim"(input) => Ok(meter::string(text(&input)?.trim_start())?),
    "rtrim"(input) => Ok(meter::string(text(&input)?.trim_end())?),
    "split"(input, separator) => Ok(arithmetic::split(text(&input)?, text(separator)?)?),
    "join"(input, separator) => join(&input, separator),
    "explode"(input) => Ok(meter::array_of(text(&input)?.chars().map(|character| u32::from(character).into()))?),
    "implode"(input) => {
        let codes = items(&input)?;
        meter::spend(codes.len())?;
        Ok(meter::string(&codes.iter().map(character).collect::<Outcome<String>>()?)?)
    },
};

fn strip(input: Value, affix: &Value, strip: for<'a> fn(&'a str, &str) -> Option<&'a str>) -> Outcome {
    let whole = input.as_str().ok_or_else(|| expected("a string", &input))?;
    Ok(strip(whole, text(affix)?).map(meter::string).transpose()?.unwrap_or(input))
}

fn join(parts: &Value, separator: &Value) -> Outcome {
    let mut joined = String::new();
    for (at, part) in access::children(parts)?.enumerate() {
        if at > 0 && !separator.is_null() {
            meter::append(&mut joined, separator.as_str().ok_or_else(|| expected("a string", separator))?)?;
        }
        match part {
            Value::Null => {}
            Value::Array(_) | Value::Object(_) => {
                return Err(expected("a string, number, boolean or null to join", part));
            }
            _ => json::append_text(&mut joined, part)?,
        }
    }
    Ok(meter::string(&joined)?)
}

/// A number that is no code point stands for the replacement character.
fn character(code: &Value) -> Outcome<char> {
    let code = code.as_f64().filter(|code| !code.is_nan()).ok_or_else(|| expected("a code point", code))?;
    Ok(u32::try_from(code as i64).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// Where `part` starts in `whole`, in characters. Occurrences may overlap.
pub fn occurrences(whole: &str, part: &str) -> Metered<Value> {
    meter::spend_bytes(whole.len() + part.len())?;
    let Some(first) = part.chars().next() else { return meter::array_of([]) };
    let (mut rest, mut passed) = (whole, 0);
    meter::array(std::iter::from_fn(|| {
        let (before, found) = rest.split_at(rest.find(part)?);
        let at = passed + before.chars().count();
        (rest, passed) = (&found[first.len_utf8()..], at + 1);
        Some(meter::spend(1 + part.len() / 4).map(|()| at.into()))
    }))
}
