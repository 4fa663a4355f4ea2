//! HTTP clients for the command line and the tests.

use std::sync::Arc;

use rustls::RootCertStore;
use windlass_platform::tls::{USER_AGENT, client_config, system_authorities};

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
