//! Requests and their answers, and repeating a request whose answer was lost.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tower::ServiceExt;
use windlass::Diagnostic;
use windlass::service::{Access, TENANT_HEADER};

use super::{Client, Route, Transport, causes};
use crate::failure::{Failure, Outcome};

/// With each pause twice the one before, the repeats span 13 s, which lets a host restart.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const REPEATS: u32 = 7;

/// A whole answer, with any status.
pub struct Answer {
    pub status: StatusCode,
    body: Bytes,
}

/// Why a request has no answer.
enum Silence {
    NotSent(Failure),
    /// The request may have had its effect.
    Lost(Failure),
}

impl From<Silence> for Failure {
    fn from(silence: Silence) -> Self {
        let (Silence::NotSent(failure) | Silence::Lost(failure)) = silence;
        failure
    }
}

impl Answer {
    async fn read(response: Response<Body>) -> Result<Self, Silence> {
        let status = response.status();
        let body = response.into_body().collect().await;
        Ok(Self { status, body: body.map_err(|error| Silence::Lost(Failure::failed(causes(&error))))?.to_bytes() })
    }

    /// The body, whatever the status.
    pub fn body<T: DeserializeOwned>(&self) -> Outcome<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| Failure::failed(format!("the answer is not windlass's: {error}")))
    }

    /// The body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Outcome<T> {
        if self.status.is_success() { self.body() } else { Err(self.failure()) }
    }

    fn problem(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The type of its problem, if that says more than the status.
    pub fn problem_type(&self) -> Option<String> {
        self.problem()["type"].as_str().filter(|name| *name != "about:blank").map(String::from)
    }

    /// A gateway has lost its server, or the server its store.
    fn leaves_it_open(&self) -> bool {
        (502..=504).contains(&self.status.as_u16()) && self.problem_type().is_none()
    }

    pub fn failure(&self) -> Failure {
        let problem = self.problem();
        let cause = match problem["detail"].as_str() {
            _ if self.status == StatusCode::UNAUTHORIZED => Diagnostic::new("the server refused the token")
                .help("set WINDLASS_TOKEN to the token that `windlass serve` names"),
            Some(detail) => Diagnostic::new(detail),
            None => Diagnostic::new(format!("the server answered {}", self.status)),
        };
        let diagnostics = serde_json::from_value(problem["diagnostics"].clone()).unwrap_or_else(|_| vec![cause]);
        Failure { diagnostics, status: if self.status.is_client_error() { 2 } else { 1 } }
    }
}

fn request(method: Method) -> http::request::Builder {
    Request::builder().method(method).header("content-type", "application/json")
}

fn invalid(error: impl std::fmt::Display) -> Silence {
    Silence::NotSent(Diagnostic::new(format!("the request cannot be made: {error}")).into())
}

impl Client {
    pub async fn get<T: DeserializeOwned>(&self, route: Route) -> Outcome<T> {
        self.answer(request(Method::GET), &route, String::new()).await?.json()
    }

    pub async fn post<T: DeserializeOwned>(&self, route: Route, body: String) -> Outcome<T> {
        self.answer(request(Method::POST), &route, body).await?.json()
    }

    pub async fn put<T: DeserializeOwned>(&self, route: Route, body: String) -> Outcome<T> {
        self.answer(request(Method::PUT), &route, body).await?.json()
    }

    pub async fn delete(&self, route: Route) -> Outcome<Answer> {
        let answer = self.answer(request(Method::DELETE), &route, String::new()).await?;
        if answer.status.is_success() { Ok(answer) } else { Err(answer.failure()) }
    }

    /// Posts again while it is open what became of the request. That must be harmless: a start is recognised by the
    /// `Idempotency-Key` that every try has, and anything else by an id in it.
    pub async fn post_until_answered(&self, route: Route, body: String) -> Outcome<Answer> {
        let key = uuid::Uuid::new_v4().to_string();
        let attempt = || self.answer(request(Method::POST).header("idempotency-key", &key), &route, body.clone());
        let mut result = attempt().await;
        if matches!(result, Err(Silence::NotSent(_))) || self.own_runtime().is_some() {
            return Ok(result?);
        }
        for repeat in 0..REPEATS {
            if result.as_ref().is_ok_and(|answer| !answer.leaves_it_open()) {
                break;
            }
            tokio::time::sleep(FIRST_PAUSE * 2_u32.pow(repeat)).await;
            result = attempt().await;
        }
        result.map_err(|silence| {
            Failure::failed(format!("{}; the request may have taken effect", Failure::from(silence).cause()))
        })
    }

    /// For a body that is read as it arrives. An answer that is no success becomes a failure.
    pub async fn send(&self, method: Method, route: Route, body: String) -> Outcome<Response<Body>> {
        let response = self.exchange(request(method), &route, body).await?;
        if response.status().is_success() { Ok(response) } else { Err(Answer::read(response).await?.failure()) }
    }

    async fn answer(&self, request: http::request::Builder, route: &Route, body: String) -> Result<Answer, Silence> {
        Answer::read(self.exchange(request, route, body).await?).await
    }

    async fn exchange(
        &self,
        mut request: http::request::Builder,
        route: &Route,
        body: String,
    ) -> Result<Response<Body>, Silence> {
        if let Some(tenant) = &self.tenant {
            request = request.header(TENANT_HEADER, tenant.as_bytes());
        }
        match &self.transport {
            Transport::Own(_, router) => {
                let request = request.uri(&route.0).extension(Access::Operator).body(Body::from(body));
                let Ok(response) = router.clone().oneshot(request.map_err(invalid)?).await;
                Ok(response)
            }
            Transport::Remote { http, base, token, .. } => {
                if let Some(token) = token {
                    request = request.header("authorization", format!("Bearer {token}"));
                }
                let request = request.uri(format!("{base}{}", route.0)).body(body).map_err(invalid)?;
                let response = http.execute(request.try_into().map_err(invalid)?).await.map_err(|error| {
                    let silence = if error.is_connect() { Silence::NotSent } else { Silence::Lost };
                    silence(Failure::failed(format!("no answer from {base}: {}", causes(&error.without_url()))))
                })?;
                Ok(Response::from(response).map(Body::new))
            }
        }
    }
}
