//! What a tenant has used.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a tenant has used since it was created, on all hosts. The counts are written with the saves that they belong to,
/// so none is counted twice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// Calls of any activity, whether they completed or not.
    pub calls: u64,
    /// The processor time of its components, without what they waited.
    pub cpu_microseconds: u64,
    /// Saves of its instances.
    pub saves: u64,
    /// What it has stored now: instances, components, buckets, and on this host SQLite databases and writable folders.
    pub stored_bytes: u64,
    /// By the name of the component, removed ones too.
    pub plugins: BTreeMap<String, PluginUsage>,
}

/// One component's part of a [`Usage`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PluginUsage {
    /// Calls of its functions.
    pub calls: u64,
    /// Their processor time, and that of its workflows in code.
    pub cpu_microseconds: u64,
    /// Saves that recorded some of that work.
    pub saves: u64,
    /// The size of its file, while it is deployed.
    pub stored_bytes: u64,
}
