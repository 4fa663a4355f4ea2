//! A consistent copy of a store in one file: a backup while running, and the way from one kind of store to another.
//!
//! The file is a line that names the format, then records, each after its length in eight bytes, then a length of
//! zero and the SHA-256 of all the records.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use windlass_core::{Diagnostic, saved};
use windlass_store::{Group, Record, Store};

use crate::gate::GATE_PREFIX;
use crate::{Error, Result};

const HEADING: &[u8] = b"windlass export\n";
/// Holds the checksum of the file being imported, until all of it is in.
const UNFINISHED: &str = "import";
/// The service's stored tokens and its hosts' addresses. A copy of a store must not let the same people in.
const ACCESS_PREFIX: &str = "access/";
const BATCH_RECORDS: usize = 500;
const BATCH_BYTES: usize = 4 << 20;

fn unusable(file: &Path, cause: impl std::fmt::Display) -> Error {
    Diagnostic::new(cause.to_string()).at(file.display().to_string(), None).into()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Checks that an export may be written to `file`: there is no such file, or it is an earlier export.
///
/// # Errors
/// If it is something else.
pub fn check_replaceable(file: &Path) -> Result<()> {
    let mut start = Vec::new();
    let is_export = File::open(file).and_then(|found| found.take(HEADING.len() as u64).read_to_end(&mut start)).is_ok()
        && HEADING.starts_with(&start);
    if !file.exists() || file.is_file() && is_export {
        return Ok(());
    }
    Err(Diagnostic::new("this exists, and is no export")
        .at(file.display().to_string(), None)
        .help("name another file")
        .into())
}

/// Writes everything in `store`, for all tenants, as it was at one moment. `file` appears only when it is whole and
/// durable, and only its owner can read it. `progress` hears how many instances are written. Returns their number.
///
/// # Errors
/// If the store fails or the file cannot be written.
pub async fn export(store: &dyn Store, file: &Path, progress: impl Fn(u64) + Send + 'static) -> Result<u64> {
    check_replaceable(file)?;
    let progress = Arc::new(Mutex::new(progress));
    match export_once(store, file, progress.clone()).await {
        // The store has since set aside what it found damaged.
        Err(Error::Store(error)) if error.is_damage() => export_once(store, file, progress).await,
        outcome => outcome,
    }
}

async fn export_once(
    store: &dyn Store,
    file: &Path,
    progress: Arc<Mutex<impl Fn(u64) + Send + 'static>>,
) -> Result<u64> {
    let (sender, mut records) = mpsc::channel(16);
    let folder = file.parent().filter(|folder| folder != &Path::new("")).unwrap_or(Path::new(".")).to_owned();
    // A store may go on reading, on a thread of its own, for as long as its records are taken.
    let abandoned = CancellationToken::new();
    let _stop_on_drop = abandoned.clone().drop_guard();
    let write = blocking(move || {
        let (mut out, mut sum, mut instances) =
            (BufWriter::new(tempfile::NamedTempFile::new_in(folder)?), Sha256::new(), 0);
        out.write_all(HEADING)?;
        while let Some(record) = records.blocking_recv() {
            if abandoned.is_cancelled() {
                return Err(io::Error::other("nobody waits for it"));
            }
            match &record {
                Record::Register(name, _) if name.starts_with(GATE_PREFIX) || name == UNFINISHED => continue,
                Record::Register(name, _) if name.starts_with(ACCESS_PREFIX) => continue,
                Record::Instance(_) => instances += 1,
                _ => {}
            }
            let bytes = saved::encode(&record);
            sum.update(&bytes);
            out.write_all(&(bytes.len() as u64).to_le_bytes())?;
            out.write_all(&bytes)?;
            progress.lock()(instances);
        }
        out.write_all(&[&[0; 8], &sum.finalize()[..]].concat())?;
        let written = out.into_inner()?;
        written.as_file().sync_all()?;
        Ok((written, instances))
    });
    let (exported, written) = tokio::join!(store.export(sender), write);
    let (written, instances) = written.map_err(|error| unusable(file, format!("cannot write the export: {error}")))?;
    exported?;
    written.persist(file).map_err(|error| unusable(file, format!("cannot write the export: {}", error.error)))?;
    Ok(instances)
}

/// Hands each record to `visit` with its size, and returns the checksum once it has matched.
fn read(file: &Path, mut visit: impl FnMut(Record, usize) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let (mut input, mut sum) = (BufReader::new(File::open(file)?), Sha256::new());
    let mut take = |length: u64| {
        // It grows as bytes arrive, so a false length costs nothing.
        let mut bytes = Vec::new();
        let is_whole = input.by_ref().take(length).read_to_end(&mut bytes)? as u64 == length;
        if is_whole { Ok(bytes) } else { Err(io::Error::other("it is cut short")) }
    };
    if take(HEADING.len() as u64).ok().is_none_or(|heading| heading != HEADING) {
        return Err(io::Error::other("it is not a windlass export"));
    }
    loop {
        let length = u64::from_le_bytes(take(8)?.try_into().unwrap_or_default());
        if length == 0 {
            let stated = take(32)?;
            if take(1).is_ok() {
                return Err(io::Error::other("it is damaged: it goes on after its checksum"));
            }
            return if stated[..] == sum.finalize()[..] {
                Ok(stated)
            } else {
                Err(io::Error::other("it is damaged: its checksum does not match"))
            };
        }
        let bytes = take(length)?;
        sum.update(&bytes);
        visit(saved::decode(&bytes).map_err(io::Error::other)?, bytes.len())?;
    }
}

fn unreadable(file: &Path, error: &io::Error) -> Error {
    unusable(file, format!("cannot import this file: {error}"))
}

/// What a whole export holds.
struct Contents {
    sum: Vec<u8>,
    instances: u64,
    submissions: u64,
}

async fn check(file: &Path) -> Result<Contents> {
    let path = file.to_owned();
    let check = move || {
        let mut instances = 0;
        let mut submissions = 0;
        let count = |record, _| {
            instances += u64::from(matches!(record, Record::Instance(_)));
            submissions += u64::from(matches!(record, Record::Submission(_)));
            Ok(())
        };
        Ok(Contents { sum: read(&path, count)?, instances, submissions })
    };
    blocking(check).await.map_err(|error| unreadable(file, &error))
}

/// Checks that a file is a whole export, and returns the number of its instances.
///
/// # Errors
/// If it is not.
pub async fn verify(file: &Path) -> Result<u64> {
    Ok(check(file).await?.instances)
}

/// Fills `store` from an export. The whole file is checked first. `progress` hears how many instances are in, and of
/// how many. Returns their number.
///
/// The store must have no instances and no running host. If the import is interrupted, no host starts on the store
/// until it has been run again.
///
/// # Errors
/// If the file or the store is not fit for it, or the store fails.
pub async fn import(store: &dyn Store, file: &Path, progress: impl Fn(u64, u64)) -> Result<u64> {
    let Contents { sum, instances: total, submissions } = check(file).await?;
    if submissions > 0 && store.intake().is_none() {
        let cause = format!("only PostgreSQL can keep what this export has in `windlass.intake`: {submissions} in all");
        let remedy =
            "on PostgreSQL, let a host apply those that are pending, delete the refused ones, and export again";
        return Err(Diagnostic::new(cause).at(file.display().to_string(), None).help(remedy).into());
    }
    let marker = begin_import(store, sum).await?;

    let ((sender, mut batches), path) = (mpsc::channel(2), file.to_owned());
    let reading = blocking(move || {
        let (mut batch, mut batch_bytes) = (Vec::new(), 0);
        read(&path, |record, bytes| {
            batch.push(record);
            batch_bytes += bytes;
            if batch.len() >= BATCH_RECORDS || batch_bytes >= BATCH_BYTES {
                batch_bytes = 0;
                sender.blocking_send(std::mem::take(&mut batch)).map_err(|_| io::Error::other("the store failed"))?;
            }
            Ok(())
        })?;
        sender.blocking_send(batch).map_err(|_| io::Error::other("the store failed"))
    });
    let writing = async move {
        let mut done = 0;
        while let Some(batch) = batches.recv().await {
            done += batch.iter().filter(|record| matches!(record, Record::Instance(_))).count() as u64;
            store.import(batch).await?;
            progress(done, total);
        }
        Result::<()>::Ok(())
    };
    let (read, written) = tokio::join!(reading, writing);
    written.and(read.map_err(|error| unreadable(file, &error)))?;
    store.write(UNFINISHED, marker, None).await?;
    Ok(total)
}

/// Returns the version of the marker that it leaves.
async fn begin_import(store: &dyn Store, sum: Vec<u8>) -> Result<u64> {
    let (now, hosts) = store.hosts().await?;
    if let Some(host) = hosts.iter().find(|host| host.lease_until > now) {
        return Err(Error::Conflict(format!(
            "host `{}` is running on this store; stop it, or import into another store",
            host.id
        )));
    }
    let marker = store.read(UNFINISHED).await?;
    if marker.as_ref().is_none_or(|marker| marker.bytes != sum) {
        for tenant in crate::tenants::deployed_tenants(store).await?.keys() {
            if store.counts(tenant).await?.iter().any(|(group, _)| &*group.workflow != Group::SCHEDULES) {
                return Err(Error::Conflict("this store has instances; import into an empty one".into()));
            }
        }
    }
    let version = marker.map_or(0, |marker| marker.version);
    let began = store.write(UNFINISHED, version, Some(sum.into())).await?;
    began.then_some(version + 1).ok_or_else(|| Error::Conflict("another import has begun on this store".into()))
}

pub(crate) async fn check_not_half_imported(store: &dyn Store) -> Result<()> {
    if store.read(UNFINISHED).await?.is_some_and(|marker| !marker.bytes.is_empty()) {
        return Err(Diagnostic::new("an import into this store has not finished")
            .help("run `windlass import` again with the same file")
            .into());
    }
    Ok(())
}
