//! One call of `windlass.commit`, or of `windlass.commit_steps`.

use std::sync::Arc;

use tokio_postgres::Row;
use tokio_postgres::types::Type;
use windlass_core::instance::Status;
use windlass_store::{Commit, Committed, Delivery, Expect, Notice, Post, StoreError, StoreResult, StoredLetter};

use super::arguments::{self, Supplies};
use super::connections::{Connections, Parameter};
use super::rows::{self, get};

const STATEMENT: &str =
    "SELECT * FROM windlass.commit(near => $1, terms => $2, changes => $3, edits => $4, posts => $5,
    broadcasts => $6, usage => $7, supplied => $8)";

pub(super) struct Pending {
    pub epoch: Option<i64>,
    pub commit: Arc<Commit>,
}

impl Pending {
    /// Its epoch, if it looks like a step: a save by which a running instance stays where it is.
    pub fn step_under(&self) -> Option<i64> {
        let Commit { changes, posts, broadcasts, usage: _, guard: None, not_after: None, submission: None } =
            &*self.commit
        else {
            return None;
        };
        let [change] = &changes[..] else { return None };
        let goes_on = matches!(change.expect, Expect::Revision(_)) && !change.release;
        let is_running = change.standing.group.status == Status::Running && change.standing.line.is_none();
        let does_no_more = change.edits.is_empty() && posts.is_empty() && broadcasts.is_empty();
        self.epoch.filter(|_| goes_on && is_running && does_no_more)
    }
}

pub(super) struct Sent {
    /// One for each commit.
    pub results: Vec<StoreResult<Committed>>,
    pub notices: Vec<Notice>,
}

#[derive(Default)]
struct Arguments<'a> {
    terms: Vec<arguments::Terms<'a>>,
    changes: Vec<arguments::Change<'a>>,
    edits: Vec<arguments::Edits<'a>>,
    posts: Vec<arguments::Post<'a>>,
    broadcasts: Vec<arguments::Broadcast<'a>>,
    usage: Vec<arguments::Usage<'a>>,
    supplies: Supplies<'a>,
}

impl<'a> Arguments<'a> {
    fn add(&mut self, Pending { epoch, commit }: &'a Pending) {
        self.terms.push(arguments::Terms::of(commit, *epoch));
        let number = self.terms.len() as i32;
        for change in &commit.changes {
            self.changes.push(arguments::Change::of(change, number, *epoch));
            if !change.edits.is_empty() {
                self.edits.push(arguments::Edits::of(change, self.changes.len() as i32, &mut self.supplies));
            }
        }
        for post in &commit.posts {
            self.posts.push(arguments::Post::of(post, number, &mut self.supplies));
        }
        for broadcast in &commit.broadcasts {
            self.broadcasts.push(arguments::Broadcast::of(broadcast, number, &mut self.supplies));
        }
        self.usage.extend(commit.usage.iter().map(|usage| arguments::Usage::of(usage, number)));
    }
}

pub(super) async fn send(connections: &Connections, batch: &[&Pending]) -> StoreResult<Sent> {
    let types = connections.types().await?;
    let near = connections.near_epochs.lock().clone();
    let mut arguments = Arguments::default();
    batch.iter().for_each(|pending| arguments.add(pending));
    let supplied = arguments.supplies.into_list();
    let parameters: [Parameter<'_>; 8] = [
        (&near, Type::INT8_ARRAY),
        (&arguments.terms, types.array("terms")?),
        (&arguments.changes, types.array("change")?),
        (&arguments.edits, types.array("edits")?),
        (&arguments.posts, types.array("post")?),
        (&arguments.broadcasts, types.array("broadcast")?),
        (&arguments.usage, types.array("usage")?),
        (&supplied, types.array("shared_bytes")?),
    ];
    let outcomes = connections.query(STATEMENT, &parameters).await?;
    // The transaction has committed, so this is no refusal.
    read(batch, &outcomes).map_err(|error| StoreError::Unavailable(error.to_string()))
}

