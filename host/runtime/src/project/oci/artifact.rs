//! From a manifest to its component, in the CNCF's layout for Wasm. All of it is checked against its digest.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use windlass_activity::components::COMPONENT_BYTES;
use windlass_core::diagnostic::listed;
use windlass_core::problem::shortened;

use super::reference::{Digest, Reference};
use super::registry::Registry;
use crate::project::read_file;

const MANIFEST_BYTES: usize = 4 << 20;
/// The layout's own type, and those of the tools that came before it.
const WASM_LAYERS: [&str; 3] = [
    "application/wasm",
    "application/vnd.wasm.content.layer.v1+wasm",
    "application/vnd.module.wasm.content.layer.v1+wasm",
];

/// An image manifest, or an index of them.
#[derive(Deserialize)]
pub(super) struct Manifest {
    #[serde(default)]
    layers: Vec<Descriptor>,
    #[serde(default)]
    manifests: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    media_type: String,
    pub digest: Digest,
    size: u64,
    #[serde(default)]
    platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    architecture: String,
    os: String,
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(bytes)
            .map_err(|error| format!("its manifest is not valid: {}", shortened(&error.to_string(), 200)))
    }

    /// In an index, the entry for Wasm. A component comes before a module.
    pub fn entry_for_wasm(&self) -> Result<Option<&Descriptor>, String> {
        let for_wasm = self.manifests.iter().filter(|entry| entry.platform.architecture == "wasm");
        match for_wasm.min_by_key(|entry| entry.platform.os != "wasip2") {
            None if !self.manifests.is_empty() => Err("it is an index with no entry for Wasm".into()),
            entry => Ok(entry),
        }
    }

    pub fn wasm_layer(&self) -> Result<&Descriptor, String> {
        let layers: Vec<_> = self.layers.iter().filter(|layer| WASM_LAYERS.contains(&&*layer.media_type)).collect();
        match layers[..] {
            [layer] if layer.size > COMPONENT_BYTES as u64 => Err(format!("it is over {COMPONENT_BYTES} bytes")),
            [layer] => Ok(layer),
            _ => {
                let types = listed(self.layers.iter().map(|layer| shortened(&layer.media_type, 100)));
                Err(format!("it must have one layer of the type `application/wasm`, and has {types}"))
            }
        }
    }
}

/// One pull, through a cache of files that are named by their digests.
pub(super) struct Pull<'a> {
    reference: &'a Reference,
    registry: Registry<'a>,
    cache: Option<PathBuf>,
}

impl<'a> Pull<'a> {
    pub fn new(reference: &'a Reference, cache: Option<PathBuf>) -> Self {
        Self { reference, registry: Registry::new(reference), cache }
    }

    /// The digest and the component of the pinned manifest, or else of the one that the tag names now.
    pub async fn component(mut self, pinned: Option<Digest>) -> Result<(Digest, Vec<u8>), String> {
        let bytes = match &pinned {
            Some(digest) => self.content("manifests", digest, MANIFEST_BYTES).await?,
            None => self.registry.get("manifests", &self.reference.tag, MANIFEST_BYTES).await?,
        };
        let digest = Digest::of(&bytes);
        let mut manifest = Manifest::parse(&bytes)?;
        if pinned.is_none() {
            self.keep(&digest, &bytes);
        }
        if let Some(entry) = manifest.entry_for_wasm()? {
            manifest = Manifest::parse(&self.content("manifests", &entry.digest, MANIFEST_BYTES).await?)?;
        }
        let layer = manifest.wasm_layer()?;
        Ok((digest, self.content("blobs", &layer.digest, COMPONENT_BYTES).await?))
    }

    async fn content(&mut self, kind: &str, digest: &Digest, limit: usize) -> Result<Vec<u8>, String> {
        let cached = self.cache.as_ref().and_then(|folder| read_file(&folder.join(digest.hex()), limit).ok());
        if let Some(bytes) = cached.filter(|bytes| Digest::of(bytes) == *digest) {
            return Ok(bytes);
        }
        let bytes = self.registry.get(kind, &digest.to_string(), limit).await?;
        let found = Digest::of(&bytes);
        if found != *digest {
            return Err(format!("its content has been changed: for {digest}, the registry sent {found}"));
        }
        self.keep(digest, &bytes);
        Ok(bytes)
    }

    fn keep(&self, digest: &Digest, bytes: &[u8]) {
        let write = |folder: &Path| {
            windlass_platform::files::create_private_folder(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            std::io::Result::Ok(file.persist(folder.join(digest.hex()))?)
        };
        if let Some(folder) = &self.cache
            && let Err(error) = write(folder)
        {
            tracing::warn!("cannot keep {} in {}: {error}", self.reference.text, folder.display());
        }
    }
}
