//! The TLS settings of every outgoing connection.

use std::sync::{Arc, OnceLock};

use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVersions};

pub(crate) const USER_AGENT: &str = concat!("windlass/", env!("CARGO_PKG_VERSION"));

/// The system's authorities, or those in `SSL_CERT_FILE`.
pub(crate) fn system_authorities() -> Arc<RootCertStore> {
    static SYSTEM: OnceLock<Arc<RootCertStore>> = OnceLock::new();
    let load = || {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Arc::new(roots)
    };
    SYSTEM.get_or_init(load).clone()
}

pub(crate) fn builder() -> ConfigBuilder<ClientConfig, WantsVersions> {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
}

pub(crate) fn client_config(roots: Arc<RootCertStore>) -> ClientConfig {
    builder()
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

/// A builder of HTTP clients that trust the system's authorities, go through the environment's proxy, and follow no redirects.
pub fn http_client() -> reqwest::ClientBuilder {
    trusting(system_authorities())
}

/// Like [`http_client`], for this machine: it uses no proxy, and need not read the system's certificates.
pub fn plain_http_client() -> reqwest::ClientBuilder {
    trusting(Arc::new(RootCertStore::empty())).no_proxy()
}

fn trusting(authorities: Arc<RootCertStore>) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(client_config(authorities))
        .user_agent(USER_AGENT)
        .redirect(reqwest::redirect::Policy::none())
}
