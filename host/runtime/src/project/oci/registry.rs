//! The part of the OCI distribution API that pulls, and its two ways to sign in.

use std::collections::BTreeMap;

use reqwest::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Client, Response, StatusCode};
use url::Url;
use windlass_core::Value;
use windlass_core::problem::shortened;

use super::credentials::{Credentials, DockerConfig};
use super::reference::Reference;
use crate::project::fetching::{body, client_for, is_loopback, send};

/// A container image is asked for too, so that it can be refused as what it is.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json, */*";
const ANSWER_BYTES: usize = 1 << 20;

/// The parameters of a `WWW-Authenticate` that asks for a bearer token.
pub(super) fn bearer_challenge(header: &str) -> Option<BTreeMap<String, String>> {
    let (scheme, mut rest) = header.trim().split_once(' ')?;
    let mut parameters = BTreeMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let value;
        (value, rest) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        parameters.insert(name.trim_matches([',', ' ']).to_ascii_lowercase(), value.trim().into());
    }
    scheme.eq_ignore_ascii_case("bearer").then_some(parameters)
}

enum Proof {
    Basic { user: String, password: String },
    Bearer(String),
}

/// One repository. Nothing is set up or sent until something is asked of it.
pub(super) struct Registry<'a> {
    reference: &'a Reference,
    client: Option<Client>,
    proof: Option<Proof>,
    has_credentials: bool,
}

impl<'a> Registry<'a> {
    pub fn new(reference: &'a Reference) -> Self {
        Self { reference, client: None, proof: None, has_credentials: false }
    }

    /// One of the repository's `manifests` or `blobs`.
    pub async fn get(&mut self, kind: &str, name: &str, limit: usize) -> Result<Vec<u8>, String> {
        let Reference { api, repository, .. } = self.reference;
        let url = api.join(&format!("{repository}/{kind}/{name}")).map_err(|error| error.to_string())?;
        let mut response = self.request(&url).await?;
        // Only the registry itself may say where its credentials go.
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin() {
            self.proof = self.answer(&response).await?;
            response = self.request(&url).await?;
        }
        body(self.accepted("the registry", response).await?, limit).await
    }

    async fn request(&mut self, url: &Url) -> Result<Response, String> {
        let client = self.client.take().map_or_else(|| client_for(url), Ok)?;
        let request = self.client.insert(client).get(url.clone()).header(ACCEPT, MANIFEST_TYPES);
        send(match &self.proof {
            Some(Proof::Basic { user, password }) => request.basic_auth(user, Some(password)),
            Some(Proof::Bearer(token)) => request.bearer_auth(token),
            None => request,
        })
        .await
    }

    async fn answer(&mut self, refusal: &Response) -> Result<Option<Proof>, String> {
        let credentials = DockerConfig::read()?.credentials(&self.reference.registry)?;
        self.has_credentials = credentials.is_some();
        let headers = refusal.headers().get_all(WWW_AUTHENTICATE);
        let challenge = headers.iter().find_map(|header| bearer_challenge(header.to_str().ok()?));
        Ok(match (challenge, credentials) {
            (_, Some(Credentials::RegistryToken(token))) => Some(Proof::Bearer(token)),
            (Some(challenge), credentials) => Some(Proof::Bearer(self.token(&challenge, credentials).await?)),
            (None, Some(Credentials::Password { user, password })) => Some(Proof::Basic { user, password }),
            (None, _) => None,
        })
    }

    async fn token(
        &self,
        challenge: &BTreeMap<String, String>,
        credentials: Option<Credentials>,
    ) -> Result<String, String> {
        let realm = challenge.get("realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm.ok_or("the registry asks for a token, and names no service that gives one")?;
        if realm.scheme() != "https" && !(is_loopback(&realm) && is_loopback(&self.reference.api)) {
            return Err("the registry's token service does not use HTTPS".into());
        }
        let scope = format!("repository:{}:pull", self.reference.repository);
        let mut fields = vec![("scope", scope.as_str())];
        fields.extend(challenge.get("service").map(|service| ("service", service.as_str())));

        let client = client_for(&realm)?;
        let request = if let Some(Credentials::IdentityToken(token)) = &credentials {
            fields.extend([("grant_type", "refresh_token"), ("client_id", "windlass"), ("refresh_token", token)]);
            let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
            client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            match credentials {
                Some(Credentials::Password { user, password }) => client.get(realm).basic_auth(user, Some(password)),
                _ => client.get(realm),
            }
        };
        let response = self.accepted("the registry's token service", send(request).await?).await?;
        let answer = Value::from_json(body(response, ANSWER_BYTES).await?).unwrap_or_default();
        let token = ["token", "access_token"].into_iter().find_map(|key| answer.get(key)?.as_str());
        Ok(token.ok_or("the registry's token service gave no token")?.into())
    }

    async fn accepted(&self, who: &str, response: Response) -> Result<Response, String> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let registry = &self.reference.registry;
        let detail = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if self.has_credentials => {
                format!(": the credentials for {registry} are wrong, or do not reach this name")
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                format!(": Docker's config.json has no credentials for it; run `docker login {registry}`")
            }
            _ => {
                let answer =
                    Value::from_json(body(response, ANSWER_BYTES).await.unwrap_or_default()).unwrap_or_default();
                let said = || answer.get("errors")?.as_array()?.first()?.get("message")?.as_str();
                said().map(|message| format!(": {}", shortened(message, 200))).unwrap_or_default()
            }
        };
        Err(format!("{who} answered {status}{detail}"))
    }
}
