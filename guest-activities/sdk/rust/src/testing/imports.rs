//! The same functions as the generated imports.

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

pub mod host {
    use crate::Failure;
    use crate::bindings::windlass::activity::host as wit;
    use crate::function::from_json;
    use crate::testing::STATE;

    pub fn call(name: &str, input: &str) -> Result<String, wit::Failure> {
        answer(name, input).map_err(|failure| wit::Failure {
            retry_after_ms: failure.retry_after_ms(),
            type_: failure.problem_type,
            detail: failure.detail,
            status: failure.status,
            permanent: failure.permanent,
        })
    }

    fn answer(name: &str, input: &str) -> Result<String, Failure> {
        let function = STATE.with_borrow(|state| state.host_functions.get(name).cloned());
        let denied = || Failure::authorization(format!("no host function `{name}`; grant it with `testing::on_host`"));
        Ok(function.ok_or_else(denied)?(from_json("input", input)?)?.to_string())
    }
}

pub mod progress {
    use crate::testing::STATE;

    pub fn publish(value: &str) {
        let value = serde_json::from_str(value).expect("the SDK wrote this JSON");
        STATE.with_borrow_mut(|state| state.progress.push(value));
    }
}

pub mod wants {
    use crate::bindings::windlass::activity::wants::Kind;

    pub fn declare(_: Kind, _name: &str, _reason: Option<&str>) {}
}

pub mod http {
    use std::io::Read;

    use crate::Failure;
    use crate::http::{Incoming, Request};
    use crate::testing::STATE;

    pub fn send(request: &Request, upload: Option<&mut dyn Read>) -> Result<Incoming, Failure> {
        let handler = STATE.with_borrow(|state| state.http.clone());
        let handler = handler.ok_or_else(|| Failure::authorization("denied; answer it with `testing::on_http`"))?;
        let mut request = request.clone();
        if let Some(upload) = upload {
            upload.read_to_end(&mut request.body)?;
        }
        let mut response = handler(&request)?;
        let mut body = Some(std::mem::take(&mut response.body));
        Ok(Incoming::new(response, Box::new(move || Ok(body.take()))))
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
