//! Bodies pass through a component as they come, and what it publishes reaches whoever follows its instance.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};
use windlass::{Bundle, Context, Hosting, MemoryStore, Problem, Secret, Status, Streamed};
use windlass_test_support::PATIENCE;

use crate::setup::*;
use crate::stores::on_both_stores;

const MEBIBYTE: usize = 1 << 20;

async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    url
}

/// A server whose one reply is what the test sends, and ends when the sender is dropped.
async fn dripping() -> (String, mpsc::UnboundedSender<Result<&'static str, &'static str>>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let receiver = Arc::new(Mutex::new(receiver));
    let chunks = move || stream::unfold(receiver.clone(), async |it| Some((it.clone().lock().await.recv().await?, it)));
    (serve(Router::new().route("/", get(move || std::future::ready(Body::from_stream(chunks()))))).await, sender)
}

fn value_of(item: Option<windlass::Result<Streamed>>) -> Value {
    let Some(Ok(Streamed::Progress { value, .. })) = item else { panic!("{item:?}") };
    json!(value)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_reaches_another_host_before_the_next_is_sent_and_a_cut_secret_does_not() {
    on_both_stores(async |store| {
        let (url, model) = dripping().await;
        let bundle = callable(component("rust-probe").allow_http([&url]).secrets(["key"]), &["relay"]);
        let host = store.builder().lease(PATIENCE).secret("key", Secret::new("sk-made-up"));
        let host = host.bundle(bundle).start().await.unwrap();
        let other = store.builder().hosting(Hosting::Nothing).start().await.unwrap();
        let instance = host.start_with_id("relay", "a", &json!({"url": url})).await.unwrap();
        let mut followed = pin!(other.instance("a").stream(0));

        model.send(Ok("one\nyour key is sk-ma")).unwrap();
        let Some(Ok(Streamed::Progress { next, value, .. })) = patiently(followed.next()).await else { panic!() };
        assert_eq!(json!(value), "one");
        model.send(Ok("de-up\n")).unwrap();
        assert_eq!(value_of(patiently(followed.next()).await), "your key is [secret]");
        drop(model);
        assert_eq!(patiently(followed.next()).await.unwrap().unwrap(), Streamed::End(Status::Completed));
        assert_eq!(value_of(pin!(instance.stream(next)).next().await), "your key is [secret]");
        host.shutdown().await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_breaks_off_is_an_error() {
    let (url, server) = dripping().await;
    let bundle = callable(component("rust-probe").allow_http([&url]), &["relay"]);
    let runtime = builder().store(MemoryStore::new()).bundle(bundle).start().await.unwrap();
    let instance = runtime.start("relay", &json!({"url": url})).await.unwrap();
    server.send(Ok("one\n")).unwrap();
    patiently(pin!(instance.stream(0)).next()).await;
    server.send(Err("gone")).unwrap();
    assert_eq!(instance.output::<Value>().await.unwrap()["error"]["permanent"], false);
}

#[tokio::test(flavor = "multi_thread")]
async fn bodies_above_the_memory_of_a_call_pass_through_it() {
    let chunks = || stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![b'x'; MEBIBYTE]))).take(40);
    let count = async |body: Body| {
        let bytes = body.into_data_stream().try_fold(0, async |sum, chunk| Ok(sum + chunk.len())).await.unwrap();
        if bytes == 20 * MEBIBYTE { axum::http::StatusCode::OK } else { axum::http::StatusCode::BAD_REQUEST }
    };
    let url =
        serve(Router::new().route("/", get(move || async move { Body::from_stream(chunks()) }).merge(post(count))))
            .await;
    let bundle = callable(component("rust-probe").allow_http([&url]).memory(8 * MEBIBYTE), &["download", "upload"]);
    let runtime = builder().store(MemoryStore::new()).bundle(bundle).start().await.unwrap();
    assert_eq!(attempt(&runtime, "download", json!({"url": url})).await, Ok(json!({"bytes": 40 * MEBIBYTE})));
    assert_eq!(
        attempt(&runtime, "upload", json!({"url": url, "bytes": 20 * MEBIBYTE})).await,
        Ok(json!({"status": 200}))
    );
}

#[tokio::test]
async fn a_flood_of_progress_arrives_whole_and_a_retry_voids_it() {
    let flood = async |context: Context, _: Value| {
        for number in 0..300 {
            context.progress(format!("{number:2000}").into()).await?;
        }
        if context.attempt() == 1 { Err(Problem::custom("https://shop.example/busy", 503)) } else { Ok(()) }
    };
    let tasks = "  - it: {try: [it: {call: flood}], catch: {retry: {limit: {attempt: {count: 2}}}}}";
    let bundle: Bundle = flows(&[("w", tasks)]);
    let runtime = builder().store(MemoryStore::new()).activity("flood", flood).bundle(bundle).start().await.unwrap();
    let items: Vec<_> = patiently(runtime.start("w", &()).await.unwrap().stream(0).try_collect()).await.unwrap();
    assert_eq!(items.len(), 602);
    assert!(matches!(&items[300], Streamed::Again { task, .. } if &**task == "/do/0/it"), "{:?}", items[300]);
    assert_eq!(value_of(Some(Ok(items[600].clone()))).as_str().unwrap().trim(), "299");
}
