//! Seeded random programs, and random text for each parser.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{FUEL_DIVISOR, evaluate, json};
use crate::Value;
use crate::expression::{Expression, library};

const ODD_VALUES: &[&str] = &[
    "null",
    "true",
    "0",
    "-1",
    "1.5",
    "nan",
    "infinite",
    "-1e300",
    "18446744073709551615",
    "-9223372036854775808",
    "\"\"",
    "\"é%\"",
    "\"g\"",
    "[]",
    "[[], \"a\", -1]",
    "[1e9, 1e9, 1e9, 0, 0, 0]",
    "{}",
    "{start: -1, end: nan}",
    ".[]",
    "empty",
];

/// Calls of every function and operator on odd values, nested.
fn programs() -> impl Strategy<Value = String> {
    let mut functions: Vec<_> = library::signatures().collect();
    functions.sort_unstable();
    let operators = ["+", "-", "*", "/", "%", "<", "==", ",", "|", "//", "=", "|=", "+="];
    prop::sample::select(ODD_VALUES).prop_map(String::from).prop_recursive(3, 24, 4, move |inner| {
        let call = (prop::sample::select(functions.clone()), vec(inner.clone(), 5));
        let operation = (inner.clone(), prop::sample::select(operators.to_vec()), inner.clone());
        prop_oneof![
            3 => call.prop_map(|((name, arity), terms)| match arity {
                0 => format!("({} | {name})?", terms[4]),
                _ => format!("({} | {name}({}))?", terms[4], terms[..arity].join("; ")),
            }),
            1 => operation.prop_map(|(left, operator, right)| format!("({left} {operator} {right})")),
            1 => (inner.clone(), inner.clone()).prop_map(|(key, new)| format!("(.[{key}] = {new})")),
            1 => (inner.clone(), inner).prop_map(|(value, key)| format!("({value})[{key}:]")),
        ]
    })
}

/// Up to `most` of the `pieces`, which stand between blanks, in any order.
fn soup(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    let pieces: Vec<_> = pieces.split(' ').chain([" ", "\n"]).collect();
    vec(prop::sample::select(pieces), 0..=most).prop_map(|chosen| chosen.concat())
}

const SYMBOLS: &str = r#". .a .. 1 .5 $x ( ) [ ] { } : ; , | ? // = |= + - < " \( \ud83d @sh é"#;
const KEYWORDS: &str = "if\t then\t else\t end\t try\t catch\t reduce\t foreach\t as\t def\t f\t label\t";
const PATTERN_PIECES: &str = concat!(
    r"a a b é ß . ^ $ | | ( ( ) ) ) (?: (?= (?<= (?<! (?> (?<n> (?i) (?x) (?( (?# (?1) (?- * + ? {2} {1, { } ",
    r"[ [^ ] - [:alpha:] [: \ \1 \b \w \K \G \R \Q \E \k<n> \g<n> \k<- > \x \xc3 \x{ \p{ L \c 7 #",
);
const DATE_PIECES: &str = "% % %Y %m %d %j %U %a %b %C %y %s %z %Z %c %I %p %.f - _ 0 ^ # E O 1 12 366 + : Z Jan mon é";
const JSON_PIECES: &str = r#"[ ] { } , : " "a" \ \u \ud83d \ude00 00e9 1 - . e nan null é"#;

/// Patterns that are sure to be valid, with much to backtrack over.
fn plain_patterns() -> impl Strategy<Value = String> {
    let atoms = prop::sample::select(&["a", "b", ".", "", "$", "(?=a)", "(?>a*)"][..]);
    atoms.prop_map(String::from).prop_recursive(4, 12, 2, |inner| {
        let quantifiers = prop::sample::select(&["*", "+", "?", "*?", "{2}", "{0,2}"][..]);
        prop_oneof![
            (inner.clone(), inner.clone()).prop_map(|(first, second)| first + &second),
            (inner.clone(), inner.clone()).prop_map(|(first, second)| format!("(?:{first}|{second})")),
            (inner, quantifiers).prop_map(|(body, quantifier)| format!("({body}){quantifier}")),
        ]
    })
}

