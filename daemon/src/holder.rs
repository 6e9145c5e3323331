//! A holder: lends this environment's secrets and route to a daemon that was started without them.
//!
//! The wire may not carry a secret, so the holder makes each request that it is told to, and sends
//! back the result. It outlives daemons, and starts none.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bearerd_client::transport::{self, AsyncStream};
use bearerd_proto::{
    Action, Error, ErrorCode, Instruction, Lines, Needed, Offers, Outcome, Report, Request, Result,
    decode_reply, encode_reply,
};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;

use crate::issuer::{self, Environment};
use crate::lender::{Lender, unknown_action};
use crate::lifecycle::locks::{self, LONGEST_HOLDER_PAUSE};
use crate::lifecycle::{detached, managed_paths, service};

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);

/// Holds this environment's secrets until every offer is released, or until the daemon's folder
/// is deleted or renamed. It tells the process that started it what it holds.
pub async fn hold() -> Result<()> {
    let (paths, environment) = (managed_paths("start")?, Environment::read()?);
    let (endpoint, config) = (transport::endpoint(&paths)?, issuer::config_file(&paths));
    let lenders = environment.lenders(config.clone()).into_iter().enumerate().collect();
    let mut holder = Holder { offers: environment.offers(&config.current()), lenders };
    drop(environment);
    let lock_file = locks::holder(&paths, std::process::id());
    let lock = locks::try_take(&lock_file)?
        .ok_or_else(|| Error::setup("another holder has our pid").remedy("try again"))?;
    detached::report_ready(&holder.offers);
    let mut alone_since = Instant::now();
    while !holder.lenders.is_empty() && lock.is_in_place() {
        if !service::holders_must_wait(&paths)
            && let Some(connection) = holder.join(&endpoint).await?
        {
            holder.serve(connection).await;
            alone_since = Instant::now();
        } else {
            let pause = (alone_since.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_HOLDER_PAUSE);
            tokio::time::sleep(pause).await;
        }
    }
    drop(lock);
    let _ = std::fs::remove_file(lock_file);
    Ok(())
}

struct Holder {
    /// As they were made to the last daemon.
    offers: Offers,
    /// Those that have not been released, by the position of their offer.
    lenders: BTreeMap<usize, Rc<dyn Lender>>,
}

impl Holder {
    /// Offers what has not been released, and keeps what the daemon needs.
    async fn join(&mut self, endpoint: &Path) -> Result<Option<Connection>> {
        let Ok(stream) = transport::connect_async(endpoint).await else { return Ok(None) };
        let mut connection = Connection { stream, lines: Lines::default() };
        let mut is_kept = (0..).map(|position| self.lenders.contains_key(&position));
        self.offers.offers.retain(|_| is_kept.next() == Some(true));
        self.offers.environment.take_if(|_| is_kept.next() != Some(true));
        self.lenders = std::mem::take(&mut self.lenders).into_values().enumerate().collect();
        let request = Request::Hold { offers: self.offers.clone(), pid: std::process::id() };
        let _ = connection.stream.write_all(&request.encode()).await;
        match connection.receive().await {
            Some(Ok(Needed { needed })) => {
                self.lenders.retain(|position, _| needed.contains(position));
                Ok(Some(connection))
            }
            Some(Err(error)) if error.code != ErrorCode::Busy => Err(error),
            _ => Ok(None),
        }
    }

    /// Requests that still run when the daemon hangs up are dropped: nobody would keep their token,
    /// and it would kill the one that the next issuance gets.
    async fn serve(&mut self, mut connection: Connection) {
        let mut running = JoinSet::new();
        while !self.lenders.is_empty() {
            tokio::select! {
                instruction = connection.receive() => match instruction {
                    Some(Ok(Instruction { offer, action: Action::Release, .. })) => {
                        self.lenders.remove(&offer);
                    }
                    Some(Ok(Instruction { number, offer, action })) => {
                        running.spawn_local(perform(self.lenders.get(&offer).cloned(), number, action));
                    }
                    _ => return,
                },
                Some(Ok(report)) = running.join_next() => {
                    if connection.stream.write_all(&encode_reply(&report)).await.is_err() {
                        return;
                    }
                }
            }
        }
    }
}

/// Carries out the instruction `number`. `lender` is `None` if its offer has been released.
async fn perform(lender: Option<Rc<dyn Lender>>, number: u64, action: Action) -> Report {
    let outcome = match (lender, action) {
        (_, Action::Ping) => Ok(Outcome::default()),
        (Some(lender), action) => lender.perform(action).await,
        (None, _) => Err(unknown_action()),
    };
    Report { number, error: outcome.as_ref().err().cloned(), outcome: outcome.unwrap_or_default() }
}

/// The holder's end of its connection to the daemon.
struct Connection {
    stream: AsyncStream,
    lines: Lines,
}

impl Connection {
    /// `None` once the daemon has gone. Cancelling it loses nothing.
    async fn receive<T: DeserializeOwned>(&mut self) -> Option<Result<T>> {
        loop {
            if let Some(line) = self.lines.next_line() {
                return Some(line.and_then(decode_reply));
            }
            let count =
                self.stream.read(self.lines.space()).await.ok().filter(|&count| count > 0)?;
            self.lines.filled(count);
        }
    }
}
