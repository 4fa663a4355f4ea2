//! Queues, which let their members in a few at a time.

use uuid::Uuid;
use windlass_core::saved;

use super::keys::{self, Key};
use super::rows::Row;
use super::{Database, Order};
use crate::{QueueEdit, QueuePlace, StoreResult};

impl QueuePlace {
    pub(super) fn key(&self) -> Key {
        keys::queue(self.queue, self.letter.is_none()).number(self.position)
    }
}

impl Database {
    /// Returns the queues that may now have room for someone.
    pub(super) fn edit_queue(&mut self, row: &mut Row, edit: &QueueEdit) -> StoreResult<Vec<Uuid>> {
        let mut queues = Vec::new();
        if let Some(place) = row.queue.take() {
            self.tables.remove(place.key());
            queues.push(place.queue);
        }
        let QueueEdit::Join { queue, limit, letter } = edit else { return Ok(queues) };
        let mut position = 0;
        for is_let_in in [true, false] {
            let last = self.tables.keys(keys::queue(*queue, is_let_in).all(), Order::Descending).next().transpose()?;
            position = position.max(last.map_or(0, |last| last.last_number() + 1));
        }
        self.take_place(row, QueuePlace { queue: *queue, position, limit: *limit, letter: Some(letter.clone()) });
        queues.push(*queue);
        Ok(queues)
    }

    pub(super) fn take_place(&mut self, row: &mut Row, place: QueuePlace) {
        self.tables.put(place.key(), &saved::encode(&row.serial)[..]);
        row.queue = Some(Box::new(place));
    }

    /// Lets in those who wait for members that were lost.
    ///
    /// # Errors
    /// If the tables cannot be read.
    pub fn mend_queues(&mut self) -> StoreResult<()> {
        let mut from = keys::queues();
        while let Some(first) = self.tables.first_key(from..keys::queues().end())? {
            let queue = first.first_uuid();
            from = keys::queues().uuid(queue).end();
            self.let_in(queue)?;
        }
        Ok(())
    }

    pub(super) fn let_in(&mut self, queue: Uuid) -> StoreResult<()> {
        let mut inside = self.tables.keys_under(keys::queue(queue, true))?.len();
        loop {
            let first = self.tables.records_under(keys::queue(queue, false)).next().transpose()?;
            let Some(old) = first.map(|serial| self.row(serial)).transpose()? else { return Ok(()) };
            let Some(place) = old.queue.as_deref().filter(|place| inside < place.limit as usize) else { return Ok(()) };
            let mut row = old.clone();
            self.tables.remove(place.key());
            self.take_place(&mut row, QueuePlace { letter: None, ..place.clone() });
            self.add_letter(&mut row, None, &place.letter.clone().unwrap_or_default().into(), self.hosts.now())?;
            self.put_row(Some(&old), row);
            inside += 1;
        }
    }
}
