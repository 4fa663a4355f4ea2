//! The table of workflows that a component exports.

use std::any::TypeId;
use std::cell::RefCell;
use std::future::ready;

use super::body::{Boxed, Outcome};
use super::command::Json;
use super::{Executor, Workflow};
use crate::{Failure, Function};

/// A component's workflows and the activities beside them. [`workflows!`](crate::workflows) defines it as `WORKFLOWS`.
#[derive(Debug)]
pub struct Workflows {
    workflows: &'static [Workflow],
    pub(crate) activities: &'static [Function],
    /// The Rust type of each of those.
    activity_types: &'static [fn() -> TypeId],
}

impl Workflows {
    #[doc(hidden)]
    pub const fn new(
        workflows: &'static [Workflow],
        activities: &'static [Function],
        activity_types: &'static [fn() -> TypeId],
    ) -> Self {
        Self { workflows, activities, activity_types }
    }

    /// The `describe` export.
    #[doc(hidden)]
    pub fn describe(&self) -> Vec<String> {
        self.workflows.iter().map(Workflow::describe).collect()
    }

    /// The `round` export.
    #[doc(hidden)]
    pub fn round(&'static self, news: &str) -> String {
        thread_local!(static EXECUTOR: RefCell<Option<Executor>> = const { RefCell::new(None) });
        let commands =
            EXECUTOR.with_borrow_mut(|executor| executor.get_or_insert_with(|| Executor::new(self)).round(news));
        crate::log::flush();
        commands
    }

    pub(super) fn start(&self, name: &str, input: Json) -> Boxed<'static, Outcome> {
        match self.workflows.iter().find(|workflow| workflow.name == name) {
            Some(workflow) => (workflow.start)(input),
            None => Box::pin(ready(Err(Failure::configuration(format!("this component has no workflow `{name}`"))))),
        }
    }

    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn workflow_names(&self) -> impl Iterator<Item = &'static str> {
        self.workflows.iter().map(|workflow| workflow.name)
    }

    /// Those of its workflows and activities.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.workflow_names().chain(self.activities.iter().map(|activity| activity.name))
    }

    pub(super) fn name_of_activity(&self, function: TypeId) -> Option<&'static str> {
        let index = self.activity_types.iter().position(|activity_type| activity_type() == function)?;
        Some(self.activities.get(index)?.name)
    }

    pub(super) fn name_of_workflow(&self, function: TypeId) -> Option<&'static str> {
        Some(self.workflows.iter().find(|workflow| (workflow.function_type)() == function)?.name)
    }
}

/// Exports workflows of the form `async fn(In) -> Result<Out, Failure>`. Use it once in a crate, in the module that
/// has [`export!`](crate::export). That may be empty.
///
/// A name may be followed by methods of [`Workflow`]. The macro defines `WORKFLOWS`, which native tests take.
///
/// ```
/// # use windlass_guest::Failure;
/// # async fn order(cents: u64) -> Result<u64, Failure> { Ok(cents) }
/// # async fn nightly_import(_: serde::de::IgnoredAny) -> Result<(), Failure> { Ok(()) }
/// windlass_guest::export!();
/// windlass_guest::workflows!(order.version("1.2.0"), nightly_import.cron("30 2 * * *"));
/// # fn main() {}
/// ```
///
/// The host takes no component without `export!`, so this does not compile:
///
/// ```compile_fail,E0080
/// # async fn order(cents: u64) -> Result<u64, windlass_guest::Failure> { Ok(cents) }
/// windlass_guest::workflows!(order);
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! workflows {
    ($($function:ident $(.$option:ident($($argument:expr),* $(,)?))*),+ $(,)?) => {
        // The tables of `export!` shadow these.
        #[allow(unused_imports)]
        use $crate::__private::without_export::*;
        const _: () = assert!(
            __WINDLASS_HAS_EXPORT,
            "`workflows!` needs `export!` in the same module; with no activities, write `windlass_guest::export!();`"
        );

        /// This component's workflows.
        pub static WORKFLOWS: $crate::flow::Workflows = $crate::flow::Workflows::new(
            &[$(
                $crate::flow::Workflow::new(
                    stringify!($function),
                    || ::std::any::Any::type_id(&$function),
                    |input| $crate::__private::start($function, input),
                )
                $(.$option($($argument),*))*
            ),+],
            __WINDLASS_ACTIVITIES,
            __WINDLASS_ACTIVITY_TYPES,
        );

        // A native linker refuses the component's symbol names.
        #[cfg(target_family = "wasm")]
        const _: () = {
            struct Orchestrator;

            impl $crate::workflow_bindings::exports::windlass::activity::workflow::Guest for Orchestrator {
                fn describe() -> ::std::vec::Vec<::std::string::String> {
                    WORKFLOWS.describe()
                }

                fn round(news: ::std::string::String) -> ::std::string::String {
                    WORKFLOWS.round(&news)
                }
            }

            $crate::workflow_bindings::export_workflows!(Orchestrator with_types_in $crate::workflow_bindings);
        };
    };
}
