//! How a call's transactions end, and how the host finds out what became of a commit that was cut off.

use std::time::Duration;

use windlass_core::Value;

use super::session::{Grant, Open, SqlSession};
use super::{Database, Interruption, Recorded, SqlError, SqlErrorKind, SqlResult, Upgrade};

/// How often the database is asked about a commit that was cut off.
const INQUIRIES: u32 = 8;

pub enum Ending {
    AsAsked,
    Interrupted(Interruption),
    /// Nothing was written, and a repeat would fare no better.
    Refused(SqlError),
    /// Nothing was written.
    CutOff(SqlError),
    Unknown(SqlError),
}

impl SqlSession {
    /// Commits if there is an `output`, and otherwise rolls back.
    pub async fn finish(self, output: Option<&Value>) -> Ending {
        let holds_key = self.is_writing();
        let Self { grant: Some(grant), mut open } = self else { return Ending::AsAsked };
        if !holds_key {
            return grant.end_reading(open, output.is_some()).await;
        }
        open.retain(|open| open.has_written);
        match open.pop().zip(output) {
            Some((writer, output)) => grant.commit(writer, output).await,
            None => Ending::AsAsked,
        }
    }
}

impl Grant {
    async fn end_reading(&self, readers: Vec<Open>, has_completed: bool) -> Ending {
        self.habit.note_end();
        // A function that can reach outside stays a writer, since the next call may not get a second run.
        if has_completed && !self.can_reach_outside {
            self.habit.note_no_write();
        }
        for reader in readers {
            // The guest may have seen a rival's writes and drawn the wrong conclusion.
            if let Ok(Some(recorded)) = reader.transaction.end_reading(&self.key, has_completed).await {
                return Ending::Interrupted(self.replay(recorded));
            }
        }
        Ending::AsAsked
    }

    async fn commit(&self, writer: Open, output: &Value) -> Ending {
        let cause = match writer.transaction.commit(&self.key, output.to_json()).await {
            Ok(()) => return Ending::AsAsked,
            Err(cause) if cause.kind == SqlErrorKind::Unavailable => cause,
            Err(cause) => return Ending::Refused(cause),
        };
        for inquiry in 0..INQUIRIES {
            tokio::time::sleep(Duration::from_millis(20 << inquiry)).await;
            match self.inquire(&writer.database).await {
                Ok(Some(recorded)) => return Ending::Interrupted(self.replay(recorded)),
                Ok(None) => return Ending::CutOff(cause),
                Err(error) => tracing::debug!(error = error.message, "cannot find out whether a call has committed"),
            }
        }
        Ending::Unknown(cause)
    }

    /// Inserting the key waits for a commit that is still under way. The insert is rolled back.
    async fn inquire(&self, database: &Database) -> SqlResult<Option<Recorded>> {
        let mut transaction = database.backend.connect(self.timeout).await?;
        if let Some(recorded) = transaction.begin(&self.key).await? {
            return Ok(Some(recorded));
        }
        Ok(match transaction.begin_writing(&self.key, 0).await? {
            Upgrade::Recorded(recorded) => Some(recorded),
            // It has read nothing that could be stale.
            Upgrade::Writing | Upgrade::Stale => None,
        })
    }
}
