//! Queries, requests, events that start, ids that are used again, queues and callback links.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use windlass::{Asked, Error, Happening, Hosting, Native, Problem, Selector, StartOptions, Status};
use windlass_test_support::{Mock, PATIENCE, Reply};

use crate::setup::*;
use crate::stores::*;

const COUNTER_VIEWS: &str = "queries: {total: '${ $context.total // 0 }'}";
/// Adds up what it is told, refuses negative amounts, and ends on an amount of 0.
const COUNTER: &str = r"
- take: {listen: {to: {one: {with: {type: add}}}}, output: {as: '.[0]'}}
- refuse: {if: '. < 0', call: reply, with: {problem: {status: 422, detail: negative}}, then: take}
- add: {set: '${ . }', export: {as: '{total: (($context.total // 0) + .)}'}}
- answer: {call: reply, with: {total: '${ $context.total }'}}
- again: {if: '. != 0', set: {}, then: take}
";

fn reply(total: u64) -> Asked {
    Asked::Reply(windlass::Value::from_serde(&json!({"total": total})).unwrap())
}

#[tokio::test]
async fn requests_are_answered_once_and_queries_read_the_last_save() {
    on_both_stores(async |store| {
        let host = store.host(flow_with("counter", COUNTER_VIEWS, COUNTER)).await;
        let client = store.builder().hosting(Hosting::Nothing).start().await.unwrap();
        host.start_with_id("counter", "c", &json!({})).await.unwrap();
        let (near, far) = (host.instance("c"), client.instance("c"));

        assert_eq!(near.ask(&event("add", 1, json!(5)), PATIENCE).await.unwrap(), reply(5));
        assert_eq!(far.ask(&event("add", 2, json!(2)), PATIENCE).await.unwrap(), reply(7));
        assert_eq!(far.ask(&event("add", 1, json!(5)), PATIENCE).await.unwrap(), reply(5));
        let Asked::Refused(problem) = near.ask(&event("add", 3, json!(-1)), PATIENCE).await.unwrap() else { panic!() };
        assert_eq!((problem.status(), problem.detail()), (422, "negative"));

        let before = until_status(&far, Status::Waiting).await;
        assert_eq!(json!(far.query("total").await.unwrap()), json!(7));
        assert_eq!(far.summary().await.unwrap().updated_at, before.updated_at);
        assert_eq!(
            far.query("totl").await.unwrap_err().to_string(),
            "no query `totl`; this instance's workflow has `total`"
        );

        assert_eq!(near.ask(&event("add", 4, json!(0)), PATIENCE).await.unwrap(), reply(7));
        assert_eq!(json!(patiently(far.wait()).await.unwrap().context), json!({"total": 7}));
        assert_eq!(json!(far.query("total").await.unwrap()), json!(7));
        assert_eq!(far.ask(&event("add", 2, json!(2)), PATIENCE).await.unwrap(), reply(7));
        assert!(matches!(far.ask(&event("add", 5, json!(1)), PATIENCE).await, Err(Error::Conflict(_))));
    })
    .await;
}

#[tokio::test]
async fn a_request_that_nothing_took_in_time_never_applies_and_can_be_sent_again() {
    on_both_stores(async |store| {
        let host = store.host(flow_with("counter", COUNTER_VIEWS, COUNTER)).await;
        let instance = host.start("counter", &json!({})).await.unwrap();
        instance.suspend().await.unwrap();
        until_status(&instance, Status::Suspended).await;
        let late = event("add", "late", json!(100));
        assert_eq!(instance.ask(&late, Duration::from_millis(200)).await.unwrap(), Asked::NotTaken);

        instance.resume().await.unwrap();
        assert_eq!(instance.ask(&event("add", 1, json!(1)), PATIENCE).await.unwrap(), reply(1));
        assert_eq!(instance.ask(&late, PATIENCE).await.unwrap(), reply(101));
    })
    .await;
}

