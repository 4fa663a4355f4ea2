//! JSON text from outside, and numbers that `f64` would change.

use std::borrow::Cow;

const ESCAPE_BYTES: usize = r"\ud83d".len();

/// Replaces each escape of half a surrogate pair with that of U+FFFD. JSON allows them, and a `String` does not.
pub(crate) fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(text);
    let mut at = 0;
    while let Some(distance) = text.get(at..).and_then(|rest| rest.find('\\')) {
        at += distance;
        at += match code_unit(text, at) {
            Some(0xD800..=0xDBFF) if matches!(code_unit(text, at + ESCAPE_BYTES), Some(0xDC00..=0xDFFF)) => {
                2 * ESCAPE_BYTES
            }
            Some(0xD800..=0xDFFF) => {
                mended.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\ufffd");
                ESCAPE_BYTES
            }
            _ => r"\\".len(),
        };
    }
    mended
}

fn code_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok()
}

/// The `f64` for a JSON number, if that is written as the same number again.
pub(crate) fn exact_f64(digits: &str) -> Option<f64> {
    let real = digits.parse::<f64>().ok().filter(|real| real.is_finite())?;
    (significant(&format!("{real:e}")) == significant(digits)).then_some(real)
}

fn significant(digits: &str) -> String {
    let mantissa = digits.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').into()
}
