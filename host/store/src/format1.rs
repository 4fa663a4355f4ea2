//! A store's own records as format 1 had them, and what they lack.

use bytes::Bytes;
use uuid::Uuid;
use windlass_core::event::Topic;
use windlass_core::instance::{Snapshot, Status};
use windlass_core::saved::{self, Decoded, Format1, StoredPart};

use crate::{
    Belongings, Details, Group, HistoryBatch, InstanceKey, Origin, Part, Receipt, Record, Register, RetainedEvent,
    Standing, StoredLetter, Summary, Tag, WholeInstance,
};

/// The tags of an instance of format 1, and whether it is a fault that can be resumed. Nothing if it is damaged.
pub fn tags_of_state(state: &[u8], parts: &[StoredPart]) -> (Vec<Tag>, bool) {
    let Ok(snapshot) = Snapshot::decode(state, parts) else { return Default::default() };
    let identity = snapshot.identity();
    let mut tags = vec![Tag::text_of(&identity.deployment)];
    if snapshot.end().is_none() || snapshot.can_resume_fault() {
        tags.push(Tag::running(&identity.deployment));
        tags.extend(identity.components.as_deref().map(Tag::running));
    }
    (tags, snapshot.can_resume_fault())
}

impl WholeInstance {
    pub(crate) fn of_format_1(
        mut summary: Summary,
        state: Vec<u8>,
        belongings: Belongings,
        topics: Vec<Topic>,
    ) -> Self {
        let stored = |part: &Part| StoredPart { id: part.id, bytes: part.payload.bytes.clone(), is_archived: false };
        let parts: Vec<_> = belongings.parts.iter().map(stored).collect();
        let part_bytes: usize = parts.iter().map(|part| part.bytes.len()).sum();
        let history_bytes: usize = belongings.history.iter().map(|batch| batch.bytes.len()).sum();

        let standing = &mut summary.standing;
        (standing.tags, standing.details.is_resumable) = tags_of_state(&state, &parts);
        standing.loaded_bytes = (state.len() + part_bytes) as u64;
        standing.stored_bytes = standing.loaded_bytes + history_bytes as u64;
        summary.letters = belongings.letters.len() as u64;
        summary.mail_bytes = belongings.letters.iter().map(|letter| letter.body.bytes.len() as u64).sum();
        Self { summary, state, topics, queue: None, belongings }
    }
}

impl saved::Record for Group {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self {
            workflow: old.plain()?,
            status: Status::from_format_1(old)?,
            task: old.plain()?,
            error_type: old.plain()?,
        })
    }
}

impl saved::Record for Summary {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        let key = InstanceKey { tenant: old.plain()?, id: old.plain()? };
        let version = old.plain()?;
        let origin = Origin { parent: old.plain()?, input_digest: old.plain()? };
        let group = Group::from_format_1(old)?;
        let program = old.plain()?;
        let created_at = old.time()?;
        let updated_at = old.time()?;
        let wake_at = old.option(Format1::time)?;
        let revision = old.plain()?;
        let posted = old.plain()?;
        let standing = Standing {
            group,
            version,
            program,
            wake_at,
            line: None,
            seen: old.plain()?,
            loaded_bytes: 0,
            stored_bytes: 0,
            tags: Vec::new(),
            details: Details::default(),
        };
        Ok(Self {
            key,
            origin,
            standing,
            created_at,
            updated_at,
            revision,
            posted,
            letters: 0,
            mail_bytes: 0,
            history_len: old.plain()?,
            takeovers: old.plain()?,
            blocked: old.plain()?,
        })
    }
}

impl saved::Record for StoredLetter {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self { number: old.plain()?, at: old.time()?, identity: old.plain()?, body: old.plain::<Bytes>()?.into() })
    }
}

impl saved::Record for Register {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self { version: old.plain()?, bytes: old.plain()? })
    }
}

impl saved::Record for RetainedEvent {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self {
            tenant: old.plain()?,
            identity: old.plain()?,
            at: old.time()?,
            topics: topics(old)?,
            body: old.plain::<Bytes>()?.into(),
        })
    }
}

impl saved::Record for Record {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(match old.variant(3)? {
            0 => Self::Register(old.plain()?, Register::from_format_1(old)?),
            1 => Self::Instance(Box::new(whole_instance(old)?)),
            _ => Self::Event(RetainedEvent::from_format_1(old)?),
        })
    }
}

fn whole_instance(old: &mut Format1<'_>) -> Decoded<WholeInstance> {
    let summary = saved::Record::from_format_1(old)?;
    let state = old.plain()?;
    let belongings = Belongings {
        parts: old.list(|old| Ok(Part { id: old.plain()?, payload: old.plain::<Bytes>()?.into() }))?,
        history: old.list(|old| Ok(HistoryBatch { first: old.plain()?, bytes: old.plain()? }))?,
        letters: old.list(saved::Record::from_format_1)?,
        receipts: old.list(|old| Ok((old.plain::<Uuid>()?, Receipt::default())))?,
        ..Belongings::default()
    };
    Ok(WholeInstance::of_format_1(summary, state, belongings, topics(old)?))
}

fn topics(old: &mut Format1<'_>) -> Decoded<Vec<Topic>> {
    old.list(|old| old.plain().map(Topic))
}
