//! One call budget for each key, shared by every process that asks.

use std::cell::{OnceCell, RefCell, RefMut};
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use bearerd_proto::{
    CallFeedback, CallKind, Calls, Error, ErrorCode, HttpCall, Identity, PaceRequest, Paths,
    Result, Token, tidy,
};
use tokio::time::{sleep, timeout};

use super::pacer::Pacer;
use crate::clock::{self, Countdown, DAY, Millis, Moment, SECOND};
use crate::config::ConfigFile;
use crate::credential::Credential;
use crate::issuer::lane::{self, MANY_LANES, MAX_CALL_NAME_BYTES, unsent};
use crate::issuer::{self, Api, Lane};

/// A turn that is this much overdue was held up by a sleep or a freeze, and not by a busy machine.
const STALE: Millis = 500;
/// A stated limit is corrected only by the reply to another call, so none may stop all calls.
const STATED_LIMITS: RangeInclusive<f64> = 0.1..=1e6;
const JOURNAL_FILE: &str = "turns";

/// Answers `pace` and `feedback`: finds a call's lane and limits, and counts what became of it.
pub struct Budgets {
    paths: Paths,
    config: Rc<ConfigFile>,
    /// Opened for the first turn.
    pacer: OnceCell<Pacer>,
    by_account: RefCell<HashMap<String, Budget>>,
}

#[derive(Default)]
struct Budget {
    /// The calls a second that the broker's replies last stated, by lane.
    stated: HashMap<String, f64>,
    calls: Calls,
}

impl Budgets {
    pub fn new(paths: Paths) -> Self {
        let (by_account, pacer) = Default::default();
        Self { config: issuer::config_file(&paths), paths, by_account, pacer }
    }

    fn of(&self, id: &str) -> RefMut<'_, Budget> {
        RefMut::map(self.by_account.borrow_mut(), |all| all.entry(id.into()).or_default())
    }

    /// Waits for the turn of a call, and gives the token to make it with and its whole time.
    pub async fn turn(
        &self,
        credential: &Credential,
        request: &PaceRequest,
    ) -> Result<(Rc<Token>, Millis)> {
        let identity @ Identity { id, issuer, .. } = &credential.identity;
        let mut lane = lane_of(issuer::api_of(issuer), request, identity.is_virtual())?;
        lane.per_second = self.of(id).stated.get(&lane.name).copied().or(lane.per_second);
        // The first turn sees limits that were set just before it.
        let config =
            self.pacer.get().map_or_else(|| self.config.current(), |_| self.config.recent());
        let lane = lane.configured(config.limits(issuer)?, issuer);
        let time_limit = Countdown::new(asked_at(request), clock::millis(lane::patience(&lane)));
        if request.after_too_fast {
            self.of(id).calls.too_fast += 1;
            pause_before_resend(&lane, time_limit).await?;
        }
        let pacer = self.pacer.get_or_init(|| Pacer::open(&self.paths.folder().join(JOURNAL_FILE)));
        let epoch = request.epoch.as_deref();
        let outcome = turn_with_token(credential, pacer, &lane, time_limit, epoch).await;
        let calls = &mut self.of(id).calls;
        let is_refusal = |error: &Error| error.code != ErrorCode::TokenRevoked;
        let (token, waited) =
            outcome.inspect_err(|error| calls.refused += u64::from(is_refusal(error)))?;
        calls.granted += 1;
        calls.waited += u64::from(waited);
        Ok((token, time_limit.length()))
    }

    /// Takes note of what the broker's reply to a call said about its rate limit.
    pub fn feedback(&self, credential: &Credential, feedback: &CallFeedback) -> Result<()> {
        let identity = &credential.identity;
        let api = issuer::api_of(&identity.issuer);
        let lane = api.lane(checked(&feedback.call)?, identity.is_virtual());
        if feedback.stated_limit.is_some_and(|limit| !STATED_LIMITS.contains(&limit)) {
            let cause = "`stated_limit` is out of range";
            return Err(Error::new(ErrorCode::BadRequest, cause)
                .remedy("send 0.1 to 1000000 calls a second"));
        }
        let Budget { stated, calls } = &mut *self.of(&identity.id);
        calls.too_fast += u64::from(feedback.too_fast);
        if stated.len() >= MANY_LANES {
            stated.clear();
        }
        stated.extend(feedback.stated_limit.map(|limit| (lane.name, limit)));
        Ok(())
    }

    /// The call that `request` names or describes, and what it does as far as its name tells.
    pub fn name_and_kind(
        &self,
        credential: &Credential,
        request: &PaceRequest,
    ) -> (String, CallKind) {
        let (issuer, config) = (&credential.identity.issuer, self.config.recent());
        let api = issuer::api_of(issuer);
        let name = name_of(api, request);
        let is_for_keys = request.request.as_ref().is_some_and(|it| api.needs_no_token(&it.path));
        let kind = api.kind_of_name(&name, config.reads(issuer).unwrap_or_default());
        (name, if is_for_keys { CallKind::Read } else { kind })
    }

    /// `None` if nobody has asked for a turn.
    pub fn calls(&self, id: &str) -> Option<Calls> {
        self.by_account.borrow().get(id).map(|budget| budget.calls)
    }
}

