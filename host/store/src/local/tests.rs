use std::cell::Cell;

use chrono::TimeDelta;
use itertools::Itertools;
use windlass_core::instance::Status;

use super::keys::Field;
use super::*;
use crate::conformance::fixture::*;
use crate::conformance::transfers::{check_filled, clear, fill};

thread_local! {
    static CLOCK_STEP: Cell<TimeDelta> = const { Cell::new(TimeDelta::zero()) };
}

fn on_a_clock_that_steps() -> Subject {
    Subject::of(MemoryStore::with_hosts(Hosts::following(|| chrono::Utc::now() + CLOCK_STEP.get())))
}

#[tokio::test]
async fn the_memory_store_conforms() {
    conformance::check(async || MemoryStore::new()).await;
}

#[tokio::test]
async fn nothing_is_left_of_what_was_removed() {
    let memory = MemoryStore::new();
    let store = Subject::of(memory.clone());
    fill(&store).await;
    check_filled(&store).await;
    clear(&store).await;
    let tables = memory.executor.snapshot().await.unwrap();
    let left: Vec<_> = tables.keys(Key::from(&[0][..])..Key::from(&[255][..]), Order::Ascending).try_collect().unwrap();
    assert_eq!(left, [setting("epoch"), setting("serial")]);
}

#[tokio::test]
async fn a_clock_that_is_set_back_stalls_no_timer() {
    let store = on_a_clock_that_steps();
    let host = store.host("h").await;
    let before = store.now().await;
    CLOCK_STEP.set(TimeDelta::hours(-1));
    assert!(host.renew(Report::default()).await.unwrap() >= before);
    let soon = Some(before + Duration::from_millis(20));
    store.put([create("a").standing(|standing| standing.wake_at = soon)]).await;
    tokio::time::sleep(Duration::from_millis(40)).await;
    assert_eq!(store.claim_all(&*host).await, ["a"]);
}

#[tokio::test]
async fn a_clock_that_is_set_forward_ends_no_lease_and_fires_the_timers_that_it_passes() {
    let store = on_a_clock_that_steps();
    let host = store.host("h").await;
    store.save(&*host, create("at work")).await;
    let tomorrow = Some(store.now().await + TimeDelta::days(1));
    store.put([create("timer").standing(|standing| standing.wake_at = tomorrow)]).await;
    CLOCK_STEP.set(TimeDelta::days(2));
    let peer = store.host("peer").await;
    assert_eq!(store.claim_all(&*peer).await, ["timer"]);
    assert_eq!(store.owner_of("at work").await, Some("h".into()));
    host.renew(Report::default()).await.unwrap();
    store.save(&*host, update("at work", 1)).await;
}

#[tokio::test]
async fn a_record_that_cannot_be_read_sets_its_instance_aside() {
    let memory = MemoryStore::new();
    let store = Subject::of(memory.clone());
    let with_part = |edits: &mut Edits| edits.added_parts = vec![part(1, shared(1))];
    store.put([create("bad row"), create("bad letter"), create("no part").edits(with_part), create("whole")]).await;
    store.deliver(letter("bad letter", None)).await;
    let mut tables = memory.executor.snapshot().await.unwrap();
    tables.put(keys::field(2, Field::Letter).number(1), "\0nonsense");
    tables.put(keys::field(1, Field::Row), "\0nonsense");
    tables.remove(keys::shared(shared(1).digest.unwrap()));

    let mut statuses = Vec::new();
    let mut note = |record| {
        if let Record::Instance(instance) = record {
            statuses.push((instance.summary.key.id.to_string(), instance.summary.status()));
        }
        Ok(true)
    };
    Source::salvaged(tables, windlass_core::saved::FORMAT_VERSION, Vec::new()).export(&mut note).unwrap();
    let set_aside = |id: &str| (id.into(), Status::Suspended);
    let whole = ("whole".into(), Status::Running);
    assert_eq!(statuses, [set_aside("bad letter"), set_aside("no part"), whole, set_aside("bad row")]);
}

#[test]
fn an_addition_to_a_lost_value_is_not_taken_for_the_whole() {
    let key = setting("history");
    let addition = tables::Edit::Extend(&key, 3, b"more");
    let mut tables = Tables::in_memory();
    tables.replay(&postcard::to_stdvec(&addition).unwrap()).unwrap();
    assert_eq!(tables.get(&key), Ok(None));
}
