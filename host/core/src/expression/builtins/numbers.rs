//! Functions on numbers. They come from `libm`, so every host computes the same digits.

use super::Builtin;
use crate::Value;
use crate::expression::arithmetic::{self, float};
use crate::expression::fault::{Outcome, number};
use crate::expression::meter;

pub const FUNCTIONS: &[Builtin] = functions! {
    "infinite"(_) => Ok(f64::INFINITY.into()),
    "nan"(_) => Ok(f64::NAN.into()),
    "isnan"(input) => Ok(number(&input)?.is_nan().into()),
    "isinfinite"(input) => Ok(number(&input)?.is_infinite().into()),
    "isfinite"(input) => Ok(input.as_f64().is_some_and(|x| !x.is_infinite()).into()),
    "isnormal"(input) => Ok(input.as_f64().is_some_and(f64::is_normal).into()),
    "abs"(input) => absolute(&input),
    "fabs"(input) => absolute(&input),
    "floor"(input) => whole(input, f64::floor),
    "ceil"(input) => whole(input, f64::ceil),
    "round"(input) => whole(input, f64::round),
    "trunc"(input) => whole(input, f64::trunc),
    "rint"(input) => whole(input, f64::round_ties_even),
    "sqrt"(input) => unary(&input, libm::sqrt),
    "cbrt"(input) => unary(&input, libm::cbrt),
    "exp"(input) => unary(&input, libm::exp),
    "exp2"(input) => unary(&input, libm::exp2),
    "exp10"(input) => unary(&input, libm::exp10),
    "expm1"(input) => unary(&input, libm::expm1),
    "log"(input) => unary(&input, libm::log),
    "log2"(input) => unary(&input, libm::log2),
    "log10"(input) => unary(&input, libm::log10),
    "log1p"(input) => unary(&input, libm::log1p),
    "sin"(input) => unary(&input, libm::sin),
    "cos"(input) => unary(&input, libm::cos),
    "tan"(input) => unary(&input, libm::tan),
    "asin"(input) => unary(&input, libm::asin),
    "acos"(input) => unary(&input, libm::acos),
    "atan"(input) => unary(&input, libm::atan),
    "sinh"(input) => unary(&input, libm::sinh),
    "cosh"(input) => unary(&input, libm::cosh),
    "tanh"(input) => unary(&input, libm::tanh),
    "asinh"(input) => unary(&input, libm::asinh),
    "acosh"(input) => unary(&input, libm::acosh),
    "atanh"(input) => unary(&input, libm::atanh),
    "pow"(_, base, exponent) => {
        let exact = || base.as_integer()?.checked_pow(exponent.as_integer()?.try_into().ok()?);
        exact().map_or_else(|| binary(&base, &exponent, libm::pow), |power| Ok(arithmetic::integer(power)))
    },
    "atan2"(_, y, x) => binary(&y, &x, libm::atan2),
    "hypot"(_, x, y) => binary(&x, &y, libm::hypot),
    "fmin"(_, x, y) => binary(&x, &y, libm::fmin),
    "fmax"(_, x, y) => binary(&x, &y, libm::fmax),
    "fmod"(_, x, y) => binary(&x, &y, libm::fmod),
};

pub fn absolute(input: &Value) -> Outcome {
    if number(input)? < 0.0 { arithmetic::negate(input) } else { Ok(input.clone()) }
}

/// An integer stays as it is, with all its digits.
fn whole(input: Value, round: fn(f64) -> f64) -> Outcome {
    if let Value::Int(_) | Value::Uint(_) = input { Ok(input) } else { unary(&input, round) }
}

fn unary(x: &Value, function: fn(f64) -> f64) -> Outcome {
    meter::spend(1)?;
    Ok(float(function(number(x)?)))
}

fn binary(x: &Value, y: &Value, function: fn(f64, f64) -> f64) -> Outcome {
    meter::spend(2)?;
    Ok(float(function(number(x)?, number(y)?)))
}
