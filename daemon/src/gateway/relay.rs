//! The path of an admitted call: given its turn and the current token, sent, and its reply passed on.
//!
//! A refused token is always reported, however late, and also for a program that has gone. The call
//! is sent again only after such a refusal. Any other failure, a time-out or a plain 500 too, may
//! be an order that went through.

use bearerd_proto::{CallOutcome, Error, ErrorCode, Result, Token, printable};
use bytes::Bytes;
use hyper::Request;
use hyper::body::Incoming;
use hyper::header;
use hyper::http::request::Parts;
use tokio::task::JoinHandle;

use super::account::Account;
use super::body::{Relayed, Reply};
use super::call::Call;
use super::deadline::Delay;
use super::inbound::ActiveRequest;
use super::upstream::SendError;
use super::{headers, refusal, replies, sanitize};
use crate::errors::stopping;
use crate::issuer::Rejection;

/// A longer request is streamed, and so cannot be sent again.
pub const LONGEST_KEPT_BODY: usize = 1 << 20;

/// The report of a refused token, which goes on by itself. It ends with the token to use instead.
type Report = JoinHandle<Result<Token>>;

/// Relays a call. An error means that it was not sent, or that its token was refused.
pub async fn call(call: Call<'_>, mut head: Parts, body: Incoming) -> Result<Reply> {
    let body = Relayed::of_request(body, LONGEST_KEPT_BODY).await?;
    rewrite(call.account, &mut head, &body)?;
    let copy = body.whole().map(|body| Request::from_parts(head.clone(), body.into()));

    let (reply, report) = send(&call, Request::from_parts(head, body)).await?;
    let Some(report) = report else { return Ok(reply) };
    call.deadline.delay.set(Delay::ISSUER);
    let new_token =
        Box::pin(call.deadline.in_time(async { report.await.map_err(|_| stopping())? })).await;
    let Some(copy) = copy else { return Ok(reply) };
    let second_try = async {
        new_token?;
        send(&call, copy).await
    };
    match Box::pin(second_try).await {
        Err(_) if call.deadline.time_left() <= 0 => Ok(reply),
        second_try => Ok(second_try?.0),
    }
}

/// Asks the broker for a key for websockets, which takes no token and no turn. A request that we
/// put the secret in has nothing of the program's but the path. Without the secret, we send the
/// program's `own` body, which has it.
pub async fn approval(
    account: &Account,
    path: &str,
    own: Relayed,
    active: &ActiveRequest,
) -> Result<Reply> {
    let ours = account.key_pair.as_ref().and_then(|keys| account.api.approval_request(keys));
    let body = ours.map_or(own, |json| Bytes::from(json.to_string()).into());
    let request = Request::post(path).header(header::CONTENT_TYPE, "application/json");
    let request = request.body(body).expect("the path is that of a request");
    drop(active.unless_evicted(active.reserve_descriptors(false)).await?);
    let connection = account.upstream.connect().await?;
    match account.upstream.send(connection, request, |_, _| false).await {
        Ok(reply) => Ok(pass_on(account, reply)),
        Err(error) => failed(error, |message| account.warn(message)),
    }
}

/// Turns the program's head into the one for the broker, but for the token.
fn rewrite(account: &Account, head: &mut Parts, body: &Relayed) -> Result<()> {
    let target = head.uri.path_and_query().map_or("", |target| target.as_str());
    if account.has_stand_in_in(target.as_bytes()) || account.has_stand_in_in(body.start()) {
        let cause = "a data call has a stand-in key in its URL or body, and was not sent";
        let remedy = "if it asks for a token, check its path";
        return Err(Error::new(ErrorCode::BadRequest, cause).remedy(remedy));
    }
    let fields = &mut head.headers;
    headers::drop_hop_by_hop(fields);
    fields.remove(header::EXPECT);
    headers::drop_where(fields, |value| account.has_stand_in_in(value));
    if account.may_censor() {
        sanitize::ask_for_whole_reply(fields);
    }
    fields.extend(account.signature.clone());
    Ok(())
}

