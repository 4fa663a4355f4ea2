//! One call is one transaction.

use serde_json::{Value, json};
use windlass_test_support::{Folder, guest, optional_guest, workflow};

use super::{Database, Host, assert_says, execute, insert, output, project, query, step, tolerated};

on_both_databases!(
    a_call_reads_its_own_writes_and_commits_them,
    a_failure_or_a_trap_rolls_the_call_back,
    a_batch_is_all_or_nothing,
    savepoints_nest_and_undo_only_their_part,
    a_wrong_statement_is_a_permanent_error_that_names_the_cause,
    the_ready_sql_activity_needs_no_code,
    the_python_sample_writes_a_note,
    the_typescript_sample_writes_a_note,
);

fn a_call_reads_its_own_writes_and_commits_them(database: &Database) {
    let host = database.host();
    let count = || query("SELECT count(*) AS count FROM items");
    let results = host.results(&[count(), insert(1), insert(2), count(), execute("UPDATE items SET n = n + 10")]);
    assert_eq!(results, json!([[{"count": 0}], 1, 1, [{"count": 2}], 2]));
    assert_eq!(host.results(&[query("INSERT INTO items VALUES (3) RETURNING n")]), json!([[{"n": 3}]]));
    assert_eq!(database.items(), "3 11 12");
}

fn a_failure_or_a_trap_rolls_the_call_back(database: &Database) {
    let host = database.host();
    host.results(&[insert(1)]);
    for (ending, status) in [("fail", "faulted"), ("trap", "suspended")] {
        assert_eq!(host.run("script", json!({"steps": [insert(2), step(ending)]}))["status"], status);
        assert_eq!(database.items(), "1");
    }
    host.results(&[insert(2)]);
    assert_eq!(database.sql("SELECT count(*) FROM windlass_calls"), "2");
}

fn a_batch_is_all_or_nothing(database: &Database) {
    let host = database.host();
    let batch =
        |rows: Vec<[u32; 1]>| json!({"op": "batch", "statement": "INSERT INTO items VALUES ($1)", "rows": rows});
    assert_eq!(host.results(&[batch((1..=2000).map(|n| [n]).collect()), batch(vec![])]), json!([2000, 0]));
    let problem = host.problem(&[batch(vec![[5000], [7], [5001]])]);
    assert!(problem["detail"].as_str().unwrap().to_lowercase().contains("unique"), "{problem}");
    assert_eq!(database.sql("SELECT count(*), sum(n) FROM items"), "2000|2001000");
}

fn savepoints_nest_and_undo_only_their_part(database: &Database) {
    let host = database.host();
    let [open, release, rollback] = ["savepoint", "release", "rollback"].map(|op| move || step(op));
    // The first write lies in a savepoint that is undone, and the call's key must outlive that.
    host.results(&[open(), insert(1), rollback(), open(), insert(2), open(), insert(3), rollback(), release()]);
    assert_eq!(database.items(), "2");
    assert_eq!(database.sql("SELECT count(output) FROM windlass_calls"), "1");

    let results = host.results(&[insert(4), open(), tolerated(insert(2)), rollback(), insert(5)]);
    assert_eq!(results[2]["error"], "constraint");
    let results = host.results(&[insert(6), tolerated(rollback()), tolerated(release()), open(), insert(7)]);
    assert_eq!([&results[1]["error"], &results[2]["error"]], ["invalid"; 2]);
    assert_eq!(database.items(), "2 4 5 6 7");
}

fn a_wrong_statement_is_a_permanent_error_that_names_the_cause(database: &Database) {
    let host = database.host();
    for (statement, cause) in [
        ("SELECT * FROM itmes", "itmes"),
        ("SELECT * FORM items", "syntax error"),
        ("SELCT 1", "SELCT"),
        ("INSERT INTO items VALUES ($1)", "takes 1 parameters, and 0 were given"),
    ] {
        let problem = host.problem(&[insert(1), query(statement)]);
        assert_says(&problem["detail"], cause);
        assert_eq!(problem["permanent"], true, "{problem}");
    }
    assert_eq!(database.items(), "");
}

