//! Functions on regular expressions. `library.jq` makes jq's of them.

use std::ops::Range;

use super::{Builtin, Surroundings};
use crate::Value;
use crate::expression::fault::{Outcome, expected, items, text};
use crate::expression::meter::{self, Items, Metered};
use crate::expression::regex::{Match, Search};

pub const FUNCTIONS: &[Builtin] = functions! {
    "_pattern"(input) => pattern_and_flags(&input).map(|(pattern, _)| pattern.clone()),
    "_flags"(input) => pattern_and_flags(&input).map(|(_, flags)| flags.cloned().into()),
    "test"(input, pattern, flags) in shared => Ok(search(shared, &input, pattern, flags)?.next()?.is_some().into()),
    "_matches"(input, pattern, flags) in shared => matches(search(shared, &input, pattern, flags)?),
    "_captures"(input, pattern, flags) in shared => for_each(search(shared, &input, pattern, flags)?, named_groups),
    "_scan"(input, pattern, flags) in shared => for_each(search(shared, &input, pattern, flags)?, scanned),
    "_split"(input, pattern, flags) in shared => between(search(shared, &input, pattern, flags)?, None),
    "_pieces"(input, pattern, flags) in shared => between(search(shared, &input, pattern, flags)?, Some(named_groups)),
    "_splice"(pieces, original) => splice(items(&pieces)?, original),
};

type Describe = fn(&Search, &Match) -> Metered<Value>;

fn search<'t>(shared: &Surroundings, input: &'t Value, pattern: &Value, flags: &Value) -> Outcome<Search<'t>> {
    shared.patterns.search(input, pattern, flags)
}

/// The only argument of `test`, `match` and `capture` may be `[pattern, flags]`.
fn pattern_and_flags(argument: &Value) -> Outcome<(&Value, Option<&Value>)> {
    match argument {
        Value::String(_) => Ok((argument, None)),
        Value::Array(both) if !both.is_empty() => Ok((&both[0], both.get(1))),
        _ => Err(expected("a pattern, or an array of a pattern and flags", argument)),
    }
}

fn part(search: &Search, span: Option<Range<usize>>) -> Metered<Value> {
    span.map_or(Ok(Value::Null), |span| meter::string(search.text.get(span).unwrap_or_default()))
}

fn for_each(mut search: Search, mut describe: impl FnMut(&Search, &Match) -> Metered<Value>) -> Outcome {
    let mut all = Items::default();
    while let Some(found) = search.next()? {
        all.push(describe(&search, &found)?)?;
    }
    Ok(all.finish()?)
}

fn named_groups(search: &Search, found: &Match) -> Metered<Value> {
    let named = search.names().iter().zip(&found.groups).filter_map(|(name, span)| Some((name.as_deref()?, span)));
    meter::object(named.map(|(name, span)| Ok((name, part(search, span.clone())?))))
}

fn scanned(search: &Search, found: &Match) -> Metered<Value> {
    if found.groups.is_empty() {
        return part(search, Some(found.span.clone()));
    }
    meter::array(found.groups.iter().map(|span| part(search, span.clone())))
}

/// Counts the characters before a byte, from the byte that was asked for last.
#[derive(Default)]
struct Offsets {
    byte: usize,
    character: usize,
}

impl Offsets {
    fn of(&mut self, text: &str, byte: usize) -> Metered<usize> {
        let between = &text[self.byte.min(byte)..self.byte.max(byte)];
        meter::spend_bytes(between.len())?;
        let characters = between.chars().count();
        self.character = if byte < self.byte { self.character - characters } else { self.character + characters };
        self.byte = byte;
        Ok(self.character)
    }
}

/// jq's objects for the matches.
fn matches(search: Search) -> Outcome {
    let mut offsets = Offsets::default();
    for_each(search, |search, found| {
        let mut place = |span: Option<Range<usize>>| -> Metered<[(&str, Value); 3]> {
            let (offset, length) = match &span {
                Some(span) => (offsets.of(search.text, span.start)?.into(), search.text[span.clone()].chars().count()),
                None => (Value::from(-1), 0),
            };
            Ok([("offset", offset), ("length", length.into()), ("string", part(search, span)?)])
        };
        let whole = place(Some(found.span.clone()))?;
        let captures = meter::array(search.names().iter().zip(&found.groups).map(|(name, span)| {
            let mut members = place(span.clone())?;
            // For a group without text, jq has the members in another order.
            if span.as_ref().is_none_or(Range::is_empty) {
                members.swap(1, 2);
            }
            let name = name.as_deref().map(meter::string).transpose()?;
            meter::object(members.into_iter().chain([("name", name.into())]).map(Ok))
        }))?;
        meter::object(whole.into_iter().chain([("captures", captures)]).map(Ok))
    })
}

/// The text between the matches, and in place of each what `stand_in` makes of it.
fn between(mut search: Search, stand_in: Option<Describe>) -> Outcome {
    let mut pieces = Items::default();
    let mut end = 0;
    while let Some(found) = search.next()? {
        pieces.push(part(&search, Some(end..found.span.start))?)?;
        if let Some(describe) = stand_in {
            pieces.push(describe(&search, &found)?)?;
        }
        end = found.span.end;
    }
    pieces.push(part(&search, Some(end..search.text.len()))?)?;
    Ok(pieces.finish()?)
}

/// `pieces` has the text between the matches, and in place of each a list of replacements. The n-th result takes the
/// n-th replacement of each match that has one, with the text before that match.
fn splice(pieces: &[Value], original: &Value) -> Outcome {
    let (pairs, tail) = pieces.as_chunks();
    let mut results: Vec<String> = Vec::new();
    for [gap, replacements] in pairs {
        for (at, replacement) in items(replacements)?.iter().enumerate() {
            if at == results.len() {
                results.push(String::new());
            }
            meter::append(&mut results[at], text(gap)?)?;
            if !replacement.is_null() {
                meter::append(&mut results[at], text(replacement)?)?;
            }
        }
    }
    if results.is_empty() {
        return Ok(meter::array_of([original.clone()])?);
    }
    let tail = tail.first().and_then(Value::as_str).unwrap_or_default();
    meter::array(results.into_iter().map(|mut result| {
        meter::append(&mut result, tail)?;
        Ok(meter::string(&result)?)
    }))
}
