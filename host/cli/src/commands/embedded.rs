//! `host`: the child process of an application in another language. `docs/worker-protocol.md` describes it.

use std::fs;
use std::io::BufRead;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use tokio::sync::oneshot;
use windlass::project::{Embedding, Gathered, StoreLocation};
use windlass::store::{Store, StoreError};
use windlass::{Deployed, Diagnostic, ServiceHost, SledStore};

use super::hosting::shut_down;
use super::serve::{Public, store_stops};
use crate::args::Global;
use crate::client::{Client, Route};
use crate::failure::Outcome;
use crate::place::Place;
use crate::render::{note, say};

const TRY_THE_FOLDER_EVERY: Duration = Duration::from_millis(50);
/// What it gets to close its store in once its application has gone. Nothing is lost if that is too short.
const LAST_MOMENT: Duration = Duration::from_millis(900);
/// The most that every system allows.
const SOCKET_PATH_BYTES: usize = 100;
/// In the folder of the socket: a digest of the files that an application last brought.
const FILES: &str = "files";

/// Where the application reaches a host.
struct Door {
    socket: PathBuf,
    /// Holds the socket, or a link that makes its path short.
    _own_folder: Option<TempDir>,
    is_announced: bool,
}

impl Door {
    fn to(location: &StoreLocation) -> Outcome<Self> {
        let in_the_store = match location {
            StoreLocation::Sled(folder) => Some(std::path::absolute(folder)?.join("run/api.sock")),
            StoreLocation::Postgres(_) => None,
        };
        if let Some(socket) = in_the_store.clone().filter(|socket| socket.as_os_str().len() <= SOCKET_PATH_BYTES) {
            return Ok(Self { socket, _own_folder: None, is_announced: false });
        }
        let own_folder = tempfile::Builder::new().prefix("windlass-").tempdir()?;
        let run = own_folder.path().join("run");
        match in_the_store.as_deref().and_then(Path::parent) {
            Some(target) => std::os::unix::fs::symlink(target, &run)?,
            None => windlass_platform::files::create_private_folder(&run)?,
        }
        Ok(Self { socket: run.join("api.sock"), _own_folder: Some(own_folder), is_announced: false })
    }

    fn announce(&mut self) -> Outcome<()> {
        if !std::mem::replace(&mut self.is_announced, true) {
            say(json!({ "socket": self.socket }).to_string())?;
        }
        Ok(())
    }
}

struct Child {
    place: Place,
    gathered: Gathered,
    files: String,
    door: Door,
}

impl Child {
    /// A process that only restarts must not undo what was deployed since, so only other files are deployed.
    /// They remove nothing, since the other processes still need their own.
    async fn bring_files_to_the_holder(&self) -> Outcome<()> {
        let brought = self.door.socket.with_file_name(FILES);
        if fs::read_to_string(&brought).is_ok_and(|brought| brought == self.files) {
            return Ok(());
        }
        let client = Client::open(&self.place, false).await?;
        let bundle = self.gathered.bundle.clone().partial();
        let deployed = client.post::<Deployed>(Route::new(&["deployments"]), json!(bundle).to_string()).await;
        client.close().await;
        deployed?;
        Ok(fs::write(brought, &self.files)?)
    }

    /// While another process holds the folder, the application uses that one.
    async fn take_the_folder(&mut self, folder: &Path) -> Outcome<Arc<dyn Store>> {
        loop {
            match SledStore::open_with(folder, Duration::ZERO, &windlass::store::logged_progress()) {
                Err(StoreError::InUse(_)) => {}
                opened => return Ok(Arc::new(opened?)),
            }
            if !self.door.is_announced && UnixStream::connect(&self.door.socket).is_ok() {
                self.bring_files_to_the_holder().await?;
                self.door.announce()?;
            }
            tokio::time::sleep(TRY_THE_FOLDER_EVERY).await;
        }
    }
}

/// Reads the first line. The receiver resolves when the input closes, and the process ends soon after, whatever it does.
fn listen_to_the_application() -> Outcome<(Embedding, oneshot::Receiver<()>)> {
    let mut line = String::new();
    std::io::stdin().lock().read_line(&mut line)?;
    let embedding =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&line)).map_err(|error| {
            let place = format!(" at line {} column {}", error.inner().line(), error.inner().column());
            Diagnostic::new(format!(
                "the host's setting `{}` is not valid: {}",
                error.path(),
                error.inner().to_string().trim_end_matches(&place)
            ))
        })?;
    let (is_there, has_gone) = oneshot::channel();
    std::thread::spawn(move || {
        drop(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()));
        drop(is_there);
        std::thread::sleep(LAST_MOMENT);
        std::process::exit(0);
    });
    Ok((embedding, has_gone))
}

async fn run(global: Global) -> Outcome {
    let (embedding, has_gone) = listen_to_the_application()?;
    let requested = crate::signals::stop_request()?;
    let mut stop = std::pin::pin!(async {
        tokio::select! { () = requested => {}, _ = has_gone => {} }
    });
    let listen = embedding.listen.clone();
    let mut place = Place::find(global.for_an_application(embedding.config.clone(), embedding.store.clone()), None)?;
    embedding.apply_to(&mut place.project)?;

    let location = place.store()?;
    let gathered = place.project.gather(&[])?;
    let mut builder = place.project.add_tenants(place.builder())?;
    gathered.check(&mut builder).await?;
    let mut child = Child { files: gathered.digest(), door: Door::to(&location)?, place, gathered };
    let store = match &location {
        StoreLocation::Postgres(_) => location.open().await?,
        StoreLocation::Sled(folder) => tokio::select! {
            store = child.take_the_folder(folder) => store?,
            () = &mut stop => return Ok(ExitCode::SUCCESS),
        },
    };

    let Child { place, gathered, files, mut door } = child;
    let mut public = None;
    if let Some(listen) = listen {
        let bound = Public::bind(&place, &listen, None).await?;
        builder = bound.prepare(builder);
        public = Some(bound);
    }
    let runtime = builder.shared_store(store).bundle(gathered.bundle).start().await?;
    crate::memory::watch(&runtime);
    let private = ServiceHost::with_token(runtime.clone(), "").serve_on_socket(&door.socket)?;
    fs::write(door.socket.with_file_name(FILES), files)?;
    let mut serving = vec![tokio::spawn(private)];
    if let Some(public) = public {
        let (task, greeting) = public.open(&place, &runtime).await?;
        note(greeting);
        serving.push(task);
    }
    door.announce()?;

    let result = tokio::select! {
        () = stop => Ok(ExitCode::SUCCESS),
        error = store_stops(&runtime) => Err(error.into()),
    };
    shut_down(runtime, serving).await;
    result
}

/// A failure is told on standard output too, where the application may be waiting for its socket.
pub async fn host(global: Global) -> Outcome {
    run(global).await.inspect_err(|failure| drop(say(failure.to_json())))
}
