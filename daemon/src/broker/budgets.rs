//! One call budget for each key, shared by every process that asks.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use bearerd_proto::{Calls, Error, ErrorCode, HttpCall, PaceRequest, Paths, Result, tidy};
use tokio::time::{Instant, timeout};

use super::account::Account;
use super::slot::{Reply, Slot, Supplier};
use crate::clock::{self, Countdown, Millis};
use crate::config::Config;
use crate::issuer::{self, Lane};
use crate::pace::{self, MAX_CALL_NAME_BYTES, Pacer};

/// How soon a change to the limits in `config.toml` takes effect.
const CONFIG_LIFE: Duration = Duration::from_secs(2);
/// A turn that is this much overdue was held up by a sleep or a freeze, and not by a busy machine.
const STALE: Millis = 500;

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
        let read = read.and_then(issuer::check_config);
        self.mistake.replace(read.map(|config| self.config.replace(config)).err());
        self.read_at.set(Some(Instant::now()));
    }

    /// Waits for the turn of a call, and gives the token to make it with.
    pub async fn turn(&self, slot: &Slot<Account>, request: &PaceRequest) -> Result<Reply> {
        let (identity, asked_at) = (slot.supplier.identity(), request.asked_at_ms);
        let api = issuer::api_of(&identity.issuer);
        let named = request.request.as_ref().map(|HttpCall { method, path, headers }| {
            let header = |wanted: &str| {
                headers
                    .iter()
                    .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
                    .map(|(_, value)| value.as_str())
            };
            pace::shortened(api.call_name(method, path, header))
        });
        let call = named.as_ref().unwrap_or(&request.call);
        if call.len() > MAX_CALL_NAME_BYTES {
            return Err(Error::new(
                ErrorCode::BadRequest,
                "`call` is longer than 256 bytes; send the call's code",
            ));
        }
        let now = clock::now();
        // One that lies ahead, as after the clock was set back, buys no more time.
        let asked =
            now.before(asked_at.map_or(0, |at| now.wall.saturating_sub_unsigned(at).max(0)));
        self.read_config().await;
        let budget = self.of(slot.supplier.id());
        let lane = api.lane(tidy(call), identity.is_virtual());
        let lane = lane.configured(&self.config.borrow(), &identity.issuer);
        let patience = Countdown::new(asked, clock::millis(pace::patience(&lane)));
        let outcome = turn_with_token(slot, &budget.pacer, &lane, patience).await;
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

/// The token, and whether the call had to wait for its turn.
async fn turn_with_token(
    slot: &Slot<Account>,
    pacer: &Pacer,
    lane: &Lane,
    patience: Countdown,
) -> Result<(Reply, bool)> {
    let left = || clock::duration(patience.left(clock::now()));
    let token = async || {
        timeout(left(), slot.token(None)).await.map_err(|_| unsent("there was no token in time"))?
    };
    let in_time = || match patience.left(clock::now()) < -STALE {
        true => Err(unsent("the turn came too late")),
        false => Ok(()),
    };
    // No turn is spent on a call that is late already.
    in_time()?;
    // A turn that then had to wait for a token would come too close to the next one.
    if !slot.is_usable() {
        token().await?;
    }
    let waited = pacer.turn(lane, left()).await?;
    let reply = match slot.cached() {
        Some(reply) => reply,
        None => token().await?,
    };
    in_time()?;
    Ok((reply, waited))
}

fn unsent(why: &str) -> Error {
    Error::new(ErrorCode::RateLimited, format!("{why}, so the call was not sent; try again"))
        .retry_after(1)
}
