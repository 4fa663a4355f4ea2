//! The SDK as an activity's author uses it, with `testing` as the host.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use windlass_guest::sql::{Database, Error, ErrorKind, Rows, Value, params};
use windlass_guest::{Failure, config, function, http, testing};

const SHOP: Database = Database::new("shop");

#[derive(Deserialize, Serialize)]
struct Order {
    lines: Vec<Line>,
}

#[derive(Deserialize, Serialize)]
struct Line {
    quantity: u32,
}

fn order(order: Order) -> Result<Order, Failure> {
    Ok(order)
}

fn echo(document: Json) -> Result<Json, Failure> {
    Ok(document)
}

windlass_guest::export!(order.persist_on_close(), echo);

#[test]
fn text_integers_and_key_order_stay_intact() {
    let text = r#"{"żółć":"日本 🦀","a":[9223372036854775807,-9223372036854775808,18446744073709551615,0.1]}"#;
    assert_eq!(function!(echo).run(text).unwrap(), text);
}

#[test]
fn input_that_does_not_fit_names_the_field() {
    let failure = |input| function!(order).run(input).unwrap_err();
    assert_eq!(failure("{}"), Failure::validation("input: missing field `lines`"));
    assert_eq!(
        failure(r#"{"lines": [{"quantity": -1}]}"#),
        Failure::validation("input field `lines[0].quantity`: invalid value: integer `-1`, expected u32")
    );
    assert_eq!((failure("{}").status, failure("{}").permanent), (400, true));
}

#[test]
fn an_ordinary_error_is_a_transient_failure() {
    assert_eq!(Failure::from("x".parse::<u8>().unwrap_err()), Failure::new("invalid digit found in string"));
}

#[test]
fn nothing_is_granted_by_default() {
    assert_eq!(config::secret("key").unwrap_err().status, 403);
    assert_eq!(http::get("https://a.example").send().unwrap_err().status, 403);
    assert_eq!(SHOP.execute("", params![]).unwrap_err().kind, ErrorKind::Denied);
}

#[test]
fn only_an_unavailable_database_is_transient() {
    use ErrorKind::*;
    for (kind, status) in [(Denied, 403), (Invalid, 500), (Constraint, 409), (TooLarge, 413), (Unavailable, 503)] {
        let failure = Failure::from(Error { kind, message: "no".into() });
        assert_eq!((failure.status, failure.permanent), (status, kind != Unavailable));
    }
}

/// The statement lists the columns, and the parameters come back as the only row.
fn grant_echoing_database() {
    testing::on_sql("shop", |statement, parameters| {
        Ok(Rows { columns: statement.split(' ').map(Into::into).collect(), rows: vec![parameters.to_vec()] })
    });
}

#[test]
fn a_row_becomes_the_type_asked_for() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Row {
        flag: bool,
        large: u64,
        bytes: Vec<u8>,
        tags: Vec<String>,
        none: Option<i8>,
    }
    grant_echoing_database();
    let row = SHOP.query_one("flag large bytes tags none", params![1, u64::MAX, vec![7], r#"["a"]"#, None::<i8>]);
    assert_eq!(row, Ok(Row { flag: true, large: u64::MAX, bytes: vec![7], tags: vec!["a".into()], none: None }));
    assert_eq!(SHOP.query_one("a b", params!["x", 1.5]), Ok(("x".to_owned(), 1.5)));
    assert_eq!(SHOP.query_one("a", params![i64::MIN]), Ok(i64::MIN));
}

#[test]
fn json_parameters_come_back_as_they_went_in() {
    grant_echoing_database();
    let parameters: Vec<Value> = serde_json::from_value(json!([{"base64": "AP8="}, {"n": [1]}, 2.5, "1"])).unwrap();
    let row = json!({"a": {"base64": "AP8="}, "b": {"n": [1]}, "c": 2.5, "d": "1"});
    assert_eq!(parameters[0], Value::Blob(vec![0, 255]));
    assert_eq!(SHOP.query_one("a b c d", &parameters), Ok(row));
}

#[test]
fn a_row_that_does_not_fit_names_the_column() {
    grant_echoing_database();
    let misfit = SHOP.query::<Line>("quantity", params!["many"]).map(drop).unwrap_err();
    assert_eq!(misfit.message, r#"row 1, column `quantity`: invalid type: string "many", expected u32"#);
    assert!(SHOP.query::<Json>("a a", params![1, 2]).unwrap_err().message.contains("two columns are named `a`"));
    assert!(SHOP.query::<u8>("a b", params![1, 2]).unwrap_err().message.contains("expected one column"));
}

#[test]
fn a_savepoint_is_released_or_rolled_back() {
    let seen = Rc::new(RefCell::new(Vec::new()));
    let record = seen.clone();
    testing::on_sql("shop", move |statement, _| {
        record.borrow_mut().push(statement.to_owned());
        Ok(Rows { columns: Vec::new(), rows: Vec::new() })
    });
    SHOP.savepoint(|| SHOP.batch("insert", [params![1], params![2]])).unwrap();
    SHOP.savepoint(|| Err::<(), _>(Failure::new("no"))).unwrap_err();
    assert_eq!(*seen.borrow(), ["SAVEPOINT", "insert", "insert", "RELEASE", "SAVEPOINT", "ROLLBACK"]);
}

fn failure_for(status: u16, retry_after: &str) -> Failure {
    let mut response = http::Response::new(status, "why");
    response.headers.push(("retry-after".into(), retry_after.into()));
    testing::on_http(move |_| Ok(response.clone()));
    http::get("https://me:word@a.example/x?token=1").send().unwrap().error_for_status().unwrap_err()
}

#[test]
fn only_a_hopeless_status_is_permanent() {
    for status in [302, 400, 404, 408, 425, 429, 500] {
        let failure = failure_for(status, "");
        assert_eq!((failure.status, failure.permanent), (status, matches!(status, 400 | 404)));
    }
    assert_eq!(failure_for(404, "").detail, "GET https://a.example/x answered 404 why");
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    assert_eq!(failure_for(429, "7").retry_after, Some(Duration::from_secs(7)));
    let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
    assert!((3000..=3600).contains(&failure_for(503, &in_an_hour).retry_after.unwrap().as_secs()));
    assert_eq!(failure_for(503, "soon").retry_after, None);
}

#[test]
fn text_in_a_url_stays_text() {
    let request = http::get("https://a.example/ü b%20#top").query("q", "a&b=ü");
    assert_eq!(request.url, "https://a.example/%C3%BC%20b%20?q=a%26b%3D%C3%BC");
}

#[test]
fn a_number_that_f64_would_change_is_bound_and_read_exactly() {
    grant_echoing_database();
    let text = r#"[123456789012345678901234, 12345678901234567.89, 1.50, 4.0, 4, {"n": 0.12345678901234567891}]"#;
    let parameters: Vec<Value> = serde_json::from_str(text).unwrap();
    let expected = [
        Value::Decimal("123456789012345678901234".into()),
        Value::Decimal("12345678901234567.89".into()),
        Value::Real(1.5),
        Value::Real(4.0),
        Value::Integer(4),
        Value::Json(r#"{"n": 0.12345678901234567891}"#.into()),
    ];
    assert_eq!(SHOP.rows("a", &parameters).unwrap().rows, [expected]);
    assert_eq!(SHOP.query_one("a", &parameters[..1]), Ok(123_456_789_012_345_678_901_234_u128));
}
