//! Calling activities and workflows, by name or as typed functions.

use std::any::{TypeId, type_name};
use std::borrow::Borrow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Step, body, kind};
use crate::Failure;

/// What [`call`] takes: a name, or a function of `export!` whose argument `Input` is or refers to.
///
/// `Form` only tells the two apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an activity that takes `{Input}`",
    note = "give a name, or a `fn(In) -> Result<Out, Failure>` and an `In`; for a workflow, use `flow::child`"
)]
pub trait Activity<Input, Form> {
    /// The function's output, or for a name any JSON.
    type Output: DeserializeOwned;

    #[doc(hidden)]
    #[track_caller]
    fn name(self) -> String;
}

/// What [`child`] and [`spawn`] take: a name, or a function of `workflows!` whose argument `Input` is or refers to.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a workflow that takes `{Input}`",
    note = "give a name, or an `async fn(In) -> Result<Out, Failure>` and an `In`; for an activity, use `flow::call`"
)]
pub trait Child<Input, Form> {
    /// The function's output, or for a name any JSON.
    type Output: DeserializeOwned;

    #[doc(hidden)]
    #[track_caller]
    fn name(self) -> String;
}

impl<Name: AsRef<str>, Input> Activity<Input, String> for Name {
    type Output = Value;

    fn name(self) -> String {
        self.as_ref().into()
    }
}

impl<Name: AsRef<str>, Input> Child<Input, String> for Name {
    type Output = Value;

    fn name(self) -> String {
        self.as_ref().into()
    }
}

impl<F, Input, In, Out> Activity<Input, fn(In) -> Out> for F
where
    F: Fn(In) -> Result<Out, Failure> + 'static,
    Input: Borrow<In>,
    Out: DeserializeOwned,
{
    type Output = Out;

    fn name(self) -> String {
        let Some(name) = body::with(|body| body.workflows.name_of_activity(TypeId::of::<F>())) else {
            panic!("`{}` is no activity: list it in `export!`, in the module that has `workflows!`", type_name::<F>())
        };
        body::with(|body| format!("{}.{name}", body.component))
    }
}

impl<F, Input, In, Running, Out> Child<Input, fn(In) -> Out> for F
where
    F: Fn(In) -> Running + 'static,
    Running: Future<Output = Result<Out, Failure>>,
    Input: Borrow<In>,
    Out: DeserializeOwned,
{
    type Output = Out;

    fn name(self) -> String {
        let Some(name) = body::with(|body| body.workflows.name_of_workflow(TypeId::of::<F>())) else {
            panic!("`{}` is no workflow: list it in `workflows!`", type_name::<F>())
        };
        name.into()
    }
}

/// Calls an activity: a function of this component, `COMPONENT.FUNCTION`, or a native activity's name.
///
/// A call by name yields a [`Value`], unless [`output`](Step::output) gives it a type.
#[track_caller]
pub fn call<A: Activity<Input, Form>, Input: Serialize, Form>(
    activity: A,
    input: Input,
) -> Step<A::Output, kind::Call> {
    Step::new("call", kind::Call).named(activity.name()).set(&["input"], &input)
}

/// Runs a workflow and awaits its output: a function of this component, or `NAMESPACE.NAME`.
#[track_caller]
pub fn child<W: Child<Input, Form>, Input: Serialize, Form>(workflow: W, input: Input) -> Step<W::Output, kind::Child> {
    Step::new("child", kind::Child).named(workflow.name()).set(&["input"], &input)
}

/// Starts a workflow that runs on its own, and yields its instance's id.
#[track_caller]
pub fn spawn<W: Child<Input, Form>, Input: Serialize, Form>(workflow: W, input: Input) -> Step<String, kind::Spawn> {
    Step::new("spawn", kind::Spawn).named(workflow.name()).set(&["input"], &input)
}

impl<T> Step<T, kind::Child> {
    /// Runs this version, not the latest.
    pub fn version(self, version: &str) -> Self {
        self.set(&["version"], &version)
    }
}

impl Step<String, kind::Spawn> {
    /// Starts this version, not the latest.
    pub fn version(self, version: &str) -> Self {
        self.set(&["version"], &version)
    }
}
