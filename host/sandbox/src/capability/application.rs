//! Calls of the application's host functions: by name with JSON, or through an interface of its own.

use std::sync::Arc;

use wasmtime::component::LinkerInstance;
use windlass_activity::HostCall;
use windlass_core::problem::shortened;
use windlass_core::{ErrorKind, Problem, Value, limits};

use crate::bindings::windlass::activity::host;
use crate::guest::Guest;
use crate::reflect::Signature;

impl Guest {
    async fn call_host(&mut self, name: &str, input: Value) -> Result<Value, Problem> {
        let denied = |detail: String| Problem::new(ErrorKind::Authorization, detail);
        if self.scene.is_some() {
            return Err(denied("a workflow's own code cannot call host functions; do that in an activity".into()));
        }
        let granted = self.grants.as_ref().and_then(|grants| Some((grants, grants.host_functions.get(name)?)));
        let Some(((grants, function), context)) = granted.zip(self.context.clone()) else {
            return Err(denied(format!("host function `{}` is not granted to this component", shortened(name, 200))));
        };
        input.within_limits().map_err(|excess| Problem::new(ErrorKind::Limit, format!("the input {excess}")))?;

        let number = self.host_calls.entry(name.into()).or_default();
        *number += 1;
        self.has_acted |= !function.is_pure();
        function.call(HostCall::new(context, grants.component.clone(), name, *number), input).await
    }
}

impl host::Host for Guest {
    async fn call(&mut self, name: String, input: String) -> wasmtime::Result<Result<String, host::Failure>> {
        let input = match Value::from_json(&input) {
            _ if input.len() > limits::VALUE_BYTES => Err(Problem::new(ErrorKind::Limit, "the input is too large")),
            Ok(input) => Ok(input),
            Err(error) => Err(Problem::new(ErrorKind::Validation, format!("the input is not JSON: {error}"))),
        };
        let result = match input {
            Ok(input) => self.call_host(&name, input).await,
            Err(problem) => Err(problem),
        };
        Ok(result.map(|output| output.to_json()).map_err(|problem| host::Failure {
            type_: problem.type_uri().into(),
            detail: problem.detail().into(),
            status: problem.status(),
            permanent: problem.is_permanent(),
            retry_after_ms: problem.retry_after().map(|wait| wait.as_millis() as u64),
        }))
    }
}

/// Has `function` of an imported interface call the host function `name`.
pub(crate) fn link_typed(
    interface: &mut LinkerInstance<'_, Guest>,
    function: &str,
    name: &str,
    signature: Signature,
) -> wasmtime::Result<()> {
    let target = Arc::new((name.to_owned(), signature));
    interface.func_new_async(function, move |mut store, _, arguments, results| {
        let target = target.clone();
        Box::new(async move {
            let (name, signature) = &*target;
            let outcome = store.data_mut().call_host(name, signature.input_of(arguments)).await;
            if let (Some(returned), [result]) = (signature.returned(name, outcome)?, results) {
                *result = returned;
            }
            Ok(())
        })
    })
}
