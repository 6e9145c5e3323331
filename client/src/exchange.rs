//! What a client does to get an answer, written once for the blocking and the tokio driver.
//!
//! A connection leaves the pool for a whole request and returns only after its reply. So callers
//! never read each other's replies, and one that is cancelled takes its connection with it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use bearerd_proto::{
    ErrorCode, LONGEST_REFUSAL, PaceRequest, Paths, Request, Result, Status, Stored, Token,
    Verdict, is_account_id,
};
use serde::de::DeserializeOwned;

use crate::connection::{Connection, Driver};
use crate::launcher::Launcher;
use crate::transport;

const MAX_IDLE_CONNECTIONS: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Exchange<D> {
    endpoint: PathBuf,
    launcher: Launcher,
    idle: Mutex<Vec<Connection<D>>>,
    drops: AtomicU64,
    /// Once a name has meant an account, it means that account for good.
    ids: Mutex<HashMap<String, String>>,
}

impl<D: Driver> Exchange<D> {
    pub fn new(paths: &Paths, launcher: Launcher) -> Result<Self> {
        let endpoint = transport::endpoint(paths)?;
        let (idle, drops, ids) = Default::default();
        Ok(Self { endpoint, launcher, idle, drops, ids })
    }

    pub fn drops(&self) -> u64 {
        self.drops.load(Relaxed)
    }

    fn id_of(&self, account: &str) -> Option<String> {
        let known = lock(&self.ids).get(account).cloned();
        known.or_else(|| is_account_id(account).then(|| account.to_owned()))
    }

    pub async fn token(&self, account: &str, refused: Option<&str>) -> Result<Token> {
        let id = self.id_of(account);
        let refused = refused.map(str::to_owned);
        if id.is_some() {
            let request = Request::Token { account: id.clone(), refused: refused.clone() };
            match self.call(&request).await {
                Err(error) if error.start_may_help() => {}
                answer => return answer,
            }
        }
        let token = self.launch(id.unwrap_or_else(|| account.to_owned()), refused).await?;
        lock(&self.ids).insert(account.to_owned(), token.id.clone());
        Ok(token)
    }

    pub async fn pace(&self, account: &str, call: &str) -> Result<Token> {
        let asked_at_ms = UNIX_EPOCH.elapsed().ok().and_then(|now| now.as_millis().try_into().ok());
        let id = match self.id_of(account) {
            Some(id) => id,
            None => self.token(account, None).await?.id,
        };
        let request = Request::Pace(PaceRequest {
            account: id.clone(),
            call: call.to_owned(),
            asked_at_ms,
            ..PaceRequest::default()
        });
        self.call_about(&id, &request).await
    }

    /// Sends a request about the account `id`, and brings the daemon its keys if that may help.
    async fn call_about<T: DeserializeOwned>(&self, id: &str, request: &Request) -> Result<T> {
        match self.call(request).await {
            Err(error) if error.start_may_help() => self.token(id, None).await?,
            answer => return answer,
        };
        self.call(request).await
    }

    /// Sends a request about the slot `name`, and starts the daemon if none runs.
    pub async fn call_slot<T: DeserializeOwned>(&self, name: &str, request: &Request) -> Result<T> {
        match self.call(request).await {
            Err(error) if error.code == ErrorCode::NoDaemon => {}
            answer => return answer,
        }
        let (launcher, name) = (self.launcher.clone(), name.to_owned());
        // Unlike `start`, this does not fail over a mistake in a broker's variables.
        let load = move || launcher.run::<Stored>(&["store", "load", "--json", "--", &name], None);
        D::unblock(load).await??;
        self.call(request).await
    }

    async fn launch(&self, account: String, refused: Option<String>) -> Result<Token> {
        let run = |launcher: Launcher| {
            let (account, refused) = (account.clone(), refused.clone());
            D::unblock(move || launcher.token(&account, refused.as_deref()))
        };
        match run(self.launcher.clone()).await {
            Ok(answer) => answer,
            // Desktop hosts pass on a short PATH, but a running daemon knows where it is installed.
            Err(not_run) => match self.call::<Status>(&Request::Status).await {
                Ok(status) => run(Launcher::program(status.program)).await?,
                Err(_) => Err(not_run),
            },
        }
    }

    /// Sends one request, connecting again for as long as the daemon drops the connection.
    pub async fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let (line, patience) = (request.encode(), request.patience());
        let mut first_failure = None;
        let mut pause = Duration::ZERO;
        loop {
            let error = match self.round_trip(&line, patience).await {
                Err(error) if error.code == ErrorCode::Busy => error,
                answer => return answer,
            };
            self.drops.fetch_add(1, Relaxed);
            if first_failure.get_or_insert_with(Instant::now).elapsed() > patience {
                return Err(error);
            }
            lock(&self.idle).clear();
            D::sleep(pause).await;
            pause = (pause * 2 + Duration::from_millis(5)).min(LONGEST_PAUSE);
        }
    }

    /// Sends a request on a connection of its own.
    pub async fn open(&self, request: &Request) -> Result<Connection<D>> {
        let mut connection = Connection::open(&self.endpoint).await?;
        connection.send(&request.encode(), request.patience()).await?;
        Ok(connection)
    }

    pub async fn is_refusal(&self, token: &Token, status: u16, body: &[u8]) -> Result<bool> {
        let body = if body.len() > LONGEST_REFUSAL {
            String::new()
        } else {
            String::from_utf8_lossy(body).into()
        };
        let request = Request::Judge { account: token.id.clone(), status, body };
        let verdict: Verdict = self.call_about(&token.id, &request).await?;
        Ok(verdict.refused)
    }

    async fn round_trip<T: DeserializeOwned>(&self, line: &[u8], patience: Duration) -> Result<T> {
        let kept = lock(&self.idle).pop();
        let mut connection = match kept {
            Some(connection) => connection,
            None => Connection::open(&self.endpoint).await?,
        };
        connection.send(line, patience).await?;
        let reply = connection.receive(patience).await?;
        let mut idle = lock(&self.idle);
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(reply)
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
