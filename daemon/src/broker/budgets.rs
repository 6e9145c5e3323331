//! One call budget for each key, shared by every process that asks.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Calls, Error, ErrorCode, Paths, Result};
use tokio::time::{Instant, timeout};

use super::account::Account;
use super::slot::{Reply, Slot, Supplier};
use crate::config::Config;
use crate::issuer;
use crate::pace::{self, Pacer};

/// How soon a change to the limits in `config.toml` takes effect.
const CONFIG_LIFE: Duration = Duration::from_secs(2);
const MAX_CALL_NAME_BYTES: usize = 256;

pub struct Budgets {
    paths: Paths,
    by_account: RefCell<HashMap<String, Rc<Budget>>>,
    /// The last that could be read.
    config: RefCell<Config>,
    read_at: Cell<Option<Instant>>,
    mistake: RefCell<Option<Error>>,
}

#[derive(Default)]
struct Budget {
    pacer: Pacer,
    calls: RefCell<Calls>,
}

impl Budgets {
    pub fn new(paths: Paths) -> Self {
        let (by_account, config, read_at, mistake) = Default::default();
        Self { paths, by_account, config, read_at, mistake }
    }

    fn of(&self, id: &str) -> Rc<Budget> {
        let known = self.by_account.borrow().get(id).cloned();
        known.unwrap_or_else(|| self.by_account.borrow_mut().entry(id.into()).or_default().clone())
    }

    async fn read_config(&self) {
        if self.read_at.get().is_some_and(|time| time.elapsed() < CONFIG_LIFE) {
            return;
        }
        // Until the first has been read, nobody goes ahead on the built-in limits.
        self.read_at.update(|time| time.map(|_| Instant::now()));
        let read = Config::load_in_background(self.paths.clone()).await;
        self.mistake.replace(read.map(|config| self.config.replace(config)).err());
        self.read_at.set(Some(Instant::now()));
    }

    /// Waits for the turn of `call`, and gives the token to make it with.
    pub async fn turn(&self, slot: &Slot<Account>, call: &str) -> Result<Reply> {
        if call.len() > MAX_CALL_NAME_BYTES {
            return Err(Error::new(
                ErrorCode::BadRequest,
                "`call` is longer than 256 bytes; send the call's code",
            ));
        }
        self.read_config().await;
        let (identity, budget) = (slot.supplier.identity(), self.of(slot.supplier.id()));
        let mut lane = issuer::api_of(&identity.issuer).lane(call.trim(), identity.is_virtual());
        lane.per_second =
            self.config.borrow().limit(&identity.issuer, &lane.name).or(lane.per_second);

        // A turn that then had to wait for a token would come too close to the next one.
        let began = Instant::now();
        let late = |_| {
            Error::new(
                ErrorCode::RateLimited,
                "there was no token in time, so the call was not sent; try again",
            )
            .retry_after(1)
        };
        let turn = async {
            if !slot.is_usable() {
                timeout(pace::patience(&lane), slot.token(None)).await.map_err(late)??;
            }
            let waited = budget
                .pacer
                .turn(&lane, pace::patience(&lane).saturating_sub(began.elapsed()))
                .await?;
            let reply = match slot.cached() {
                Some(reply) => reply,
                None => {
                    timeout(pace::patience(&lane).saturating_sub(began.elapsed()), slot.token(None))
                        .await
                        .map_err(late)??
                }
            };
            Ok((reply, waited))
        };
        let outcome: Result<_> = turn.await;
        let mut calls = budget.calls.borrow_mut();
        match &outcome {
            Ok((_, waited)) => {
                (calls.granted, calls.waited) =
                    (calls.granted + 1, calls.waited + u64::from(*waited))
            }
            Err(_) => calls.refused += 1,
        }
        outcome.map(|(reply, _)| reply)
    }

    /// `None` if nobody has asked for a turn.
    pub fn calls(&self, id: &str) -> Option<Calls> {
        self.by_account.borrow().get(id).map(|budget| *budget.calls.borrow())
    }

    pub fn warning(&self) -> Option<String> {
        self.mistake
            .borrow()
            .as_ref()
            .map(|mistake| format!("{mistake}. The limits from before that mistake apply"))
    }
}
