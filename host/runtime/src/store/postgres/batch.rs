//! Sends many instances' commits in one round trip.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};
use windlass_core::Time;

use super::connections::Connections;
use crate::store::{Change, Commit, Expect, InstanceKey, Notice, StoreError, StoreResult, StoredLetter};

/// One batch is worked on while another waits for its sync.
const LANES: usize = 2;
const BATCH_COMMITS: usize = 256;
const BATCH_BYTES: usize = 8 << 20;
const COLUMNS: usize = 44;

static STATEMENT: LazyLock<String> = LazyLock::new(|| {
    format!("SELECT * FROM windlass.commit({})", (1..=COLUMNS + 1).map(|number| format!("${number}")).join(","))
});

struct Waiting {
    epoch: Option<i64>,
    commit: Arc<Commit>,
    reply: oneshot::Sender<StoreResult<()>>,
}

#[derive(Default)]
pub(super) struct Batcher {
    /// The commits that wait, and how many lanes are at work.
    queue: Mutex<(VecDeque<Waiting>, usize)>,
}

impl Batcher {
    pub async fn commit(
        self: &Arc<Self>,
        connections: &Arc<Connections>,
        epoch: Option<i64>,
        commit: Arc<Commit>,
    ) -> StoreResult<()> {
        let (reply, answer) = oneshot::channel();
        {
            let (waiting, lanes) = &mut *self.queue.lock();
            waiting.push_back(Waiting { epoch, commit, reply });
            if *lanes < LANES {
                *lanes += 1;
                tokio::spawn(self.clone().work(connections.clone()));
            }
        }
        answer.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the commit was interrupted".into())))
    }

    /// The next commits that can go together. With none, the lane has ended.
    fn take(&self) -> Vec<Waiting> {
        let (waiting, lanes) = &mut *self.queue.lock();
        let (mut batch, mut keys, mut bytes) = (Vec::<Waiting>::new(), HashSet::new(), 0);
        while batch.len() < BATCH_COMMITS && bytes < BATCH_BYTES {
            let fits = |next: &mut Waiting| {
                batch.first().is_none_or(|first| first.epoch == next.epoch)
                    && next.commit.changes.iter().all(|change| !keys.contains(&change.key))
            };
            let Some(next) = waiting.pop_front_if(fits) else { break };
            for change in &next.commit.changes {
                keys.insert(change.key.clone());
                bytes += change.state.len()
                    + change.history.len()
                    + change.added_parts.iter().map(|(_, part)| part.len()).sum::<usize>();
            }
            bytes += next
                .commit
                .posts
                .iter()
                .map(|post| &post.body)
                .chain(next.commit.broadcasts.iter().map(|event| &event.body))
                .map(|body| body.len())
                .sum::<usize>();
            batch.push(next);
        }
        *lanes -= usize::from(batch.is_empty());
        batch
    }

    async fn work(self: Arc<Self>, connections: Arc<Connections>) {
        loop {
            let batch = self.take();
            let Some(epoch) = batch.first().map(|first| first.epoch) else { return };
            let commits = batch.iter().map(|waiting| waiting.commit.clone()).collect_vec();
            let outcome = send(&connections, epoch, &commits).await;
            for (index, waiting) in batch.into_iter().enumerate() {
                let result = outcome.as_ref().map_err(Clone::clone).and_then(|(results, _)| results[index].clone());
                drop(waiting.reply.send(result));
            }
            outcome.iter().for_each(|(_, notices)| connections.watchers.tell(notices));
        }
    }
}

/// The arguments of `windlass.commit`, one array for each column.
#[derive(Default)]
struct Columns<'a>(Vec<(Box<dyn ToSql + Sync + Send + 'a>, Type)>);

