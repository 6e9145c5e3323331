//! What a client does to get an answer, written once for the blocking and the tokio client.
//!
//! A connection leaves the pool for a whole request and returns only after its reply. So callers
//! never read each other's replies, and one that is cancelled takes its connection with it.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use bearerd_proto::{
    Error, ErrorCode, HttpCall, LONGEST_REFUSAL, PaceRequest, Paths, Request, Result, Status,
    Stored, Token, Turn, Verdict,
};
use serde::de::DeserializeOwned;

use crate::connection::{Connection, Io};
use crate::environment::Snapshot;
use crate::launcher::{Launcher, TokenOutput};
use crate::turn::{Stopwatch, now};
use crate::{given, transport};

const MAX_IDLE_CONNECTIONS: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// The daemon acts on a report at once, but replies only with the next token.
const REPORT_WAIT: Duration = Duration::from_millis(250);

/// Sends requests to the daemon, and runs the `bearerd` command when that may cure a failure.
pub(crate) struct Requester<D> {
    launcher: Launcher,
    /// Whether the daemon is the one that the variables lead to at the time of each call.
    follows_home: bool,
    pool: Mutex<Arc<Pool<D>>>,
    /// A name means one account for as long as the variables stay as they were.
    resolutions: Mutex<HashMap<String, Arc<Resolution>>>,
}

/// The kept connections to one daemon.
struct Pool<D> {
    paths: Paths,
    endpoint: PathBuf,
    idle: Mutex<Vec<Connection<D>>>,
}

impl<D> Pool<D> {
    fn new(paths: Paths) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { endpoint: transport::endpoint(&paths)?, paths, idle: Mutex::default() }))
    }

    fn is_given(&self) -> bool {
        self.paths.given_endpoint().is_some()
    }

    fn explain(&self, error: Error) -> Error {
        if self.is_given() { given::explain(&self.endpoint, error) } else { error }
    }
}

/// The account that a name meant, and the variables with which the command said so.
struct Resolution {
    id: String,
    variables: Snapshot,
}

impl<D: Io> Requester<D> {
    pub fn from_env() -> Result<Self> {
        Ok(Self { follows_home: true, ..Self::new(&Paths::from_env()?, Launcher::default())? })
    }

    pub fn new(paths: &Paths, launcher: Launcher) -> Result<Self> {
        let pool = Mutex::new(Pool::new(paths.clone())?);
        Ok(Self { launcher, follows_home: false, pool, resolutions: Mutex::default() })
    }

    fn pool(&self) -> Result<Arc<Pool<D>>> {
        let paths = self.follows_home.then(Paths::from_env).transpose()?;
        let mut pool = lock(&self.pool);
        if let Some(paths) = paths.filter(|paths| *paths != pool.paths) {
            *pool = Pool::new(paths)?;
        }
        Ok(pool.clone())
    }

    /// The id of `account`, unless the command has yet to be asked with these variables.
    pub fn id_of(&self, account: &str) -> Option<String> {
        let resolution = lock(&self.resolutions).get(account).cloned()?;
        resolution.variables.is_current().then(|| resolution.id.clone())
    }

    /// Takes it that `id` fits the variables as they are now.
    #[cfg(feature = "tokio")]
    pub fn assume(&self, id: &str) {
        self.remember(id, id, Snapshot::take());
    }

    fn remember(&self, account: &str, id: &str, variables: Snapshot) {
        let resolution = Arc::new(Resolution { id: id.into(), variables });
        lock(&self.resolutions).extend([account, id].map(|name| (name.into(), resolution.clone())));
    }

    pub async fn token(&self, account: &str, refused: Option<&str>) -> Result<Token> {
        let refused = refused.map(str::to_owned);
        // An id too goes to the command at first, which checks it against the variables.
        let Some(id) = self.id_of(account) else {
            let before = Snapshot::take();
            let TokenOutput { token, variables } =
                self.token_by_command(account.into(), refused).await?;
            self.remember(account, &token.id, before.narrowed(variables));
            return Ok(token);
        };
        let request = Request::Token { account: Some(id.clone()), refused: refused.clone() };
        let asked = now();
        match self.call(&request).await {
            Err(error) if error.start_may_help() => {
                Ok(self.token_by_command(id, refused).await?.token)
            }
            answer => answer.map(|token| self.on_own_clock(token, asked)),
        }
    }

    pub fn is_given(&self) -> bool {
        lock(&self.pool).is_given()
    }

    /// A token that was `asked` for at that time, with its end on this machine's clock.
    fn on_own_clock(&self, token: Token, asked: SystemTime) -> Token {
        if !self.is_given() {
            return token;
        }
        let since_epoch = asked.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        token.on_own_clock(since_epoch.as_secs().try_into().unwrap_or_default())
    }

    pub async fn pace(&self, account: &str, call: &str) -> Result<Token> {
        let stopwatch = Stopwatch::since(now());
        let account = match self.id_of(account) {
            Some(id) => id,
            None => self.token(account, None).await?.id,
        };
        self.turn(PaceRequest { account, call: call.into(), ..Default::default() }, &stopwatch)
            .await
    }

