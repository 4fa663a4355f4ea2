//! Inboxes, filed letters and receipts.

use std::collections::BTreeSet;

use bytes::Bytes;
use uuid::Uuid;
use windlass_core::event::Topic;
use windlass_core::instance::Status;
use windlass_core::{Time, saved, stored_struct};

use super::keys::{self, Field, Key};
use super::rows::Row;
use super::{Database, Order, Tables};
use crate::{
    Delivery, Edits, INBOX_BYTES, INBOX_LETTERS, Letters, Notice, Payload, Post, Postage, Receipt, StoreResult,
    StoredLetter, Tray,
};

/// A letter as the tables hold it.
pub(super) struct HeldLetter {
    at: Time,
    identity: Option<Uuid>,
    body: Bytes,
    body_bytes: u64,
    /// What it is filed under.
    topics: Vec<Topic>,
}

stored_struct!(HeldLetter { 1 at, 2 identity, 3 body, 4 body_bytes, 5 topics });

impl saved::Record for HeldLetter {}

impl Tables {
    /// The letter stored under `key`, and its topics.
    pub(super) fn letter(&self, key: &Key, stored: &[u8]) -> StoreResult<(StoredLetter, Vec<Topic>)> {
        let HeldLetter { at, identity, body, topics, .. } = saved::decode(stored)?;
        Ok((StoredLetter { number: key.last_number(), at, identity, body: self.payload(body)? }, topics))
    }
}

/// Most receipts say nothing, and take no bytes.
pub(super) fn receipt_of(stored: &[u8]) -> StoreResult<Receipt> {
    Ok(if stored.is_empty() { Receipt::default() } else { saved::decode(stored)? })
}

fn receipt_key(row: &Row, identity: Uuid) -> Key {
    keys::field(row.mailbox, Field::Receipt).uuid(identity)
}

impl Database {
    pub(super) fn letters(&self, row: &Row, tray: &Tray, after: u64, limit: usize) -> StoreResult<Letters> {
        if after >= row.summary.posted || row.summary.letters == 0 {
            return Ok(Letters::default());
        }
        match tray {
            Tray::Inbox => self.page(self.tables.scan(row.field(Field::Letter).after(after)), limit),
            Tray::Filed => self.page(self.tables.scan(row.field(Field::FiledLetter).after(after)), limit),
            Tray::FiledUnder(topics) => {
                let mut numbers = BTreeSet::new();
                for topic in topics {
                    let filings =
                        self.tables.keys(row.field(Field::Filing).uuid(topic.0).after(after), Order::Ascending);
                    for filing in filings.take(limit.saturating_add(1)) {
                        numbers.insert(filing?.last_number());
                    }
                }
                let keys = numbers.into_iter().map(|number| row.field(Field::FiledLetter).number(number));
                self.page(keys.map(|key| Ok((key.clone(), self.tables.get(&key)?.unwrap_or_default()))), limit)
            }
        }
    }

    fn page(&self, stored: impl Iterator<Item = StoreResult<(Key, Vec<u8>)>>, limit: usize) -> StoreResult<Letters> {
        let mut page = Letters::default();
        let mut bytes = 0;
        for entry in stored {
            if page.letters.len() >= limit || bytes >= Letters::PAGE_BYTES {
                page.has_more = true;
                break;
            }
            let (key, stored) = entry?;
            let (letter, _) = self.tables.letter(&key, &stored)?;
            bytes += letter.body.bytes.len();
            page.letters.push(letter);
        }
        Ok(page)
    }

    pub(super) fn receipt(&self, row: &Row, identity: Uuid) -> StoreResult<Option<Receipt>> {
        self.tables.with(&receipt_key(row, identity), receipt_of)?.transpose()
    }

    pub(super) fn put_receipt(&mut self, row: &Row, identity: Uuid, receipt: &Receipt) {
        if *receipt == Receipt::default() {
            self.tables.put(receipt_key(row, identity), []);
        } else {
            self.tables.put_record(receipt_key(row, identity), receipt);
        }
    }

    pub(super) fn post(&mut self, post: &Post) -> StoreResult<Delivery> {
        self.find(&post.to)?.map_or(Ok(Delivery::NotFound), |row| self.deliver(&row, post))
    }

