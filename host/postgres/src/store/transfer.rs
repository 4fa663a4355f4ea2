//! Export and import.

use futures_util::TryStreamExt;
use itertools::Itertools;
use tokio::sync::mpsc;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};
use windlass_store::{
    Belongings, HistoryBatch, InstanceRecords, Part, QueuePlace, Receipt, Record, Register, RetainedEvent, StoreError,
    StoreResult, Usage, WholeInstance,
};

use super::arguments::{self, Supplies, uuids};
use super::connections::{Connections, Parameter, failed};
use super::rows::{self, HEAD, bytes, get, number, text};

const PAGE: usize = 500;

/// Each instance's state, and then all its belongings. The rows come as they are found, so none waits in memory.
const BELONGINGS: &str = "
    SELECT b.* FROM unnest($1) page (serial), LATERAL (
        SELECT 'state' AS kind, 0::bigint AS number, NULL::timestamptz AS at, NULL::uuid AS identity,
               NULL::uuid AS digest, state AS body, NULL::uuid[] AS topics
        FROM windlass.instance_rows WHERE serial = page.serial
        UNION ALL (SELECT 'part', id, NULL, NULL, digest, windlass.bytes_of(bytes, digest), NULL
                   FROM windlass.parts WHERE serial = page.serial ORDER BY id)
        UNION ALL (SELECT 'history', first, NULL, NULL, NULL, bytes, NULL
                   FROM windlass.history WHERE serial = page.serial ORDER BY first)
        UNION ALL (SELECT CASE WHEN is_filed THEN 'filed' ELSE 'letter' END, number, at, identity, digest,
                          windlass.bytes_of(body, digest), topics
                   FROM windlass.letters WHERE serial = page.serial ORDER BY is_filed, number)
        UNION ALL (SELECT 'receipt', 0, expires, identity, NULL, answer, NULL FROM windlass.received
                   WHERE serial = (SELECT coalesce(mailbox, serial) FROM windlass.instance_rows WHERE serial = page.serial)
                   ORDER BY identity)
        UNION ALL (SELECT 'archive', id, NULL, NULL, digest, windlass.bytes_of(bytes, digest), NULL
                   FROM windlass.archive WHERE serial = page.serial ORDER BY id)
        OFFSET 0) b";

/// An export under way.
struct Export<'a> {
    client: &'a Client,
    sink: &'a mpsc::Sender<Record>,
}

/// In one transaction. It stops early if nobody receives any more.
pub(super) async fn export(client: &Client, sink: &mpsc::Sender<Record>) -> StoreResult<()> {
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0;
        SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0";
    let export = Export { client, sink };
    let send_all = async {
        client.batch_execute(begin).await.map_err(failed)?;
        export.each("SELECT * FROM windlass.named_records ORDER BY name", register).await?;
        let mut after = 0;
        while let Some(last) = export.instances(after).await? {
            after = last;
        }
        let events = "SELECT tenant, identity, at, topics, digest, windlass.bytes_of(body, digest) AS body
            FROM windlass.events ORDER BY tenant, identity";
        export.each(events, event).await?;
        let tallies = "SELECT tenant, name, sum(amount)::bigint AS amount FROM windlass.tallies
            WHERE NOT starts_with(name, '#') GROUP BY 1, 2 HAVING sum(amount) <> 0 ORDER BY 1, 2";
        export.each(tallies, tally).await?;
        export.each("SELECT * FROM windlass.submissions ORDER BY position", submission).await?;
        client.batch_execute("COMMIT").await.map_err(failed)
    };
    tokio::select! {
        sent = send_all => sent,
        () = sink.closed() => Ok(()),
    }
}

fn register(row: &Row) -> StoreResult<Record> {
    Ok(Record::Register(get(row, "name")?, Register { version: number(row, "version")?, bytes: bytes(row, "bytes")? }))
}

fn event(row: &Row) -> StoreResult<Record> {
    Ok(Record::Event(RetainedEvent {
        tenant: text(row, "tenant")?,
        identity: get(row, "identity")?,
        at: get(row, "at")?,
        topics: rows::topics(row, "topics")?,
        body: rows::payload(row, "body")?,
    }))
}

fn tally(row: &Row) -> StoreResult<Record> {
    Ok(Record::Tally(Usage { tenant: text(row, "tenant")?, name: text(row, "name")?, amount: get(row, "amount")? }))
}

fn submission(row: &Row) -> StoreResult<Record> {
    Ok(Record::Submission(rows::submission(row)?.into()))
}

fn instance(head: &Row, state: Vec<u8>) -> StoreResult<WholeInstance> {
    let place = |queue| {
        let letter: Option<Vec<u8>> = get(head, "letter")?;
        let limit = get::<i32>(head, "most")?.unsigned_abs();
        StoreResult::Ok(QueuePlace {
            queue,
            position: number(head, "position")?,
            limit,
            letter: letter.map(Into::into),
        })
    };
    Ok(WholeInstance {
        summary: rows::head(head)?.summary,
        state,
        topics: rows::topics(head, "topics")?,
        queue: get::<Option<_>>(head, "queue")?.map(place).transpose()?,
        belongings: Belongings::default(),
    })
}

