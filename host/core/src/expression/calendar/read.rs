//! `strptime`. A zone or an offset is read, and then ignored.

use std::ops::RangeInclusive;

use chrono::NaiveDateTime;
use chrono::format::{self, Parsed, StrftimeItems};

use super::{Directive, Fields, MONTHS, SHORT_NAME, WEEKDAYS, expansion, from_seconds};

const BLANKS: [char; 6] = [' ', '\t', '\n', '\x0b', '\x0c', '\r'];
const SPECIFIERS: &str = "aAbBcCdDeFgGhHIjklmMnprRsStTuUVwWxXyYzZ%";

struct Reader<'t> {
    rest: &'t str,
    fields: Fields,
    /// Whether a part of the date was read, from which the weekday and the day of the year follow.
    has_date: bool,
    has_month: bool,
    has_day: bool,
    has_weekday: bool,
    has_day_of_year: bool,
    has_short_year: bool,
    has_twelve_hours: bool,
    is_afternoon: bool,
    century: Option<i64>,
    /// The number of the week, and the weekday that it starts with.
    week: Option<(i64, i64)>,
}

/// The date at the start of `text`, and the rest, which is empty or starts with a blank.
pub fn read<'t>(text: &'t str, layout: &str) -> Option<(Fields, &'t str)> {
    if !has_only_known_specifiers(layout) {
        return read_with_chrono(text, layout).map(|time| (Fields::of(time), ""));
    }
    let mut reader = Reader::new(text);
    reader.follow(layout)?;
    reader.complete()?;
    (reader.rest.is_empty() || reader.rest.starts_with(BLANKS)).then_some((reader.fields, reader.rest))
}

fn has_only_known_specifiers(mut layout: &str) -> bool {
    while let Some((_, rest)) = layout.split_once('%') {
        let (directive, after) = Directive::read(rest);
        if !directive.specifier.is_some_and(|specifier| SPECIFIERS.contains(specifier)) {
            return false;
        }
        layout = after;
    }
    true
}

/// For layouts that jq refuses, such as those with `%.f` or `%:z`, which stored workflows may hold.
fn read_with_chrono(text: &str, layout: &str) -> Option<NaiveDateTime> {
    let mut parsed = Parsed::new();
    format::parse(&mut parsed, text, StrftimeItems::new(layout)).ok()?;
    if let Some(timestamp) = parsed.timestamp() {
        return from_seconds(timestamp);
    }
    // A setter refuses to change a field that was read, which is what is wanted here.
    if parsed.to_naive_date().is_err() {
        if parsed.year_mod_100().is_none() {
            let _ = parsed.set_year(1900);
        }
        let _ = (parsed.set_month(1), parsed.set_day(1));
    }
    let _ = (parsed.set_ampm(false), parsed.set_hour12(12), parsed.set_minute(0), parsed.set_offset(0));
    Some(parsed.to_datetime().ok()?.naive_utc())
}

impl<'t> Reader<'t> {
    fn new(text: &'t str) -> Self {
        Self {
            rest: text,
            fields: Fields::UNKNOWN,
            has_date: false,
            has_month: false,
            has_day: false,
            has_weekday: false,
            has_day_of_year: false,
            has_short_year: false,
            has_twelve_hours: false,
            is_afternoon: false,
            century: None,
            week: None,
        }
    }

    fn follow(&mut self, layout: &str) -> Option<()> {
        let mut characters = layout.chars();
        while let Some(character) = characters.next() {
            if character == '%' {
                let (directive, after) = Directive::read(characters.as_str());
                self.specifier(directive.specifier?)?;
                characters = after.chars();
            } else if BLANKS.contains(&character) {
                self.skip_blanks();
            } else {
                self.rest = self.rest.strip_prefix(character)?;
            }
        }
        Some(())
    }

    fn specifier(&mut self, specifier: char) -> Option<()> {
        if let Some(layout) = expansion(specifier) {
            return self.follow(layout);
        }
        match specifier {
            'Y' => self.fields.year = self.number(0..=9999)?,
            'y' => self.fields.year = 1969 + (self.number(0..=99)? - 69).rem_euclid(100),
            'C' => self.century = Some(self.number(0..=99)?),
            'm' => self.fields.month = self.number(1..=12)? - 1,
            'b' | 'B' | 'h' => self.fields.month = self.name(&MONTHS)?,
            'd' | 'e' => self.fields.day = self.number(1..=31)?,
            'j' => self.fields.day_of_year = self.number(1..=366)? - 1,
            'a' | 'A' => self.fields.weekday = self.name(&WEEKDAYS)?,
            'u' => self.fields.weekday = self.number(1..=7)? % 7,
            'w' => self.fields.weekday = self.number(0..=6)?,
            'U' => self.week = Some((self.number(0..=53)?, 0)),
            'W' => self.week = Some((self.number(0..=53)?, 1)),
            'H' | 'k' => self.fields.hour = self.number(0..=23)?,
            'I' | 'l' => self.fields.hour = self.number(1..=12)? % 12,
            'p' => self.is_afternoon = self.name(&["AM", "PM"])? == 1,
            'M' => self.fields.minute = self.number(0..=59)?,
            'S' => self.fields.second = self.number(0..=61)?,
            's' => self.fields = Fields::of(from_seconds(self.digits(usize::MAX)?.parse().ok()?)?),
            'V' => self.number(0..=53).map(drop)?,
            'g' => self.number(0..=99).map(drop)?,
            'G' => self.digits(usize::MAX).map(drop)?,
            'z' => self.skip_offset()?,
            'Z' => {
                self.rest = self.rest.trim_start_matches(BLANKS).trim_start_matches(|letter| !BLANKS.contains(&letter))
            }
            'n' | 't' => self.skip_blanks(),
            _ => self.rest = self.rest.strip_prefix(specifier)?,
        }
        self.note(specifier);
        Some(())
    }

