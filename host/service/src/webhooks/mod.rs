//! Webhooks: signed deliveries from outside become events.

mod settings;
mod signatures;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::Request;
use axum::response::IntoResponse;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::json;
use windlass_core::Value;
use windlass_deploy::Result;
use windlass_engine::{DEFAULT_TENANT, Tenant};

pub use self::settings::Webhook;
use self::settings::{Delivery, Translated};
pub use self::signatures::{Algorithm, Encoding, Hmac, Verify};
use crate::events::{Receipt, with_trace};
use crate::extract::{Body, Path, parse_json};
use crate::problem::{ApiError, ApiResult};
use crate::{Service, ServiceHost, State};

/// By their paths, which are also their events' `source`.
pub(crate) type Webhooks = HashMap<String, Arc<Webhook>>;

fn path_of(tenant: &str, name: &str) -> String {
    if tenant == DEFAULT_TENANT { format!("/hooks/{name}") } else { format!("/hooks/{tenant}/{name}") }
}

impl ServiceHost {
    /// Serves `POST /hooks/NAME`, or for a tenant's webhook `POST /hooks/TENANT/NAME`. It needs no token.
    #[must_use]
    pub fn webhook(mut self, name: &str, webhook: Webhook) -> Self {
        self.webhooks.insert(path_of(&webhook.tenant, name), Arc::new(webhook));
        self
    }
}

#[derive(Deserialize)]
pub(crate) struct Address {
    tenant: Option<String>,
    hook: String,
}

fn as_value(headers: &HeaderMap) -> Value {
    Value::object(headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?.into()))))
}

pub(crate) async fn receive(service: State, Path(address): Path<Address>, request: Request) -> ApiResult {
    let path = path_of(address.tenant.as_deref().unwrap_or(DEFAULT_TENANT), &address.hook);
    let webhook = service.webhooks.get(&path).ok_or_else(|| ApiError::new(404, "there is no such webhook"))?;
    let headers = request.headers().clone();
    let body = Body::from_stranger(request, webhook.body_bytes).await?;

    let at = service.runtime.now();
    let open = {
        let webhook = webhook.clone();
        let headers = headers.clone();
        move |bytes: &[u8]| {
            let verdict = webhook.verifier.verify(&headers, bytes, at, webhook.tolerance);
            verdict.map_err(|cause| ApiError::new(401, cause))?;
            let body = parse_json(bytes)?.ok_or_else(|| ApiError::invalid("the body is empty"))?;
            Ok(Delivery { body, headers: as_value(&headers), at })
        }
    };
    let delivery = body.parse(open).await?;

    let tenant = service.runtime.tenant(&webhook.tenant).acting_as(&format!("the webhook {}", address.hook));
    let answer = service.take(&tenant, webhook, &path, delivery, &headers).await;
    // The sender is genuine, and only its own log would show that its events are being lost.
    if let Err(refusal) = &answer {
        tracing::warn!("{path} has refused a delivery: {:?}", refusal.detail());
    }
    answer
}

impl Service {
    async fn take(
        &self,
        tenant: &Tenant,
        webhook: &Arc<Webhook>,
        path: &str,
        delivery: Delivery,
        headers: &HeaderMap,
    ) -> ApiResult {
        let translate = {
            let webhook = webhook.clone();
            let source = path.to_owned();
            move || webhook.translate(&delivery, &source)
        };
        let translated = tenant.evaluate(translate).await?.map_err(|cause| ApiError::new(422, cause))?;
        let Some(Translated { event, instance }) = translated else {
            return Ok((StatusCode::OK, Json(json!({"ignored": true}))).into_response());
        };
        let event = with_trace(event, headers)?;

        let receipt: Result<Receipt> = match (&webhook.workflow, &instance) {
            (Some(workflow), Some(id)) => {
                self.check_backlog(tenant, Some(id)).await?;
                Receipt::of_starting(tenant, workflow, id, &event).await
            }
            (None, Some(id)) => Receipt::of_sending(&tenant.instance(id), &event).await,
            (_, None) => Receipt::of_broadcasting(tenant, &event).await,
        };
        Ok(receipt.map_err(ApiError::for_stranger)?.into_response())
    }
}
