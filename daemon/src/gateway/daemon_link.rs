//! An account's requests to the daemon: for tokens, for turns, and to recognize a token.
//!
//! No call goes out without a turn from the daemon, since only the daemon knows of other programs'
//! turns and of a revocation. If it has gone, it is started again, and calls wait for that.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_client::{AsyncClient, Launcher};
use bearerd_proto::{
    CallFeedback, Done, ErrorCode, Evidence, Identified, Identity, PaceRequest, Recognition,
    Request, Result, Token,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Semaphore};

use super::context::Context;
use crate::clock::{self, Countdown, Millis, SECOND};
use crate::lifecycle::Starter;

/// Each request takes a file descriptor. Those for turns are bounded by the lanes' queues.
const MOST_OTHER_REQUESTS: usize = 4;
/// While calls wait for the budget, one of them gets a turn or is refused at least this often.
const LONGEST_GAP_IN_PACING: Millis = 2 * SECOND;
/// A start that has not helped is not repeated sooner.
const START_INTERVAL: Millis = SECOND;

pub struct DaemonLink {
    /// The account's id. It is empty in a link that only identifies accounts.
    account: String,
    client: AsyncClient,
    starter: Starter,
    /// The pause that began when the latest start ended, and that start's outcome.
    last_start: Mutex<Option<(Countdown, Result<()>)>>,
    other_requests: Semaphore,
    /// By lane: the stated limit that the daemon was last told, and in which second.
    reported: RefCell<HashMap<String, (f64, i64)>>,
    /// Runs from the last time that the budget granted or refused a turn.
    pacing: Cell<Option<Countdown>>,
}

impl DaemonLink {
    pub fn new(context: &Context, account: &str) -> Result<Rc<Self>> {
        Ok(Rc::new(Self {
            account: account.into(),
            client: AsyncClient::with(&context.paths, Launcher::default())?,
            starter: context.starter.clone(),
            last_start: Mutex::default(),
            other_requests: Semaphore::new(MOST_OTHER_REQUESTS),
            reported: RefCell::default(),
            pacing: Cell::default(),
        }))
    }

    /// The current token, which is another than the one that the broker has `refused`.
    pub async fn token(self: &Rc<Self>, refused: Option<String>) -> Result<Token> {
        let request = Request::Token { account: Some(self.account.clone()), refused };
        let asked = clock::now().wall / SECOND;
        Ok(self.ask::<Token>(request).await?.on_own_clock(asked))
    }

    pub async fn recognize(self: &Rc<Self>, token: &str) -> Result<Recognition> {
        let request = Request::Recognize { account: self.account.clone(), token: token.into() };
        let asked = clock::now().wall / SECOND;
        Ok(self.ask::<Recognition>(request).await?.on_own_clock(asked))
    }

    /// The daemon's accounts that `evidence` points to, or all of them.
    pub async fn identify(self: &Rc<Self>, evidence: Option<Evidence>) -> Result<Vec<Identity>> {
        self.ask(Request::Identify { evidence }).await.map(|Identified { accounts }| accounts)
    }

    /// Waits for a call's turn, and gives the token to make it with. The request is made anew for
    /// each daemon that is asked, since it says how long the call has waited.
    pub async fn turn(self: &Rc<Self>, request: impl Fn() -> PaceRequest) -> Result<String> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
        }
        let turn = self.ask_or_start(|| Request::Pace(request())).await;
        if turn.as_ref().err().is_none_or(|error| error.over_budget) {
            self.pacing.set(Some(Countdown::new(clock::now(), LONGEST_GAP_IN_PACING)));
        }
        turn.map(|Granted { access_token }| access_token)
    }

    /// Whether it is the budget that holds up queued calls, and not a daemon or issuer that hangs.
    pub fn is_pacing(&self) -> bool {
        self.pacing.get().is_some_and(|pacing| pacing.left(clock::now()) > 0)
    }

    /// Tells the daemon, unawaited, what a reply said about the rate limit, if that is news.
    pub fn give_feedback(
        self: &Rc<Self>,
        call: &str,
        lane: &str,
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

    /// Returns whether the limit is due to be reported. An unchanged one is once a second, since
    /// the daemon may be a new one.
    fn note_stated_limit(&self, lane: &str, limit: f64) -> bool {
        let (now, mut reported) = (clock::now().wall / SECOND, self.reported.borrow_mut());
        reported.retain(|_, (_, second)| *second == now);
        reported.insert(lane.into(), (limit, now)) != Some((limit, now))
    }

    async fn ask<T: DeserializeOwned>(self: &Rc<Self>, request: Request) -> Result<T> {
        let _permit = self.other_requests.acquire().await;
        self.ask_or_start(|| request.clone()).await
    }

    /// A daemon that is lost again right after its start is started again, a second later.
    async fn ask_or_start<T: DeserializeOwned>(
        self: &Rc<Self>,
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
            // A task of its own, so that a start outlives the call that asked for it.
            let start = || tokio::task::spawn_local(self.clone().start_daemon());
            // A daemon may also be lost in the middle of its start.
            if !matches!(start().await, Ok(Ok(()))) {
                start().await.map_err(|_| error)??;
            }
            has_started = true;
        }
    }

    /// One start at a time, whose outcome all who waited for it share.
    async fn start_daemon(self: Rc<Self>) -> Result<()> {
        let asked = clock::now();
        let mut last = self.last_start.lock().await;
        if let Some((pause, outcome)) = &*last {
            // More than the whole pause lay ahead when we asked, so that start ended after it.
            if pause.left(asked) > pause.length() {
                return outcome.clone();
            }
            tokio::time::sleep(clock::duration(pause.left(clock::now()))).await;
        }
        let outcome = self.starter.start().await;
        *last = Some((Countdown::new(clock::now(), START_INTERVAL), outcome.clone()));
        outcome
    }
}
