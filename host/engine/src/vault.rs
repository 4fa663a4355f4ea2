//! Where the values of tenants' secrets come from: the store, encrypted, or the application.

use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};

pub(crate) const SHORTEST_KEY: usize = 32;
const PROVIDER_TIME: Duration = Duration::from_secs(10);

/// Takes the names of a tenant and its secret.
pub(crate) type Provider =
    Box<dyn Fn(String, String) -> BoxFuture<'static, Result<Option<String>, String>> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Vault {
    /// The first encrypts.
    pub keys: Vec<String>,
    pub provider: Option<Provider>,
}

/// Why a secret has no value.
pub(crate) struct Fault {
    pub cause: String,
    /// The provider did not answer, so what it said before still stands.
    pub may_pass: bool,
}

impl<S: Into<String>> From<S> for Fault {
    fn from(cause: S) -> Self {
        Self { cause: cause.into(), may_pass: false }
    }
}

fn cipher(key: &str) -> Option<RandomizedNonceKey> {
    RandomizedNonceKey::new(&AES_256_GCM, &Sha256::digest(key)).ok()
}

/// So that no value can be moved to another tenant or name.
fn place(tenant: &str, name: &str) -> Aad<String> {
    Aad::from(format!("{tenant}/{name}"))
}

impl Vault {
    /// Nothing if the host has no key.
    pub fn seal(&self, tenant: &str, name: &str, value: &str) -> Option<String> {
        let mut bytes = Vec::from(value);
        let nonce = cipher(self.keys.first()?)?.seal_in_place_append_tag(place(tenant, name), &mut bytes).ok()?;
        Some(BASE64_STANDARD.encode([&nonce.as_ref()[..], &bytes].concat()))
    }

    pub fn open(&self, tenant: &str, name: &str, sealed: &str) -> Option<String> {
        let sealed = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, bytes) = sealed.split_first_chunk::<NONCE_LEN>()?;
        self.keys.iter().find_map(|key| {
            let mut bytes = bytes.to_vec();
            let value = cipher(key)?.open_in_place(Nonce::from(nonce), place(tenant, name), &mut bytes).ok()?;
            String::from_utf8(value.to_vec()).ok()
        })
    }

    pub async fn value(&self, tenant: &str, name: &str, sealed: Option<&String>) -> Result<String, Fault> {
        if let Some(sealed) = sealed {
            return Ok(self.open(tenant, name, sealed).ok_or("this host lacks the key that it was stored under")?);
        }
        let provider = self.provider.as_ref().ok_or("it has no stored value, and this host has no provider")?;
        let answer = tokio::time::timeout(PROVIDER_TIME, provider(tenant.into(), name.into())).await;
        match answer.unwrap_or_else(|_| Err("it did not answer".into())) {
            Ok(value) => Ok(value.ok_or("the provider does not have it")?),
            Err(cause) => Err(Fault { cause: format!("the provider failed: {cause}"), may_pass: true }),
        }
    }
}

#[test]
fn a_value_opens_only_in_its_place_and_with_its_key() {
    let vault = |keys: &[&str]| Vault { keys: keys.iter().map(|key| key.to_string()).collect(), provider: None };
    let sealed = vault(&["old"]).seal("acme", "crm", "hunter2").unwrap();
    assert_eq!(vault(&["new", "old"]).open("acme", "crm", &sealed).unwrap(), "hunter2");
    assert_eq!(vault(&["new"]).open("acme", "crm", &sealed), None);
    assert_eq!(vault(&["old"]).open("globex", "crm", &sealed), None);
    assert_eq!(vault(&["old"]).open("acme", "mail", &sealed), None);
}
