//! The instances that a host has loaded, and how much of its room each program and tenant takes.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use windlass_activity::pool::is_within_share;
use windlass_store::{InstanceKey, StoredLetter};

use super::Session;
use crate::driver::Signal;

/// Loaded instances, also those that only wait for a permit or a reply.
const MOST_LOADED: usize = 50_000;
/// With more instances idle than this, the next is unloaded at once.
const MOST_LINGERING: usize = 4096;
/// A program can have this many at work even if its tenant is over its share.
const FEW: usize = 4;
/// What a driver, its task and a call take besides the instance.
const SEAT_BYTES: usize = 12 << 10;
/// Smaller changes of size are not worth the lock.
const WEIGHED_IN_BYTES: usize = 16 << 10;

/// What some instances take.
#[derive(Clone, Copy, Default, PartialEq)]
struct Use {
    loaded: usize,
    /// Those at work, rather than idle or queued.
    running: usize,
    bytes: usize,
}

impl Use {
    fn exchange(&mut self, old: Self, new: Self) {
        self.loaded = self.loaded + new.loaded - old.loaded;
        self.running = self.running + new.running - old.running;
        self.bytes = self.bytes + new.bytes - old.bytes;
    }
}

struct Occupant {
    signals: mpsc::UnboundedSender<Signal>,
    /// The number of the last letter that its driver was told of.
    told: u64,
    /// Later ones have greater numbers.
    number: u64,
}

struct ProgramUse {
    tenant: Arc<str>,
    used: Use,
}

#[derive(Default)]
struct Ledger {
    most_running: usize,
    most_bytes: usize,
    total: Use,
    by_program: foldhash::HashMap<Arc<str>, ProgramUse>,
    by_tenant: foldhash::HashMap<Arc<str>, Use>,
    occupants: foldhash::HashMap<InstanceKey, Occupant>,
    seated: u64,
    /// While a claim is under way: the instances that got letters, and may be among those that it brings.
    mail_during_claim: Option<HashSet<InstanceKey>>,
}

impl Ledger {
    fn exchange(&mut self, tenant: &Arc<str>, program: &Arc<str>, old: Use, new: Use) {
        self.total.exchange(old, new);

        let fresh = || ProgramUse { tenant: tenant.clone(), used: Use::default() };
        let of_program = &mut self.by_program.entry(program.clone()).or_insert_with(fresh).used;
        of_program.exchange(old, new);
        if of_program.loaded == 0 {
            self.by_program.remove(program);
        }

        let of_tenant = self.by_tenant.entry(tenant.clone()).or_default();
        of_tenant.exchange(old, new);
        if of_tenant.loaded == 0 {
            self.by_tenant.remove(tenant);
        }
    }

    fn free_bytes(&self) -> usize {
        self.most_bytes.saturating_sub(self.total.bytes)
    }

    /// Instances that grow can take the host past its budget. A program that has none loaded still gets in then.
    fn room(&self) -> usize {
        if self.total.bytes > self.most_bytes.saturating_add(self.most_bytes / 2) && self.total.loaded >= FEW {
            return 0;
        }
        let for_running = self.most_running.saturating_sub(self.total.running);
        for_running.min(MOST_LOADED.saturating_sub(self.total.loaded))
    }

    fn of_tenant(&self, program: &ProgramUse) -> Use {
        self.by_tenant.get(&program.tenant).copied().unwrap_or_default()
    }

    fn is_over_its_memory(&self, program: &ProgramUse) -> bool {
        !is_within_share(program.used.bytes, self.of_tenant(program).bytes, self.free_bytes(), self.most_bytes)
    }

    fn has_its_share(&self, program: &ProgramUse) -> bool {
        let (used, of_tenant) = (program.used, self.of_tenant(program));
        let free_to_run = self.most_running.saturating_sub(self.total.running);
        let may_run =
            used.running < FEW || is_within_share(used.running, of_tenant.running, free_to_run, self.most_running);
        let free_to_load = MOST_LOADED.saturating_sub(self.total.loaded);
        let may_load = used.loaded < FEW || is_within_share(used.loaded, of_tenant.loaded, free_to_load, MOST_LOADED);
        !may_run || !may_load || self.is_over_its_memory(program)
    }

