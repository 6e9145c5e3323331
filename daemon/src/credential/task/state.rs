//! What the task and its callers share.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use bearerd_proto::{Error, Identity, Result, Rules, Token};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify};

use crate::clock::{self, MINUTE, Millis, Moment};
use crate::credential::epoch::Epoch;
use crate::credential::id::CredentialId;
use crate::credential::keyring::{Keyring, SecretRefusals};
use crate::credential::policy::{History, Policy};
use crate::credential::recent_tokens::RecentTokens;
use crate::credential::source::Source;
use crate::store::TokenCache;

/// Timers stop while a laptop sleeps, so the clock is read again this often.
pub(super) const LONGEST_SLEEP: Millis = MINUTE;

/// Fails once this process is no longer the one daemon, and so must issue nothing.
pub type Guard = Rc<dyn Fn() -> Result<()>>;

/// The part of a credential's row in the token cache that is stored in the clear.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredHistory {
    pub history: History,
    #[serde(default)]
    pub refusals: SecretRefusals,
    #[serde(default)]
    pub issued: RecentTokens,
}

impl StoredHistory {
    pub fn read(cache: &TokenCache, row_id: &str) -> Self {
        Self::parse(&cache.row(row_id).map(|row| row.limits).unwrap_or_default())
    }

    /// The parts of a credential, as the last daemon left them.
    pub(in crate::credential) fn resume(self, rules: Rules) -> (Policy, Keyring, RecentTokens) {
        (Policy::new(rules, self.history), Keyring::new(self.refusals, clock::now()), self.issued)
    }

    /// The refusal of the secret with this fingerprint, or else the failure behind a cool-down that is
    /// not over.
    pub fn last_failure(&self, secret: &str) -> Option<Error> {
        let refusal = self.refusals.get(secret).map(|refusal| refusal.describe(clock::now()));
        refusal.or_else(|| self.history.cool_down_error(clock::now()))
    }

    pub fn parse(text: &str) -> Self {
        // Version 0.1.0 stored a login's history alone.
        serde_json::from_str(text).unwrap_or_else(|_| Self {
            history: serde_json::from_str(text).unwrap_or_default(),
            ..Self::default()
        })
    }
}

pub struct Credential {
    pub id: CredentialId,
    pub identity: Identity,
    pub recent_tokens: RefCell<RecentTokens>,
    pub epoch: Epoch,
    pub(in crate::credential) source: Box<dyn Source>,
    pub(super) guard: Guard,
    pub(super) state: RefCell<State>,
    /// Held by whatever changes the token or stores it.
    pub(super) changing: Mutex<()>,
    /// Has the task look at the state again.
    pub(super) wake_task: Notify,
    /// The task has finished its [`Work`].
    pub(super) work_finished: Notify,
    pub(super) token_may_have_changed: Notify,
}

pub(super) struct State {
    pub policy: Policy,
    /// The policy's token as callers get it, built once for all of them.
    pub served: Option<Rc<Token>>,
    pub work: Option<Work>,
    /// How the last work ended, for the callers that waited for it.
    pub outcome: Result<()>,
    pub needs_saving: bool,
    pub save_error: Option<Error>,
    /// No more work is begun. The token is still served.
    pub closed: bool,
    pub issuances: u64,
    pub fetches: u64,
}

/// What the task has been asked to do, or is doing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    Loading,
    Issuing,
    /// The issuer has killed the policy's token, and the next one is not on disk yet.
    SavingSuccessor,
}

impl State {
    /// Takes in the time. Returns whether that changed the token's end.
    pub fn observe(&mut self, now: Moment) -> bool {
        let changed = self.policy.observe(now);
        if changed {
            (self.needs_saving, self.served) = (true, None);
        }
        changed
    }
}

impl Credential {
    /// It does nothing until [`spawn`](Self::spawn) has started its task.
    pub(in crate::credential) fn new(
        id: CredentialId,
        identity: Identity,
        source: impl Source,
        policy: Policy,
        recent_tokens: RecentTokens,
        epoch: Epoch,
        guard: Guard,
    ) -> Self {
        let state = State {
            policy,
            served: None,
            work: None,
            outcome: Ok(()),
            needs_saving: false,
            save_error: None,
            closed: false,
            issuances: 0,
            fetches: 0,
        };
        Self {
            id,
            identity,
            recent_tokens: RefCell::new(recent_tokens),
            epoch,
            source: Box::new(source),
            guard,
            state: RefCell::new(state),
            changing: Mutex::default(),
            wake_task: Notify::new(),
            work_finished: Notify::new(),
            token_may_have_changed: Notify::new(),
        }
    }

    /// Its source, if that is of the kind that an operation is for.
    pub(in crate::credential) fn source_as<S: Source>(&self) -> Option<&S> {
        (&*self.source as &dyn Any).downcast_ref()
    }

    /// Fails if there can be no issuance now, whatever the policy says.
    pub(super) fn check(&self, now: Moment) -> Result<()> {
        (self.guard)().and_then(|()| self.source.check(now))
    }

    /// Changes the policy, and has the task store it and plan again.
    pub(in crate::credential) fn update<T>(
        &self,
        change: impl FnOnce(&mut Policy, Moment) -> T,
    ) -> T {
        let (now, mut state) = (clock::now(), self.state.borrow_mut());
        state.observe(now);
        state.needs_saving = true;
        self.wake_task.notify_one();
        change(&mut state.policy, now)
    }

    /// Has the task store the source's state, which has changed.
    pub(in crate::credential) fn save_soon(&self) {
        self.update(|_, _| ());
    }

    /// The source has a new loan. If there is no token yet, `adopt` may give the policy a stored one.
    pub(in crate::credential) fn note_new_loan(&self, adopt: impl FnOnce(&mut Policy)) {
        let state = &mut *self.state.borrow_mut();
        if state.policy.lease.is_none() && state.work.is_none() {
            adopt(&mut state.policy);
        }
        state.policy.clear_route_backoff();
        self.wake_task.notify_one();
    }

    pub fn close(&self) {
        self.state.borrow_mut().closed = true;
        self.wake_task.notify_one();
    }

    pub fn is_working(&self) -> bool {
        self.state.borrow().work.is_some()
    }

    pub fn is_closed(&self) -> bool {
        self.state.borrow().closed
    }
}
