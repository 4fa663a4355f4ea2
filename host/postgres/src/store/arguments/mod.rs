//! The types of `sql/types.sql`, made from a store's records.

mod whole;

use std::collections::BTreeMap;

use postgres_types::ToSql;
use uuid::Uuid;
use windlass_core::event::Topic;
use windlass_core::{Time, saved};
use windlass_store as store;
use windlass_store::{Details, Expect, InstanceKey, Origin, Payload, Postage, QueueEdit, Standing};

pub(super) use self::whole::{Belongings, Event, Imported, NamedRecord, Submission, Upgraded};

fn unless_empty<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty())
}

fn numbers(numbers: &[u64]) -> Option<Vec<i64>> {
    unless_empty(numbers.iter().map(|number| *number as i64))
}

fn queue_limit(limit: u32) -> i32 {
    limit.try_into().unwrap_or(i32::MAX)
}

pub(super) fn uuids(topics: &[Topic]) -> Vec<Uuid> {
    topics.iter().map(|topic| topic.0).collect()
}

/// The shared payloads of one statement. Each is sent once, however many rows have it.
#[derive(Default)]
pub(crate) struct Supplies<'a>(BTreeMap<Uuid, &'a [u8]>);

#[derive(Debug, ToSql)]
#[postgres(name = "shared_bytes")]
pub(super) struct SharedBytes<'a> {
    digest: Uuid,
    bytes: &'a [u8],
}

impl<'a> Supplies<'a> {
    pub fn body(&mut self, payload: &'a Payload) -> Body<'a> {
        self.0.extend(payload.digest.map(|digest| (digest, &payload.bytes[..])));
        let bytes = if payload.digest.is_some() { &[] } else { &payload.bytes[..] };
        Body { bytes, digest: payload.digest, size: payload.bytes.len() as i64 }
    }

    fn parts(&mut self, parts: &'a [store::Part]) -> Option<Vec<Part<'a>>> {
        unless_empty(parts.iter().map(|part| {
            let Body { bytes, digest, .. } = self.body(&part.payload);
            Part { id: part.id as i64, bytes, digest }
        }))
    }

    pub fn into_list(self) -> Vec<SharedBytes<'a>> {
        self.0.into_iter().map(|(digest, bytes)| SharedBytes { digest, bytes }).collect()
    }
}

#[derive(Debug, ToSql)]
#[postgres(name = "part")]
struct Part<'a> {
    id: i64,
    bytes: &'a [u8],
    digest: Option<Uuid>,
}

#[derive(Debug, ToSql)]
#[postgres(name = "body")]
pub(crate) struct Body<'a> {
    bytes: &'a [u8],
    digest: Option<Uuid>,
    size: i64,
}

#[derive(Debug, ToSql)]
#[postgres(name = "receipt")]
struct Receipt<'a> {
    identity: Uuid,
    expires: Option<Time>,
    answer: &'a [u8],
}

#[derive(Debug, ToSql)]
#[postgres(name = "filing")]
struct Filing {
    number: i64,
    topics: Vec<Uuid>,
}

#[derive(Debug, ToSql)]
#[postgres(name = "subscription")]
struct Subscription {
    topic: Uuid,
    since: Option<Time>,
}

#[derive(Debug, ToSql)]
#[postgres(name = "terms")]
pub(super) struct Terms<'a> {
    epoch: Option<i64>,
    guard: Option<&'a str>,
    guard_version: Option<i64>,
    not_after: Option<Time>,
    submission: Option<Uuid>,
}

impl<'a> Terms<'a> {
    pub fn of(commit: &'a store::Commit, epoch: Option<i64>) -> Self {
        let guard = commit.guard.as_ref();
        Self {
            epoch,
            guard: guard.map(|guard| &*guard.name),
            guard_version: guard.map(|guard| guard.version as i64),
            not_after: commit.not_after,
            submission: commit.submission,
        }
    }
}

