//! How long links and sessions last, and what they cost the store.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use windlass::service::Access;
use windlass::store::{Register, Store};
use windlass::{Hosting, MemoryStore, PostgresStore, ServiceHost, SledStore};
use windlass_test_support::{Answer, Api, Folder, Postgres};

use crate::setup::*;

const MINUTE: Duration = Duration::from_secs(60);

struct Served {
    host: ServiceHost,
    url: String,
}

impl Served {
    /// With no lease to renew, its clock goes by tokio's alone.
    async fn on(store: Arc<dyn Store>) -> Self {
        let runtime = builder().shared_store(store).hosting(Hosting::Nothing).start().await.unwrap();
        let host = ServiceHost::with_token(runtime, "");
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, host.router()).into_future());
        Self { host, url }
    }

    async fn code(&self, access: &Access) -> String {
        let link = self.host.sign_in_link("https://flows.example", access).await.unwrap();
        link.strip_prefix("https://flows.example/console/#code=").unwrap().into()
    }

    async fn send(&self, method: &'static str, route: &'static str, token: &str) -> Answer {
        let api = Api::new(&self.url, token);
        tokio::task::spawn_blocking(move || api.try_send(method, route, "").unwrap()).await.unwrap()
    }

    async fn redeem(&self, code: &str) -> Answer {
        self.send("POST", "/v1/sign-in", code).await
    }

    async fn accepts(&self, token: &str) -> bool {
        self.send("GET", "/v1/access", token).await.status == 200
    }

    async fn record(&self) -> Register {
        self.host.runtime().store().read("access/tokens").await.unwrap().unwrap()
    }
}

async fn let_pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

async fn links_and_sessions_expire(store: impl Store) {
    let served = Served::on(Arc::new(store)).await;
    let prompt = served.code(&Access::Operator).await;
    let size_of_one = served.record().await.bytes.len();
    let late = served.code(&Access::Operator).await;

    let_pass(10 * MINUTE).await;
    let session = served.redeem(&prompt).await.json(201);
    let token = session["token"].as_str().unwrap();
    let_pass(5 * MINUTE).await;
    assert_eq!(served.redeem(&late).await.status, 401);
    let_pass(11 * 60 * MINUTE).await;
    assert!(served.accepts(token).await);
    let_pass(55 * MINUTE).await;
    assert!(!served.accepts(token).await);

    served.code(&Access::Operator).await;
    assert!(served.record().await.bytes.len() < size_of_one + 20, "what has expired is cleared away");
}

#[tokio::test]
async fn links_and_sessions_expire_on_sled() {
    let folder = Folder::new();
    links_and_sessions_expire(SledStore::open(folder.join("store")).unwrap()).await;
}

#[tokio::test]
async fn links_and_sessions_expire_on_postgres() {
    let Some(server) = Postgres::start() else { return };
    links_and_sessions_expire(PostgresStore::connect(&server.url()).await.unwrap()).await;
}

#[tokio::test]
async fn guesses_write_nothing() {
    let served = Served::on(Arc::new(MemoryStore::new())).await;
    let code = served.code(&Access::Operator).await;
    let before = served.record().await.version;
    let mut random = fastrand::Rng::with_seed(1);
    for length in 0..code.len() {
        let guess: String = code.chars().take(length).chain([random.uppercase()]).collect();
        assert_eq!(served.redeem(&guess).await.status, 401);
    }
    assert_eq!(served.record().await.version, before);
    assert_eq!(served.redeem(&code).await.status, 201);
}

#[tokio::test]
async fn a_tenant_that_makes_links_without_end_displaces_only_its_own() {
    let served = Served::on(Arc::new(MemoryStore::new())).await;
    let acme = Access::Tenant("acme".into());
    let operators = served.code(&Access::Operator).await;
    let session = served.redeem(&served.code(&acme).await).await.json(201);
    let mut codes = Vec::new();
    for _ in 0..101 {
        codes.push(served.code(&acme).await);
    }
    assert_eq!(served.redeem(&codes[0]).await.status, 401);
    for code in [&codes[1], &codes[100], &operators] {
        assert_eq!(served.redeem(code).await.status, 201);
    }
    assert!(served.accepts(session["token"].as_str().unwrap()).await);
}
