//! What an instance has: parts, its archive and its history. And its removal.

use itertools::Itertools;
use windlass_core::instance::Status;
use windlass_core::saved::StoredPart;

use super::fixture::*;
use crate::*;

pub async fn large_values_come_back_whole(store: Subject) {
    let host = store.host("h").await;
    let id = "é".repeat(127);
    let parts = vec![(0, noise(0, 4096)), (1, noise(1, 4097)), (7, noise(7, 3 << 20))];
    let first = create(&id).with(|change| {
        change.state = noise(9, 200_000);
        change.edits.added_parts = parts.iter().map(|(id, bytes)| part(*id, bytes.clone())).collect();
    });
    store.save(&*host, first).await;
    assert!(store.loaded(&id).await.state == noise(9, 200_000));
    assert!(store.parts(&id).await == parts);

    let second = update(&id, 1).edits(|edits| {
        edits.removed_parts = vec![0, 7];
        edits.added_parts = vec![part(7, "again"), part(8, "new")];
    });
    store.save(&*host, second).await;
    assert!(store.parts(&id).await == [(1, noise(1, 4097)), (7, b"again".into()), (8, b"new".into())]);
}

pub async fn a_shared_payload_lasts_as_long_as_any_holder(store: Subject) {
    let host = store.host("h").await;
    let with_parts = |edits: &mut Edits| edits.added_parts = vec![part(1, shared(1)), part(2, shared(1))];
    store.save(&*host, create("parts").edits(with_parts)).await;
    store.save(&*host, create("archive").edits(|edits| edits.archived_parts = vec![part(1, shared(1))])).await;
    for id in ["a", "b"] {
        store.save(&*host, create(id).listening(&[1])).await;
    }
    assert_eq!(store.spread(Broadcast { body: shared(1), ..event(1, &[1], true) }).await, Some(2));

    store.remove("archive").await;
    store.save(&*host, update("parts", 1).edits(|edits| edits.removed_parts = vec![1])).await;
    assert!(store.parts("parts").await == [(2, shared(1).bytes.to_vec())]);
    store.remove("parts").await;
    store.save(&*host, update("a", 1).edits(|edits| edits.consumed = vec![1])).await;
    store.remove("b").await;
    let from_the_start = vec![(topic(1), Some(windlass_core::Time::UNIX_EPOCH))];
    store.save(&*host, create("late").edits(|edits| edits.subscribed = from_the_start)).await;
    assert_eq!(store.forget_broadcasts(None, store.now().await + LONG_TERM).await, Ok(false));
    assert!(store.tray("late", Tray::Inbox).await[0].body == shared(1));

    // The last holder lets go in the commit in which another takes it.
    let moved = update("late", 1).edits(|edits| {
        edits.consumed = vec![1];
        edits.added_parts = vec![part(1, shared(1))];
    });
    store.save(&*host, moved).await;
    assert!(store.parts("late").await == [(1, shared(1).bytes.to_vec())]);
}

pub async fn the_archive_is_read_on_demand_and_can_stand_for_a_part(store: Subject) {
    let host = store.host("h").await;
    let archive = vec![part(1, "one"), part(2, shared(2)), part(3, "three")];
    let first = create("a").edits(|edits| {
        edits.archived_parts = archive.clone();
        edits.added_parts = vec![part(2, ""), part(4, "four")];
    });
    store.put([first]).await;
    let (claimed, _) = store.claim(host.owner(), up_to(1)).await.unwrap().instances.remove(0);
    let fields = |part: &StoredPart| (part.id, part.bytes.clone(), part.is_archived);
    assert!(claimed.parts.iter().map(fields).eq([(2, shared(2).bytes, true), (4, "four".into(), false)]));
    assert!(store.archived(&key("a"), vec![3, 2, 1, 9, 2]).await == Ok(archive.clone()));

    let second = update("a", 2).edits(|edits| {
        edits.removed_parts = vec![2];
        edits.dropped_parts = vec![1, 9];
    });
    store.save(&*host, second).await;
    assert!(store.archived(&key("a"), vec![1, 2, 3]).await.unwrap() == archive[1..]);
    assert_eq!(store.archived(&key("unknown"), vec![1]).await, Ok(Vec::new()));
}

/// Twenty saves of three entries, each filled with its index.
async fn write_history(store: &Subject, entry_bytes: usize) {
    for save in 0..20_u8 {
        let change = if save == 0 { create("a") } else { amend("a", save.into()) };
        let history = (3 * save..3 * save + 3).flat_map(|index| vec![index; entry_bytes]).collect();
        store.put([Change { history, history_count: 3, ..change }]).await;
    }
}

