//! The statements that read.

use std::collections::HashMap;

use itertools::Itertools;
use tokio_postgres::Row;
use tokio_postgres::types::Type;
use uuid::Uuid;
use windlass_core::Time;
use windlass_store::{
    Cursor, Head, HistoryBatch, HostRecord, InstanceKey, Letters, Receipt, Report, Sets, StoreResult, StoredInstance,
    Tray, Window,
};

use super::arguments::uuids;
use super::connections::{Connections, Parameter, only};
use super::rows::{self, HEAD, bytes, get, number, text};

/// The members of the sets in `$1` that are within the window in `$2` to `$4`, for each set by itself.
fn members_of(sets: &Sets) -> (&Vec<Uuid>, String) {
    let (ids, index) = match sets {
        Sets::Groups(ids) => (ids, "windlass.instance_rows WHERE group_id"),
        Sets::Labels(ids) => (ids, "windlass.labelled WHERE label_set"),
    };
    let within = "created_at >= coalesce($2, '-infinity') AND (created_at, serial) < (coalesce($3, 'infinity'), $4)";
    (ids, format!("SELECT created_at, serial FROM {index} = s.id AND {within}"))
}

impl Connections {
    /// `$1` and `$2` are the tenant and the id.
    pub async fn by_key(&self, statement: &str, key: &InstanceKey, more: &[Parameter<'_>]) -> StoreResult<Vec<Row>> {
        let name: [Parameter<'_>; 2] = [(&&*key.tenant, Type::TEXT), (&&*key.id, Type::TEXT)];
        self.query(statement, &[&name, more].concat()).await
    }

    pub async fn hosts(&self) -> StoreResult<(Time, Vec<HostRecord>)> {
        let hosts = "SELECT statement_timestamp() AS now, h.* FROM (SELECT) one LEFT JOIN windlass.hosts h ON true
            ORDER BY epoch";
        let mut now = Time::default();
        let mut records = Vec::new();
        for row in self.query(hosts, &[]).await? {
            now = get(&row, "now")?;
            let Some(lease_until) = get(&row, "lease_until")? else { continue };
            records.push(HostRecord {
                id: text(&row, "id")?,
                epoch: number(&row, "epoch")?,
                started_at: get(&row, "started_at")?,
                lease_until,
                report: Report { loaded: number(&row, "loaded")?, bytes: bytes(&row, "report")? },
            });
        }
        Ok((now, records))
    }

    /// Each with the first page of its inbox.
    pub async fn claimed(&self, serials: &Vec<i64>) -> StoreResult<Vec<(StoredInstance, Letters)>> {
        let loads = "SELECT l.* FROM unnest($1) s (serial),
            LATERAL (SELECT * FROM windlass.loads WHERE serial = s.serial LIMIT 1) l";
        let mut instances = Vec::new();
        let mut with_mail = HashMap::new();
        for row in self.query(loads, &[(serials, Type::INT8_ARRAY)]).await? {
            let instance = rows::instance(&row)?;
            if instance.head.summary.letters > 0 {
                with_mail.insert(get::<i64>(&row, "serial")?, instances.len());
            }
            instances.push((instance, Letters::default()));
        }
        if with_mail.is_empty() {
            return Ok(instances);
        }
        // After the heads, so that the letters include all that those count.
        let pages = format!(
            "SELECT s.serial, l.* FROM unnest($1) s (serial), windlass.letter_page(s.serial, 'inbox', NULL, 0, {}, {}) l",
            Letters::PAGE,
            Letters::PAGE_BYTES
        );
        let serials = with_mail.keys().copied().collect_vec();
        for row in self.query(&pages, &[(&serials, Type::INT8_ARRAY)]).await? {
            let (instance, page) = &mut instances[with_mail[&get(&row, "serial")?]];
            if number(&row, "number")? <= instance.head.summary.posted {
                rows::add_letter(page, &row)?;
            }
        }
        Ok(instances)
    }

    pub async fn letters(&self, key: &InstanceKey, tray: Tray, after: u64, limit: usize) -> StoreResult<Letters> {
        let (tray, topics) = match &tray {
            Tray::Inbox => ("inbox", Vec::new()),
            Tray::Filed => ("filed", Vec::new()),
            Tray::FiledUnder(topics) => ("topics", uuids(topics)),
        };
        let parameters: [Parameter<'_>; 5] = [
            (&tray, Type::TEXT),
            (&topics, Type::UUID_ARRAY),
            (&i64::try_from(after).unwrap_or(i64::MAX), Type::INT8),
            (&(limit.min(1 << 20) as i32), Type::INT4),
            (&(Letters::PAGE_BYTES as i64), Type::INT8),
        ];
        let statement =
            "SELECT l.* FROM windlass.at_rest($1, $2) i, windlass.letter_page(i.serial, $3, $4, $5, $6, $7) l";
        let mut page = Letters::default();
        for row in self.by_key(statement, key, &parameters).await? {
            rows::add_letter(&mut page, &row)?;
        }
        Ok(page)
    }

    pub async fn receipt(&self, key: &InstanceKey, identity: Uuid) -> StoreResult<(Time, Option<Receipt>)> {
        let row =
            only(self.by_key("SELECT * FROM windlass.receipt_of($1, $2, $3)", key, &[(&identity, Type::UUID)]).await?)?;
        let receipt = Receipt { expires: get(&row, "expires")?, answer: bytes(&row, "answer")? };
        Ok((get(&row, "moment")?, get::<bool>(&row, "is_known")?.then_some(receipt)))
    }

    pub async fn history(&self, key: &InstanceKey, from: u64, count: u64) -> StoreResult<Vec<HistoryBatch>> {
        let batches = "SELECT h.first, h.bytes FROM windlass.instance_rows i, LATERAL (
                SELECT first, bytes FROM windlass.history WHERE serial = i.serial
                AND first >= (SELECT coalesce(max(first), 0) FROM windlass.history WHERE serial = i.serial AND first <= $3)
                AND first <= greatest($4, (SELECT min(first) FROM windlass.history WHERE serial = i.serial AND first > $3))) h
            WHERE i.tenant = $1 AND i.id = $2 ORDER BY h.first";
        let last = from.saturating_add(count.saturating_sub(1));
        let [from, last] = [from, last].map(|index| i64::try_from(index).unwrap_or(i64::MAX));
        let found = self.by_key(batches, key, &[(&from, Type::INT8), (&last, Type::INT8)]).await?;
        found.iter().map(|row| Ok(HistoryBatch { first: number(row, "first")?, bytes: get(row, "bytes")? })).collect()
    }

    async fn within(&self, statement: &str, sets: &Vec<Uuid>, window: Window) -> StoreResult<Vec<Row>> {
        let before = window.before.and_then(|before| Time::from_timestamp_micros(before.created_micros));
        let serial = window.before.map_or(0, |before| before.serial as i64);
        let parameters: [Parameter<'_>; 4] = [
            (sets, Type::UUID_ARRAY),
            (&window.since, Type::TIMESTAMPTZ),
            (&before, Type::TIMESTAMPTZ),
            (&serial, Type::INT8),
        ];
        self.query(statement, &parameters).await
    }

    pub async fn members(&self, sets: &Sets, window: Window, limit: usize) -> StoreResult<Vec<(Cursor, Head)>> {
        let (ids, members) = members_of(sets);
        let newest_first = format!("ORDER BY created_at DESC, serial DESC LIMIT {}", limit.min(1 << 30));
        let newest = format!(
            "SELECT {HEAD} FROM windlass.heads WHERE serial = ANY (ARRAY(
                SELECT serial FROM unnest($1) s (id), LATERAL ({members} {newest_first}) m {newest_first}))
             {newest_first}"
        );
        let member = |row: &Row| {
            let head = rows::head(row)?;
            Ok((Cursor { serial: number(row, "serial")?, ..Cursor::at(head.summary.created_at) }, head))
        };
        self.within(&newest, ids, window).await?.iter().map(member).collect()
    }

    pub async fn count_members(&self, sets: &Sets, window: Window) -> StoreResult<u64> {
        let (ids, members) = members_of(sets);
        let count = format!("SELECT count(*) FROM unnest($1) s (id), LATERAL ({members} OFFSET 0) m");
        number(&only(self.within(&count, ids, window).await?)?, "count")
    }
}
