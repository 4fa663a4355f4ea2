//! A call's writes happen exactly once, whatever happens to the host or the connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use windlass_test_support::{Postgres, Proxy, Verdict, eventually, rounds, workflow};

use super::{Database, Host, assert_says, output, project};

on_both_databases!(each_row_is_written_once_over_kills, a_repeated_call_finds_its_result_and_refuses_other_input);

const WAVE: &str = r"
- each:
    for: {in: '${ [range(.from; .to)] }'}
    metadata: {concurrency: 100}
    do:
      - start:
          run:
            await: false
            workflow:
              namespace: test
              name: insert
              version: latest
              # The last is slow, so that a kill finds it under way on a busy machine too.
              input: {n: '${ $item }', ms: '${ if $item + 1 == $workflow.input.to then 250 else $item % 4 * 5 end }'}
";

const INSERT: &str = r"
- persist:
    try:
      - insert:
          call: probe.sql
          with:
            steps:
              - {op: execute, statement: 'INSERT INTO items VALUES ($1)', parameters: ['${ .n }']}
              - {op: sleep, ms: '${ $workflow.input.ms }'}
    catch:
      retry: {delay: PT0.05S}
";

/// Starts `total` workflows in ten waves, and kills the host in the middle of each.
fn insert_through_kills(database: &Database, url: &str, total: usize) {
    const WAVES: usize = 10;
    /// An instance is suspended if its host goes down eight times during one call.
    const MOST_KILLS_IN_A_CALL: usize = 4;
    database.sql("CREATE TABLE items (n integer)");
    let rows_below = |n| database.sql(&format!("SELECT count(*) FROM items WHERE n < {n}")).parse::<usize>().unwrap();
    let folder = project(url, "");
    folder.write("wave.yaml", workflow("wave", WAVE)).write("insert.yaml", workflow("insert", INSERT));
    let mut kills_amid_work = 0;
    for wave in 0..WAVES {
        let (mut server, from, to) = (folder.serve(&[]), total * wave / WAVES, total * (wave + 1) / WAVES);
        let overdue = total * (wave + 1).saturating_sub(MOST_KILLS_IN_A_CALL) / WAVES;
        eventually("the oldest waves are written", || (rows_below(overdue) >= overdue).then_some(()));
        server.api.post("/v1/workflows/wave/instances", json!({"from": from, "to": to})).json(201);
        eventually("the wave is being written", || (rows_below(to) > rows_below(from)).then_some(()));
        server.kill();
        kills_amid_work += usize::from(rows_below(to) < to);
    }
    let server = folder.serve(&[]);
    eventually("all have completed", || {
        assert_eq!([server.api.count("faulted"), server.api.count("suspended")], [Some(0); 2]);
        (server.api.count("completed")? == (total + WAVES) as u64).then_some(())
    });
    assert_eq!(database.sql("SELECT count(*), count(DISTINCT n) FROM items"), format!("{total}|{total}"));
    assert!(kills_amid_work > 0);
    println!("figure: {total} rows, each once, after {WAVES} kills of which {kills_amid_work} came amid writes");
}

fn each_row_is_written_once_over_kills(database: &Database) {
    insert_through_kills(database, &database.url(), rounds("WINDLASS_SQL_WORKFLOWS", 200));
}

#[test]
fn each_row_is_written_once_over_kills_through_a_pooler() {
    let Some(postgres) = Postgres::start_pooled() else { return };
    each_row_is_written_once_over_kills(&Database::Postgres(postgres));
}

#[test]
fn each_row_is_written_once_over_kills_and_connections_cut_around_commit() {
    let Some(postgres) = Postgres::start() else { return };
    let (proxy, commits) = (Proxy::to(postgres.port), Arc::new(AtomicUsize::new(0)));
    let counted = commits.clone();
    proxy.rule(move |is_from_client, piece| {
        let is_commit = is_from_client && piece.windows(7).any(|word| word == b"COMMIT;");
        match is_commit.then(|| counted.fetch_add(1, SeqCst) % 10) {
            Some(3) => Verdict::Cut,
            Some(8) => Verdict::PassAndCut,
            _ => Verdict::Pass,
        }
    });
    let (url, total) = (postgres.url_by(proxy.port), rounds("WINDLASS_SQL_WORKFLOWS", 1000));
    insert_through_kills(&Database::Postgres(postgres), &url, total);
    assert!(commits.load(SeqCst) > total, "the proxy must see every COMMIT, and some twice");
    println!("figure: {} connections were cut around COMMIT", commits.load(SeqCst) / 5);
}

/// A store restored from a backup knows nothing of the calls since, as after a crash just before a save.
fn a_repeated_call_finds_its_result_and_refuses_other_input(database: &Database) {
    let tasks = r"
- order: {listen: {to: {one: {with: {type: order}}}}}
- book:
    call: probe.sql
    with:
      steps:
        - {op: execute, statement: 'INSERT INTO items VALUES ($1)', parameters: ['${ .[0] }']}
        - {op: query, statement: 'SELECT count(*) AS count, CAST(random() AS text) AS draw FROM items'}
";
    database.sql("CREATE TABLE items (n integer)");
    let folder = project(&database.url(), "");
    folder.write("book.yaml", workflow("book", tasks));
    let Host { server, folder } = Host::start(folder);
    server.api.post("/v1/workflows/book/instances?id=one", "{}").json(201);
    server.api.until_status("one", "waiting");
    folder.run(&["export", "backup", "--json"]).json(0);
    drop(server);

    let [first, same, other] = [("first", 1), ("same", 1), ("other", 2)].map(|(store, n)| {
        folder.run(&["import", "backup", "--store", store, "--json"]).json(0);
        let server = folder.serve(&["--store", store]);
        let event = json!({"specversion": "1.0", "id": store, "source": "/shop", "type": "order", "data": n});
        server.api.post("/v1/instances/one/events", event).json(202);
        server.api.get("/v1/instances/one?wait=110s").json(200)
    });
    assert_eq!(output(first), output(same));
    assert_says(&other["error"]["detail"], "with other input");
    assert_eq!((&other["error"]["status"], &other["error"]["permanent"]), (&json!(409), &json!(true)));
    assert_eq!(database.items(), "1");
}
