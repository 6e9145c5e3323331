//! The client for tokio tasks.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bearerd_proto::{Paths, Request, Result, Status, Token};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::connection::Io;
use crate::launcher::Launcher;
use crate::requester::Requester;
use crate::transport::{AsyncStream, connect_async};
use crate::turn::now;
use crate::watch::Watcher;

/// [`Client`](crate::Client) for tokio. Share one between tasks. Any call may be cancelled.
pub struct AsyncClient(Requester<AsyncStream>);

impl AsyncClient {
    /// A client of this user's daemon. Nothing is started until a token is asked for.
    pub fn new() -> Result<Self> {
        Requester::from_env().map(Self)
    }

    /// A client of the daemon at `paths`, which `launcher` can start.
    pub fn with(paths: &Paths, launcher: Launcher) -> Result<Self> {
        Requester::new(paths, launcher).map(Self)
    }

    /// A working token for `account`, which is a name such as `ls`, or an id.
    pub async fn token(&self, account: &str) -> Result<Token> {
        self.0.token(account, None).await
    }

    /// See [`Client::pace`](crate::Client::pace). Cancelling it gives up the place in the queue.
    pub async fn pace(&self, account: &str, call: &str) -> Result<Token> {
        self.0.pace(account, call).await
    }

    /// See [`Client::pace_request`](crate::Client::pace_request).
    pub async fn pace_request(
        &self,
        account: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
    ) -> Result<Token> {
        self.pace_request_since(now(), account, method, path, headers).await
    }

    /// See [`Client::pace_request_since`](crate::Client::pace_request_since).
    pub async fn pace_request_since(
        &self,
        asked_at: SystemTime,
        account: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
    ) -> Result<Token> {
        self.0.pace_request(account, method, path, headers, asked_at).await
    }

    /// See [`Client::report`](crate::Client::report).
    pub async fn report(&self, token: &Token) -> Result<()> {
        self.0.report(token).await
    }

    /// Reports that the API refused `token`, and gets the one to use instead.
    pub async fn refused(&self, token: &Token) -> Result<Token> {
        self.0.token(&token.id, Some(&token.access_token)).await
    }

    /// See [`Client::is_refusal`](crate::Client::is_refusal).
    pub async fn is_refusal(&self, token: &Token, status: u16, body: &[u8]) -> Result<bool> {
        self.0.is_refusal(token, status, body).await
    }

    /// See [`Client::watch`](crate::Client::watch).
    pub fn watch(&self, account: &str) -> AsyncWatch<'_> {
        AsyncWatch(Watcher::new(&self.0, account))
    }

    /// [`watch`](Self::watch) for the command itself, which has just checked the account of `first`.
    #[doc(hidden)]
    pub fn watch_from(&self, first: &Token) -> AsyncWatch<'_> {
        self.0.assume(&first.id);
        self.watch(&first.id)
    }

    /// The daemon and its accounts. Starts nothing.
    pub async fn status(&self) -> Result<Status> {
        self.call(&Request::Status).await
    }

    /// Sends any request as it is. Starts nothing.
    pub async fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.0.call(request).await
    }
}

/// The tokens of one account, as they come.
pub struct AsyncWatch<'a>(Watcher<'a, AsyncStream>);

impl AsyncWatch<'_> {
    /// The current token at first, and after that the next one.
    pub async fn next(&mut self) -> Result<Token> {
        self.0.next().await
    }
}

impl Io for AsyncStream {
    async fn connect(endpoint: &Path) -> io::Result<Self> {
        connect_async(endpoint).await
    }

    async fn write_all(&mut self, bytes: &[u8], time_limit: Duration) -> io::Result<()> {
        timeout(time_limit, AsyncWriteExt::write_all(self, bytes)).await?
    }

    async fn read(&mut self, buffer: &mut [u8], time_limit: Duration) -> io::Result<usize> {
        timeout(time_limit, AsyncReadExt::read(self, buffer)).await?
    }

    async fn sleep(duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
        match tokio::task::spawn_blocking(work).await {
            Ok(result) => result,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }
}
