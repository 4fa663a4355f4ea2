//! Brings an instance its letters, a page at a time.

use parking_lot::Mutex;
use uuid::Uuid;
use windlass_core::instance::{Command, Letter, Message, Search};
use windlass_core::saved::Decoded;
use windlass_store::{Letters, StoredLetter, Tray};

use super::Driver;
use crate::Result;
use crate::tenants::keeper_id;

/// How far a driver has read its inbox.
#[derive(Default)]
pub(super) struct Mail {
    /// The number of the last letter handed to the instance.
    handed: u64,
    /// The store may have later ones.
    pub has_more: bool,
}

/// The listeners of a broadcast share one decoded copy of it.
#[derive(Default)]
pub(crate) struct LastBroadcast(Mutex<Option<(Uuid, Letter)>>);

impl LastBroadcast {
    const LARGEST_KEPT_BYTES: usize = 4 << 20;

    fn decode(&self, stored: &StoredLetter) -> Decoded<Letter> {
        let decode = || Letter::decode(stored.number, stored.at, &stored.body.bytes);
        let Some(digest) = stored.body.digest.filter(|_| stored.body.bytes.len() <= Self::LARGEST_KEPT_BYTES) else {
            return decode();
        };
        if let Some((_, letter)) = self.0.lock().as_ref().filter(|(last, _)| *last == digest) {
            return Ok(Letter { number: stored.number, at: stored.at, ..letter.clone() });
        }
        let letter = decode()?;
        *self.0.lock() = Some((digest, letter.clone()));
        Ok(letter)
    }
}

impl Driver {
    fn has_room_for_letters(&mut self) -> bool {
        self.instance.has_room_for_letters(self.engine.clock.now())
    }

    pub(super) fn wants_next_page(&mut self) -> bool {
        self.mail.has_more && self.has_room_for_letters()
    }

    pub(super) async fn hear_of_mail(&mut self, letter: Option<StoredLetter>) -> Result<()> {
        let next = self.mail.handed + 1;
        match letter {
            Some(letter) if letter.number < next => {}
            Some(letter) if letter.number == next && self.has_room_for_letters() => self.deliver(&letter).await?,
            _ => self.expect_more(true),
        }
        Ok(())
    }

    fn expect_more(&mut self, has_more: bool) {
        self.mail.has_more = has_more;
        self.instance.expect_more_letters(has_more);
    }

    /// Reads on in the inbox. It does so before a timer fires too, since a letter that was stored before a deadline
    /// must beat it.
    pub(super) async fn fetch_mail(&mut self) -> Result<()> {
        let timer_is_due = self.instance.next_timer().is_some_and(|due| due <= self.engine.clock.now());
        if timer_is_due && self.instance.expects_mail() {
            self.expect_more(true);
        }
        if self.wants_next_page() {
            let page = self.engine.store.letters(&self.books.key, Tray::Inbox, self.mail.handed, Letters::PAGE).await?;
            Box::pin(self.deliver_page(page)).await?;
        }
        Ok(())
    }

    /// `posted` is the number of the last letter that the instance had been sent when `page` was read.
    pub(super) async fn deliver_first_page(&mut self, page: Letters, posted: u64) -> Result<()> {
        self.deliver_page(page).await?;
        if !self.mail.has_more {
            self.mail.handed = self.mail.handed.max(posted);
        }
        // If it is given up before it has had the rest, it is due again at once.
        self.books.seen = self.mail.handed;
        Ok(())
    }

    async fn deliver_page(&mut self, page: Letters) -> Result<()> {
        for letter in &page.letters {
            self.deliver(letter).await?;
        }
        self.expect_more(page.has_more);
        Ok(())
    }

    async fn deliver(&mut self, stored: &StoredLetter) -> Result<()> {
        let mut letter = self.engine.last_broadcast.decode(stored)?;
        self.books.shares_parts |= stored.body.digest.is_some();
        match &letter.message {
            Message::Command(Command::Resume { latest: true }) => Box::pin(self.repin()).await?,
            Message::Command(Command::Cancel) => self.books.note_cancel(),
            Message::Redeployed if !Box::pin(self.reschedule()).await? => {
                letter.message = Message::Command(Command::Terminate)
            }
            Message::Migrate { deployment, renames, receipt } => {
                Box::pin(self.obey_migration(deployment, renames, *receipt, letter.by.clone())).await?;
            }
            _ => {}
        }
        self.mail.handed = stored.number;
        if stored.number > self.books.seen {
            self.books.seen = stored.number;
            // Until a commit has taken it into account, the store would hand the instance out again.
            self.instance.request_save();
        }
        self.instance.deliver(letter);
        Ok(())
    }

    pub(super) async fn search_filed(&mut self, search: &Search) -> Result<()> {
        let tray = search.topics.clone().map_or(Tray::Filed, Tray::FiledUnder);
        let page = self.engine.store.letters(&self.books.key, tray, search.after, Letters::PAGE).await?;
        let letters = page.letters.iter().map(|stored| self.engine.last_broadcast.decode(stored));
        self.instance.found(search, letters.collect::<Decoded<_>>()?, page.has_more, self.engine.clock.now());
        Ok(())
    }

    /// Pins the components to the newest deployment of this workflow.
    async fn repin(&mut self) -> Result<()> {
        let view = self.tenant.refresh(&self.engine).await?;
        if let Some(latest) = view.catalog.workflows.get(&self.workflow.label).and_then(|releases| releases.last()) {
            self.instance.repin_components(latest.deployment.clone());
            self.bind().await?;
        }
        Ok(())
    }

    /// Moves a schedule to what the catalog says now. Returns false if that has no such schedule.
    async fn reschedule(&mut self) -> Result<bool> {
        let (engine, tenant) = (&self.engine, &self.tenant);
        let view = tenant.refresh(engine).await?;
        let mut running = view.catalog.schedules.iter().filter(|(_, scheduled)| !scheduled.is_stopped);
        let Some((_, scheduled)) = running.find(|(label, _)| keeper_id(label) == self.books.key.id) else {
            return Ok(false);
        };
        let release = &scheduled.release;
        if release.deployment == self.workflow.deployment {
            return Ok(true);
        }

        let old = tenant.workflow(engine, &self.workflow.deployment, &self.workflow.definition.name).await?;
        let new = tenant.workflow(engine, &release.deployment, &release.name).await?;
        self.workflow = tenant.keeper(engine, &release.deployment, &release.name).await?;
        let same_trigger = old.trigger() == new.trigger();
        self.instance.reschedule(
            self.workflow.definition.clone(),
            release.deployment.clone(),
            same_trigger,
            engine.clock.now(),
        );
        Ok(true)
    }
}
