//! A data call: let in, given its turn and the current token, and sent.
//!
//! It is sent again only if the broker has said that it refused the token. Anything else, a
//! time-out or a plain 500 too, may be an order that went through.

use std::cell::Cell;

use bearerd_proto::{Error, ErrorCode, HttpCall, PaceRequest, Result, Token, printable};
use hyper::body::{Body, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use tokio::time::timeout;

use super::arrival::Arrivals;
use super::body::Relayed;
use super::daemon_link::Admission;
use super::descriptors::ActiveRequest;
use super::upstream::{SendError, UpstreamConnection, closed_early};
use super::{Gateway, Reply, headers, replies};
use crate::clock::{self, Countdown, Millis};
use crate::issuer::lane;
use crate::issuer::{ImitatedReply, Lane, Rejection};

/// A longer request is streamed, and so cannot be sent again.
const LONGEST_KEPT_BODY: usize = 1 << 20;
/// Lets the daemon's own verdict arrive first, since that knows the cause.
const VERDICT_GRACE: Millis = 150;
/// A call other than an order may get its turn at the very end of its time, on a busy machine.
const CALL_GRACE: Millis = 500;
/// A call that leaves later than this after its turn would use up the margin, and needs another.
const TURN_LIFE: Millis = 100;

const NO_DAEMON: &str = "the daemon did not answer in time; run `bearerd restart`";
const NO_TOKEN: &str = "the issuer sent no token in time; see `bearerd status`";
const NO_CONNECTION: &str = "no connection to the broker was made in time; check the network";
const NO_PERMIT: &str = "earlier calls are still under way; send fewer at once";
const OVERDUE: &str = "its time ran out in a sleep, a stop or a stall; try again";

struct Call<'a> {
    name: String,
    lane: Lane,
    /// Set for a call that takes the keys and no token, which the daemon knows by its path.
    keys_only: Option<HttpCall>,
    /// Runs from its arrival, through connecting and a refused token. A sleep ends it too.
    patience: Countdown,
    /// What to tell the caller if the time runs out now.
    waiting_for: Cell<&'static str>,
    active: &'a ActiveRequest,
    arrivals: &'a Arrivals,
}

impl Call<'_> {
    fn time_left(&self) -> Millis {
        self.patience.left(clock::now())
    }

    /// The outcome of `work`, if that comes while the call may still be sent.
    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let left = self.time_left();
        if left <= 0 {
            return Err(late(OVERDUE));
        }
        let work = async {
            if self.lane.is_order { work.await } else { self.active.unless_shed(work).await }
        };
        match timeout(clock::duration(left + VERDICT_GRACE), work).await {
            Ok(Ok(_)) if self.time_left() <= 0 => Err(late(OVERDUE)),
            Ok(outcome) => outcome,
            // A timer that fires so late was itself held up.
            Err(_) if self.time_left() < -VERDICT_GRACE - CALL_GRACE => Err(late(OVERDUE)),
            Err(_) => Err(late(self.waiting_for.get())),
        }
    }

    fn pace_request(&self, admission: &Admission) -> PaceRequest {
        PaceRequest {
            call: self.name.clone(),
            request: self.keys_only.clone(),
            waited_ms: (self.patience.length() - self.time_left()).try_into().ok(),
            epoch: admission.epoch.clone(),
            ..PaceRequest::default()
        }
    }
}

fn late(cause: &str) -> Error {
    Error::new(ErrorCode::NoAnswer, format!("a call was not sent: {cause}")).retry_after(1)
}

impl Gateway {
    pub(super) async fn call(
        &self,
        mut head: Parts,
        body: Incoming,
        active: &ActiveRequest,
        arrivals: &Arrivals,
    ) -> Result<Reply> {
        let call = self.describe(&head, body.size_hint().exact(), active, arrivals);
        if call.lane.is_order {
            active.protect();
        }
        let Some(admission) = self.admit(&call, &head).await? else {
            return Ok(replies::imitated(self.api, ImitatedReply::DeadToken));
        };
        let body = Relayed::read(body, LONGEST_KEPT_BODY).await.map_err(unreadable)?;
        self.prepare(&mut head, &body)?;
        let again = body.whole().map(|body| Request::from_parts(head.clone(), body.into()));

        let first = Request::from_parts(head, body);
        let (reply, refused) = self.attempt(&call, &admission, first).await?;
        let Some(refused) = refused else { return Ok(reply) };
        call.waiting_for.set(NO_TOKEN);
        Box::pin(call.in_time(self.daemon.replace(&refused))).await?;
        match again {
            Some(again) => Ok(Box::pin(self.attempt(&call, &admission, again)).await?.0),
            None => Ok(reply),
        }
    }

