//! Tasks, and the parts that every kind of task has.

use std::sync::Arc;

use super::{Delay, HttpCall, Listen, Schedule, Schema, TaskId, TaskKey, Template, Try};
use crate::expression::Expression;
use crate::{Value, stored_enum};

/// One node of the activity tree.
#[derive(Clone, Debug)]
pub struct Task {
    /// What saved state calls it.
    pub key: TaskKey,
    /// Its name in its list.
    pub name: Arc<str>,
    /// Its JSON pointer in the document, such as `/do/0/pay`.
    pub path: Arc<str>,
    /// Its part of the document: `$task.definition`.
    pub definition: Value,
    /// It stands for a list of tasks (the workflow's `do`, or the body of a `for`, `try`, `catch`, `foreach` or
    /// `compensate`), and so has no history of its own.
    pub implicit: bool,
    /// `if`
    pub condition: Option<Expression>,
    /// `input.schema` and `input.from`
    pub input: Shaping,
    /// `output.as` and `output.schema`
    pub output: Shaping,
    /// `export.as` and `export.schema`
    pub export: Shaping,
    /// `timeout.after`
    pub timeout: Option<Delay>,
    /// `then`
    pub then: Flow,
    /// `metadata.persistOnClose`
    pub persist_on_close: bool,
    /// `metadata.repeatable` on this very task. It covers the calls below it too.
    pub repeatable: bool,
    /// `metadata.background`, on a branch of a `fork`.
    pub background: bool,
    /// `metadata.hideData` on this very task. It covers the tasks inside it too.
    pub hides_data: bool,
    /// `metadata.compensate`
    pub compensation: Option<Compensation>,
    /// What it does.
    pub kind: TaskKind,
}

impl Task {
    /// A task with none of the optional parts.
    pub fn new(name: &str, path: &str, kind: TaskKind) -> Self {
        Self {
            key: TaskKey::default(),
            name: name.into(),
            path: path.into(),
            definition: Value::Null,
            implicit: false,
            condition: None,
            input: Shaping::default(),
            output: Shaping::default(),
            export: Shaping::default(),
            timeout: None,
            then: Flow::Continue,
            persist_on_close: false,
            repeatable: false,
            background: false,
            hides_data: false,
            compensation: None,
            kind,
        }
    }
}

/// What a task does.
#[derive(Clone, Debug)]
pub enum TaskKind {
    /// `do`
    Sequence(Vec<TaskId>),
    /// `set`
    Assign(Template),
    /// `switch`
    Switch(Vec<Case>),
    /// `wait`
    Delay(Delay),
    /// `raise`: evaluates to the problem object.
    Throw(Template),
    /// `try`, with or without a Retry.
    Try(Box<Try>),
    /// `for`
    ForEach(Box<ForEach>),
    /// `fork`
    Fork(Fork),
    /// `call` of a component's function or a native activity.
    Call {
        /// `COMPONENT.FUNCTION` or `NAME`
        activity: Arc<str>,
        /// `with`
        with: Option<Template>,
    },
    /// `call` of an entry of `use.functions`.
    Function {
        /// That entry, shared by all its callers.
        body: TaskId,
        /// `with`
        with: Option<Template>,
    },
    /// `call: http`
    Http(Box<HttpCall>),
    /// `call: persistencePoint`
    PersistencePoint,
    /// `call: suspend`
    Suspend,
    /// `run.workflow`
    CallWorkflow(Box<Child>),
    /// `run.workflow` with `await: false`
    InvokeWorkflow(Box<Child>),
    /// `listen`
    Listen(Box<Listen>),
    /// `emit`: evaluates to the attributes in `event.with`.
    Emit(Template),
    /// The only task of the instance that keeps a workflow's schedule. No file spells it.
    Schedule(Arc<Schedule>),
    /// A stretch of a workflow in code, whose body says which steps to take.
    Code(CodePart),
}

/// Which stretch of its code a body is to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodePart {
    /// The workflow's function.
    Main,
    /// A block that is retried, or has a time limit.
    Block,
    /// A compensation handler.
    Undo,
}

impl TaskKind {
    /// The activity's name in history.
    pub fn activity(&self) -> &str {
        match self {
            Self::Sequence(_) => "Sequence",
            Self::Assign(_) => "Assign",
            Self::Switch(_) => "IfElse",
            Self::Delay(_) => "Delay",
            Self::Throw(_) => "Throw",
            Self::Try(attempt) if attempt.catch.retry.is_some() => "Retry",
            Self::Try(_) => "TryCatch",
            Self::ForEach(_) => "ForEach",
            Self::Fork(Fork { compete: true, .. }) => "Pick",
            Self::Fork(_) => "Parallel",
            Self::Call { activity, .. } => activity,
            Self::Function { .. } => "Function",
            Self::Http(_) => "http",
            Self::PersistencePoint => "PersistencePoint",
            Self::Suspend => "Suspend",
            Self::CallWorkflow(_) => "CallWorkflow",
            Self::InvokeWorkflow(_) => "InvokeWorkflow",
            Self::Listen(_) => "Listen",
            Self::Emit(_) => "Emit",
            Self::Schedule(_) => "Schedule",
            Self::Code(_) => "Code",
        }
    }
}

/// A transformation and a schema, for input, output or export.
#[derive(Clone, Debug, Default)]
pub struct Shaping {
    /// `from` or `as`
    pub transform: Option<Template>,
    /// `schema`
    pub schema: Option<Schema>,
}

/// Where to go after a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next task of the list.
    Continue,
    /// Out of the list.
    Exit,
    /// To the end of the instance.
    End,
    /// To the task at this index of the same list.
    Goto(u32),
}

stored_enum!(Flow { 0 Continue, 1 Exit, 2 End, 3 Goto(1 index) });

/// One case of a `switch`.
#[derive(Clone, Debug)]
pub struct Case {
    /// Its name.
    pub name: Arc<str>,
    /// `when`; the default case has none, and applies only if no other does.
    pub when: Option<Expression>,
    /// `then`
    pub then: Flow,
}

/// How a completed task is undone.
#[derive(Clone, Debug)]
pub struct Compensation {
    /// The implicit sequence of `metadata.compensate`.
    pub handler: TaskId,
    /// `metadata.compensateIfAttempted`
    pub if_attempted: bool,
}

/// A loop over a list.
#[derive(Clone, Debug)]
pub struct ForEach {
    /// `for.in`
    pub items: Template,
    /// `for.each`, without `$`
    pub item: Arc<str>,
    /// `for.at`, without `$`
    pub index: Arc<str>,
    /// `while`
    pub condition: Option<Expression>,
    /// `metadata.concurrency`; without it the passes run in turn.
    pub concurrency: Option<Template>,
    /// The implicit sequence of `do`.
    pub body: TaskId,
}

/// Branches that run together.
#[derive(Clone, Debug)]
pub struct Fork {
    /// In the order of declaration. Not all are in the background, and none has a `then` that names a task.
    pub branches: Vec<TaskId>,
    /// The first to end decides.
    pub compete: bool,
}

/// The child that CallWorkflow or InvokeWorkflow starts.
#[derive(Clone, Debug)]
pub struct Child {
    /// `namespace`
    pub namespace: Template,
    /// `name`
    pub name: Template,
    /// `version`
    pub version: Template,
    /// `input`
    pub input: Option<Template>,
}