impl<'a> Columns<'a> {
    fn add<R, T: ToSql + Sync + Send + 'a>(
        &mut self,
        rows: &'a [R],
        kind: Type,
        cell: impl Fn(&'a R) -> T,
    ) -> &mut Self {
        self.0.push((Box::new(rows.iter().map(cell).collect_vec()), kind));
        self
    }
}

/// The items of each parent, with the parent's number.
fn numbered<'a, P, I: IntoIterator>(
    parents: impl IntoIterator<Item = &'a P>,
    items: impl Fn(&'a P) -> I,
) -> Vec<(i32, I::Item)>
where
    P: 'a,
{
    (1..).zip(parents).flat_map(|(number, parent)| items(parent).into_iter().map(move |item| (number, item))).collect()
}

fn origin(change: &Change) -> Option<&crate::store::Origin> {
    if let Expect::Absent(origin) = &change.expect { Some(origin) } else { None }
}

async fn send(
    connections: &Connections,
    epoch: Option<i64>,
    commits: &[Arc<Commit>],
) -> StoreResult<(Vec<StoreResult<()>>, Vec<Notice>)> {
    let changes = numbered(commits, |commit| &commit.changes);
    let each = || changes.iter().map(|(_, change)| *change);
    let parts = numbered(each(), |change| {
        change
            .added_parts
            .iter()
            .map(|(id, bytes)| (*id, Some(&bytes[..])))
            .chain(change.removed_parts.iter().map(|id| (*id, None)))
    });
    let letters = numbered(each(), |change| {
        change
            .consumed
            .iter()
            .map(|number| (*number, false))
            .chain(change.discarded.iter().map(|number| (*number, true)))
    });
    let topics = numbered(each(), |change| {
        change
            .subscribed
            .iter()
            .map(|(topic, since)| (topic.0, true, *since))
            .chain(change.unsubscribed.iter().map(|topic| (topic.0, false, None)))
    });
    let (posts, events) = (numbered(commits, |commit| &commit.posts), numbered(commits, |commit| &commit.broadcasts));
    let routes = numbered(events.iter().map(|(_, event)| *event), |event| &event.routes);

    let mut columns = Columns::default();
    columns
        .add(&changes, Type::INT4_ARRAY, |row| row.0)
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| &*change.key.tenant)
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| &*change.key.id)
        .add(&changes, Type::INT8_ARRAY, |(_, change)| {
            if let Expect::Revision(revision) = change.expect { Some(revision as i64) } else { None }
        })
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| origin(change).map(|origin| &*origin.version))
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| origin(change).and_then(|origin| origin.parent.as_deref()))
        .add(&changes, Type::UUID_ARRAY, |(_, change)| origin(change).map(|origin| origin.input_digest))
        .add(&changes, Type::UUID_ARRAY, |(_, change)| change.group.digest(&change.key.tenant))
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| &*change.group.workflow)
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| change.group.status.as_str())
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| change.group.task.as_deref())
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| change.group.error_type.as_deref())
        .add(&changes, Type::TEXT_ARRAY, |(_, change)| &*change.program)
        .add(&changes, Type::TIMESTAMPTZ_ARRAY, |(_, change)| change.wake_at)
        .add(&changes, Type::BYTEA_ARRAY, |(_, change)| &change.state[..])
        .add(&changes, Type::BYTEA_ARRAY, |(_, change)| &change.history[..])
        .add(&changes, Type::INT8_ARRAY, |(_, change)| change.history_count as i64)
        .add(&changes, Type::INT8_ARRAY, |(_, change)| change.seen as i64)
        .add(&changes, Type::BOOL_ARRAY, |(_, change)| change.release)
        .add(&parts, Type::INT4_ARRAY, |row| row.0)
        .add(&parts, Type::INT8_ARRAY, |(_, (id, _))| *id as i64)
        .add(&parts, Type::BYTEA_ARRAY, |(_, (_, bytes))| *bytes)
        .add(&letters, Type::INT4_ARRAY, |row| row.0)
        .add(&letters, Type::INT8_ARRAY, |(_, (number, _))| *number as i64)
        .add(&letters, Type::BOOL_ARRAY, |(_, (_, forget))| *forget)
        .add(&topics, Type::INT4_ARRAY, |row| row.0)
        .add(&topics, Type::UUID_ARRAY, |(_, (topic, ..))| *topic)
        .add(&topics, Type::BOOL_ARRAY, |(_, (_, joins, _))| *joins)
        .add(&topics, Type::TIMESTAMPTZ_ARRAY, |(_, (.., since))| *since)
        .add(&posts, Type::INT4_ARRAY, |row| row.0)
        .add(&posts, Type::TEXT_ARRAY, |(_, post)| &*post.to.tenant)
        .add(&posts, Type::TEXT_ARRAY, |(_, post)| &*post.to.id)
        .add(&posts, Type::UUID_ARRAY, |(_, post)| post.identity)
        .add(&posts, Type::BYTEA_ARRAY, |(_, post)| &post.body[..])
        .add(&posts, Type::BOOL_ARRAY, |(_, post)| post.revives)
        .add(&events, Type::INT4_ARRAY, |row| row.0)
        .add(&events, Type::TEXT_ARRAY, |(_, event)| &*event.tenant)
        .add(&events, Type::UUID_ARRAY, |(_, event)| event.identity)
        .add(&events, Type::BYTEA_ARRAY, |(_, event)| &event.body[..])
        .add(&events, Type::TEXT_ARRAY, |(_, event)| &*event.routed_by.0)
        .add(&events, Type::INT8_ARRAY, |(_, event)| event.routed_by.1 as i64)
        .add(&routes, Type::INT4_ARRAY, |row| row.0)
        .add(&routes, Type::UUID_ARRAY, |(_, route)| route.topic.0)
        .add(&routes, Type::BOOL_ARRAY, |(_, route)| route.retained);
    let arrays = columns.0.iter().map(|(column, kind)| (&**column as &(dyn ToSql + Sync), kind.clone()));
    let parameters = [(&epoch as _, Type::INT8)].into_iter().chain(arrays).collect_vec();

    let (mut results, mut notices) = (vec![Ok(()); commits.len()], Vec::new());
    for row in connections.query(&STATEMENT, &parameters).await? {
        match usize::try_from(row.try_get::<_, i32>("refused")? - 1).ok().and_then(|index| results.get_mut(index)) {
            Some(result) => *result = Err(refusal(row.try_get("reason")?)),
            None if epoch.is_some() && row.try_get::<_, Option<i64>>("to_owner")? == epoch => {
                let post = usize::try_from(row.try_get::<_, i32>("post")? - 1).ok().and_then(|index| posts.get(index));
                notices.push(mail(&row, post.map(|(_, post)| *post))?);
            }
            // The server announces letters for other hosts, and for no host.
            None => {}
        }
    }
    let timers = changes.iter().filter(|(_, change)| change.release).filter_map(|(_, change)| change.wake_at);
    notices.extend(timers.min().map(|due: Time| Notice::Due(Some(due))));
    Ok((results, notices))
}

fn refusal(reason: &str) -> StoreError {
    match reason {
        "exists" => StoreError::Exists,
        "lease lost" => StoreError::LeaseLost,
        "stale routes" => StoreError::StaleRoutes,
        _ => StoreError::Fenced,
    }
}

fn mail(row: &Row, post: Option<&crate::store::Post>) -> StoreResult<Notice> {
    let key = InstanceKey {
        tenant: row.try_get::<_, &str>("to_tenant")?.into(),
        id: row.try_get::<_, &str>("to_id")?.into(),
    };
    let (number, at) = (row.try_get::<_, i64>("letter_number")? as u64, row.try_get("letter_at")?);
    Ok(Notice::Mail(
        key,
        post.map(|post| StoredLetter { number, at, identity: post.identity, body: post.body.clone() }),
    ))
}
