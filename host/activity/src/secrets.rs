//! Secrets, which the host adds to requests.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use url::Url;
use windlass_core::Value;

use super::egress::Request;
use super::origins::{AllowList, Allowed};

/// A credential that stays with the host.
#[derive(Clone)]
pub struct Secret {
    value: Arc<str>,
    origins: Vec<String>,
    header: Option<String>,
    reveal: bool,
}

impl Secret {
    /// A secret with this value. If it is a JSON object, expressions see its members.
    pub fn new(value: impl AsRef<str>) -> Self {
        Self { value: value.as_ref().into(), origins: Vec::new(), header: None, reveal: false }
    }

    /// The only origins that it may be sent to.
    #[must_use]
    pub fn origins<S: Into<String>>(self, origins: impl IntoIterator<Item = S>) -> Self {
        Self { origins: origins.into_iter().map(Into::into).collect(), ..self }
    }

    /// The header that the host adds to requests for those origins, such as `Authorization: Bearer {}`.
    #[must_use]
    pub fn header(self, template: impl Into<String>) -> Self {
        Self { header: Some(template.into()), ..self }
    }

    /// Lets the components that are granted it read the value, for signing.
    #[must_use]
    pub fn reveal(self) -> Self {
        Self { reveal: true, ..self }
    }

    /// Why it cannot be used, without quoting its value.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), String> {
        self.origins.iter().try_for_each(|origin| origin.parse::<Allowed>().map(drop))?;
        match &self.header {
            _ if self.value.is_empty() => Err("it is empty".into()),
            Some(_) if self.origins.is_empty() => Err("it has a `header` and no `origins` to send it to".into()),
            Some(template) if !template.contains("{}") || !template.contains(':') => {
                Err("its `header` must read like `Authorization: Bearer {}`".into())
            }
            Some(_) if self.filled_header().is_none() => {
                Err("its header has a line break or a control character".into())
            }
            _ => Ok(()),
        }
    }

    fn filled_header(&self) -> Option<(HeaderName, HeaderValue)> {
        let (name, template) = self.header.as_ref()?.split_once(':')?;
        let mut value = HeaderValue::from_bytes(template.trim().replace("{}", &self.value).as_bytes()).ok()?;
        value.set_sensitive(true);
        Some((name.trim().parse().ok()?, value))
    }

    #[doc(hidden)]
    pub fn may_go_to(&self, url: &Url) -> bool {
        self.origins.is_empty() || AllowList::of(&self.origins).allows(url)
    }

    #[doc(hidden)]
    pub fn inject(&self, request: &mut Request) {
        if let Some((name, value)) =
            self.filled_header().filter(|_| !self.origins.is_empty() && self.may_go_to(&request.url))
        {
            request.headers.insert(name, value);
        }
    }

    /// Compares in constant time.
    #[doc(hidden)]
    pub fn is(&self, value: &str) -> bool {
        subtle::ConstantTimeEq::ct_eq(self.value.as_bytes(), value.as_bytes()).into()
    }

    #[doc(hidden)]
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.is(&other.value)
    }

    #[doc(hidden)]
    pub fn revealed(&self) -> Option<&str> {
        self.reveal.then_some(&self.value)
    }

    #[doc(hidden)]
    pub fn as_value(&self) -> Value {
        Value::from_json(&*self.value)
            .ok()
            .filter(|value| value.as_object().is_some())
            .unwrap_or_else(|| self.value.clone().into())
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Secret").field("origins", &self.origins).finish_non_exhaustive()
    }
}
