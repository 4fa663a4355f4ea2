//! A client of the HTTP API.

use std::io::{BufRead, BufReader};

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use crate::{PATIENCE, eventually};

#[derive(Clone)]
pub struct Api {
    pub url: String,
    /// Sent with every request.
    pub headers: Vec<(String, String)>,
    agent: ureq::Agent,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    /// The body as JSON, given this status.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {}", self.text))
    }
}

impl Api {
    /// With an empty token, it sends none.
    pub fn new(url: &str, token: &str) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .timeout_global(Some(PATIENCE));
        let api = Self { url: url.into(), headers: Vec::new(), agent: config.build().into() };
        if token.is_empty() { api } else { api.with("authorization", &format!("Bearer {token}")) }
    }

    /// A client that also sends this header.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name.into(), value.into()));
        api
    }

    /// Fails if the server does not answer.
    pub fn try_send(&self, method: &str, route: &str, body: impl AsRef<[u8]>) -> Result<Answer, ureq::Error> {
        let request = Request::builder().method(method).uri(format!("{}{route}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut response = if method == "GET" {
            self.agent.run(request.body(())?)
        } else {
            self.agent.run(request.body(body.as_ref())?)
        }?;
        let bytes = response.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
        Ok(Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: String::from_utf8_lossy(&bytes).into(),
        })
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Answer {
        self.try_send("GET", route, "").unwrap()
    }

    #[track_caller]
    pub fn post(&self, route: &str, body: impl ToString) -> Answer {
        self.try_send("POST", route, body.to_string()).unwrap()
    }

    /// Posts, and gives the answer's lines as they come.
    pub fn lines(&self, route: &str, body: Value) -> impl Iterator<Item = String> + use<> {
        let request = self.agent.post(format!("{}{route}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let response = request.send(body.to_string()).unwrap();
        assert_eq!(response.status(), 200, "{:?}", response.into_body().read_to_string());
        BufReader::new(response.into_body().into_reader()).lines().map_while(Result::ok)
    }

    /// Waits until an instance has this status, and returns it.
    pub fn until_status(&self, id: &str, status: &str) -> Value {
        eventually(&format!("{id} is {status}"), || {
            let answer =
                self.try_send("GET", &format!("/v1/instances/{id}"), "").ok().filter(|answer| answer.status == 200)?;
            Some(answer.json(200)).filter(|instance| instance["status"] == status)
        })
    }

    /// How many instances have this status; none if the server cannot say.
    pub fn count(&self, status: &str) -> Option<u64> {
        let counts = self.try_send("GET", "/v1/counts", "").ok().filter(|answer| answer.status == 200)?.json(200);
        Some(
            counts["counts"]
                .as_array()?
                .iter()
                .filter(|group| group["status"] == status)
                .filter_map(|group| group["count"].as_u64())
                .sum(),
        )
    }
}
