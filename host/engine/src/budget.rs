//! How a host divides its memory and its descriptors.

use windlass_activity::egress::EgressLimits;
use windlass_platform::limits;

/// About what a request under way takes, with its buffers.
const REQUEST_BYTES: usize = 24 << 10;
/// What the store, the log and the application need whatever else goes on.
const RESERVED_DESCRIPTORS: usize = 64;
const MOST_IDLE_CONNECTIONS: usize = 2048;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub memory_bytes: usize,
    descriptors: usize,
}

fn percent(whole: usize, share: usize) -> usize {
    (whole as u128 * share as u128 / 100) as usize
}

impl Budget {
    /// Without a setting, a control group is taken to be the host's own, and a machine to be shared.
    pub fn new(memory_bytes: Option<usize>) -> Self {
        let derived = || limits::group_memory().map_or_else(|| limits::machine_memory() / 2, |limit| limit / 4 * 3);
        Self {
            memory_bytes: memory_bytes.unwrap_or_else(|| derived().try_into().unwrap_or(usize::MAX)),
            descriptors: limits::descriptors().saturating_sub(RESERVED_DESCRIPTORS),
        }
    }

    pub fn instance_bytes(self) -> usize {
        percent(self.memory_bytes, 25)
    }

    pub fn sandbox_bytes(self) -> usize {
        percent(self.memory_bytes, 35)
    }

    pub fn expression_bytes(self) -> usize {
        percent(self.memory_bytes, 25)
    }

    /// For requests that arrive, and as much again for replies.
    pub fn body_bytes(self) -> usize {
        percent(self.memory_bytes, 15) / 2
    }

    pub fn incoming_connections(self) -> usize {
        percent(self.descriptors, 35).max(8)
    }

    pub fn egress(self) -> EgressLimits {
        EgressLimits {
            requests: percent(self.descriptors, 35).min(self.body_bytes() / REQUEST_BYTES).max(8),
            idle_connections: percent(self.descriptors, 10).clamp(4, MOST_IDLE_CONNECTIONS),
            memory_bytes: self.body_bytes(),
        }
    }
}
