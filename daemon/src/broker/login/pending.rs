//! A login that is under way. Any number of askers share it, and it outlives them all.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, LoginRequest, LoginStep, Request, Result};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use super::flow::Flow;
use super::grant::Login;
use crate::broker::slot::{Slot, Supplier};
use crate::oauth::Arrival;

/// How long the user has to give consent.
const TIME_FOR_CONSENT: Duration = Request::LONGEST_LOGIN;

#[derive(Clone, Default)]
struct Progress {
    step: Option<LoginStep>,
    outcome: Option<Result<()>>,
}

pub struct Pending {
    progress: watch::Sender<Progress>,
    pub arrivals: mpsc::Sender<Arrival>,
    task: OnceCell<JoinHandle<()>>,
    /// The registration is an old one, which the server may answer with an error page for ever.
    may_be_stuck: Cell<bool>,
    by_user: bool,
    waiters: Cell<usize>,
    abandoned: Cell<bool>,
    opened: Cell<bool>,
}

impl Pending {
    /// `allowed` is an error if the user must not be asked again.
    pub fn begin(slot: Rc<Slot<Login>>, request: LoginRequest, allowed: Result<()>) -> Rc<Self> {
        let (arrivals, queue) = mpsc::channel(1);
        let (progress, task, may_be_stuck, waiters, abandoned, opened) = Default::default();
        let pending = Rc::new(Self {
            progress,
            arrivals,
            task,
            may_be_stuck,
            by_user: request.by_user,
            waiters,
            abandoned,
            opened,
        });
        let shared = pending.clone();
        let task = tokio::task::spawn_local(async move {
            let login = &slot.supplier;
            let flow =
                Flow { slot: &slot, server: login.server(), request, allowed, pending: &shared };
            let outcome = tokio::time::timeout(TIME_FOR_CONSENT, flow.run(queue)).await;
            let outcome = outcome.unwrap_or_else(|_| {
                Err(login.server().login_required("the login was not finished in 10 minutes"))
            });
            match &outcome {
                Ok(()) => tracing::info!(account = login.shown(), "logged in"),
                Err(error) => tracing::warn!(account = login.shown(), "no login: {error}"),
            }
            shared.progress.send_modify(|progress| progress.outcome = Some(outcome));
        });
        let _ = pending.task.set(task);
        pending
    }

    pub fn announce(&self, step: LoginStep, reused_registration: bool) {
        self.may_be_stuck.set(reused_registration);
        self.progress.send_modify(|progress| progress.step = Some(step));
    }

    /// The server has redirected, so it knows the registration, and a code may be on its way.
    pub fn note_answer(&self) {
        self.may_be_stuck.set(false);
    }

    pub fn is_over(&self) -> bool {
        self.progress.borrow().outcome.is_some()
    }

    pub fn has_asked_the_user(&self) -> bool {
        self.progress.borrow().step.is_some()
    }

    /// Whether a person who asks again has given up on what may be a deleted registration's error
    /// page. A program waits for ever, so that it still does says nothing.
    pub fn is_hopeless(&self) -> bool {
        self.may_be_stuck.get() && (self.abandoned.get() || !self.by_user)
    }

    /// Returns once its port is free.
    pub async fn cancel(&self) {
        if let Some(task) = self.task.get() {
            task.abort();
            while !task.is_finished() {
                tokio::task::yield_now().await;
            }
        }
        let cancelled =
            Err(Error::new(ErrorCode::LoginRequired, "the login was cancelled; log in again"));
        self.progress.send_modify(|progress| _ = progress.outcome.get_or_insert(cancelled));
    }

    async fn when(&self, ready: impl FnMut(&Progress) -> bool) -> Progress {
        self.progress
            .subscribe()
            .wait_for(ready)
            .await
            .map(|progress| progress.clone())
            .unwrap_or_default()
    }

    /// What the user is to do. The first asker that `can_open` a browser is told to.
    pub async fn step(&self, can_open: bool) -> Result<LoginStep> {
        match self.when(|progress| progress.step.is_some() || progress.outcome.is_some()).await {
            Progress { outcome: None, step: Some(LoginStep::Browser { url, .. }) } => {
                Ok(LoginStep::Browser { url, open: can_open && !self.opened.replace(true) })
            }
            Progress { outcome: None, step: Some(step) } => Ok(step),
            Progress { outcome, .. } => outcome.unwrap_or(Ok(())).map(|()| LoginStep::Done),
        }
    }

    pub async fn outcome(&self) -> Result<()> {
        let _waiting = Waiting::new(self);
        self.when(|progress| progress.outcome.is_some()).await.outcome.unwrap_or(Ok(()))
    }
}

struct Waiting<'a>(&'a Pending);

impl<'a> Waiting<'a> {
    fn new(pending: &'a Pending) -> Self {
        pending.waiters.update(|waiters| waiters + 1);
        pending.abandoned.set(false);
        Self(pending)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiters.update(|waiters| waiters - 1);
        self.0.abandoned.set(self.0.waiters.get() == 0);
    }
}