    fn note(&mut self, specifier: char) {
        self.has_date |= "YyCmbBhde".contains(specifier);
        match specifier {
            'Y' | 'y' => self.has_short_year = specifier == 'y',
            'm' | 'b' | 'B' | 'h' => self.has_month = true,
            'd' | 'e' => self.has_day = true,
            'j' => self.has_day_of_year = true,
            'a' | 'A' | 'u' | 'w' => self.has_weekday = true,
            'H' | 'k' => self.has_twelve_hours = false,
            'I' | 'l' => self.has_twelve_hours = true,
            _ => {}
        }
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches(BLANKS);
    }

    /// At least one.
    fn digits(&mut self, most: usize) -> Option<&'t str> {
        let length = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some(digits).filter(|digits| !digits.is_empty())
    }

    /// Stops before a digit that is sure to make the number too large.
    fn number(&mut self, range: RangeInclusive<i64>) -> Option<i64> {
        self.skip_blanks();
        let mut number: i64 = self.digits(1)?.parse().ok()?;
        for _ in 0..range.end().ilog10() {
            let digit = if number * 10 <= *range.end() { self.digits(1) } else { None };
            let Some(digit) = digit else { break };
            number = number * 10 + digit.parse::<i64>().ok()?;
        }
        range.contains(&number).then_some(number)
    }

    /// The place of the name that follows, whole or short and in any case.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let forms = names
            .iter()
            .zip(0..)
            .flat_map(|(name, place)| [(*name, place), (name.get(..SHORT_NAME).unwrap_or(name), place)]);
        for (form, place) in forms {
            if let Some((start, rest)) = self.rest.split_at_checked(form.len())
                && start.eq_ignore_ascii_case(form)
            {
                self.rest = rest;
                return Some(place);
            }
        }
        None
    }

    /// `Z`, `+01`, `+0130` or `+01:30`.
    fn skip_offset(&mut self) -> Option<()> {
        self.skip_blanks();
        if let Some(rest) = self.rest.strip_prefix('Z') {
            self.rest = rest;
            return Some(());
        }
        self.rest = self.rest.strip_prefix(['+', '-'])?;
        self.digits(2).filter(|hours| hours.len() == 2)?;
        if let [b':', b'0'..=b'9', ..] = self.rest.as_bytes() {
            self.rest = &self.rest[1..];
        }
        self.digits(2).is_none_or(|minutes| minutes.len() == 2 && minutes < "60").then_some(())
    }

    /// Works out the fields that follow from those that were read.
    fn complete(&mut self) -> Option<()> {
        if self.has_twelve_hours && self.is_afternoon {
            self.fields.hour += 12;
        }
        if let Some(century) = self.century {
            self.fields.year = 100 * century + if self.has_short_year { self.fields.year % 100 } else { 0 };
        }
        if self.has_date && !self.has_weekday {
            if self.has_day_of_year {
                self.complete_from_day_of_year()?;
            }
            self.fields.weekday = self.on(self.fields.month, self.fields.day)?.weekday;
        }
        if self.has_date && !self.has_day_of_year {
            self.fields.day_of_year = self.on(self.fields.month, 1)?.day_of_year + self.fields.day - 1;
        }
        if let Some((week, first_weekday)) = self.week.filter(|_| self.has_weekday) {
            if !self.has_day_of_year {
                let first_week_start = (7 + first_weekday - self.on(0, 1)?.weekday) % 7;
                let days_into_week = (7 + self.fields.weekday - first_weekday) % 7;
                self.fields.day_of_year = first_week_start + 7 * (week - 1) + days_into_week;
            }
            self.complete_from_day_of_year()?;
        }
        Some(())
    }

    /// Refuses a day outside the year, of which the C library makes nonsense.
    fn complete_from_day_of_year(&mut self) -> Option<()> {
        if self.has_month && self.has_day {
            return Some(());
        }
        let date = self.on(0, 1 + self.fields.day_of_year).filter(|date| date.year == self.fields.year)?;
        if !self.has_month {
            self.fields.month = date.month;
        }
        if !self.has_day {
            self.fields.day = date.day;
        }
        self.has_month = true;
        self.has_day = true;
        Some(())
    }

    /// That day of the year that was read.
    fn on(&self, month: i64, day: i64) -> Option<Fields> {
        let mut date = Fields::of(Fields { year: self.fields.year, month, day, ..Fields::UNKNOWN }.time()?);
        // The C library is a day ahead until the first leap day.
        if self.fields.year == 0 && month < 2 {
            date.weekday = (date.weekday + 1) % 7;
        }
        Some(date)
    }
}
