//! Rust values as JSON values.

use std::sync::Arc;

use crate::{Array, Object, Text, Value};

macro_rules! convert {
    ($($source:ty => |$value:ident| $converted:expr;)*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from($value: $source) -> Self {
                $converted
            }
        }
    )*};
}

convert! {
    bool => |flag| Self::Bool(flag);
    i64 => |n| Self::Int(n);
    i32 => |n| Self::Int(n.into());
    u32 => |n| Self::Int(n.into());
    u64 => |n| i64::try_from(n).map_or(Self::Uint(n), Self::Int);
    usize => |n| Self::from(n as u64);
    f64 => |x| Self::Float(x);
    &str => |text| Self::String(text.into());
    String => |text| Self::String(text.into());
    Arc<str> => |text| Self::String(text.into());
    Text => |text| Self::String(text);
    Array => |items| Self::Array(items);
    Vec<Value> => |items| Self::Array(items.into());
    Object => |members| Self::Object(members);
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::Array(items.into_iter().collect())
    }
}
