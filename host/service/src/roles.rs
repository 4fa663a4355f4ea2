//! What a caller may do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use windlass_core::diagnostic::listed;

/// What a request may do. An application that authenticates requests itself puts one into the extensions of each, and
/// then no token is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Everything, in any tenant.
    Operator,
    /// What concerns this tenant.
    Tenant(String),
    /// What a role allows in one tenant.
    Role(Permit),
}

/// A part of what can be done in a tenant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Role {
    /// Sees instances, their history and what is deployed. It changes nothing.
    Read,
    /// Starts, sends, asks and queries, and sees an instance whose id it knows. It lists nothing, and reads no history.
    Start,
    /// Reads, starts, and acts on instances.
    Operate,
    /// Operates, and changes what is deployed.
    Deploy,
    /// Carries out calls of named activities, and can do nothing else.
    Worker,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 5] = [Self::Read, Self::Start, Self::Operate, Self::Deploy, Self::Worker];

    /// Its name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Start => "start",
            Self::Operate => "operate",
            Self::Deploy => "deploy",
            Self::Worker => "worker",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unknown = || format!("there is no role `{text}`; the roles are {}", listed(Self::ALL.map(Self::as_str)));
        Self::ALL.into_iter().find(|role| role.as_str() == text).ok_or_else(unknown)
    }
}

/// A role in a tenant, and who has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Permit {
    /// Whom history names.
    pub name: Option<String>,
    /// What it may do.
    pub role: Role,
    /// Where.
    pub tenant: String,
    /// The only workflows that it opens. Absent if it opens all.
    pub workflows: Option<Vec<String>>,
    /// What a worker may offer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activities: Option<Vec<String>>,
}

impl Permit {
    /// This role, for all of this tenant.
    pub fn new(tenant: impl Into<String>, role: Role) -> Self {
        Self { name: None, role, tenant: tenant.into(), workflows: None, activities: None }
    }

    /// [`Role::Start`] for these workflows only, each `NAMESPACE.NAME`, or `NAME` in any namespace.
    pub fn to_start<S: Into<String>>(tenant: impl Into<String>, workflows: impl IntoIterator<Item = S>) -> Self {
        Self { workflows: Some(workflows.into_iter().map(Into::into).collect()), ..Self::new(tenant, Role::Start) }
    }

    /// [`Role::Worker`] for these activities.
    pub fn to_work<S: Into<String>>(tenant: impl Into<String>, activities: impl IntoIterator<Item = S>) -> Self {
        Self { activities: Some(activities.into_iter().map(Into::into).collect()), ..Self::new(tenant, Role::Worker) }
    }

    /// Has history say that `name` acted.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// `label` is `NAMESPACE.NAME`.
    pub(crate) fn opens(&self, label: &str) -> bool {
        let name = label.split_once('.').map_or(label, |(_, name)| name);
        self.workflows.as_ref().is_none_or(|opened| opened.iter().any(|opened| opened == label || opened == name))
    }
}

impl From<Permit> for Access {
    fn from(permit: Permit) -> Self {
        Self::Role(permit)
    }
}

impl Access {
    /// Absent for the operator.
    pub(crate) fn tenant(&self) -> Option<&str> {
        match self {
            Self::Operator => None,
            Self::Tenant(name) => Some(name),
            Self::Role(permit) => Some(&permit.tenant),
        }
    }

    pub(crate) fn permit(&self) -> Option<&Permit> {
        if let Self::Role(permit) = self { Some(permit) } else { None }
    }
}

/// What a route asks of its caller.
#[derive(Clone, Copy)]
pub(crate) enum Need {
    /// Any but a worker's.
    AnyToken,
    Work,
    Read,
    Start,
    ReadOrStart,
    /// To start, and not only for named workflows.
    Broadcast,
    Operate,
    Deploy,
    /// All of a tenant, and by no token that the store keeps, since that could then outlive itself.
    ManageTokens,
    Operator,
}

impl Need {
    /// The roles that meet it.
    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::AnyToken | Self::ReadOrStart => &[Role::Read, Role::Start, Role::Operate, Role::Deploy],
            Self::Work => &[Role::Worker],
            Self::Read => &[Role::Read, Role::Operate, Role::Deploy],
            Self::Start | Self::Broadcast => &[Role::Start, Role::Operate, Role::Deploy],
            Self::Operate => &[Role::Operate, Role::Deploy],
            Self::Deploy => &[Role::Deploy],
            Self::ManageTokens | Self::Operator => &[],
        }
    }
}
