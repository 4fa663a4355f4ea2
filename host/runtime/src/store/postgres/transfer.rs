//! Export and import, each in one transaction on a connection of its own.

use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use itertools::Itertools;
use tokio::sync::mpsc;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Statement};
use uuid::Uuid;
use windlass_core::event::Topic;

use super::rows::{self, by_serial, number, text};
use crate::store::{HistoryBatch, Record, Register, RetainedEvent, StoreResult, WholeInstance};

const PAGE: i64 = 100;

/// Stops early if nobody receives any more.
pub(super) async fn export(client: &Client, sink: &mpsc::Sender<Record>) -> StoreResult<()> {
    client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let mut registers =
        std::pin::pin!(client.query_raw("SELECT * FROM windlass.registers ORDER BY name", [0_i32; 0]).await?);
    while let Some(row) = registers.try_next().await? {
        let register =
            Register { version: number(&row, "version")?, bytes: row.try_get::<_, Vec<u8>>("bytes")?.into() };
        drop(sink.send(Record::Register(row.try_get("name")?, register)).await);
    }
    let mut after = 0;
    while let Some(last) = export_instances(client, after, sink).await?.filter(|_| !sink.is_closed()) {
        after = last;
    }
    let mut events =
        std::pin::pin!(client.query_raw("SELECT * FROM windlass.events ORDER BY tenant, identity", [0_i32; 0]).await?);
    while let Some(row) = events.try_next().await?.filter(|_| !sink.is_closed()) {
        let (topics, body): (Vec<Uuid>, Vec<u8>) = (row.try_get("topics")?, row.try_get("body")?);
        let (tenant, identity, at) = (text(&row, "tenant")?, row.try_get("identity")?, row.try_get("at")?);
        drop(
            sink.send(Record::Event(RetainedEvent {
                tenant,
                identity,
                at,
                topics: topics.into_iter().map(Topic).collect(),
                body: body.into(),
            }))
            .await,
        );
    }
    Ok(())
}

/// Returns the last serial of the page, if it had any.
async fn export_instances(client: &Client, after: i64, sink: &mpsc::Sender<Record>) -> StoreResult<Option<i64>> {
    let heads = client
        .query("SELECT * FROM windlass.heads WHERE serial > $1 ORDER BY serial LIMIT $2", &[&after, &PAGE])
        .await?;
    let Some(last) = heads.last().map(|row| row.try_get::<_, i64>("serial")).transpose()? else { return Ok(None) };
    let of = async |table: &str, order: &str| {
        client
            .query(
                &format!("SELECT * FROM windlass.{table} WHERE serial > $1 AND serial <= $2 ORDER BY serial, {order}"),
                &[&after, &last],
            )
            .await
    };
    let (history, letters, received, topics) = tokio::try_join!(
        of("history", "first"),
        of("letters", "number"),
        of("received", "identity"),
        of("subscriptions", "topic")
    )?;
    let mut history =
        by_serial(&history, |row| Ok(HistoryBatch { first: number(row, "first")?, bytes: row.try_get("bytes")? }))?;
    let (mut letters, mut topics) =
        (by_serial(&letters, rows::letter)?, by_serial(&topics, |row| Ok(Topic(row.try_get("topic")?)))?);
    let mut received = by_serial(&received, |row| Ok(row.try_get::<_, Uuid>("identity")?))?;
    for row in &heads {
        let (serial, stored) = (number(row, "serial")?, rows::instance(row)?);
        let whole = WholeInstance {
            summary: stored.head.summary,
            state: stored.state,
            parts: stored.parts,
            history: history.remove(&serial).unwrap_or_default(),
            letters: letters.remove(&serial).unwrap_or_default(),
            received: received.remove(&serial).unwrap_or_default(),
            topics: topics.remove(&serial).unwrap_or_default(),
        };
        drop(sink.send(Record::Instance(Box::new(whole))).await);
    }
    Ok(Some(last))
}