fn strings(texts: &[&str]) -> Value {
    texts.iter().copied().map(Value::from).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_program_ends_with_an_error_or_well_formed_json(source in programs()) {
        FUEL_DIVISOR.set(2000);
        if let Ok(result) = evaluate(&format!("[{source}]"), &json("[[1, 2], {\"a\": 2.0}]")) {
            let reread = json(&result.to_json());
            prop_assert_eq!((&reread, reread.bytes(), reread.depth()), (&result, result.bytes(), result.depth()));
            prop_assert!(!reread.has_irregular_float());
        }
    }

    #[test]
    fn any_text_compiles_or_is_refused_at_a_place(source in r#"([\[\](){}"\\#|,.:;$@?é\n1a -]|def |as |if |\\u|\\\(){0,16}"#) {
        if let Err(error) = Expression::compile(&source, &[]) {
            prop_assert!(source.is_char_boundary(error.offset));
        }
    }

    #[test]
    fn any_tokens_are_refused_or_run(parts in vec((soup(SYMBOLS, 3), soup(KEYWORDS, 1)), 1..4)) {
        FUEL_DIVISOR.set(2000);
        let source: String = parts.into_iter().map(|(symbols, keyword)| symbols + &keyword).collect();
        let source = format!("1 as $x | {source}");
        match Expression::compile(&source, &[]) {
            Ok(_) => drop(evaluate(&source, &json(r#"{"a": [1]}"#))),
            Err(error) => prop_assert!(source.is_char_boundary(error.offset)),
        }
    }

    #[test]
    fn any_pattern_is_refused_or_finds_parts_of_the_text(
        pattern in soup(PATTERN_PIECES, 7),
        text in soup("a b é ß 😀", 6),
        flags in "g?i?x?n?l?",
    ) {
        FUEL_DIVISOR.set(100);
        let source = ". as [$text, $pattern, $flags] | $text | gsub($pattern; \"-\"; $flags) as $replaced \
            | match($pattern; $flags) | ., (.captures[] | select(.string)) \
            | select(.string != $text[.offset:.offset + .length])";
        let wrong_parts = evaluate(&format!("[{source}]"), &strings(&[&text, &pattern, &flags]));
        prop_assert_eq!(wrong_parts.unwrap_or(json("[]")), json("[]"));
    }

    /// The first branch fails slowly, which makes the matcher note its visits. `\G` forbids that.
    #[test]
    fn noting_visits_changes_no_match(pattern in plain_patterns(), text in "[ab]{0,6}") {
        let source = r#". as [$text, $pattern] | $text
            | [("", "\\G") as $switch | [match("\("(?:|)" * 9)x\($switch)|\($pattern)"; "g")]] | .[0] == .[1]"#;
        FUEL_DIVISOR.set(100);
        prop_assert_ne!(evaluate(source, &strings(&[&text, &pattern])), Ok(false.into()));
    }

    #[test]
    fn any_layout_is_written_and_read_or_refused(
        layout in soup(DATE_PIECES, 5),
        text in soup(DATE_PIECES, 5),
        seconds in -1e13..1e13,
    ) {
        FUEL_DIVISOR.set(2000);
        let texts = format!("$text, ({seconds} | strftime($layout)?)");
        let source = format!(". as [$layout, $text] | [{texts} | (strptime($layout) | mktime)?]");
        let _ = evaluate(&source, &strings(&[&layout, &text]));
    }

    #[test]
    fn any_json_is_read_as_serde_reads_it(text in soup(JSON_PIECES, 6)) {
        let ours = evaluate("fromjson", &text.as_str().into());
        if let Ok(theirs) = Value::from_json(&text) {
            prop_assert_eq!(ours, Ok(theirs));
        }
    }
}
