//! Connecting to PostgreSQL, for the store and for components' databases alike.

mod encryption;
mod hosts;
mod options;
mod password_file;
mod pool;
mod syntax;
#[cfg(test)]
mod tests;
mod trust;

use std::net::IpAddr;
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_postgres_rustls::MakeRustlsConnect;

use self::encryption::Encryption;
use self::hosts::Host;
use self::options::Options;
pub use self::pool::{Connection, Pool, Pooled, Suspect};
use windlass_platform::with_causes;

const CONNECT_TIME: Duration = Duration::from_secs(5);
const SILENT: &str = "the server did not answer";

/// A server or several, and how to log in.
pub struct Server {
    hosts: Vec<Host>,
    /// When each host last left an attempt unanswered. It goes last then, so that a caller with less patience than
    /// `connect_time` reaches the others on its next try.
    silences: Mutex<Vec<Option<Instant>>>,
    /// For each address of each host.
    connect_time: Duration,
    is_shuffled: bool,
    target: Target,
    pub tls: MakeRustlsConnect,
}

/// Which of the hosts will do.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Any,
    Required(Quality),
    Preferred(Quality),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quality {
    Writable,
    ReadOnly,
    Primary,
    Standby,
}

const TARGETS: [(&str, Target); 6] = [
    ("any", Target::Any),
    ("read-write", Target::Required(Quality::Writable)),
    ("read-only", Target::Required(Quality::ReadOnly)),
    ("primary", Target::Required(Quality::Primary)),
    ("standby", Target::Required(Quality::Standby)),
    ("prefer-standby", Target::Preferred(Quality::Standby)),
];

impl Quality {
    /// What is wrong with the server, if it lacks this quality.
    async fn lack(self, connection: &Connection) -> Result<Option<&'static str>, tokio_postgres::Error> {
        let facts = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::boolean";
        let facts = connection.query_typed_one(facts, &[]).await?;
        let is_standby: bool = facts.try_get(0)?;
        let is_read_only: bool = facts.try_get(1)?;
        Ok(match self {
            Self::Writable => is_read_only.then_some("it is read-only"),
            Self::ReadOnly => (!is_read_only).then_some("it is not read-only"),
            Self::Primary => is_standby.then_some("it is a standby"),
            Self::Standby => (!is_standby).then_some("it is no standby"),
        })
    }
}

/// Records that a host was silent, also when the caller gives up first.
struct Unanswered<'a>(&'a Server, usize);

impl Unanswered<'_> {
    fn answered(self) {
        self.0.silences.lock()[self.1] = None;
        std::mem::forget(self);
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        self.0.silences.lock()[self.1] = Some(Instant::now());
    }
}

impl Server {
    /// Reads a connection string as libpq does. No message quotes it, since it may hold a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::new(&Options::read(text, |variable| std::env::var(variable).ok())?)
    }

    fn new(options: &Options) -> Result<Self, String> {
        let encryption = Encryption::read(options)?;
        let hosts = hosts::read(options, &encryption)?;
        let seconds = options.number::<i32>("connect_timeout")?.filter(|seconds| *seconds > 0);
        // With only one host, there is nothing to prefer.
        let usual_target = if hosts.len() > 1 { Target::Preferred(Quality::Writable) } else { Target::Any };
        Ok(Self {
            silences: Mutex::new(vec![None; hosts.len()]),
            connect_time: seconds.map_or(CONNECT_TIME, |seconds| Duration::from_secs(seconds.unsigned_abs().into())),
            is_shuffled: options.choice("load_balance_hosts", &[("disable", false), ("random", true)])? == Some(true),
            target: options.choice("target_session_attrs", &TARGETS)?.unwrap_or(usual_target),
            tls: encryption.connector(&hosts)?,
            hosts,
        })
    }

    /// Where it would have made do with a standby for want of a primary, it now fails.
    pub(crate) fn without_standbys(mut self) -> Self {
        if self.target == Target::Preferred(Quality::Writable) {
            self.target = Target::Required(Quality::Writable);
        }
        self
    }

    /// Its addresses and database, with no password.
    pub fn describe(&self) -> String {
        let database = self.hosts.first().and_then(|host| host.config.get_dbname());
        format!("PostgreSQL at {}/{}", self.hosts.iter().format(","), database.unwrap_or_default())
    }

    /// A connection of its own, to the first host that will do.
    pub async fn connect(&self) -> Result<Connection, String> {
        let mut causes = Vec::new();
        let mut second_best = None;
        for index in self.order() {
            let host = &self.hosts[index];
            let place = if self.hosts.len() > 1 { format!("{host}: ") } else { String::new() };
            let addresses = self.in_time(index, addresses(host)).await;
            causes.extend(addresses.as_ref().err().map(|cause| format!("{place}{cause}")));
            for address in addresses.unwrap_or_default() {
                match self.in_time(index, self.connect_to(host, address)).await {
                    Ok((connection, None)) => return Ok(connection),
                    Ok((connection, Some(_))) if matches!(self.target, Target::Preferred(_)) => {
                        second_best.get_or_insert(connection);
                    }
                    Ok((_, Some(lack))) => causes.push(format!("{place}{lack}, and so will not do")),
                    Err(cause) => causes.push(format!("{place}{cause}")),
                }
            }
        }
        second_best.ok_or_else(|| causes.iter().unique().join("; "))
    }

    fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.hosts.len()).collect();
        if self.is_shuffled {
            order.sort_by_cached_key(|_| uuid::Uuid::new_v4());
        }
        let silences = self.silences.lock();
        order.sort_by_key(|index| silences[*index]);
        order
    }

    async fn in_time<T>(&self, host: usize, step: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let unanswered = Unanswered(self, host);
        let answer = timeout(self.connect_time, step).await.map_err(|_| SILENT)?;
        unanswered.answered();
        answer
    }

    /// The connection, and what the server lacks of the target.
    async fn connect_to(
        &self,
        host: &Host,
        address: Option<IpAddr>,
    ) -> Result<(Connection, Option<&'static str>), String> {
        let mut config = host.config.clone();
        if let Some(address) = address {
            config.hostaddr(address);
        }
        let connection = Connection::open(&config, self.tls.clone()).await.map_err(|error| refusal(&error))?;
        let lack = match self.target {
            Target::Any => None,
            Target::Required(quality) | Target::Preferred(quality) => {
                quality.lack(&connection).await.map_err(|error| message(&error))?
            }
        };
        Ok((connection, lack))
    }
}

/// A socket has none.
async fn addresses(host: &Host) -> Result<Vec<Option<IpAddr>>, String> {
    if host.address.is_some() || host.is_socket() {
        return Ok(vec![host.address]);
    }
    let found = tokio::net::lookup_host((&*host.name, host.port)).await.map_err(|error| error.to_string())?;
    Ok(found.map(|address| Some(address.ip())).collect())
}

/// Why a connection was not made, with the way out if the server's certificate is the cause.
fn refusal(error: &tokio_postgres::Error) -> String {
    let io_error = std::error::Error::source(error).and_then(|source| source.downcast_ref::<std::io::Error>());
    let tls_error = io_error.and_then(|error| error.get_ref()?.downcast_ref::<rustls::Error>());
    let remedy = match tls_error {
        Some(rustls::Error::InvalidCertificate(
            rustls::CertificateError::UnknownIssuer | rustls::CertificateError::Other(_),
        )) => "; name the server's certificate, or the one that signed it, as `sslrootcert`",
        _ => "",
    };
    message(error) + remedy
}

/// What the server said, or else what went wrong on the way.
pub fn message(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| with_causes(error), |error| error.message().into())
}
