//! Workflows as their author writes them, with `WorkflowTest` as the host.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::pending;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, TryStreamExt, select, select_biased, try_join};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_guest::sql::{Database, params};
use windlass_guest::testing::{self, End, Run, WorkflowTest};
use windlass_guest::{Failure, Retry, flow, http};

windlass_guest::export!(double, label_itself.named("renamed"));
windlass_guest::workflows!(
    typed,
    unlisted,
    misfits,
    charge,
    fan_out,
    race,
    blocks,
    slow_block,
    lost_block,
    saga,
    attempted,
    tidy,
    lost_cleanup,
    unpolled,
    failed_twice,
    overtaken,
    account,
    approval,
    count,
    restart_in_handler,
    stall,
    stall_in_block,
    direct,
    doubling,
);

type Outcome<T = Value> = Result<T, Failure>;

const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// `a` to `e` answer with their input, and `down` always fails.
fn shop() -> WorkflowTest {
    let test = WorkflowTest::new("shop", &WORKFLOWS).mock("down", |_: Value| Outcome::<()>::Err(Failure::new("down")));
    ["a", "b", "c", "d", "e"].into_iter().fold(test, |test, name| test.mock(name, |input: Value| Ok(input)))
}

/// Its calls, as `NAME@SECONDS`.
fn trace(run: &Run) -> String {
    let calls = run.steps.iter().filter(|step| !["block", "sleep", "compensation"].contains(&step.name.as_str()));
    calls.map(|step| format!("{}@{}", step.name, step.at.as_secs())).collect::<Vec<_>>().join(" ")
}

fn failure(run: &Run) -> &Failure {
    match &run.end {
        End::Faulted(failure) => failure,
        other => panic!("{other:?}"),
    }
}

fn double(number: u32) -> Outcome<u32> {
    Ok(2 * number)
}

fn label_itself(_: ()) -> Outcome<()> {
    flow::label("who", "me");
    Ok(())
}

async fn typed(number: u32) -> Outcome<(u32, Vec<u64>, String)> {
    let by_reference = &number;
    let doubled = flow::call(double, flow::call(double, by_reference).await?).await?;
    flow::call(label_itself, ()).await?;
    Ok((doubled, flow::child(fan_out, vec![1]).await?, flow::spawn(charge, ()).await?))
}

#[test]
fn functions_are_called_by_their_exported_names() {
    let test = shop().mock("shop.renamed", Ok::<(), _>).mock("shop.fan_out", |_: Value| Ok([7]));
    let run = test.run("typed", 3);
    assert_eq!(*run.output(), json!([12, [7], "test-5"]));
    assert_eq!(trace(&run), "shop.double@0 shop.double@0 shop.renamed@0 shop.fan_out@0 shop.charge@0");
}

#[test]
#[should_panic(expected = "`flow` works only in a workflow")]
fn an_activity_cannot_use_flow() {
    shop().run("typed", 3);
}

async fn unlisted(_: ()) -> Outcome<u32> {
    fn triple(number: u32) -> Outcome<u32> {
        Ok(3 * number)
    }
    flow::call(triple, 1).await
}

#[test]
#[should_panic(expected = "triple` is no activity: list it in `export!`")]
fn a_function_that_is_not_exported_is_named() {
    shop().run("unlisted", ());
}

#[derive(Deserialize, Serialize)]
struct Price {
    cents: u32,
}

async fn misfits(_: Price) -> Outcome<[Option<String>; 2]> {
    let output = flow::call("a", json!({"cents": "many"})).output::<Price>().await;
    let input = flow::call("a", BTreeMap::from([((1, 2), 3)])).await;
    Ok([output.err(), input.err()].map(|failure| failure.map(|failure| failure.detail)))
}

#[test]
fn data_that_does_not_fit_names_its_place() {
    assert_eq!(failure(&shop().run("misfits", json!({}))).detail, "input: missing field `cents`");
    let expected = json!([
        "`a`: output field `cents`: invalid type: string \"many\", expected u32",
        "`a`: the input is not JSON: key must be a string",
    ]);
    assert_eq!(*shop().run("misfits", Price { cents: 1 }).output(), expected);
}

async fn charge(_: ()) -> Outcome {
    flow::call("down", ()).retry(Retry::count(4).delay(secs(2)).exponential().max_delay(secs(5))).await
}

#[test]
fn a_retry_backs_off_and_passes_permanent_failures_on() {
    let run = shop().run("charge", ());
    assert_eq!(trace(&run), "down@0 down@2 down@6 down@11 down@16");
    assert_eq!(failure(&run).detail, "down");

    let run = shop().mock("down", |()| Outcome::<()>::Err(Failure::validation("no"))).run("charge", ());
    assert_eq!(trace(&run), "down@0");
}

