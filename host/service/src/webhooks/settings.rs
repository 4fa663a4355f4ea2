//! A webhook, and the event that it makes of a delivery.

use std::time::Duration;

use windlass_core::event::CloudEvent;
use windlass_core::expression::{Expression, Scope};
use windlass_core::{Diagnostic, Time, Value, limits};
use windlass_engine::DEFAULT_TENANT;

use super::signatures::{Verifier, Verify};

const DEFAULT_TOLERANCE: Duration = Duration::from_secs(5 * 60);
const DEFAULT_BODY_BYTES: usize = 1 << 20;

/// Takes signed JSON from outside, and turns it into events. Its expressions are jq, with or without `${ }`. They get
/// the body as `.`, and the headers, in lower case, as `$headers`.
///
/// ```
/// use windlass_service::{Verify, Webhook};
///
/// let billing = Webhook::new(Verify::Stripe, "whsec_example")?.starting("subscription", ".data.object.customer")?;
/// # Ok::<_, windlass_core::Diagnostic>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Webhook {
    pub(super) verifier: Verifier,
    pub(super) tolerance: Duration,
    pub(super) body_bytes: usize,
    pub(super) tenant: String,
    pub(super) workflow: Option<String>,
    condition: Option<Expression>,
    event_type: Expression,
    id: Expression,
    instance: Option<Expression>,
}

fn compile(setting: &str, text: &str) -> Result<Expression, Diagnostic> {
    let inner = text.trim().strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    Expression::compile(inner.unwrap_or(text), &["headers"]).map_err(|error| {
        let help = error.help.unwrap_or_else(|| "`.` is the body, and `$headers` has the headers".into());
        Diagnostic::new(format!("`{setting}` is no expression: {}", error.message)).help(help)
    })
}

/// Such as `com.example.paid`.
fn is_a_plain_name(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && text.chars().all(|letter| letter.is_alphanumeric() || "._-:/".contains(letter))
}

impl Webhook {
    /// A webhook of the default tenant, whose events go to all that listen. Their `type` and `id` are the body's
    /// members of those names, or the headers in which the scheme sends them.
    ///
    /// # Errors
    /// If the secret is empty or does not fit the scheme, or an [`Hmac`](crate::Hmac) contradicts itself.
    pub fn new(verify: Verify, secret: &str) -> Result<Self, Diagnostic> {
        let (event_type, id) = match verify {
            Verify::Standard => (".type", r#"$headers["webhook-id"]"#),
            Verify::GitHub => (r#"$headers["x-github-event"]"#, r#"$headers["x-github-delivery"]"#),
            Verify::Stripe | Verify::Hmac(_) => (".type", ".id"),
        };
        Ok(Self {
            verifier: Verifier::new(verify, secret).map_err(Diagnostic::new)?,
            tolerance: DEFAULT_TOLERANCE,
            body_bytes: DEFAULT_BODY_BYTES,
            tenant: DEFAULT_TENANT.into(),
            workflow: None,
            condition: None,
            event_type: compile("type", event_type)?,
            id: compile("id", id)?,
            instance: None,
        })
    }

    /// The event's `type`: an expression, or a plain name such as `com.example.paid`.
    ///
    /// # Errors
    /// If the expression does not compile. So for the other expressions.
    pub fn event_type(self, expression: &str) -> Result<Self, Diagnostic> {
        let quoted = is_a_plain_name(expression).then(|| Value::from(expression).to_json());
        Ok(Self { event_type: compile("type", quoted.as_deref().unwrap_or(expression))?, ..self })
    }

    /// The event's `id`. The same one again is a redelivery, and is dropped.
    ///
    /// # Errors
    /// As for [`event_type`](Self::event_type).
    pub fn id(self, expression: &str) -> Result<Self, Diagnostic> {
        Ok(Self { id: compile("id", expression)?, ..self })
    }

    /// Sends each event only to the instance with this id.
    ///
    /// # Errors
    /// As for [`event_type`](Self::event_type).
    pub fn instance(self, expression: &str) -> Result<Self, Diagnostic> {
        Ok(Self { instance: Some(compile("instance", expression)?), ..self })
    }

    /// Like [`instance`](Self::instance), and starts `workflow` under that id if it is new, or its last run is over.
    ///
    /// # Errors
    /// As for [`event_type`](Self::event_type).
    pub fn starting(self, workflow: impl Into<String>, instance: &str) -> Result<Self, Diagnostic> {
        Self { workflow: Some(workflow.into()), ..self }.instance(instance)
    }

    /// Acknowledges a delivery for which this is false, and makes no event of it.
    ///
    /// # Errors
    /// As for [`event_type`](Self::event_type).
    pub fn only_if(self, condition: &str) -> Result<Self, Diagnostic> {
        Ok(Self { condition: Some(compile("if", condition)?), ..self })
    }

    /// Makes it this tenant's, at `/hooks/TENANT/NAME`.
    pub fn tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: tenant.into(), ..self }
    }

    /// How far a signed timestamp may be from now; 5 minutes by default.
    pub fn tolerance(self, tolerance: Duration) -> Self {
        Self { tolerance, ..self }
    }

    /// The largest body; 1 MiB by default, and never more than 16 MiB.
    pub fn body_size(self, bytes: usize) -> Self {
        Self { body_bytes: bytes.min(limits::VALUE_BYTES), ..self }
    }

    /// Nothing if its condition does not hold.
    pub(super) fn translate(&self, delivery: &Delivery, source: &str) -> Result<Option<Translated>, String> {
        if let Some(condition) = &self.condition
            && !delivery.holds(condition)?
        {
            return Ok(None);
        }
        let event = Value::object([
            ("id", delivery.text("id", &self.id)?.into()),
            ("source", source.into()),
            ("type", delivery.text("type", &self.event_type)?.into()),
            ("data", delivery.body.clone()),
        ]);
        let event = CloudEvent::try_from(event).map_err(|invalid| invalid.to_string())?;
        let instance = self.instance.as_ref().map(|instance| delivery.text("instance", instance)).transpose()?;
        Ok(Some(Translated { event, instance }))
    }
}

impl std::fmt::Debug for Webhook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Webhook")
            .field("tenant", &self.tenant)
            .field("workflow", &self.workflow)
            .finish_non_exhaustive()
    }
}

pub(super) struct Translated {
    pub event: CloudEvent,
    pub instance: Option<String>,
}

/// What has been verified.
pub(super) struct Delivery {
    pub body: Value,
    pub headers: Value,
    pub at: Time,
}

impl Scope for Delivery {
    fn variable(&self, _: &str) -> Value {
        self.headers.clone()
    }

    fn now(&self) -> Time {
        self.at
    }
}

impl Delivery {
    fn evaluate(&self, setting: &str, expression: &Expression) -> Result<Value, String> {
        expression.evaluate(&self.body, self).map_err(|error| format!("`{setting}` fails: {error}"))
    }

    fn holds(&self, condition: &Expression) -> Result<bool, String> {
        let value = self.evaluate("if", condition)?;
        value.as_bool().ok_or_else(|| format!("`if` gives {}, not a boolean", value.type_name()))
    }

    fn text(&self, setting: &str, expression: &Expression) -> Result<String, String> {
        match self.evaluate(setting, expression)? {
            value if value.as_str().is_some() || value.as_f64().is_some() => Ok(value.to_plain_text()),
            other => Err(format!("`{setting}` gives {}, not text or a number", other.type_name())),
        }
    }
}
