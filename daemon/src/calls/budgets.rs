//! One call budget for each key, shared by every process that asks.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use bearerd_proto::{
    CallFeedback, Calls, Error, ErrorCode, HttpCall, PaceRequest, Paths, Result, Token, tidy,
};
use tokio::time::timeout;

use super::journal::Journal;
use super::pacer::Pacer;
use crate::clock::{self, Countdown, DAY, Millis, Moment};
use crate::config::ConfigFile;
use crate::credential::Credential;
use crate::issuer::lane::{self, MANY_LANES, MAX_CALL_NAME_BYTES, unsent};
use crate::issuer::{self, Api, Lane};

/// A turn that is this much overdue was held up by a sleep or a freeze, and not by a busy machine.
const STALE: Millis = 500;
/// A stated limit is corrected only by the reply to another call, so none may stop all calls.
const STATED_LIMITS: RangeInclusive<f64> = 0.1..=1e6;
const JOURNAL_FILE: &str = "turns";

pub struct Budgets {
    paths: Paths,
    by_account: RefCell<HashMap<String, Rc<Budget>>>,
    /// Opened for the first turn.
    journal: OnceCell<Rc<Journal>>,
    config: Rc<ConfigFile>,
}

struct Budget {
    pacer: Pacer,
    /// The calls a second that the issuer's replies last stated, by lane.
    stated: RefCell<HashMap<String, f64>>,
    calls: RefCell<Calls>,
}

impl Budgets {
    pub fn new(paths: Paths) -> Self {
        let (by_account, journal) = Default::default();
        Self { config: issuer::config_file(&paths), paths, by_account, journal }
    }

    fn of(&self, id: &str) -> Rc<Budget> {
        let known = self.by_account.borrow().get(id).cloned();
        known.unwrap_or_else(|| {
            let open = || Rc::new(Journal::open(&self.paths.folder().join(JOURNAL_FILE)));
            let pacer = Pacer::new(id, self.journal.get_or_init(open).clone());
            let (stated, calls) = Default::default();
            let budget = Rc::new(Budget { pacer, stated, calls });
            self.by_account.borrow_mut().insert(id.into(), budget.clone());
            budget
        })
    }

    /// Waits for the turn of a call, and gives the token to make it with.
    pub async fn turn(&self, credential: &Credential, request: &PaceRequest) -> Result<Rc<Token>> {
        let identity = &credential.identity;
        let mut lane = lane_of(issuer::api_of(&identity.issuer), request, identity.is_virtual())?;
        let asked = time_of_asking(request);
        let budget = self.of(&identity.id);
        lane.per_second = budget.stated.borrow().get(&lane.name).copied().or(lane.per_second);
        let lane =
            lane.configured(self.config.recent().limits(&identity.issuer)?, &identity.issuer);
        let patience = Countdown::new(asked, clock::millis(lane::patience(&lane)));
        let epoch = request.epoch.as_deref();
        let outcome = turn_with_token(credential, &budget.pacer, &lane, patience, epoch).await;
        let mut calls = budget.calls.borrow_mut();
        match &outcome {
            Ok((_, waited)) => {
                (calls.granted, calls.waited) =
                    (calls.granted + 1, calls.waited + u64::from(*waited))
            }
            Err(error) if error.code == ErrorCode::TokenRevoked => {}
            Err(_) => calls.refused += 1,
        }
        outcome.map(|(token, _)| token)
    }

    pub fn feedback(&self, credential: &Credential, feedback: &CallFeedback) -> Result<()> {
        let identity = &credential.identity;
        let api = issuer::api_of(&identity.issuer);
        let lane = api.lane(checked(&feedback.call)?, identity.is_virtual());
        if feedback.stated_limit.is_some_and(|limit| !STATED_LIMITS.contains(&limit)) {
            let cause = "`stated_limit` is out of range";
            return Err(Error::new(ErrorCode::BadRequest, cause)
                .remedy("send 0.1 to 1000000 calls a second"));
        }
        let budget = self.of(&identity.id);
        budget.calls.borrow_mut().too_fast += u64::from(feedback.too_fast);
        let mut stated = budget.stated.borrow_mut();
        if stated.len() >= MANY_LANES {
            stated.clear();
        }
        stated.extend(feedback.stated_limit.map(|limit| (lane.name, limit)));
        Ok(())
    }

    /// `None` if nobody has asked for a turn.
    pub fn calls(&self, id: &str) -> Option<Calls> {
        self.by_account.borrow().get(id).map(|budget| *budget.calls.borrow())
    }
}

fn checked(call: &str) -> Result<&str> {
    if call.len() > MAX_CALL_NAME_BYTES {
        let cause = "`call` is longer than 256 bytes";
        return Err(Error::new(ErrorCode::BadRequest, cause).remedy("send the call's code"));
    }
    Ok(tidy(call))
}

fn lane_of(api: &'static dyn Api, request: &PaceRequest, is_virtual: bool) -> Result<Lane> {
    let Some(HttpCall { method, path, headers }) = &request.request else {
        return Ok(api.lane(checked(&request.call)?, is_virtual));
    };
    let header = |wanted: &str| {
        let found = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value.as_str())
    };
    let lane = api.lane(tidy(&lane::shortened(api.call_name(method, path, header))), is_virtual);
    Ok(if api.needs_no_token(path) { lane::unlimited(lane) } else { lane })
}

fn time_of_asking(request: &PaceRequest) -> Moment {
    let now = clock::now();
    // One that lies ahead, as after the clock was set back, buys no more time.
    let since = request.asked_at_ms.map(|at| now.wall.unsigned_abs().saturating_sub(at));
    let waited = since.max(request.waited_ms).unwrap_or(0);
    now.before(Millis::try_from(waited).map_or(DAY, |waited| waited.min(DAY)))
}

/// The token, and whether the call had to wait for its turn.
async fn turn_with_token(
    credential: &Credential,
    pacer: &Pacer,
    lane: &Lane,
    patience: Countdown,
    epoch: Option<&str>,
) -> Result<(Rc<Token>, bool)> {
    let left = || clock::duration(patience.left(clock::now()));
    let may_go = || {
        if epoch.is_some_and(|epoch| epoch != credential.epoch.name()) {
            let cause = "the account was revoked or forgotten";
            Err(Error::new(ErrorCode::TokenRevoked, cause).remedy("ask for a new token"))
        } else if patience.left(clock::now()) < if lane.is_order { 0 } else { -STALE } {
            Err(unsent("the turn came too late"))
        } else {
            Ok(())
        }
    };
    let token = async || {
        may_go()?;
        let token = timeout(left(), credential.token(None)).await;
        token.map_err(|_| unsent("the issuer sent no token in time"))?
    };
    // A turn that then had to wait for a token would come too close to the next one.
    if !credential.is_usable() {
        token().await?;
    }
    // No turn is spent on a call that cannot go.
    may_go()?;
    let waited = pacer.turn(lane, left()).await?;
    let token = match credential.cached() {
        Some(token) => token,
        None => token().await?,
    };
    may_go()?;
    Ok((token, waited))
}
