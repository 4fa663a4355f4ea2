//! Inboxes, subscriptions and broadcasts.

use std::collections::BTreeSet;

use bytes::Bytes;
use uuid::Uuid;
use windlass_core::Time;
use windlass_core::event::Topic;
use windlass_core::instance::Status;

use super::Database;
use super::commits::Row;
use super::keys::{self, Field, Key};
use super::tables::Order;
use crate::store::{Broadcast, Change, Delivery, Notice, Post, RetainedEvent, StoreError, StoreResult, StoredLetter};

const FORGOTTEN_AT_ONCE: usize = 1000;

fn event_key(tenant: &str, identity: Uuid) -> Key {
    keys::events().text(tenant).uuid(identity)
}

/// The keys that lead to a retained event.
fn index_keys(event: &RetainedEvent) -> impl Iterator<Item = Key> {
    let by_topic = event.topics.iter().map(|topic| keys::retained(&event.tenant, *topic).time(event.at));
    let by_age = keys::event_ages().time(event.at).text(&event.tenant);
    by_topic.chain([by_age]).map(|key| key.uuid(event.identity))
}

impl Database {
    pub(super) fn letters(&self, row: &Row, after: u64) -> StoreResult<Vec<StoredLetter>> {
        if after >= row.summary.posted {
            return Ok(Vec::new());
        }
        let inbox = keys::field(row.serial, Field::Letter);
        self.tables.records(inbox.clone().number(after + 1)..inbox.end()).collect()
    }

    pub(super) fn post(&mut self, post: &Post) -> StoreResult<Delivery> {
        let Some(row) = self.find(&post.to)? else { return Ok(Delivery::NotFound) };
        self.deliver(&row, post.identity, &post.body, post.revives)
    }

    fn deliver(&mut self, old: &Row, identity: Option<Uuid>, body: &Bytes, revives: bool) -> StoreResult<Delivery> {
        if self.has_received(old, identity)? {
            return Ok(Delivery::Duplicate);
        }
        let status = old.summary.status();
        if status.has_ended() && !(revives && status == Status::Faulted) {
            return Ok(Delivery::Ended);
        }
        let mut row = old.clone();
        self.add_letter(&mut row, identity, body.clone(), self.hosts.now());
        self.replace_row(Some(old), Some(&row))?;
        Ok(Delivery::Stored)
    }

    fn has_received(&self, row: &Row, identity: Option<Uuid>) -> StoreResult<bool> {
        identity.map_or(Ok(false), |identity| {
            self.tables.contains(&keys::field(row.serial, Field::Received).uuid(identity))
        })
    }

    fn add_letter(&mut self, row: &mut Row, identity: Option<Uuid>, body: Bytes, at: Time) {
        row.summary.posted += 1;
        let letter = StoredLetter { number: row.summary.posted, at, identity, body };
        self.store_letter(row.serial, &letter);
        if row.owner.is_some() {
            self.notices.push(Notice::Mail(row.summary.key.clone(), Some(letter)));
        }
    }

    pub(super) fn store_letter(&mut self, serial: u64, letter: &StoredLetter) {
        self.tables
            .add(keys::field(serial, Field::Letter).number(letter.number), &windlass_core::saved::encode(letter));
        if let Some(identity) = letter.identity {
            self.tables.put(keys::field(serial, Field::Received).uuid(identity), &[]);
        }
    }

    /// The part of a change that concerns the inbox.
    pub(super) fn settle_mail(&mut self, row: &mut Row, change: &Change) -> StoreResult<()> {
        let letter_key = |number: u64| keys::field(row.serial, Field::Letter).number(number);
        for number in &change.discarded {
            if let Some(StoredLetter { identity: Some(identity), .. }) = self.tables.record(&letter_key(*number))? {
                self.tables.remove(keys::field(row.serial, Field::Received).uuid(identity));
            }
        }
        change.consumed.iter().chain(&change.discarded).for_each(|number| self.tables.remove(letter_key(*number)));
        change.unsubscribed.iter().for_each(|topic| self.unsubscribe(row, *topic));

        let (tenant, mut earlier) = (row.summary.key.tenant.clone(), BTreeSet::new());
        for (topic, since) in &change.subscribed {
            self.subscribe(row, *topic);
            let Some(since) = since else { continue };
            let retained = keys::retained(&tenant, *topic);
            for key in self.tables.keys(retained.clone().time(*since)..retained.end(), Order::Ascending) {
                earlier.insert(key.map(|key| (key.number_before(16), key.last_uuid()))?);
            }
        }
        for (_, identity) in earlier {
            if !self.has_received(row, Some(identity))?
                && let Some(event) = self.tables.record::<RetainedEvent>(&event_key(&tenant, identity))?
            {
                self.add_letter(row, Some(identity), event.body, event.at);
            }
        }
        Ok(())
    }

    pub(super) fn subscribe(&mut self, row: &Row, topic: Topic) {
        self.tables.put(keys::field(row.serial, Field::Subscription).uuid(topic.0), &[]);
        self.tables.put(keys::subscribers(&row.summary.key.tenant, topic).number(row.serial), &[]);
    }

    pub(super) fn unsubscribe(&mut self, row: &Row, topic: Topic) {
        self.tables.remove(keys::field(row.serial, Field::Subscription).uuid(topic.0));
        self.tables.remove(keys::subscribers(&row.summary.key.tenant, topic).number(row.serial));
    }

    pub(super) fn check_routes(&self, broadcast: &Broadcast) -> StoreResult<()> {
        let (name, version) = &broadcast.routed_by;
        let current = self.register(name)?.map_or(0, |register| register.version);
        if current == *version { Ok(()) } else { Err(StoreError::StaleRoutes) }
    }

    pub(super) fn broadcast(&mut self, broadcast: &Broadcast) -> StoreResult<Option<u64>> {
        if self.tables.contains(&event_key(&broadcast.tenant, broadcast.identity))? {
            return Ok(None);
        }
        self.retain(&broadcast.retained(self.hosts.now()));
        let mut subscribers = BTreeSet::new();
        for route in &broadcast.routes {
            let keys = self.tables.keys_under(keys::subscribers(&broadcast.tenant, route.topic))?;
            subscribers.extend(keys.iter().map(Key::last_number));
        }
        let mut reached = 0;
        for serial in subscribers {
            let delivery = self.deliver(&self.row(serial)?, Some(broadcast.identity), &broadcast.body, false)?;
            reached += u64::from(delivery == Delivery::Stored);
        }
        Ok(Some(reached))
    }

    pub(super) fn retain(&mut self, event: &RetainedEvent) {
        let key = event_key(&event.tenant, event.identity);
        index_keys(event).for_each(|index| self.tables.put(index, &key.0));
        self.tables.put_record(key, event);
    }

    pub(super) fn forget_broadcasts(&mut self, before: Time) -> StoreResult<bool> {
        let old = self.tables.scan(keys::event_ages()..keys::event_ages().time(before)).take(FORGOTTEN_AT_ONCE);
        let old = old.collect::<StoreResult<Vec<_>>>()?;
        let more = old.len() == FORGOTTEN_AT_ONCE;
        for (age, key) in old {
            if let Some(event) = self.tables.record::<RetainedEvent>(&Key(key[..].into()))? {
                index_keys(&event).for_each(|index| self.tables.remove(index));
            }
            self.tables.remove(age);
            self.tables.remove(Key(key.into()));
        }
        Ok(more)
    }
}
