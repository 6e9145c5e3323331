//! The callers' side of a credential: its token, and the wait for an issuance when there is none.

use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Request, Result, Token};
use tokio::time::{sleep, timeout};

use super::state::{Credential, LONGEST_SLEEP, Work};
use crate::clock::{self, Millis, SECOND, duration};
use crate::credential::id::CredentialId;
use crate::credential::lease::Lease;
use crate::credential::policy::{Decision, is_transient};
use crate::credential::source::Reconfigured;
use crate::errors::stopping;
use crate::issuer;

/// A caller waits for a second issuance only for a second secret or the daily cut-off.
const MAX_ISSUANCES_PER_REQUEST: usize = 3;

impl Credential {
    /// The usable token, if there is one. It touches no disk and waits for nothing.
    pub fn cached(&self) -> Option<Rc<Token>> {
        let (now, state) = (clock::now(), &mut *self.state.borrow_mut());
        let moves_renewal = |lease: &Lease| !lease.handed_out || lease.life.left(now) <= lease.lead;
        if state.observe(now) || state.policy.usable(now).is_some_and(moves_renewal) {
            self.wake_task.notify_one();
        }
        let lease =
            state.policy.hand_out(now).filter(|_| state.work != Some(Work::SavingSuccessor))?;
        state.fetches += 1;
        Some(state.served.get_or_insert_with(|| self.token_of(lease)).clone())
    }

    fn token_of(&self, lease: &Lease) -> Rc<Token> {
        let call_header = issuer::api_of(&self.identity.issuer).call_header();
        // No limit can be set for a login, so its callers are spared the request for a turn.
        let is_paced = matches!(self.id, CredentialId::Account(_));
        Rc::new(Token {
            access_token: lease.token.clone(),
            token_type: "Bearer".into(),
            expires_at: lease.life.ends_at() / SECOND,
            expires_in: None,
            id: self.identity.id.clone(),
            origin: self.identity.origin.clone(),
            market: self.identity.market.clone(),
            call_headers: is_paced.then(|| call_header.into_iter().map(Into::into).collect()),
            token_header: None,
        })
    }

    /// A usable token, issued if need be. `refused` is one that the API would not take.
    pub async fn token(&self, refused: Option<&str>) -> Result<Rc<Token>> {
        let answer = async {
            if refused.is_some() || !self.is_usable() {
                self.load().await?;
            }
            let Some(refused) = refused else { return self.obtain().await };
            self.report(refused).await;
            let token = self.obtain().await;
            if token.is_err() {
                // No issuance has stored the report, and a crash must not bring the token back.
                self.flush().await;
            }
            token
        };
        timeout(Request::LONGEST_WAIT, answer).await.unwrap_or_else(|_| Err(no_token_yet()))
    }

    /// Brings the source up to date with its settings and its store. Callers share one read.
    pub async fn load(&self) -> Result<()> {
        loop {
            match self.source.reconfigure()? {
                Reconfigured::Unchanged => return Ok(()),
                Reconfigured::Changed => self.update(|policy, _| policy.clear_setup_backoff()),
                Reconfigured::NeedsLoading => {
                    let work = self.request(Work::Loading)?;
                    self.outcome_of_work()
                        .await
                        .or_else(|error| if work == Work::Loading { Err(error) } else { Ok(()) })?;
                }
            }
        }
    }

    pub fn is_usable(&self) -> bool {
        self.state.borrow().policy.usable(clock::now()).is_some()
    }

    pub fn is_contested(&self) -> bool {
        self.state.borrow().policy.is_contested(clock::now())
    }

    /// Returns once `token` is not the one to serve, or the credential is closed. With `None`, that
    /// is once there is one to serve.
    pub async fn until_other_than(&self, token: Option<&str>) {
        loop {
            let now = clock::now();
            let lease = self.state.borrow().policy.usable(now).cloned();
            if self.is_closed() || lease.as_ref().map(|lease| lease.token.as_str()) != token {
                return;
            }
            let left = lease.map_or(LONGEST_SLEEP, |lease| lease.life.left(now).min(LONGEST_SLEEP));
            let _ = timeout(duration(left), self.token_may_have_changed.notified()).await;
        }
    }

    /// Ends `token` if it is the current one, and waits for any successor that is on its way.
    async fn report(&self, token: &str) {
        let is_issuing = self.is_working();
        if self.state.borrow().policy.usable(clock::now()).is_some_and(|it| it.token == token) {
            self.source.note_refusal(token);
            self.update(|policy, now| policy.refused(token, is_issuing, now, fastrand::f64()));
        }
        if is_issuing {
            self.work_finished.notified().await;
        }
    }

    async fn obtain(&self) -> Result<Rc<Token>> {
        let (mut issuances, mut last_error) = (0, None);
        loop {
            if let Some(token) = self.cached() {
                return Ok(token);
            }
            if issuances == MAX_ISSUANCES_PER_REQUEST
                || last_error.as_ref().is_some_and(is_transient)
            {
                return Err(last_error.unwrap_or_else(no_token_yet));
            }
            match self.request_issuance()? {
                Some(wait) => sleep(duration(wait)).await,
                None => {
                    (issuances, last_error) = (issuances + 1, self.outcome_of_work().await.err())
                }
            }
        }
    }

    /// Starts or joins an issuance, or returns how long to wait before asking again.
    fn request_issuance(&self) -> Result<Option<Millis>> {
        let now = clock::now();
        if !self.is_working() && !self.is_closed() {
            self.check(now)?;
            match self.state.borrow().policy.decide(now) {
                Decision::Fail(error) => return Err(error),
                Decision::Wait(wait) => return Ok(Some(wait)),
                Decision::Issue => {}
            }
        }
        self.request(Work::Issuing).map(|_| None)
    }

    /// Asks the task for `work`, unless it has some already. Returns what it is doing.
    fn request(&self, work: Work) -> Result<Work> {
        let mut state = self.state.borrow_mut();
        if state.closed && state.work.is_none() {
            return Err(stopping());
        }
        self.wake_task.notify_one();
        Ok(*state.work.get_or_insert(work))
    }

    async fn outcome_of_work(&self) -> Result<()> {
        self.work_finished.notified().await;
        self.state.borrow().outcome.clone()
    }
}

fn no_token_yet() -> Error {
    Error::new(ErrorCode::IssuerUnavailable, "the issuer has not sent a token yet")
        .remedy("try again")
        .retry_after(1)
}
