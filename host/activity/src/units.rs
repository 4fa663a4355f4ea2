//! Settings with units, as files spell them: `30s`, `128MiB`, `100/s`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

macro_rules! spelled {
    ($($unit:ty),*) => {$(
        impl TryFrom<String> for $unit {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$unit> for String {
            fn from(value: $unit) -> Self {
                value.to_string()
            }
        }
    )*};
}
spelled!(Span, Size, Rate);

/// A length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        windlass_core::duration::parse(text).map(Self)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Size(pub usize);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = parse_size::parse_size(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| format!("`{text}` is no size; write one like `128MiB`"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        let (shift, unit) = units.into_iter().find(|(shift, _)| self.0.trailing_zeros() >= *shift).unwrap_or((0, "B"));
        write!(f, "{}{unit}", self.0 >> shift)
    }
}

/// So many calls in any stretch of this length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    /// At least 1.
    pub calls: u32,
    /// The stretch.
    pub per: Duration,
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(calls, per): (&str, &str)| {
            let per = per.trim();
            let per =
                if per.starts_with(|first: char| first.is_ascii_digit()) { per.into() } else { format!("1{per}") };
            let rate = Self { calls: calls.trim().parse().ok()?, per: per.parse::<Span>().ok()?.0 };
            (rate.calls > 0 && !rate.per.is_zero()).then_some(rate)
        };
        text.split_once('/')
            .and_then(parse)
            .ok_or_else(|| format!("`{text}` is no rate; write one like `100/s` or `20/5m`"))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.calls, Span(self.per))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_read_back_as_they_are_written() {
        assert_eq!("128 MiB".parse(), Ok(Size(128 << 20)));
        assert_eq!(Size(128 << 20).to_string(), "128MiB");
        assert_eq!(Size(1000).to_string().parse(), Ok(Size(1000)));
        let rate = Rate { calls: 100, per: Duration::from_secs(60) };
        assert_eq!(("100/min".parse(), rate.to_string().parse()), (Ok(rate), Ok(rate)));
        assert_eq!("0/s".parse::<Rate>(), Err("`0/s` is no rate; write one like `100/s` or `20/5m`".into()));
    }
}
