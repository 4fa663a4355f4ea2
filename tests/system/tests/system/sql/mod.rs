//! The `sql` import, on SQLite and PostgreSQL alike.

/// Makes two tests of each function that takes a [`Database`].
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                super::$test(&super::Database::sqlite());
            })+
        }
        mod postgres {
            $(#[test]
            fn $test() {
                let Some(postgres) = windlass_test_support::Postgres::start() else { return };
                super::$test(&super::Database::Postgres(postgres));
            })+
        }
    };
}

mod exactly_once;
mod failover;
mod files;
mod guards;
mod outside;
mod parameters;
mod pooler;
mod pruning;
mod store_schema;
mod transactions;
mod values;

use rusqlite::types::Value as Column;
use serde_json::{Value, json};
use windlass_test_support::{Folder, Postgres, Server, guest, workflow};

/// The database that components know as `db`.
enum Database {
    Sqlite(Folder),
    Postgres(Postgres),
}

impl Database {
    fn sqlite() -> Self {
        Self::Sqlite(Folder::new())
    }

    fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite:{}", folder.join("shop.db").display()),
            Self::Postgres(postgres) => postgres.url(),
        }
    }

    /// Runs one statement behind windlass's back, and returns its rows with `|` between the columns.
    fn sql(&self, statement: &str) -> String {
        let connection = match self {
            Self::Sqlite(folder) => rusqlite::Connection::open(folder.join("shop.db")).unwrap(),
            Self::Postgres(postgres) => return postgres.sql(statement),
        };
        let mut statement = connection.prepare(statement).unwrap();
        let width = statement.column_count();
        let text = |column| match column {
            Column::Null => String::new(),
            Column::Integer(n) => n.to_string(),
            Column::Text(text) => text,
            other => format!("{other:?}"),
        };
        let rows = statement.query_map([], |row| (0..width).map(|index| row.get(index).map(text)).collect()).unwrap();
        rows.map(|row: rusqlite::Result<Vec<_>>| row.unwrap().join("|")).collect::<Vec<_>>().join("\n")
    }

    /// Creates the table `items`, and starts a host that may use it.
    fn host(&self) -> Host {
        self.sql("CREATE TABLE items (n integer UNIQUE)");
        Host::start(project(&self.url(), ""))
    }

    fn items(&self) -> String {
        self.sql("SELECT n FROM items ORDER BY n").replace('\n', " ")
    }
}

/// `script` and `repeatable` hand their input to `probe.sql`, which `settings` apply to.
fn project(url: &str, settings: &str) -> Folder {
    let (folder, probe) = (Folder::new(), guest("probe"));
    let config = format!(
        "[databases]\ndb = '{url}'\nother = 'sqlite:other.db'\nungranted = 'sqlite:ungranted.db'\n\
         [activities.probe]\ncomponent = {probe:?}\ndatabases = ['db', 'other']\n{settings}"
    );
    folder
        .write("windlass.toml", config)
        .write("script.yaml", workflow("script", "- run: {call: probe.sql}"))
        .write("repeatable.yaml", workflow("repeatable", "- run: {call: probe.sql, metadata: {repeatable: true}}"));
    folder
}

struct Host {
    server: Server,
    folder: Folder,
}

impl Host {
    fn start(folder: Folder) -> Self {
        Self { server: folder.serve(&[]), folder }
    }

    /// The instance, once it has ended or is suspended.
    fn run(&self, workflow: &str, input: Value) -> Value {
        self.server.api.post(&format!("/v1/workflows/{workflow}/instances?wait=110s"), input).json(201)
    }

    /// The result of each step of one call, which must succeed.
    #[track_caller]
    fn results(&self, steps: &[Value]) -> Value {
        output(self.run("script", json!({"steps": steps})))
    }

    /// The problem that one call must end in.
    #[track_caller]
    fn problem(&self, steps: &[Value]) -> Value {
        let mut instance = self.run("script", json!({"steps": steps}));
        assert!(instance["error"].is_object(), "{instance}");
        instance["error"].take()
    }
}

#[track_caller]
fn output(mut instance: Value) -> Value {
    assert_eq!(instance["status"], "completed", "{instance}");
    instance["output"].take()
}

#[track_caller]
fn assert_says(text: &Value, wanted: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(wanted)), "{text} does not say {wanted:?}");
}

fn step(op: &str) -> Value {
    json!({"op": op})
}

fn query(statement: &str) -> Value {
    json!({"op": "query", "statement": statement})
}

fn query_with(statement: &str, parameters: Value) -> Value {
    json!({"op": "query", "statement": statement, "parameters": parameters})
}

fn execute(statement: &str) -> Value {
    json!({"op": "execute", "statement": statement})
}

fn insert(n: u32) -> Value {
    json!({"op": "execute", "statement": "INSERT INTO items VALUES ($1)", "parameters": [n]})
}

/// The step's error becomes its result, and the script goes on.
fn tolerated(mut step: Value) -> Value {
    step["tolerate"] = true.into();
    step
}

fn on(database: &str, mut step: Value) -> Value {
    step["database"] = database.into();
    step
}
