//! Functions on dates, all in UTC.

use std::fmt::Write;

use chrono::format::{self, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveTime, TimeDelta, Timelike};
use jaq_core::Native;
use jaq_core::native::bome;

use super::Builtin;
use crate::expression::arithmetic::float;
use crate::expression::fault::{Outcome, expected, fault, quote, text};
use crate::expression::meter;
use crate::expression::operand::Operand;
use crate::expression::program::Jq;
use crate::{Time, Value};

pub const FUNCTIONS: &[Builtin] = functions! {
    "gmtime"(input) => broken_down(moment(&input)?),
    "mktime"(input) => Ok(moment(&input)?.timestamp().into()),
    "strftime"(input, layout) => {
        let (time, mut written) = (moment(&input)?, String::new());
        write!(written, "{}", time.format(paid_text(&layout)?)).map_err(|_| expected("a date format", &layout))?;
        Ok(meter::string(&written)?)
    },
    "strptime"(input, layout) => match read(paid_text(&input)?, paid_text(&layout)?) {
        Some(time) => broken_down(time),
        None => Err(fault(format_args!("date {} does not match format {}", quote(&input), quote(&layout)))),
    },
    "fromdateiso8601"(input) => match DateTime::parse_from_rfc3339(paid_text(&input)?) {
        Ok(time) => Ok(seconds(time.to_utc())),
        Err(_) => Err(expected("a date such as \"2030-01-31T09:00:00Z\"", &input)),
    },
};

pub const CLOCK: &[Builtin] = &[Builtin {
    name: "now",
    parameters: &[],
    native: || Native::<Jq>::new(|(context, _)| bome(Ok(Operand(seconds(context.data().now))))),
}];

/// Two bytes of a format can stand for a whole date.
fn paid_text(value: &Value) -> Outcome<&str> {
    let text = text(value)?;
    meter::spend(4 + text.len() + 8 * text.matches('%').count())?;
    Ok(text)
}

fn fraction(time: Time) -> f64 {
    f64::from(time.timestamp_subsec_micros()) / 1e6
}

fn seconds(time: Time) -> Value {
    float(time.timestamp() as f64 + fraction(time))
}

/// Reads seconds since 1970, or the array that `gmtime` gives.
fn moment(value: &Value) -> Outcome<Time> {
    meter::spend(4)?;
    let time = match value {
        Value::Array(fields) => assemble(fields),
        _ => {
            value.as_f64().filter(|x| x.is_finite()).and_then(|x| Time::from_timestamp_micros((x * 1e6).round() as i64))
        }
    };
    time.ok_or_else(|| expected("seconds since 1970, or a date as `gmtime` gives it", value))
}

/// A field beyond its range carries over, so `.[1] += 1 | mktime` is a month later.
fn assemble(fields: &[Value]) -> Option<Time> {
    let field =
        |at: usize| fields.get(at)?.as_f64().filter(|x| x.abs() < f64::from(i32::MAX)).map(|x| x.floor() as i64);
    let year = i32::try_from(field(0)? + field(1)?.div_euclid(12)).ok()?;
    let month = NaiveDate::from_yo_opt(year, 1)?.checked_add_months(Months::new(field(1)?.rem_euclid(12) as u32))?;
    let offset = (((field(2)? - 1) * 24 + field(3)?) * 60 + field(4)?) * 60 + field(5)?;
    month.and_time(NaiveTime::MIN).and_utc().checked_add_signed(TimeDelta::try_seconds(offset)?)
}

fn broken_down(time: Time) -> Outcome {
    Ok(meter::array_of([
        time.year().into(),
        time.month0().into(),
        time.day().into(),
        time.hour().into(),
        time.minute().into(),
        float(f64::from(time.second()) + fraction(time)),
        time.weekday().num_days_from_sunday().into(),
        time.ordinal0().into(),
    ])?)
}

/// Fields that the layout leaves out are those of 1900-01-01T00:00:00Z.
fn read(text: &str, layout: &str) -> Option<Time> {
    let mut parsed = Parsed::new();
    format::parse(&mut parsed, text, StrftimeItems::new(layout)).ok()?;
    if let Some(timestamp) = parsed.timestamp() {
        return Time::from_timestamp(timestamp, 0);
    }
    // A setter refuses to change a field that was read, which is what is wanted here.
    if parsed.to_naive_date().is_err() {
        if parsed.year_mod_100().is_none() {
            let _ = parsed.set_year(1900);
        }
        let _ = (parsed.set_month(1), parsed.set_day(1));
    }
    let _ = (parsed.set_ampm(false), parsed.set_hour12(12), parsed.set_minute(0), parsed.set_offset(0));
    Some(parsed.to_datetime().ok()?.to_utc())
}