/// The name of a call, as a caller gave it.
fn checked(call: &str) -> Result<&str> {
    if call.len() > MAX_CALL_NAME_BYTES {
        let cause = "`call` is longer than 256 bytes";
        return Err(Error::new(ErrorCode::BadRequest, cause).remedy("send the call's code"));
    }
    Ok(tidy(call))
}

fn name_of(api: &'static dyn Api, request: &PaceRequest) -> String {
    let name = request.request.as_ref().map(|HttpCall { method, path, headers }| {
        let header = |wanted: &str| {
            let found = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.as_str())
        };
        api.call_name(method, path, header)
    });
    tidy(&lane::shortened(name.unwrap_or_else(|| request.call.clone()))).into()
}

/// The lane of the call that `request` names, or describes.
fn lane_of(api: &'static dyn Api, request: &PaceRequest, is_virtual: bool) -> Result<Lane> {
    let Some(HttpCall { path, .. }) = &request.request else {
        return Ok(api.lane(checked(&request.call)?, is_virtual));
    };
    let lane = api.lane(&name_of(api, request), is_virtual);
    Ok(if api.needs_no_token(path) { lane::unlimited(lane) } else { lane })
}

/// Waits until the broker no longer counts the calls for which it refused one as too fast. An order
/// is not sent again, since it would be late. Nor is a call that we know no limit for.
async fn pause_before_resend(lane: &Lane, time_limit: Countdown) -> Result<()> {
    if lane.is_order || lane.per_second.is_none() || time_limit.left(clock::now()) <= SECOND {
        return Err(lane::over_budget());
    }
    sleep(clock::duration(SECOND)).await;
    Ok(())
}

/// When the caller first asked, from where the call's time runs.
fn asked_at(request: &PaceRequest) -> Moment {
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
    time_limit: Countdown,
    epoch: Option<&str>,
) -> Result<(Rc<Token>, bool)> {
    let left = || clock::duration(time_limit.left(clock::now()));
    let may_go = || {
        if epoch.is_some_and(|epoch| epoch != credential.epoch.name()) {
            let cause = "the account was revoked or forgotten";
            Err(Error::new(ErrorCode::TokenRevoked, cause).remedy("ask for a new token"))
        } else if time_limit.left(clock::now()) < if lane.is_order { 0 } else { -STALE } {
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
    let waited = pacer.turn(&credential.identity.id, lane, left()).await?;
    let token = match credential.cached() {
        Some(token) => token,
        None => token().await?,
    };
    may_go()?;
    Ok((token, waited))
}
