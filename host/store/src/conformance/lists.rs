//! Lists, labels and tallies.

use itertools::Itertools;
use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

fn all() -> Selector {
    Selector::default()
}

fn labelled(labels: &[(&str, &str)]) -> Selector {
    Selector { labels: labels.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect(), ..all() }
}

fn in_group(change: Change, group: &Group) -> Change {
    change.standing(|standing| standing.group = group.clone())
}

pub async fn lists_are_paged_filtered_and_counted(store: Subject) {
    let failed = Group { task: Some("/do/0/pay".into()), error_type: Some("timeout".into()), ..group(Status::Faulted) };
    let other = Group { workflow: "test.ship".into(), ..group(Status::Running) };
    for id in ["a", "b", "c", "d", "e"] {
        store.put([if id == "d" { in_group(create(id), &other) } else { create(id) }]).await;
        pause().await;
    }
    store.put(["c", "a"].map(|id| in_group(amend(id, 1), &failed))).await;
    let started = store.summary("c").await.created_at;
    for limit in [1, 2, 5, 100] {
        assert_eq!(store.listed(all(), limit).await, ["e", "d", "c", "b", "a"]);
    }
    assert_eq!(store.listed(Selector { workflow: Some("ship".into()), ..all() }, 2).await, ["d"]);
    assert_eq!(store.listed(Selector { statuses: vec![Status::Running], ..all() }, 2).await, ["e", "d", "b"]);
    let at_pay = Selector { task: Some("pay".into()), error_type: Some("timeout".into()), ..all() };
    assert_eq!(store.listed(at_pay, 1).await, ["c", "a"]);
    assert_eq!(store.listed(Selector { since: Some(started), ..all() }, 2).await, ["e", "d", "c"]);
    assert_eq!(store.listed(Selector { before: Some(started), ..all() }, 2).await, ["b", "a"]);
    for _ in 0..2 {
        let counts = store.counts(TENANT).await.unwrap().into_iter().sorted().collect_vec();
        assert_eq!(counts, [(group(Status::Running), 2), (failed.clone(), 2), (other.clone(), 1)]);
        store.forget_broadcasts(None, started).await.unwrap();
    }
}

pub async fn instances_of_one_commit_are_each_listed_once(store: Subject) {
    let ids = ["a", "b", "c", "d", "e"];
    store.put(ids.map(create)).await;
    assert_eq!(store.listed(all(), 2).await.into_iter().sorted().collect_vec(), ids);
}

pub async fn an_instance_is_listed_while_it_moves_to_a_new_group(store: Subject) {
    store.put([create("a")]).await;
    for revision in 1..30 {
        let next = Group { task: Some(format!("/do/{revision}/step").into()), ..group(Status::Waiting) };
        let (page, _) = tokio::join!(
            async { store.list(TENANT, &all(), None, 10).await },
            store.put([in_group(amend("a", revision), &next)])
        );
        assert_eq!(page.unwrap().heads.len(), 1);
    }
}

pub async fn labels_follow_each_commit(store: Subject) {
    for (id, plan, land) in [("a", "gold", "de"), ("b", "gold", "fr"), ("c", "free", "de")] {
        store.put([create(id).labelled(&[("plan", plan), ("land", land)])]).await;
        pause().await;
    }
    let gold = || labelled(&[("plan", "gold")]);
    assert_eq!(store.listed(gold(), 1).await, ["b", "a"]);
    assert_eq!(store.listed(labelled(&[("land", "de"), ("plan", "gold")]), 1).await, ["a"]);
    assert!(store.listed(labelled(&[("plan", "gol")]), 1).await.is_empty());

    let changes = [
        amend("a", 1).labelled(&[("plan", "gold"), ("land", "de")]).at_rest(Status::Completed),
        amend("b", 1),
        amend("c", 1).labelled(&[("plan", "gold"), ("land", "de")]),
    ];
    store.put(changes).await;
    assert_eq!(store.listed(gold(), 1).await, ["c", "a"]);
    assert_eq!(store.listed(Selector { statuses: vec![Status::Completed], ..gold() }, 1).await, ["a"]);
    assert!(store.listed(labelled(&[("plan", "free")]), 1).await.is_empty());
    store.remove("c").await;
    assert_eq!(store.listed(labelled(&[("land", "de")]), 1).await, ["a"]);
}

