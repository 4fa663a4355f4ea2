//! Connecting to PostgreSQL, for the store and for components' databases alike.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{ClientWrapper, Hook, HookError, Manager, ManagerConfig, Pool, RecyclingMethod};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::with_causes;

const CONNECT_TIME: Duration = Duration::from_secs(5);

/// A server, and how to log in to it.
#[derive(Clone)]
pub(crate) struct Server {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

/// These are then the only authorities that are trusted.
fn authorities_in(file: &str) -> Result<Arc<RootCertStore>, String> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(found.map_err(|error| format!("cannot read `sslrootcert`: {error}"))?);
    if authorities.is_empty() {
        Err("`sslrootcert` holds no certificate in PEM".into())
    } else {
        Ok(authorities.into())
    }
}

impl Server {
    /// Reads a URL. TLS always verifies the server, and is required unless the server is on this machine or
    /// `sslmode` says otherwise. No message quotes the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut kept, mut mode, mut authorities) = (Vec::new(), None, None);
        for (pair, (name, value)) in
            query.split('&').filter_map(|pair| Some((pair, url::form_urlencoded::parse(pair.as_bytes()).next()?)))
        {
            match (&*name, &*value) {
                ("sslmode", "disable") => mode = Some(SslMode::Disable),
                ("sslmode", "allow" | "prefer") => mode = Some(SslMode::Prefer),
                ("sslmode", "require" | "verify-ca" | "verify-full") => mode = Some(SslMode::Require),
                ("sslmode", _) => {
                    return Err("`sslmode` must be `disable`, `prefer`, `require` or `verify-full`".into());
                }
                ("sslrootcert", "system") => authorities = Some(crate::tls::system_authorities()),
                ("sslrootcert", file) => authorities = Some(authorities_in(file)?),
                _ => kept.push(pair),
            }
        }
        let malformed = "the URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE; percent-encode any `@ : / ? #` in the password, and check its options";
        // The rest of a password with such a character in it would be shown as the host or the database.
        if address.matches('@').count() > 1 || query.contains('@') && !address.contains('@') {
            return Err(malformed.into());
        }
        let mut config: Config = format!("{address}?{}", kept.join("&")).parse().map_err(|_| malformed)?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(malformed.into());
        }
        let is_local = config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(is_this_machine);
        config.ssl_mode(mode.unwrap_or(if is_local && authorities.is_none() {
            SslMode::Disable
        } else {
            SslMode::Require
        }));
        if let Some(password) = std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIME));
        config.application_name(config.get_application_name().unwrap_or("windlass").to_owned());
        // A connection whose other end has vanished is noticed within about half a minute.
        config
            .keepalives_idle(Duration::from_secs(10))
            .keepalives_interval(Duration::from_secs(5))
            .tcp_user_timeout(Duration::from_secs(30));
        let authorities = match config.get_ssl_mode() {
            SslMode::Disable => Arc::new(RootCertStore::empty()),
            _ => authorities.unwrap_or_else(crate::tls::system_authorities),
        };
        let tls = crate::tls::client_config(authorities);
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    /// Its address and database, with no password.
    pub fn describe(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let (port, database) =
            (self.config.get_ports().first().unwrap_or(&5432), self.config.get_dbname().or(self.config.get_user()));
        format!("PostgreSQL at {host}:{port}/{}", database.unwrap_or_default())
    }

    /// A connection of its own, served by the current async runtime.
    pub async fn connect(&self) -> Result<Client, String> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIME);
        let connected = tokio::time::timeout(2 * limit, self.config.connect(self.tls.clone()))
            .await
            .map_err(|_| "the server did not answer")?;
        let (client, connection) = connected.map_err(|error| message(&error))?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// Each new connection first runs `settings`.
    pub fn pool(&self, size: usize, settings: &'static str) -> Pool {
        let set_up = Hook::async_fn(move |client: &mut ClientWrapper, _| {
            Box::pin(async move { client.batch_execute(settings).await.map_err(HookError::Backend) })
        });
        let manager = Manager::from_config(
            self.config.clone(),
            self.tls.clone(),
            ManagerConfig { recycling_method: RecyclingMethod::Fast },
        );
        let pool = Pool::builder(manager)
            .max_size(size)
            .post_create(set_up)
            .runtime(deadpool_postgres::Runtime::Tokio1)
            .create_timeout(Some(2 * CONNECT_TIME));
        pool.build().expect("it has a runtime for its timeout")
    }
}

/// What the server said, or else what went wrong on the way.
pub(crate) fn message(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| with_causes(error), |error| error.message().into())
}

pub(crate) fn pool_message(error: &deadpool_postgres::PoolError) -> String {
    if let deadpool_postgres::PoolError::Backend(error) = error { message(error) } else { error.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_for_another_machine() {
        let mode = |url| Server::parse(url).unwrap().config.get_ssl_mode();
        assert_eq!(mode("postgres://app@db.example/shop"), SslMode::Require);
        assert_eq!(mode("postgres://app@db.example/shop?sslmode=disable"), SslMode::Disable);
        assert_eq!(mode("postgres://app@127.0.0.1/shop"), SslMode::Disable);
        assert_eq!(mode("postgres://app@localhost/shop?sslmode=verify-full"), SslMode::Require);
    }

    #[test]
    fn no_part_of_a_password_is_shown_however_it_is_written() {
        for password in ["hun@ter2", "hun?ter2", "hun/ter2", "hun:ter2", "hun#ter2", "hun%ter2", "12?ter2"] {
            let shown = Server::parse(&format!("postgres://app:{password}@db.example/shop"))
                .map_or_else(|cause| cause, |server| server.describe());
            assert!(!shown.contains("ter2") && !shown.contains("hun"), "{shown}");
        }
    }
}