#[derive(Debug, Default, ToSql)]
#[postgres(name = "change")]
pub(super) struct Change<'a> {
    commit_number: i32,
    tenant: &'a str,
    id: &'a str,
    expects: &'a str,
    revision: Option<i64>,
    earlier_created_at: Option<Time>,
    earlier_id: Option<&'a str>,
    parent: Option<&'a str>,
    input_digest: Option<Uuid>,
    owner: Option<i64>,
    group_id: Uuid,
    workflow: &'a str,
    status: &'a str,
    task: Option<&'a str>,
    error_type: Option<&'a str>,
    version: &'a str,
    program: &'a str,
    wake_at: Option<Time>,
    line: Option<&'a str>,
    line_since: Option<Time>,
    seen: i64,
    loaded_bytes: i64,
    stored_bytes: i64,
    tags: Vec<Uuid>,
    label_sets: Option<Vec<Uuid>>,
    details: Option<Vec<u8>>,
    state: &'a [u8],
    history: &'a [u8],
    history_count: i64,
}

impl<'a> Change<'a> {
    fn standing(key: &'a InstanceKey, standing: &'a Standing, state: &'a [u8]) -> Self {
        let group = &standing.group;
        Self {
            tenant: &key.tenant,
            id: &key.id,
            group_id: group.digest(&key.tenant),
            workflow: &group.workflow,
            status: group.status.as_str(),
            task: group.task.as_deref(),
            error_type: group.error_type.as_deref(),
            version: &standing.version,
            program: &standing.program,
            wake_at: standing.wake_at,
            line: standing.line.as_ref().map(|line| &*line.name),
            line_since: standing.line.as_ref().map(|line| line.since),
            seen: standing.seen as i64,
            loaded_bytes: standing.loaded_bytes as i64,
            stored_bytes: standing.stored_bytes as i64,
            tags: standing.tags.iter().map(|tag| tag.0).collect(),
            label_sets: unless_empty(standing.label_sets(&key.tenant)),
            details: (standing.details != Details::default()).then(|| saved::encode(&standing.details)),
            state,
            ..Self::default()
        }
    }

    fn with_origin(self, origin: &'a Origin) -> Self {
        Self { parent: origin.parent.as_deref(), input_digest: Some(origin.input_digest), ..self }
    }

    pub fn of(change: &'a store::Change, commit_number: i32, epoch: Option<i64>) -> Self {
        let common = Self {
            commit_number,
            owner: epoch.filter(|_| !change.release),
            history: &change.history,
            history_count: change.history_count as i64,
            ..Self::standing(&change.key, &change.standing, &change.state)
        };
        match &change.expect {
            Expect::Absent(origin) => Self { expects: "absent", ..common.with_origin(origin) },
            Expect::Succeeds(origin, earlier) => Self {
                expects: "succeeds",
                revision: Some(earlier.revision as i64),
                earlier_created_at: Some(earlier.created_at),
                earlier_id: Some(&earlier.new_id),
                ..common.with_origin(origin)
            },
            Expect::Revision(revision) => Self { expects: "revision", revision: Some(*revision as i64), ..common },
            Expect::Unowned(revision) => Self { expects: "unowned", revision: Some(*revision as i64), ..common },
            Expect::CaughtUp(revision) => Self { expects: "caught up", revision: Some(*revision as i64), ..common },
        }
    }
}

#[derive(Debug, ToSql)]
#[postgres(name = "edits")]
pub(super) struct Edits<'a> {
    change_number: i32,
    tenant: &'a str,
    id: &'a str,
    removed_parts: Option<Vec<i64>>,
    added_parts: Option<Vec<Part<'a>>>,
    archived_parts: Option<Vec<Part<'a>>>,
    dropped_parts: Option<Vec<i64>>,
    dropped_from: i64,
    dropped_until: i64,
    filed: Option<Vec<Filing>>,
    consumed: Option<Vec<i64>>,
    discarded: Option<Vec<i64>>,
    answers: Option<Vec<Receipt<'a>>>,
    unsubscribed: Option<Vec<Uuid>>,
    subscribed: Option<Vec<Subscription>>,
    leaves_queue: bool,
    queue: Option<Uuid>,
    queue_limit: Option<i32>,
    queue_letter: Option<&'a [u8]>,
}

