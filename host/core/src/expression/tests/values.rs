//! The form of results and of error messages.

use super::{evaluate, json};
use crate::Value;

#[test]
fn whole_floats_of_the_input_come_out_as_integers() {
    let result = evaluate("[., .a[.a[0]]]", &json(r#"{"a": [1.0, 2.5, 1e300]}"#)).unwrap();
    assert_eq!(result.to_json(), json(r#"[{"a": [1, 2.5, 1e300]}, 2.5]"#).to_json());
}

#[test]
fn changes_in_place_keep_size_and_depth_right() {
    for source in [".a[0] = 1", ".a = 1 | .b = 1", ".a[0][0] += [[1]]", ".a[0] |= empty", ".b |= empty | . + {a: nan}"]
    {
        let result = evaluate(source, &json(r#"{"a": [[[1]], 2], "b": [[[3]]]}"#)).unwrap();
        let reread = json(&result.to_json());
        assert_eq!((result.bytes(), result.depth()), (reread.bytes(), reread.depth()), "{source}");
    }
}

#[test]
fn errors_say_what_went_wrong() {
    for (source, expected) in [
        (".[]", "Cannot iterate over null"),
        ("1 | .[]", "cannot use 1 as an array or object"),
        ("1 / 0", "number (1) and number (0) cannot be divided because the divisor is zero"),
        ("1 | ascii_downcase", "expected a string, but found number (1)"),
        ("\"a\" | test(\"(\")", "\"(\" is not a valid regular expression: unclosed group"),
        ("error({code: 7})", "{\"code\":7}"),
        ("1, 2", "the expression has several results; `[...]` collects them"),
    ] {
        assert_eq!(evaluate(source, &Value::Null).unwrap_err().0, expected);
    }
}

#[test]
fn errors_quote_only_the_start_of_a_value() {
    let long = Value::from("é".repeat(100_000));
    for source in
        [". - 1", "[., .] - 1", "{(.): .} - 1", "tonumber", "fromjson", ".[]", "[][.]", "(. + .) = 1", "error"]
    {
        let message = evaluate(source, &long).unwrap_err().0;
        assert!(message.contains("éé") && message.chars().count() < 510, "{source}: {message}");
    }
}
