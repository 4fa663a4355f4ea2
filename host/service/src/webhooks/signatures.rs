//! Checks that a delivery comes from whoever shares the secret, and is recent.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use http::{HeaderMap, HeaderName};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use windlass_core::Time;

const BODY: &str = "{body}";
const TIMESTAMP: &str = "{timestamp}";

/// How a sender signs its deliveries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verify {
    /// Standard Webhooks, with a symmetric secret such as `whsec_…`.
    Standard,
    /// Stripe's `Stripe-Signature`.
    Stripe,
    /// GitHub's `X-Hub-Signature-256`. It has no timestamp.
    GitHub,
    /// Any other HMAC in a header.
    Hmac(Hmac),
}

/// The hash of an [`Hmac`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Algorithm {
    Sha1,
    #[default]
    Sha256,
    Sha512,
}

/// How an [`Hmac`] is written in its header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Encoding {
    #[default]
    Hex,
    Base64,
}

/// A signature in a header.
#[derive(Clone, Debug)]
#[must_use]
pub struct Hmac {
    header: String,
    prefix: String,
    algorithm: Algorithm,
    encoding: Encoding,
    timestamp_header: Option<String>,
    signed: Option<String>,
}

impl Hmac {
    /// This header has the HMAC-SHA256 of the body, in hex.
    pub fn in_header(header: impl Into<String>) -> Self {
        Self {
            header: header.into(),
            prefix: String::new(),
            algorithm: Algorithm::default(),
            encoding: Encoding::default(),
            timestamp_header: None,
            signed: None,
        }
    }

    /// What stands before the signature, such as `sha256=`.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Its hash.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// How it is written.
    pub fn encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// The header with the time of sending, in seconds since 1970. Then `{timestamp}.{body}` is what is signed.
    pub fn timestamp_header(self, header: impl Into<String>) -> Self {
        Self { timestamp_header: Some(header.into()), ..self }
    }

    /// What is signed, such as `v0:{timestamp}:{body}`. It ends with `{body}`.
    pub fn signed(self, template: impl Into<String>) -> Self {
        Self { signed: Some(template.into()), ..self }
    }

    /// What is signed before the body.
    fn lead(&self) -> Option<&str> {
        match (&self.signed, &self.timestamp_header) {
            (Some(template), _) => template.strip_suffix(BODY),
            (None, Some(_)) => Some("{timestamp}."),
            (None, None) => Some(""),
        }
    }

    fn check(&self) -> Result<(), String> {
        if let Some(odd) = self.timestamp_header.iter().chain([&self.header]).find(|name| !is_a_header(name)) {
            return Err(format!("`{odd}` is not the name of a header"));
        }
        let lead = self.lead().filter(|lead| !lead.replace(TIMESTAMP, "").contains(['{', '}']));
        let lead = lead.ok_or("`signed` must end with `{body}`, and can have only `{timestamp}` besides")?;
        // A timestamp that is not signed proves nothing.
        if lead.contains(TIMESTAMP) != self.timestamp_header.is_some() {
            return Err("`signed` must have `{timestamp}` exactly if there is a `timestamp-header`".into());
        }
        Ok(())
    }

    fn claim<'a>(&self, headers: &'a HeaderMap) -> Result<Claim<'a>, String> {
        let timestamp = self.timestamp_header.as_deref().map(|name| header(headers, name)).transpose()?;
        let lead = self.lead().unwrap_or_default().replace(TIMESTAMP, timestamp.unwrap_or_default());
        let signatures = header(headers, &self.header)?.strip_prefix(&self.prefix).into_iter().collect();
        Ok(Claim { lead, timestamp, signatures, encoding: self.encoding })
    }
}

fn is_a_header(name: &str) -> bool {
    name.parse::<HeaderName>().is_ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, String> {
    let text = headers.get(name).and_then(|value| value.to_str().ok());
    text.ok_or_else(|| format!("the header `{name}` is missing"))
}

/// What a delivery's headers say of it.
struct Claim<'a> {
    /// What is signed before the body.
    lead: String,
    timestamp: Option<&'a str>,
    /// A sender that is changing its secret signs with both.
    signatures: Vec<&'a str>,
    encoding: Encoding,
}

