//! How busy the other hosts are, so that work spreads over all of them.

use parking_lot::Mutex;
use windlass_store::HostRecord;

/// A host keeps this many more instances than its peers have, since handing one over costs a save and a claim.
const MARGIN: usize = 8;

#[derive(Default)]
pub(crate) struct Peers(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    hosts: usize,
    /// What they had loaded in all, and were left since.
    instances: usize,
}

impl Tally {
    fn is_exceeded_by(&self, running: usize) -> bool {
        self.hosts > 0 && running > MARGIN + self.instances / self.hosts * 5 / 4
    }
}

impl Peers {
    pub fn learn<'a>(&self, peers: impl Iterator<Item = &'a HostRecord>) {
        let mut tally = Tally::default();
        for peer in peers {
            tally.hosts += 1;
            tally.instances += peer.report.loaded as usize;
        }
        *self.0.lock() = tally;
    }

    pub fn exist(&self) -> bool {
        self.0.lock().hosts > 0
    }

    /// Whether they have clearly less to do than a host that runs so many.
    pub fn have_less_than(&self, running: usize) -> bool {
        self.0.lock().is_exceeded_by(running)
    }

    /// Whether a new instance is better left to them. If so, it counts as theirs.
    pub fn take_the_next(&self, running: usize) -> bool {
        let mut tally = self.0.lock();
        let takes_it = tally.is_exceeded_by(running);
        tally.instances += usize::from(takes_it);
        takes_it
    }
}
