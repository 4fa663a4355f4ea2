//! `serve`: host a project's workflows as services.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use windlass::service::Access;
use windlass::store::StoreError;
use windlass::{Error, Runtime, RuntimeBuilder, ServiceHost};

use super::deploy::warn_of_quick_builds;
use super::hosting::{open_to_other_commands, shut_down};
use super::watch::Watch;
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::{count, note, patiently};

/// The files of a certificate and its key.
type Tls = (PathBuf, PathBuf);

/// The address on which the API and the console are served.
pub struct Public {
    listener: TcpListener,
    url: String,
    tls: Option<Tls>,
}

impl Public {
    /// Refuses all that it can now, since a runtime that has started has deployed.
    pub async fn bind(place: &Place, listen: &str, tls: Option<Tls>) -> Outcome<Self> {
        place.project.check_service()?;
        if let Some((certificate, key)) = &tls {
            windlass::service::check_tls(certificate, key)?;
        }
        let address =
            listen.trim_start_matches(':').parse::<u16>().map_or(listen.into(), |port| format!("127.0.0.1:{port}"));
        let listener = TcpListener::bind(&address).await.map_err(|error| {
            Failure::refused(format!("cannot listen on {address}: {error}"), "name another address with --listen")
        })?;
        let url = url_of(if tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
        Ok(Self { listener, url, tls })
    }

    pub fn prepare(&self, mut builder: RuntimeBuilder) -> RuntimeBuilder {
        builder.protected.extend(self.tls.iter().map(|(_, key)| key.clone()));
        builder.default_public_url(&self.url)
    }

    /// Returns the task that serves, and what to tell the operator.
    pub async fn open(self, place: &Place, runtime: &Runtime) -> Outcome<(JoinHandle<()>, String)> {
        let Self { listener, url, tls } = self;
        let (token, token_place) = operators_token(place)?;
        let host = match service(place, runtime, &token, tls) {
            Ok(host) => host,
            Err(refusal) => {
                runtime.shutdown().await;
                return Err(refusal);
            }
        };
        if let Err(error) = host.announce(&url).await {
            note(format!("warning: `windlass console` will need --url: {error}"));
        }
        let greeting = format!(
            "windlass is listening on {url}\n  host     {}, on {}\n  token    {token_place}\n  console  {}",
            runtime.host_id(),
            runtime.store().describe(),
            way_to_console(&host, &url).await
        );
        Ok((tokio::spawn(async move { host.serve(listener).await }), greeting))
    }
}

/// With where it is kept.
fn operators_token(place: &Place) -> Outcome<(String, String)> {
    if let Some(token) = place.global.token.as_deref().map(str::trim).filter(|token| !token.is_empty()) {
        return Ok((token.into(), "as given".into()));
    }
    let file = place.token_file()?;
    let token = windlass::service::token_in_file(&file)
        .map_err(|error| Failure::failed(format!("cannot keep the token in `{}`: {error}", file.display())))?;
    Ok((token, format!("in {}", file.display())))
}

pub async fn serve(place: Place, listen: &str, watch: bool, tls: Option<Tls>) -> Outcome {
    place.require_own_store("it serves all the tenants in windlass.toml")?;
    let location = place.store()?;
    let mut watch = if watch { Some(Watch::begin(place.clone()).await?) } else { None };
    let gathered = place.project.gather(&[])?;
    let mut builder = place.project.add_tenants(place.builder())?;
    match &mut watch {
        Some(watch) => watch.deploying(&gathered.files),
        None => warn_of_quick_builds(&gathered),
    }
    let in_code = patiently("checking and compiling", gathered.check(&mut builder)).await?;
    let workflows = gathered.bundle.size().0 + in_code.len();
    let public = Public::bind(&place, listen, tls).await?;

    let stop = crate::signals::stop_request()?;
    let runtime = public.prepare(builder).shared_store(location.open().await?).bundle(gathered.bundle).start().await?;
    crate::memory::watch(&runtime);
    let (public, greeting) = public.open(&place, &runtime).await?;
    let local = open_to_other_commands(&runtime);
    note(format!("{greeting}\n  serving  {}", count(workflows, "workflow")));

    let watching = async {
        match watch {
            Some(watch) => watch.run(&runtime).await,
            None => std::future::pending().await,
        }
    };
    let result = tokio::select! {
        () = stop => Ok(ExitCode::SUCCESS),
        error = store_stops(&runtime) => Err(error.into()),
        () = watching => Ok(ExitCode::SUCCESS),
    };
    note("shutting down");
    shut_down(runtime, local.into_iter().chain([public])).await;
    result
}

fn service(place: &Place, runtime: &Runtime, token: &str, tls: Option<Tls>) -> Outcome<ServiceHost> {
    if let Some(tenant) = runtime.tenant_with_token(token) {
        let cause = format!("tenant `{}` has the operator's token", tenant.name());
        return Err(Failure::refused(cause, "give it a token of its own"));
    }
    let host = place.project.configure_service(ServiceHost::with_token(runtime.clone(), token))?;
    match tls {
        Some((certificate, key)) => Ok(host.tls(certificate, key)?),
        None => Ok(host),
    }
}

/// Only a terminal gets a link that signs in. Other output is kept, and more people read it.
async fn way_to_console(host: &ServiceHost, url: &str) -> String {
    if std::io::stderr().is_terminal()
        && let Ok(link) = host.sign_in_link(url, &Access::Operator).await
    {
        return format!("{link}\n           it signs in once; `windlass console` prints another");
    }
    format!("{url}/console/ (`windlass console` prints a link that signs in)")
}

fn url_of(scheme: &str, mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("{scheme}://{address}")
}

/// A store that has stopped answers again only when it is reopened, so the process ends and its supervisor starts it.
pub async fn store_stops(runtime: &Runtime) -> Error {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if !runtime.load().has_lease
            && let Err(error @ Error::Store(StoreError::Stopped(_))) = runtime.hosts().await
        {
            return error;
        }
    }
}
