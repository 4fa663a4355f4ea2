//! What the first release stored opens whole, also when its upgrade is interrupted.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use itertools::Itertools;
use windlass_core::instance::{Snapshot, Status};
use windlass_core::saved;
use windlass_postgres::PostgresStore;
use windlass_sled::SledStore;
use windlass_store::conformance::fixture::*;
use windlass_store::{MemoryStore, Record, STORED_BYTES, Selector};
use windlass_test_support::{Folder, Postgres, Process, Proxy, Verdict, or_skip, program, root};

use crate::empty;

/// The fixtures' tenant.
const DEFAULT: &str = "default";

fn fixture(name: &str) -> PathBuf {
    root().join("tests/system/fixtures/format-1").join(name)
}

#[track_caller]
fn run(command: &mut Command) {
    let ran = Process::spawn(command).finish();
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
}

fn old_sled() -> Folder {
    let folder = Folder::new();
    run(folder.program("tar").args(["--no-same-owner", "-xzf"]).arg(fixture("sled.tar.gz")));
    folder
}

fn restore_old_schema(server: &Postgres) {
    server.sql("DROP SCHEMA IF EXISTS windlass CASCADE");
    run(server.psql().stdin(File::open(fixture("postgres.sql")).unwrap()));
}

/// The records that the first release exported from the sled fixture.
fn old_export() -> Vec<Record> {
    let file = fs::read(fixture("sled.export")).unwrap();
    let mut rest = file.strip_prefix(b"windlass export\n").unwrap();
    let next = || {
        let (length, after_length) = rest.split_first_chunk().unwrap();
        let (record, after_record) = after_length.split_at(u64::from_le_bytes(*length) as usize);
        rest = after_record;
        (!record.is_empty()).then(|| saved::decode(record).unwrap())
    };
    std::iter::from_fn(next).collect()
}

async fn assert_has_the_old_export(store: &Subject) {
    let found = store.exported().await;
    let expected = old_export();
    assert_eq!(found.len(), expected.len());
    for record in expected {
        assert!(found.contains(&record), "{record:?}");
    }
}

/// Checks what each of the fixtures has in common, and claims what is due.
async fn check_whole(store: &Subject) {
    let records = store.exported().await;
    assert!(records.iter().any(|record| matches!(record, Record::Register(..))));
    let instances = records.iter().filter_map(|record| match record {
        Record::Instance(instance) => Some(instance),
        _ => None,
    });
    let instances = instances.filter(|instance| &*instance.summary.key.tenant == DEFAULT).collect_vec();
    assert_eq!(instances.len(), 14);
    let mut total_bytes = 0;
    for instance in &instances {
        let summary = &instance.summary;
        let stored = store.load(&summary.key).await.unwrap().unwrap();
        let snapshot = Snapshot::decode(&stored.state, &stored.parts).unwrap();
        assert!(summary.standing.tags.contains(&windlass_store::Tag::text_of(&snapshot.identity().deployment)));
        assert_eq!(summary.standing.details.is_resumable, &*summary.key.id == "faulted");
        assert_eq!(summary.standing.details.damage, None);
        assert_eq!(summary.letters, instance.belongings.letters.len() as u64);
        let history = store.history(&summary.key, 0, u64::MAX).await.unwrap();
        assert_eq!(history.first().map(|batch| batch.first), (summary.history_len > 0).then_some(0));
        total_bytes += summary.standing.stored_bytes + summary.mail_bytes;
    }
    assert!(instances.iter().any(|instance| !instance.belongings.parts.is_empty()));
    assert!(instances.iter().any(|instance| !instance.topics.is_empty()));
    assert!(
        instances.iter().any(|instance| instance.summary.mail_bytes > 0 && !instance.belongings.receipts.is_empty())
    );
    assert_eq!(store.tally(DEFAULT, STORED_BYTES).await, Ok(total_bytes));
    for (tag, count) in instances.iter().flat_map(|instance| &instance.summary.standing.tags).counts() {
        assert_eq!(store.tally(DEFAULT, &tag.tally()).await, Ok(count as u64));
    }
    for (status, count) in [(Status::Waiting, 7), (Status::Running, 3), (Status::Suspended, 1), (Status::Faulted, 1)] {
        let selector = Selector { statuses: vec![status], ..Selector::default() };
        assert_eq!(store.list(DEFAULT, &selector, None, 99).await.unwrap().heads.len(), count, "{status:?}");
        assert_eq!(store.count(DEFAULT, &selector).await, Ok(count as u64));
    }

    // With the id of the host that was killed, whose lease is then over whatever the clock says.
    let host = store.host("fixture").await;
    let claimed = store.claim_all(&*host).await;
    assert!(["call", "compensating", "parallel"].iter().all(|id| claimed.contains(&(*id).into())), "{claimed:?}");
    let runs = instances.iter().map(|instance| instance.summary.run()).collect();
    store.purge(runs, true).await.unwrap();
    assert_eq!(store.counts(DEFAULT).await, Ok(Vec::new()));
    assert_eq!(store.tallies(DEFAULT, "").await, Ok(Vec::new()));
}

