//! What the store keeps of tokens. They share one record, so that a token can leave no trace.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use windlass_core::Time;

use crate::roles::{Access, Permit};

/// Tells a stored token from a configured one, which costs no look at the store.
const PREFIX: &str = "wl_";
/// Links, and as many sessions, for the operator and for each tenant. One more displaces the oldest.
const MOST_WITH_FULL_ACCESS: usize = 100;
/// The same, for each holder of a role.
const MOST_WITH_A_ROLE: usize = 20;
const ID_DIGITS: usize = 12;

/// What a token is for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Kind {
    /// The code in a link to the console. It opens nothing, and is exchanged once for a session.
    Link,
    /// A browser that has signed in.
    Session,
    /// An application or a person with a role.
    Role,
    /// A later release's. It opens nothing here.
    #[serde(other)]
    Unknown,
}

/// A token's SHA-256. Tokens are random and long, so it needs no salt.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Hash(String);

impl Hash {
    /// Nothing if `token` is not of the stored sort.
    pub fn of(token: &str) -> Option<Self> {
        token.starts_with(PREFIX).then(|| Self::compute(token))
    }

    fn compute(token: &str) -> Self {
        Self(format!("{:x}", Sha256::digest(token)))
    }

    /// What people call its token.
    pub fn id(&self) -> &str {
        self.0.get(..ID_DIGITS).unwrap_or(&self.0)
    }
}

/// What the store knows of a token.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stored {
    pub kind: Kind,
    /// Absent for the operator.
    pub tenant: Option<String>,
    /// Absent for full access.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permit: Option<Permit>,
    /// The token that a link or session was made from, and ends with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Hash>,
    pub created_at: Time,
    pub expires_at: Option<Time>,
}

impl Stored {
    /// One that never expires.
    pub fn new(kind: Kind, access: &Access, now: Time) -> Self {
        let tenant = access.tenant().map(String::from);
        Self { kind, tenant, permit: access.permit().cloned(), parent: None, created_at: now, expires_at: None }
    }

    /// A token that has no name goes by the id in its `hash`.
    pub fn access(&self, hash: &Hash) -> Access {
        match (&self.permit, &self.tenant) {
            (Some(permit), _) if permit.name.is_none() && self.kind == Kind::Role => {
                permit.clone().named(hash.id()).into()
            }
            (Some(permit), _) => permit.clone().into(),
            (None, Some(tenant)) => Access::Tenant(tenant.clone()),
            (None, None) => Access::Operator,
        }
    }

    fn is_peer_of(&self, other: &Self) -> bool {
        (self.kind, &self.tenant, &self.permit) == (other.kind, &other.tenant, &other.permit)
    }
}

/// A new token. Its text is kept nowhere.
pub(crate) struct Issued {
    pub text: String,
    pub hash: Hash,
    pub stored: Stored,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    tokens: BTreeMap<Hash, Stored>,
}

impl Record {
    /// The token, if it holds now.
    pub fn get(&self, hash: &Hash, now: Time) -> Option<&Stored> {
        let token = self.tokens.get(hash)?;
        let has_expired = token.expires_at.is_some_and(|end| end <= now);
        let is_orphan = token.parent.as_ref().is_some_and(|parent| !self.tokens.contains_key(parent));
        (!has_expired && !is_orphan).then_some(token)
    }

    /// A tenant's tokens with roles that hold now.
    pub fn with_roles(&self, tenant: &str, now: Time) -> Vec<(&Hash, &Stored)> {
        let its_own = self.tokens.iter().filter(|(_, token)| token.tenant.as_deref() == Some(tenant));
        its_own.filter(|(hash, token)| token.kind == Kind::Role && self.get(hash, now).is_some()).collect()
    }

    pub fn remove(&mut self, hash: &Hash) -> Option<Stored> {
        self.tokens.remove(hash)
    }

    pub fn issue(&mut self, stored: Stored) -> Issued {
        let over = self.tokens.keys().filter(|hash| self.get(hash, stored.created_at).is_none());
        for hash in over.cloned().collect_vec() {
            self.tokens.remove(&hash);
        }
        let text = format!("{PREFIX}{}", crate::fresh_token());
        let hash = Hash::compute(&text);
        self.tokens.insert(hash.clone(), stored.clone());
        Issued { text, hash, stored }
    }

    /// Issues a link or a session, unless its parent is gone.
    pub fn issue_for_console(&mut self, stored: Stored, lifetime: Duration) -> Option<Issued> {
        let mut end = stored.created_at + lifetime;
        if let Some(parent) = &stored.parent {
            end = self.get(parent, stored.created_at)?.expires_at.map_or(end, |its_end| its_end.min(end));
        }

        let most = if stored.permit.is_some() { MOST_WITH_A_ROLE } else { MOST_WITH_FULL_ACCESS };
        let peers = self.tokens.iter().filter(|(_, token)| token.is_peer_of(&stored));
        let newest_first = peers.map(|(hash, token)| (token.created_at, hash.clone())).sorted().rev();
        for (_, displaced) in newest_first.skip(most - 1) {
            self.tokens.remove(&displaced);
        }
        Some(self.issue(Stored { expires_at: Some(end), ..stored }))
    }
}
