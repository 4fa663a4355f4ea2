//! An open connection, and a pool of them.

use std::sync::Arc;

use deadpool::managed::{self, Metrics, PoolError, RecycleError, RecycleResult};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};
use tokio_postgres::types::Type;
use tokio_postgres::{AsyncMessage, Client, Config, Notification};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::Server;

/// Notifications are hints, so those that nobody takes are dropped.
const QUEUED_NOTIFICATIONS: usize = 4096;
/// The server keeps no more of an application's name.
const NAME_BYTES: usize = 63;

/// Dropping it closes the socket, even in the middle of a request.
pub struct Connection {
    client: Client,
    /// Ends when the connection does.
    pub notifications: mpsc::Receiver<Notification>,
    /// Statements that give a pooler's next session what the driver expects to find there.
    pub restoration: Mutex<String>,
    /// As much of it as the server keeps unchanged.
    application_name: String,
    is_direct: OnceCell<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Connection {
    /// The current async runtime serves it.
    pub(super) async fn open(config: &Config, tls: MakeRustlsConnect) -> Result<Self, tokio_postgres::Error> {
        let (client, mut socket) = config.connect(tls).await?;
        let (notify, notifications) = mpsc::channel(QUEUED_NOTIFICATIONS);
        let serve = async move {
            while let Some(Ok(message)) = std::future::poll_fn(|task| socket.poll_message(task)).await {
                if let AsyncMessage::Notification(notification) = message {
                    drop(notify.try_send(notification));
                }
            }
        };
        let name = config.get_application_name().unwrap_or_default().chars();
        Ok(Self {
            client,
            notifications,
            restoration: Mutex::default(),
            application_name: name.take(NAME_BYTES).take_while(|letter| (' '..='~').contains(letter)).collect(),
            is_direct: OnceCell::new(),
            _task: AbortOnDropHandle::new(tokio::spawn(serve)),
        })
    }

    /// Whether the server's session began with this connection, and so ends with it. A pooler logs in by itself, and
    /// sets its client's name only afterwards.
    pub async fn is_direct(&self) -> Result<bool, tokio_postgres::Error> {
        let question = "SELECT source = 'client' AND starts_with(reset_val, $1) FROM pg_catalog.pg_settings
            WHERE name = 'application_name'";
        let ask = async || self.query_typed_one(question, &[(&self.application_name, Type::TEXT)]).await?.try_get(0);
        self.is_direct.get_or_try_init(ask).await.copied()
    }
}

impl std::ops::Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

pub struct Connector {
    server: Arc<Server>,
}

impl managed::Manager for Connector {
    type Type = Connection;
    type Error = String;

    async fn create(&self) -> Result<Connection, String> {
        self.server.connect().await
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<String> {
        if connection.is_closed() { Err(RecycleError::message("it is closed")) } else { Ok(()) }
    }
}

/// A connection that goes back to its pool when it is dropped.
pub type Pooled = managed::Object<Connector>;

pub struct Pool(managed::Pool<Connector>);

impl Pool {
    pub fn new(server: Arc<Server>, size: usize) -> Self {
        let builder = managed::Pool::builder(Connector { server }).max_size(size);
        Self(builder.build().expect("it has no timeouts, which would need a runtime"))
    }

    pub async fn get(&self) -> Result<Pooled, String> {
        self.0.get().await.map_err(|error| match error {
            PoolError::Backend(cause) => cause,
            other => other.to_string(),
        })
    }

    pub fn close_idle(&self) {
        self.0.retain(|_, _| false);
    }
}

/// Closes its connection when it is dropped, unless that was found fit to go back to the pool.
pub struct Suspect(Option<Pooled>);

impl Suspect {
    pub fn new(connection: Pooled) -> Self {
        Self(Some(connection))
    }

    pub fn give_back(mut self) {
        self.0.take();
    }
}

impl std::ops::Deref for Suspect {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.as_ref().expect("it is taken only at the end")
    }
}

impl Drop for Suspect {
    fn drop(&mut self) {
        self.0.take().map(Pooled::take);
    }
}
