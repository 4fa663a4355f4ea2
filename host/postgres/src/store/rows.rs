//! Rows to records.

use std::sync::Arc;

use bytes::Bytes;
use itertools::{Itertools, izip};
use tokio_postgres::Row;
use tokio_postgres::types::FromSql;
use uuid::Uuid;
use windlass_core::event::Topic;
use windlass_core::saved::{self, StoredPart};
use windlass_store::{
    Details, Group, Head, InstanceKey, Letters, Line, Origin, Payload, Standing, StoreError, StoreResult,
    StoredInstance, StoredLetter, Submission, Summary, Tag,
};

/// The columns of `windlass.heads` without the state.
pub(super) const HEAD: &str = "serial, tenant, id, version, parent, input_digest, workflow, status, task, error_type,
    program, created_at, updated_at, wake_at, line, line_since, revision, posted, seen, letters, mail_bytes, loaded_bytes,
    stored_bytes, tags, details, history_len, takeovers, blocked, owner_id, owned_until";

pub(super) fn get<'a, T: FromSql<'a>>(row: &'a Row, column: &str) -> StoreResult<T> {
    row.try_get(column).map_err(|error| StoreError::Refused(crate::message(&error)))
}

pub(super) fn text(row: &Row, column: &str) -> StoreResult<Arc<str>> {
    Ok(get::<&str>(row, column)?.into())
}

fn optional_text(row: &Row, column: &str) -> StoreResult<Option<Arc<str>>> {
    Ok(get::<Option<&str>>(row, column)?.map(Arc::from))
}

pub(super) fn number(row: &Row, column: &str) -> StoreResult<u64> {
    Ok(get::<i64>(row, column)?.max(0) as u64)
}

/// Null is no bytes.
pub(super) fn bytes(row: &Row, column: &str) -> StoreResult<Bytes> {
    Ok(get::<Option<Vec<u8>>>(row, column)?.unwrap_or_default().into())
}

pub(super) fn topics(row: &Row, column: &str) -> StoreResult<Vec<Topic>> {
    Ok(get::<Option<Vec<Uuid>>>(row, column)?.into_iter().flatten().map(Topic).collect())
}

pub(super) fn payload(row: &Row, column: &str) -> StoreResult<Payload> {
    Ok(Payload { bytes: bytes(row, column)?, digest: get(row, "digest")? })
}

pub(super) fn key(row: &Row) -> StoreResult<InstanceKey> {
    Ok(InstanceKey { tenant: text(row, "tenant")?, id: text(row, "id")? })
}

/// One damaged row must not fail a list or a claim, so its status reads as suspended.
pub(super) fn group(row: &Row) -> StoreResult<Group> {
    Ok(Group {
        workflow: text(row, "workflow")?,
        status: get::<&str>(row, "status")?.parse().unwrap_or(windlass_core::instance::Status::Suspended),
        task: optional_text(row, "task")?,
        error_type: optional_text(row, "error_type")?,
    })
}

/// The next commit writes them afresh, so damage to them is passed over.
fn details(row: &Row) -> StoreResult<Details> {
    Ok(get::<Option<&[u8]>>(row, "details")?.and_then(|bytes| saved::decode(bytes).ok()).unwrap_or_default())
}

pub(super) fn head(row: &Row) -> StoreResult<Head> {
    let line = optional_text(row, "line")?.zip(get(row, "line_since")?);
    let standing = Standing {
        group: group(row)?,
        version: text(row, "version")?,
        program: text(row, "program")?,
        wake_at: get(row, "wake_at")?,
        line: line.map(|(name, since)| Line { name, since }),
        seen: number(row, "seen")?,
        loaded_bytes: number(row, "loaded_bytes")?,
        stored_bytes: number(row, "stored_bytes")?,
        tags: get::<Vec<Uuid>>(row, "tags")?.into_iter().map(Tag).collect(),
        details: details(row)?,
    };
    let summary = Summary {
        key: key(row)?,
        origin: Origin { parent: optional_text(row, "parent")?, input_digest: get(row, "input_digest")? },
        standing,
        created_at: get(row, "created_at")?,
        updated_at: get(row, "updated_at")?,
        revision: number(row, "revision")?,
        posted: number(row, "posted")?,
        letters: number(row, "letters")?,
        mail_bytes: number(row, "mail_bytes")?,
        history_len: number(row, "history_len")?,
        takeovers: get::<i32>(row, "takeovers")? as u32,
        blocked: get(row, "blocked")?,
    };
    Ok(Head { summary, owner: optional_text(row, "owner_id")?.zip(get(row, "owned_until")?) })
}

/// From a row of `windlass.loads`.
pub(super) fn instance(row: &Row) -> StoreResult<StoredInstance> {
    let ids: Option<Vec<i64>> = get(row, "part_ids")?;
    let parts: Option<Vec<Vec<u8>>> = get(row, "parts")?;
    let are_archived: Option<Vec<bool>> = get(row, "parts_are_archived")?;
    let columns = izip!(ids.unwrap_or_default(), parts.unwrap_or_default(), are_archived.unwrap_or_default());
    let parts = columns.map(|(id, bytes, is_archived)| StoredPart { id: id as u64, bytes: bytes.into(), is_archived });
    let parts = parts.sorted_by_key(|part| part.id).collect();
    Ok(StoredInstance { head: head(row)?, state: get(row, "state")?, parts })
}

pub(super) fn letter(row: &Row) -> StoreResult<StoredLetter> {
    Ok(StoredLetter {
        number: number(row, "number")?,
        at: get(row, "at")?,
        identity: get(row, "identity")?,
        body: payload(row, "body")?,
    })
}

/// Adds a row of `windlass.letter_page`.
pub(super) fn add_letter(page: &mut Letters, row: &Row) -> StoreResult<()> {
    if get::<Option<&[u8]>>(row, "body")?.is_some() {
        page.letters.push(letter(row)?);
    } else {
        page.has_more = true;
    }
    Ok(())
}

pub(super) fn submission(row: &Row) -> StoreResult<Submission> {
    Ok(Submission {
        key: get(row, "key")?,
        to: key(row)?,
        workflow: optional_text(row, "workflow")?,
        body: text(row, "body")?,
        queued_at: get(row, "queued_at")?,
        refusal: get(row, "refusal")?,
    })
}
