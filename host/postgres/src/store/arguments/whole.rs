//! What an import and an upgrade send.

use postgres_types::ToSql;
use uuid::Uuid;
use windlass_core::Time;
use windlass_store as store;
use windlass_store::{InstanceKey, StoredLetter};

use super::{Body, Change, Part, Receipt, Supplies, queue_limit, uuids};

#[derive(Debug, ToSql)]
#[postgres(name = "imported")]
pub(crate) struct Imported<'a> {
    change: Change<'a>,
    created_at: Time,
    updated_at: Time,
    posted: i64,
    letters: i64,
    mail_bytes: i64,
    takeovers: i32,
    blocked: Option<&'a str>,
    topics: Vec<Uuid>,
    queue: Option<Uuid>,
    queue_position: Option<i64>,
    queue_limit: Option<i32>,
    queue_letter: Option<&'a [u8]>,
}

impl<'a> Imported<'a> {
    pub fn of(instance: &'a store::WholeInstance) -> Self {
        let summary = &instance.summary;
        let place = instance.queue.as_ref();
        let change = Change::standing(&summary.key, &summary.standing, &instance.state).with_origin(&summary.origin);
        Self {
            change: Change {
                revision: Some(summary.revision as i64),
                history_count: summary.history_len as i64,
                ..change
            },
            created_at: summary.created_at,
            updated_at: summary.updated_at,
            posted: summary.posted as i64,
            letters: summary.letters as i64,
            mail_bytes: summary.mail_bytes as i64,
            takeovers: summary.takeovers as i32,
            blocked: summary.blocked.as_deref(),
            topics: uuids(&instance.topics),
            queue: place.map(|place| place.queue),
            queue_position: place.map(|place| place.position as i64),
            queue_limit: place.map(|place| queue_limit(place.limit)),
            queue_letter: place.and_then(|place| place.letter.as_deref()),
        }
    }
}

#[derive(Debug, ToSql)]
#[postgres(name = "letter")]
struct Letter<'a> {
    number: i64,
    at: Time,
    identity: Option<Uuid>,
    body: Body<'a>,
    topics: Option<Vec<Uuid>>,
}

#[derive(Debug, ToSql)]
#[postgres(name = "belongings")]
pub(crate) struct Belongings<'a> {
    tenant: &'a str,
    id: &'a str,
    parts: Option<Vec<Part<'a>>>,
    archive: Option<Vec<Part<'a>>>,
    history: Vec<Part<'a>>,
    letters: Vec<Letter<'a>>,
    receipts: Vec<Receipt<'a>>,
}

impl<'a> Belongings<'a> {
    pub fn of(key: &'a InstanceKey, belongings: &'a store::Belongings, supplies: &mut Supplies<'a>) -> Self {
        let unfiled = belongings.letters.iter().map(|letter| (letter, None));
        let filed = belongings.filed.iter().map(|(letter, topics)| (letter, Some(uuids(topics))));
        let letter = |(letter, topics): (&'a StoredLetter, _)| Letter {
            number: letter.number as i64,
            at: letter.at,
            identity: letter.identity,
            body: supplies.body(&letter.body),
            topics,
        };
        let letters = unfiled.chain(filed).map(letter).collect();
        let batch = |batch: &'a store::HistoryBatch| Part { id: batch.first as i64, bytes: &batch.bytes, digest: None };
        let receipt = |(identity, receipt): &'a (Uuid, store::Receipt)| Receipt {
            identity: *identity,
            expires: receipt.expires,
            answer: &receipt.answer,
        };
        Self {
            tenant: &key.tenant,
            id: &key.id,
            parts: supplies.parts(&belongings.parts),
            archive: supplies.parts(&belongings.archive),
            history: belongings.history.iter().map(batch).collect(),
            letters,
            receipts: belongings.receipts.iter().map(receipt).collect(),
        }
    }
}

#[derive(Debug, ToSql)]
#[postgres(name = "event")]
pub(crate) struct Event<'a> {
    pub tenant: &'a str,
    pub identity: Uuid,
    pub at: Time,
    pub topics: Vec<Uuid>,
    pub body: Body<'a>,
}

#[derive(Debug, ToSql)]
#[postgres(name = "named_record")]
pub(crate) struct NamedRecord<'a> {
    pub name: &'a str,
    pub version: i64,
    pub bytes: &'a [u8],
}

#[derive(Debug, ToSql)]
#[postgres(name = "upgraded")]
pub(crate) struct Upgraded {
    pub serial: i64,
    pub tags: Vec<Uuid>,
    pub details: Option<Vec<u8>>,
}

#[derive(Debug, ToSql)]
#[postgres(name = "submission")]
pub(crate) struct Submission<'a> {
    key: Uuid,
    tenant: &'a str,
    id: &'a str,
    workflow: Option<&'a str>,
    body: &'a str,
    queued_at: Time,
    refusal: Option<&'a str>,
}

impl<'a> Submission<'a> {
    pub fn of(submission: &'a store::Submission) -> Self {
        Self {
            key: submission.key,
            tenant: &submission.to.tenant,
            id: &submission.to.id,
            workflow: submission.workflow.as_deref(),
            body: &submission.body,
            queued_at: submission.queued_at,
            refusal: submission.refusal.as_deref(),
        }
    }
}
