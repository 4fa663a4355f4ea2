//! Applies the starts and events that applications have queued in the store's database.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use itertools::Itertools;
use tokio_util::sync::CancellationToken;
use windlass_core::Value;
use windlass_core::event::CloudEvent;
use windlass_core::instance::Message;
use windlass_store::{Intake, StoreError, Submission};

use super::{Runtime, StartOptions, Tenant};
use crate::engine::{Engine, Hosting};
use crate::troubles::TroubleKind;
use crate::{Error, Result};

/// The pause after a look that found nothing. It doubles with each further one.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// Whom history names.
const ACTOR: &str = "sql";

/// Runs for as long as the host does, if its store has an intake.
pub(crate) async fn follow_intake(engine: Arc<Engine>) {
    let hosts_any = matches!(engine.settings.hosting, Hosting::Everything | Hosting::WithoutSchedules);
    let Some(intake) = engine.store.intake().filter(|_| hosts_any) else { return };
    // Unlike the application's handles, this one does not keep the host going.
    let runtime = Runtime::new(engine.clone(), None, None, CancellationToken::new().drop_guard());
    let mut pause = SHORTEST_PAUSE;
    loop {
        let outcome = apply_some(&runtime, intake).await;
        engine.troubles.note(TroubleKind::Intake, &outcome);
        if matches!(outcome, Ok(1..)) {
            pause = SHORTEST_PAUSE;
        } else {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

/// Returns how many there were.
async fn apply_some(runtime: &Runtime, intake: &dyn Intake) -> Result<usize> {
    let Some(session) = runtime.engine().session() else { return Ok(0) };
    let taken = intake.take(&session.owner).await?;
    let in_order = async |submissions: Vec<&Submission>| {
        for submission in submissions {
            settle(runtime, intake, submission).await?;
        }
        Result::<()>::Ok(())
    };
    let by_instance = taken.iter().into_group_map_by(|submission| &submission.to);
    let oldest_first = taken.iter().map(|submission| &submission.to).unique();
    let applying: Vec<_> = oldest_first.map(|instance| in_order(by_instance[instance].clone())).collect();
    join_all(applying).await.into_iter().collect::<Result<()>>()?;
    Ok(taken.len())
}

/// After an error, it is taken again if it is still pending.
async fn settle(runtime: &Runtime, intake: &dyn Intake, submission: &Submission) -> Result<()> {
    let cause = match apply(runtime, submission).await {
        // If it is fenced, it is no longer pending.
        Ok(true) | Err(Error::Store(StoreError::Fenced)) => return Ok(()),
        Ok(false) => return Ok(intake.dismiss(submission.key).await?),
        Err(Error::Store(error)) if error.is_damage() => error.to_string(),
        Err(error @ (Error::Store(_) | Error::ShutDown)) => return Err(error),
        Err(refusal) => refusal.to_string(),
    };
    intake.refuse(submission.key, &cause).await?;
    tracing::warn!(
        tenant = ?submission.to.tenant,
        instance = ?submission.to.id,
        cause,
        "a start or event that was queued in SQL is refused; the view `windlass.intake` keeps it"
    );
    Ok(())
}

/// Returns false for a repeat of an earlier start or event.
async fn apply(runtime: &Runtime, submission: &Submission) -> Result<bool> {
    let tenant = runtime.tenant(&submission.to.tenant).acting_as(ACTOR);
    let applied = apply_to(&tenant, submission).await;
    if matches!(applied, Err(Error::NotFound(_))) {
        tenant.check_exists().await?;
    }
    applied
}

async fn apply_to(tenant: &Tenant, submission: &Submission) -> Result<bool> {
    let body = Value::from_json(&*submission.body);
    let body = body.map_err(|error| Error::Invalid(format!("its JSON cannot be read: {error}")))?;
    let Some(workflow) = &submission.workflow else {
        let message = Message::Event(CloudEvent::try_from(body)?);
        return tenant.instance(&submission.to.id).post_for(&message, Some(submission.key)).await;
    };
    let options = StartOptions::new().id(&*submission.to.id).applying(submission.key);
    Ok(tenant.start_value_with(workflow, body, &options).await?.is_new())
}
