//! `[webhooks.NAME]` and `[tenants.TENANT.webhooks.NAME]`.

use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;
use windlass_core::diagnostic::listed;
use windlass_core::{Diagnostic, limits};
use windlass_service::{Algorithm, Encoding, Hmac, ServiceHost, Verify, Webhook};

use super::Project;
use crate::{DEFAULT_TENANT, Error, Result, Size, Span};

const NAME_BYTES: usize = 64;
/// Fits every scheme. It lets the other settings be checked on a machine that lacks the secret, and verifies nothing.
const STAND_IN_SECRET: &str = "AAAA";

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scheme {
    Standard,
    Stripe,
    GitHub,
    Hmac,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct WebhookConfig {
    verify: Spanned<Scheme>,
    secret: Spanned<String>,
    #[serde(rename = "if")]
    condition: Option<Spanned<String>>,
    #[serde(rename = "type")]
    event_type: Option<Spanned<String>>,
    id: Option<Spanned<String>>,
    instance: Option<Spanned<String>>,
    workflow: Option<Spanned<String>>,
    tolerance: Option<Span>,
    body_size: Option<Spanned<Size>>,

    header: Option<String>,
    prefix: Option<String>,
    algorithm: Option<Algorithm>,
    encoding: Option<Encoding>,
    timestamp_header: Option<String>,
    signed: Option<String>,
}

impl WebhookConfig {
    fn hmac(&self) -> Result<Hmac, Diagnostic> {
        let header = self.header.as_ref();
        let header = header.ok_or_else(|| Diagnostic::new("`hmac` needs the `header` that has the signature"))?;
        let mut hmac = Hmac::in_header(header)
            .prefix(self.prefix.clone().unwrap_or_default())
            .algorithm(self.algorithm.unwrap_or_default())
            .encoding(self.encoding.unwrap_or_default());
        if let Some(header) = &self.timestamp_header {
            hmac = hmac.timestamp_header(header);
        }
        if let Some(template) = &self.signed {
            hmac = hmac.signed(template);
        }
        Ok(hmac)
    }

    fn verify(&self) -> Result<Verify, Diagnostic> {
        let verify = match self.verify.get_ref() {
            Scheme::Standard => Verify::Standard,
            Scheme::Stripe => Verify::Stripe,
            Scheme::GitHub => Verify::GitHub,
            Scheme::Hmac => return self.hmac().map(Verify::Hmac),
        };
        let of_hmac = [
            ("header", self.header.is_some()),
            ("prefix", self.prefix.is_some()),
            ("algorithm", self.algorithm.is_some()),
            ("encoding", self.encoding.is_some()),
            ("timestamp-header", self.timestamp_header.is_some()),
            ("signed", self.signed.is_some()),
        ];
        match of_hmac.into_iter().find(|(_, is_given)| *is_given) {
            Some((key, _)) => Err(Diagnostic::new(format!("`{key}` goes with `verify = \"hmac\"`"))),
            None => Ok(verify),
        }
    }
}

/// One webhook of a project's settings.
struct Declared<'a> {
    project: &'a Project,
    tenant: &'a str,
    name: &'a Spanned<String>,
    config: &'a WebhookConfig,
}

