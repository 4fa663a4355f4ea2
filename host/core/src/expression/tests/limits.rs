//! Nothing runs away, and real work fits.

use super::{FUEL_DIVISOR, evaluate, json, on_small_stack};
use crate::expression::{Expression, meter};
use crate::{Value, limits};

fn assert_stopped(source: &str) {
    let error = evaluate(source, &json(r#"{"n": 1e18}"#)).map(|value| value.bytes()).expect_err(source).0;
    assert!(error.starts_with("the expression") && error.contains("the limit is"), "{source}: {error}");
}

fn runaways() -> impl Iterator<Item = &'static str> {
    include_str!("tables/runaways.txt").lines().filter(|line| !line.starts_with('#'))
}

#[test]
fn runaways_are_stopped() {
    on_small_stack(|| {
        FUEL_DIVISOR.set(50);
        runaways().for_each(assert_stopped);
    });
}

#[test]
fn the_whole_budget_ends_too() {
    assert_stopped("\"x\" * 1e6 | repeat(length) | empty");
}

#[test]
fn branches_cannot_pile_up() {
    let error = evaluate("last(recurse(., .))", &Value::Null).unwrap_err();
    assert_eq!(error.0, "the expression leaves too many branches open; the limit is 1000000");
}

#[test]
fn a_limit_cannot_be_caught() {
    FUEL_DIVISOR.set(1000);
    for runaway in ["[range(.n)]", "(\"x\" * .n)", "until(false; [.])", "([] | .[1e9] = 1)"] {
        for handler in ["try # catch 1", "#?", "#? // 1", "first(#?, 1)", "repeat(try # catch empty)", "# as $x | 1"] {
            assert_stopped(&handler.replace('#', runaway));
        }
    }
    assert_eq!(evaluate("1 + 1", &Value::Null), Ok(2.into()), "the next evaluation starts afresh");
}

#[test]
fn the_budget_is_the_same_every_time() {
    FUEL_DIVISOR.set(1000);
    let fits =
        |n: &usize| evaluate("[range(.) | {(tostring): 1}] | add | keys | map(test(\"1\"))", &(*n).into()).is_ok();
    let most = || Vec::from_iter(0..10_000).partition_point(fits);
    let first = most();
    assert!((1..10_000).contains(&first));
    assert_eq!(most(), first);
}

#[test]
fn real_work_on_a_hundred_thousand_items_fits() {
    let item = |n: i64| Value::object([("id", format!("k{n}").into()), ("n", (n * 7919 % 1000).into())]);
    let items: Value = (0..100_000).map(item).collect();
    for (source, expected) in [
        ("map({id, twice: (.n * 2)}) | length", 100_000),
        ("map(.n) | add", 49_950_000),
        ("map(.id) | add | length", 588_890),
        ("map([.n]) | add | length", 100_000),
        ("group_by(.n) | length", 1000),
        ("sort_by(.n, .id) | last.n", 999),
        ("INDEX(.id) | length", 100_000),
        (".[].n += 1 | .[0].n", 1),
        ("del(.[] | select(.n > 0)) | length", 100),
        ("reduce .[] as $x ([]; . + [$x]) | length", 100_000),
        ("reduce .[] as $x ({}; . + {($x.id): $x}) | length", 100_000),
        ("reduce .[] as $x ({}; .all[$x.id] = (try ($x.id | tonumber) catch 0)) | .all | length", 100_000),
        ("reduce .[] as $x ({}; .list += [$x.n]) | .list | length", 100_000),
        ("reduce .[] as $x ({}; if .list then .list += [1] else .list = [1] end) | .list | length", 100_000),
        ("reduce .[] as $x ({}; reduce range(2) as $n (.; .[$x.id] += $n)) | length", 100_000),
        ("reduce .[] as $x ({}; (.a, .b) |= . + [1]) | .a | length", 100_000),
        ("map(.n) | fromstream(tostream) | length", 100_000),
        ("reduce .[] as $x ({}; setpath([$x.id]; getpath([$x.id]) + 1)) | length", 100_000),
    ] {
        assert_eq!(evaluate(source, &items), Ok(expected.into()), "{source}");
    }
}

#[test]
fn plain_patterns_take_time_in_proportion_to_the_text() {
    FUEL_DIVISOR.set(50);
    let text = Value::from("a".repeat(20_000));
    for pattern in ["(a*)*b", "(a|aa)+b", ".*b", "\\\\w+@", "(?:a?){9}b"] {
        assert_eq!(evaluate(&format!("test(\"{pattern}\")"), &text), Ok(false.into()), "{pattern}");
    }
}

#[test]
fn the_meter_knows_what_was_allocated() {
    let allocated = |source| evaluate(source, &Value::from("x".repeat(1_000_000))).map(|_| meter::allocated()).unwrap();
    assert!(allocated("length, empty") < 1_000);
    assert!((3_000_000..3_001_000).contains(&allocated(". * 3 | length")));
    assert!(allocated("explode | length") >= 1_000_000 * size_of::<Value>());
    assert!(allocated("test(\"^x*$\")") >= 1_000_000);
}

#[test]
fn passing_a_large_value_takes_no_work() {
    FUEL_DIVISOR.set(100_000);
    let items: Value = (0..100_000).map(Value::Int).collect();
    let result = evaluate("{all: ., count: length, last: .[-1]}", &items).unwrap();
    assert_eq!(result.get("all").unwrap().as_array().unwrap().as_ptr(), items.as_array().unwrap().as_ptr());
}

#[test]
fn a_result_obeys_the_limits_on_data() {
    let nested = |depth: usize| evaluate("reduce range(.) as $x (0; [.])", &depth.into());
    assert_eq!(nested(limits::VALUE_DEPTH).unwrap().depth(), limits::VALUE_DEPTH);
    assert_eq!(nested(limits::VALUE_DEPTH + 1).unwrap_err().0, "the result nests 101 deep; the limit is 100");
    let long = |bytes: usize| evaluate("\"x\" * (. - 2)", &bytes.into()).map(|text| text.bytes());
    assert_eq!(long(limits::VALUE_BYTES), Ok(limits::VALUE_BYTES));
    assert_eq!(long(limits::VALUE_BYTES + 1).unwrap_err().0, "the result is 16777217 bytes; the limit is 16777216");
}

/// Each form is `(before, core, after)`, with the outer two repeated.
const NESTINGS: &[(&str, &str, &str)] = &[
    ("(", "#", ")"),
    ("[", "#", "]"),
    ("{a: ", "#", "}"),
    ("\"\\(", "#", ")\""),
    ("-", "(# | length)", ""),
    ("try ", "(#)", ""),
    ("try . catch ", "(#)", ""),
    (". | ", "#", ""),
    ("", "#", " | ."),
    ("", "(#)", " + null"),
    ("", "(#)", " // ."),
    ("", "(#)", " and ."),
    (". as $x | ", "#", ""),
    (". as [$x] | ", "#", ""),
    ("label $x | ", "#", ""),
    ("def f: ", "#", "; f"),
    ("def f: .; ", "#", ""),
    ("if . then ", "#", " end"),
    ("if ", "#", " then . end"),
    ("reduce ", "(#)", " as $x (.; .)"),
    ("reduce 1 as $x (.; ", "#", ")"),
    ("", "(#)", "[0]?"),
    (".[", "#", "]?"),
    (".[0] |= (", "#", ")"),
    ("(.[0] | .) |= (", "#", ")"),
    ("map(", "#", ")"),
    ("first(", "#", ")"),
    ("sort_by(", "#", ")"),
    ("any(", "#", ")"),
    ("[.] | unique_by(", "#", ")"),
    ("\"a\" | gsub(\"a\"; ", "(# | \"b\")", ")"),
];

#[test]
fn the_deepest_source_that_compiles_runs_on_a_small_stack() {
    on_small_stack(|| {
        FUEL_DIVISOR.set(200);
        let deep_value = (0..98).fold(Value::Null, |inner, _| vec![inner].into());
        let deep_work =
            "(reduce range(198) as $x (0; {a: .}) | [walk(.) | tojson, . < ., . * ., ([..] | length)] | [])";
        for (before, core, after) in NESTINGS {
            let source = |n: usize| before.repeat(n) + &core.replace('#', deep_work) + &after.repeat(n);
            let refused = (1..5000).find(|n| Expression::compile(&source(*n), &[]).is_err()).unwrap();
            assert!(refused > 15, "{before}{core}{after} is refused at {refused}");
            if let Err(error) = evaluate(&source(refused - 1), &deep_value) {
                assert!(error.0.contains("too much work") || error.0.contains("calls too deeply"), "{before}: {error}");
            }
            for n in [refused, 120, 127, 1000, 60_000 / (before.len() + after.len())] {
                let error = Expression::compile(&source(n.max(refused)), &[]).unwrap_err();
                assert!(error.message.contains("too deeply"), "{before}{core}{after}: {error:?}");
            }
        }
    });
}

#[test]
fn open_branches_cannot_overflow_the_stack() {
    on_small_stack(|| {
        let deep_work = "reduce range(198) as $x (0; {a: .}) | [range(198) | \"a\"] as $path \
            | [delpaths([$path]), setpath($path; 1), . * ., walk(.), (tojson | fromjson), last(tostream)] | length";
        let with_branches = |count: usize| format!("{{{} b: ({deep_work})}}.b", "a: (1, empty),".repeat(count));
        let fits = |count: &usize| match evaluate(&with_branches(*count), &Value::Null) {
            Ok(length) => length == 6.into(),
            Err(error) => !error.0.contains("too deeply"),
        };
        assert!(Vec::from_iter(0..4000).partition_point(fits) > 50);
    });
}

#[test]
fn calls_within_calls_count_as_depth() {
    let doubling: String = (1..20).map(|n| format!("def f{n}(g): f{0}(f{0}(g)); ", n - 1)).collect();
    let error = Expression::compile(&format!("def f0(g): [g]; {doubling} f19(.)"), &[]).unwrap_err();
    assert!(error.message.contains("too deeply"));
}

#[test]
fn long_literals_do_not_count_as_depth() {
    on_small_stack(|| {
        let list = format!("[{}0] | length", "0,".repeat(3500));
        assert_eq!(evaluate(&list, &Value::Null), Ok(3501.into()));
        assert!(Expression::compile(&format!("{}0 0", "0,".repeat(4096)), &[]).is_err());
        let object = format!("{{{}}} | length", (0..2000).map(|n| format!("k{n}: .a,")).collect::<String>());
        assert_eq!(evaluate(&object, &Value::Null), Ok(2000.into()));
        let text = format!("\"{}\" | length", "a\\n\\(1)".repeat(5000));
        assert_eq!(evaluate(&text, &Value::Null), Ok(15_000.into()));
    });
}
