//! A component that knows nothing of windlass, with every WIT value type in its exports.

#![cfg(target_family = "wasm")]

use exports::acme::typed::shapes::{self, Color, LineItem, Permissions, Refusal, Shape, TallyBorrow};

wit_bindgen::generate!();
export!(Typed);

struct Typed;

macro_rules! echo {
    ($($name:ident: $type:ty),+) => {$(
        fn $name(value: $type) -> $type {
            value
        }
    )+};
}

impl Guest for Typed {
    echo!(echo_u64: u64, echo_s64: i64, echo_f32: f32, echo_f64: f64, echo_char: char);
    echo!(echo_option: Option<u32>, echo_nested_option: Option<Option<u32>>);

    fn add(left: i32, right: i32) -> i32 {
        left.wrapping_add(right)
    }

    fn greet(first_name: String, title: Option<String>) -> String {
        match title {
            Some(title) => format!("Hello, {title} {first_name}!"),
            None => format!("Hello, {first_name}!"),
        }
    }

    fn answer() -> u8 {
        42
    }

    fn negate(value: bool) -> bool {
        !value
    }

    fn echo_small(a: u8, b: i8, c: u16, d: i16, e: u32) -> (u8, i8, u16, i16, u32) {
        (a, b, c, d, e)
    }

    fn echo_result(value: Result<u32, String>) -> Vec<Result<u32, String>> {
        vec![value]
    }

    fn reverse_bytes(mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.reverse();
        bytes
    }

    fn sort_words(mut words: Vec<String>) -> Vec<String> {
        words.sort();
        words
    }

    fn swap((text, number): (String, i32)) -> (i32, String) {
        (number, text)
    }

    fn ratio(dividend: f64, divisor: f64) -> f64 {
        dividend / divisor
    }

    fn divide(dividend: i64, divisor: i64) -> Result<i64, String> {
        dividend.checked_div(divisor).ok_or_else(|| format!("cannot divide {dividend} by {divisor}"))
    }

    fn ensure(condition: bool) -> Result<(), ()> {
        condition.then_some(()).ok_or(())
    }

    fn discard(_: String) {}
}

struct Tally(u32);

impl shapes::GuestTally for Tally {
    fn new(start: u32) -> Self {
        Self(start)
    }
}

impl shapes::Guest for Typed {
    type Tally = Tally;

    echo!(echo_item: LineItem, echo_color: Color, echo_shape: Shape, echo_permissions: Permissions);

    fn total_cents(items: Vec<LineItem>) -> u64 {
        items.iter().map(|item| item.unit_cents * u64::from(item.quantity)).sum()
    }

    fn withdraw(balance: u64, amount: u64) -> Result<u64, Refusal> {
        balance.checked_sub(amount).ok_or_else(|| Refusal { error_code: 402, reason: "insufficient funds".into() })
    }

    fn read_tally(tally: TallyBorrow<'_>) -> u32 {
        tally.get::<Tally>().0
    }
}
