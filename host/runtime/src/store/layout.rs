//! The stored form of a store's own records, and how format 1 had them.

use windlass_core::event::Topic;
use windlass_core::instance::Status;
use windlass_core::saved::{self, Decoded, Format1};
use windlass_core::{stored_enum, stored_struct};

use super::{
    Group, HistoryBatch, HostRecord, InstanceKey, Origin, Record, Register, RetainedEvent, StoredLetter, Summary,
    WholeInstance,
};

stored_struct!(InstanceKey { 1 tenant, 2 id });
stored_struct!(HostRecord { 1 id, 2 epoch, 3 started_at, 4 lease_until, 5 loaded });
stored_struct!(Origin { 1 version, 2 parent, 3 input_digest });
stored_struct!(Group { 1 workflow, 2 status, 3 task, 4 error_type });
stored_struct!(Summary {
    1 key, 2 origin, 3 group, 4 program, 5 created_at, 6 updated_at, 7 wake_at, 8 revision, 9 posted, 10 seen,
    11 history_len, 12 takeovers, 13 blocked,
});
stored_struct!(StoredLetter { 1 number, 2 at, 3 identity, 4 body });
stored_struct!(HistoryBatch { 1 first, 2 bytes });
stored_struct!(Register { 1 version, 2 bytes });
stored_struct!(WholeInstance { 1 summary, 2 state, 3 parts, 4 history, 5 letters, 6 received, 7 topics });
stored_struct!(RetainedEvent { 1 tenant, 2 identity, 3 at, 4 topics, 5 body });
stored_enum!(Record { 0 Register(1 name, 2 register), 1 Instance(1 instance), 2 Event(1 event) });

impl saved::Record for HostRecord {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self {
            id: old.plain()?,
            epoch: old.plain()?,
            started_at: old.plain()?,
            lease_until: old.plain()?,
            loaded: old.plain()?,
        })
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
        Ok(Self {
            key: InstanceKey { tenant: old.plain()?, id: old.plain()? },
            origin: Origin { version: old.plain()?, parent: old.plain()?, input_digest: old.plain()? },
            group: Group::from_format_1(old)?,
            program: old.plain()?,
            created_at: old.time()?,
            updated_at: old.time()?,
            wake_at: old.option(Format1::time)?,
            revision: old.plain()?,
            posted: old.plain()?,
            seen: old.plain()?,
            history_len: old.plain()?,
            takeovers: old.plain()?,
            blocked: old.plain()?,
        })
    }
}

impl saved::Record for StoredLetter {
    fn from_format_1(old: &mut Format1<'_>) -> Decoded<Self> {
        Ok(Self { number: old.plain()?, at: old.time()?, identity: old.plain()?, body: old.plain()? })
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
            body: old.plain()?,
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
    Ok(WholeInstance {
        summary: saved::Record::from_format_1(old)?,
        state: old.plain()?,
        parts: old.plain()?,
        history: old.list(|old| Ok(HistoryBatch { first: old.plain()?, bytes: old.plain()? }))?,
        letters: old.list(saved::Record::from_format_1)?,
        received: old.plain()?,
        topics: topics(old)?,
    })
}

fn topics(old: &mut Format1<'_>) -> Decoded<Vec<Topic>> {
    old.list(|old| old.plain().map(Topic))
}