async fn fan_out(waits: Vec<u64>) -> Outcome<Vec<u64>> {
    let wait = async |seconds| flow::sleep(secs(seconds)).await.map(|()| seconds);
    waits.into_iter().map(wait).collect::<FuturesUnordered<_>>().try_collect().await
}

#[test]
fn branches_run_side_by_side() {
    let waits: Vec<u64> = (1..=100).collect();
    let run = shop().run("fan_out", waits.iter().rev().collect::<Vec<_>>());
    assert_eq!(*run.output(), json!(waits));
    assert_eq!(run.elapsed, secs(100));
}

async fn race(_: ()) -> Outcome {
    select! {
        _ = flow::listen("x").fuse() => return Ok("early".into()),
        slept = flow::sleep(secs(5)).fuse() => slept?,
    }
    flow::listen("x").await?.data()
}

#[test]
fn the_loser_of_a_race_takes_no_event() {
    assert_eq!(shop().event(secs(9), json!({"type": "x", "data": "late"})).run("race", ()).output(), "late");
    assert_eq!(shop().event(secs(1), json!({"type": "x"})).run("race", ()).output(), "early");
}

async fn blocks(_: ()) -> Outcome<(u32, Value)> {
    let mut attempts = 0;
    let flaky = flow::retry(Retry::count(3), async || {
        attempts += 1;
        flow::call("a", attempts).undo(|input| flow::call("b", input)).await?;
        if attempts < 3 { Err("not yet".into()) } else { Ok(attempts) }
    });
    let steady = flow::retry(Retry::count(3), async || {
        flow::call("c", ()).undo(|input| flow::call("d", input)).await?;
        flow::sleep(secs(9)).await?;
        flow::call("e", "steady").await
    });
    try_join!(flaky, steady)
}

#[test]
fn a_block_undoes_only_its_own_attempt() {
    let run = shop().run("blocks", ());
    assert_eq!(*run.output(), json!([3, "steady"]));
    assert_eq!(trace(&run), "a@0 c@0 b@0 a@1 b@1 a@2 e@9");
    assert_eq!(run.inputs("b"), [1, 2]);
}

async fn slow_block(_: ()) -> Outcome<()> {
    let block = || flow::finally(flow::sleep(secs(60)), flow::call("a", ()));
    flow::retry(Retry::count(1), block).timeout(secs(10)).await
}

#[test]
fn an_attempt_that_times_out_cleans_up_before_the_next() {
    let run = shop().takes("a", secs(3)).run("slow_block", ());
    assert!(failure(&run).is_timeout());
    assert_eq!(trace(&run), "a@10 a@24");
    assert_eq!(run.elapsed, secs(27));
}

async fn lost_block(_: ()) -> Outcome {
    select! {
        slow = slow_block(()).fuse() => slow?,
        slept = flow::sleep(secs(2)).fuse() => slept?,
    }
    flow::call("b", "on").await
}

#[test]
fn a_dropped_block_stops_when_it_has_cleaned_up() {
    let run = shop().takes("a", secs(3)).run("lost_block", ());
    assert_eq!(run.output(), "on");
    assert_eq!(trace(&run), "b@2 a@2");
    assert_eq!(run.elapsed, secs(5));
}

async fn saga(undo: String) -> Outcome {
    flow::call("a", "seat").undo(|seat| flow::call("b", seat)).await?;
    flow::compensate(move || flow::call(&undo, ())).await?;
    flow::sleep(secs(10)).await?;
    flow::call("down", ()).await
}

#[test]
fn handlers_run_latest_first_on_a_fault_or_a_cancel() {
    let run = shop().run("saga", "c");
    assert_eq!(trace(&run), "a@0 down@10 c@10 b@10");
    assert_eq!(run.inputs("b"), ["seat"]);

    let run = shop().cancel(secs(4)).run("saga", "c");
    assert_eq!(trace(&run), "a@0 c@4 b@4");
    assert_eq!(run.end, End::Cancelled);
}

#[test]
fn a_handler_that_fails_suspends() {
    let run = shop().cancel(secs(4)).run("saga", "down");
    assert!(matches!(run.end, End::Suspended(_)), "{run:?}");
    assert_eq!(trace(&run), "a@0 down@4");
}

async fn attempted(_: ()) -> Outcome {
    flow::call("a", "seat").timeout(secs(1)).undo_if_attempted(|input| flow::call("b", input)).await
}

#[test]
fn an_unknown_outcome_is_undone_on_its_input() {
    assert_eq!(shop().takes("a", secs(5)).run("attempted", ()).inputs("b"), ["seat"]);
}

