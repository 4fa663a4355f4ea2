//! Leases, fencing and claims.

use std::time::Duration;

use itertools::Itertools;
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
    let (unnamed, another) = (store.join(None, LONG_TERM).await.unwrap(), store.join(None, LONG_TERM).await.unwrap());
    assert_ne!(unnamed.owner().host_id, another.owner().host_id);
    assert_eq!(store.hosts().await.unwrap().1.len(), 3);
}

pub async fn a_former_owner_cannot_commit(store: Subject) {
    let old = store.lapsed_owner_of("a").await;
    assert_eq!(store.owner_of("a").await, None);
    assert_eq!(store.save(&*old, update("a", 1)).await, Err(StoreError::LeaseLost));
    let (new, third) = (store.host("new").await, store.host("third").await);
    assert_eq!(store.claim_all(&*new).await, ["a"]);
    assert_eq!((store.summary("a").await.takeovers, store.owner_of("a").await), (1, Some("new".into())));
    assert_eq!(store.save(&*old, update("a", 2)).await, Err(StoreError::LeaseLost));
    assert_eq!(store.save(&*third, update("a", 2)).await, Err(StoreError::Fenced));
    assert_eq!(store.save(&*new, update("a", 1)).await, Err(StoreError::Fenced));
    store.release(old.owner(), &key("a"), None).await.unwrap();
    assert_eq!(store.save(&*new, update("a", 2)).await, Ok(()));
    assert_eq!(store.summary("a").await.takeovers, 0);
}

pub async fn an_expired_lease_cannot_be_renewed(store: Subject) {
    let live = store.host("live").await;
    let renewed_at = live.renew(5).await.unwrap();
    let record = store.hosts().await.unwrap().1.remove(0);
    assert_eq!((record.lease_until, record.loaded), (renewed_at + LONG_TERM, 5));
    let lapsed = store.lapsed_owner_of("a").await;
    assert_eq!(lapsed.renew(0).await, Err(StoreError::LeaseLost));
    assert_eq!(
        store.claim(lapsed.owner(), Claim { limit: 1, ..Claim::default() }).await.err(),
        Some(StoreError::LeaseLost)
    );
}

pub async fn a_restart_takes_its_instances_back_at_once(store: Subject) {
    let (crashed, peer) = (store.host("h1").await, store.host("h2").await);
    store.save(&*crashed, create("a")).await.unwrap();
    let (old_owner, lease_until) = (crashed.owner().clone(), store.hosts().await.unwrap().1[0].lease_until);
    drop(crashed);
    let waited = store.claim(peer.owner(), Claim { limit: 10, ..Claim::default() }).await.unwrap();
    assert_eq!((waited.instances.len(), waited.next_due), (0, Some(lease_until)));
    let restarted = rejoin(&store, "h1").await;
    let late = Commit { changes: vec![update("a", 1)], ..Commit::default() };
    assert_eq!(store.commit(Some(&old_owner), late.into()).await, Err(StoreError::LeaseLost));
    assert_eq!(store.claim_all(&*restarted).await, ["a"]);
    assert_eq!(store.owned(restarted.owner()).await.unwrap(), [(key("a"), 0)]);
}

pub async fn leaving_frees_everything(store: Subject) {
    let (leaving, peer) = (store.host("h1").await, store.host("h2").await);
    store.save(&*leaving, create("a")).await.unwrap();
    leaving.leave().await.unwrap();
    assert_eq!(store.claim_all(&*peer).await, ["a"]);
    assert_eq!((store.summary("a").await.takeovers, store.hosts().await.unwrap().1.len()), (0, 1));
}

pub async fn claims_take_what_is_due_in_pages(store: Subject) {
    let (host, now) = (store.host("h").await, store.now().await);
    let (earlier, later) = (|minutes: u64| now - Duration::from_secs(60 * minutes), now + Duration::from_secs(3600));
    for (id, wake_at) in [
        ("c", Some(earlier(1))),
        ("a", Some(earlier(3))),
        ("b", Some(earlier(2))),
        ("later", Some(later)),
        ("never", None),
    ] {
        store.save(&*host, Change { wake_at, ..at_rest(create(id), Status::Waiting) }).await.unwrap();
    }
    assert_eq!(store.claim_as(&*host, Claim { limit: 2, ..Claim::default() }).await, ["a", "b"]);
    let rest = store.claim(host.owner(), Claim { limit: 2, ..Claim::default() }).await.unwrap();
    assert_eq!((rest.instances.len(), &rest.instances[0].0.state[..], rest.next_due), (1, &b"c"[..], Some(later)));
    store.release(host.owner(), &key("c"), None).await.unwrap();
    assert_eq!(store.claim_all(&*host).await, ["c"]);
}

pub async fn rival_claims_never_share_an_instance(store: Subject) {
    let ids = (0..120).map(|number| format!("{number:03}")).collect_vec();
    let changes = ids.iter().map(|id| Change { release: true, ..create(id) }).collect();
    store.commit(None, Commit { changes, ..Commit::default() }.into()).await.unwrap();
    let hosts = [store.host("h1").await, store.host("h2").await, store.host("h3").await];
    let claims =
        hosts.iter().cycle().take(30).map(|host| store.claim_as(&**host, Claim { limit: 5, ..Claim::default() }));
    let mut claimed = futures_util::future::join_all(claims).await.concat();
    claimed.extend(store.claim_all(&*hosts[0]).await);
    assert_eq!(claimed.into_iter().sorted().collect_vec(), ids);
}

pub async fn a_host_passes_over_what_it_cannot_run(store: Subject) {
    let host = store.host("h").await;
    let except = || Claim { limit: 10, except: vec!["program".into()], mail_only: false };
    store.save(&*host, create("a")).await.unwrap();
    store
        .release(host.owner(), &key("a"), Some(Blocked { reason: "no such activity".into(), retry_at: None }))
        .await
        .unwrap();
    assert_eq!(store.summary("a").await.blocked.as_deref(), Some("no such activity"));
    assert!(store.claim_as(&*host, except()).await.is_empty());
    assert!(store.claim_as(&*host, Claim { limit: 10, except: Vec::new(), mail_only: true }).await.is_empty());
    store.post(letter("a", None)).await.unwrap();
    assert_eq!(store.claim_as(&*host, except()).await, ["a"]);

    let retry_at = Some(store.now().await + LONG_TERM);
    store.release(host.owner(), &key("a"), Some(Blocked { reason: "damaged".into(), retry_at })).await.unwrap();
    assert!(store.claim_all(&*host).await.is_empty());
    assert_eq!(store.inbox("a").await.len(), 1);
}
