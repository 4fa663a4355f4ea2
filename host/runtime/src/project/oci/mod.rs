//! Components from OCI registries. Whoever deploys pulls them; a host is only ever given their bytes.

mod artifact;
mod credentials;
mod lock;
mod reference;
mod registry;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;
use windlass_core::Diagnostic;
use windlass_core::diagnostic::listed;

use self::artifact::Pull;
use self::lock::Lock;
use self::reference::{Digest, Reference};
use super::{CONFIG_FILE, Project, fetching};
use crate::{Component, Result};

/// What an activity's tag is pinned to.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pin {
    /// The activity's name.
    pub activity: String,
    /// Its `component`.
    pub reference: String,
    /// The digest of its manifest.
    pub digest: String,
    /// The digest that it had before, if any.
    pub former: Option<String>,
}

/// The text of a `component` that is in a registry.
pub(super) fn in_registry(component: &Path) -> Option<&str> {
    component.to_str().filter(|text| text.starts_with(reference::SCHEME))
}

/// An activity whose component is in a registry.
struct Wanted<'a> {
    activity: &'a str,
    span: Range<usize>,
    text: &'a str,
}

impl Project {
    /// Beside the settings, and named like them.
    pub(super) fn lock_file(&self) -> PathBuf {
        self.config_file().unwrap_or(Path::new(CONFIG_FILE)).with_extension("lock")
    }

    fn wanted(&self) -> impl Iterator<Item = Wanted<'_>> {
        self.config.activities.iter().filter_map(|(name, config)| {
            Some(Wanted { activity: name.get_ref(), span: name.span(), text: in_registry(&config.component)? })
        })
    }

    /// The component of an activity, or the one that a path or an `oci://` reference names. Pulling an activity's
    /// for the first time pins it. This blocks while it waits for a registry.
    ///
    /// # Errors
    /// If it cannot be read or pulled.
    pub fn component(&self, name: &Path) -> Result<Component> {
        if let Some(text) = in_registry(name) {
            let (_, bytes) = self.pull(&self.reference(text, None)?, None, None)?;
            return Ok(Component::from_bytes(bytes));
        }
        if let Some(wanted) = self.wanted().find(|wanted| name == Path::new(wanted.activity)) {
            return Ok(Component::from_bytes(self.pull_pinned(&wanted)?));
        }
        let activity = self.activities().find(|(activity, ..)| name == Path::new(activity));
        Component::from_file(activity.map_or_else(|| name.into(), |(.., file)| file))
    }

    fn reference(&self, text: &str, span: Option<Range<usize>>) -> Result<Reference, Diagnostic> {
        Reference::parse(text).map_err(|cause| {
            self.placed(span, format!("the `oci://` reference is not valid: {cause}"))
                .help("write `oci://REGISTRY/NAME:TAG`, or `oci://REGISTRY/NAME@sha256:…`")
        })
    }

    fn placed(&self, span: Option<Range<usize>>, message: String) -> Diagnostic {
        if span.is_some() { self.refusal(span, message) } else { Diagnostic::new(message) }
    }

    fn pull(
        &self,
        reference: &Reference,
        pin: Option<&Digest>,
        span: Option<Range<usize>>,
    ) -> Result<(Digest, Vec<u8>), Diagnostic> {
        let cache = self.compile_cache().or_else(windlass_deploy::default_cache_folder);
        let pull = Pull::new(reference, cache.map(|folder| folder.join("oci")));
        fetching::wait_for(pull.component(reference.digest.as_ref().or(pin).cloned()))
            .map_err(|cause| self.placed(span, format!("cannot pull `{}`: {cause}", reference.text)))
    }

    fn pull_pinned(&self, wanted: &Wanted) -> Result<Vec<u8>, Diagnostic> {
        let span = Some(wanted.span.clone());
        if self.config.activities.get(wanted.activity).is_some_and(|config| config.source.is_some()) {
            let refusal = self.refusal(span, format!("`{}` is in a registry, so it has no `source`", wanted.activity));
            return Err(refusal.help("remove `source`, or name a `.wasm` file as `component`"));
        }
        let reference = self.reference(wanted.text, span.clone())?;
        let file = self.lock_file();
        if let Some(pin) = Lock::read(&file)?.components.get(wanted.text) {
            let help =
                format!("{} pins it to {pin}; `windlass update {}` moves the pin", file.display(), wanted.activity);
            return self
                .pull(&reference, Some(pin), span)
                .map(|(_, bytes)| bytes)
                .map_err(|refusal| refusal.help(help));
        }
        let (digest, bytes) = self.pull(&reference, None, span)?;
        if reference.digest.is_none() {
            // Another command may have written it during the pull.
            let mut lock = Lock::read(&file)?;
            lock.components.insert(reference.text, digest);
            lock.write(&file)?;
        }
        Ok(bytes)
    }

    /// Pins these activities, or with none all that are in registries, to what their tags name now. Pins that no
    /// activity uses are dropped. This blocks while it waits for a registry.
    ///
    /// # Errors
    /// If one is not in a registry, or cannot be pulled. Then no pin moves.
    pub fn update_pins(&self, activities: &[String]) -> Result<Vec<Pin>> {
        let known = || self.wanted().map(|wanted| wanted.activity);
        if let Some(unknown) = activities.iter().find(|name| !known().any(|known| known == *name)) {
            let refusal = Diagnostic::new(format!("no activity `{unknown}` is in a registry"));
            return Err(refusal.help(format!("these are: {}", listed(known()))).into());
        }
        let file = self.lock_file();
        let old = Lock::read(&file)?;
        let mut new = old.clone();
        new.components.retain(|text, _| self.wanted().any(|wanted| wanted.text == text));
        let mut pins = Vec::new();
        let is_named = |wanted: &Wanted| activities.is_empty() || activities.iter().any(|name| name == wanted.activity);
        for Wanted { activity, span, text } in self.wanted().filter(is_named) {
            let reference = self.reference(text, Some(span.clone()))?;
            let (digest, _) = self.pull(&reference, None, Some(span))?;
            let former = reference.digest.as_ref().or(old.components.get(text)).map(Digest::to_string);
            pins.push(Pin { activity: activity.into(), reference: text.into(), digest: digest.to_string(), former });
            if reference.digest.is_none() {
                new.components.insert(reference.text, digest);
            }
        }
        if new != old {
            new.write(&file)?;
        }
        Ok(pins)
    }
}
