//! Millions of workflows through one PostgreSQL database, with `retention` set.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use windlass::{PostgresStore, Runtime};
use windlass_test_support::{Postgres, rounds};

use crate::driver;
use crate::measure::{for_all, report};

const PARTS: usize = 10;
/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

const SIZES: &str = "
    SELECT format('%s kept; MB: instances %s, history %s, all %s',
        (SELECT sum(count) FROM windlass.counts),
        pg_total_relation_size('windlass.instance_rows') / 1000000,
        pg_total_relation_size('windlass.history') / 1000000,
        (SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables) / 1000000)";

/// What the server has spent, with its vacuums and checkpoints.
struct Spent {
    processor_seconds: f64,
    wal_bytes: f64,
}

/// The processor time of a process, and of all that descend from it, living or ended.
fn ticks_of_family(process: &str) -> u64 {
    let read = |file: &str| std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
    let stat = read("stat");
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let own: u64 = after_name.split_whitespace().skip(11).take(4).map(|ticks| ticks.parse::<u64>().unwrap()).sum();
    own + read(&format!("task/{process}/children")).split_whitespace().map(ticks_of_family).sum::<u64>()
}

impl Spent {
    fn by(postgres: &Postgres) -> Self {
        Self {
            processor_seconds: ticks_of_family(&postgres.process_id().to_string()) as f64 / TICKS_PER_SECOND,
            wal_bytes: postgres.sql("SELECT pg_current_wal_insert_lsn() - '0/0'").parse().unwrap(),
        }
    }
}

/// W1 with 256 in flight, on a server with its default settings.
pub async fn age() {
    let each = rounds("WINDLASS_AGE_WORKFLOWS", 5_000_000) / PARTS;
    let retention = Duration::from_secs(rounds("WINDLASS_AGE_RETENTION_SECONDS", 60) as u64);
    let postgres = Postgres::start().expect("PostgreSQL");
    let store = PostgresStore::connect(&postgres.url()).await.unwrap();
    let runtime = Runtime::builder().store(store).retention(retention).bundle(driver::bundle()).start().await.unwrap();
    let run_one = {
        let runtime = runtime.clone();
        move |number: usize| {
            let runtime = runtime.clone();
            async move {
                let input = json!({"id": number.to_string(), "n": 0, "sleep_ms": 0, "pad": "x".repeat(140)});
                let output: Value = runtime.start("Chain", &input).await.unwrap().output().await.unwrap();
                assert_eq!(output["n"], 10);
            }
        }
    };

    let before = Spent::by(&postgres);
    for part in 0..PARTS {
        let began = Instant::now();
        for_all(part * each..(part + 1) * each, run_one.clone()).await;
        let rate = each as f64 / began.elapsed().as_secs_f64();
        report(&format!("after {} workflows", (part + 1) * each), format!("{rate:.0}/s; {}", postgres.sql(SIZES)));
    }
    let after = Spent::by(&postgres);
    let total = (each * PARTS) as f64;
    let processor_ms = (after.processor_seconds - before.processor_seconds) * 1e3 / total;
    report("the database's processor time for each workflow", format!("{processor_ms:.3} ms"));
    report("WAL for each workflow", format!("{:.1} kB", (after.wal_bytes - before.wal_bytes) / 1e3 / total));
    runtime.shutdown().await;
}
