//! What compiles, and what is said when it does not.

use super::{Variables, json};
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
        (".a.5", "2: expected an operator, but found `.5` / write `.[0]` for an item"),
        ("1 < 2 < 3", "6: expected `and` or `or` between two comparisons, but found `<`"),
        ("\"\\ud83d\"", "2: `\\u` needs the four hexadecimal digits of a character, or of each half of a pair"),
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

/// jq refuses these, but workflows that the first release stored may hold them.
#[test]
fn what_once_compiled_still_does() {
    for (source, expected) in [
        (".a?//1", "1"),
        (".a = .b = 1", r#"{"a": {"b": 1}}"#),
        ("1 + def two: 2; two", "3"),
        ("1 + label $out | 2", "3"),
        ("{a: 1 as $x | $x, b: 2}", r#"{"a": 1, "b": 2}"#),
        ("{a: 1} as {$a,} | $a", "1"),
        ("def end: 1; def f(then): then; f(end)", "1"),
        ("def @twice: . + .; @twice \"\\(\"a\")b\"", r#""aab""#),
        ("1 as $__loc__ | $__loc__", "1"),
        ("try {(1): 2} catch 3", "3"),
        ("1\u{a0}+\u{2003}1", "2"),
        (&".a??".repeat(700), "null"),
        (&format!("{}1", ". | ".repeat(99)), "1"),
        (&format!("{}f", "def f: 1; ".repeat(128)), "1"),
    ] {
        assert_eq!(super::evaluate(source, &json("null")), Ok(json(expected)), "{source}");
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