impl<'a> Edits<'a> {
    pub fn of(change: &'a store::Change, change_number: i32, supplies: &mut Supplies<'a>) -> Self {
        let edits = &change.edits;
        // One statement cannot write a row twice.
        let filed: BTreeMap<_, _> =
            edits.filed.iter().map(|(number, topics)| (*number as i64, uuids(topics))).collect();
        let answers: BTreeMap<_, _> = edits.answers.iter().map(|(identity, answer)| (*identity, &answer[..])).collect();
        let subscription = |(topic, since): &(Topic, _)| Subscription { topic: topic.0, since: *since };
        let joined = match &edits.queue {
            Some(QueueEdit::Join { queue, limit, letter }) => Some((*queue, queue_limit(*limit), &letter[..])),
            _ => None,
        };
        Self {
            change_number,
            tenant: &change.key.tenant,
            id: &change.key.id,
            removed_parts: numbers(&edits.removed_parts),
            added_parts: supplies.parts(&edits.added_parts),
            archived_parts: supplies.parts(&edits.archived_parts),
            dropped_parts: numbers(&edits.dropped_parts),
            dropped_from: edits.dropped_history.start as i64,
            dropped_until: edits.dropped_history.end.try_into().unwrap_or(i64::MAX),
            filed: unless_empty(filed.into_iter().map(|(number, topics)| Filing { number, topics })),
            consumed: numbers(&edits.consumed),
            discarded: numbers(&edits.discarded),
            answers: unless_empty(answers.into_iter().map(|(identity, answer)| Receipt {
                identity,
                expires: None,
                answer,
            })),
            unsubscribed: unless_empty(uuids(&edits.unsubscribed)),
            subscribed: unless_empty(edits.subscribed.iter().map(subscription)),
            leaves_queue: edits.queue == Some(QueueEdit::Leave),
            queue: joined.map(|(queue, ..)| queue),
            queue_limit: joined.map(|(_, limit, _)| limit),
            queue_letter: joined.map(|(.., letter)| letter),
        }
    }
}

#[derive(Debug, ToSql)]
#[postgres(name = "post")]
pub(super) struct Post<'a> {
    commit_number: i32,
    tenant: &'a str,
    id: &'a str,
    identity: Option<Uuid>,
    body: Body<'a>,
    revives: bool,
    kept_at_revision: Option<i64>,
    most_letters: Option<i64>,
    most_bytes: Option<i64>,
    expires: Option<Time>,
}

impl<'a> Post<'a> {
    pub fn of(post: &'a store::Post, commit_number: i32, supplies: &mut Supplies<'a>) -> Self {
        let is_limited = post.postage.needs_room();
        Self {
            commit_number,
            tenant: &post.to.tenant,
            id: &post.to.id,
            identity: post.identity,
            body: supplies.body(&post.body),
            revives: post.postage == Postage::Reviving,
            kept_at_revision: if let Postage::Kept(revision) = post.postage { Some(revision as i64) } else { None },
            most_letters: is_limited.then_some(store::INBOX_LETTERS as i64),
            most_bytes: is_limited.then_some(store::INBOX_BYTES as i64),
            expires: post.expires,
        }
    }
}

#[derive(Debug, ToSql)]
#[postgres(name = "broadcast")]
pub(super) struct Broadcast<'a> {
    commit_number: i32,
    tenant: &'a str,
    identity: Uuid,
    body: Body<'a>,
    topics: Vec<Uuid>,
    retained: Vec<Uuid>,
}

impl<'a> Broadcast<'a> {
    pub fn of(broadcast: &'a store::Broadcast, commit_number: i32, supplies: &mut Supplies<'a>) -> Self {
        Self {
            commit_number,
            tenant: &broadcast.tenant,
            identity: broadcast.identity,
            body: supplies.body(&broadcast.body),
            topics: broadcast.routes.iter().map(|route| route.topic.0).collect(),
            retained: broadcast.retained_topics().map(|topic| topic.0).collect(),
        }
    }
}

#[derive(Debug, ToSql)]
#[postgres(name = "usage")]
pub(super) struct Usage<'a> {
    commit_number: i32,
    tenant: &'a str,
    name: &'a str,
    amount: i64,
}

impl<'a> Usage<'a> {
    pub fn of(usage: &'a store::Usage, commit_number: i32) -> Self {
        Self { commit_number, tenant: &usage.tenant, name: &usage.name, amount: usage.amount }
    }
}
