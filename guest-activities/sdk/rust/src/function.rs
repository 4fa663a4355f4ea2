//! The table of functions that a component exports.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::__private::wit;
use crate::Failure;

/// One function that workflows can call. Its methods are the options of [`export!`](crate::export).
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub(crate) name: &'static str,
    description: Option<&'static str>,
    input_schema: Option<&'static str>,
    output_schema: Option<&'static str>,
    persist_on_close: bool,
    body: fn(&str) -> Result<String, Failure>,
}

impl Function {
    /// A function that reads and writes JSON text itself. [`function!`](crate::function) makes one from serde types.
    pub const fn raw(name: &'static str, body: fn(&str) -> Result<String, Failure>) -> Self {
        Self { name, description: None, input_schema: None, output_schema: None, persist_on_close: false, body }
    }

    /// The name that workflows use, if it is not the Rust function's.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// What `windlass inspect` says about the function.
    pub const fn description(self, text: &'static str) -> Self {
        Self { description: Some(text), ..self }
    }

    /// A JSON Schema that the host checks before each call.
    pub const fn input_schema(self, json: &'static str) -> Self {
        Self { input_schema: Some(json), ..self }
    }

    /// A JSON Schema that the host checks after each call.
    pub const fn output_schema(self, json: &'static str) -> Self {
        Self { output_schema: Some(json), ..self }
    }

    /// Saves the instance whenever the function completes.
    pub const fn persist_on_close(self) -> Self {
        Self { persist_on_close: true, ..self }
    }

    /// Runs the function on JSON text, as the host does.
    ///
    /// # Errors
    /// The function's own failure, or a validation failure if the input does not fit.
    pub fn run(&self, input: &str) -> Result<String, Failure> {
        (self.body)(input)
    }
}

/// Exports functions of the form `fn(In) -> Result<Out, Failure>`. Use it once in a crate.
///
/// A name may be followed by methods of [`Function`]:
///
/// ```
/// # use windlass_guest::Failure;
/// # fn quote(cents: u64) -> Result<u64, Failure> { Ok(cents) }
/// # fn charge_card(cents: u64) -> Result<u64, Failure> { Ok(cents) }
/// windlass_guest::export!(quote, charge_card.named("chargeCard").persist_on_close());
/// # fn main() {}
/// ```
///
/// The grants that the component [wants](crate::Want) come last:
///
/// ```
/// # use windlass_guest::{Failure, Want};
/// # fn quote(cents: u64) -> Result<u64, Failure> { Ok(cents) }
/// windlass_guest::export!(quote; wants = [Want::origin("https://prices.example").reason("to get prices")]);
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! export {
    ($($function:ident $(.$option:ident($($argument:expr),* $(,)?))*),* $(,)? $(; wants = $wants:expr)?) => {
        $crate::export_functions!($($crate::function!($function) $(.$option($($argument),*))*),* $(; wants = $wants)?);

        // By these, `flow::call` finds the name of a function. A component with no workflows leaves them out.
        const __WINDLASS_ACTIVITY_TYPES: &[fn() -> ::std::any::TypeId] =
            &[$(|| ::std::any::Any::type_id(&$function)),*];
    };
}

/// Makes a [`Function`] of a function with serde types.
#[macro_export]
macro_rules! function {
    ($function:ident) => {
        $crate::Function::raw(stringify!($function), |input| $crate::__private::call($function, input))
    };
}

/// Exports constant [`Function`]s. Use it instead of [`export!`](crate::export) when one of them is raw.
#[macro_export]
macro_rules! export_functions {
    ($($function:expr),* $(,)? $(; wants = $wants:expr)?) => {
        static __WINDLASS_ACTIVITIES: &[$crate::Function] = &[$($function),*];
        const __WINDLASS_HAS_EXPORT: bool = true;

        const _: () = {
            use $crate::__private::wit as __wit;

            struct Plugin;

            impl __wit::Guest for Plugin {
                fn describe() -> ::std::vec::Vec<__wit::Function> {
                    $($wants.into_iter().for_each($crate::__private::declare);)?
                    $crate::__private::describe(__WINDLASS_ACTIVITIES)
                }

                fn run(name: String, input: String) -> ::std::result::Result<String, __wit::Failure> {
                    $crate::__private::run(__WINDLASS_ACTIVITIES, &name, &input)
                }
            }

            // A native linker refuses the component's symbol names.
            #[cfg(target_family = "wasm")]
            $crate::bindings::export_plugin!(Plugin with_types_in $crate::bindings);
            #[cfg(not(target_family = "wasm"))]
            let _ = (Plugin, <Plugin as __wit::Guest>::run);
        };
    };
}

/// The `describe` export.
pub fn describe(functions: &[Function]) -> Vec<wit::Function> {
    let describe = |function: &Function| wit::Function {
        name: function.name.into(),
        description: function.description.map(Into::into),
        input_schema: function.input_schema.map(Into::into),
        output_schema: function.output_schema.map(Into::into),
        persist_on_close: function.persist_on_close,
    };
    functions.iter().map(describe).collect()
}

/// The `run` export.
pub fn run(functions: &[Function], name: &str, input: &str) -> Result<String, wit::Failure> {
    let result = match functions.iter().find(|function| function.name == name) {
        Some(function) => function.run(input),
        None => Err(Failure::configuration(format!("this component has no function `{name}`"))),
    };
    crate::log::flush();
    result.map_err(Failure::into_wit)
}

/// Calls a function with serde types on JSON text.
pub fn call<In: DeserializeOwned, Out: Serialize>(
    function: impl FnOnce(In) -> Result<Out, Failure>,
    input: &str,
) -> Result<String, Failure> {
    to_json("output", &function(from_json("input", input)?)?)
}

/// Writes JSON text. `what` names it in the failure.
pub(crate) fn to_json(what: &str, value: &impl Serialize) -> Result<String, Failure> {
    serde_json::to_string(value).map_err(|error| Failure::new(format!("the {what} is not JSON: {error}")).permanent())
}

/// Reads JSON text. `what` names it in the validation failure.
pub(crate) fn from_json<T: DeserializeOwned>(what: &str, text: &str) -> Result<T, Failure> {
    serde_json::from_str(text).map_err(|error| misfit::<T>(what, text, error))
}

/// Tracking the path costs time, so only text that has already failed is read again with it.
#[cold]
fn misfit<T: DeserializeOwned>(what: &str, text: &str, error: serde_json::Error) -> Failure {
    let place = match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
        Err(tracked) if tracked.path().iter().len() > 0 => format!("{what} field `{}`", tracked.path()),
        _ => what.into(),
    };
    // The position is in text that the workflow's author never sees.
    let position = format!(" at line {} column {}", error.line(), error.column());
    Failure::validation(format!("{place}: {}", error.to_string().trim_end_matches(&position)))
}