async fn indexes(store: &Subject, entry_bytes: usize, from: u64, count: u64) -> Vec<u64> {
    let batches = store.history(&key("a"), from, count).await.unwrap();
    let entries = batches.iter().flat_map(|batch| (batch.first..).zip(batch.bytes.chunks(entry_bytes))).collect_vec();
    assert!(entries.iter().all(|(index, entry)| *entry == vec![*index as u8; entry_bytes]));
    entries.iter().map(|(index, _)| *index).collect()
}

pub async fn history_is_read_from_any_index(store: Subject) {
    write_history(&store, 500).await;
    assert_eq!(store.summary("a").await.history_len, 60);
    for (from, count) in [(0, 60), (0, 1), (7, 10), (59, u64::MAX), (60, 5), (u64::MAX, 1)] {
        let found = indexes(&store, 500, from, count).await;
        let wanted = from..from.saturating_add(count).min(60);
        assert!(found.iter().copied().filter(|index| wanted.contains(index)).eq(wanted.clone()));
        assert!(found.len() as u64 <= count.saturating_add(16), "it reads only around what is asked for");
    }
}

pub async fn dropped_history_leaves_a_gap_that_readers_cross(store: Subject) {
    write_history(&store, 1000).await;
    let trim = Change { history: vec![60; 1000], history_count: 1, ..amend("a", 20) };
    store.put([trim.edits(|edits| edits.dropped_history = 6..45)]).await;
    assert_eq!(indexes(&store, 1000, 0, 100).await, (0..6).chain(45..61).collect_vec());
    for (from, count) in [(4, 5), (6, 1), (20, 3)] {
        assert!(indexes(&store, 1000, from, count).await.contains(&45), "from {from}");
    }
    store.put([amend("a", 21).edits(|edits| edits.dropped_history = 0..48)]).await;
    assert_eq!(indexes(&store, 1000, 0, 1).await[0], 48);
    assert_eq!(store.summary("a").await.history_len, 61);
}

/// A store may join small batches, so a caller cannot always know where the last one begins.
pub async fn history_keeps_its_indexes_whatever_is_dropped(store: Subject) {
    write_history(&store, 10).await;
    let trim = Change { history: vec![60; 10], history_count: 1, ..amend("a", 20) };
    store.put([trim.edits(|edits| edits.dropped_history = 0..57)]).await;
    assert!(indexes(&store, 10, 0, 100).await.ends_with(&[57, 58, 59, 60]));
}

pub async fn purge_spares_a_run_that_got_a_letter_since_it_was_looked_at(store: Subject) {
    store.put([create("a").at_rest(Status::Faulted)]).await;
    let earlier = store.summary("a").await.run();
    store.deliver(Post { postage: Postage::Kept(1), ..letter("a", Some(1)) }).await;
    store.put([amend("a", 1).at_rest(Status::Faulted).seen(1)]).await;
    assert_eq!(store.purge(vec![earlier], false).await, Ok(Vec::new()));
    let later = vec![store.summary("a").await.run()];
    assert_eq!(store.purge(later.clone(), false).await, Ok(later));
}

pub async fn purge_takes_only_what_has_ended(store: Subject) {
    let host = store.host("h").await;
    let full = create("done").listening(&[1]).edits(|edits| {
        edits.added_parts = vec![part(0, "part")];
        edits.archived_parts = vec![part(1, "archived")];
    });
    store.save(&*host, Change { history: vec![1], history_count: 1, ..full }).await;
    store.deliver(letter("done", Some(1))).await;
    store.save(&*host, update("done", 1).at_rest(Status::Completed).seen(1)).await;
    store.put([create("waiting").at_rest(Status::Waiting), create("resumed").at_rest(Status::Faulted)]).await;
    store.deliver(Post { postage: Postage::Reviving, ..letter("resumed", None) }).await;
    let done = store.summary("done").await.run();
    let unknown = Run { key: key("unknown"), ..done.clone() };
    let runs = [store.summary("waiting").await.run(), done.clone(), store.summary("resumed").await.run(), unknown];
    assert_eq!(store.purge([&runs[..], &runs[..]].concat(), false).await, Ok(vec![done.clone()]));
    assert_eq!(store.counts(TENANT).await.unwrap().len(), 2);

    pause().await;
    store.save(&*host, create("done")).await;
    assert_eq!(store.purge(vec![done], true).await, Ok(Vec::new()), "that was another run");
    assert_eq!(store.parts("done").await, []);
    assert_eq!(store.archived(&key("done"), vec![1]).await, Ok(Vec::new()));
    assert_eq!(store.history(&key("done"), 0, 9).await, Ok(Vec::new()));
    store.deliver(letter("done", Some(1))).await;
    assert_eq!(store.spread(event(2, &[1], false)).await, Some(0));
}

pub async fn a_forced_purge_fences_the_owner(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, create("a")).await;
    store.remove("a").await;
    assert_eq!(store.try_save(&*host, update("a", 1)).await, Err(StoreError::Fenced));
    assert_eq!(store.owned(host.owner()).await, Ok(Vec::new()));
}