const IMPORT_INSTANCE: &str = "WITH created AS (
        INSERT INTO windlass.instance_rows (tenant, id, version, parent, input_digest, group_id, workflow, status, task,
            error_type, program, created_at, updated_at, wake_at, revision, posted, seen, history_len, takeovers, blocked, state)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21) RETURNING serial),
    parts AS (INSERT INTO windlass.parts SELECT * FROM created, unnest($22::bigint[], $23::bytea[])),
    history AS (INSERT INTO windlass.history SELECT * FROM created, unnest($24::bigint[], $25::bytea[])),
    letters AS (INSERT INTO windlass.letters SELECT * FROM created, unnest($26::bigint[], $27::timestamptz[], $28::uuid[], $29::bytea[])),
    received AS (INSERT INTO windlass.received SELECT * FROM created, unnest($30::uuid[]))
    INSERT INTO windlass.subscriptions SELECT *, $1 FROM created, unnest($31::uuid[])";

pub(super) async fn import(client: &Client, records: &[Record]) -> StoreResult<()> {
    client.batch_execute("BEGIN").await?;
    let keys = records
        .iter()
        .filter_map(|record| if let Record::Instance(instance) = record { Some(&instance.summary.key) } else { None });
    let (tenants, ids): (Vec<_>, Vec<_>) = keys.map(|key| (&*key.tenant, &*key.id)).unzip();
    let replace = "SELECT windlass.delete_instances(ARRAY(
        SELECT serial FROM windlass.instance_rows JOIN unnest($1::text[], $2::text[]) k (tenant, id) USING (tenant, id)))";
    client.execute(replace, &[&tenants, &ids]).await?;
    let insert = client.prepare(IMPORT_INSTANCE).await?;
    try_join_all(records.iter().map(|record| import_one(client, &insert, record))).await?;
    Ok(client.batch_execute("COMMIT").await?)
}

async fn import_one(client: &Client, insert: &Statement, record: &Record) -> Result<u64, tokio_postgres::Error> {
    let instance = match record {
        Record::Instance(instance) => instance,
        Record::Register(name, register) => {
            let put = "INSERT INTO windlass.registers VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET version = $2, bytes = $3";
            return client.execute(put, &[name, &(register.version as i64), &&register.bytes[..]]).await;
        }
        Record::Event(event) => {
            let topics = event.topics.iter().map(|topic| topic.0).collect_vec();
            return client
                .execute(
                    "SELECT windlass.retain($1, $2, $3, $4, $5)",
                    &[&&*event.tenant, &event.identity, &event.at, &topics, &&event.body[..]],
                )
                .await;
        }
    };
    let (summary, letters) = (&instance.summary, &instance.letters);
    let values: [&(dyn ToSql + Sync); 31] = [
        &&*summary.key.tenant,
        &&*summary.key.id,
        &&*summary.origin.version,
        &summary.origin.parent.as_deref(),
        &summary.origin.input_digest,
        &summary.group.digest(&summary.key.tenant),
        &&*summary.group.workflow,
        &summary.status().as_str(),
        &summary.group.task.as_deref(),
        &summary.group.error_type.as_deref(),
        &&*summary.program,
        &summary.created_at,
        &summary.updated_at,
        &summary.wake_at,
        &(summary.revision as i64),
        &(summary.posted as i64),
        &(summary.seen as i64),
        &(summary.history_len as i64),
        &(summary.takeovers as i32),
        &summary.blocked,
        &instance.state,
        &instance.parts.iter().map(|(id, _)| *id as i64).collect_vec(),
        &instance.parts.iter().map(|(_, bytes)| bytes).collect_vec(),
        &instance.history.iter().map(|batch| batch.first as i64).collect_vec(),
        &instance.history.iter().map(|batch| &batch.bytes).collect_vec(),
        &letters.iter().map(|letter| letter.number as i64).collect_vec(),
        &letters.iter().map(|letter| letter.at).collect_vec(),
        &letters.iter().map(|letter| letter.identity).collect_vec(),
        &letters.iter().map(|letter| &letter.body[..]).collect_vec(),
        &instance.received,
        &instance.topics.iter().map(|topic| topic.0).collect_vec(),
    ];
    client.execute(insert, &values).await
}
