//! The options that every activity has. They are inherent methods, so that they need no import and can come before or
//! after an activity's own.

/// Declares an activity that wraps a `Step`.
macro_rules! activity {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name(Step);

        impl From<$name> for Step {
            fn from(activity: $name) -> Self {
                activity.0
            }
        }

        task_options!($name => $name, $name);
    };
}

/// Declares an activity that takes no arguments. With an option it becomes a `Step`.
macro_rules! unit_activity {
    ($(#[$documentation:meta])* $name:ident = $step:expr) => {
        $(#[$documentation])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl From<$name> for Step {
            fn from(_: $name) -> Self {
                $step
            }
        }

        task_options!($name => Step, std::convert::identity);
    };
}

macro_rules! task_options {
    ($activity:ident => $result:ident, $wrap:path) => {
        /// The options that every activity has.
        impl $activity {
            fn option(self, path: &[&str], value: impl Into<serde_json::Value>) -> $result {
                $wrap(Step::from(self).set(path, value))
            }

            /// Names the task, for history and for `then`.
            pub fn name(self, name: impl Into<String>) -> $result {
                let mut step = Step::from(self);
                step.name = Some(name.into());
                $wrap(step)
            }

            /// Skips the task unless this holds of its input.
            pub fn condition(self, condition: impl Into<String>) -> $result {
                self.option(&["if"], condition.into())
            }

            /// Replaces the task's input with an expression or data.
            pub fn input(self, from: impl Into<serde_json::Value>) -> $result {
                self.option(&["input", "from"], super::data::object_or_expression(from.into()))
            }

            /// Replaces the task's output with an expression or data.
            pub fn output(self, shape: impl Into<serde_json::Value>) -> $result {
                self.option(&["output", "as"], super::data::object_or_expression(shape.into()))
            }

            /// Replaces `$context` with an expression on the output, or data.
            pub fn export(self, context: impl Into<serde_json::Value>) -> $result {
                self.option(&["export", "as"], super::data::object_or_expression(context.into()))
            }

            /// Checks the input against a JSON Schema, before `input` replaces it.
            pub fn input_schema(self, schema: impl Into<serde_json::Value>) -> $result {
                self.option(&["input", "schema", "document"], schema)
            }

            /// Checks the output against a JSON Schema, after `output` replaces it.
            pub fn output_schema(self, schema: impl Into<serde_json::Value>) -> $result {
                self.option(&["output", "schema", "document"], schema)
            }

            /// Checks the exported context against a JSON Schema.
            pub fn export_schema(self, schema: impl Into<serde_json::Value>) -> $result {
                self.option(&["export", "schema", "document"], schema)
            }

            /// Cancels the task and raises a timeout error after this long, downtime included.
            pub fn timeout(self, after: impl Into<super::Length>) -> $result {
                self.option(&["timeout", "after"], after.into().0)
            }

            /// Goes on at the named task of the same list. `"exit"` leaves the list and `"end"` completes the instance.
            pub fn then(self, target: impl Into<String>) -> $result {
                self.option(&["then"], target.into())
            }

            /// Saves the instance when the task completes.
            pub fn persist_on_close(self) -> $result {
                self.option(&["metadata", "persistOnClose"], true)
            }

            /// Says that repeating the calls in the task is harmless, which leaves out the saves around them.
            pub fn repeatable(self) -> $result {
                self.option(&["metadata", "repeatable"], true)
            }

            /// Keeps the task's input and output out of history.
            pub fn hide_data(self) -> $result {
                self.option(&["metadata", "hideData"], true)
            }

            /// Undoes the completed task with `handler`, which gets its output, if an error or cancellation follows.
            pub fn compensate(self, handler: impl super::Activities) -> $result {
                $wrap(Step::from(self).append(&["metadata", "compensate"], handler))
            }

            /// Also compensates a call whose outcome is unknown, on its input.
            pub fn compensate_if_attempted(self) -> $result {
                self.option(&["metadata", "compensateIfAttempted"], true)
            }

            /// Makes a branch of a `Parallel` or `Pick` one that is not waited for, and is cancelled when they end.
            pub fn background(self) -> $result {
                self.option(&["metadata", "background"], true)
            }
        }
    };
}