/// Runs `tasks` once, with the component as `sample`.
fn run_with(component: &std::path::Path, database: &Database, tasks: &str, input: Value) -> Value {
    let (folder, url) = (Folder::new(), database.url());
    let config = format!(
        "[databases]\ndb = '{url}'\n\
         [activities.sample]\ncomponent = {component:?}\ndatabases = ['db']\nconfig = {{database = 'db'}}"
    );
    folder.write("windlass.toml", config).write("flow.yaml", workflow("flow", tasks));
    folder.run(&["run", "flow.yaml", "--input", &input.to_string()]).json(0)
}

fn the_ready_sql_activity_needs_no_code(database: &Database) {
    let tasks = r"
- create: {call: sample.execute, with: {statement: 'CREATE TABLE stock (sku text, count integer CHECK (count >= 0))'}}
- fill:
    call: sample.batch
    with: {statement: 'INSERT INTO stock VALUES ($1, $2)', parameters: '${ $workflow.input }'}
- move:
    try:
      - both:
          call: sample.transaction
          with:
            statements:
              - {statement: 'UPDATE stock SET count = count + 5 WHERE sku = $1', parameters: [rope]}
              - {statement: 'UPDATE stock SET count = count - 5 WHERE sku <> $1', parameters: [rope]}
    catch:
      do:
        - remember: {set: '${ $error }', export: {as: '${ {refusal: .detail} }'}}
- read:
    call: sample.query
    with: {statement: 'SELECT * FROM stock ORDER BY count'}
    output: {as: '${ {rows: ., refusal: $context.refusal} }'}
";
    let text = "'); DROP TABLE stock; --";
    let result = run_with(&guest("sql"), database, tasks, json!([["rope", 1], [text, 2]]));
    assert_eq!(result["rows"], json!([{"sku": "rope", "count": 1}, {"sku": text, "count": 2}]));
    assert_says(&result["refusal"], "statements[1]");
}

fn a_sample_writes_a_note(language: &str, database: &Database) {
    let Some(component) = optional_guest(language) else { return };
    let tasks = "- one: {call: sample.note}\n- two: {call: sample.note, with: {database: db, text: it's}}";
    let result = run_with(&component, database, tasks, json!({"database": "db", "text": "żółw 🐢"}));
    assert_eq!(result, json!({"count": 2}));
    assert_eq!(database.sql("SELECT text FROM notes ORDER BY text"), "it's\nżółw 🐢");
}

fn the_python_sample_writes_a_note(database: &Database) {
    a_sample_writes_a_note("python", database);
}

fn the_typescript_sample_writes_a_note(database: &Database) {
    a_sample_writes_a_note("typescript", database);
}

#[test]
fn calls_that_read_and_then_write_do_not_oversell_on_sqlite() {
    let database = Database::sqlite();
    database.sql("CREATE TABLE sold (ticket integer)");
    let folder = project(&database.url(), "");
    let tasks = r"
- rush:
    for: {in: '${ [range(40)] }'}
    metadata: {concurrency: 40}
    do:
      - buy:
          call: probe.sql
          with:
            steps:
              - {op: query, statement: 'SELECT count(*) AS sold FROM sold'}
              - {op: sleep, ms: 10}
              - {op: query, statement: 'INSERT INTO sold SELECT count(*) FROM sold RETURNING ticket'}
";
    folder.write("rush.yaml", workflow("rush", tasks));
    let sales = output(Host::start(folder).run("rush", json!({})));
    // What a buyer read still held when it wrote, so a decision taken on it would have been right.
    for sale in sales.as_array().unwrap() {
        assert_eq!(sale[0][0]["sold"], sale[2][0]["ticket"], "{sale}");
    }
    assert_eq!(database.sql("SELECT count(*), count(DISTINCT ticket), max(ticket) FROM sold"), "40|40|39");
}