pub async fn an_error_that_is_counted_among_the_others_can_still_be_chosen(store: Subject) {
    let failed = |error_type: &str| Group { error_type: Some(error_type.into()), ..group(Status::Faulted) };
    for id in ["a", "b"] {
        let change = in_group(create(id), &failed(Group::OTHERS));
        store.put([change.standing(|standing| standing.details.exact_group = Some(failed(id).into()))]).await;
    }
    assert_eq!(store.counts(TENANT).await.unwrap(), [(failed(Group::OTHERS), 2)]);
    assert_eq!(store.listed(Selector { error_type: Some("a".into()), ..all() }, 1).await, ["a"]);
}

pub async fn tallies_sum_usage_and_count_tags(store: Subject) {
    let add = |usage| store.apply(Commit { usage, ..Commit::default() });
    add(vec![usage("day/1", 5), usage("day/2", 1), usage("day/1", 2), usage("other", -3)]).await.unwrap();
    add(vec![usage("day/2", -1), Usage { tenant: "shop2".into(), ..usage("day/3", 1) }]).await.unwrap();
    assert_eq!(store.tallies(TENANT, "day/").await.unwrap(), [("day/1".into(), 7)]);
    assert_eq!(store.tallies(TENANT, "").await.unwrap(), [("day/1".into(), 7), ("other".into(), -3)]);

    let old = Tag::running("old");
    let new = Tag::running("new");
    let tagged = |change: Change, tags: &[Tag]| change.standing(|standing| standing.tags = tags.into());
    let count = async |tag: Tag| store.tally(TENANT, &tag.tally()).await.unwrap();
    store.put([tagged(create("a"), &[old]), tagged(create("b"), &[old, new, old])]).await;
    assert_eq!([count(old).await, count(new).await], [2, 1]);
    store.put([tagged(amend("a", 1), &[new]), tagged(amend("b", 1), &[old, new])]).await;
    assert_eq!([count(old).await, count(new).await], [1, 2]);
    store.forget_broadcasts(None, store.now().await).await.unwrap();
    store.remove("b").await;
    assert_eq!([count(old).await, count(new).await], [0, 1]);
}

pub async fn stored_bytes_follow_commits_letters_and_purges(store: Subject) {
    store.put([create("a").listening(&[1]), create("b").listening(&[1])]).await;
    assert_eq!(store.stored_bytes().await, 200);
    store.deliver(Post { body: vec![0; 30].into(), ..letter("a", None) }).await;
    store.spread(Broadcast { body: shared(1), ..event(1, &[1], false) }).await;
    assert_eq!(store.stored_bytes().await, 10_230);
    let grown = amend("a", 1).standing(|standing| standing.stored_bytes = 700).edits(|edits| {
        edits.filed = vec![(1, Vec::new())];
        edits.consumed = vec![2];
    });
    store.put([grown]).await;
    assert_eq!(store.stored_bytes().await, 5830);
    store.remove("b").await;
    assert_eq!(store.stored_bytes().await, 730);
    store.remove("a").await;
    assert_eq!(store.tallies(TENANT, "").await, Ok(Vec::new()));
}

pub async fn tenants_are_apart(store: Subject) {
    let theirs = InstanceKey { tenant: "shop2".into(), id: "a".into() };
    let ours = create("a").listening(&[1]).labelled(&[("plan", "gold")]);
    store.put([Change { key: theirs.clone(), state: b"theirs".into(), ..ours.clone() }, ours]).await;
    assert_eq!(store.spread(event(1, &[1], true)).await, Some(1));
    assert_eq!(store.letters(&theirs, Tray::Inbox, 0, 9).await, Ok(Letters::default()));
    let their_event = Broadcast { tenant: "shop2".into(), ..event(1, &[1], true) };
    assert_eq!(store.spread(their_event.clone()).await, Some(1));
    assert_eq!(store.load(&theirs).await.unwrap().unwrap().state, b"theirs");
    assert_eq!(store.listed(all(), 9).await, ["a"]);
    assert_eq!(store.listed(labelled(&[("plan", "gold")]), 9).await, ["a"]);
    assert_eq!(store.stored_bytes().await, 101);

    assert_eq!(store.forget_broadcasts(Some(TENANT), store.now().await + LONG_TERM).await, Ok(false));
    assert_eq!(store.spread(their_event).await, None);
    assert_eq!(store.spread(event(1, &[], false)).await, Some(0));
}