/// Sends the call once, in its turn. Gives the reply, and the report if that refuses the token.
async fn send(call: &Call<'_>, mut request: Request<Relayed>) -> Result<(Reply, Option<Report>)> {
    loop {
        let (connection, token) = call.deadline.in_time(call.turn()).await?;
        if call.lane.is_order && call.deadline.active.has_program_gone() {
            let cause = "the caller of an order has gone, so it was not sent";
            return Err(Error::new(ErrorCode::NoAnswer, cause));
        }
        request.headers_mut().insert(header::AUTHORIZATION, call.account.authorization(&token)?);
        call.deadline.active.protect();
        let (account, was_used) = (call.account.clone(), connection.was_used);
        let (name, lane) = (call.pace.call.clone(), call.lane.name.clone());
        let record = call.record.clone();
        // Boxed, since it is large and is moved several times on its way into a task.
        let round_trip = Box::pin(async move {
            let may_be_refusal = |status, start: &[u8]| refusal::may_be(&account, status, start);
            let reply = account.upstream.send(connection, request, may_be_refusal);
            let reply = record.sending(reply, outcome_of).await;
            Ok(reply.map(|reply| (tell_daemon(&account, &reply, &name, &lane, token), reply)))
        });
        match call.account.upstream.outlasting(round_trip, |_, _| ()).await? {
            Ok((report, reply)) => return Ok((pass_on(call.account, reply), report)),
            // The broker may close a kept connection at any time.
            Err(SendError::Unsent(unsent)) if was_used => request = *unsent,
            Err(error) => return Ok((failed(error, |it| call.account.warn(it))?, None)),
        }
    }
}

pub fn outcome_of(reply: &Result<Reply, SendError>) -> CallOutcome {
    match reply {
        Ok(_) => CallOutcome::Sent,
        Err(SendError::Unsent(_)) => CallOutcome::Unsent,
        Err(SendError::Broken(_)) => CallOutcome::Unknown,
    }
}

/// Tells the daemon what the reply to `call` says of its lane's rate limit, and of `token`.
fn tell_daemon(
    account: &Account,
    reply: &Reply,
    call: &str,
    lane: &str,
    token: String,
) -> Option<Report> {
    let rejection = account.api.rejection(reply.status().as_u16(), reply.body().start());
    let too_fast = rejection == Some(Rejection::TooFast);
    if too_fast {
        account.warn(
            "the broker says that calls come too fast; wrap every program that uses this key, or \
             lower its limit in config.toml",
        );
    }
    let daemon = account.daemon.clone();
    daemon.give_feedback(call, lane, account.api.stated_limit(reply.headers()), too_fast);
    let report = async move { daemon.token(Some(token)).await };
    (rejection == Some(Rejection::DeadToken)).then(|| tokio::task::spawn_local(report))
}

/// The broker's reply, as the program may see it.
fn pass_on(account: &Account, mut reply: Reply) -> Reply {
    if reply.status().is_redirection() {
        // The program would follow it, with its token, past the gateway.
        reply.headers_mut().remove(header::LOCATION);
    }
    sanitize::reply(reply, account.censor())
        .unwrap_or_else(|cause| replies::may_have_run(cause, |message| account.warn(message)))
}

/// An error for a request that was not sent. One that was gets a 502, and a warning through `warn`.
pub fn failed(error: SendError, warn: impl FnOnce(&str)) -> Result<Reply> {
    let SendError::Broken(error) = error else {
        let cause = "a call was not sent: the server closed a new connection at once";
        let error = Error::new(ErrorCode::IssuerUnavailable, cause);
        return Err(error.remedy("try again").retry_after(1));
    };
    let cause = format!("no whole reply came from the server ({})", printable(&error.to_string()));
    Ok(replies::may_have_run(&cause, warn))
}
