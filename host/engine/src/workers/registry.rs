//! Which workers there are, which calls they have, and which calls wait for them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;
use windlass_activity::Context;

use super::remote::Slot;
use super::{Ending, WorkerStatus, Workers};
use crate::session::Alarm;

/// A call that has not brought its worker down by then lets the next suspect begin there.
const LONGEST_SOLO: Duration = Duration::from_secs(60);

/// Names a worker for as long as this host has it.
pub(super) type Serial = u64;

/// A call that a worker has, or is about to be sent.
pub(super) struct Assignment {
    pub context: Context,
    /// Absent once its instance has gone on without it.
    pub ending: Option<oneshot::Sender<Ending>>,
    pub is_sent: bool,
}

pub(super) enum Connection {
    /// The number tells it from the worker's earlier ones.
    Open(u64),
    BrokenSince(Instant),
}

pub(super) struct Worker {
    pub status: WorkerStatus,
    /// With its tenant.
    pub id: (Arc<str>, String),
    pub lines: Vec<Arc<str>>,
    /// Its calls, and the slots that are about to become calls.
    pub taken: usize,
    pub calls: HashMap<u64, Assignment>,
    pub unsent: VecDeque<u64>,
    pub to_cancel: Vec<u64>,
    pub bell: Arc<Notify>,
    pub connection: Connection,
    pub heard_at: Instant,
    pub silence: Duration,
    pub is_leaving: bool,
    /// The one call that it runs of those whose workers keep going down, and since when.
    pub suspect: Option<(u64, Instant)>,
}

impl Worker {
    pub fn is_awaited(&self) -> bool {
        self.calls.values().any(|call| call.ending.is_some())
    }

    fn has_room(&self, for_a_suspect: bool) -> bool {
        let is_barred = for_a_suspect && self.suspect.is_some_and(|(_, since)| since.elapsed() < LONGEST_SOLO);
        let is_there = matches!(self.connection, Connection::Open(_)) && !self.is_leaving;
        is_there && self.taken < self.status.capacity && !is_barred
    }

    pub fn cancel(&mut self, call: u64) {
        self.to_cancel.push(call);
        self.bell.notify_one();
    }

    /// Gives up a slot, and its call if it has become one.
    pub fn free(&mut self, call: u64) -> Option<Assignment> {
        self.taken -= 1;
        self.suspect.take_if(|(suspect, _)| *suspect == call);
        self.calls.remove(&call)
    }

    pub fn end(&mut self, call: u64, ending: Ending) {
        if let Some(waiter) = self.free(call).and_then(|call| call.ending) {
            waiter.send(ending).ok();
        }
    }
}

pub(super) struct Waiter {
    pub is_suspect: bool,
    pub slot: oneshot::Sender<Slot>,
}

/// One activity of one tenant.
#[derive(Default)]
pub(super) struct Offer {
    pub workers: Vec<Serial>,
    pub waiters: VecDeque<Waiter>,
    /// Instances wait in its line of the store, and this host has no room for them.
    pub is_shut: bool,
}

#[derive(Default)]
pub(super) struct Registry {
    /// By their lines.
    pub offers: HashMap<Arc<str>, Offer>,
    pub workers: BTreeMap<Serial, Worker>,
    pub serials: HashMap<(Arc<str>, String), Serial>,
    pub alarm: Option<Arc<Alarm>>,
    last_number: u64,
}

impl Registry {
    /// They begin at random, so that a report meant for the host before a restart names no call of this one.
    pub fn next_number(&mut self) -> u64 {
        if self.last_number == 0 {
            self.last_number = uuid::Uuid::new_v4().as_u64_pair().1 & ((1 << 52) - 1);
        }
        self.last_number += 1;
        self.last_number
    }

    pub fn offer(&mut self, line: &Arc<str>) -> &mut Offer {
        self.offers.entry(line.clone()).or_default()
    }

    /// The one with the most room.
    fn choose(&self, line: &str, for_a_suspect: bool) -> Option<Serial> {
        let offered = self.offers.get(line)?.workers.iter().map(|serial| (*serial, &self.workers[serial]));
        let free = offered.filter(|(_, worker)| worker.has_room(for_a_suspect));
        free.max_by_key(|(_, worker)| worker.status.capacity - worker.taken).map(|(serial, _)| serial)
    }

    pub fn take_slot(&mut self, all: &Arc<Workers>, line: &str, for_a_suspect: bool) -> Option<Slot> {
        let serial = self.choose(line, for_a_suspect)?;
        let call = self.next_number();
        let worker = self.workers.get_mut(&serial)?;
        worker.taken += 1;
        if for_a_suspect {
            worker.suspect = Some((call, Instant::now()));
        }
        Some(Slot::new(all.clone(), serial, call))
    }

    /// Gives a worker's room to the calls that wait. Its activities take turns.
    pub fn serve(&mut self, all: &Arc<Workers>, serial: Serial) {
        let Some(worker) = self.workers.get_mut(&serial) else { return };
        worker.lines.rotate_left(1);
        for line in worker.lines.clone() {
            while self.serve_next(all, &line) {}
            let has_room = self.choose(&line, false).is_some();
            if has_room && std::mem::take(&mut self.offer(&line).is_shut) {
                self.alarm.iter().for_each(|alarm| alarm.look_by(None));
            }
        }
    }

    /// Returns whether a waiter has left the queue.
    fn serve_next(&mut self, all: &Arc<Workers>, line: &Arc<str>) -> bool {
        if self.offers[line].waiters.is_empty() || self.choose(line, false).is_none() {
            return false;
        }
        let takes_suspects = self.choose(line, true).is_some();
        let waiters = &mut self.offer(line).waiters;
        let next = waiters.iter().position(|waiter| takes_suspects || !waiter.is_suspect);
        let Some(waiter) = next.and_then(|next| waiters.remove(next)) else { return false };
        if let Some(slot) = self.take_slot(all, line, waiter.is_suspect)
            && let Err(unwanted) = waiter.slot.send(slot)
        {
            unwanted.give_back(self);
        }
        true
    }

    pub fn add(&mut self, worker: Worker) -> Serial {
        let serial = self.next_number();
        worker.lines.iter().for_each(|line| self.offer(line).workers.push(serial));
        self.serials.insert(worker.id.clone(), serial);
        self.workers.insert(serial, worker);
        serial
    }

    /// Its calls are made again.
    pub fn remove(&mut self, serial: Serial) -> Option<WorkerStatus> {
        let worker = self.workers.remove(&serial)?;
        self.serials.remove(&worker.id);
        for line in &worker.lines {
            let offer = self.offer(line);
            offer.workers.retain(|other| *other != serial);
            offer.waiters.retain(|waiter| !waiter.slot.is_closed());
            if offer.workers.is_empty() && offer.waiters.is_empty() && !offer.is_shut {
                self.offers.remove(line);
            }
        }
        worker.bell.notify_one();
        let status = WorkerStatus { calls: worker.calls.len(), ..worker.status };
        for call in worker.calls.into_values() {
            let ending = if call.is_sent { Ending::Lost } else { Ending::Returned };
            call.ending.map(|waiter| waiter.send(ending));
        }
        Some(status)
    }
}
