//! Functions on text.

use super::{Builtin, formats};
use crate::Value;
use crate::expression::fault::{Outcome, expected, items, text};
use crate::expression::meter::{self, Metered};
use crate::expression::{access, arithmetic};

pub const FUNCTIONS: &[Builtin] = functions! {
    "utf8bytelength"(input) => Ok(text(&input)?.len().into()),
    "ascii_downcase"(input) => Ok(meter::string(&text(&input)?.to_ascii_lowercase())?),
    "ascii_upcase"(input) => Ok(meter::string(&text(&input)?.to_ascii_uppercase())?),
    "startswith"(input, prefix) => Ok(text(&input)?.starts_with(text(&prefix)?).into()),
    "endswith"(input, suffix) => Ok(text(&input)?.ends_with(text(&suffix)?).into()),
    "ltrimstr"(input, prefix) => strip(input, &prefix, |text, prefix| text.strip_prefix(prefix)),
    "rtrimstr"(input, suffix) => strip(input, &suffix, |text, suffix| text.strip_suffix(suffix)),
    "trim"(input) => Ok(meter::string(text(&input)?.trim())?),
    "ltrim"(input) => Ok(meter::string(text(&input)?.trim_start())?),
    "rtrim"(input) => Ok(meter::string(text(&input)?.trim_end())?),
    "split"(input, separator) => Ok(arithmetic::split(text(&input)?, text(&separator)?)?),
    "join"(input, separator) => {
        let separator = if separator.is_null() { "" } else { text(&separator)? };
        join(access::children(input)?, separator, |item| match item {
            Value::Null => Ok("".into()),
            Value::Array(_) | Value::Object(_) => Err(expected("a string, number, boolean or null to join", &item)),
            _ => Ok(formats::to_text(item)?),
        })
    },
    "explode"(input) => Ok(meter::array_of(text(&input)?.chars().map(|character| u32::from(character).into()))?),
    "implode"(input) => {
        let codes = items(&input)?;
        meter::spend(codes.len())?;
        let character = |code: &Value| char::from_u32(code.as_integer()?.try_into().ok()?);
        let characters = codes.iter().map(|code| character(code).ok_or_else(|| expected("a code point", code)));
        Ok(meter::string(&characters.collect::<Outcome<String>>()?)?)
    },
};

/// Anything but two strings passes unchanged.
fn strip(input: Value, affix: &Value, strip: for<'a> fn(&'a str, &str) -> Option<&'a str>) -> Outcome {
    let (Some(whole), Some(affix)) = (input.as_str(), affix.as_str()) else { return Ok(input) };
    meter::spend_bytes(affix.len())?;
    Ok(strip(whole, affix).map(meter::string).transpose()?.unwrap_or(input))
}

/// Joins the strings that `render` makes of the items.
pub fn join(items: impl Iterator<Item = Value>, separator: &str, render: impl Fn(Value) -> Outcome) -> Outcome {
    let mut joined = String::new();
    for (at, item) in items.enumerate() {
        meter::append(&mut joined, if at == 0 { "" } else { separator })?;
        meter::append(&mut joined, text(&render(item)?)?)?;
    }
    Ok(meter::string(&joined)?)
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
