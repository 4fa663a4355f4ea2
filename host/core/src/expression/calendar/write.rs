//! `strftime`. What is no specifier stays as it was written.

use std::fmt::Write;
use std::iter;

use chrono::{Datelike, NaiveDateTime, Timelike};

use super::{Directive, Fields, MONTHS, SHORT_NAME, WEEKDAYS, expansion};
use crate::expression::meter::{self, Metered};

/// What a specifier stands for.
enum Piece {
    /// With the usual number of digits, and what fills them.
    Number(i64, usize, char),
    Text(String),
}

pub fn write(time: NaiveDateTime, layout: &str) -> Metered<String> {
    let fields = Fields::of(time);
    let mut written = String::with_capacity(2 * layout.len());
    let mut rest = layout;
    while let Some(at) = rest.bytes().position(|byte| byte == b'%') {
        meter::append(&mut written, &rest[..at])?;
        let (directive, after) = Directive::read(&rest[at + 1..]);
        let spelling = &rest[at..rest.len() - after.len()];
        meter::check_bytes(written.len().saturating_add(directive.width))?;
        meter::allocate(64 + 2 * directive.width)?;
        let piece = directive.piece(time, &fields)?.unwrap_or_else(|| Piece::Text(spelling.into()));
        directive.render(piece, &mut written);
        rest = after;
    }
    meter::append(&mut written, rest)?;
    Ok(written)
}

impl Directive<'_> {
    fn piece(&self, time: NaiveDateTime, fields: &Fields) -> Metered<Option<Piece>> {
        let Some(specifier) = self.specifier.filter(|specifier| self.allows(*specifier)) else { return Ok(None) };
        if let Some(layout) = expansion(specifier) {
            return Ok(Some(Piece::Text(write(time, layout)?)));
        }
        Ok(number(specifier, time, fields).or_else(|| text(specifier, time).map(|text| Piece::Text(text.into()))))
    }

    fn allows(&self, specifier: char) -> bool {
        match self.modifier {
            Some('E') => "cCnpPrRstTuxXyYzZ%".contains(specifier),
            Some(_) => "bBCdegGhHIjklmMnpPrRsStTuUVwWyzZ%".contains(specifier),
            None => true,
        }
    }

    fn render(&self, piece: Piece, written: &mut String) {
        let padding = self.flags.chars().rfind(|flag| matches!(flag, '_' | '-' | '0'));
        let filler = if padding == Some('0') { '0' } else { ' ' };
        // The sign of the offset is brought to the width by itself.
        if self.specifier == Some('z') {
            fill(written, filler, self.width, 1);
            written.push('+');
        }
        let (number, digits, filler) = match (piece, padding) {
            (Piece::Text(text), _) => {
                fill(written, filler, self.width, text.len());
                return written.push_str(&self.in_case(text));
            }
            (Piece::Number(number, ..), Some('-')) => (number, 0, filler),
            (Piece::Number(number, digits, _), Some(_)) => (number, digits, filler),
            (Piece::Number(number, digits, usual_filler), None) => (number, digits, usual_filler),
        };
        let sign = if number < 0 { "-" } else { "" };
        let (before, after) = if filler == '0' { (sign, "") } else { ("", sign) };
        let length = sign.len() + 1 + number.abs().checked_ilog10().unwrap_or(0) as usize;
        written.push_str(before);
        fill(written, filler, digits.max(self.width), length);
        written.push_str(after);
        write!(written, "{}", number.abs()).expect("a string takes any text");
    }

    /// `^` asks for capitals, and `#` for the other case than is usual.
    fn in_case(&self, text: String) -> String {
        let swaps = self.flags.contains('#');
        match self.specifier {
            Some('P') => text,
            Some('p' | 'Z') if swaps => text.to_ascii_lowercase(),
            Some('a' | 'A' | 'b' | 'B' | 'h') if swaps => text.to_ascii_uppercase(),
            _ if self.flags.contains('^') => text.to_ascii_uppercase(),
            _ => text,
        }
    }
}

/// Adds what brings something of this `length` to `width`.
fn fill(written: &mut String, filler: char, width: usize, length: usize) {
    written.extend(iter::repeat_n(filler, width.saturating_sub(length)));
}

fn number(specifier: char, time: NaiveDateTime, fields: &Fields) -> Option<Piece> {
    let Fields { year, month, day, hour, minute, second, weekday, day_of_year } = *fields;
    let days_since_monday = (weekday + 6) % 7;
    let (number, digits) = match specifier {
        'Y' => (year, 1),
        'C' => (year.div_euclid(100), 1),
        'y' => (year.rem_euclid(100), 2),
        'G' => (time.iso_week().year().into(), 1),
        'g' => (time.iso_week().year().rem_euclid(100).into(), 2),
        'm' => (month + 1, 2),
        'V' => (time.iso_week().week().into(), 2),
        'U' => ((day_of_year + 7 - weekday) / 7, 2),
        'W' => ((day_of_year + 7 - days_since_monday) / 7, 2),
        'j' => (day_of_year + 1, 3),
        'd' | 'e' => (day, 2),
        'u' => (days_since_monday + 1, 1),
        'w' => (weekday, 1),
        'H' | 'k' => (hour, 2),
        'I' | 'l' => (time.hour12().1.into(), 2),
        'M' => (minute, 2),
        'S' => (second, 2),
        's' => return Some(Piece::Text(time.and_utc().timestamp().to_string())),
        'z' => (0, 4),
        _ => return None,
    };
    Some(Piece::Number(number, digits, if matches!(specifier, 'e' | 'k' | 'l') { ' ' } else { '0' }))
}

fn text(specifier: char, time: NaiveDateTime) -> Option<&'static str> {
    let weekday = WEEKDAYS[time.weekday().num_days_from_sunday() as usize];
    let month = MONTHS[time.month0() as usize];
    let (is_afternoon, _) = time.hour12();
    Some(match specifier {
        'A' => weekday,
        'a' => &weekday[..SHORT_NAME],
        'B' => month,
        'b' | 'h' => &month[..SHORT_NAME],
        'p' => ["AM", "PM"][usize::from(is_afternoon)],
        'P' => ["am", "pm"][usize::from(is_afternoon)],
        'Z' => "GMT",
        'n' => "\n",
        't' => "\t",
        '%' => "%",
        _ => return None,
    })
}
