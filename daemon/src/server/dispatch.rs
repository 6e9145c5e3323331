//! What each request means.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;

use bearerd_proto::{
    Done, Error, ErrorCode, Mode, Needed, Offer, Request, Result, Status, Verdict, encode_error,
    encode_reply, is_server_url,
};
use serde::Serialize;
use tokio::sync::Notify;
use tracing::debug;

use super::holders::{self, Holders, Session};
use crate::broker::{Accounts, Logins, Reply, Watch, stopping};
use crate::clock::{self, SECOND};
use crate::detached;
use crate::issuer::{self, Complaint, Credentials, Environment};
use crate::secret::SealingKey;
use crate::store::Slots;

pub struct Daemon {
    pub accounts: Accounts,
    logins: Logins,
    slots: Slots,
    pub stop: Notify,
    holders: Holders,
    /// Our own keys, to pass to a holder when we make way for another daemon.
    environment: RefCell<Environment>,
    phase: Cell<Phase>,
    /// The part of `status` that never changes.
    identity: Status,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Serving,
    /// The holders stay, for the next daemon.
    MakingWay,
    Ending,
}

impl Daemon {
    pub fn new(
        accounts: Accounts,
        logins: Logins,
        slots: Slots,
        environment: Environment,
        mode: Mode,
        endpoint: &Path,
    ) -> Self {
        for (identity, credentials) in environment.with_secrets() {
            accounts.offer(identity, credentials.clone());
        }
        let identity = Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            mode,
            started_at: clock::now().wall / SECOND,
            program: detached::program().display().to_string(),
            endpoint: endpoint.display().to_string(),
            holders: Vec::new(),
            warnings: Vec::new(),
            accounts: Vec::new(),
        };
        let (environment, phase) = (RefCell::new(environment), Cell::new(Phase::Serving));
        Self {
            accounts,
            logins,
            slots,
            stop: Notify::new(),
            holders: Holders::default(),
            environment,
            phase,
            identity,
        }
    }

    /// Passes our own keys to a holder, which waits for the next daemon.
    pub fn hand_over(&self) -> Result<()> {
        self.drop_unused_keys();
        let own = &self.environment.borrow().accounts;
        if !own.is_empty() && self.phase.get() == Phase::Serving {
            detached::spawn(&["hold"], own)?;
        }
        self.phase.set(Phase::MakingWay);
        Ok(())
    }

    fn drop_unused_keys(&self) {
        self.environment.borrow_mut().accounts.retain(|keys| {
            let in_use = |credentials: &Rc<Credentials>| {
                self.accounts.has_secret(&keys.identity.id, &credentials.sealing_key)
            };
            keys.credentials.as_ref().is_some_and(in_use)
        });
    }

    /// Finishes the running flights, and sends the holders home if we were told to stop for good.
    pub async fn drain(&self) {
        if self.phase.get() == Phase::Serving {
            self.phase.set(Phase::MakingWay);
        }
        tokio::join!(self.accounts.drain(), self.logins.drain());
        if self.phase.get() == Phase::Ending {
            self.accounts.drop_keys();
            self.holders.see_off().await;
        }
    }

    fn lacking(&self, offers: &[Offer]) -> Result<Vec<(usize, SealingKey)>> {
        // A holder that heard "not needed" from a daemon on its way out would take the keys with it.
        if self.phase.get() == Phase::Serving {
            holders::lacking(&self.accounts, offers)
        } else {
            Err(stopping())
        }
    }

    pub fn admit_holder(&self, offers: &[Offer], pid: u32) -> Result<Session> {
        Ok(self.holders.admit(&self.accounts, pid, offers, self.lacking(offers)?))
    }

    /// The reply to a plain fetch of a cached token.
    pub fn answer_at_once(&self, request: &Request) -> Option<Reply> {
        match request {
            Request::Token { account: Some(url), refused: None } if is_server_url(url) => {
                self.logins.cached(url)
            }
            Request::Token { account, refused: None } => self.accounts.cached(account.as_deref()),
            _ => None,
        }
    }

    pub async fn answer(self: &Rc<Self>, request: Request) -> Reply {
        let daemon = self.clone();
        let answer = match request {
            Request::Token { account: Some(url), refused } if is_server_url(&url) => {
                self.logins.token(&url, refused.as_deref(), false).await
            }
            Request::Recheck { account } => self.logins.token(&account, None, true).await,
            Request::Login(request) => {
                to_the_end(async move { daemon.logins.login(request).await }).await
            }
            Request::AwaitLogin { account } => self.logins.await_login(&account).await.map(done),
            Request::Redirect { account, url } => {
                self.logins.redirect(&account, &url).await.map(done)
            }
            Request::Logout { account } => {
                to_the_end(async move { daemon.logins.logout(&account).await }).await
            }
            Request::Revoke { account } | Request::Forget { account }
                if is_server_url(&account) =>
            {
                Err(Error::new(
                    ErrorCode::BadRequest,
                    "that is a login; `bearerd logout URL` revokes and clears it",
                ))
            }
            Request::Token { account, refused } => {
                self.accounts.token(account.as_deref(), refused.as_deref()).await
            }
            Request::Pace { account, call } => self.accounts.pace(&account, &call).await,
            Request::Recognize { account, token } => {
                self.accounts.recognize(&account, &token).map(|known| reply(&known))
            }
            Request::Judge { account, status, body } => self.judge(&account, status, &body),
            Request::StoreLoad { name } => self.slots.load(name).await.map(|text| reply(&text)),
            Request::StoreSave { name, text } => self.slots.save(name, text).await.map(done),
            Request::StoreClear { name } => self.slots.clear(name).await.map(done),
            Request::Status => Ok(reply(&self.status().await)),
            Request::Revoke { account } => {
                to_the_end(async move { daemon.accounts.revoke(&account).await }).await
            }
            Request::Forget { account } => {
                to_the_end(async move {
                    daemon.accounts.forget(&account).await.inspect(|_| daemon.drop_unused_keys())
                })
                .await
            }
            Request::Stop { keep_keys } => self.begin_to_stop(keep_keys).map(done),
            Request::Offer { offers } => self.lacking(&offers).map(|lacking| {
                reply(&Needed {
                    needed: lacking.into_iter().map(|(position, _)| position).collect(),
                })
            }),
            Request::Hold { .. } | Request::Watch { .. } | Request::Unknown => {
                Err(Error::new(ErrorCode::BadRequest, "unknown `op`"))
            }
        };
        answer.unwrap_or_else(|error| {
            debug!(code = ?error.code, "a request failed");
            encode_error(&error).into()
        })
    }

    pub async fn watch(&self, account: Option<&str>) -> Result<Box<dyn Watch>> {
        match account {
            Some(url) if is_server_url(url) => self.logins.watch(url).await,
            _ => self.accounts.watch(account),
        }
    }

    fn judge(&self, account: &str, status: u16, body: &str) -> Result<Reply> {
        let issuer =
            if is_server_url(account) { String::new() } else { self.accounts.issuer(account)? };
        let complaint = issuer::api_of(&issuer).complaint(status, body.as_bytes());
        Ok(reply(&Verdict { refused: complaint == Some(Complaint::DeadToken) }))
    }

    fn begin_to_stop(&self, keep_keys: bool) -> Result<()> {
        if keep_keys {
            self.hand_over()?;
        } else {
            self.phase.set(Phase::Ending);
        }
        self.stop.notify_one();
        Ok(())
    }

    async fn status(&self) -> Status {
        let logins = self.logins.status().await;
        let unsaved = self.logins.save_error().map(|error| error.message);
        Status {
            holders: self.holders.pids(),
            warnings: self.accounts.warnings().into_iter().chain(unsaved).collect(),
            accounts: [self.accounts.status(), logins].concat(),
            ..self.identity.clone()
        }
    }
}

fn done((): ()) -> Reply {
    reply(&Done {})
}

fn reply(body: &impl Serialize) -> Reply {
    encode_reply(body).into()
}

/// Runs a change as a task of its own, so that evicting its caller cannot leave it half done.
async fn to_the_end<T: Serialize + 'static>(
    change: impl Future<Output = Result<T>> + 'static,
) -> Result<Reply> {
    tokio::task::spawn_local(change).await.map_err(|_| stopping())?.map(|body| reply(&body))
}
