//! When a connection uses TLS, and how.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::version::{TLS12, TLS13};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::hosts::Host;
use super::options::Options;
use super::trust::{NameCheck, NamedCertificates};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyAuthority,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Prefer),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyAuthority),
    ("verify-full", Mode::VerifyFull),
];
/// With the minor number of each.
const VERSIONS: [(&str, u8); 4] = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
const SWITCH: [(&str, bool); 2] = [("0", false), ("1", true)];

pub(super) struct Encryption<'a> {
    options: &'a Options,
    mode: Option<Mode>,
    negotiation: SslNegotiation,
}

impl<'a> Encryption<'a> {
    pub fn read(options: &'a Options) -> Result<Self, String> {
        let mut mode = options.choice("sslmode", &MODES)?;
        let is_required = options.choice("requiressl", &SWITCH)? == Some(true);
        let is_weaker = matches!(mode, Some(Mode::Disable | Mode::Prefer));
        if is_required && (mode.is_none() || is_weaker && options.is_in_string("requiressl")) {
            mode = Some(Mode::Require);
        }
        let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = options.choice("sslnegotiation", &negotiations)?.unwrap_or_default();
        Ok(Self { options, mode, negotiation })
    }

    /// TLS is required unless the host is this machine, or `sslmode` says otherwise.
    pub fn apply_to(&self, host: &mut Host) -> Result<(), String> {
        let mode = match self.mode {
            Some(Mode::Disable) => SslMode::Disable,
            Some(Mode::Prefer) | None if host.is_socket() => SslMode::Disable,
            Some(Mode::Prefer) => SslMode::Prefer,
            Some(_) if host.is_socket() => {
                let option = self.options.name("sslmode");
                return Err(format!("{option} asks for TLS, which a Unix socket lacks; give `sslmode=disable`"));
            }
            None if host.is_loopback() && !self.options.is_in_string("sslrootcert") => SslMode::Disable,
            Some(_) | None => SslMode::Require,
        };
        host.config.ssl_mode(mode).ssl_negotiation(self.negotiation);
        Ok(())
    }

    pub fn connector(&self, hosts: &[Host]) -> Result<MakeRustlsConnect, String> {
        let options = self.options;
        let oldest = options.choice("ssl_min_protocol_version", &VERSIONS)?.unwrap_or(2);
        let newest = options.choice("ssl_max_protocol_version", &VERSIONS)?.unwrap_or(3);
        let versions = [(2, &TLS12), (3, &TLS13)].into_iter().filter(|(minor, _)| (oldest..=newest).contains(minor));
        let builder = rustls::ClientConfig::builder_with_provider(windlass_platform::tls::provider())
            .with_protocol_versions(&versions.map(|(_, version)| version).collect::<Vec<_>>())
            .map_err(|_| format!("{} leaves neither TLSv1.2 nor TLSv1.3", options.name("ssl_max_protocol_version")))?;

        let is_used = hosts.iter().any(|host| host.config.get_ssl_mode() != SslMode::Disable);
        let builder = match options.text("sslrootcert") {
            _ if !is_used => builder.with_root_certificates(RootCertStore::empty()),
            None | Some("system") => builder.with_root_certificates(windlass_platform::tls::system_authorities()),
            Some(file) => {
                let algorithms = builder.crypto_provider().signature_verification_algorithms;
                let trusted = NamedCertificates::read(file, self.name_check(), algorithms)
                    .map_err(|cause| format!("cannot use {}: {cause}", options.name("sslrootcert")))?;
                builder.dangerous().with_custom_certificate_verifier(Arc::new(trusted))
            }
        };
        let mut config = builder.with_no_client_auth();
        config.enable_sni = options.choice("sslsni", &SWITCH)?.unwrap_or(true);
        if self.negotiation == SslNegotiation::Direct {
            config.alpn_protocols = vec![b"postgresql".into()];
        }
        Ok(MakeRustlsConnect::new(config))
    }

    fn name_check(&self) -> NameCheck {
        match self.mode {
            Some(Mode::VerifyFull) => NameCheck::Always,
            Some(Mode::VerifyAuthority) => NameCheck::Never,
            _ => NameCheck::UnlessPinned,
        }
    }
}
