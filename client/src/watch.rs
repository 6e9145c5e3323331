//! Watcher an account's token, through restarts of the daemon.

use std::time::{Duration, Instant};

use bearerd_proto::{Error, ErrorCode, Request, Result, Token};

use crate::connection::{Connection, Io};
use crate::requester::Requester;

/// Keeps a daemon that is stopping, or crashing, from being asked in a tight loop.
const PAUSE: Duration = Duration::from_millis(100);
/// An attempt may run a process, so the waits between failures double up to this.
const LONGEST_BACKOFF_SECONDS: u64 = 8;

/// The state of one watch.
pub(crate) struct Watcher<'a, D> {
    requester: &'a Requester<D>,
    account: String,
    /// The account of the first token. A watch never moves to another.
    pinned: Option<String>,
    connection: Option<Connection<D>>,
    /// The token that the caller has already, which a new connection repeats.
    last_given: Option<String>,
    /// A time and not a length, so that a caller who keeps cancelling does not put it off for ever.
    next_attempt: Instant,
    backoff_seconds: u64,
}

impl<'a, D: Io> Watcher<'a, D> {
    pub fn new(requester: &'a Requester<D>, account: &str) -> Self {
        Self {
            requester,
            account: account.into(),
            pinned: None,
            connection: None,
            last_given: None,
            next_attempt: Instant::now(),
            backoff_seconds: 0,
        }
    }

    pub async fn next(&mut self) -> Result<Token> {
        loop {
            let news = match &mut self.connection {
                Some(connection) => {
                    let line = connection.receive(Request::FOR_EVER).await;
                    // The line may have lain unread, and only a fresh one relates another
                    // machine's clock to ours.
                    let is_news = |it: &Token| self.last_given.as_ref() != Some(&it.access_token);
                    let needs_fetch = self.requester.is_given() && line.as_ref().is_ok_and(is_news);
                    // If the variables have changed, the command must be asked again.
                    if needs_fetch || self.requester.id_of(&self.account) != self.pinned {
                        self.connection = None;
                        continue;
                    }
                    self.handle_line(line)?
                }
                None => Some(self.begin().await.inspect_err(|error| self.back_off(error))?),
            };
            if let Some(token) = news
                && self.last_given.as_ref() != Some(&token.access_token)
            {
                self.last_given = Some(token.access_token.clone());
                return Ok(token);
            }
        }
    }

    /// The token on a line from the daemon, or `None` if the watch must connect again.
    fn handle_line(&mut self, line: Result<Token>) -> Result<Option<Token>> {
        match line {
            Ok(token) => {
                self.backoff_seconds = 0;
                Ok(Some(token))
            }
            Err(error) if error.keeps_watch_open() => Err(error),
            // An ordinary fetch gives the same failure, or cures it by starting the daemon.
            Err(error) if is_lost(&error) || error.start_may_help() => {
                (self.connection, self.next_attempt) = (None, Instant::now() + PAUSE);
                Ok(None)
            }
            Err(error) => {
                self.back_off(&error);
                Err(error)
            }
        }
    }

    fn back_off(&mut self, error: &Error) {
        self.backoff_seconds = (self.backoff_seconds * 2).clamp(1, LONGEST_BACKOFF_SECONDS);
        let seconds = error.retry_after.unwrap_or(self.backoff_seconds).max(1);
        let wait = Duration::from_secs(seconds).min(Request::FOR_EVER);
        (self.connection, self.next_attempt) = (None, Instant::now() + wait);
    }

    async fn begin(&mut self) -> Result<Token> {
        D::sleep(self.next_attempt.saturating_duration_since(Instant::now())).await;
        let token = self.requester.token(&self.account, None).await?;
        let pinned = self.pinned.get_or_insert_with(|| token.id.clone());
        if *pinned != token.id {
            return Err(Error::setup(format!(
                "the environment now means {}, but this watch began on {pinned}",
                token.id
            ))
            .remedy("begin a new one"));
        }
        match self.requester.open(&Request::Watch { account: Some(token.id.clone()) }).await {
            Ok(connection) => self.connection = Some(connection),
            Err(error) if is_lost(&error) => self.next_attempt = Instant::now() + PAUSE,
            Err(error) => return Err(error),
        }
        Ok(token)
    }
}

fn is_lost(error: &Error) -> bool {
    matches!(error.code, ErrorCode::Busy | ErrorCode::NoDaemon | ErrorCode::NoAnswer)
}
