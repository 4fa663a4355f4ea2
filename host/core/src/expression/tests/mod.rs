mod compiling;
mod generated;
mod idioms;
mod limits;
mod values;

use std::cell::Cell;

use super::{EvaluationError, Expression, Scope};
use crate::{Time, Value};

thread_local! {
    /// Shrinks the budget, since an unoptimised build takes seconds to use up the whole.
    pub static FUEL_DIVISOR: Cell<usize> = const { Cell::new(1) };
}

/// Runs `test` on the stack that tokio gives a worker.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

/// The members of an object as variables, at 2030-01-02T03:04:05.5Z.
struct Variables(Value);

impl Scope for Variables {
    fn variable(&self, name: &str) -> Value {
        self.0.get(name).expect("only variables in scope are asked for").clone()
    }

    fn now(&self) -> Time {
        "2030-01-02T03:04:05.5Z".parse().unwrap()
    }
}

fn json(text: &str) -> Value {
    Value::from_json(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn evaluate(source: &str, input: &Value) -> Result<Value, EvaluationError> {
    let expression = Expression::compile(source, &[]).unwrap_or_else(|error| panic!("{source}: {error:?}"));
    expression.evaluate(input, &Variables(Value::Null))
}
