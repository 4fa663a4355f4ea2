//! The workflows that a bundle's components have in code.

use windlass_core::definition::Definition;
use windlass_core::{code, load};

use crate::{Bundle, RuntimeBuilder};

/// Leaves out what does not load, which a check of the bundle reports.
pub(crate) async fn definitions_in_code(bundle: &Bundle, builder: &mut RuntimeBuilder) -> Vec<Definition> {
    let mut definitions = Vec::new();
    for (name, component) in &bundle.components {
        let descriptions = builder.inspect(component).await.map(|interface| interface.workflows).unwrap_or_default();
        let documents = descriptions.iter().filter_map(|description| code::document(name, description).ok());
        definitions.extend(documents.filter_map(|(_, text)| load::load("", &text).definition));
    }
    definitions
}
