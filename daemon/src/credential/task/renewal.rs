//! The task itself, and whatever else changes a credential's token and stores it.

use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, Identity, IssuedToken, Result, mask};
use tokio::sync::MutexGuard;
use tokio::time::timeout;
use tracing::{info, warn};

use super::state::{Credential, LONGEST_SLEEP, State, StoredHistory, Work};
use crate::clock::{self, Millis, Moment, SECOND, duration};
use crate::credential::lease::RoundTrip;
use crate::credential::policy::Policy;
use crate::credential::source::Reconfigured;
use crate::store::Row;

const SAVE_RETRY: Millis = 5 * SECOND;

/// What the task does next.
enum Step {
    Load,
    Issue,
    Save,
    /// Until it is woken, or for so long at most.
    Sleep(Option<Millis>),
    Exit,
}

impl Credential {
    pub(in crate::credential) fn spawn(self) -> Rc<Self> {
        let credential = Rc::new(self);
        tokio::task::spawn_local(credential.clone().run());
        credential
    }

    async fn run(self: Rc<Self>) {
        loop {
            let step = self.plan();
            self.token_may_have_changed.notify_waiters();
            // Boxed, so that a task at rest is small.
            match step {
                Step::Load => Box::pin(self.read_store()).await,
                Step::Issue => Box::pin(self.issue()).await,
                Step::Save => Box::pin(self.flush()).await,
                Step::Sleep(None) => self.wake_task.notified().await,
                Step::Sleep(Some(span)) => {
                    let span = duration(span.min(LONGEST_SLEEP));
                    let _ = timeout(span, self.wake_task.notified()).await;
                    let mut state = self.state.borrow_mut();
                    state.needs_saving |= state.save_error.is_some();
                }
                Step::Exit => return,
            }
        }
    }

    fn plan(&self) -> Step {
        let (now, mut state) = (clock::now(), self.state.borrow_mut());
        state.observe(now);
        let renewal = self.renewal_in(&state, now);
        if renewal == Some(0) {
            state.work.get_or_insert(Work::Issuing);
        }
        let save_retry = state.save_error.as_ref().map(|_| SAVE_RETRY);
        match state.work {
            Some(Work::Loading) => Step::Load,
            Some(_) => Step::Issue,
            None if state.closed => Step::Exit,
            None if state.needs_saving => Step::Save,
            None => Step::Sleep(renewal.into_iter().chain(save_retry).min()),
        }
    }

    pub(super) fn renewal_in(&self, state: &State, now: Moment) -> Option<Millis> {
        state.policy.renewal_in(now).filter(|_| !state.closed && self.check(now).is_ok())
    }

    fn finish_work(&self, outcome: Result<()>) {
        let mut state = self.state.borrow_mut();
        (state.work, state.outcome, state.served) = (None, outcome, None);
        self.work_finished.notify_waiters();
    }

    async fn read_store(&self) {
        // What is not saved yet belongs in the store that was in use until now.
        self.flush().await;
        let _changing = self.changing.lock().await;
        // A save that has failed since the load was asked for puts it off.
        match self.source.reconfigure() {
            Ok(Reconfigured::NeedsLoading) => {}
            other => return self.finish_work(other.map(drop)),
        }
        let mut policy = self.state.borrow().policy.clone();
        policy.lease = None;
        let outcome = self.source.load(&mut policy).await;
        self.state.borrow_mut().policy = policy;
        self.finish_work(outcome);
    }

    async fn issue(&self) {
        let _changing = self.changing.lock().await;
        if self.state.borrow().work != Some(Work::Issuing) {
            // A consent replaced the token while we waited for the lock, so none is needed.
            return;
        }
        // Saved first, so that after a crash in the middle of the request the next daemon neither
        // serves a token that it killed nor asks again too soon.
        let mut assumed = self.update(|policy, now| {
            policy.attempting(now);
            policy.clone()
        });
        if assumed.rules.reissue_kills {
            assumed.end_lease();
        }
        self.save(&assumed).await;

        let sent = clock::now();
        let answer = self.source.issue(assumed.refused_token(sent)).await;
        let (trip, jitter) = (RoundTrip { sent, received: clock::now() }, fastrand::f64());
        if let Ok(issued) = &answer {
            self.note_issued(issued);
            if assumed.rules.reissue_kills {
                self.state.borrow_mut().work = Some(Work::SavingSuccessor);
            }
        }

        // The answer goes into a copy, which is saved before any caller gets the token, and only
        // then into the policy itself, which may have had a report meanwhile.
        let mut copy = self.update(|policy, _| policy.clone());
        let _ = copy.answered(&answer, trip, jitter);
        self.save(&copy).await;

        let is_refused =
            self.check(trip.received).is_err_and(|error| error.code == ErrorCode::BadCredentials);
        let mut state = self.state.borrow_mut();
        let outcome = state.policy.answered(&answer, trip, jitter);
        state.issuances += u64::from(answer.is_ok());
        if is_refused {
            state.policy.stop_renewing();
        }
        match (&outcome, &state.policy.lease) {
            (Err(error), _) => warn!(account = self.id.shown(), "no token: {error}"),
            (Ok(()), lease) => info!(
                account = self.id.shown(),
                token = lease.as_ref().map(|lease| mask(&lease.token)),
                seconds = lease.as_ref().map(|lease| lease.life.length() / SECOND),
                "issued"
            ),
        }
        drop(state);
        self.finish_work(outcome);
    }

