//! The fixed limits of the language. `docs/guarantees.md` lists them for users.

/// The text of one workflow file.
pub const DEFINITION_BYTES: usize = 4 << 20;
/// The tasks of one workflow.
pub const TASKS: usize = 20_000;
/// Tasks within tasks.
pub const TASK_DEPTH: usize = 32;
/// An input, output, context or event, as JSON.
pub const VALUE_BYTES: usize = crate::value::MOST_BYTES;
/// Arrays and objects within each other, in an input, output, context or event.
pub const VALUE_DEPTH: usize = crate::value::MOST_DEPTH;
/// An attribute of an event, other than its data.
pub const ATTRIBUTE_BYTES: usize = 16 << 10;
/// The branches of one `fork`, and the `concurrency` of one `for`.
pub const FAN_OUT: usize = 10_000;
/// The tasks of one instance that are under way at once.
pub const ACTIVE_TASKS: usize = 50_000;
/// Awaited children within each other.
pub const CHILD_DEPTH: u32 = 100;
/// Lists and objects within each other, in a YAML or JSON file.
pub const FILE_DEPTH: usize = 200;
/// The name of a task or function.
pub const NAME_BYTES: usize = 256;
/// The labels of one instance.
pub const LABELS: usize = 32;
/// The value of a label, and the key of a queue.
pub const LABEL_BYTES: usize = 1024;
/// The requests that one branch has taken and not answered, and the callback links that it has open.
pub const OPEN_REQUESTS: usize = 10_000;
/// How often the body of a workflow in code is handed news, before it must shed its past.
pub const ROUNDS: usize = 50_000;
/// The size of that news in all.
pub const PAST_BYTES: usize = 64 << 20;
/// One value that a call publishes.
pub const PROGRESS_BYTES: usize = 64 << 10;
