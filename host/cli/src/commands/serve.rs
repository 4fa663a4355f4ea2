//! `serve`: host a project's workflows as services.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use tokio::net::TcpListener;
use windlass::service::Access;
use windlass::store::StoreError;
use windlass::{Error, Runtime, ServiceHost};

use super::deploy::warn_of_quick_builds;
use super::hosting::{open_to_other_commands, shut_down};
use super::watch::Watch;
use crate::failure::{Failure, Outcome};
use crate::place::Place;
use crate::render::{count, note, patiently};

/// The files of a certificate and its key.
type Tls = (PathBuf, PathBuf);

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
    // Now, since a runtime that has started has deployed.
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
    builder = builder.default_public_url(&url);
    builder.protected.extend(tls.iter().map(|(_, key)| key.clone()));

    let stop = crate::signals::stop_request()?;
    let runtime = builder.shared_store(location.open().await?).bundle(gathered.bundle.clone()).start().await?;
    let given = place.global.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
    let (token, token_place) = match given {
        Some(token) => (token.into(), "as given".into()),
        None => {
            let file = place.token_file()?;
            let token = windlass::service::token_in_file(&file)
                .map_err(|error| Failure::failed(format!("cannot keep the token in `{}`: {error}", file.display())))?;
            (token, format!("in {}", file.display()))
        }
    };
    let host = match service(&place, &runtime, &token, tls) {
        Ok(host) => host,
        Err(refusal) => {
            runtime.shutdown().await;
            return Err(refusal);
        }
    };
    if let Err(error) = host.announce(&url).await {
        note(format!("warning: `windlass console` will need --url: {error}"));
    }
    let console = way_to_console(&host, &url).await;
    let local = open_to_other_commands(&runtime);
    let public = tokio::spawn(async move { host.serve(listener).await });
    note(format!("windlass is listening on {url}"));
    note(format!("  host     {}, on {}", runtime.host_id(), runtime.store().describe()));
    note(format!(
        "  serving  {}\n  token    {token_place}\n  console  {console}",
        count(gathered.bundle.size().0 + in_code.len(), "workflow")
    ));
    drop(gathered);

    let result = tokio::select! {
        () = stop => Ok(ExitCode::SUCCESS),
        error = store_stops(&runtime) => Err(error.into()),
        Some(()) = async { Some(watch?.run(&runtime).await) } => Ok(ExitCode::SUCCESS),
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
async fn store_stops(runtime: &Runtime) -> Error {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if !runtime.load().has_lease
            && let Err(error @ Error::Store(StoreError::Stopped(_))) = runtime.hosts().await
        {
            return error;
        }
    }
}