impl Claim<'_> {
    fn has(&self, signature: &[u8]) -> bool {
        let expected = match self.encoding {
            Encoding::Hex => signature.iter().map(|byte| format!("{byte:02x}")).collect(),
            Encoding::Base64 => BASE64_STANDARD.encode(signature),
        };
        let is_expected = |given: &str| bool::from(given.as_bytes().ct_eq(expected.as_bytes()));
        self.signatures.iter().any(|given| match self.encoding {
            Encoding::Hex => is_expected(&given.to_ascii_lowercase()),
            Encoding::Base64 => is_expected(given),
        })
    }
}

impl Verify {
    fn claim<'a>(&self, headers: &'a HeaderMap) -> Result<Claim<'a>, String> {
        match self {
            Self::Standard => {
                let timestamp = header(headers, "webhook-timestamp")?;
                let lead = format!("{}.{timestamp}.", header(headers, "webhook-id")?);
                let versions = header(headers, "webhook-signature")?.split(' ');
                let signatures = versions.filter_map(|signature| signature.strip_prefix("v1,")).collect();
                Ok(Claim { lead, timestamp: Some(timestamp), signatures, encoding: Encoding::Base64 })
            }
            Self::Stripe => {
                let items = header(headers, "stripe-signature")?.split(',').map(str::trim);
                let timestamp = items.clone().find_map(|item| item.strip_prefix("t="));
                let lead = format!("{}.", timestamp.ok_or("the header `stripe-signature` has no timestamp")?);
                let signatures = items.filter_map(|item| item.strip_prefix("v1=")).collect();
                Ok(Claim { lead, timestamp, signatures, encoding: Encoding::Hex })
            }
            Self::GitHub => Hmac::in_header("x-hub-signature-256").prefix("sha256=").claim(headers),
            Self::Hmac(hmac) => hmac.claim(headers),
        }
    }
}

#[derive(Clone)]
pub(super) struct Verifier {
    scheme: Verify,
    key: hmac::Key,
}

impl Verifier {
    pub fn new(scheme: Verify, secret: &str) -> Result<Self, String> {
        let key = match &scheme {
            Verify::Standard => BASE64_STANDARD_NO_PAD
                .decode(secret.strip_prefix("whsec_").unwrap_or(secret).trim_end_matches('='))
                .map_err(|_| "the secret of a `standard` webhook is base64, after an optional `whsec_`")?,
            _ => secret.as_bytes().to_vec(),
        };
        if key.is_empty() {
            return Err("its secret is empty".into());
        }
        let algorithm = match &scheme {
            Verify::Hmac(hmac) => hmac.check().map(|()| hmac.algorithm)?,
            _ => Algorithm::Sha256,
        };
        let algorithm = match algorithm {
            Algorithm::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Algorithm::Sha256 => hmac::HMAC_SHA256,
            Algorithm::Sha512 => hmac::HMAC_SHA512,
        };
        Ok(Self { scheme, key: hmac::Key::new(algorithm, &key) })
    }

    /// Fails with why the delivery is refused.
    pub fn verify(&self, headers: &HeaderMap, body: &[u8], now: Time, tolerance: Duration) -> Result<(), String> {
        let claim = self.scheme.claim(headers)?;
        let mut signing = hmac::Context::with_key(&self.key);
        signing.update(claim.lead.as_bytes());
        signing.update(body);
        if !claim.has(signing.sign().as_ref()) {
            return Err("the signature does not match".into());
        }

        let Some(timestamp) = claim.timestamp else { return Ok(()) };
        let sent: i64 = timestamp.parse().map_err(|_| "the timestamp is not in seconds since 1970")?;
        let offset = sent.abs_diff(now.timestamp());
        if offset > tolerance.as_secs() {
            return Err(format!("the timestamp is {offset} s from now, and the limit is {} s", tolerance.as_secs()));
        }
        Ok(())
    }
}
