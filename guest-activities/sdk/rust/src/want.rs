//! What a component would like to be granted.

use crate::bindings::windlass::activity::wants::Kind;
use crate::imports;

/// A grant that the component asks for in [`export!`](crate::export), for a consent screen. Asking grants nothing.
#[derive(Clone, Copy, Debug)]
pub struct Want {
    kind: Kind,
    name: &'static str,
    reason: Option<&'static str>,
}

impl Want {
    /// HTTP requests to an origin, such as `https://api.example.com`.
    pub const fn origin(origin: &'static str) -> Self {
        Self::new(Kind::Origin, origin)
    }

    /// A secret.
    pub const fn secret(name: &'static str) -> Self {
        Self::new(Kind::Secret, name)
    }

    /// A database.
    pub const fn database(name: &'static str) -> Self {
        Self::new(Kind::Database, name)
    }

    /// A key of the component's `config`.
    pub const fn setting(key: &'static str) -> Self {
        Self::new(Kind::Setting, key)
    }

    /// A function of the application.
    pub const fn host_function(name: &'static str) -> Self {
        Self::new(Kind::HostFunction, name)
    }

    /// Tells the person who consents what it is for.
    #[must_use]
    pub const fn reason(self, reason: &'static str) -> Self {
        Self { reason: Some(reason), ..self }
    }

    const fn new(kind: Kind, name: &'static str) -> Self {
        Self { kind, name, reason: None }
    }
}

/// Part of the `describe` export.
pub fn declare(want: Want) {
    imports::wants::declare(want.kind, want.name, want.reason);
}
