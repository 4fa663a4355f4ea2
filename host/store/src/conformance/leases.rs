//! Leases and fencing.

use std::time::Duration;

use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

/// A store learns of a dropped lease when its connection closes, which takes a moment.
async fn rejoin(store: &Subject, id: &str) -> Box<dyn Lease> {
    for _ in 0..3000 {
        match store.join(Some(id), LONG_TERM).await {
            Err(StoreError::HostIdInUse(_)) => tokio::time::sleep(Duration::from_millis(10)).await,
            joined => return joined.unwrap(),
        }
    }
    panic!("the id stayed in use");
}

pub async fn an_id_is_held_until_its_host_is_gone(store: Subject) {
    let first = store.host("h1").await;
    assert_eq!(store.join(Some("h1"), LONG_TERM).await.err(), Some(StoreError::HostIdInUse("h1".into())));
    let old_epoch = first.owner().epoch;
    drop(first);
    let second = rejoin(&store, "h1").await;
    assert!(second.owner().epoch > old_epoch);
    let unnamed = store.join(None, LONG_TERM).await.unwrap();
    let another = store.join(None, LONG_TERM).await.unwrap();
    assert_ne!(unnamed.owner().host_id, another.owner().host_id);
    assert_eq!(store.hosts().await.unwrap().1.len(), 3);
}

pub async fn a_former_owner_cannot_commit(store: Subject) {
    let old = store.lapsed_owner_of("a").await;
    assert_eq!(store.owner_of("a").await, None);
    assert_eq!(store.try_save(&*old, update("a", 1)).await, Err(StoreError::LeaseLost));
    let new = store.host("new").await;
    let third = store.host("third").await;
    assert_eq!(store.claim_all(&*new).await, ["a"]);
    assert_eq!(store.summary("a").await.takeovers, 1);
    assert_eq!(store.owner_of("a").await, Some("new".into()));
    assert_eq!(store.try_save(&*old, update("a", 2)).await, Err(StoreError::LeaseLost));
    assert_eq!(store.try_save(&*third, update("a", 2)).await, Err(StoreError::Fenced));
    assert_eq!(store.try_save(&*new, update("a", 1)).await, Err(StoreError::Fenced));
    store.release(old.owner(), &key("a"), None).await.unwrap();
    store.save(&*new, update("a", 2)).await;
    assert_eq!(store.summary("a").await.takeovers, 0);
}

pub async fn an_expired_lease_cannot_be_renewed(store: Subject) {
    let live = store.host("live").await;
    let report = Report { loaded: 5, bytes: "its files".into() };
    let renewed_at = live.renew(report.clone()).await.unwrap();
    let record = store.hosts().await.unwrap().1.remove(0);
    assert_eq!((record.lease_until, record.report), (renewed_at + LONG_TERM, report));
    let lapsed = store.lapsed_owner_of("a").await;
    assert_eq!(lapsed.renew(Report::default()).await, Err(StoreError::LeaseLost));
    assert_eq!(store.claim(lapsed.owner(), up_to(1)).await.err(), Some(StoreError::LeaseLost));
}

pub async fn a_restart_takes_its_instances_back_at_once(store: Subject) {
    let crashed = store.host("h1").await;
    let peer = store.host("h2").await;
    store.save(&*crashed, create("a")).await;
    let old_owner = crashed.owner().clone();
    let lease_until = store.hosts().await.unwrap().1[0].lease_until;
    drop(crashed);
    let waited = store.claim(peer.owner(), up_to(10)).await.unwrap();
    assert_eq!((waited.instances.len(), waited.next_due), (0, Some(lease_until)));
    let restarted = rejoin(&store, "h1").await;
    let late = commit_of([update("a", 1)]);
    assert_eq!(store.commit(Some(&old_owner), late.into()).await, Err(StoreError::LeaseLost));
    assert_eq!(store.claim_all(&*restarted).await, ["a"]);
    assert_eq!(store.owned(restarted.owner()).await.unwrap(), [(key("a"), 0)]);
}

pub async fn leaving_frees_everything(store: Subject) {
    let leaving = store.host("h1").await;
    let peer = store.host("h2").await;
    store.save(&*leaving, create("a")).await;
    leaving.leave().await.unwrap();
    assert_eq!(store.claim_all(&*peer).await, ["a"]);
    assert_eq!(store.summary("a").await.takeovers, 0);
    assert_eq!(store.hosts().await.unwrap().1.len(), 1);
}

pub async fn an_unowned_instance_can_be_changed_without_a_claim(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, create("a")).await;
    assert_eq!(store.apply(commit_of([amend("a", 1)])).await, Err(StoreError::Fenced));
    store.release(host.owner(), &key("a"), None).await.unwrap();
    for wrong in [amend("a", 2), update("a", 1), amend("unknown", 1)] {
        assert_eq!(store.apply(commit_of([wrong])).await, Err(StoreError::Fenced));
    }
    store.put([amend("a", 1)]).await;
    assert_eq!(store.owner_of("a").await, None);
    store.save(&*host, amend("a", 2)).await;
    assert_eq!(store.owner_of("a").await, Some("h".into()));
}

pub async fn an_instance_whose_owner_has_lapsed_can_be_changed_without_a_claim(store: Subject) {
    let _lapsed = store.lapsed_owner_of("a").await;
    store.put([amend("a", 1).at_rest(Status::Waiting)]).await;
    let host = store.host("new").await;
    assert!(store.claim_all(&*host).await.is_empty(), "it is no orphan any more");
}