impl Declared<'_> {
    fn at<T>(&self, setting: &Spanned<T>, fault: Diagnostic) -> Diagnostic {
        let message = format!("webhook `{}` is not usable: {}", self.name, fault.message);
        Diagnostic { help: fault.help, ..self.project.refusal(setting.span(), message) }
    }

    fn check_names(&self) -> Result<(), Diagnostic> {
        let name = self.name.get_ref();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_plain || !(1..=NAME_BYTES).contains(&name.len()) {
            let fault = format!("its name must be 1 to {NAME_BYTES} ASCII letters, digits, `-` and `_`");
            return Err(self.at(self.name, Diagnostic::new(fault)));
        }
        let secrets = &self.project.config.secrets;
        if !secrets.contains_key(self.config.secret.get_ref()) {
            // It is not quoted, since the secret itself may stand there.
            let fault = Diagnostic::new("`secret` must name one of `[secrets]`");
            return Err(self.at(&self.config.secret, fault.help(format!("that has {}", listed(secrets.keys())))));
        }
        Ok(())
    }

    fn read_secret(&self) -> Result<String, Diagnostic> {
        self.check_names()?;
        let secret = self.project.secret(self.config.secret.get_ref()).transpose()?;
        Ok(secret.and_then(|secret| secret.reveal().revealed().map(String::from)).unwrap_or_default())
    }

    fn webhook(&self, secret: &str) -> Result<Webhook, Diagnostic> {
        let config = self.config;
        let webhook = config.verify().and_then(|verify| Webhook::new(verify, secret));
        let mut webhook = webhook.map_err(|fault| self.at(&config.verify, fault))?.tenant(self.tenant);
        if let Some(condition) = &config.condition {
            webhook = webhook.only_if(condition.get_ref()).map_err(|fault| self.at(condition, fault))?;
        }
        if let Some(event_type) = &config.event_type {
            webhook = webhook.event_type(event_type.get_ref()).map_err(|fault| self.at(event_type, fault))?;
        }
        if let Some(id) = &config.id {
            webhook = webhook.id(id.get_ref()).map_err(|fault| self.at(id, fault))?;
        }
        if let Some(tolerance) = config.tolerance {
            webhook = webhook.tolerance(tolerance.0);
        }
        if let Some(size) = &config.body_size {
            if !(1..=limits::VALUE_BYTES).contains(&size.get_ref().0) {
                return Err(self.at(size, Diagnostic::new("`body-size` must be from 1 byte to 16MiB")));
            }
            webhook = webhook.body_size(size.get_ref().0);
        }
        self.with_recipient(webhook)
    }

    fn with_recipient(&self, webhook: Webhook) -> Result<Webhook, Diagnostic> {
        match (&self.config.workflow, &self.config.instance) {
            (None, None) => Ok(webhook),
            (None, Some(id)) => webhook.instance(id.get_ref()).map_err(|fault| self.at(id, fault)),
            (Some(workflow), Some(id)) => {
                webhook.starting(workflow.get_ref(), id.get_ref()).map_err(|fault| self.at(id, fault))
            }
            (Some(workflow), None) => {
                let fault = Diagnostic::new("`workflow` needs `instance`, the id to start it under");
                Err(self.at(workflow, fault.help("`instance = \".id\"` starts one for each id in a body")))
            }
        }
    }

    fn check(&self) -> Result<(), Diagnostic> {
        self.check_names()?;
        self.webhook(self.read_secret().as_deref().unwrap_or(STAND_IN_SECRET)).map(drop)
    }
}

impl Project {
    fn webhooks(&self) -> impl Iterator<Item = Declared<'_>> {
        let of_tenants = self.config.tenants.iter().map(|(name, tenant)| (name.get_ref().as_str(), &tenant.webhooks));
        [(DEFAULT_TENANT, &self.config.webhooks)].into_iter().chain(of_tenants).flat_map(move |(tenant, webhooks)| {
            webhooks.iter().map(move |(name, config)| Declared { project: self, tenant, name, config })
        })
    }

    /// Only a host that serves a webhook needs the value of its secret.
    pub(super) fn check_webhooks(&self) -> Vec<Diagnostic> {
        self.webhooks().filter_map(|declared| declared.check().err()).collect()
    }

    fn usable_webhooks(&self) -> Result<Vec<(&str, Webhook)>> {
        let read = self.webhooks().map(|declared| {
            let webhook = declared.webhook(&declared.read_secret()?)?;
            Ok((declared.name.get_ref().as_str(), webhook))
        });
        let (webhooks, refusals): (Vec<_>, Vec<Diagnostic>) = read.partition_result();
        if refusals.is_empty() { Ok(webhooks) } else { Err(Error::Refused(refusals)) }
    }

    /// Finds what [`configure_service`](Self::configure_service) would refuse, before there is a runtime.
    ///
    /// # Errors
    /// As there.
    pub fn check_service(&self) -> Result<()> {
        self.usable_webhooks().map(drop)
    }

    /// Gives `host` the webhooks of the project and its tenants.
    ///
    /// # Errors
    /// If the settings of one are not valid, or its secret cannot be read.
    pub fn configure_service(&self, host: ServiceHost) -> Result<ServiceHost> {
        Ok(self.usable_webhooks()?.into_iter().fold(host, |host, (name, webhook)| host.webhook(name, webhook)))
    }
}
