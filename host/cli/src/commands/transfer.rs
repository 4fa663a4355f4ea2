//! `export` and `import`.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use http::Method;
use http_body_util::BodyExt;
use windlass::backup;

use crate::client::{Client, Route};
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::{Progress, count, patiently, say, say_json};

fn report(as_json: bool, verb: &str, instances: u64, file: &Path) -> Outcome<()> {
    let json = serde_json::json!({"instances": instances, "file": file.display().to_string()});
    Ok(if as_json { say_json(&json) } else { say(format!("{verb} {}", count(instances, "instance"))) }?)
}

pub async fn export(client: &Client, file: &Path, as_json: bool) -> Outcome<()> {
    backup::check_replaceable(file)?;
    let progress = Progress::new();
    if let Some(runtime) = client.own_runtime() {
        let instances =
            backup::export(&**runtime.store(), file, move |done| progress.update(|| count(done, "instance"))).await?;
        return report(as_json, "exported", instances, file);
    }
    let unwritable = |error: std::io::Error| Failure::failed(format!("cannot write `{}`: {error}", file.display()));
    let mut download = tempfile::NamedTempFile::new_in(std::path::absolute(file)?.parent().unwrap_or(Path::new(".")))
        .map_err(unwritable)?;
    let response =
        patiently("the host is writing the export", client.send(Method::GET, Route::new(&["export"]), String::new()))
            .await?;
    let (mut body, mut bytes) = (response.into_body(), 0);
    while let Some(frame) = body.frame().await {
        let chunk = frame
            .map_err(|error| Failure::failed(format!("the export was cut off: {error}")))?
            .into_data()
            .unwrap_or_default();
        download.write_all(&chunk).map_err(unwritable)?;
        bytes += chunk.len();
        progress.update(|| format!("{} MiB", bytes >> 20));
    }
    download.as_file().sync_all().map_err(unwritable)?;
    let instances = backup::verify(download.path()).await?;
    download.persist(file).map_err(|error| unwritable(error.error))?;
    report(as_json, "exported", instances, file)
}

pub async fn import(place: &Place, file: &Path) -> Outcome {
    place.require_own_store("an import fills a store that no host runs on; name it with --store")?;
    // Before the store is opened, which would create it.
    patiently("checking the file", backup::verify(file)).await?;
    let (store, progress) = (place.store()?.open().await?, Progress::new());
    let instances = backup::import(&*store, file, |done, total| {
        progress.update(|| format!("{done} of {}", count(total, "instance")))
    })
    .await?;
    report(place.global.json, "imported", instances, file).map(|()| ExitCode::SUCCESS)
}
