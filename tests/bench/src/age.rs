//! Millions of workflows through one PostgreSQL database, with `retention` set.

use std::ops::Range;
use std::time::{Duration, Instant};

use windlass::{PostgresStore, Runtime};
use windlass_test_support::{Postgres, rounds};

use crate::driver;
use crate::measure::{for_all, report};
use crate::steps::{Document, document};

/// A workflow's name, and its steps.
type Flow = (&'static str, u64);

const ONE_STEP: Flow = ("Child", 1);
const W1: Flow = ("Chain", 10);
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

/// A host on a server with its default settings.
struct Aging {
    postgres: Postgres,
    runtime: Runtime,
}

impl Aging {
    async fn start() -> Self {
        let retention = Duration::from_secs(rounds("WINDLASS_AGE_RETENTION_SECONDS", 60) as u64);
        let postgres = Postgres::start().expect("PostgreSQL");
        let store = PostgresStore::connect(&postgres.url()).await.unwrap();
        let builder = Runtime::builder().store(store).retention(retention).bundle(driver::bundle());
        Self { runtime: builder.start().await.unwrap(), postgres }
    }

    /// With 256 in flight. Returns how many ended in a second.
    async fn run(&self, (flow, steps): Flow, numbers: Range<usize>) -> f64 {
        let runtime = self.runtime.clone();
        let run_one = move |number: usize| {
            let runtime = runtime.clone();
            async move {
                let input = document(&number.to_string(), 0, 0);
                let output: Document = runtime.start(flow, &input).await.unwrap().output().await.unwrap();
                assert_eq!(output, document(&number.to_string(), steps, 0));
            }
        };
        let (began, count) = (Instant::now(), numbers.len());
        for_all(numbers, run_one).await;
        count as f64 / began.elapsed().as_secs_f64()
    }

    fn report_spent_since(&self, before: &Spent, workflows: usize) {
        let after = Spent::by(&self.postgres);
        let processor_ms = (after.processor_seconds - before.processor_seconds) * 1e3 / workflows as f64;
        let wal_kb = (after.wal_bytes - before.wal_bytes) / 1e3 / workflows as f64;
        report("the database's processor time for each workflow", format!("{processor_ms:.3} ms"));
        report("WAL for each workflow", format!("{wal_kb:.1} kB"));
    }
}

async fn grow_old(flow: Flow, workflows: usize) {
    let (aging, each) = (Aging::start().await, workflows / PARTS);
    let before = Spent::by(&aging.postgres);
    for part in 1..=PARTS {
        let rate = aging.run(flow, (part - 1) * each..part * each).await;
        let subject = format!("after {} workflows of {} steps", part * each, flow.1);
        report(&subject, format!("{rate:.0}/s; {}", aging.postgres.sql(SIZES)));
    }
    aging.report_spent_since(&before, each * PARTS);
    aging.runtime.shutdown().await;
}

pub async fn age() {
    let workflows = rounds("WINDLASS_AGE_WORKFLOWS", 5_000_000);
    grow_old(ONE_STEP, workflows).await;
    grow_old(W1, workflows / 20).await;
}
