//! Functions on dates, all in UTC.

use chrono::{DateTime, NaiveDateTime};

use super::Builtin;
use crate::expression::calendar::{self, Fields};
use crate::expression::fault::{Outcome, expected, fault, quote, text};
use crate::expression::meter;
use crate::expression::number::float;
use crate::{Time, Value};

pub const FUNCTIONS: &[Builtin] = functions! {
    "now"(_) in surroundings => Ok(seconds(surroundings.now)),
    "gmtime"(input) => {
        let seconds = input.as_f64().ok_or_else(|| expected("seconds since 1970", &input))?;
        Ok(meter::array_of(broken_down(Fields::of(moment(&input)?), seconds - seconds.floor()))?)
    },
    "mktime"(input) => match input {
        Value::Array(_) => Ok(moment(&input)?.and_utc().timestamp().into()),
        _ => Err(expected("a date as `gmtime` gives it", &input)),
    },
    "strftime"(input, layout) => Ok(meter::string(&calendar::write(moment(&input)?, c_text(layout)?)?)?),
    "strptime"(input, layout) => {
        let Some((fields, rest)) = calendar::read(c_text(&input)?, c_text(layout)?) else {
            return Err(fault(format_args!("date {} does not match format {}", quote(&input), quote(layout))));
        };
        let rest = if rest.is_empty() { None } else { Some(meter::string(rest)?) };
        Ok(meter::array_of(broken_down(fields, 0.0).into_iter().chain(rest))?)
    },
    "fromdateiso8601"(input) => {
        let date = c_text(&input)?;
        let standard = DateTime::parse_from_rfc3339(date).ok().map(|time| time.to_utc());
        let time = standard.or_else(|| Some(calendar::read(date, "%Y-%m-%dT%H:%M:%SZ")?.0.time()?.and_utc()));
        time.map(seconds).ok_or_else(|| expected("a date such as \"2030-01-31T09:00:00Z\"", &input))
    },
};

/// The text that C sees, which ends at a zero byte. Two bytes of a layout can stand for a whole date.
fn c_text(value: &Value) -> Outcome<&str> {
    let text = text(value)?;
    meter::spend(4 + text.len() + 8 * text.bytes().filter(|byte| *byte == b'%').count())?;
    Ok(&text[..text.bytes().position(|byte| byte == 0).unwrap_or(text.len())])
}

fn seconds(time: Time) -> Value {
    float(time.timestamp() as f64 + f64::from(time.timestamp_subsec_micros()) / 1e6)
}

/// Reads seconds since 1970, or the array that `gmtime` gives. Fractions are dropped.
fn moment(value: &Value) -> Outcome<NaiveDateTime> {
    meter::spend(4)?;
    let time = match value.as_array() {
        Some(parts) => fields(parts).and_then(|fields| fields.time()),
        None => value.as_f64().filter(|x| !x.is_nan()).and_then(|x| calendar::from_seconds(x as i64)),
    };
    time.ok_or_else(|| expected("seconds since 1970, or a date as `gmtime` gives it", value))
}

/// The parts that are left out count as zero. For the year that is 1900, from which C counts.
fn fields(parts: &[Value]) -> Option<Fields> {
    let part = |at: usize, origin: f64| match parts.get(at) {
        Some(part) => part.as_f64().filter(|x| !x.is_nan()).map(|x| i64::from((x - origin) as i32)),
        None => Some(0),
    };
    Some(Fields {
        year: 1900 + part(0, 1900.0)?,
        month: part(1, 0.0)?,
        day: part(2, 0.0)?,
        hour: part(3, 0.0)?,
        minute: part(4, 0.0)?,
        second: part(5, 0.0)?,
        weekday: part(6, 0.0)?,
        day_of_year: part(7, 0.0)?,
    })
}

fn broken_down(fields: Fields, fraction: f64) -> [Value; 8] {
    let Fields { year, month, day, hour, minute, second, weekday, day_of_year } = fields;
    let second = float(second as f64 + fraction);
    [year.into(), month.into(), day.into(), hour.into(), minute.into(), second, weekday.into(), day_of_year.into()]
}
