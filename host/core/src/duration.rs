//! Lengths of time, as workflows and settings spell them.

use std::time::Duration;

use crate::Value;
use crate::diagnostic::listed;
use crate::problem::shortened;

const MILLISECOND: u128 = 1_000_000;
const SECOND: u128 = 1000 * MILLISECOND;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;
const DAY: u128 = 24 * HOUR;
const LONGEST: u128 = 36_525 * DAY;

const MEMBERS: [(&str, u128); 5] =
    [("days", DAY), ("hours", HOUR), ("minutes", MINUTE), ("seconds", SECOND), ("milliseconds", MILLISECOND)];

/// Reads a workflow's duration: ISO 8601 such as `PT1M30S`, or an object such as `{minutes: 1, seconds: 30}`.
///
/// # Errors
/// Why it is none. Years, months, negative lengths and more than 100 years are refused.
pub fn from_value(value: &Value) -> Result<Duration, String> {
    match value {
        Value::String(text) => bounded(iso_nanoseconds(text)?),
        Value::Object(members) if !members.is_empty() => {
            let lengths = members.iter().map(|(unit, count)| member_nanoseconds(unit, count));
            bounded(lengths.collect::<Result<Vec<_>, _>>()?.into_iter().fold(0, u128::saturating_add))
        }
        other => Err(not_a_duration(&other.to_json())),
    }
}

/// Reads the duration of a setting or flag: `30s`, `500ms`, `1h 30m`, `7d`, or ISO 8601.
///
/// # Errors
/// Why it is none. More than 100 years is refused.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text.starts_with('P') {
        return bounded(iso_nanoseconds(text)?);
    }
    let quoted = shortened(text, 40);
    // humantime would read `5M` as five months.
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(format!("`{quoted}` is ambiguous; write `m` for minutes, or give the length in days"));
    }
    match humantime::parse_duration(text) {
        Ok(length) => bounded(length.as_nanos()),
        Err(humantime::DurationError::NumberOverflow) => bounded(u128::MAX),
        Err(_) => Err(format!("`{quoted}` is not a duration such as `500ms`, `30s`, `1h 30m` or `7d`")),
    }
}

/// Writes a length in ISO 8601, such as `PT1M30S`.
pub fn to_iso(length: Duration) -> String {
    let part = |count: u64, unit: char| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let whole = length.as_secs();
    let mut time = part(whole / 3600 % 24, 'H') + &part(whole / 60 % 60, 'M');
    if !whole.is_multiple_of(60) || length.subsec_nanos() > 0 || length.is_zero() {
        let seconds = format!("{}.{:09}", whole % 60, length.subsec_nanos());
        time = format!("{time}{}S", seconds.trim_end_matches('0').trim_end_matches('.'));
    }
    format!("P{}{}{time}", part(whole / 86_400, 'D'), if time.is_empty() { "" } else { "T" })
}

/// Checks the name of a member of a duration object, and gives that unit in nanoseconds.
pub(crate) fn unit(name: &str) -> Result<u128, String> {
    MEMBERS.iter().find(|(known, _)| *known == name).map(|(_, length)| *length).ok_or_else(|| {
        format!("a duration has no `{}`, only {}", shortened(name, 40), listed(MEMBERS.map(|(known, _)| known)))
    })
}

fn member_nanoseconds(name: &str, count: &Value) -> Result<u128, String> {
    let unit = unit(name)?;
    match (count.as_integer(), count.as_f64()) {
        (Some(whole @ 0..), _) => Ok(whole.unsigned_abs() * unit),
        (_, Some(count)) if count >= 0.0 => Ok((count * unit as f64).round() as u128),
        (_, Some(_)) => Err("a duration cannot be negative".into()),
        _ => Err(format!("`{name}` of a duration must be a number, not {}", count.type_name())),
    }
}

fn iso_nanoseconds(text: &str) -> Result<u128, String> {
    if text.starts_with("-P") {
        return Err("a duration cannot be negative".into());
    }
    let malformed = || not_a_duration(text);
    let body = text.strip_prefix('P').filter(|body| !body.is_empty() && !body.ends_with('T')).ok_or_else(malformed)?;
    let (date, time) = body.split_once('T').unwrap_or((body, ""));
    if date.contains(['Y', 'M']) {
        return Err("years and months have no fixed length; give days, as in `P30D`, or minutes, as in `PT5M`".into());
    }
    let date = sum_of_parts(date, &[('W', 7 * DAY), ('D', DAY)]);
    let time = sum_of_parts(time, &[('H', HOUR), ('M', MINUTE), ('S', SECOND)]);
    date.zip(time).map(|(date, time)| date.saturating_add(time)).ok_or_else(malformed)
}

