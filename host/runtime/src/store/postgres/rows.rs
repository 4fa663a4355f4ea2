//! Rows to records.

use std::sync::Arc;

use tokio_postgres::Row;
use windlass_core::saved::FormatError;

use crate::store::{Group, Head, InstanceKey, Origin, StoreResult, StoredInstance, StoredLetter, Summary};

/// The columns of `windlass.heads` without the state and its parts.
pub(super) const HEAD: &str =
    "serial, tenant, id, version, parent, input_digest, workflow, status, task, error_type, program,
    created_at, updated_at, wake_at, revision, posted, seen, history_len, takeovers, blocked, owner_id, owned_until";

pub(super) fn text(row: &Row, column: &str) -> StoreResult<Arc<str>> {
    Ok(row.try_get::<_, &str>(column)?.into())
}

fn optional_text(row: &Row, column: &str) -> StoreResult<Option<Arc<str>>> {
    Ok(row.try_get::<_, Option<&str>>(column)?.map(Arc::from))
}

pub(super) fn number(row: &Row, column: &str) -> StoreResult<u64> {
    Ok(row.try_get::<_, i64>(column)? as u64)
}

pub(super) fn key(row: &Row) -> StoreResult<InstanceKey> {
    Ok(InstanceKey { tenant: text(row, "tenant")?, id: text(row, "id")? })
}

pub(super) fn group(row: &Row) -> StoreResult<Group> {
    Ok(Group {
        workflow: text(row, "workflow")?,
        status: row.try_get::<_, &str>("status")?.parse().map_err(FormatError::damaged)?,
        task: optional_text(row, "task")?,
        error_type: optional_text(row, "error_type")?,
    })
}

pub(super) fn head(row: &Row) -> StoreResult<Head> {
    let summary = Summary {
        key: key(row)?,
        origin: Origin {
            version: text(row, "version")?,
            parent: optional_text(row, "parent")?,
            input_digest: row.try_get("input_digest")?,
        },
        group: group(row)?,
        program: text(row, "program")?,
        created_at: row.try_get("created_at")?,
        updated_at: row.try_get("updated_at")?,
        wake_at: row.try_get("wake_at")?,
        revision: number(row, "revision")?,
        posted: number(row, "posted")?,
        seen: number(row, "seen")?,
        history_len: number(row, "history_len")?,
        takeovers: row.try_get::<_, i32>("takeovers")? as u32,
        blocked: row.try_get("blocked")?,
    };
    Ok(Head { summary, owner: optional_text(row, "owner_id")?.zip(row.try_get("owned_until")?) })
}

pub(super) fn instance(row: &Row) -> StoreResult<StoredInstance> {
    let (ids, parts): (Vec<i64>, Vec<Vec<u8>>) = (row.try_get("part_ids")?, row.try_get("parts")?);
    Ok(StoredInstance {
        head: head(row)?,
        state: row.try_get("state")?,
        parts: ids.into_iter().map(|id| id as u64).zip(parts).collect(),
    })
}

pub(super) fn letter(row: &Row) -> StoreResult<StoredLetter> {
    let body: Vec<u8> = row.try_get("body")?;
    Ok(StoredLetter {
        number: number(row, "number")?,
        at: row.try_get("at")?,
        identity: row.try_get("identity")?,
        body: body.into(),
    })
}

/// The rows' items, by the serial of their instance.
pub(super) fn by_serial<T>(
    rows: &[Row],
    read: impl Fn(&Row) -> StoreResult<T>,
) -> StoreResult<std::collections::HashMap<u64, Vec<T>>> {
    let items = rows.iter().map(|row| Ok((number(row, "serial")?, read(row)?)));
    itertools::process_results(items, |items| itertools::Itertools::into_group_map(items))
}
