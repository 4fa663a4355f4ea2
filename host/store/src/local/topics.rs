//! Subscriptions and broadcasts.

use std::collections::BTreeSet;

use bytes::Bytes;
use itertools::Itertools;
use uuid::Uuid;
use windlass_core::event::Topic;
use windlass_core::{Time, saved};

use super::keys::{self, Field, Key};
use super::rows::Row;
use super::{Database, Order, Tables};
use crate::{Broadcast, Delivery, Edits, Payload, Post, Postage, Receipt, RetainedEvent, StoreResult};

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

impl Tables {
    /// As it is stored, an event's body is what stands for its payload.
    pub(super) fn event(&self, stored: &[u8]) -> StoreResult<RetainedEvent> {
        let event: RetainedEvent = saved::decode(stored)?;
        Ok(RetainedEvent { body: self.payload(event.body.bytes.clone())?, ..event })
    }

    pub(super) fn topics(&self, serial: u64) -> StoreResult<Vec<Topic>> {
        let keys = self.keys_under(keys::field(serial, Field::Subscription))?;
        Ok(keys.iter().map(|key| Topic(key.last_uuid())).collect())
    }
}

impl Database {
    pub(super) fn edit_subscriptions(&mut self, row: &mut Row, edits: &Edits) -> StoreResult<()> {
        for topic in &edits.unsubscribed {
            self.unsubscribe(row, *topic);
        }
        let mut earlier = BTreeSet::new();
        for (topic, since) in &edits.subscribed {
            self.subscribe(row, *topic);
            let Some(since) = since else { continue };
            let retained = keys::retained(&row.summary.key.tenant, *topic);
            for key in self.tables.keys(retained.clone().time(*since)..retained.end(), Order::Ascending) {
                let key = key?;
                earlier.insert((key.number_before(16), key.last_uuid()));
            }
        }
        earlier.into_iter().try_for_each(|(_, identity)| self.replay(row, identity))
    }

    fn replay(&mut self, row: &mut Row, identity: Uuid) -> StoreResult<()> {
        if self.receipt(row, identity)?.is_some_and(|receipt| receipt.holds_at(self.hosts.now())) {
            return Ok(());
        }
        let Some(stored) = self.tables.get(&event_key(&row.summary.key.tenant, identity))? else { return Ok(()) };
        let event = self.tables.event(&stored)?;
        self.put_receipt(row, identity, &Receipt::default());
        self.add_letter(row, Some(identity), &event.body, event.at)
    }

    pub(super) fn subscribe(&mut self, row: &Row, topic: Topic) {
        self.tables.put(row.field(Field::Subscription).uuid(topic.0), []);
        self.tables.put(keys::subscribers(&row.summary.key.tenant, topic).number(row.serial), []);
    }

    pub(super) fn unsubscribe(&mut self, row: &Row, topic: Topic) {
        self.tables.remove(row.field(Field::Subscription).uuid(topic.0));
        self.tables.remove(keys::subscribers(&row.summary.key.tenant, topic).number(row.serial));
    }

    pub(super) fn broadcast(&mut self, broadcast: &Broadcast) -> StoreResult<Option<u64>> {
        let Broadcast { tenant, identity, body, routes } = broadcast;
        if self.tables.contains(&event_key(tenant, *identity))? {
            return Ok(None);
        }
        let topics = broadcast.retained_topics().collect_vec();
        let kept = if topics.is_empty() { Payload::default() } else { body.clone() };
        let at = self.hosts.now();
        self.retain(RetainedEvent { tenant: tenant.clone(), identity: *identity, at, topics, body: kept })?;

        let mut subscribers = BTreeSet::new();
        for route in routes {
            let keys = self.tables.keys_under(keys::subscribers(tenant, route.topic))?;
            subscribers.extend(keys.iter().map(Key::last_number));
        }
        let mut reached = 0;
        for serial in subscribers {
            let row = self.row(serial)?;
            let post = Post {
                to: row.summary.key.clone(),
                identity: Some(*identity),
                body: body.clone(),
                postage: Postage::Urgent,
                expires: None,
            };
            reached += u64::from(self.deliver(&row, &post)? == Delivery::Stored);
        }
        Ok(Some(reached))
    }

    pub(super) fn retain(&mut self, event: RetainedEvent) -> StoreResult<()> {
        let key = event_key(&event.tenant, event.identity);
        for index in index_keys(&event) {
            self.tables.put(index, &key[..]);
        }
        let held = Bytes::from(self.hold(&event.body)?);
        self.tables.put_record(key, &RetainedEvent { body: held.into(), ..event });
        Ok(())
    }

    pub(super) fn forget_broadcasts(&mut self, tenant: Option<&str>, before: Time) -> StoreResult<bool> {
        let old: Vec<Key> = match tenant {
            Some(tenant) => {
                let events = self.tables.scan(keys::events().text(tenant).all());
                let dated = events.map(|entry| entry.and_then(|(key, stored)| Ok((key, saved::decode(&stored)?))));
                let old = dated.filter_map_ok(|(key, event): (_, RetainedEvent)| (event.at < before).then_some(key));
                old.take(FORGOTTEN_AT_ONCE).try_collect()?
            }
            None => {
                let ages = self.tables.scan(keys::event_ages()..keys::event_ages().time(before));
                ages.map_ok(|(_, key)| Key::from(&key[..])).take(FORGOTTEN_AT_ONCE).try_collect()?
            }
        };
        let has_more = old.len() == FORGOTTEN_AT_ONCE;
        old.into_iter().try_for_each(|key| self.forget(key))?;
        Ok(has_more)
    }

    pub(super) fn forget_event(&mut self, tenant: &str, identity: Uuid) -> StoreResult<()> {
        self.forget(event_key(tenant, identity))
    }

    fn forget(&mut self, key: Key) -> StoreResult<()> {
        let Some(event) = self.tables.record::<RetainedEvent>(&key)? else { return Ok(()) };
        for index in index_keys(&event) {
            self.tables.remove(index);
        }
        self.tables.remove(key);
        self.let_go(&event.body.bytes)
    }
}
