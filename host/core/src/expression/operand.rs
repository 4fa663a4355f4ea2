//! [`Value`] as jaq sees it.

use std::cmp::Ordering;
use std::{fmt, iter, ops};

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{Exn, ValT, ValX};

use super::builtins::formats;
use super::fault::{self, Fault, Outcome};
use super::meter::{self, Limit, Metered};
use super::{access, arithmetic, order};
use crate::Value;

#[derive(Clone, Debug)]
pub struct Operand(pub Value);

/// For operations that jaq does not let fail. Once the meter has stopped, no value matters.
impl From<Metered<Value>> for Operand {
    fn from(value: Metered<Value>) -> Self {
        Self(value.unwrap_or_default())
    }
}

impl From<Limit> for Exn<'_, Operand> {
    fn from(limit: Limit) -> Self {
        Fault::from(limit).into()
    }
}

/// jaq displays a value only in error messages.
impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&fault::quote(&self.0))
    }
}

impl From<bool> for Operand {
    fn from(flag: bool) -> Self {
        Self(flag.into())
    }
}

impl From<isize> for Operand {
    fn from(n: isize) -> Self {
        Self(Value::Int(n as i64))
    }
}

impl From<String> for Operand {
    fn from(text: String) -> Self {
        meter::string(&text).into()
    }
}

impl From<Range<Self>> for Operand {
    fn from(range: Range<Self>) -> Self {
        access::slice_key(range.start.map(|start| start.0), range.end.map(|end| end.0)).into()
    }
}

impl FromIterator<Self> for Operand {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        meter::array_of(items.into_iter().map(|item| item.0)).into()
    }
}

impl PartialEq for Operand {
    fn eq(&self, other: &Self) -> bool {
        order::equal(&self.0, &other.0).unwrap_or(true)
    }
}

impl PartialOrd for Operand {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        order::compare(&self.0, &other.0).ok()
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $function:ident;)*) => {$(
        impl ops::$name for Operand {
            type Output = Outcome<Self>;

            fn $method(self, right: Self) -> Outcome<Self> {
                arithmetic::$function(self.0, right.0).map(Self)
            }
        }
    )*};
}

operators! {
    Add add add;
    Sub sub subtract;
    Mul mul multiply;
    Div div divide;
    Rem rem remainder;
}

impl ops::Neg for Operand {
    type Output = Outcome<Self>;

    fn neg(self) -> Outcome<Self> {
        arithmetic::negate(&self.0).map(Self)
    }
}

/// The first output, which is all that an update uses.
pub fn first<'a>(mut outputs: impl Iterator<Item = ValX<'a, Operand>>) -> ValX<'a, Option<Value>, Operand> {
    Ok(outputs.next().transpose()?.map(|output| output.0))
}

impl ValT for Operand {
    fn from_num(digits: &str) -> Outcome<Self> {
        meter::spend_bytes(digits.len())?;
        arithmetic::parse(digits).map(Self).ok_or_else(|| fault::fault("invalid number"))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(members: I) -> Outcome<Self> {
        let members = members.into_iter().map(|(key, value)| match key.0 {
            Value::String(key) => Ok((key, value.0)),
            other => Err(fault::expected("a string as the key of an object", &other)),
        });
        meter::object(members).map(Self)
    }

    fn key_values(self) -> BoxIter<'static, Outcome<(Self, Self)>> {
        match access::children(self.0.clone()).and_then(|children| Ok(iter::zip(access::keys(self.0)?, children))) {
            Ok(pairs) => Box::new(pairs.map(|(key, child)| Ok((Self(key), Self(child))))),
            Err(fault) => box_once(Err(fault)),
        }
    }

    fn values(self) -> Box<dyn Iterator<Item = Outcome<Self>>> {
        match access::children(self.0) {
            Ok(children) => Box::new(children.map(|child| Ok(Self(child)))),
            Err(fault) => box_once(Err(fault)),
        }
    }

    fn index(self, key: &Self) -> Outcome<Self> {
        access::index(&self.0, &key.0).map(Self)
    }

    fn range(self, range: Range<&Self>) -> Outcome<Self> {
        access::slice(&self.0, range.start.map(|start| &start.0), range.end.map(|end| &end.0)).map(Self)
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(self, opt: Opt, f: impl Fn(Self) -> I) -> ValX<'a, Self> {
        let edit = |old: &Value| first(f(Self(old.clone()))).transpose();
        meter::spend(access::count(&self.0).unwrap_or(0))?;
        match &self.0 {
            Value::Array(items) => meter::array(items.iter().filter_map(edit)).map(Self),
            Value::Object(members) => {
                let members = members.iter().filter_map(|(key, old)| Some(edit(old)?.map(|new| (key.clone(), new))));
                meter::object(members).map(Self)
            }
            _ => opt.fail(self, |value| access::cannot_iterate(&value.0).into()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        key: &Self,
        opt: Opt,
        f: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        match access::unchangeable(&self.0, &key.0) {
            Some(refusal) => opt.fail(self, |_| refusal.into()),
            None => access::change(self.0, &key.0, |old| first(f(Self(old)))).map(Self),
        }
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: Range<&Self>,
        opt: Opt,
        f: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        self.map_index(&(range.start.cloned()..range.end.cloned()).into(), opt, f)
    }

    fn as_bool(&self) -> bool {
        order::truthy(&self.0)
    }

    fn into_string(self) -> Self {
        formats::to_text(self.0).into()
    }
}
