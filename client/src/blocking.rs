//! The client for threads.

use std::io::{self, Read, Write};
use std::path::Path;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, SystemTime};

use bearerd_proto::{Paths, Request, Result, Status, Token};
use serde::de::DeserializeOwned;

use crate::connection::Io;
use crate::launcher::Launcher;
use crate::requester::Requester;
use crate::transport::Stream;
use crate::turn::now;
use crate::watch::Watcher;

/// A blocking client. Share one between threads: it keeps its connections and reconnects by itself.
pub struct Client(Requester<Blocking>);

impl Client {
    /// A client of this user's daemon. Nothing is started until a token is asked for.
    pub fn new() -> Result<Self> {
        Requester::from_env().map(Self)
    }

    /// A client of the daemon at `paths`, which `launcher` can start.
    pub fn with(paths: &Paths, launcher: Launcher) -> Result<Self> {
        Requester::new(paths, launcher).map(Self)
    }

    /// A working token for `account`, which is a name such as `ls`, or an id.
    pub fn token(&self, account: &str) -> Result<Token> {
        block_on(self.0.token(account, None))
    }

    /// Waits for a turn in the call budget that all processes on the key share, and gives the token
    /// to make `call` with, at once. `call` is the issuer's name for it, such as the TR code
    /// `t1102`. If the turn is too far off, the error is `RateLimited`.
    pub fn pace(&self, account: &str, call: &str) -> Result<Token> {
        block_on(self.0.pace(account, call))
    }

    /// [`pace`](Self::pace) for an HTTP request, which the daemon names. It is shown neither the
    /// query nor any header but those that name a call. A login's token comes at once.
    pub fn pace_request(
        &self,
        account: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
    ) -> Result<Token> {
        self.pace_request_since(now(), account, method, path, headers)
    }

    /// [`pace_request`](Self::pace_request) for a call whose time began at `asked_at`. Give a
    /// resend the time of its first try, so that an order is never sent late.
    pub fn pace_request_since(
        &self,
        asked_at: SystemTime,
        account: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
    ) -> Result<Token> {
        block_on(self.0.pace_request(account, method, path, headers, asked_at))
    }

    /// Reports that the API refused `token`, and waits 0.25 s at most for the issuer to replace it.
    /// Starts nothing.
    pub fn report(&self, token: &Token) -> Result<()> {
        block_on(self.0.report(token))
    }

    /// Reports that the API refused `token`, and gets the one to use instead.
    pub fn refused(&self, token: &Token) -> Result<Token> {
        block_on(self.0.token(&token.id, Some(&token.access_token)))
    }

    /// Whether the API's response to a call with `token` says that the token was refused. Such a
    /// call did not run, and is the only kind that is safe to send again.
    pub fn is_refusal(&self, token: &Token, status: u16, body: &[u8]) -> Result<bool> {
        block_on(self.0.is_refusal(token, status, body))
    }

    /// The current token, and then each new one as soon as there is one. It never ends: after a
    /// failure, the next item waits as long as is right and tries again.
    pub fn watch(&self, account: &str) -> impl Iterator<Item = Result<Token>> + use<'_> {
        let mut watcher = Watcher::new(&self.0, account);
        std::iter::from_fn(move || Some(block_on(watcher.next())))
    }

    /// The daemon and its accounts. Starts nothing.
    pub fn status(&self) -> Result<Status> {
        self.call(&Request::Status)
    }

    /// Sends any request as it is. Starts nothing.
    pub fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        block_on(self.0.call(request))
    }

    pub(crate) fn call_slot<T: DeserializeOwned>(
        &self,
        name: &str,
        request: &Request,
    ) -> Result<T> {
        block_on(self.0.call_slot(name, request))
    }
}

/// Runs logic whose every wait blocks the thread, so that one poll completes it.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("the blocking stream never yields"),
    }
}

struct Blocking {
    stream: Stream,
    time_limit: Duration,
}

impl Blocking {
    /// The time-out is kept between requests, to spare each one a system call.
    fn within(&mut self, time_limit: Duration) -> io::Result<&mut Stream> {
        if time_limit != self.time_limit {
            self.stream.set_read_timeout(Some(time_limit))?;
            self.time_limit = time_limit;
        }
        Ok(&mut self.stream)
    }
}

impl Io for Blocking {
    async fn connect(endpoint: &Path) -> io::Result<Self> {
        Ok(Self { stream: crate::transport::connect(endpoint)?, time_limit: Duration::ZERO })
    }

    async fn write_all(&mut self, bytes: &[u8], time_limit: Duration) -> io::Result<()> {
        self.within(time_limit)?.write_all(bytes)
    }

    async fn read(&mut self, buffer: &mut [u8], time_limit: Duration) -> io::Result<usize> {
        self.within(time_limit)?.read(buffer)
    }

    async fn sleep(duration: Duration) {
        std::thread::sleep(duration);
    }

    async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
        work()
    }
}
