//! What earlier calls of a function did with its databases.
//!
//! On SQLite, a call that reads and then writes can be overtaken by another writer. It is spared that if it takes the
//! write lock before it reads, which is worth it only for a call that does write.

use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Default)]
pub struct SqlHabit(Mutex<Seen>);

#[derive(Default)]
enum Seen {
    #[default]
    Nothing,
    Reads,
    WritesTo(Arc<str>),
}

/// Which writers a call keeps out from its first statement on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reservation {
    /// On a guess, other processes are not held up: the call may be about to ask one of them to write.
    ThisHost,
    Everyone,
}

impl SqlHabit {
    /// A call that can reach outside may be unable to start again, so in doubt it counts as a writer.
    pub(super) fn reservation(&self, database: &str, can_reach_outside: bool) -> Option<Reservation> {
        match &*self.0.lock() {
            Seen::Nothing => can_reach_outside.then_some(Reservation::ThisHost),
            Seen::Reads => None,
            Seen::WritesTo(written) => (**written == *database).then_some(Reservation::Everyone),
        }
    }

    pub(super) fn note_write(&self, database: &Arc<str>) {
        *self.0.lock() = Seen::WritesTo(database.clone());
    }

    pub(super) fn note_no_write(&self) {
        *self.0.lock() = Seen::Reads;
    }

    /// However a call has ended, the next need not guess.
    pub(super) fn note_end(&self) {
        let mut seen = self.0.lock();
        if matches!(*seen, Seen::Nothing) {
            *seen = Seen::Reads;
        }
    }
}
