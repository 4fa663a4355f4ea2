//! `serve --watch`: builds what was edited, and deploys the project again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use windlass::Runtime;

use super::build::{Source, build_quickly};
use crate::failure::Outcome;
use crate::place::Place;
use crate::render::{count, note};

const WATCH_EVERY: Duration = Duration::from_millis(100);

type Stamps = BTreeMap<PathBuf, Option<(SystemTime, u64)>>;

fn stamps(files: impl IntoIterator<Item = PathBuf>) -> Stamps {
    let stamp = |file: &Path| file.metadata().ok().and_then(|found| Some((found.modified().ok()?, found.len())));
    files.into_iter().map(|file| (file.clone(), stamp(&file))).collect()
}

/// What the files were like at one time.
#[derive(Clone, PartialEq)]
struct Look {
    /// Workflows, components and the settings.
    deployable: Stamps,
    /// By activity.
    sources: BTreeMap<String, Stamps>,
}

impl Look {
    fn take(place: &Place, known: &[PathBuf]) -> Self {
        let sources = Source::all(place).into_iter().map(|source| (source.name.clone(), stamps(source.files())));
        Self { deployable: Self::deployable(place, known), sources: sources.collect() }
    }

    fn deployable(place: &Place, known: &[PathBuf]) -> Stamps {
        stamps(known.iter().cloned().chain(place.project.workflow_files().unwrap_or_default()))
    }

    /// The files of an activity that differ from then.
    fn edits_since(&self, earlier: &Self, activity: &str) -> BTreeSet<PathBuf> {
        let none = Stamps::new();
        let [now, then] = [self, earlier].map(|look| look.sources.get(activity).unwrap_or(&none));
        now.keys().chain(then.keys()).filter(|file| now.get(*file) != then.get(*file)).cloned().collect()
    }
}

pub struct Watch {
    place: Place,
    files: Vec<PathBuf>,
    handled: Look,
    /// Edits whose build failed, by activity.
    unbuilt: BTreeMap<String, BTreeSet<PathBuf>>,
}

impl Watch {
    /// Builds what is missing or older than its source.
    pub async fn begin(place: Place) -> Outcome<Self> {
        for source in Source::all(&place) {
            build_quickly(&place, &source, &source.files_newer_than_the_build()).await?;
        }
        let handled = Look::take(&place, &[]);
        Ok(Self { place, files: Vec::new(), handled, unbuilt: BTreeMap::new() })
    }

    pub fn deploying(&mut self, files: &[PathBuf]) {
        self.files = files.into();
        self.handled.deployable = Look::deployable(&self.place, files);
    }

    pub async fn run(mut self, runtime: &Runtime) {
        let mut seen = self.handled.clone();
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            // A file that is still being written is left for the next look.
            let is_steady = std::mem::replace(&mut seen, Look::take(&self.place, &self.files)) == seen;
            if !is_steady || seen == self.handled {
                continue;
            }
            let earlier = std::mem::replace(&mut self.handled, seen.clone());
            if let Err(failure) = self.apply(&earlier, runtime).await {
                failure.report(false);
                note("the last deployment stays in place");
            }
        }
    }

    async fn apply(&mut self, earlier: &Look, runtime: &Runtime) -> Outcome<()> {
        self.place = Place::find(self.place.global.clone(), None)?;
        let sources = Source::all(&self.place);
        for source in &sources {
            let mut edits = self.handled.edits_since(earlier, &source.name);
            self.unbuilt.entry(source.name.clone()).or_default().append(&mut edits);
        }
        for source in &sources {
            build_quickly(&self.place, source, &self.unbuilt[&source.name]).await?;
            self.unbuilt.remove(&source.name);
        }

        let gathered = self.place.project.gather(&[])?;
        self.deploying(&gathered.files);
        let deployed = runtime.deploy(gathered.into_bundle()?).await?;
        note(format!("deployed {} as {}", count(deployed.workflows.len(), "workflow"), deployed.digest));
        Ok(())
    }
}
