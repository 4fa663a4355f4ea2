//! What a claim takes: timers, lines and fair shares.

use std::time::Duration;

use itertools::Itertools;
use windlass_core::Time;
use windlass_core::instance::Status;

use super::fixture::*;
use crate::*;

fn second(number: i64) -> Time {
    Time::from_timestamp(number, 0).unwrap()
}

fn except(lane: &str) -> Claim {
    Claim { except: vec![lane.into()], ..up_to(10) }
}

fn mail_only() -> Claim {
    Claim { mail_only: true, ..up_to(10) }
}

pub async fn claims_take_what_is_due_in_pages(store: Subject) {
    let host = store.host("h").await;
    let later = store.now().await + Duration::from_secs(3600);
    let timers = [("c", Some(second(3))), ("a", Some(second(1))), ("b", Some(second(2))), ("later", Some(later))];
    for (id, wake_at) in timers.into_iter().chain([("never", None)]) {
        store.put([create(id).standing(|standing| standing.wake_at = wake_at)]).await;
    }
    assert_eq!(store.claim_as(&*host, up_to(2)).await, ["a", "b"]);
    let rest = store.claim(host.owner(), up_to(2)).await.unwrap();
    assert_eq!(rest.instances.iter().map(|(stored, _)| &stored.state[..]).collect_vec(), [b"c"]);
    assert_eq!((rest.has_more, rest.next_due), (false, Some(later)));
    store.release(host.owner(), &key("c"), None).await.unwrap();
    assert_eq!(store.claim_all(&*host).await, ["c"]);
}

pub async fn a_claim_ends_at_its_bytes(store: Subject) {
    let host = store.host("h").await;
    store.put((0..6).map(|number| create(&number.to_string()))).await;
    for (bytes, taken) in [(0, 0), (1, 1), (250, 3)] {
        let claimed = store.claim(host.owner(), Claim { bytes, ..up_to(10) }).await.unwrap();
        assert_eq!((claimed.instances.len(), claimed.has_more), (taken, true));
    }
    assert_eq!(store.claim_all(&*host).await.len(), 2);
}

pub async fn rival_claims_never_share_an_instance(store: Subject) {
    let ids = (0..120).map(|number| format!("{number:03}")).collect_vec();
    let change = |(index, id): (usize, &String)| match index % 2 {
        0 => create(id),
        _ => create(id).in_line("line", second(1)).standing(|standing| standing.wake_at = Some(second(2))),
    };
    store.put(ids.iter().enumerate().map(change).collect_vec()).await;
    let hosts = [store.host("h1").await, store.host("h2").await, store.host("h3").await];
    let claims = hosts.iter().cycle().take(30).map(|host| store.claim_as(&**host, up_to(5)));
    let mut claimed = futures_util::future::join_all(claims).await.concat();
    claimed.extend(store.claim_all(&*hosts[0]).await);
    assert_eq!(claimed.into_iter().sorted().collect_vec(), ids);
}

pub async fn a_host_passes_over_what_it_cannot_run(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, create("a")).await;
    let blocked = Blocked { reason: "no such activity".into(), retry_at: None };
    store.release(host.owner(), &key("a"), Some(blocked)).await.unwrap();
    assert_eq!(store.summary("a").await.blocked.as_deref(), Some("no such activity"));
    assert!(store.claim_as(&*host, except("program")).await.is_empty());
    assert!(store.claim_as(&*host, mail_only()).await.is_empty());
    store.deliver(letter("a", None)).await;
    assert_eq!(store.claim_as(&*host, except("program")).await, ["a"]);

    let blocked = Blocked { reason: "damaged".into(), retry_at: Some(store.now().await + LONG_TERM) };
    store.release(host.owner(), &key("a"), Some(blocked)).await.unwrap();
    assert!(store.claim_all(&*host).await.is_empty());
    assert_eq!(store.inbox("a").await.len(), 1);
    store.deliver(letter("a", None)).await;
    assert_eq!(store.claim_as(&*host, mail_only()).await, ["a"]);
}

pub async fn a_line_is_served_oldest_first_to_a_host_that_has_room(store: Subject) {
    let host = store.host("h").await;
    for (id, since) in [("c", 3), ("a", 1), ("d", 4), ("b", 2), ("e", 5)] {
        store.put([create(id).in_line("mailer", second(since))]).await;
    }
    assert_eq!(store.summary("a").await.standing.line, Some(Line { name: "mailer".into(), since: second(1) }));
    assert!(store.claim_as(&*host, except("mailer")).await.is_empty());
    assert!(store.claim_as(&*host, mail_only()).await.is_empty());
    assert_eq!(store.claim_as(&*host, up_to(2)).await, ["a", "b"]);
    store.release(host.owner(), &key("a"), None).await.unwrap();
    assert_eq!(store.claim_as(&*host, up_to(1)).await, ["a"], "it keeps its place");

    store.deliver(letter("e", None)).await;
    let timed_out = amend("d", 1).in_line("mailer", second(4)).standing(|standing| standing.wake_at = Some(second(9)));
    store.put([timed_out]).await;
    assert_eq!(store.claim_as(&*host, except("mailer")).await, ["d", "e"], "a letter or a timer needs no room");
    assert_eq!(store.claim_all(&*host).await, ["c"]);
}

pub async fn a_blocked_instance_leaves_its_line_for_its_program(store: Subject) {
    let host = store.host("h").await;
    store.put([create("a").in_line("mailer", second(1))]).await;
    assert_eq!(store.claim_all(&*host).await, ["a"]);
    let blocked = Blocked { reason: "no such activity".into(), retry_at: None };
    store.release(host.owner(), &key("a"), Some(blocked)).await.unwrap();
    assert!(store.claim_as(&*host, except("program")).await.is_empty());
    assert_eq!(store.claim_as(&*host, except("mailer")).await, ["a"]);
}

pub async fn each_program_and_line_gets_its_share(store: Subject) {
    let host = store.host("h").await;
    store.put((0..300).map(|number| create(&format!("crowd {number}")))).await;
    store.put((0..50).map(|number| create(&format!("line {number}")).in_line("mailer", second(2)))).await;
    let rare = create("rare").at_rest(Status::Waiting).standing(|standing| {
        standing.program = "rare".into();
        standing.wake_at = Some(second(3));
    });
    store.put([rare]).await;
    let claimed = store.claim_as(&*host, up_to(9)).await;
    let shares = claimed.iter().counts_by(|id| &id[..4]);
    assert_eq!([shares["crow"], shares["line"], shares["rare"]], [4, 4, 1]);
    assert_eq!(store.claim_all(&*host).await.len(), 342);
}

pub async fn an_instance_that_is_set_aside_holds_nothing_up_and_can_be_removed(store: Subject) {
    let host = store.host("h").await;
    store.save(&*host, create("a").in_line("mailer", second(1)).with(|change| change.release = false)).await;
    store.save(&*host, update("a", 1).released().standing(|standing| standing.set_aside("a bad state"))).await;
    store.put([create("b")]).await;
    assert_eq!(store.claim_all(&*host).await, ["b"]);
    let damaged = Selector { error_type: Some(Group::DAMAGED.into()), ..Selector::default() };
    assert_eq!(store.listed(damaged.clone(), 9).await, ["a"]);
    assert_eq!(store.summary("a").await.standing.details.damage.as_deref(), Some("a bad state"));
    store.remove("a").await;
    assert!(store.listed(damaged, 9).await.is_empty());
}