/// Adds up parts such as `1H30.5M`, which must come in the order of `units`.
fn sum_of_parts(mut text: &str, units: &[(char, u128)]) -> Option<u128> {
    let mut total = 0u128;
    for (letter, unit) in units {
        let Some((number, rest)) = text.split_once(*letter) else { continue };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        if [whole, fraction].iter().any(|digits| digits.is_empty() || !digits.bytes().all(|b| b.is_ascii_digit())) {
            return None;
        }
        let fraction = fraction.bytes().rev().fold(0, |sum, digit| (sum + u128::from(digit - b'0') * unit) / 10);
        let whole = whole.parse().unwrap_or(u128::MAX).saturating_mul(*unit);
        total = total.saturating_add(whole).saturating_add(fraction);
        text = rest;
    }
    text.is_empty().then_some(total)
}

fn bounded(nanoseconds: u128) -> Result<Duration, String> {
    if nanoseconds > LONGEST {
        return Err("a duration can be at most 100 years".into());
    }
    Ok(Duration::from_nanos(nanoseconds as u64))
}

fn not_a_duration(text: &str) -> String {
    format!("`{}` is not a duration such as `PT5S` or `{{seconds: 5}}`", shortened(text, 40))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn milliseconds(json: &str) -> Result<u128, String> {
        from_value(&Value::from_json(json).unwrap()).map(|length| length.as_millis())
    }

    #[test]
    fn reads_objects_and_iso_8601() {
        for (json, expected) in [
            (r#""PT0S""#, 0),
            (r#""PT0.001S""#, 1),
            (r#""PT1.5M""#, 90_000),
            (r#""P1W1DT1H1M1S""#, 694_861_000),
            (r#""P36525D""#, 3_155_760_000_000),
            (r#"{"days": 1, "hours": 1, "minutes": 1, "seconds": 1, "milliseconds": 1}"#, 90_061_001),
            (r#"{"seconds": 0.25}"#, 250),
        ] {
            assert_eq!(milliseconds(json), Ok(expected), "{json}");
        }
    }

    #[test]
    fn says_why_a_value_is_no_duration() {
        for (cause, values) in [
            ("no fixed length", &[r#""P1Y""#, r#""P5M""#][..]),
            ("cannot be negative", &[r#""-PT1S""#, r#"{"minutes": 2, "seconds": -1}"#]),
            ("at most 100 years", &[r#""P36526D""#, r#"{"days": 1e300, "hours": 1e300}"#]),
            (
                "is not a duration",
                &[r#""P""#, r#""PT""#, r#""PT1S1M""#, r#""PT.5S""#, r#""P1H""#, r#""5s""#, "5", "{}"],
            ),
            ("has no `weeks`", &[r#"{"weeks": 1}"#]),
            ("must be a number, not string", &[r#"{"days": "1"}"#]),
        ] {
            for json in values {
                assert!(milliseconds(json).unwrap_err().contains(cause), "{json}");
            }
        }
    }

    #[test]
    fn reads_settings() {
        for (text, expected) in
            [("500ms", 500), ("5m", 300_000), (" 1h 30m ", 5_400_000), ("7d", 604_800_000), ("PT2S", 2000)]
        {
            assert_eq!(parse(text), Ok(Duration::from_millis(expected)));
        }
        assert_eq!(parse("30"), Err("`30` is not a duration such as `500ms`, `30s`, `1h 30m` or `7d`".into()));
        assert_eq!(parse("5M"), Err("`5M` is ambiguous; write `m` for minutes, or give the length in days".into()));
        assert_eq!(parse("101years"), Err("a duration can be at most 100 years".into()));
    }

    proptest! {
        #![proptest_config(crate::load::tests::seeded())]

        #[test]
        fn iso_8601_reads_back_exactly(nanoseconds in 0..=LONGEST as u64, scale in 0..19u32) {
            let length = Duration::from_nanos(nanoseconds - nanoseconds % 10u64.pow(scale));
            prop_assert_eq!(parse(&to_iso(length)), Ok(length));
        }

        #[test]
        fn no_text_panics_or_passes_the_limit(text in "P?T?([0-9]{0,45}(\\.[0-9]{0,45})?[YMWDTHSsmhdé -]){0,4}") {
            prop_assert!(parse(&text).unwrap_or_default().as_nanos() <= LONGEST);
        }
    }
}
