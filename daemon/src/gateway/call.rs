//! A data call: let in, given its turn and the current token, and sent.
//!
//! It is sent again only if the broker has said that it refused the token. Anything else, a
//! time-out or a plain 500 too, may be an order that went through.

use bearerd_proto::{Error, ErrorCode, Result, Token, printable};
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use tokio::time::timeout;

use super::body::Relayed;
use super::upstream::Line;
use super::{Gateway, Reply, headers, replies};
use crate::clock::{self, Countdown, Millis};
use crate::issuer::{Canned, Complaint, Lane};
use crate::os::Arrivals;
use crate::pace;

/// A longer request is streamed, and so cannot be sent again.
const LONGEST_KEPT_BODY: usize = 1 << 20;
/// Lets the daemon's own verdict on a turn arrive first.
const GRACE: Millis = 150;

struct Call {
    name: String,
    lane: Lane,
    /// Runs from its arrival, through connecting and a refused token. A sleep ends it too.
    patience: Countdown,
}

impl Call {
    /// The outcome of `work`, if that comes while the call may still be sent.
    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let left = || self.patience.left(clock::now());
        match timeout(clock::duration(left()), work).await {
            Ok(outcome) if left() > 0 => outcome,
            _ => {
                let message = "a call could not be sent in time, and so was not sent; try again";
                Err(Error::new(ErrorCode::RateLimited, message).retry_after(1))
            }
        }
    }
}

impl Gateway {
    pub(super) async fn call(
        &self,
        mut head: Parts,
        body: Incoming,
        arrivals: Arrivals,
    ) -> Result<Reply> {
        let call = self.describe(&head, arrivals);
        if !call.in_time(self.admits(&head)).await? {
            return Ok(replies::canned(self.api, Canned::DeadToken));
        }
        let body = Relayed::read(body, LONGEST_KEPT_BODY).await.map_err(unreadable)?;
        self.prepare(&mut head, &body)?;
        let again = body.whole().map(|body| Request::from_parts(head.clone(), body.into()));

        let (reply, refused) = self.attempt(&call, Request::from_parts(head, body)).await?;
        let Some(refused) = refused else { return Ok(reply) };
        let replaced = Box::pin(call.in_time(self.supply.replace(&refused))).await;
        match (replaced, again) {
            (Ok(()), Some(again)) => Ok(Box::pin(self.attempt(&call, again)).await?.0),
            (Ok(()), None) => Ok(reply),
            (Err(error), _) if call.patience.left(clock::now()) <= 0 => Err(error),
            (Err(error), _) => {
                self.tell(&error.message);
                Ok(reply)
            }
        }
    }

    fn describe(&self, head: &Parts, arrivals: Arrivals) -> Call {
        let header = |name: &str| head.headers.get(name)?.to_str().ok();
        let name =
            pace::shortened(self.api.call_name(head.method.as_str(), head.uri.path(), header));
        let lane = self.api.lane(&name, self.identity.is_virtual());
        let lane = lane.configured(&self.config, &self.identity.issuer);
        // An order may have lain unread while this process stood still.
        let unread = if lane.is_order { clock::millis(arrivals.since_last()) } else { 0 };
        let arrived = clock::now().before(unread);
        let patience = Countdown::new(arrived, clock::millis(pace::patience(&lane)) + GRACE);
        Call { name, lane, patience }
    }

    async fn admits(&self, head: &Parts) -> Result<bool> {
        if self.api.needs_no_token(head.uri.path()) && self.has_stand_ins(head, b"") {
            return Ok(true);
        }
        match headers::authorization(&head.headers, "Bearer") {
            Some(token) => self.supply.admits(token).await,
            None => Ok(false),
        }
    }

    fn prepare(&self, head: &mut Parts, body: &Relayed) -> Result<()> {
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        if self.stand_ins.show_in(target.as_bytes()) || self.stand_ins.show_in(body.start()) {
            let message = "a data call has a stand-in key in its URL or body, and was not sent; \
                           if it asks for a token, check its path";
            return Err(Error::new(ErrorCode::BadRequest, message));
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
        call: &Call,
        mut request: Request<Relayed>,
    ) -> Result<(Reply, Option<Token>)> {
        let (line, token) = call.in_time(self.line_and_turn(call)).await?;
        let mut bearer = HeaderValue::try_from(token.authorization()).map_err(|_| {
            Error::setup("the daemon's token cannot go into a header; run `bearerd restart`")
        })?;
        bearer.set_sensitive(true);
        request.headers_mut().insert(header::AUTHORIZATION, bearer);
        let reply = match line.send(request).await {
            Ok(reply) => reply,
            Err(error) => return Ok((self.broken(&error), None)),
        };
        let complaint = self.api.complaint(reply.status().as_u16(), reply.body().start());
        if complaint == Some(Complaint::TooFast) {
            self.tell(
                "the broker says that calls come too fast; wrap every program that uses this \
                 key, or lower its limit in config.toml",
            );
        }
        Ok((self.pass_on(reply), Some(token).filter(|_| complaint == Some(Complaint::DeadToken))))
    }

    /// The connection comes first, so that nothing slow stands between the turn and the send.
    async fn line_and_turn(&self, call: &Call) -> Result<(Line, Token)> {
        let mut line = self.upstream.line().await?;
        loop {
            let token = tokio::select! {
                biased;
                token = self.supply.turn(&call.name, &call.lane) => token?,
                never = line.keep_fresh() => match never {},
            };
            // The broker may have closed the connection during the wait.
            if let Some(line) = line.or_spare() {
                return Ok((line, token));
            }
            line = Box::pin(self.upstream.line()).await?;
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
    Error::new(ErrorCode::BadRequest, "a request broke off, and was not sent; send it whole")
}
