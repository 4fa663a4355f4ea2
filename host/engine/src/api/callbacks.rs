//! Callback links, which whoever has one can use with no token.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use windlass_core::instance::{Answer, Message};
use windlass_core::link::{Link, Secret};
use windlass_core::{Value, saved};
use windlass_store::InstanceKey;

use super::{InstanceHandle, Runtime};
use crate::{Error, Result};

const PATH: &str = "/callbacks/";

/// The URL of an instance's links, up to their secret.
pub(crate) fn link_base(public_url: &str, key: &InstanceKey) -> String {
    format!("{}{PATH}{}/", public_url.trim_end_matches('/'), BASE64_URL_SAFE_NO_PAD.encode(key.to_string()))
}

/// The tenant, the instance and the secret.
fn parse(url: &str) -> Option<(String, String, Secret)> {
    let (address, secret) = url.rsplit_once(PATH)?.1.split_once('/')?;
    let address = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(address).ok()?).ok()?;
    let (tenant, id) = address.split_once('/')?;
    Some((tenant.into(), id.into(), secret.parse().ok()?))
}

/// A callback link that can still be used.
#[derive(Debug)]
pub struct CallbackLink {
    instance: InstanceHandle,
    link: Link,
}

fn used_up() -> Error {
    Error::Conflict("this link has been used, or has expired".into())
}

impl Runtime {
    /// Looks a callback link up by its URL, or by its path from `/callbacks/` on. This changes nothing.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there never was such a link, and [`Error::Conflict`] if it no longer works.
    pub async fn callback(&self, url: &str) -> Result<CallbackLink> {
        let unknown = || Error::NotFound("there is no such link".into());
        let (tenant, id, secret) = parse(url).ok_or_else(unknown)?;
        let instance = self.tenant(&tenant).acting_as("a callback link").instance(&id);
        let key = instance.checked_key().map_err(|_| unknown())?;

        let (now, receipt) = self.store().receipt(key, secret.link_id()).await?;
        let receipt = receipt.filter(|receipt| !receipt.answer.is_empty()).ok_or_else(unknown)?;
        let Answer::Open(link) = saved::decode(&receipt.answer)? else { return Err(used_up()) };
        let (_, use_of_it) = self.store().receipt(key, link.event_identity()).await?;
        if now > link.expires || use_of_it.is_some() {
            return Err(used_up());
        }
        Ok(CallbackLink { instance, link })
    }
}

impl CallbackLink {
    /// What its page asks.
    pub fn title(&self) -> Option<&str> {
        self.link.title.as_deref()
    }

    /// The values that `choice` can have. Without any, the caller need not choose.
    pub fn choices(&self) -> &[String] {
        &self.link.choices
    }

    /// Delivers its event, with `data` and what the workflow has fixed. It is durable when this returns.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `data` makes none of the choices, and [`Error::Conflict`] if the link was used meanwhile.
    pub async fn deliver(&self, data: Value) -> Result<()> {
        let message = Message::Callback { event: self.link.event(data)?, link: self.link.id };
        match self.instance.post(&message).await {
            Ok(true) => Ok(()),
            Ok(false) | Err(Error::Conflict(_)) => Err(used_up()),
            Err(error) => Err(error),
        }
    }
}
