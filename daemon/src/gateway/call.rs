//! One call's lane, and its wait for a turn.

use std::rc::Rc;

use bearerd_proto::{ErrorCode, HttpCall, PaceRequest, Result};
use hyper::http::request::Parts;
use tokio::time::timeout;

use super::account::Account;
use super::deadline::{CALL_GRACE, Deadline, Delay};
use super::headers;
use super::records::Record;
use super::upstream::Connection;
use crate::clock::{self, Countdown, Millis};
use crate::issuer::{Api, Lane, lane};

/// A call that leaves later than this after its turn would use up the pacer's safety margin, and
/// needs another turn.
const TURN_LIFE: Millis = 100;
/// A shorter key or token is a placeholder, and could be part of a name by chance.
const SHORTEST_HIDDEN: usize = 8;

pub struct Call<'a> {
    pub account: &'a Rc<Account>,
    pub deadline: Deadline<'a>,
    pub lane: Lane,
    /// What the daemon is told when it is asked for a turn.
    pub pace: PaceRequest,
    pub record: Rc<Record>,
}

/// What the broker calls a request.
pub fn name(api: &'static dyn Api, head: &Parts) -> String {
    let header = |name: &str| head.headers.get(name)?.to_str().ok();
    lane::shortened(api.call_name(head.method.as_str(), head.uri.path(), header))
}

/// `name` as it may be logged and shown. One with a key or a token in it is withheld.
pub fn shown_name<'a>(name: &'a str, account: &Account, head: &Parts) -> &'a str {
    let keys = account.key_pair.iter().flat_map(|keys| [keys.key.expose(), keys.secret.expose()]);
    let mut hidden = keys.chain(headers::last_word_of_authorization(&head.headers));
    let is_withheld = hidden.any(|text| text.len() >= SHORTEST_HIDDEN && name.contains(text))
        || account.has_stand_in_in(name.as_bytes());
    if is_withheld { "****" } else { name }
}

impl<'a> Call<'a> {
    /// With an `epoch` it gets no turn after a revocation.
    pub fn new(
        account: &'a Rc<Account>,
        call: String,
        head: &Parts,
        deadline: Deadline<'a>,
        epoch: Option<String>,
        record: Rc<Record>,
    ) -> Self {
        let Account { api, identity, .. } = &**account;
        let (method, path) = (head.method.as_str(), head.uri.path());
        let mut lane = api.lane(&call, identity.is_virtual());
        let mut pace = PaceRequest {
            account: identity.id.clone(),
            call,
            epoch,
            reported: true,
            record: record.at_turn().map(Box::new),
            ..PaceRequest::default()
        };
        if api.needs_no_token(path) {
            // The daemon knows such a call by its path, and not by its name.
            pace.request =
                Some(HttpCall { method: method.into(), path: path.into(), ..HttpCall::default() });
            lane = lane::unlimited(lane);
        }
        let lane = lane.configured(account.limits.as_ref(), &identity.issuer);
        Self { account, deadline, lane, pace, record }
    }

    /// Waits for the call's turn. Gives the token, and a connection to send on at once.
    pub async fn turn(&self) -> Result<(Connection, String)> {
        let Account { daemon, upstream, .. } = &**self.account;
        self.deadline.delay.set(Delay::OTHER_CALLS);
        let mut _place_in_lane = None;
        if let Some(queue) = self.account.queue_of(&self.lane) {
            let limit = clock::duration(self.deadline.time_left() - CALL_GRACE / 2);
            _place_in_lane = match timeout(limit, queue.acquire_owned()).await {
                Ok(permit) => permit.ok(),
                Err(_) if daemon.is_pacing() => return Err(lane::over_budget()),
                Err(_) => return Err(Delay::OTHER_CALLS.error()),
            };
        }
        let _descriptor = self.deadline.active.reserve_descriptors(self.lane.is_order).await?;
        let _waiting = upstream.announce(self.lane.is_order);
        loop {
            // Nothing slow may stand between the turn and the send, so connecting comes first.
            self.deadline.delay.set(Delay::BROKER);
            upstream.prepare(self.lane.is_order).await?;
            self.deadline.delay.set(Delay::DAEMON);
            let token = tokio::select! {
                biased;
                token = self.ask_for_turn() => token?,
                never = upstream.keep_prepared() => match never {},
            };
            if let Some(connection) = upstream.take(self.lane.is_order) {
                return Ok((connection, token));
            }
            // The broker has closed the spare connection, or an order has taken it.
            let turn = Countdown::new(clock::now(), TURN_LIFE);
            self.deadline.delay.set(Delay::BROKER);
            let connection = upstream.connect().await?;
            if turn.left(clock::now()) > 0 || lane::burst(&self.lane).is_none() {
                return Ok((connection, token));
            }
            upstream.keep(connection);
        }
    }

    async fn ask_for_turn(&self) -> Result<String> {
        let waited_ms = || self.deadline.time_used().try_into().ok();
        let request = || PaceRequest {
            waited_ms: waited_ms(),
            now_ms: self.record.stated_clock(),
            ..self.pace.clone()
        };
        self.account.daemon.turn(request).await.inspect_err(|error| {
            if error.code == ErrorCode::TokenRevoked {
                self.account.admitted.end_epoch(self.pace.epoch.as_deref());
            }
        })
    }
}
