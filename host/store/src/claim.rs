//! Hosts, and what they take on.

use std::sync::Arc;

use bytes::Bytes;
use windlass_core::{Time, stored_struct};

use crate::{Letters, StoredInstance};

/// One start of a host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    /// The host's id.
    pub host_id: Arc<str>,
    /// Higher with each start, and unique in the store.
    pub epoch: u64,
}

/// A host, as the store knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct HostRecord {
    /// Its id.
    pub id: Arc<str>,
    /// Of its latest start.
    pub epoch: u64,
    /// When that start was.
    pub started_at: Time,
    /// When its lease ends unless it is renewed.
    pub lease_until: Time,
    /// What it said at its last renewal.
    pub report: Report,
}

/// What a host tells the others when it renews its lease.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// How many instances it has loaded.
    pub loaded: u64,
    /// The rest, which is opaque to the store.
    pub bytes: Bytes,
}

stored_struct!(HostRecord { 1 id, 2 epoch, 3 started_at, 4 lease_until, 5 report });
stored_struct!(Report { 1 loaded, 2 bytes });

impl windlass_core::saved::Record for HostRecord {}

/// A host id that no other host has.
pub fn fresh_host_id() -> String {
    format!("host-{:08x}", uuid::Uuid::new_v4().as_fields().0)
}

/// What a host asks for.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// At most this many.
    pub limit: usize,
    /// No more once their [claim bytes](crate::Summary::claim_bytes) come to this.
    pub bytes: u64,
    /// None from these programs and lines, unless it has unseen letters: any host can obey a `terminate`.
    pub except: Vec<Arc<str>>,
    /// Only those with unseen letters.
    pub mail_only: bool,
}

/// What a host gets.
#[derive(Debug, Default)]
pub struct Claimed {
    /// The instances, each with the first page of its inbox.
    pub instances: Vec<(StoredInstance, Letters)>,
    /// The claim's limits cut it short.
    pub has_more: bool,
    /// Nothing else that it could claim is due before this, nor does another host's lease end.
    pub next_due: Option<Time>,
}

/// Why a host gives an instance up without running it.
#[derive(Clone, Debug)]
pub struct Blocked {
    /// For people.
    pub reason: String,
    /// No host should try again before this, unless another letter arrives.
    pub retry_at: Option<Time>,
}
