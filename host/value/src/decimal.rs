//! Numbers that neither a 64-bit integer nor a float can hold.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::Value;

/// Every number of this many digits survives the way through a float.
const SAFE_DIGITS: usize = f64::DIGITS as usize;

/// A number as it was written in JSON. Arithmetic uses the nearest float.
#[derive(Clone)]
pub struct Decimal(Arc<(Box<str>, f64)>);

impl Decimal {
    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0.0
    }

    /// The nearest finite float.
    pub fn nearest(&self) -> f64 {
        self.0.1
    }

    /// The same number with the other sign.
    #[must_use]
    pub fn negated(&self) -> Self {
        let text = self.as_str().strip_prefix('-').map_or_else(|| format!("-{}", self.as_str()), String::from);
        Self(Arc::new((text.into(), -self.nearest())))
    }

    /// The same text for all spellings of this number.
    pub fn canonical(&self) -> String {
        let Digits { is_negative, magnitude, digits } = Digits::of(self.as_str());
        format!("{}0.{digits}e{magnitude}", if is_negative { "-" } else { "" })
    }

    pub(crate) fn as_integer(&self) -> Option<i128> {
        let Digits { is_negative, magnitude, digits } = Digits::of(self.as_str());
        let zeros = u32::try_from(magnitude.checked_sub(digits.len() as i64)?).ok()?;
        let size = i128::from(digits.parse::<u64>().ok()?.checked_mul(10_u64.checked_pow(zeros)?)?);
        Some(if is_negative { -size } else { size }).filter(|whole| *whole >= i64::MIN.into())
    }
}

/// The number is `0.DIGITS × 10^magnitude`, and its digits neither begin nor end with 0.
#[derive(PartialEq, Eq)]
struct Digits {
    is_negative: bool,
    magnitude: i64,
    digits: String,
}

impl Digits {
    fn of(number: &str) -> Self {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let farthest = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Self { is_negative: false, magnitude: i64::MIN, digits: String::new() };
        }
        let point = significant.len() as i64 - fraction.len() as i64;
        Self {
            is_negative: mantissa.starts_with('-'),
            magnitude: exponent.parse().unwrap_or(farthest).saturating_add(point),
            digits: significant.trim_end_matches('0').into(),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let by_size = (self.magnitude, &self.digits).cmp(&(other.magnitude, &other.digits));
        other.is_negative.cmp(&self.is_negative).then(if self.is_negative { by_size.reverse() } else { by_size })
    }
}

impl Value {
    /// The number that `text` spells in JSON's syntax, which the caller has checked.
    pub(crate) fn from_number(text: &str, is_whole: bool) -> Self {
        let integer = || text.parse().map(Self::Int).or_else(|_| text.parse().map(Self::Uint)).ok();
        if let Some(integer) = is_whole.then(integer).flatten() {
            return if text == "-0" { Self::Float(-0.0) } else { integer };
        }
        let nearest: f64 = text.parse().unwrap_or_default();
        let is_short = text.len() <= SAFE_DIGITS && nearest.is_normal();
        // A float would print a long integer with an exponent, which not every reader takes for one.
        if !is_whole && (is_short || nearest.is_finite() && Digits::of(text) == Digits::of(&format!("{nearest:e}"))) {
            return Self::Float(nearest);
        }
        Self::Decimal(Decimal(Arc::new((text.into(), nearest.clamp(f64::MIN, f64::MAX)))))
    }

    /// The order of two finite numbers by all their digits. A float has the fewest that stand for it.
    pub fn compare_digits(&self, other: &Self) -> Option<Ordering> {
        let digits = |number: &Self| match number {
            Self::Float(x) if !x.is_finite() => None,
            _ => number.as_f64().map(|_| Digits::of(&number.to_json())),
        };
        Some(digits(self)?.compare(&digits(other)?))
    }
}
