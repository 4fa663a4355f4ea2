//! Deployments: sets of workflows and components, what they may use, and which of them a tenant has in force.
//!
//! Nothing here writes to a store. It decides, and the engine carries that out.

mod bundle;
pub mod catalog;
mod check;
mod component;
mod document;
mod error;
pub mod files;
mod grants;
mod manifest;
pub mod names;
mod policy;
mod sandboxes;
mod tenant_settings;
mod usage;
mod workers;

pub use self::bundle::Bundle;
pub use self::check::{Checked, Checker, Shelf};
pub use self::component::{Component, ComponentSettings};
pub use self::document::{decode_document, encode_document, rewrite_document};
pub use self::error::{Error, Result};
pub use self::grants::{Granted, Lack};
pub use self::manifest::{Manifest, PinnedComponent, Source};
pub use self::policy::TenantPolicy;
pub use self::sandboxes::{default_cache_folder, new_sandboxes};
pub use self::tenant_settings::{SecretSettings, TenantSettings};
pub use self::usage::{PluginUsage, Usage};
pub use self::workers::WorkerSettings;
#[cfg(feature = "sandbox")]
pub use windlass_sandbox::compile_in_child_processes;