#[tokio::test]
async fn a_sled_folder_opens_with_all_that_its_export_has() {
    let folder = old_sled();
    let store = Subject::of(SledStore::open(folder.join("store")).unwrap());
    assert_has_the_old_export(&store).await;
    check_whole(&store).await;
    assert_eq!(fs::read(folder.join("store/windlass-store")).unwrap()[0], 2, "this keeps the first release out");
}

#[tokio::test]
async fn an_export_imports_whole() {
    let Some(server) = Postgres::start() else { return };
    for store in [Subject::of(MemoryStore::new()), Subject::of(empty(&server).await)] {
        store.import(old_export()).await.unwrap();
        assert_has_the_old_export(&store).await;
        check_whole(&store).await;
    }
}

#[tokio::test]
async fn a_schema_opens_whole_and_refuses_the_hosts_of_its_release() {
    let Some(server) = Postgres::start() else { return };
    restore_old_schema(&server);
    let url = server.url();
    let rivals = futures_util::future::try_join_all((0..3).map(|_| PostgresStore::connect(&url))).await;
    check_whole(&Subject::of(rivals.unwrap().remove(0))).await;
    for call in ["SELECT windlass.renew(1, 5000000, 0)", "SELECT windlass.join_as('old', 5000000)"] {
        let refusal = Process::spawn(server.psql().args(["-c", call])).finish().stderr;
        assert!(refusal.contains("stop this host, and start a newer windlass"), "{refusal}");
    }
}

#[tokio::test]
async fn an_upgrade_of_a_schema_that_is_cut_off_at_any_point_goes_on() {
    const COLUMNS: &str = "version, input_digest, group_id, workflow, status, task, error_type, program, created_at,
        updated_at, revision, history_len, state";
    let Some(server) = Postgres::start() else { return };
    let proxy = Proxy::to(server.port);
    for last_piece in 1.. {
        restore_old_schema(&server);
        // Enough for several transactions.
        server.sql(&format!(
            "INSERT INTO windlass.instance_rows (tenant, id, {COLUMNS})
             SELECT 'more', n, {COLUMNS} FROM windlass.instance_rows, generate_series(1, 300) n WHERE id = 'ended'"
        ));
        let mut pieces = 0;
        proxy.rule(move |is_from_client, _| {
            pieces += u32::from(is_from_client);
            if is_from_client && pieces == last_piece { Verdict::PassAndCut } else { Verdict::Pass }
        });
        let has_got_through = PostgresStore::connect(&server.url_by(proxy.port)).await.is_ok();
        let store = Subject::of(PostgresStore::connect(&server.url()).await.unwrap());
        assert_eq!(store.tallies("more", "#").await.unwrap().iter().map(|(_, sum)| *sum).min(), Some(300));
        check_whole(&store).await;
        if has_got_through {
            assert!(last_piece > 15);
            return;
        }
    }
}

/// The test runs itself under `strace`, which kills it at one call after another.
#[tokio::test]
async fn an_upgrade_of_a_sled_folder_that_is_killed_at_any_point_goes_on() {
    const FOLDER: &str = "WINDLASS_FOLDER_TO_UPGRADE";
    const TEST: &str = "format1::an_upgrade_of_a_sled_folder_that_is_killed_at_any_point_goes_on";
    if let Some(folder) = std::env::var_os(FOLDER) {
        SledStore::open(folder).unwrap();
        return;
    }
    let Some(strace) = or_skip(program("strace"), "strace is not installed") else { return };
    let mut kills = 0;
    for calls in ["/^rename", "/^unlink", "/^mkdir", "fsync", "fdatasync", "pwrite64"] {
        for number in 1.. {
            let folder = old_sled();
            let mut command = folder.program(&strace);
            command.args(["-f", "-o", "/dev/null", "-e", &format!("inject={calls}:signal=KILL:when={number}")]);
            command.arg(std::env::current_exe().unwrap()).args(["--exact", TEST]).env(FOLDER, folder.join("store"));
            let ran = Process::spawn(&mut command).finish();
            let store = Subject::of(SledStore::open(folder.join("store")).unwrap());
            println!("killed at {calls} {number}");
            assert_has_the_old_export(&store).await;
            if ran.status.is_some() {
                assert_eq!(ran.status, Some(0), "{ran:?}");
                break;
            }
            kills += 1;
        }
    }
    println!("{kills} kills");
    assert!(kills > 20);
}
