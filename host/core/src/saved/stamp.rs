//! For `#[serde(with)]`: a time as RFC 3339 in JSON, and as microseconds when stored.

use chrono::serde::ts_microseconds;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Time;

/// Writes a time.
///
/// # Errors
/// The serializer's.
pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        time.serialize(serializer)
    } else {
        ts_microseconds::serialize(time, serializer)
    }
}

/// Reads a time.
///
/// # Errors
/// The deserializer's.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    if deserializer.is_human_readable() {
        Time::deserialize(deserializer)
    } else {
        ts_microseconds::deserialize(deserializer)
    }
}
