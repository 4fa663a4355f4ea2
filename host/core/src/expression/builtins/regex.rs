//! Functions on regular expressions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::error::Error;
use std::ops::Range;

use jaq_core::{Bind, Cv, Native, ValXs};
use regex_automata::PatternID;
use regex_automata::nfa::thompson::{BuildError, NFA};
use regex_automata::util::syntax;

use super::matcher::{Match, Matcher};
use super::{Builtin, apply};
use crate::Value;
use crate::expression::fault::{Outcome, expected, fault, quote, text};
use crate::expression::meter::{self, Metered};
use crate::expression::operand::Operand;
use crate::expression::program::Jq;

const AUTOMATON_BYTES: usize = 4 << 20;
const RECENT_PATTERNS: usize = 64;
const RECENT_PATTERN_BYTES: usize = 128 << 10;
const GROUP_DEPTH: u32 = 32;
const PATTERN_AND_FLAGS: &[Bind] = &[Bind::Var(()), Bind::Var(())];

pub const FUNCTIONS: &[Builtin] = &[
    Builtin { name: "test", parameters: PATTERN_AND_FLAGS, native: || Native::new(|call| search(call, test)) },
    Builtin { name: "split", parameters: PATTERN_AND_FLAGS, native: || Native::new(|call| search(call, split)) },
    Builtin { name: "_matches", parameters: PATTERN_AND_FLAGS, native: || Native::new(|call| search(call, matches)) },
    Builtin { name: "_pieces", parameters: PATTERN_AND_FLAGS, native: || Native::new(|call| search(call, pieces)) },
];

/// The patterns that one evaluation has compiled, by text and flags.
#[derive(Default)]
pub struct Patterns(RefCell<HashMap<(String, String), Matcher>>);

/// The matches in one text, from left to right.
struct Search<'a> {
    matcher: &'a mut Matcher,
    text: &'a str,
    from: usize,
    global: bool,
    skip_empty: bool,
}

impl Search<'_> {
    fn next(&mut self) -> Metered<Option<Match>> {
        while let Some(found) = self.matcher.find(self.text, self.from)? {
            self.from = found.span.end + usize::from(found.span.is_empty());
            if !(self.skip_empty && found.span.is_empty()) {
                self.from = if self.global { self.from } else { usize::MAX };
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The name and the span of each group.
    fn groups(&self, found: &Match) -> impl Iterator<Item = (Option<&str>, Option<Range<usize>>)> {
        let names = self.matcher.automaton.group_info().pattern_names(PatternID::ZERO);
        names.enumerate().skip(1).map(|(number, name)| (name, found.group(number)))
    }

    fn part(&self, span: Option<Range<usize>>) -> Metered<Value> {
        span.and_then(|span| self.text.get(span)).map_or(Ok(Value::Null), meter::string)
    }
}

fn search<'a>(call: Cv<'a, Jq>, function: fn(Search) -> Metered<Value>) -> ValXs<'a, Operand> {
    let machine = call.0.data().clone();
    apply(call, |input, [pattern, flags]| {
        let flags = if flags.is_null() { "" } else { text(&flags)? };
        let mut patterns = machine.patterns.0.borrow_mut();
        meter::spend(4)?;
        let matcher = match patterns.entry((text(&pattern)?.into(), flags.into())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Matcher::new(compile(&pattern, flags)?)),
        };
        let (global, skip_empty) = (flags.contains('g'), flags.contains('n'));
        Ok(function(Search { matcher, text: text(&input)?, from: 0, global, skip_empty })?)
    })
}

