//! The embedding API. The command line and the HTTP service are built on this and nothing else.

mod builder;
mod deployments;
mod handle;
mod names;
mod policy;
mod runtime;
mod selection;
mod tenant;
mod views;

pub use builder::RuntimeBuilder;
pub use handle::InstanceHandle;
pub(crate) use names::check_tenant;
pub use names::{check_instance_id, check_new_instance_id};
pub use policy::TenantPolicy;
pub use runtime::Runtime;
pub use selection::Action;
pub use tenant::Tenant;
pub use views::*;