    fn has_room_for(&self, program: &str) -> bool {
        self.room() > 0 && self.by_program.get(program).is_none_or(|program| !self.has_its_share(program))
    }
}

pub(crate) struct Seats(Mutex<Ledger>);

/// What a host can take on now.
pub(super) struct Vacancy {
    pub instances: usize,
    pub bytes: usize,
    /// The programs that have their share.
    pub except: Vec<Arc<str>>,
}

impl Seats {
    pub(super) fn new(most_running: usize, most_bytes: usize) -> Self {
        Self(Mutex::new(Ledger { most_running, most_bytes, ..Ledger::default() }))
    }

    pub fn loaded(&self) -> usize {
        self.0.lock().total.loaded
    }

    pub fn running(&self) -> usize {
        self.0.lock().total.running
    }

    pub fn bytes(&self) -> usize {
        self.0.lock().total.bytes
    }

    pub fn has(&self, key: &InstanceKey) -> bool {
        self.0.lock().occupants.contains_key(key)
    }

    pub(super) fn room(&self) -> usize {
        self.0.lock().room()
    }

    pub fn has_room_for(&self, program: &str) -> bool {
        self.0.lock().has_room_for(program)
    }

    pub(super) fn vacancy(&self) -> Vacancy {
        let ledger = self.0.lock();
        let full = ledger.by_program.iter().filter(|(_, program)| ledger.has_its_share(program));
        Vacancy {
            instances: ledger.room(),
            bytes: ledger.free_bytes(),
            except: full.map(|(name, _)| name.clone()).collect(),
        }
    }

    /// Tells a loaded instance of a letter.
    pub(super) fn pass_on(&self, key: &InstanceKey, letter: Option<&StoredLetter>) {
        let mut ledger = self.0.lock();
        if let Some(keys) = &mut ledger.mail_during_claim {
            keys.insert(key.clone());
        }
        if let Some(occupant) = ledger.occupants.get_mut(key) {
            occupant.told = occupant.told.max(letter.map_or(0, |letter| letter.number));
            occupant.signals.send(Signal::Mail(letter.cloned())).ok();
        }
    }

    /// Tells a loaded instance of letters whose notices were lost. Returns whether it is loaded.
    pub(super) fn remind(&self, key: &InstanceKey, posted: u64) -> bool {
        let mut ledger = self.0.lock();
        let Some(occupant) = ledger.occupants.get_mut(key) else { return false };
        if posted > occupant.told {
            occupant.told = posted;
            occupant.signals.send(Signal::Mail(None)).ok();
        }
        true
    }

    pub(super) fn tell_all(&self, signal: impl Fn() -> Signal) {
        self.tell(|_| true, signal);
    }

    pub fn tell(&self, is_wanted: impl Fn(&InstanceKey) -> bool, signal: impl Fn() -> Signal) {
        let room = self.0.lock();
        let wanted = room.occupants.iter().filter(|(key, _)| is_wanted(key));
        // In an order that a simulation can repeat.
        for (_, occupant) in wanted.sorted_by_key(|(_, occupant)| occupant.number) {
            occupant.signals.send(signal()).ok();
        }
    }

    pub(super) fn begin_claim(&self) {
        self.0.lock().mail_during_claim = Some(HashSet::new());
    }

    pub(super) fn end_claim(&self) {
        self.0.lock().mail_during_claim = None;
    }
}

/// An instance's place among the loaded.
pub(crate) struct Seat {
    pub session: Arc<Session>,
    pub sender: mpsc::UnboundedSender<Signal>,
    pub signals: mpsc::UnboundedReceiver<Signal>,
    /// The store does not have it as this host's.
    pub is_released: bool,
    key: InstanceKey,
    program: Arc<str>,
    used: Use,
}

impl Session {
    /// For a claimed instance. It takes the place of a driver that has just released it, if there is one.
    pub(super) fn seat_claimed(
        self: &Arc<Self>,
        key: &InstanceKey,
        program: &Arc<str>,
        bytes: usize,
        told: u64,
    ) -> Seat {
        let mut ledger = self.seats.0.lock();
        let seat = self.seat(&mut ledger, key, program, bytes, told);
        if ledger.mail_during_claim.as_ref().is_some_and(|keys| keys.contains(key)) {
            seat.sender.send(Signal::Mail(None)).ok();
        }
        seat
    }