fn compile(source: &Value, flags: &str) -> Outcome<NFA> {
    if !flags.chars().all(|flag| "gixnsp".contains(flag)) {
        return Err(expected("flags among `g`, `i`, `x`, `n`, `s` and `p`", &flags.into()));
    }
    let pattern = text(source)?;
    // A Unicode class is large, and to ignore case in one means a pass over all of its characters.
    let mut inline_flags =
        pattern.split("(?").skip(1).flat_map(|rest| rest.chars().take_while(char::is_ascii_alphabetic));
    let folds = flags.contains('i') || inline_flags.any(|flag| flag == 'i');
    let classes = pattern.matches('[').count() + pattern.matches("\\p").count() + pattern.matches("\\P").count();
    let class_cost = if folds { 200_000 } else { 1_000 };
    meter::spend(1_000 + 50 * pattern.len() + 1_000 * pattern.matches('\\').count() + class_cost * classes)?;

    let built = build(pattern, flags);
    meter::spend(built.as_ref().map_or_else(|error| error.size_limit().unwrap_or(0), NFA::memory_usage))?;
    built.map_err(|error| {
        // The cause is the last line, below a copy of the whole pattern.
        let cause = error.source().unwrap_or(&error).to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        fault(format_args!("{} is not a valid regular expression: {cause}", quote(source)))
    })
}

/// Saves time across evaluations. Each still pays in full, so that its fate does not depend on those before it.
fn build(pattern: &str, flags: &str) -> Result<NFA, Box<BuildError>> {
    thread_local! {
        static RECENT: RefCell<HashMap<(String, String), NFA>> = RefCell::default();
    }
    let key = (pattern.to_owned(), flags.to_owned());
    if let Some(automaton) = RECENT.with_borrow(|recent| recent.get(&key).cloned()) {
        return Ok(automaton);
    }
    let syntax = syntax::Config::new()
        .case_insensitive(flags.contains('i'))
        .ignore_whitespace(flags.contains('x'))
        .dot_matches_new_line(flags.contains('p'))
        .nest_limit(GROUP_DEPTH);
    let limit = NFA::config().nfa_size_limit(Some(AUTOMATON_BYTES));
    let automaton = NFA::compiler().syntax(syntax).configure(limit).build(pattern)?;
    if automaton.memory_usage() + pattern.len() + flags.len() <= RECENT_PATTERN_BYTES {
        RECENT.with_borrow_mut(|recent| {
            if recent.len() == RECENT_PATTERNS {
                recent.clear();
            }
            recent.insert(key, automaton.clone());
        });
    }
    Ok(automaton)
}

fn test(mut search: Search) -> Metered<Value> {
    Ok(search.next()?.is_some().into())
}

/// jq's objects for the matches, whose offsets count characters.
fn matches(mut search: Search) -> Metered<Value> {
    let (mut all, mut byte, mut character) = (Vec::new(), 0, 0);
    while let Some(found) = search.next()? {
        let count = |span: Range<usize>| search.text.get(span).map_or(0, |part| part.chars().count());
        (byte, character) = (found.span.start, character + count(byte..found.span.start));
        let record = |span: Option<Range<usize>>, last: (&str, Value)| {
            meter::spend_bytes(found.span.len())?;
            let offset = span.as_ref().map_or(Value::Int(-1), |span| (character + count(byte..span.start)).into());
            let length = span.clone().map_or(0, count).into();
            meter::object([("offset", offset), ("length", length), ("string", search.part(span)?), last].map(Ok))
        };
        let captures = search
            .groups(&found)
            .map(|(name, span)| record(span, ("name", name.map(meter::string).transpose()?.into())));
        all.push(record(Some(found.span.clone()), ("captures", meter::array(captures)?))?);
    }
    meter::array_of(all)
}

fn split(search: Search) -> Metered<Value> {
    between(Search { global: true, ..search }, |_, _| Ok(None))
}

/// The text between the matches, and in place of each an object of its named groups.
fn pieces(search: Search) -> Metered<Value> {
    between(search, |search, found| {
        let named = search.groups(found).filter_map(|(name, span)| Some((name?, span)));
        meter::object(named.map(|(name, span)| Ok((name, search.part(span)?)))).map(Some)
    })
}

fn between(mut search: Search, stand_in: fn(&Search, &Match) -> Metered<Option<Value>>) -> Metered<Value> {
    let (mut pieces, mut end) = (Vec::new(), 0);
    while let Some(found) = search.next()? {
        meter::spend_items(2)?;
        pieces.push(search.part(Some(end..found.span.start))?);
        pieces.extend(stand_in(&search, &found)?);
        end = found.span.end;
    }
    pieces.push(search.part(Some(end..search.text.len()))?);
    meter::bounded(pieces.into())
}
