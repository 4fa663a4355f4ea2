//! Where hosts serve the console, so that a command which knows only the store can make a link to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use windlass_deploy::Result;
use windlass_engine::Runtime;
use windlass_engine::records;

/// Exports leave out the records under `access/`.
const RECORD: &str = "access/addresses";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// By host id.
    urls: BTreeMap<String, String>,
}

pub(crate) async fn announce(runtime: &Runtime, url: &str) -> Result<()> {
    let hosts = runtime.hosts().await?;
    let replace = |record: &mut Record| {
        record.urls.retain(|id, _| hosts.iter().any(|host| *host.id == **id));
        record.urls.insert(runtime.host_id().into(), url.into());
        Some(())
    };
    records::update(&**runtime.store(), RECORD, replace).await?;
    Ok(())
}

/// The address of the live host that started last, among those that have announced one.
pub(crate) async fn find(runtime: &Runtime) -> Result<Option<String>> {
    let Record { urls } = records::read(&**runtime.store(), RECORD).await?;
    let live = runtime.hosts().await?.into_iter().filter(|host| host.live);
    let announced = live.filter_map(|host| Some((host.started_at, urls.get(&*host.id)?)));
    Ok(announced.max().map(|(_, url)| url.clone()))
}
