//! Deployments: sets of workflows and components, checked, stored by digest, and made ready to run.

mod bundle;
mod catalog;
mod check;
mod component;
mod document;
mod library;
mod manifest;

pub use bundle::Bundle;
pub(crate) use catalog::{Catalog, CatalogView};
pub(crate) use check::{Checked, Checker};
pub use component::{Component, ComponentSettings};
pub(crate) use document::{decode_document, encode_document, rewrite_document};
pub(crate) use library::{Bindings, Library, Loaded};
pub(crate) use manifest::{Manifest, Source};
