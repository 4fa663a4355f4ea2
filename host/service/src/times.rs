//! Times as people write them in a query.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta};
use windlass_activity::units::Span;
use windlass_core::Time;

use crate::problem::{ApiError, ApiResult};

/// An RFC 3339 time, a date, or a length of time before now.
pub(crate) fn past_time(text: &str, now: Time) -> ApiResult<Time> {
    read(text, |length| now.checked_sub_signed(length))
}

/// An RFC 3339 time, a date, or a length of time from now.
pub(crate) fn future_time(text: &str, now: Time) -> ApiResult<Time> {
    read(text, |length| now.checked_add_signed(length))
}

fn read(text: &str, from_now: impl Fn(TimeDelta) -> Option<Time>) -> ApiResult<Time> {
    let date = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    let relative = || from_now(TimeDelta::from_std(text.parse::<Span>().ok()?.0).ok()?);
    let time = text.parse::<Time>().ok().or_else(date).or_else(relative);
    let unreadable = || {
        ApiError::invalid(format!("`{text}` is no time; write one like `2h`, `2027-01-31` or `2027-01-31T08:00:00Z`"))
    };
    time.filter(|time| (1..=9999).contains(&time.year())).ok_or_else(unreadable)
}