fn add_belonging(belongings: &mut Belongings, row: &Row) -> StoreResult<()> {
    let part = || StoreResult::Ok(Part { id: number(row, "number")?, payload: rows::payload(row, "body")? });
    match get(row, "kind")? {
        "part" => belongings.parts.push(part()?),
        "archive" => belongings.archive.push(part()?),
        "history" => belongings.history.push(HistoryBatch { first: number(row, "number")?, bytes: get(row, "body")? }),
        "letter" => belongings.letters.push(rows::letter(row)?),
        "filed" => belongings.filed.push((rows::letter(row)?, rows::topics(row, "topics")?)),
        _ => {
            let receipt = Receipt { expires: get(row, "at")?, answer: bytes(row, "body")? };
            belongings.receipts.push((get(row, "identity")?, receipt));
        }
    }
    Ok(())
}

impl Export<'_> {
    async fn send(&self, record: Option<Record>) {
        if let Some(record) = record {
            let _ = self.sink.send(record).await;
        }
    }

    async fn each(&self, statement: &str, read: fn(&Row) -> StoreResult<Record>) -> StoreResult<()> {
        let no_parameters: [Parameter<'_>; 0] = [];
        let mut found = std::pin::pin!(self.client.query_typed_raw(statement, no_parameters).await.map_err(failed)?);
        while let Some(row) = found.try_next().await.map_err(failed)? {
            self.send(Some(read(&row)?)).await;
        }
        Ok(())
    }

    /// Returns the last serial of the page, if it had any.
    async fn instances(&self, after: i64) -> StoreResult<Option<i64>> {
        let page = format!(
            "SELECT {HEAD}, queue, position, most, letter,
                    ARRAY(SELECT topic FROM windlass.subscriptions s WHERE s.serial = h.serial ORDER BY topic) AS topics
             FROM windlass.heads h LEFT JOIN windlass.queued USING (serial) WHERE serial > $1 ORDER BY serial LIMIT {PAGE}"
        );
        let heads = self.client.query_typed(&page, &[(&after, Type::INT8)]).await.map_err(failed)?;
        let serials: Vec<i64> = heads.iter().map(|head| get(head, "serial")).try_collect()?;
        let found = self.client.query_typed_raw(BELONGINGS, [(&serials, Type::INT8_ARRAY)]).await.map_err(failed)?;
        let mut found = std::pin::pin!(found);
        let mut heads = heads.iter();
        let mut current: Option<InstanceRecords> = None;
        while let Some(row) = found.try_next().await.map_err(failed)? {
            if get::<&str>(&row, "kind")? == "state" {
                let head = heads.next().ok_or_else(|| StoreError::Unavailable("it sent a row too many".into()))?;
                let next = InstanceRecords::of(instance(head, get(&row, "body")?)?);
                self.send(current.replace(next).map(InstanceRecords::finish)).await;
            } else if let Some(records) = &mut current {
                self.send(records.take_if_full()).await;
                add_belonging(&mut records.belongings, &row)?;
                records.bytes += row.raw_size_bytes();
            }
        }
        self.send(current.map(InstanceRecords::finish)).await;
        Ok(serials.last().copied())
    }
}

pub(super) async fn import(connections: &Connections, records: &[Record]) -> StoreResult<()> {
    let mut supplies = Supplies::default();
    let mut named = Vec::new();
    let mut instances = Vec::new();
    let mut belongings = Vec::new();
    let mut events = Vec::new();
    let mut sums = Vec::new();
    let mut submissions = Vec::new();
    for record in records {
        match record {
            Record::Register(name, Register { version, bytes }) => {
                named.push(arguments::NamedRecord { name, version: *version as i64, bytes });
            }
            Record::Instance(instance) => {
                instances.push(arguments::Imported::of(instance));
                belongings.push(arguments::Belongings::of(&instance.summary.key, &instance.belongings, &mut supplies));
            }
            Record::More(key, more) => belongings.push(arguments::Belongings::of(key, more, &mut supplies)),
            Record::Event(RetainedEvent { tenant, identity, at, topics, body }) => {
                let body = supplies.body(body);
                events.push(arguments::Event { tenant, identity: *identity, at: *at, topics: uuids(topics), body });
            }
            Record::Tally(usage) => sums.push(arguments::Usage::of(usage, 0)),
            Record::Submission(submission) => submissions.push(arguments::Submission::of(submission)),
        }
    }
    let types = connections.types().await?;
    let supplied = supplies.into_list();
    let parameters: [Parameter<'_>; 7] = [
        (&named, types.array("named_record")?),
        (&instances, types.array("imported")?),
        (&belongings, types.array("belongings")?),
        (&events, types.array("event")?),
        (&sums, types.array("usage")?),
        (&supplied, types.array("shared_bytes")?),
        (&submissions, types.array("submission")?),
    ];
    let statement = "SELECT windlass.import(records => $1, instances => $2, belongings => $3, events => $4, sums => $5,
        supplied => $6), windlass.import_submissions($7)";
    connections.query(statement, &parameters).await.map(drop)
}

/// The hosts' table is left alone, so that leases are renewed meanwhile.
pub(super) async fn compact(client: &Client) -> StoreResult<()> {
    let tables = "instance_rows parts archive history letters filings received subscriptions events retained shared \
                  labelled queued named_records counts tallies submissions";
    for table in tables.split_whitespace() {
        client.batch_execute(&format!("VACUUM (FULL, ANALYZE) windlass.{table}")).await.map_err(failed)?;
    }
    Ok(())
}
