//! Deployments: sets of workflows and components, checked, stored by digest, and made ready to run.

mod bundle;
mod catalog;
mod check;
mod component;
mod library;
mod manifest;

pub use bundle::Bundle;
pub(crate) use catalog::{Catalog, CatalogView};
pub(crate) use check::{Checked, Checker};
pub use component::{Component, ComponentSettings};
pub(crate) use library::{Bindings, Library, Loaded};
pub(crate) use manifest::{Manifest, Source};

use serde::Serialize;
use serde::de::DeserializeOwned;
use windlass_core::saved::{self, FormatError};

/// Settings are stored as JSON, so that a later release can add to them.
pub(crate) fn encode_document(document: &impl Serialize) -> Vec<u8> {
    saved::encode(&serde_json::to_string(document).expect("settings have a JSON form"))
}

pub(crate) fn decode_document<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    serde_json::from_str(&saved::decode::<String>(bytes)?).map_err(|error| FormatError::Damaged(error.to_string()))
}
