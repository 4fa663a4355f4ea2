//! Writes compact JSON text.

use std::fmt;

use crate::reading::plain_start;
use crate::{MOST_BYTES, Value};

pub(crate) fn needs_escapes(text: &str) -> bool {
    plain_start(text).len() < text.len()
}

fn write_escaped(mut text: &str, out: &mut String) {
    loop {
        let plain = plain_start(text);
        out.push_str(plain);
        let Some(special) = text.as_bytes().get(plain.len()) else { return };
        match special {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            0x08 => out.push_str("\\b"),
            0x0c => out.push_str("\\f"),
            control => out.push_str(&format!("\\u{control:04x}")),
        }
        text = &text[plain.len() + 1..];
    }
}

impl Value {
    /// Writes compact JSON text.
    pub fn to_json(&self) -> String {
        let mut text = String::with_capacity(self.bytes().min(MOST_BYTES));
        self.write_json(&mut text);
        text
    }

    /// Adds compact JSON text to `out`. A float that is not finite is `null`.
    pub fn write_json(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Self::Int(n) => out.push_str(itoa::Buffer::new().format(*n)),
            Self::Uint(n) => out.push_str(itoa::Buffer::new().format(*n)),
            Self::Float(x) if x.is_finite() => out.push_str(zmij::Buffer::new().format_finite(*x)),
            Self::Float(_) => out.push_str("null"),
            Self::Decimal(number) => out.push_str(number.as_str()),
            Self::String(text) => {
                out.push('"');
                write_escaped(text, out);
                out.push('"');
            }
            Self::Array(items) if items.is_empty() => out.push_str("[]"),
            Self::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    out.push(if index == 0 { '[' } else { ',' });
                    item.write_json(out);
                }
                out.push(']');
            }
            Self::Object(members) if members.is_empty() => out.push_str("{}"),
            Self::Object(members) => {
                for (index, (key, member)) in members.iter().enumerate() {
                    out.push_str(if index == 0 { "{\"" } else { ",\"" });
                    if members.keys_need_escapes() {
                        write_escaped(key, out)
                    } else {
                        out.push_str(key)
                    }
                    out.push_str("\":");
                    member.write_json(out);
                }
                out.push('}');
            }
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_json())
    }
}
