//! Queues by key.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::future::join_all;
use itertools::Itertools;
use parking_lot::Mutex;
use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

fn waiting(id: &str, queue: u128, limit: u32) -> Change {
    create(id).at_rest(Status::Waiting).joining(queue, limit)
}

pub async fn a_queue_lets_in_a_few_at_a_time_in_order(store: Subject) {
    let host = store.host("h").await;
    store.put(["d", "c", "b"].map(|id| waiting(id, 1, 2))).await;
    store.put([waiting("gives up", 1, 2), waiting("a", 1, 2), waiting("apart", 2, 1)]).await;
    assert_eq!(store.claim_all(&*host).await, ["apart", "c", "d"]);
    assert_eq!(store.inbox("d").await, [(1, "in".into())]);
    store.put([amend("gives up", 1).at_rest(Status::Cancelled).leaving()]).await;
    assert!(store.claim_all(&*host).await.is_empty());
    for (done, next) in [("c", "b"), ("b", "a")] {
        store.save(&*host, update(done, 2).at_rest(Status::Completed).seen(1).leaving()).await;
        assert_eq!(store.claim_all(&*host).await, [next]);
    }
    store.put([amend("c", 3).at_rest(Status::Completed).seen(1).leaving(), waiting("last", 1, 2)]).await;
    assert!(store.claim_all(&*host).await.is_empty(), "leaving twice makes no room");
}

pub async fn no_member_of_a_queue_overtakes_another(store: Subject) {
    let host = store.host("h").await;
    store.put([waiting("a", 1, u32::MAX), waiting("b", 1, 1), waiting("c", 1, 9)]).await;
    assert_eq!(store.claim_all(&*host).await, ["a"]);
    store.save(&*host, update("a", 2).leaving()).await;
    assert_eq!(store.claim_all(&*host).await, ["b", "c"]);
}

pub async fn a_member_that_is_purged_or_joins_another_queue_makes_room(store: Subject) {
    let host = store.host("h").await;
    store.put(["a", "b", "c", "d"].map(|id| waiting(id, 1, 1))).await;
    let runs = vec![store.summary("a").await.run(), store.summary("b").await.run()];
    store.purge(runs, true).await.unwrap();
    assert_eq!(store.claim_all(&*host).await, ["c"]);
    store.save(&*host, update("c", 2).joining(2, 1)).await;
    assert_eq!(store.claim_all(&*host).await, ["d"]);
    assert_eq!(store.inbox("c").await.len(), 2);
}

pub async fn one_commit_can_change_a_member_and_make_room_for_it(store: Subject) {
    store.put(["a", "b", "c"].map(|id| waiting(id, 1, 1))).await;
    store.put([amend("a", 1).leaving(), amend("b", 1).leaving(), amend("c", 1)]).await;
    assert_eq!([store.summary("b").await.posted, store.summary("c").await.posted], [0, 1]);
    assert_eq!(store.inbox("c").await, [(1, "in".into())]);
}

pub async fn order_and_limit_hold_over_several_hosts(store: Subject) {
    const MEMBERS: usize = 30;
    const LIMITS: [u32; 3] = [1, 1, 3];
    let inside = LIMITS.map(|_| AtomicUsize::new(0));
    let served = Mutex::new(Vec::new());
    let start = async |queue: usize| {
        for number in 0..MEMBERS {
            store.put([waiting(&format!("{queue} {number}"), queue as u128, LIMITS[queue])]).await;
        }
    };
    let run = async |host: &dyn Lease, id: String| {
        let (queue, number) = id.split(' ').map(|number| number.parse::<usize>().unwrap()).collect_tuple().unwrap();
        assert!(inside[queue].fetch_add(1, SeqCst) < LIMITS[queue] as usize, "{id} is one too many");
        served.lock().push((queue, number));
        pause().await;
        inside[queue].fetch_sub(1, SeqCst);
        store.save(host, update(&id, 2).at_rest(Status::Completed).seen(1).leaving()).await;
    };
    let work = async |name| {
        let host = store.host(name).await;
        while served.lock().len() < MEMBERS * LIMITS.len() {
            join_all(store.claim_as(&*host, up_to(2)).await.into_iter().map(|id| run(&*host, id))).await;
            pause().await;
        }
        host.leave().await.unwrap();
    };
    tokio::join!(join_all([0, 1, 2].map(start)), join_all(["h1", "h2", "h3"].map(work)));
    let served = served.into_inner().into_iter().into_group_map();
    for queue in [0, 1] {
        assert_eq!(served[&queue], (0..MEMBERS).collect_vec());
    }
}
