//! Dates as C's `struct tm` holds them, read and written as the GNU C library does for jq: in UTC and in English.

mod read;
mod write;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

pub use self::read::read;
pub use self::write::write;

const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// The length of a name's short form.
const SHORT_NAME: usize = 3;

/// The parts of a date, in the order of jq's array. They need not be within their ranges.
#[derive(Clone, Copy)]
pub struct Fields {
    pub year: i64,
    /// From 0.
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    /// From 0, which is Sunday.
    pub weekday: i64,
    /// From 0.
    pub day_of_year: i64,
}

impl Fields {
    /// What jq has for the parts that it was not told. The last two are out of range, to say so.
    pub const UNKNOWN: Self =
        Self { year: 1900, month: 0, day: 0, hour: 0, minute: 0, second: 0, weekday: 8, day_of_year: 367 };

    pub fn of(time: NaiveDateTime) -> Self {
        Self {
            year: time.year().into(),
            month: time.month0().into(),
            day: time.day().into(),
            hour: time.hour().into(),
            minute: time.minute().into(),
            second: time.second().into(),
            weekday: time.weekday().num_days_from_sunday().into(),
            day_of_year: time.ordinal0().into(),
        }
    }

    /// A field beyond its range carries over, so `.[1] += 1 | mktime` is a month later. Each must fit in 32 bits.
    pub fn time(&self) -> Option<NaiveDateTime> {
        let year = i32::try_from(self.year + self.month.div_euclid(12)).ok()?;
        let months = Months::new(self.month.rem_euclid(12) as u32);
        let month_start = NaiveDate::from_yo_opt(year, 1)?.checked_add_months(months)?.and_time(NaiveTime::MIN);
        let seconds = (((self.day - 1) * 24 + self.hour) * 60 + self.minute) * 60 + self.second;
        month_start.checked_add_signed(TimeDelta::try_seconds(seconds)?)
    }
}

pub fn from_seconds(since_1970: i64) -> Option<NaiveDateTime> {
    Some(DateTime::from_timestamp(since_1970, 0)?.naive_utc())
}

/// What a specifier that stands for several is short for.
fn expansion(specifier: char) -> Option<&'static str> {
    Some(match specifier {
        'c' => "%a %b %e %H:%M:%S %Y",
        'D' | 'x' => "%m/%d/%y",
        'F' => "%Y-%m-%d",
        'r' => "%I:%M:%S %p",
        'R' => "%H:%M",
        'T' | 'X' => "%H:%M:%S",
        _ => return None,
    })
}

/// What follows a `%`, as in `%-d` or `%10Ey`.
struct Directive<'a> {
    flags: &'a str,
    width: usize,
    /// `E` or `O`, which ask for a locale's other forms. English has none.
    modifier: Option<char>,
    specifier: Option<char>,
}

impl<'a> Directive<'a> {
    /// Also gives the rest of the layout.
    fn read(layout: &'a str) -> (Self, &'a str) {
        if let [letter @ (b'a'..=b'z' | b'A'..=b'Z'), ..] = layout.as_bytes()
            && !matches!(letter, b'E' | b'O')
        {
            return (Self { flags: "", width: 0, modifier: None, specifier: Some(char::from(*letter)) }, &layout[1..]);
        }
        let after_flags = layout.trim_start_matches(['_', '-', '0', '^', '#']);
        let flags = &layout[..layout.len() - after_flags.len()];
        let after_width = after_flags.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let digits = &after_flags[..after_flags.len() - after_width.len()];
        let width = if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) };
        let mut rest = after_width.chars();
        let modifier = if after_width.starts_with(['E', 'O']) { rest.next() } else { None };
        let specifier = rest.next();
        (Self { flags, width, modifier, specifier }, rest.as_str())
    }
}
