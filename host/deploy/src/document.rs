//! Manifests and catalogs, which are stored as JSON. A reader passes over the members that it does not know.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use windlass_core::saved::{self, FormatError};

pub fn encode_document(document: &impl Serialize) -> Vec<u8> {
    saved::encode(&to_json(document).to_string())
}

pub fn decode_document<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    serde_json::from_str(&saved::decode::<String>(bytes)?).map_err(FormatError::damaged)
}

/// Encodes a change to a stored document of collections. What a later release added stays, both at the top and within
/// the entries that have not changed.
pub fn rewrite_document<T: Serialize + DeserializeOwned>(stored: &[u8], new: &T) -> Result<Vec<u8>, FormatError> {
    let understood = to_json(&decode_document::<T>(stored)?);
    let mut whole: serde_json::Map<String, Json> = decode_document(stored)?;
    let Json::Object(collections) = to_json(new) else { return Ok(encode_document(new)) };
    for (name, mut collection) in collections {
        let old = whole.get(&name).unwrap_or(&Json::Null);
        match &mut collection {
            Json::Object(entries) => {
                for (key, entry) in entries {
                    restore_unknown(entry, &understood[&name][key], &old[key]);
                }
            }
            other => restore_unknown(other, &understood[&name], old),
        }
        whole.insert(name, collection);
    }
    Ok(encode_document(&whole))
}

/// `understood` is what this release reads of `old`.
fn restore_unknown(entry: &mut Json, understood: &Json, old: &Json) {
    match (entry, understood) {
        _ if understood == old || old.is_null() => {}
        (entry, _) if entry == understood => *entry = old.clone(),
        (Json::Array(items), Json::Array(understood)) => {
            for item in items {
                if let Some(old) = understood.iter().position(|known| known == item).and_then(|index| old.get(index)) {
                    *item = old.clone();
                }
            }
        }
        _ => {}
    }
}

fn to_json(document: &impl Serialize) -> Json {
    serde_json::to_value(document).expect("settings have a JSON form")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::catalog::Catalog;

    #[test]
    fn a_catalog_keeps_what_a_later_release_added() {
        let component = json!({"digest": "d", "settings": {"gpu": true, "throttle": {"burst": 2}}});
        let project = json!({"components": {"c": component}});
        let stored = encode_document(&json!({"webhooks": {"pay": 1}, "projects": {"a": project, "b": project}}));
        let mut catalog: Catalog = decode_document(&stored).unwrap();
        catalog.projects.get_mut("b").unwrap().components.get_mut("c").unwrap().pinned.digest = "replaced".into();

        let rewritten: Json = decode_document(&rewrite_document(&stored, &catalog).unwrap()).unwrap();
        assert_eq!(rewritten["webhooks"], json!({"pay": 1}));
        assert_eq!(rewritten["projects"]["a"], project);
        assert_eq!(rewritten["projects"]["b"]["components"]["c"]["digest"], "replaced");
        assert_eq!(rewritten["projects"]["b"]["components"]["c"]["settings"].get("gpu"), None);
    }
}