#[tokio::test]
async fn a_request_that_was_taken_says_so_until_the_instance_ends() {
    let tasks = "- take: {listen: {to: {one: {with: {type: add}}}}}\n- hold: {listen: {to: {one: {with: {type: go}}}}}";
    on_both_stores(async |store| {
        let host = store.host(flows(&[("slow", tasks)])).await;
        let instance = host.start("slow", &json!({})).await.unwrap();
        let request = event("add", 1, json!(1));
        eventually(async || {
            (instance.ask(&request, Duration::from_millis(300)).await.unwrap() == Asked::Taken).then_some(())
        })
        .await;
        instance.send(&event("go", 2, json!(0))).await.unwrap();
        assert_eq!(instance.ask(&request, PATIENCE).await.unwrap(), Asked::Unanswered);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_racing_events_make_one_instance_and_none_is_lost() {
    on_both_stores(async |store| {
        let hosts = join_all((0..3).map(|_| store.host(flow_with("counter", COUNTER_VIEWS, COUNTER)))).await;
        let send = async |number: usize| {
            hosts[number % 3].send_or_start("counter", "c", &event("add", number, json!(1))).await.unwrap()
        };
        let sent = join_all((0..1000).map(send)).await;
        assert_eq!(sent.iter().filter(|sent| sent.instance.is_new()).count(), 1);
        assert!(sent.iter().all(|sent| !sent.is_duplicate));
        assert_eq!(hosts[0].instance("c").ask(&event("add", "last", json!(0)), PATIENCE).await.unwrap(), reply(1000));
        assert_eq!(hosts[0].count(&Selector::default()).await.unwrap(), 1);
    })
    .await;
}

#[tokio::test]
async fn an_event_starts_the_next_run_and_a_redelivery_is_known_across_runs() {
    on_both_stores(async |store| {
        let host = store.host(flow_with("counter", COUNTER_VIEWS, COUNTER)).await;
        let send = async |id: u32, amount: u32| {
            host.send_or_start("counter", "c", &event("add", id, json!(amount))).await.unwrap()
        };
        send(1, 5).await;
        assert!(!send(2, 0).await.instance.is_new());
        until_status(&host.instance("c"), Status::Completed).await;
        assert!(send(1, 5).await.is_duplicate);

        assert!(send(3, 7).await.instance.is_new());
        assert!(send(1, 5).await.is_duplicate);
        assert_eq!(host.instance("c").ask(&event("add", 4, json!(1)), PATIENCE).await.unwrap(), reply(8));
        let second = host.instance("c").summary().await.unwrap();
        assert_eq!(second.run, 2);
        assert_eq!(json!(host.instance(&second.previous_run.unwrap()).query("total").await.unwrap()), json!(5));
    })
    .await;
}

#[tokio::test]
async fn an_id_is_used_again_once_for_each_idempotency_key() {
    let tasks = "- hold: {if: .holds, listen: {to: {one: {with: {type: go}}}}}\n- say: {set: '${ $workflow.input.n }'}";
    on_both_stores(async |store| {
        let host = store.host(flows(&[("job", tasks)])).await;
        let start = async |key: &str, input: Value| {
            host.start_with("job", &input, &StartOptions::new().id("j").reuse_ended().idempotency_key(key)).await
        };
        for (key, n) in [("a", 1), ("b", 2)] {
            let run = start(key, json!({"n": n, "holds": false})).await.unwrap();
            assert!(run.is_new());
            assert_eq!(patiently(run.output::<u32>()).await.unwrap(), n);
        }

        let repeat = start("a", json!({"n": 1, "holds": false})).await.unwrap();
        assert_eq!((repeat.is_new(), repeat.output::<u32>().await.unwrap()), (false, 1));
        assert!(matches!(start("a", json!({"n": 9})).await, Err(Error::Conflict(_))));
        start("c", json!({"n": 3, "holds": true})).await.unwrap();
        assert!(matches!(start("d", json!({"n": 3, "holds": true})).await, Err(Error::Conflict(_))));
        assert_eq!(host.count(&Selector::default()).await.unwrap(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_delayed_start_does_nothing_before_its_time() {
    on_both_stores(async |store| {
        let host = store.host(flows(&[("late", "- say: {set: {}}")])).await;
        let at = host.now() + Duration::from_millis(700);
        let instance = host.start_with("late", &json!({}), &StartOptions::new().at(at)).await.unwrap();
        assert_eq!(patiently(instance.wait()).await.unwrap().status, Status::Completed);
        let history = instance.history(0, 100).await.unwrap().entries;
        assert!(history.iter().find(|entry| entry.task.is_some()).unwrap().at >= at);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_keeps_its_order_and_limit_over_three_hosts_and_holds_up_no_other() {
    on_both_stores(async |store| {
        let log = Arc::new(Mutex::new(BTreeMap::<String, Vec<i64>>::new()));
        let noted = log.clone();
        let work = Native::new("work", move |_, (key, n): (String, i64)| {
            let log = noted.clone();
            async move {
                log.lock().entry(key.clone()).or_default().push(n);
                tokio::time::sleep(if key == "busy" { PATIENCE } else { Duration::from_millis(3) }).await;
                log.lock().entry(key).or_default().push(-n);
                Ok::<_, Problem>(())
            }
        });
        let bundle = flow_with("job", "queue: {key: '${ .[0] }', concurrency: 1}", "- work: {call: work}");
        let hosts = join_all(
            (0..3)
                .map(|_| async { store.builder().native(work.clone()).bundle(bundle.clone()).start().await.unwrap() }),
        )
        .await;

        let mut started = Vec::new();
        for n in 1..=20 {
            hosts[n % 3].start("job", &json!(["busy", n])).await.unwrap();
            started.push(hosts[n % 3].start("job", &json!(["a", n])).await.unwrap());
            started.push(hosts[(n + 1) % 3].start("job", &json!(["b", n])).await.unwrap());
        }
        patiently(join_all(started.iter().map(|instance| instance.wait()))).await;
        let in_order: Vec<i64> = (1..=20).flat_map(|n| [n, -n]).collect();
        assert_eq!(
            *log.lock(),
            [("a".into(), in_order.clone()), ("b".into(), in_order), ("busy".into(), vec![1])].into()
        );
        eventually(async || (hosts.iter().map(|host| host.load().loaded).sum::<usize>() == 1).then_some(())).await;
    })
    .await;
}

#[tokio::test]
async fn a_callback_link_delivers_once_and_no_reader_sees_it() {
    let tasks = r"
- link: {call: callback, with: {type: decided, choices: [yes, no]}, export: {as: '{url}'}}
- mail: {call: mail}
- wait: {listen: {to: {one: {with: {type: decided}}}}, output: {as: '.[0].choice'}}";
    on_both_stores(async |store| {
        let (mailed, mut mailbox) = tokio::sync::mpsc::unbounded_channel();
        let mail = move |_, link: Value| std::future::ready(mailed.send(link["url"].as_str().unwrap().to_owned()));
        let bundle =
            flow_with("approval", "queries: {link: '${ $context.url }'}, labels: {link: '${ $context.url }'}", tasks);
        let host = store
            .builder()
            .public_url("https://flows.example/")
            .activity("mail", mail)
            .bundle(bundle)
            .start()
            .await
            .unwrap();
        let mut tracked = host.subscribe();
        let instance = host.start_with_id("approval", "a/ü ?", &json!({})).await.unwrap();
        let url = patiently(mailbox.recv()).await.unwrap();
        assert!(url.starts_with("https://flows.example/callbacks/"), "{url}");

        let view = until_status(&instance, Status::Waiting).await;
        let entries: Vec<_> =
            std::iter::from_fn(|| tracked.try_recv().ok()).map(|tracked| tracked.entry.clone()).collect();
        let shown =
            json!([view, instance.full_history(0, 100).await.unwrap(), instance.query("link").await.unwrap(), entries])
                .to_string();
        assert!(shown.contains("wlcb_[masked]") && !shown.contains(url.rsplit('/').next().unwrap()));

        let forged = format!("{}{}", &url[..url.len() - 1], if url.ends_with('0') { 1 } else { 0 });
        assert!(matches!(host.callback(&forged).await, Err(Error::NotFound(_))));
        let link = host.callback(&url).await.unwrap();
        let choose = |choice: &str| link.deliver(windlass::Value::object([("choice", choice.into())]));
        assert!(matches!(choose("maybe").await, Err(Error::Invalid(_))));
        choose("yes").await.unwrap();
        assert!(matches!(choose("no").await, Err(Error::Conflict(_))));
        assert_eq!(patiently(instance.output::<String>()).await.unwrap(), "yes");
        assert!(matches!(host.callback(&url).await, Err(Error::Conflict(_))));
    })
    .await;
}

#[tokio::test]
async fn a_trace_outlasts_its_host_and_history_says_who_acted() {
    const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    on_both_stores(async |store| {
        let mock = Mock::start(|_| Reply::json(200, "{}"));
        let tasks = format!("- hold: {{listen: {{to: {{one: {{with: {{type: go}}}}}}}}}}\n- get: {{call: http, with: {{method: get, endpoint: '{}'}}}}", mock.url);
        let first = store.host(flows(&[("traced", &tasks)])).await;
        first.acting_as("shop").start_with("traced", &json!({}), &StartOptions::new().id("t").traceparent(TRACE)).await.unwrap();
        first.shutdown().await;

        let instance = store.builder().start().await.unwrap().acting_as("bank").instance("t");
        instance.send(&event("go", 1, json!(0))).await.unwrap();
        assert_eq!(patiently(instance.wait()).await.unwrap().status, Status::Completed);
        assert_eq!(mock.received()[0].header("traceparent"), TRACE);
        let history = instance.history(0, 100).await.unwrap().entries;
        let credited: Vec<_> = history.iter().filter_map(|entry| Some((entry.event, entry.by.as_deref()?))).collect();
        assert_eq!(credited, [(Happening::Started, "shop"), (Happening::EventConsumed, "bank")]);
    })
    .await;
}