    fn describe<'a>(
        &self,
        head: &Parts,
        body_length: Option<u64>,
        active: &'a ActiveRequest,
        arrivals: &'a Arrivals,
    ) -> Call<'a> {
        let (method, path) = (head.method.as_str(), head.uri.path());
        let header = |name: &str| head.headers.get(name)?.to_str().ok();
        let name = lane::shortened(self.api.call_name(method, path, header));
        let lane = self.api.lane(&name, self.identity.is_virtual());
        let keys_only = self.api.needs_no_token(path).then(|| HttpCall {
            method: method.into(),
            path: path.into(),
            ..HttpCall::default()
        });
        let lane = if keys_only.is_some() { lane::unlimited(lane) } else { lane };
        let lane = lane.configured(self.limits.as_ref(), &self.identity.issuer);
        let (time, arrived) = (clock::millis(lane::patience(&lane)), arrivals.of(body_length));
        let patience = match lane.is_order {
            true => Countdown::new(arrived, time),
            false => Countdown::new(clock::now(), time + CALL_GRACE),
        };
        let waiting_for = Cell::new(NO_DAEMON);
        Call { name, lane, keys_only, patience, waiting_for, active, arrivals }
    }

    async fn admit(&self, call: &Call<'_>, head: &Parts) -> Result<Option<Admission>> {
        if call.keys_only.is_some() && self.has_keys(head, b"") {
            return Ok(Some(Admission::BY_KEYS));
        }
        let Some(token) = headers::authorization(&head.headers, "Bearer") else { return Ok(None) };
        match self.daemon.known_admission(token) {
            Some(admission) => Ok(Some(admission)),
            None => Box::pin(call.in_time(self.daemon.recognize(token))).await,
        }
    }

    fn prepare(&self, head: &mut Parts, body: &Relayed) -> Result<()> {
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        if self.stand_ins.show_in(target.as_bytes()) || self.stand_ins.show_in(body.start()) {
            let cause = "a data call has a stand-in key in its URL or body, and was not sent";
            return Err(Error::new(ErrorCode::BadRequest, cause)
                .remedy("if it asks for a token, check its path"));
        }
        let fields = &mut head.headers;
        headers::drop_hop_by_hop(fields);
        fields.remove(header::AUTHORIZATION);
        fields.remove(header::EXPECT);
        headers::drop_where(fields, |value| self.stand_ins.show_in(value));
        if self.censor.is_some() {
            // A reply in slices could carry the secret past the censor.
            fields.remove(header::RANGE);
        }
        for (name, value) in &self.signature {
            fields.insert(name, value.clone());
        }
        self.upstream.address(fields);
        Ok(())
    }

    /// Sends the call once. Gives the reply, and the token if the broker refused that.
    async fn attempt(
        &self,
        call: &Call<'_>,
        admission: &Admission,
        mut request: Request<Relayed>,
    ) -> Result<(Reply, Option<Token>)> {
        let may_be_refusal = |status, start: &[u8]| self.refusals.may_be(status, start);
        let (reply, token) = loop {
            let (connection, token) = call.in_time(self.turn(call, admission)).await?;
            if call.lane.is_order && call.arrivals.has_caller_gone() {
                let message = "the caller of an order has gone, so it was not sent";
                return Err(Error::new(ErrorCode::NoAnswer, message));
            }
            let mut bearer = HeaderValue::try_from(token.authorization()).map_err(|_| {
                Error::setup("the daemon's token cannot go into a header")
                    .remedy("run `bearerd restart`")
            })?;
            bearer.set_sensitive(true);
            request.headers_mut().insert(header::AUTHORIZATION, bearer);
            call.active.protect();
            let was_used = connection.was_used();
            match connection.send(request, may_be_refusal).await {
                Ok(reply) => break (reply, token),
                Err(SendError::Unsent(unsent)) if was_used => request = *unsent,
                Err(SendError::Unsent(_)) => return Err(closed_early()),
                Err(SendError::Broken(error)) => return Ok((self.broken(&error), None)),
            }
        };
        let rejection = self.api.rejection(reply.status().as_u16(), reply.body().start());
        let too_fast = rejection == Some(Rejection::TooFast);
        if too_fast {
            self.tell(
                "the broker says that calls come too fast; wrap every program that uses this \
                 key, or lower its limit in config.toml",
            );
        }
        let stated_limit = self.api.stated_limit(reply.headers());
        self.daemon.give_feedback(&call.name, &call.lane, stated_limit, too_fast);
        Ok((self.pass_on(reply), Some(token).filter(|_| rejection == Some(Rejection::DeadToken))))
    }

    /// Waits for the call's turn. Gives the token, and a connection to send on at once.
    async fn turn(
        &self,
        call: &Call<'_>,
        admission: &Admission,
    ) -> Result<(UpstreamConnection, Token)> {
        let mut _lane_permit = None;
        if !call.lane.is_order {
            call.waiting_for.set(NO_PERMIT);
            let limit = clock::duration(call.time_left() - CALL_GRACE / 2);
            _lane_permit = match timeout(limit, self.lane_queues.enter(&call.lane)).await {
                Ok(permit) => permit,
                Err(_) if self.daemon.is_pacing() => return Err(lane::over_budget()),
                Err(_) => return Err(late(NO_PERMIT)),
            };
            call.active.take_call_permit().await?;
        }
        let demand = self.upstream.demand(call.lane.is_order);
        loop {
            // Nothing slow may stand between the turn and the send.
            call.waiting_for.set(NO_CONNECTION);
            demand.warm_up().await?;
            call.waiting_for.set(NO_DAEMON);
            let token = tokio::select! {
                biased;
                token = self.daemon.turn(|| call.pace_request(admission)) => token?,
                never = demand.keep_warm() => match never {},
            };
            if let Some(connection) = demand.take() {
                return Ok((connection, token));
            }
            // The broker has closed the spare connection, or an order has taken it.
            let turn = Countdown::new(clock::now(), TURN_LIFE);
            call.waiting_for.set(NO_CONNECTION);
            let connection = Box::pin(self.upstream.connect()).await?;
            if turn.left(clock::now()) > 0 || lane::burst(&call.lane).is_none() {
                return Ok((connection, token));
            }
        }
    }

    /// The broker's reply, as the server may see it.
    pub(super) fn pass_on(&self, mut reply: Reply) -> Reply {
        if let Some(censor) = &self.censor {
            if headers::is_compressed(reply.headers()) {
                let message = "the broker compressed its reply unasked, so it cannot be checked \
                               for the secret and is withheld; the call may have run";
                self.tell(message);
                return replies::own(StatusCode::BAD_GATEWAY, message);
            }
            headers::drop_where(reply.headers_mut(), |value| censor.objects_to(value));
            reply.body_mut().censor(censor.clone());
        }
        headers::drop_hop_by_hop(reply.headers_mut());
        if reply.status().is_redirection() {
            // The server would follow it, with its token, past the gateway.
            reply.headers_mut().remove(header::LOCATION);
        }
        // It could repeat what was sent, and the censor does not see it.
        reply.extensions_mut().remove::<ReasonPhrase>();
        reply
    }

    pub(super) fn broken(&self, error: &hyper::Error) -> Reply {
        let cause = printable(&error.to_string());
        let message = format!(
            "no whole reply came from the broker ({cause}); the call may have run, and was not \
             sent again"
        );
        self.tell(&message);
        replies::own(StatusCode::BAD_GATEWAY, &message)
    }
}

pub(super) fn unreadable(_: hyper::Error) -> Error {
    Error::new(ErrorCode::BadRequest, "a request broke off, and was not sent")
        .remedy("send it whole")
}
