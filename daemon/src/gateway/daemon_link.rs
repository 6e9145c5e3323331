//! The gateway's side of the daemon: tokens, turns, and which tokens are let in.
//!
//! No call goes out without the daemon's word, since only the daemon knows of other programs' turns
//! and of a revocation. If it has gone, it is started again, and calls wait for that.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_client::{AsyncClient, Launcher};
use bearerd_proto::{
    CallFeedback, Done, ErrorCode, PaceRequest, Paths, Recognition, Request, Result, Token,
};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::recovery::Revival;
use crate::clock::{self, Countdown, Millis, SECOND};
use crate::issuer::lane::MANY_LANES;
use crate::issuer::{EnvironmentAccount, Lane};
use crate::lifecycle::Starter;

const LONGEST_TOKEN: usize = 16 << 10;
/// Each request takes a descriptor. Those for turns are bounded by their callers.
const MOST_OTHER_REQUESTS: usize = 4;
/// An unchanged stated limit is reported again after this, since the daemon may be a new one.
const REPORT_LIFE: Millis = SECOND;
/// While calls wait for the budget, one of them gets a turn or is refused at least this often.
const VERDICT_LIFE: Millis = 2 * SECOND;

/// What lets a caller in.
#[derive(Clone)]
pub struct Admission {
    until: Millis,
    /// The daemon checks with each turn that the account has not been revoked since.
    pub epoch: Option<String>,
}

impl Admission {
    /// A revocation ends tokens, and not the keys.
    pub const BY_KEYS: Self = Self { until: Millis::MAX, epoch: None };
}

pub struct DaemonLink {
    account: String,
    client: AsyncClient,
    revival: Rc<Revival>,
    other_requests: Semaphore,
    /// By token.
    admitted: RefCell<HashMap<String, Admission>>,
    /// The stated limit that was last reported, by lane.
    reported: RefCell<HashMap<String, (f64, Countdown)>>,
    /// Runs from the last time that the budget granted or refused a turn.
    last_verdict: Cell<Option<Countdown>>,
}

impl DaemonLink {
    pub fn new(paths: &Paths, keys: &EnvironmentAccount, starter: Starter) -> Result<Rc<Self>> {
        Ok(Rc::new(Self {
            account: keys.identity.id.clone(),
            client: AsyncClient::with(paths, Launcher::default())?,
            revival: Revival::new(starter),
            other_requests: Semaphore::new(MOST_OTHER_REQUESTS),
            admitted: RefCell::default(),
            reported: RefCell::default(),
            last_verdict: Cell::default(),
        }))
    }

    /// The current token, which is let in for the rest of this run, or until a revocation.
    pub async fn hand_out(&self) -> Result<Token> {
        let request = Request::Token { account: Some(self.account.clone()), refused: None };
        // A daemon that lost its cache between the two requests does not know the first token.
        for _ in 0..2 {
            let token: Token = self.ask(request.clone()).await?;
            if let Some(admission) = self.recognize(&token.access_token).await? {
                let lasting = Admission { until: Millis::MAX, ..admission };
                self.admitted.borrow_mut().insert(token.access_token.clone(), lasting);
                return Ok(token);
            }
        }
        self.ask(request).await
    }

    pub fn known_admission(&self, token: &str) -> Option<Admission> {
        self.admitted.borrow().get(token).filter(|known| known.until > clock::now().wall).cloned()
    }

    /// Asks the daemon whether `token` is let in.
    pub async fn recognize(&self, token: &str) -> Result<Option<Admission>> {
        if token.len() > LONGEST_TOKEN {
            return Ok(None);
        }
        let request = Request::Recognize { account: self.account.clone(), token: token.into() };
        let Recognition { until, epoch } = self.ask(request).await?;
        let admission = until.map(|until| Admission { until: until.saturating_mul(SECOND), epoch });
        if let Some(admission) = &admission {
            self.admitted.borrow_mut().entry(token.into()).or_insert_with(|| admission.clone());
        }
        Ok(admission)
    }

    /// Waits for a call's turn, and gives the token to make it with.
    pub async fn turn(&self, request: impl Fn() -> PaceRequest) -> Result<Token> {
        let pace = || Request::Pace(PaceRequest { account: self.account.clone(), ..request() });
        let turn = self.call_or_revive::<Token>(pace).await;
        match &turn {
            Err(error) if error.code == ErrorCode::TokenRevoked => {
                let ended = request().epoch;
                self.admitted.borrow_mut().retain(|_, admission| admission.epoch != ended);
            }
            Err(error) if !error.over_budget => {}
            _ => self.last_verdict.set(Some(Countdown::new(clock::now(), VERDICT_LIFE))),
        }
        turn
    }

    /// Whether it is the budget that holds up queued calls, and not a daemon or issuer that hangs.
    pub fn is_pacing(&self) -> bool {
        self.last_verdict.get().is_some_and(|verdict| verdict.left(clock::now()) > 0)
    }

    /// Reports that the broker refused `token`, and returns once there is another.
    pub async fn replace(&self, token: &Token) -> Result<()> {
        let (account, refused) = (Some(self.account.clone()), Some(token.access_token.clone()));
        self.ask::<Token>(Request::Token { account, refused }).await.map(drop)
    }

    /// Tells the daemon, unawaited, what a reply said about the rate limit, if that is news.
    pub fn give_feedback(
        self: &Rc<Self>,
        call: &str,
        lane: &Lane,
        stated_limit: Option<f64>,
        too_fast: bool,
    ) {
        let stated_limit = stated_limit.filter(|&limit| self.note_stated_limit(lane, limit));
        if stated_limit.is_none() && !too_fast {
            return;
        }
        let (link, account, call) = (self.clone(), self.account.clone(), call.into());
        let request = Request::Feedback(CallFeedback { account, call, stated_limit, too_fast });
        tokio::task::spawn_local(async move {
            let _permit = link.other_requests.acquire().await;
            let _ = link.client.call::<Done>(&request).await;
        });
    }

    /// Returns whether the limit is due to be reported.
    fn note_stated_limit(&self, lane: &Lane, limit: f64) -> bool {
        let (now, mut reported) = (clock::now(), self.reported.borrow_mut());
        let last = reported.get(&lane.name);
        if last.is_some_and(|(last, life)| *last == limit && life.left(now) > 0) {
            return false;
        }
        if reported.len() >= MANY_LANES {
            reported.clear();
        }
        reported.insert(lane.name.clone(), (limit, Countdown::new(now, REPORT_LIFE)));
        true
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let _permit = self.other_requests.acquire().await;
        self.call_or_revive(|| request.clone()).await
    }

    /// A daemon that is lost again right after its start is started again, a second later.
    async fn call_or_revive<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> Request,
    ) -> Result<T> {
        let mut has_started = false;
        loop {
            let error = match self.client.call(&request()).await {
                Err(error) if error.start_may_help() => error,
                answer => return answer,
            };
            if has_started && error.code != ErrorCode::NoDaemon {
                return Err(error);
            }
            let start = || tokio::task::spawn_local(self.revival.clone().run());
            // A daemon may also be lost in the middle of its start.
            if !matches!(start().await, Ok(Ok(()))) {
                start().await.map_err(|_| error)??;
            }
            has_started = true;
        }
    }
}