    pub async fn pace_request(
        &self,
        account: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        asked_at: SystemTime,
    ) -> Result<Token> {
        let stopwatch = Stopwatch::since(asked_at);
        let token = self.token(account, None).await?;
        let Some(listed) = &token.call_headers else { return Ok(token) };
        // The query and the other headers may hold a secret.
        let is_listed = |name| listed.iter().any(|listed| listed.eq_ignore_ascii_case(name));
        let headers = headers.iter().filter(|(name, _)| is_listed(name));
        let request = Some(HttpCall {
            method: method.to_ascii_uppercase(),
            path: path.split(['?', '#']).next().unwrap_or_default().into(),
            headers: headers.map(|&(name, value)| (name.into(), value.into())).collect(),
        });
        self.turn(PaceRequest { account: token.id, request, ..Default::default() }, &stopwatch)
            .await
    }

    async fn turn(&self, request: PaceRequest, stopwatch: &Stopwatch) -> Result<Token> {
        let waited_ms = || Some(stopwatch.waited_ms());
        let timed = || Request::Pace(PaceRequest { waited_ms: waited_ms(), ..request.clone() });
        let asked = now();
        let turn: Turn = self.call_about(&request.account, timed).await?;
        Ok(self.on_own_clock(stopwatch.take(turn)?, asked))
    }

    /// Sends a request about the account `id`, and brings the daemon its keys if that may help.
    async fn call_about<T: DeserializeOwned>(
        &self,
        id: &str,
        request: impl Fn() -> Request,
    ) -> Result<T> {
        match self.call_with(&request).await {
            Err(error) if error.start_may_help() => self.token_by_command(id.into(), None).await?,
            answer => return answer,
        };
        self.call_with(&request).await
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
        D::run_blocking(load).await??;
        self.call(request).await
    }

    /// Gets a token by running `bearerd token`, which starts the daemon and brings it the keys.
    /// At a given endpoint it asks the daemon instead.
    async fn token_by_command(
        &self,
        account: String,
        refused: Option<String>,
    ) -> Result<TokenOutput> {
        if self.pool()?.is_given() {
            let request = Request::Token { account: Some(given::resolve(&account)), refused };
            let asked = now();
            let token = self.on_own_clock(self.call(&request).await?, asked);
            given::check(&account, &token)?;
            return Ok(TokenOutput { token, variables: None });
        }
        let run = |launcher: Launcher| {
            let (account, refused) = (account.clone(), refused.clone());
            D::run_blocking(move || launcher.token(&account, refused.as_deref()))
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
        self.call_with(|| request).await
    }

    /// The same for a request that is made anew for each try.
    async fn call_with<T: DeserializeOwned, R: Borrow<Request>>(
        &self,
        make: impl Fn() -> R,
    ) -> Result<T> {
        let pool = self.pool()?;
        let mut first_failure = None;
        let mut pause = Duration::ZERO;
        loop {
            let request = make();
            let (line, time_limit) = (request.borrow().encode(), request.borrow().patience());
            let error =
                match pool.round_trip(&line, time_limit).await.map_err(|it| pool.explain(it)) {
                    Err(error) if error.code == ErrorCode::Busy => error,
                    answer => return answer,
                };
            // A forwarder whose far end is down drops every connection.
            let patience = if pool.is_given() { given::OUTAGE_PATIENCE } else { time_limit };
            if first_failure.get_or_insert_with(Instant::now).elapsed() > patience {
                return Err(error);
            }
            lock(&pool.idle).clear();
            D::sleep(pause).await;
            pause = (pause * 2 + Duration::from_millis(5)).min(LONGEST_PAUSE);
        }
    }

    /// Sends a request on a connection of its own.
    pub async fn open(&self, request: &Request) -> Result<Connection<D>> {
        let pool = self.pool()?;
        let explain = |error| pool.explain(error);
        let mut connection = Connection::open(&pool.endpoint).await.map_err(explain)?;
        connection.send(&request.encode(), request.patience()).await.map_err(explain)?;
        Ok(connection)
    }

    pub async fn report(&self, token: &Token) -> Result<()> {
        let (account, refused) = (Some(token.id.clone()), Some(token.access_token.clone()));
        let mut connection = self.open(&Request::Token { account, refused }).await?;
        // Whoever next needs a token meets any failure to replace this one.
        let _ = connection.receive::<Token>(REPORT_WAIT).await;
        Ok(())
    }

    pub async fn is_refusal(&self, token: &Token, status: u16, body: &[u8]) -> Result<bool> {
        let body = if body.len() > LONGEST_REFUSAL {
            String::new()
        } else {
            String::from_utf8_lossy(body).into()
        };
        let request = Request::Judge { account: token.id.clone(), status, body };
        let verdict: Verdict = self.call_about(&token.id, || request.clone()).await?;
        Ok(verdict.refused)
    }
}

impl<D: Io> Pool<D> {
    async fn round_trip<T: DeserializeOwned>(
        &self,
        line: &[u8],
        time_limit: Duration,
    ) -> Result<T> {
        let kept = lock(&self.idle).pop();
        let mut connection = match kept {
            Some(connection) => connection,
            None => Connection::open(&self.endpoint).await?,
        };
        connection.send(line, time_limit).await?;
        let reply = connection.receive(time_limit).await?;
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
