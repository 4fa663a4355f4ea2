//! Regular expressions in the dialect that jq takes from Oniguruma.
//!
//! No library both speaks that dialect and can be stopped after a number of steps. So `parse` makes a tree, `compile`
//! makes instructions of it, and `matcher` runs those under the meter. Unicode's tables come from `regex-syntax`.

mod brackets;
mod class;
mod compile;
mod escapes;
mod groups;
mod matcher;
mod parse;
mod tree;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use self::compile::Regex;
use self::matcher::Matcher;
use super::fault::{Fault, Outcome, expected, fault, quote, text};
use super::meter::{self, Cost, Limit};
use crate::Value;

const RECENT_PATTERNS: usize = 64;
const RECENT_PATTERN_BYTES: usize = 128 << 10;

/// What a pattern can also switch for a part of itself, as in `(?i)`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Options {
    ignores_case: bool,
    ignores_blanks: bool,
    dot_takes_newline: bool,
    anchors_at_lines: bool,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    options: Options,
    is_global: bool,
    skips_empty: bool,
    wants_longest: bool,
}

/// Why a pattern does not compile.
enum Refusal {
    Invalid(&'static str),
    /// jq knows it.
    Unsupported(&'static str),
    Limit(Limit),
}

impl From<Limit> for Refusal {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

type Checked<T> = Result<T, Refusal>;
type Key = (Options, String);

/// The patterns that one evaluation has paid for.
#[derive(Default)]
pub struct Patterns(RefCell<BTreeMap<Key, Rc<Regex>>>);

/// Where a pattern and its groups matched, in bytes.
pub struct Match {
    pub span: Range<usize>,
    pub groups: Vec<Option<Range<usize>>>,
}

/// The matches in one text, from left to right.
pub struct Search<'t> {
    pub text: &'t str,
    matcher: Matcher<'t>,
    is_global: bool,
    from: usize,
}

impl Patterns {
    pub fn search<'t>(&self, input: &'t Value, pattern: &Value, flags: &Value) -> Outcome<Search<'t>> {
        let subject = text(input)?;
        meter::check_bytes(subject.len())?;
        let flags = Flags::read(flags)?;
        let key = (flags.options, text(pattern)?.to_owned());
        let known = self.0.borrow().get(&key).cloned();
        let regex = match known {
            Some(regex) => regex,
            None => {
                let regex = compile_or_recall(&key).map_err(|refusal| refusal.into_fault(pattern))?;
                self.0.borrow_mut().insert(key, regex.clone());
                regex
            }
        };
        Ok(Search { text: subject, matcher: Matcher::new(regex, subject, flags)?, is_global: flags.is_global, from: 0 })
    }
}

/// Saves time across evaluations. Each still pays in full, so that its fate does not depend on those before it.
fn compile_or_recall(key: &Key) -> Checked<Rc<Regex>> {
    thread_local! {
        static RECENT: RefCell<BTreeMap<Key, (Rc<Regex>, Cost)>> = RefCell::default();
    }
    if let Some((regex, cost)) = RECENT.with_borrow(|recent| recent.get(key).cloned()) {
        meter::pay(cost)?;
        return Ok(regex);
    }
    let allocated_before = meter::allocated();
    let (regex, cost) = meter::measure(|| compile::compile(parse::parse(&key.1, key.0)?));
    let regex = Rc::new(regex?);
    if meter::allocated() - allocated_before <= RECENT_PATTERN_BYTES {
        RECENT.with_borrow_mut(|recent| {
            if recent.len() == RECENT_PATTERNS {
                recent.clear();
            }
            recent.insert(key.clone(), (regex.clone(), cost));
        });
    }
    Ok(regex)
}

impl Refusal {
    fn into_fault(self, pattern: &Value) -> Fault {
        match self {
            Self::Invalid(cause) => {
                fault(format_args!("{} is not a valid regular expression: {cause}", quote(pattern)))
            }
            Self::Unsupported(what) => fault(format_args!("{} uses {what}, which is not available", quote(pattern))),
            Self::Limit(limit) => limit.into(),
        }
    }
}

impl Flags {
    fn read(letters: &Value) -> Outcome<Self> {
        let mut flags = Self::default();
        if letters.is_null() {
            return Ok(flags);
        }
        for letter in text(letters)?.chars() {
            match letter {
                'g' => flags.is_global = true,
                'i' => flags.options.ignores_case = true,
                'x' => flags.options.ignores_blanks = true,
                'm' | 'p' => flags.options.dot_takes_newline = true,
                'n' => flags.skips_empty = true,
                'l' => flags.wants_longest = true,
                // It asks for what holds anyway: `^` and `$` stand for the ends of the text.
                's' => {}
                _ => return Err(expected("flags among `g`, `i`, `x`, `m`, `n`, `l`, `s` and `p`", letters)),
            }
        }
        Ok(flags)
    }
}

impl Search<'_> {
    /// The name of each group.
    pub fn names(&self) -> &[Option<String>] {
        &self.matcher.regex.names
    }

    /// After an empty match jq moves on by one byte, so it finds such a match again within a longer character. That
    /// one is reported after the character. Any other match there would cut the character in two.
    pub fn next(&mut self) -> Outcome<Option<Match>> {
        let Some(mut found) = self.matcher.find(self.from)? else { return Ok(None) };
        self.from = if self.is_global { found.span.end + usize::from(found.span.is_empty()) } else { usize::MAX };
        if found.span.is_empty() {
            let at = self.text.ceil_char_boundary(found.span.start);
            found.span = at..at;
            // jq reports no text for the groups of an empty match, not even those in a look-around.
            found.groups.iter_mut().flatten().for_each(|group| *group = at..at);
        }
        let cuts_character = |span: &Range<usize>| self.text.get(span.clone()).is_none();
        if cuts_character(&found.span) || found.groups.iter().flatten().any(cuts_character) {
            return Err(fault(
                "the regular expression would cut a character in two after an empty match; use the flag `n`",
            ));
        }
        Ok(Some(found))
    }
}
