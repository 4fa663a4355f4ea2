//! Functions of the embedding application that components can be granted.

use std::error::Error;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;
use windlass_core::{Problem, Value};

use crate::Context;
use crate::native::{Function, erased};

/// Who calls a [`HostFunction`]. The host supplies all of it, so a plugin can forge none.
#[derive(Clone, Debug)]
pub struct HostCall {
    context: Context,
    plugin: Arc<str>,
    key: Uuid,
}

impl HostCall {
    /// The call of `function` with this number, within one call of a plugin.
    #[doc(hidden)]
    pub fn new(context: Context, plugin: Arc<str>, function: &str, number: u32) -> Self {
        let key = Uuid::new_v5(&Uuid::nil(), format!("{}/{number}/{function}", context.call().key).as_bytes());
        Self { context, plugin, key }
    }

    /// The tenant whose plugin it is.
    pub fn tenant(&self) -> &str {
        self.context.tenant()
    }

    /// The name that the plugin is installed under.
    pub fn plugin(&self) -> &str {
        &self.plugin
    }

    /// The id of the instance that called the plugin.
    pub fn instance(&self) -> &str {
        self.context.instance()
    }

    /// Differs between a plugin's first and second call of a function, and is the same when the plugin's call is repeated.
    pub fn idempotency_key(&self) -> String {
        self.key.to_string()
    }

    /// The plugin's own call.
    pub fn context(&self) -> &Context {
        &self.context
    }
}

/// An async function that the application offers to components.
#[derive(Clone)]
pub struct HostFunction {
    name: Arc<str>,
    function: Arc<Function<HostCall>>,
    is_pure: bool,
}

impl HostFunction {
    /// Offers `function` to the SDKs as `name`. With a name like `crm:contacts/lookup#email-of`, it is that function of a
    /// WIT interface, and its input has a member for each parameter.
    ///
    /// Its errors are as for [`Native::new`](crate::Native::new), and the plugin sees their text.
    pub fn new<I, O, E, F>(name: &str, function: impl Fn(HostCall, I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        E: Into<Box<dyn Error + Send + Sync>>,
        F: Future<Output = Result<O, E>> + Send + 'static,
    {
        Self { name: name.into(), function: erased(function), is_pure: false }
    }

    /// Declares that calling it changes nothing, so that granting it costs no saves.
    #[must_use]
    pub fn pure(self) -> Self {
        Self { is_pure: true, ..self }
    }

    /// What components call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    #[doc(hidden)]
    pub fn is_pure(&self) -> bool {
        self.is_pure
    }

    #[doc(hidden)]
    pub async fn call(&self, call: HostCall, input: Value) -> Result<Value, Problem> {
        (self.function)(call, input).await
    }

    /// Whether `grant` is `name`, or the WIT interface or package that has it.
    #[doc(hidden)]
    pub fn is_covered(name: &str, grant: &str) -> bool {
        let is_within = |rest: &str| grant.contains(':') && rest.starts_with(['/', '#']);
        name.strip_prefix(grant).is_some_and(|rest| rest.is_empty() || is_within(rest))
    }
}

impl std::fmt::Debug for HostFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("HostFunction").field(&self.name).finish()
    }
}