async fn tidy(work: String) -> Outcome {
    flow::compensate(|| flow::call("d", ())).await?;
    let inner = flow::finally(flow::call(work, "done"), flow::call("b", ()));
    flow::finally(inner, flow::call("c", ())).await
}

#[test]
fn cleanups_run_once_and_inside_out_however_the_work_ends() {
    let slow = || shop().takes("a", secs(10)).takes("b", secs(2));
    assert_eq!(trace(&slow().run("tidy", "a")), "a@0 b@10 c@12");
    assert_eq!(trace(&slow().run("tidy", "down")), "down@0 b@0 c@2 d@2");
    assert_eq!(trace(&slow().cancel(secs(1)).run("tidy", "a")), "a@0 b@1 c@3 d@3");
    assert_eq!(trace(&slow().cancel(secs(11)).run("tidy", "a")), "a@0 b@10 c@12 d@12");
}

async fn lost_cleanup(_: ()) -> Outcome<()> {
    select! {
        slow = flow::finally(flow::sleep(secs(9)), flow::call("down", ())).fuse() => slow,
        slept = flow::sleep(secs(1)).fuse() => slept,
    }
}

#[test]
fn the_failure_of_a_cleanup_that_nothing_awaits_is_not_lost() {
    assert_eq!(failure(&shop().run("lost_cleanup", ())).detail, "down");
}

async fn unpolled(_: ()) -> Outcome<()> {
    let inner = flow::finally(flow::call("a", ()), flow::call("b", ()));
    select_biased! {
        () = futures::future::ready(()) => Ok(()),
        work = flow::finally(inner, flow::call("c", ())).fuse() => work.map(drop),
    }
}

#[test]
fn work_that_loses_before_it_is_polled_is_cleaned_up_too() {
    assert_eq!(trace(&shop().takes("b", secs(2)).run("unpolled", ())), "b@0 c@2");
}

async fn failed_twice(_: ()) -> Outcome<()> {
    flow::finally(async { Err("no stock".into()) }, flow::call("down", ())).await
}

#[test]
fn a_failure_that_a_cleanup_replaces_is_logged() {
    assert_eq!(failure(&shop().run("failed_twice", ())).detail, "down");
    assert_eq!(testing::take_log()[0].1, "a cleanup has failed, after its work had failed with: no stock");
}

async fn overtaken(timeout: u64) -> Outcome {
    let block = async || {
        let booking = flow::call("a", "seat").undo(|seat| flow::call("b", seat));
        let payment = async { flow::sleep(secs(2)).await.and(flow::call("down", ()).await) };
        Ok(try_join!(booking, payment)?.0)
    };
    flow::retry(Retry::count(0), block).timeout(secs(timeout)).await
}

#[test]
fn a_call_that_is_cancelled_under_way_ends_and_is_undone() {
    let slow = || shop().takes("a", secs(5));
    assert_eq!(trace(&slow().run("overtaken", 60)), "a@0 down@2 b@5");
    assert_eq!(trace(&slow().cancel(secs(1)).run("overtaken", 60)), "a@0 b@5");
}

#[test]
fn a_timeout_does_not_wait_for_a_call() {
    let run = shop().takes("a", secs(5)).run("overtaken", 1);
    assert_eq!(trace(&run), "a@0");
    assert_eq!(run.elapsed, secs(1));
}

#[test]
#[should_panic(expected = "the component has no workflow `shop.race`")]
fn a_misspelt_workflow_does_not_pass_for_one_that_faults() {
    shop().run("shop.race", ());
}

async fn account(_: ()) -> Outcome {
    flow::label("id", flow::id());
    loop {
        let request = flow::listen("plan").subject("ada").await?;
        match request.data::<Price>() {
            Ok(price) => {
                flow::query("price", &price);
                request.reply("ok").await?;
            }
            Err(misfit) => request.refuse(422, misfit.detail).await?,
        }
    }
}

#[test]
fn requests_are_answered_or_refused() {
    let plan = |subject: &str, data: Value| json!({"type": "plan", "subject": subject, "data": data});
    let run = shop()
        .event(secs(1), plan("ada", json!({"cents": 5})))
        .event(secs(2), plan("bob", json!({"cents": 6})))
        .event(secs(3), plan("ada", json!({})))
        .run("account", ());
    let refusal = json!({"problem": {"status": 422, "detail": "the event's data: missing field `cents`"}});
    assert_eq!(run.inputs("reply"), [json!("ok"), refusal]);
    assert_eq!(run.end, End::Waiting);
    assert_eq!(run.queries["price"], json!({"cents": 5}));
    assert_eq!(run.labels["id"], "test");
}

