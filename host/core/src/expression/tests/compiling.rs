//! What compiles, and what is said when it does not.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{FUEL_DIVISOR, Variables, json};
use crate::expression::{Expression, library};

fn refusal(source: &str) -> String {
    let error = Expression::compile(source, &["context", "input"]).expect_err(source);
    format!("{}: {}{}", error.offset, error.message, error.help.map(|help| format!(" / {help}")).unwrap_or_default())
}

#[test]
fn errors_name_the_place_the_cause_and_the_way_out() {
    for (source, expected) in [
        (" ", "0: the expression is empty / `.` stands for the input"),
        (".a +", "4: expected a value, but found the end of the expression"),
        (".a | [1, 2", "5: this `[` is never closed"),
        ("\"é\" | (]", "8: unexpected `]`"),
        (".a == 'b'", "6: unexpected `'` / strings stand in straight double quotes"),
        (".a && .b", "3: unexpected `&` / jq has `and`, `or` and `not`"),
        (".a || .b", "3: expected an operator, but found `||` / jq has `and`, `or` and `not`"),
        (". * .5", "5: expected an operator, but found `5` / write `0.5` for a fraction, and `.[0]` for an item"),
        ("if . then 1", "11: expected `elif`, `else` or `end`, but found the end of the expression"),
        ("test(\"\\d\")", "7: unknown escape in a string / write `\\\\` for a backslash"),
        ("1 + $contxt", "4: there is no variable `$contxt` here / did you mean `$context`?"),
        (". as $x | $item", "10: there is no variable `$item` here / in scope here: `$context`, `$input` and `$x`"),
        (
            "$secrets.key",
            "0: there is no variable `$secrets` here / \
             `$secrets` may stand only in an HTTP call's authentication and headers",
        ),
        (". | lenght", "4: there is no function `lenght` / did you mean `length`?"),
        (
            "approved",
            "0: there is no function `approved` / write `.approved` for a member of the input, or `\"approved\"` for text",
        ),
        ("sub(\"a\", \"b\")", "0: `sub` takes 2 or 3 arguments, not 1 / arguments are separated by `;`"),
        ("break $out", "6: there is no `label $out` around this `break`"),
        ("reduce . as $x (0)", "0: `reduce` needs a start and an update / write `reduce .[] as $item (start; update)`"),
        ("import \"a\" as a; .", "0: `import` is not available: an expression cannot load modules"),
        (&" ".repeat(65_537), "0: the expression is 65537 bytes long; the limit is 65536"),
    ] {
        assert_eq!(refusal(source), expected);
    }
}

#[test]
fn recursion_is_refused() {
    for source in [
        "def f: 1 + f; f",
        "def f: def g: f; g; 1",
        "def f(x): f(x); f(.)",
        "def apply(g): g; def f: apply(f); f",
        "def f: map(f); f",
        "def f(f): f(f); 1",
        "def f: . as {(f): $x} | 1; f",
        "def f: .[f:]; f",
        "def @f: @f \"\\(.)\"; @f",
        "def length: length; length",
    ] {
        assert!(refusal(source).contains("calls itself"), "{source}");
    }
}

#[test]
fn nothing_reads_the_machine() {
    for source in [
        "env",
        "$ENV",
        "halt",
        "halt_error(1)",
        "input",
        "inputs",
        "input_filename",
        "debug",
        "debug(1)",
        "stderr",
        "localtime",
        "strflocaltime(\"%c\")",
    ] {
        assert!(refusal(source).ends_with(library::NO_MACHINE), "{source}");
    }
}

#[test]
fn comments_and_strings_may_hold_anything() {
    let source = "# it's ( \"\r\n[\"')]#\\\"\", # more \\\r\n ) still comment \\\\\n 1]";
    assert_eq!(super::evaluate(source, &json("null")), Ok(json(r#"["')]#\"", 1]"#)));
}

#[test]
fn only_the_variables_in_use_are_listed_and_read() {
    let source = "1 as $input | def f: $task; [$context.a, {$context}, $input, f]";
    let expression = Expression::compile(source, &["input", "context", "workflow", "task"]).unwrap();
    assert_eq!(expression.variables(), ["task".into(), "context".into()]);
    let scope = Variables(json(r#"{"context": {"a": 2}, "task": 3}"#));
    let elsewhere = std::thread::spawn(move || expression.evaluate(&json("null"), &scope));
    assert_eq!(elsewhere.join().unwrap(), Ok(json(r#"[2, {"context": {"a": 2}}, 1, 3]"#)));
}

#[test]
fn every_function_is_documented() {
    let manual = include_str!("../../../../../docs/expressions.md");
    let missing: Vec<_> = library::signatures().filter(|(name, _)| !manual.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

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
        let call = (prop::sample::select(functions.clone()), prop::collection::vec(inner.clone(), 5));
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
        if let Ok(result) = super::evaluate(&format!("[{source}]"), &json("[[1, 2], {\"a\": 2.0}]")) {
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
}