/// Says of each whether it has applied. One that has not is for [`send`] to apply or refuse.
pub(super) async fn send_steps(connections: &Connections, epoch: i64, batch: &[&Pending]) -> StoreResult<Vec<bool>> {
    let types = connections.types().await?;
    let mut arguments = Arguments::default();
    batch.iter().for_each(|pending| arguments.add(pending));
    let parameters: [Parameter<'_>; 3] =
        [(&epoch, Type::INT8), (&arguments.changes, types.array("change")?), (&arguments.usage, types.array("usage")?)];
    let row = match connections.query_one("SELECT windlass.commit_steps($1, $2, $3) AS applied", &parameters).await {
        Err(StoreError::Refused(_)) => return Ok(vec![false; batch.len()]),
        row => row?,
    };
    let applied: Vec<i32> = get(&row, "applied").map_err(|error| StoreError::Unavailable(error.to_string()))?;
    Ok((1..).take(batch.len()).map(|number| applied.contains(&number)).collect())
}

fn read(batch: &[&Pending], outcomes: &[Row]) -> StoreResult<Sent> {
    let commits = || batch.iter().map(|pending| &*pending.commit).enumerate();
    let posts: Vec<_> =
        commits().flat_map(|(index, commit)| commit.posts.iter().map(move |post| (index, post))).collect();
    let broadcasts: Vec<_> =
        commits().flat_map(|(index, commit)| commit.broadcasts.iter().map(move |_| index)).collect();
    let mut sent = Sent { results: vec![Ok(Committed::default()); batch.len()], notices: Vec::new() };
    for row in outcomes {
        let index = (get::<i32>(row, "number")? as usize).wrapping_sub(1);
        let post = posts.get(index);
        match get(row, "kind")? {
            "refused" => {
                if let Some(result) = sent.results.get_mut(index) {
                    *result = Err(refusal(get(row, "word")?));
                }
            }
            "delivery" => {
                if let Some(Ok(committed)) = post.map(|(commit, _)| &mut sent.results[*commit]) {
                    committed.deliveries.push(delivery(get(row, "word")?));
                }
            }
            "reached" => {
                if let Some(Ok(committed)) = broadcasts.get(index).map(|commit| &mut sent.results[*commit]) {
                    committed.reached.push(get::<Option<i64>>(row, "amount")?.map(i64::unsigned_abs));
                }
            }
            "mail" => sent.notices.push(mail(row, post.map(|(_, post)| *post))?),
            _ => sent.notices.push(Notice::Due(None)),
        }
    }
    let released = batch
        .iter()
        .flat_map(|pending| pending.commit.changes.iter().filter(|change| change.release || pending.epoch.is_none()));
    let dues =
        released.flat_map(|change| [change.standing.wake_at, change.standing.line.as_ref().map(|line| line.since)]);
    sent.notices.extend(dues.flatten().min().map(|due| Notice::Due(Some(due))));
    Ok(sent)
}

fn refusal(reason: &str) -> StoreError {
    match reason {
        "exists" => StoreError::Exists,
        "lease lost" => StoreError::LeaseLost,
        "outdated" => StoreError::Outdated,
        "too late" => StoreError::TooLate,
        _ => StoreError::Fenced,
    }
}

fn delivery(word: &str) -> Delivery {
    match word {
        "stored" => Delivery::Stored,
        "duplicate" => Delivery::Duplicate,
        "ended" => Delivery::Ended,
        "full" => Delivery::Full,
        _ => Delivery::NotFound,
    }
}

fn mail(row: &Row, post: Option<&Post>) -> StoreResult<Notice> {
    let number = rows::number(row, "amount")?;
    let at = get(row, "at")?;
    let letter = post.map(|post| StoredLetter { number, at, identity: post.identity, body: post.body.clone() });
    Ok(Notice::Mail(rows::key(row)?, letter))
}
