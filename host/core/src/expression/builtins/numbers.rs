//! Functions on numbers.
//!
//! jq leaves the last digit of `exp`, `log` and their like to the C library, and so do the methods of `f64`. `libm`
//! has what those lack.

use super::{Builtin, negate};
use crate::Value;
use crate::expression::fault::{Outcome, expected, number};
use crate::expression::number::{absolute, exact, float, integer};
use crate::expression::{meter, order};

pub const FUNCTIONS: &[Builtin] = functions! {
    "have_literal_numbers"(_) => Ok(true.into()),
    "infinite"(_) => Ok(f64::INFINITY.into()),
    "nan"(_) => Ok(f64::NAN.into()),
    "isnan"(input) => Ok(input.as_f64().is_some_and(f64::is_nan).into()),
    "isinfinite"(input) => Ok(input.as_f64().is_some_and(f64::is_infinite).into()),
    "isfinite"(input) => Ok(input.as_f64().is_some_and(|x| !x.is_infinite()).into()),
    "isnormal"(input) => Ok(input.as_f64().is_some_and(f64::is_normal).into()),
    "abs"(input) => if order::compare(&input, &0.into())?.is_lt() { negate(&input) } else { Ok(input) },
    "fabs"(input) => absolute(&input).ok_or_else(|| expected("a number", &input)),

    "floor"(input) => whole(input, f64::floor),
    "ceil"(input) => whole(input, f64::ceil),
    "round"(input) => whole(input, f64::round),
    "trunc"(input) => whole(input, f64::trunc),
    "rint"(input) => whole(input, f64::round_ties_even),
    "nearbyint"(input) => whole(input, f64::round_ties_even),
    "modf"(input) => pair(libm::modf(number(&input)?)),

    "sqrt"(input) => unary(&input, f64::sqrt),
    "cbrt"(input) => unary(&input, f64::cbrt),
    "exp"(input) => unary(&input, f64::exp),
    "exp2"(input) => unary(&input, f64::exp2),
    "exp10"(input) => unary(&input, |x| 10f64.powf(x)),
    "expm1"(input) => unary(&input, f64::exp_m1),
    "log"(input) => unary(&input, f64::ln),
    "log2"(input) => unary(&input, f64::log2),
    "log10"(input) => unary(&input, f64::log10),
    "log1p"(input) => unary(&input, f64::ln_1p),
    "pow"(_, base, exponent) => {
        let exact_power = || exact(base)?.checked_pow(exact(exponent)?.try_into().ok()?);
        exact_power().map_or_else(|| binary(base, exponent, f64::powf), |power| Ok(integer(power)))
    },

    "sin"(input) => unary(&input, f64::sin),
    "cos"(input) => unary(&input, f64::cos),
    "tan"(input) => unary(&input, f64::tan),
    "asin"(input) => unary(&input, f64::asin),
    "acos"(input) => unary(&input, f64::acos),
    "atan"(input) => unary(&input, f64::atan),
    "sinh"(input) => unary(&input, f64::sinh),
    "cosh"(input) => unary(&input, f64::cosh),
    "tanh"(input) => unary(&input, f64::tanh),
    "asinh"(input) => unary(&input, libm::asinh),
    "acosh"(input) => unary(&input, libm::acosh),
    "atanh"(input) => unary(&input, libm::atanh),
    "atan2"(_, y, x) => binary(y, x, f64::atan2),
    "hypot"(_, x, y) => binary(x, y, f64::hypot),

    "fmin"(_, x, y) => binary(x, y, libm::fmin),
    "fmax"(_, x, y) => binary(x, y, libm::fmax),
    "fdim"(_, x, y) => binary(x, y, libm::fdim),
    "fmod"(_, x, y) => binary(x, y, libm::fmod),
    "remainder"(_, x, y) => binary(x, y, libm::remainder),
    "drem"(_, x, y) => binary(x, y, libm::remainder),
    "fma"(_, x, y, z) => Ok(float(libm::fma(number(x)?, number(y)?, number(z)?))),

    "copysign"(_, x, y) => binary(x, y, libm::copysign),
    "nextafter"(_, x, y) => binary(x, y, libm::nextafter),
    "nexttoward"(_, x, y) => binary(x, y, libm::nextafter),
    "frexp"(input) => pair(libm::frexp(number(&input)?)),
    "significand"(input) => unary(&input, |x| 2.0 * libm::frexp(x).0),
    "logb"(input) => unary(&input, |x| match x.abs() {
        0.0 => f64::NEG_INFINITY,
        size if size.is_finite() => libm::ilogb(x).into(),
        size => size,
    }),
    "ldexp"(_, x, power) => binary(x, power, scale),
    "scalbln"(_, x, power) => binary(x, power, scale),
    "scalb"(_, x, power) => binary(x, power, |x, power| match power {
        _ if !power.is_finite() => x * libm::exp2(power),
        _ if power.fract() == 0.0 => scale(x, power),
        _ => f64::NAN,
    }),

    "erf"(input) => unary(&input, libm::erf),
    "erfc"(input) => unary(&input, libm::erfc),
    "tgamma"(input) => unary(&input, libm::tgamma),
    "gamma"(input) => unary(&input, libm::lgamma),
    "lgamma"(input) => unary(&input, libm::lgamma),
    "lgamma_r"(input) => pair(libm::lgamma_r(number(&input)?)),
    "j0"(input) => unary(&input, libm::j0),
    "j1"(input) => unary(&input, libm::j1),
    "y0"(input) => unary(&input, libm::y0),
    "y1"(input) => unary(&input, libm::y1),
    "jn"(_, order, x) => bessel(order, x, libm::jn),
    "yn"(_, order, x) => bessel(order, x, libm::yn),
};

/// An integer stays as it is, with all its digits.
fn whole(input: Value, round: fn(f64) -> f64) -> Outcome {
    if exact(&input).is_some() { Ok(input) } else { unary(&input, round) }
}

fn unary(x: &Value, function: fn(f64) -> f64) -> Outcome {
    meter::spend(1)?;
    Ok(float(function(number(x)?)))
}

fn binary(x: &Value, y: &Value, function: fn(f64, f64) -> f64) -> Outcome {
    meter::spend(2)?;
    Ok(float(function(number(x)?, number(y)?)))
}

fn pair((first, second): (f64, impl Into<f64>)) -> Outcome {
    Ok(meter::array_of([float(first), float(second.into())])?)
}

fn scale(x: f64, power: f64) -> f64 {
    libm::scalbn(x, power as i32)
}

/// The work grows with the order.
fn bessel(order: &Value, x: &Value, function: fn(i32, f64) -> f64) -> Outcome {
    let order = number(order)? as i32;
    meter::spend(8 + order.unsigned_abs() as usize)?;
    Ok(float(function(order, number(x)?)))
}
