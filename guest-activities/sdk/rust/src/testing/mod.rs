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
mod workflow;
mod world;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

pub use self::workflow::{End, Run, Taken, WorkflowTest};
use crate::context::Call;
use crate::http::{Request, Response};
use crate::log::Level;
use crate::{Failure, sql};

type HttpHandler = dyn Fn(&Request) -> Result<Response, Failure>;
type SqlHandler = dyn Fn(&str, &[sql::Value]) -> Result<sql::Rows, sql::Error>;

#[derive(Default)]
struct State {
    call: Option<Call>,
    config: HashMap<String, String>,
    secrets: HashMap<String, String>,
    log: Vec<(Level, String)>,
    http: Option<Rc<HttpHandler>>,
    databases: HashMap<String, Rc<SqlHandler>>,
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

/// Answers HTTP requests.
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

/// The same functions as the generated imports.
pub(crate) mod host {
    pub mod context {
        use crate::context::Call;
        use crate::testing::STATE;

        pub fn current() -> Call {
            STATE.with_borrow(|state| state.call.clone()).unwrap_or_else(|| Call {
                tenant: "default".into(),
                workflow: "test".into(),
                instance: "test".into(),
                task: "/do/0/test".into(),
                attempt: 1,
                idempotency_key: "test-key".into(),
            })
        }
    }

    pub mod log {
        use crate::log::Level;
        use crate::testing::STATE;

        pub fn write(level: Level, message: &str) {
            STATE.with_borrow_mut(|state| state.log.push((level, message.into())));
        }
    }

    pub mod config {
        use crate::testing::STATE;

        pub fn get(key: &str) -> Option<String> {
            STATE.with_borrow(|state| state.config.get(key).cloned())
        }

        pub fn secret(name: &str) -> Result<String, String> {
            STATE
                .with_borrow(|state| state.secrets.get(name).cloned())
                .ok_or_else(|| format!("no secret `{name}`; grant it with `testing::set_secret`"))
        }
    }

    pub mod http {
        use crate::Failure;
        use crate::http::{Request, Response};
        use crate::testing::STATE;

        pub fn send(request: &Request) -> Result<Response, Failure> {
            let handler = STATE.with_borrow(|state| state.http.clone());
            handler.ok_or_else(|| Failure::authorization("denied; answer it with `testing::on_http`"))?(request)
        }
    }

    pub mod sql {
        use crate::bindings::windlass::activity::sql::{Error, ErrorKind, Rows, Value};
        use crate::testing::STATE;

        pub fn query(database: &str, statement: &str, parameters: &[Value]) -> Result<Rows, Error> {
            let handler = STATE.with_borrow(|state| state.databases.get(database).cloned()).ok_or_else(|| Error {
                kind: ErrorKind::Denied,
                message: format!("no database `{database}`; grant it with `testing::on_sql`"),
            })?;
            handler(statement, parameters).map_err(|error| Error { kind: error.kind, message: error.message })
        }

        pub fn execute(database: &str, statement: &str, parameters: &[Value]) -> Result<u64, Error> {
            Ok(query(database, statement, parameters)?.rows.len() as u64)
        }

        pub fn batch(database: &str, statement: &str, rows: &[Vec<Value>]) -> Result<u64, Error> {
            rows.iter().map(|row| execute(database, statement, row)).sum()
        }

        pub fn savepoint(database: &str) -> Result<(), Error> {
            query(database, "SAVEPOINT", &[]).map(drop)
        }

        pub fn release_savepoint(database: &str) -> Result<(), Error> {
            query(database, "RELEASE", &[]).map(drop)
        }

        pub fn rollback_savepoint(database: &str) -> Result<(), Error> {
            query(database, "ROLLBACK", &[]).map(drop)
        }
    }
}
