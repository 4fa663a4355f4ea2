//! Plays the host in native tests. Each thread, and so each test, has its own.
//!
//! ```
//! use windlass_guest::{http, testing};
//!
//! testing::on_http(|request| Ok(http::Response::new(200, request.url.as_str())));
//! assert_eq!(http::get("https://a.example/").send().unwrap().text(), "https://a.example/");
//! ```
//!
//! As in the sandbox, nothing is granted until the test says so. [`WorkflowTest`] runs workflows.

mod engine;
pub(crate) mod imports;
mod workflow;
mod world;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

pub use self::workflow::{End, Run, Taken, WorkflowTest};
use crate::context::Call;
use crate::http::{Request, Response};
use crate::log::Level;
use crate::{Failure, sql};

type HttpHandler = dyn Fn(&Request) -> Result<Response, Failure>;
type HostFunction = dyn Fn(Value) -> Result<Value, Failure>;
type SqlHandler = dyn Fn(&str, &[sql::Value]) -> Result<sql::Rows, sql::Error>;

#[derive(Default)]
struct State {
    call: Option<Call>,
    config: HashMap<String, String>,
    secrets: HashMap<String, String>,
    log: Vec<(Level, String)>,
    http: Option<Rc<HttpHandler>>,
    databases: HashMap<String, Rc<SqlHandler>>,
    host_functions: HashMap<String, Rc<HostFunction>>,
    progress: Vec<Value>,
}

thread_local!(static STATE: RefCell<State> = RefCell::default());

/// Sets what [`context::current`](crate::context::current) returns. Until then it is a first attempt.
pub fn set_call(call: Call) {
    STATE.with_borrow_mut(|state| state.call = Some(call));
}

/// Runs an activity of a workflow under test.
fn in_attempt<T>(attempt: u32, activity: impl FnOnce() -> T) -> T {
    let outer = crate::context::current();
    set_call(Call { attempt, ..outer.clone() });
    let outcome = activity();
    set_call(outer);
    outcome
}

/// Grants a setting.
pub fn set_config(key: &str, value: &str) {
    STATE.with_borrow_mut(|state| state.config.insert(key.into(), value.into()));
}

/// Grants and reveals a secret.
pub fn set_secret(name: &str, value: &str) {
    STATE.with_borrow_mut(|state| state.secrets.insert(name.into(), value.into()));
}

/// Takes the lines logged so far.
pub fn take_log() -> Vec<(Level, String)> {
    STATE.with_borrow_mut(|state| std::mem::take(&mut state.log))
}

/// Takes the values published as [`progress`](crate::progress) so far.
pub fn take_progress() -> Vec<Value> {
    STATE.with_borrow_mut(|state| std::mem::take(&mut state.progress))
}

/// Grants a host function, and answers its calls.
pub fn on_host(name: &str, function: impl Fn(Value) -> Result<Value, Failure> + 'static) {
    STATE.with_borrow_mut(|state| state.host_functions.insert(name.into(), Rc::new(function)));
}

/// Answers HTTP requests. An upload is read whole first.
pub fn on_http(handler: impl Fn(&Request) -> Result<Response, Failure> + 'static) {
    STATE.with_borrow_mut(|state| state.http = Some(Rc::new(handler)));
}

/// Answers the statements for one database.
///
/// `execute` counts the rows of the answer as changed. Savepoints arrive as the statements `SAVEPOINT`, `RELEASE`
/// and `ROLLBACK`.
pub fn on_sql(database: &str, handler: impl Fn(&str, &[sql::Value]) -> Result<sql::Rows, sql::Error> + 'static) {
    STATE.with_borrow_mut(|state| state.databases.insert(database.into(), Rc::new(handler)));
}
