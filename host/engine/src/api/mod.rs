//! The embedding API. The command line and the HTTP service are built on this and nothing else.

mod actions;
mod asking;
mod builder;
mod callbacks;
mod catching_up;
mod deployments;
mod following;
mod handle;
mod history;
mod hosts;
mod intake;
mod migrating;
mod rerunning;
mod runtime;
mod selection;
mod starting;
mod starts;
mod tenancy;
mod tenant;
mod views;
mod working;

pub use self::actions::Action;
pub use self::asking::{Asked, LONGEST_ASK};
pub use self::builder::RuntimeBuilder;
pub use self::callbacks::CallbackLink;
pub(crate) use self::callbacks::link_base;
pub use self::deployments::{ComponentView, Deployed, DeploymentView, ScheduleState, ScheduleView, WorkflowView};
pub use self::following::Streamed;
pub use self::handle::InstanceHandle;
pub use self::history::HistoryPage;
pub(crate) use self::hosts::files_in;
pub use self::hosts::{Allowance, HostView, Load};
pub(crate) use self::intake::follow_intake;
pub use self::migrating::{Migrated, MigrationOptions, Unmoved};
pub use self::rerunning::{Rerun, RerunOptions};
pub use self::runtime::Runtime;
pub use self::selection::{Affected, RunId, Skipped};
#[doc(hidden)]
pub use self::starts::check_same_start;
pub use self::starts::{Sent, StartOptions};
pub use self::tenancy::TenantView;
pub use self::tenant::Tenant;
pub use self::views::{GroupCount, InstancePage, InstanceSummary, InstanceView, WaitingLetter};