    /// A gateway lets a program in with any recent token of its account, dead or not. This forgets
    /// them and begins a new epoch, so that none of them is let in again.
    pub(in crate::credential) fn disown_tokens(&self) {
        self.recent_tokens.take();
        self.epoch.end();
    }

    fn note_issued(&self, issued: &IssuedToken) {
        self.recent_tokens.borrow_mut().record(issued, clock::now().wall / SECOND);
    }

    async fn save(&self, policy: &Policy) {
        self.state.borrow_mut().needs_saving = false;
        let stored = StoredHistory {
            history: policy.history.clone(),
            refusals: self.source.keyring().refusals(),
            issued: self.recent_tokens.borrow().clone(),
        };
        let Identity { issuer, origin, market, key_hash, .. } = self.identity.clone();
        let row = Row {
            id: self.id.row_id(),
            key: market.map(|market| format!("{key_hash}:{market}")).unwrap_or_default(),
            issuer,
            origin,
            sealed: None,
            limits: serde_json::to_string(&stored).expect("plain data with string keys"),
        };
        let error = self.source.save(policy, row).await.err();
        let mut state = self.state.borrow_mut();
        if let (Some(error), None) = (&error, &state.save_error) {
            warn!(account = self.id.shown(), "{error}");
        }
        state.save_error = error;
    }

    /// Stores what has changed, once any issuance is over.
    pub(in crate::credential) async fn flush(&self) {
        let _changing = self.changing.lock().await;
        if self.state.borrow().needs_saving || self.state.borrow().save_error.is_some() {
            let policy = self.state.borrow().policy.clone();
            self.save(&policy).await;
        }
    }

    /// Returns once a closed credential's last work is over and its state is stored.
    pub async fn drain(&self) {
        while self.is_working() {
            self.work_finished.notified().await;
        }
        self.flush().await;
    }

    /// Waits for any issuance or save to end, and holds off the next.
    pub(in crate::credential) async fn lock(&self) -> MutexGuard<'_, ()> {
        self.changing.lock().await
    }

    /// Calls `revoke` with the token that may still be live at the issuer: the usable one, or else
    /// one that a caller reported as refused. Returns whether there was such a token.
    pub(in crate::credential) async fn revoke(
        &self,
        revoke: impl AsyncFnOnce(&str) -> Result<()>,
    ) -> Result<bool> {
        let changing = self.lock().await;
        let (now, policy) = (clock::now(), self.state.borrow().policy.clone());
        let usable = policy.usable(now).map(|lease| lease.token.as_str());
        let live = usable.or(policy.refused_token(now));
        if let Some(token) = live {
            revoke(token).await?;
        }
        // Whoever revokes a token fears that it has leaked, and so may an earlier one have.
        self.disown_tokens();
        self.update(|policy, _| policy.revoked());
        drop(changing);
        self.flush().await;
        Ok(live.is_some())
    }

    /// Begins anew, with a login's first token and when it was asked for, or with `None` after a
    /// logout. The caller has the [`lock`](Self::lock). It is an error if the result could not be
    /// stored, though the token is served all the same.
    pub(in crate::credential) async fn start_over(
        &self,
        first: Option<(IssuedToken, Moment)>,
    ) -> Result<()> {
        let has_token = first.is_some();
        let (mut policy, mut outcome) = (self.state.borrow().policy.afresh(), Ok(()));
        if let Some((issued, sent)) = first {
            self.note_issued(&issued);
            outcome = policy.answered(&Ok(issued), RoundTrip { sent, received: clock::now() }, 0.5);
        } else {
            self.disown_tokens();
        }
        self.save(&policy).await;
        let mut state = self.state.borrow_mut();
        (state.policy, state.served) = (policy, None);
        state.issuances += u64::from(has_token);
        let is_asked_to_issue = state.work == Some(Work::Issuing);
        drop(state);
        if is_asked_to_issue {
            // That issuance has not begun, and its callers should look again first.
            self.finish_work(outcome.clone());
        }
        self.wake_task.notify_one();
        outcome.and(self.save_error().map_or(Ok(()), Err))
    }

    /// Why the state is in memory only, if it is.
    pub fn save_error(&self) -> Option<Error> {
        let error = self.state.borrow().save_error.clone()?;
        let cause =
            format!("{}. Tokens are served from memory, and saving is retried", error.cause());
        let unsaved = Error::new(ErrorCode::StoreUnwritable, cause);
        Some(unsaved.remedy(error.remedy.unwrap_or_else(|| "see the daemon's log".into())))
    }
}
