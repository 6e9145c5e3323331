//! A key holder: lends this environment's secrets to a daemon that was started without them.
//!
//! The wire may not carry a secret, so the holder makes the one call that it is told to, against
//! its own environment's origin, and sends back the token. It outlives daemons, and starts none.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bearerd_client::transport::{self, AsyncStream};
use bearerd_proto::{
    Action, Error, ErrorCode, Grant, Lines, Needed, Offer, Order, Paths, Report, Request, Result,
    decode_reply, encode_reply,
};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;

use crate::issuer::{Credentials, Environment};
use crate::os::Lock;
use crate::service;

/// The longest that a holder takes to find a new daemon.
pub const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);

type Secret = (Offer, Rc<Credentials>);

/// Holds until every secret is released, or until the daemon's folder is deleted or renamed with
/// `presence` in it.
pub async fn hold(paths: &Paths, environment: Environment, presence: &Lock) -> Result<()> {
    let endpoint = transport::endpoint(paths)?;
    let mut secrets: BTreeMap<usize, Secret> = environment.into_offers().enumerate().collect();
    let mut alone_since = Instant::now();
    while !secrets.is_empty() && presence.is_in_place() {
        if !service::holders_must_wait(paths)
            && let Some(connection) = Connection::open(&endpoint, &mut secrets).await?
        {
            connection.obey(&mut secrets).await;
            alone_since = Instant::now();
        } else {
            tokio::time::sleep((alone_since.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
                .await;
        }
    }
    Ok(())
}

struct Connection {
    stream: AsyncStream,
    lines: Lines,
}

impl Connection {
    /// Offers the secrets, and keeps those that the daemon needs, by their position in the offer.
    async fn open(endpoint: &Path, secrets: &mut BTreeMap<usize, Secret>) -> Result<Option<Self>> {
        let Ok(stream) = transport::connect_async(endpoint).await else { return Ok(None) };
        let mut connection = Self { stream, lines: Lines::default() };
        let offers = secrets.values().map(|(offer, _)| offer.clone()).collect();
        let request = Request::Hold { offers, pid: std::process::id() };
        let _ = connection.stream.write_all(&request.encode()).await;
        match connection.receive().await {
            Some(Ok(Needed { needed })) => {
                *secrets = std::mem::take(secrets).into_values().enumerate().collect();
                secrets.retain(|position, _| needed.binary_search(position).is_ok());
                Ok(Some(connection))
            }
            Some(Err(error)) if error.code != ErrorCode::Busy => Err(error),
            _ => Ok(None),
        }
    }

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

    /// Calls that still run when the daemon hangs up are dropped: nobody would keep their token,
    /// and it would kill the one that the next issuance gets.
    async fn obey(mut self, secrets: &mut BTreeMap<usize, Secret>) {
        let mut calls = JoinSet::new();
        while !secrets.is_empty() {
            tokio::select! {
                order = self.receive() => match order {
                    Some(Ok(Order { offer, action: Action::Release, .. })) => {
                        secrets.remove(&offer);
                    }
                    Some(Ok(Order { number, offer, action })) => {
                        let credentials = secrets.get(&offer).map(|(_, held)| held.clone());
                        let call = carry_out(credentials, action);
                        calls.spawn_local(async move { report(number, call.await) });
                    }
                    _ => return,
                },
                Some(Ok(report)) = calls.join_next() => {
                    if self.stream.write_all(&encode_reply(&report)).await.is_err() {
                        return;
                    }
                }
            }
        }
    }
}

async fn carry_out(credentials: Option<Rc<Credentials>>, action: Action) -> Result<Option<Grant>> {
    match (credentials, action) {
        (_, Action::Ping) => Ok(None),
        (Some(credentials), Action::Issue) => credentials.issue().await.map(Some),
        (Some(credentials), Action::Revoke { token }) => {
            credentials.revoke(&token).await.map(|()| None)
        }
        _ => Err(Error::setup(
            "the key holder is older than the daemon; run `bearerd stop`, then `bearerd start`",
        )),
    }
}

fn report(number: u64, outcome: Result<Option<Grant>>) -> Report {
    Report { number, error: outcome.as_ref().err().cloned(), grant: outcome.ok().flatten() }
}
