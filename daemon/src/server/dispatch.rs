//! What each request means.

use std::path::Path;
use std::rc::Rc;

use bearerd_proto::{
    Done, Error, ErrorCode, Mode, Request, Result, Status, encode_error, encode_reply,
};
use serde::Serialize;
use tokio::sync::Notify;
use tracing::debug;

use crate::broker::{Accounts, Reply};
use crate::clock::{self, SECOND};

pub struct Daemon {
    pub accounts: Accounts,
    pub stop: Notify,
    /// The part of `status` that never changes.
    identity: Status,
}

impl Daemon {
    pub fn new(accounts: Accounts, mode: Mode, endpoint: &Path) -> Self {
        let identity = Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            mode,
            started_at: clock::now().wall / SECOND,
            program: std::env::current_exe().unwrap_or_default().display().to_string(),
            endpoint: endpoint.display().to_string(),
            warnings: Vec::new(),
            accounts: Vec::new(),
        };
        Self { accounts, stop: Notify::new(), identity }
    }

    /// The reply to a plain fetch of a cached token.
    pub fn answer_at_once(&self, request: &Request) -> Option<Reply> {
        match request {
            Request::Token { account, refused: None } => self.accounts.cached(account.as_deref()),
            _ => None,
        }
    }

    pub async fn answer(self: &Rc<Self>, request: Request) -> Reply {
        let daemon = self.clone();
        let answer = match request {
            Request::Token { account, refused } => {
                self.accounts.token(account.as_deref(), refused.as_deref()).await
            }
            Request::Status => Ok(reply(&self.status())),
            Request::Revoke { account } => {
                to_the_end(async move { daemon.accounts.revoke(&account).await }).await
            }
            Request::Forget { account } => {
                to_the_end(async move { daemon.accounts.forget(&account).await }).await
            }
            Request::Stop => {
                self.stop.notify_one();
                Ok(reply(&Done {}))
            }
            Request::Unknown => Err(Error::new(ErrorCode::BadRequest, "unknown `op`")),
        };
        answer.unwrap_or_else(|error| {
            debug!(code = ?error.code, "a request failed");
            encode_error(&error).into()
        })
    }

    fn status(&self) -> Status {
        Status {
            warnings: self.accounts.warnings(),
            accounts: self.accounts.status(),
            ..self.identity.clone()
        }
    }
}

fn reply(body: &impl Serialize) -> Reply {
    encode_reply(body).into()
}

/// Runs a change as a task of its own, so that evicting its caller cannot leave it half done.
async fn to_the_end<T: Serialize + 'static>(
    change: impl Future<Output = Result<T>> + 'static,
) -> Result<Reply> {
    let stopping = |_| Error::new(ErrorCode::Busy, "the daemon is stopping; connect again");
    tokio::task::spawn_local(change).await.map_err(stopping)?.map(|body| reply(&body))
}
