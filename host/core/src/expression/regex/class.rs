//! Sets of characters, and the folding of case.

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::LazyLock;

use regex_syntax::hir::{self, ClassUnicode, ClassUnicodeRange, HirKind};

use super::tree::Node;
use super::{Checked, Refusal};
use crate::expression::meter;

/// The classes of POSIX, in the syntax of `regex-syntax`. They cover all of Unicode.
const POSIX: &[(&str, &str)] = &[
    ("alnum", r"[\p{Alphabetic}\p{Nd}]"),
    ("alpha", r"\p{Alphabetic}"),
    ("ascii", r"\p{ASCII}"),
    ("blank", r"[\p{Zs}\t]"),
    ("cntrl", r"\p{Cc}"),
    ("digit", r"\p{Nd}"),
    ("graph", r"[^\p{White_Space}\p{Cc}\p{Cn}]"),
    ("lower", r"\p{Lowercase}"),
    ("print", r"[[^\p{White_Space}\p{Cc}\p{Cn}]\p{Zs}]"),
    ("punct", r"[\p{P}\p{S}]"),
    ("space", r"\p{White_Space}"),
    ("upper", r"\p{Uppercase}"),
    ("word", r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}]"),
    ("xdigit", r"[0-9A-Fa-f]"),
];

/// What `\w` and `\b` take for letters outside brackets, where Oniguruma adds these of Latin-1.
pub static WORD: LazyLock<Class> =
    LazyLock::new(|| Class::written(r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}²³¹¼½¾]").expect("the class is valid"));

/// The characters that fold to several. There are none beyond the ligatures.
pub static LONG_FOLDINGS: LazyLock<Vec<char>> =
    LazyLock::new(|| ('ß'..='\u{fb17}').filter(|character| fold(*character).count() > 1).collect());

/// The form that is the same for all cases of a character.
pub fn fold(character: char) -> impl Iterator<Item = char> {
    // The capital of the dotless `ı` is `I`, and yet it is not a form of `i`.
    let is_dotless = character == 'ı';
    let lower = character.to_lowercase();
    let folded = lower.flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    folded.map(move |folded| if is_dotless { character } else { folded })
}

#[derive(Clone)]
pub struct Class {
    set: ClassUnicode,
    /// One bit for each character of ASCII, which saves the search.
    ascii: u128,
}

impl Class {
    fn new(set: ClassUnicode) -> Self {
        let codes = set.iter().flat_map(|range| range.start()..=range.end()).take_while(char::is_ascii);
        Self { ascii: codes.fold(0, |bits, code| bits | 1 << u32::from(code)), set }
    }

    fn from_ranges(ranges: impl IntoIterator<Item = RangeInclusive<char>>) -> Self {
        Self::new(ClassUnicode::new(
            ranges.into_iter().map(|range| ClassUnicodeRange::new(*range.start(), *range.end())),
        ))
    }

    pub fn of(ranges: Vec<RangeInclusive<char>>) -> Checked<Self> {
        meter::spend(2 * ranges.len())?;
        Ok(Self::from_ranges(ranges))
    }

    pub fn any() -> Self {
        Self::from_ranges(['\0'..=char::MAX])
    }

    pub fn any_but_newline() -> Self {
        Self::from_ranges(['\n'..='\n']).negated_if(true)
    }

    pub fn line_break() -> Self {
        Self::from_ranges(['\n'..='\r', '\u{85}'..='\u{85}', '\u{2028}'..='\u{2029}'])
    }

    fn written(source: &str) -> Option<Self> {
        match regex_syntax::parse(source).ok()?.into_kind() {
            HirKind::Class(hir::Class::Unicode(set)) => Some(Self::new(set)),
            HirKind::Literal(only) => {
                Some(Self::from_ranges(str::from_utf8(&only.0).ok()?.chars().map(|one| one..=one)))
            }
            _ => None,
        }
    }

    fn look_up(source: &str) -> Checked<Self> {
        meter::spend(500)?;
        let class = Self::written(source).ok_or(Refusal::Invalid("unknown name of a property"))?;
        meter::spend(8 * class.set.ranges().len())?;
        Ok(class)
    }

    pub fn posix(name: &str) -> Checked<Self> {
        let (_, source) =
            POSIX.iter().find(|(known, _)| *known == name).ok_or(Refusal::Invalid("unknown POSIX class"))?;
        Self::look_up(source)
    }

    /// `\p{name}`, in which case, blanks, `-` and `_` do not count.
    pub fn property(name: &str) -> Checked<Self> {
        let name = name.replace([' ', '-', '_'], "").to_ascii_lowercase();
        match name.as_str() {
            "punct" => Self::look_up(r"\p{P}"),
            "posixpunct" => Self::posix("punct"),
            _ if POSIX.iter().any(|(known, _)| *known == name) => Self::posix(&name),
            _ => Self::look_up(&format!("\\p{{{name}}}")),
        }
    }

    /// The same outside brackets.
    pub fn bare_property(name: &str) -> Checked<Self> {
        if !name.eq_ignore_ascii_case("word") {
            return Self::property(name);
        }
        meter::spend(WORD.set.ranges().len())?;
        Ok(WORD.clone())
    }

    pub fn ranges(&self) -> impl Iterator<Item = RangeInclusive<char>> {
        self.set.iter().map(|range| range.start()..=range.end())
    }

    pub fn negated_if(mut self, is_negated: bool) -> Self {
        if is_negated {
            self.set.negate();
            self.ascii = !self.ascii;
        }
        self
    }

    /// Takes a pass over all the characters.
    pub fn in_all_cases(mut self) -> Checked<Self> {
        let characters: usize = self.set.iter().map(ClassUnicodeRange::len).sum();
        meter::spend(characters.min(4_000) + characters / 6)?;
        self.set.case_fold_simple();
        Ok(Self::new(self.set))
    }

    pub fn into_node(self) -> Checked<Node> {
        meter::allocate(size_of::<Self>() + size_of_val(self.set.ranges()))?;
        Ok(Node::Class(Rc::new(self)))
    }

    #[inline]
    pub fn contains(&self, character: char) -> bool {
        if character.is_ascii() {
            return self.ascii >> u32::from(character) & 1 == 1;
        }
        let ranges = self.set.ranges();
        let at = ranges.partition_point(|range| range.end() < character);
        ranges.get(at).is_some_and(|range| range.start() <= character)
    }
}
