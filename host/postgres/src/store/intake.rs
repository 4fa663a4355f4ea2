//! What applications have queued with `windlass.start` and `windlass.send`.

use async_trait::async_trait;
use tokio_postgres::types::Type;
use uuid::Uuid;
use windlass_store::{Intake, Owner, StoreResult, Submission};

use super::connections::{Connections, Parameter};
use super::rows;

const PAGE: i32 = 256;
const PAGE_BYTES: i64 = 4 << 20;

impl Connections {
    async fn settle_submission(&self, key: Uuid, cause: Option<String>) -> StoreResult<()> {
        let parameters: [Parameter<'_>; 2] = [(&key, Type::UUID), (&cause, Type::TEXT)];
        self.query("SELECT windlass.settle_submission($1, $2)", &parameters).await.map(drop)
    }
}

#[async_trait]
impl Intake for Connections {
    async fn take(&self, owner: &Owner) -> StoreResult<Vec<Submission>> {
        let parameters: [Parameter<'_>; 3] =
            [(&(owner.epoch as i64), Type::INT8), (&PAGE, Type::INT4), (&PAGE_BYTES, Type::INT8)];
        let taken = self.query("SELECT * FROM windlass.take_submissions($1, $2, $3)", &parameters).await?;
        taken.iter().map(rows::submission).collect()
    }

    async fn dismiss(&self, key: Uuid) -> StoreResult<()> {
        self.settle_submission(key, None).await
    }

    async fn refuse(&self, key: Uuid, cause: &str) -> StoreResult<()> {
        self.settle_submission(key, Some(cause.replace('\0', ""))).await
    }

    async fn forget(&self, tenant: &str) -> StoreResult<()> {
        self.query("SELECT windlass.forget_submissions($1)", &[(&tenant, Type::TEXT)]).await.map(drop)
    }
}