    /// For an instance that is about to be created, if there is room and no loaded one has its id.
    pub fn seat_new(self: &Arc<Self>, key: &InstanceKey, program: &Arc<str>, bytes: usize) -> Option<Seat> {
        let mut ledger = self.seats.0.lock();
        let is_ours = ledger.has_room_for(program)
            && !ledger.occupants.contains_key(key)
            && !self.peers.take_the_next(ledger.total.running);
        is_ours.then(|| self.seat(&mut ledger, key, program, bytes, 0))
    }

    fn seat(
        self: &Arc<Self>,
        ledger: &mut Ledger,
        key: &InstanceKey,
        program: &Arc<str>,
        bytes: usize,
        told: u64,
    ) -> Seat {
        let (sender, signals) = mpsc::unbounded_channel();
        let used = Use { loaded: 1, running: 1, bytes: SEAT_BYTES + bytes };
        ledger.seated += 1;
        ledger.occupants.insert(key.clone(), Occupant { signals: sender.clone(), told, number: ledger.seated });
        ledger.exchange(&key.tenant, program, Use::default(), used);
        Seat {
            session: self.clone(),
            sender,
            signals,
            is_released: false,
            key: key.clone(),
            program: program.clone(),
            used,
        }
    }
}

impl Seat {
    fn change_use(&mut self, used: Use) {
        let old = std::mem::replace(&mut self.used, used);
        if old == used {
            return;
        }
        self.session.seats.0.lock().exchange(&self.key.tenant, &self.program, old, used);
        if used.running < old.running || used.bytes < old.bytes {
            self.session.alarm.note_room();
        }
    }

    /// It uses none of the host's capacity for work, until it is [unparked](Self::unpark).
    pub fn park(&mut self) {
        self.change_use(Use { running: 0, ..self.used });
    }

    pub fn unpark(&mut self) {
        self.change_use(Use { running: 1, ..self.used });
    }

    pub fn weigh(&mut self, instance_bytes: usize) {
        let bytes = SEAT_BYTES + instance_bytes;
        if bytes.abs_diff(self.used.bytes) >= WEIGHED_IN_BYTES {
            self.change_use(Use { bytes, ..self.used });
        }
    }

    fn is_large(&self) -> bool {
        self.used.bytes >= SEAT_BYTES + WEIGHED_IN_BYTES
    }

    /// Whether the host needs the memory that it takes.
    pub fn is_in_the_way(&self) -> bool {
        if !self.is_large() {
            return false;
        }
        let ledger = self.session.seats.0.lock();
        let is_crowded = |program: &ProgramUse| program.used.loaded > 1 && ledger.is_over_its_memory(program);
        ledger.free_bytes() == 0 && ledger.by_program.get(&self.program).is_some_and(is_crowded)
    }

    /// Whether it is large, on a host whose instances have taken half of their memory.
    pub fn weighs_on_the_host(&self) -> bool {
        if !self.is_large() {
            return false;
        }
        let ledger = self.session.seats.0.lock();
        ledger.total.bytes > ledger.most_bytes / 2
    }

    /// Whether instances wait in the store for a seat like this.
    pub fn is_wanted(&self) -> bool {
        self.session.alarm.has_backlog() && !self.session.seats.has_room_for(&self.program)
    }

    pub fn may_linger(&self) -> bool {
        let ledger = self.session.seats.0.lock();
        ledger.total.loaded - ledger.total.running < MOST_LINGERING && ledger.total.bytes < ledger.most_bytes / 2
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut ledger = self.session.seats.0.lock();
        ledger.exchange(&self.key.tenant, &self.program, self.used, Use::default());
        if ledger.occupants.get(&self.key).is_some_and(|occupant| occupant.signals.same_channel(&self.sender)) {
            ledger.occupants.remove(&self.key);
        }
        drop(ledger);

        self.session.alarm.note_room();
        if !self.is_released {
            self.session.alarm.note_stray();
        }
    }
}