async fn approval(_: ()) -> Outcome {
    let link = flow::callback("decided").await?;
    let mail: Value = flow::http("post", "https://mail.example/").body(&link.url).await?.content()?;
    match flow::listen("decided").matching(json!({"mail": mail})).timeout(secs(60)).await {
        Err(failure) if failure.is_timeout() => Ok("nobody".into()),
        decision => decision?.attribute("by"),
    }
}

#[test]
fn a_listen_takes_what_matches_or_times_out() {
    let decided = |mail: u32| json!({"type": "decided", "by": "ops", "data": {"mail": mail, "more": 1}});
    let test = |at, mail| shop().mock("http", |_: Value| Ok(7)).event(secs(at), decided(mail)).run("approval", ());
    assert_eq!(test(59, 7).output(), "ops");
    assert_eq!(test(61, 7).output(), "nobody");
    assert_eq!(test(1, 8).output(), "nobody");
}

async fn count(from: u32) -> Outcome<u32> {
    flow::call("a", from).await?;
    for number in from..6 {
        if flow::past_is_long() {
            return flow::finally(flow::restart(number), flow::call("b", ())).await;
        }
        flow::sleep(secs(1)).await?;
    }
    Ok(from)
}

#[test]
fn a_restart_sheds_the_past() {
    let run = shop().past_is_long_after(4).run("count", 0);
    assert_eq!(trace(&run), "a@0 b@2 a@2 b@4 a@4");
    assert_eq!(run.output(), 4);
}

async fn restart_in_handler(_: ()) -> Outcome {
    flow::compensate(|| flow::restart::<()>(())).await?;
    flow::call("down", ()).await
}

#[test]
fn a_handler_cannot_restart() {
    let end = shop().run("restart_in_handler", ()).end;
    assert!(matches!(&end, End::Suspended(failure) if failure.detail.contains("cannot restart")), "{end:?}");
}

async fn stall(_: IgnoredAny) -> Outcome {
    pending().await
}

async fn stall_in_block(timeout: Option<u64>) -> Outcome {
    let block = flow::retry(Retry::count(0), pending);
    if let Some(timeout) = timeout { block.timeout(secs(timeout)).await } else { block.await }
}

#[test]
#[should_panic(expected = "awaits something that can never come")]
fn a_stall_is_a_crash() {
    shop().run("stall", ());
}

#[test]
#[should_panic(expected = "awaits something that can never come")]
fn a_stall_in_a_block_is_a_crash() {
    shop().run("stall_in_block", ());
}

#[test]
fn a_block_with_a_timeout_never_stalls() {
    assert!(failure(&shop().run("stall_in_block", 5)).is_timeout());
}

async fn direct(what: String) -> Outcome<()> {
    match &*what {
        "send HTTP" => http::get("https://a.example/").send().map(drop),
        "run SQL" => Ok(Database::new("shop").execute("SELECT 1", params![]).map(drop)?),
        "call a host function" => windlass_guest::host::call("a", &()),
        _ => windlass_guest::progress(&1),
    }
}

fn panic_of(test: impl FnOnce() -> Run + Send + 'static) -> String {
    *std::thread::spawn(|| drop(test())).join().unwrap_err().downcast().unwrap()
}

async fn doubling(number: u64) -> Outcome<Value> {
    flow::call("shop.double", number).await
}

#[test]
fn a_misspelt_mock_is_not_ignored() {
    for name in ["shop.duoble", "double", "store.double"] {
        let message = panic_of(move || shop().mock(name, |_: u64| Ok(0)).run("doubling", 1));
        assert_eq!(
            message,
            format!("nothing used the mock `{name}`, and `shop.double` ran for real; rename or remove it")
        );
    }
    let mocked = shop().mock("shop.double", |_: u64| Ok(0)).mock("shop.in-yaml", |_: u64| Ok(0));
    assert_eq!(*mocked.run("doubling", 1).output(), 0);
    let unreached_child = shop().mock("shop.race", |_: u64| Ok(0));
    assert_eq!(*unreached_child.run("doubling", 1).output(), 2);
}

#[test]
fn a_body_that_tries_a_grant_has_a_bug() {
    testing::on_http(|_| Ok(http::Response::new(200, "")));
    for deed in ["send HTTP", "run SQL", "call a host function", "publish progress"] {
        let message = panic_of(move || shop().run("direct", deed));
        assert!(message.starts_with(&format!("a workflow cannot {deed} itself")), "{message}");
    }
    shop().run("doubling", 1);
    assert!(http::get("https://a.example/").send().is_ok());
}
