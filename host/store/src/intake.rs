//! Starts and events that applications queue in the store's own database, within their transactions.

use std::sync::Arc;

use async_trait::async_trait;
use uuid::Uuid;
use windlass_core::{Time, stored_struct};

use crate::{InstanceKey, Owner, Store, StoreResult};

/// A start or an event that an application has queued. Nothing in it has been checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    /// What tells it from all others.
    pub key: Uuid,
    /// The instance.
    pub to: InstanceKey,
    /// The workflow to start; absent for an event.
    pub workflow: Option<Arc<str>>,
    /// The input or the event, as JSON.
    pub body: Arc<str>,
    /// When it was queued.
    pub queued_at: Time,
    /// Why it was refused; absent while it is pending.
    pub refusal: Option<String>,
}

stored_struct!(Submission { 1 key, 2 to, 3 workflow, 4 body, 5 queued_at, 6 refusal });

/// A store's submissions. The [commit](crate::Commit::submission) that applies one removes it.
#[async_trait]
pub trait Intake: Send + Sync {
    /// Some of those that are pending, oldest first. No other host gets those of the same instances until these are
    /// settled, or the lease of `owner` is over.
    async fn take(&self, owner: &Owner) -> StoreResult<Vec<Submission>>;

    /// Removes a pending one that needs no commit.
    async fn dismiss(&self, key: Uuid) -> StoreResult<()>;

    /// Keeps a pending one with its cause, and hands it to no host again.
    async fn refuse(&self, key: Uuid, cause: &str) -> StoreResult<()>;

    /// Removes all of a tenant's, pending or refused.
    async fn forget(&self, tenant: &str) -> StoreResult<()>;
}

impl dyn Store {
    /// Removes a tenant's submissions, pending or refused. None of them applies after this has returned.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn forget_submissions(&self, tenant: &str) -> StoreResult<()> {
        match self.intake() {
            Some(intake) => intake.forget(tenant).await,
            None => Ok(()),
        }
    }
}