    pub(super) fn deliver(&mut self, old: &Row, post: &Post) -> StoreResult<Delivery> {
        let now = self.hosts.now();
        let receipt = post.identity.map(|identity| self.receipt(old, identity)).transpose()?.flatten();
        if receipt.is_some_and(|receipt| receipt.holds_at(now)) {
            return Ok(Delivery::Duplicate);
        }
        let status = old.summary.status();
        let outlasts_a_fault = [Postage::Reviving, Postage::Kept(old.summary.revision)].contains(&post.postage);
        if status.has_ended() && !(outlasts_a_fault && status == Status::Faulted) {
            return Ok(Delivery::Ended);
        }
        let is_full = old.summary.letters >= INBOX_LETTERS || old.summary.mail_bytes >= INBOX_BYTES;
        if is_full && post.postage.needs_room() {
            return Ok(Delivery::Full);
        }
        let mut row = old.clone();
        if let Some(identity) = post.identity {
            self.put_receipt(&row, identity, &Receipt { expires: post.expires, answer: Bytes::new() });
        }
        self.add_letter(&mut row, post.identity, &post.body, now)?;
        self.put_row(Some(old), row);
        Ok(Delivery::Stored)
    }

    pub(super) fn add_letter(
        &mut self,
        row: &mut Row,
        identity: Option<Uuid>,
        body: &Payload,
        at: Time,
    ) -> StoreResult<()> {
        row.summary.posted += 1;
        row.summary.letters += 1;
        row.summary.mail_bytes += body.bytes.len() as u64;
        let letter = StoredLetter { number: row.summary.posted, at, identity, body: body.clone() };
        self.store_letter(row, &letter, None)?;
        if row.owner.is_some() {
            self.notices.push(Notice::Mail(row.summary.key.clone(), Some(letter)));
        }
        Ok(())
    }

    /// With `topics`, it is filed.
    pub(super) fn store_letter(
        &mut self,
        row: &Row,
        letter: &StoredLetter,
        topics: Option<Vec<Topic>>,
    ) -> StoreResult<()> {
        let held = HeldLetter {
            at: letter.at,
            identity: letter.identity,
            body: self.hold(&letter.body)?.into(),
            body_bytes: letter.body.bytes.len() as u64,
            topics: Vec::new(),
        };
        match topics {
            Some(topics) => self.file(row, letter.number, HeldLetter { topics, ..held }),
            None => self.tables.add(row.field(Field::Letter).number(letter.number), &saved::encode(&held)[..]),
        }
        Ok(())
    }

    fn file(&mut self, row: &Row, number: u64, held: HeldLetter) {
        for topic in &held.topics {
            self.tables.put(row.field(Field::Filing).uuid(topic.0).number(number), []);
        }
        self.tables.put_record(row.field(Field::FiledLetter).number(number), &held);
    }

    /// Takes a letter out of whichever tray has it. Its body is still held.
    fn unfile(&mut self, row: &Row, number: u64) -> StoreResult<Option<HeldLetter>> {
        for tray in [Field::Letter, Field::FiledLetter] {
            let key = row.field(tray).number(number);
            let Some(held) = self.tables.record::<HeldLetter>(&key)? else { continue };
            self.tables.remove(key);
            for topic in &held.topics {
                self.tables.remove(row.field(Field::Filing).uuid(topic.0).number(number));
            }
            return Ok(Some(held));
        }
        Ok(None)
    }

    /// For an instance that is being deleted.
    pub(super) fn take_letter(&mut self, key: Key) -> StoreResult<()> {
        if let Some(held) = self.tables.record::<HeldLetter>(&key)? {
            self.let_go(&held.body)?;
        }
        self.tables.remove(key);
        Ok(())
    }

    /// Returns its identity.
    fn remove_letter(&mut self, row: &mut Row, number: u64) -> StoreResult<Option<Uuid>> {
        let Some(held) = self.unfile(row, number)? else { return Ok(None) };
        self.let_go(&held.body)?;
        row.summary.letters = row.summary.letters.saturating_sub(1);
        row.summary.mail_bytes = row.summary.mail_bytes.saturating_sub(held.body_bytes);
        Ok(held.identity)
    }

    pub(super) fn edit_mail(&mut self, row: &mut Row, edits: &Edits) -> StoreResult<()> {
        for (number, topics) in &edits.filed {
            if let Some(held) = self.unfile(row, *number)? {
                self.file(row, *number, HeldLetter { topics: topics.clone(), ..held });
            }
        }
        for number in &edits.consumed {
            self.remove_letter(row, *number)?;
        }
        for number in &edits.discarded {
            if let Some(identity) = self.remove_letter(row, *number)? {
                self.tables.remove(receipt_key(row, identity));
            }
        }
        for (identity, answer) in &edits.answers {
            self.put_receipt(row, *identity, &Receipt { expires: None, answer: answer.clone() });
        }
        Ok(())
    }
}
