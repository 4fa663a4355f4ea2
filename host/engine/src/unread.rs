//! The events that an instance was sent, and has ended without taking.

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use windlass_core::instance::{Letter, Message};
use windlass_core::saved::Decoded;
use windlass_store::{Letters, Store, StoreError, StoreResult, StoredLetter, Summary, Tray};

pub(crate) fn message_in(stored: &StoredLetter) -> Decoded<Message> {
    Ok(Letter::decode(stored.number, stored.at, &stored.body.bytes)?.message)
}

/// The inbox, and then the filed letters, read a page at a time.
pub(crate) fn letters_of<'a>(
    store: &'a dyn Store,
    summary: &'a Summary,
) -> impl Stream<Item = StoreResult<StoredLetter>> + Send + 'a {
    let letters_in = move |tray: Tray| {
        let pages = stream::try_unfold(Some(0), move |after| {
            let tray = tray.clone();
            async move {
                let Some(after) = after.filter(|_| summary.letters > 0) else { return Ok(None) };
                let page = store.letters(&summary.key, tray, after, Letters::PAGE).await?;
                let next = page.letters.last().map(|letter| letter.number).filter(|_| page.has_more);
                Ok::<_, StoreError>(Some((stream::iter(page.letters).map(Ok), next)))
            }
        });
        pages.try_flatten()
    };
    letters_in(Tray::Inbox).chain(letters_in(Tray::Filed)).boxed()
}

/// Whether it is a fault that can be resumed, and has events for then whose senders were told that they had arrived.
pub(crate) async fn keeps_events(store: &dyn Store, summary: &Summary) -> StoreResult<bool> {
    if !summary.standing.details.is_resumable {
        return Ok(false);
    }
    let mut letters = std::pin::pin!(letters_of(store, summary));
    while let Some(letter) = letters.try_next().await? {
        if matches!(message_in(&letter), Ok(Message::Event(_) | Message::Callback { .. })) {
            return Ok(true);
        }
    }
    Ok(false)
}
