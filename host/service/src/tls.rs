//! Serving over TLS.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use windlass_core::Diagnostic;
use windlass_deploy::Result;

use crate::ServiceHost;

fn unusable(file: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::new(cause.to_string()).at(file.display().to_string(), None)
}

/// The parser's own messages can quote the file, which may be the key.
fn unreadable(file: &Path, wanted: &str, error: &pem::Error) -> Diagnostic {
    match error {
        pem::Error::Io(error) => unusable(file, format!("cannot read the {wanted}: {error}")),
        _ => unusable(file, format!("this holds no {wanted} in PEM form")),
    }
}

fn read_chain(file: &Path) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(file)?.collect::<Result<_, _>>()?;
    if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) }
}

fn load(certificate_file: &Path, key_file: &Path) -> Result<ServerConfig> {
    let chain = read_chain(certificate_file).map_err(|error| unreadable(certificate_file, "certificate", &error))?;
    let key = PrivateKeyDer::from_pem_file(key_file)
        .map_err(|error| unreadable(key_file, "unencrypted private key", &error))?;

    let mismatch = |error| unusable(key_file, format!("this key does not go with the certificate: {error}"));
    let mut config = ServerConfig::builder_with_provider(windlass_platform::tls::provider())
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .map_err(mismatch)?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// Finds what [`ServiceHost::tls`] would refuse, before there is a runtime.
///
/// # Errors
/// As there.
pub fn check_tls(certificate_file: &Path, key_file: &Path) -> Result<()> {
    load(certificate_file, key_file).map(drop)
}

impl ServiceHost {
    /// Has [`serve`](Self::serve) speak HTTPS. Both files are PEM, and are read now: the certificate followed by its
    /// chain, and its private key with no passphrase.
    ///
    /// # Errors
    /// If a file cannot be read, or the key is not the certificate's.
    pub fn tls(self, certificate_file: impl AsRef<Path>, key_file: impl AsRef<Path>) -> Result<Self> {
        let config = load(certificate_file.as_ref(), key_file.as_ref())?;
        Ok(Self { tls: Some(Arc::new(config).into()), ..self })
    }
}
