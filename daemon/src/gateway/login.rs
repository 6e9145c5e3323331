//! A login whose token the program has in a variable, and the calls that bring that token.
//!
//! The variable cannot change, so each call gets the current token in the place of the given one.

use std::cell::RefCell;
use std::rc::Rc;

use bearerd_client::{AsyncClient, Launcher};
use bearerd_proto::{CallKind, Error, ErrorCode, Identity, Request, Result, Token};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use url::{Url, form_urlencoded};

use super::body::{Relayed, Reply};
use super::censor::{self, Censor};
use super::context::Context;
use super::inbound::ActiveRequest;
use super::records::Record;
use super::relay::{LONGEST_KEPT_BODY, failed, outcome_of};
use super::stand_in::StandIns;
use super::upstream::{SendError, Upstream};
use super::{headers, read_only, replies, sanitize};
use crate::config::ServerAddress;
use crate::issuer::{self, lane};
use crate::lifecycle;

pub struct Login {
    pub url: Url,
    /// What the program's variable holds: the first token, or a read-only run's stand-in.
    pub given: String,
    pub(super) upstream: Rc<Upstream>,
    account: String,
    /// As the call log names it.
    identity: Identity,
    latest: RefCell<String>,
    daemon: AsyncClient,
    context: Rc<Context>,
}

impl Login {
    /// Fails if the login has no token now, since the program could not start without one.
    pub async fn open(context: Rc<Context>, address: &ServerAddress) -> Result<Rc<Self>> {
        let (account, url) = (address.to_string(), address.url.clone());
        let route = context.config.server(address)?.route(&url, &url);
        let mut login = Self {
            given: String::new(),
            upstream: Upstream::by(route, &url, context.descriptors.clone())?,
            identity: Identity {
                id: address.shown(),
                name: address.shown(),
                ..Identity::default()
            },
            latest: RefCell::default(),
            daemon: AsyncClient::with(&context.paths, Launcher::default())?,
            url,
            account,
            context,
        };
        let first = login.token(None).await?;
        login.given =
            if login.context.is_read_only { StandIns::invent(&login.account).token } else { first };
        login.context.records.add_account(&login.account);
        Ok(Rc::new(login))
    }

    /// The current token, which is another than the one that the server has `refused`.
    async fn token(&self, refused: Option<String>) -> Result<String> {
        let may_reuse = refused.is_none() && !self.latest.borrow().is_empty();
        let request = Request::Token { account: Some(self.account.clone()), refused };
        match lifecycle::call_about_login::<Token>(&self.daemon, &self.account, request).await {
            Ok(token) => drop(self.latest.replace(token.access_token)),
            Err(error) if may_reuse && lifecycle::is_daemon_unreachable(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(self.latest.borrow().clone())
    }

    /// The token to send in the place of the given one. A request that lacks that needs none.
    pub(super) async fn token_for(&self, head: &Parts) -> Result<String> {
        if self.is_brought_by(head) {
            self.token(None).await
        } else {
            Ok(self.latest.borrow().clone())
        }
    }

    /// APIs differ on the place: a header of any name, the query or the path.
    pub(super) fn is_brought_by(&self, head: &Parts) -> bool {
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        let mut values = head.headers.values().filter_map(|value| value.to_str().ok());
        values.any(|value| value.contains(&self.given))
            || target.contains(&self.given)
            || target.contains(&encoded(&self.given))
    }

    /// `head` with `token` wherever it has the given one.
    pub(super) fn signed(&self, head: &Parts, token: &str) -> Result<Parts> {
        let unfit =
            || Error::setup("the login's token cannot go into a request").remedy("log in again");
        let mut head = head.clone();
        for value in head.headers.values_mut() {
            if let Some(text) = value.to_str().ok().filter(|text| text.contains(&self.given)) {
                *value =
                    HeaderValue::try_from(text.replace(&self.given, token)).map_err(|_| unfit())?;
                value.set_sensitive(true);
            }
        }
        let path = head.uri.path().replace(&self.given, token);
        let in_query = |query: &str| {
            let spelling =
                if query.contains(&self.given) { self.given.clone() } else { encoded(&self.given) };
            format!("?{}", query.replace(&spelling, &encoded(token)))
        };
        let query = head.uri.query().map(in_query).unwrap_or_default();
        head.uri = (path + &query).parse().map_err(|_| unfit())?;
        Ok(head)
    }

    /// Begins the record of a call, or gives the reply with which a read-only run blocks it.
    pub(super) fn admit(&self, head: &Parts) -> Result<Rc<Record>, Box<Reply>> {
        let api = issuer::api_of(&self.identity.issuer);
        let path = head.uri.path().replace(&self.given, "****");
        let name = lane::shortened(format!("{} {path}", head.method));
        let is_upgrade = head.headers.contains_key(header::UPGRADE);
        let kind = if is_upgrade { CallKind::Other } else { api.call_kind(head, &[]) };
        let record = self.context.records.begin(&self.identity, &name, kind);
        if !self.context.is_read_only || kind == CallKind::Read {
            return Ok(record);
        }
        record.blocked();
        let message = read_only::block_at_login(&name, |warning| self.warn(warning));
        Err(Box::new(replies::blocked(api, &message)))
    }

    /// Sends a call, and once more if the server refuses its token.
    pub(super) async fn relay(
        &self,
        mut head: Parts,
        body: Incoming,
        active: &ActiveRequest,
    ) -> Reply {
        let (admitted, body) =
            (self.admit(&head), Relayed::of_request(body, LONGEST_KEPT_BODY).await);
        let record = match admitted {
            Ok(record) => record,
            Err(blocked) => return *blocked,
        };
        headers::drop_hop_by_hop(&mut head.headers);
        head.headers.remove(header::EXPECT);
        if self.context.is_read_only {
            sanitize::ask_for_whole_reply(&mut head.headers);
        }
        let both_tries = async {
            let (body, token) = (body?, active.unless_evicted(self.token_for(&head)).await?);
            let copy = body.whole();
            let reply = self.send(&head, body, &token, &record, active).await?;
            if reply.status() != StatusCode::UNAUTHORIZED || !self.is_brought_by(&head) {
                return Ok(reply);
            }
            let second_try = async {
                match (self.token(Some(token.clone())).await?, copy) {
                    (new, Some(copy)) if new != token => {
                        self.send(&head, copy.into(), &new, &record, active).await.map(Some)
                    }
                    _ => Ok(None),
                }
            };
            let second_reply = second_try.await.inspect_err(|error| self.warn(&error.message));
            Ok(second_reply.ok().flatten().unwrap_or(reply))
        };
        both_tries.await.unwrap_or_else(|error| self.unsent(&error))
    }

    async fn send(
        &self,
        head: &Parts,
        body: Relayed,
        token: &str,
        record: &Record,
        active: &ActiveRequest,
    ) -> Result<Reply> {
        let mut request = hyper::Request::from_parts(self.signed(head, token)?, body);
        let _descriptor = active.unless_evicted(active.reserve_descriptors(false)).await?;
        active.protect();
        let warn = |message: &str| self.warn(message);
        let reply = loop {
            let connection = match self.upstream.take(false) {
                Some(connection) => connection,
                None => self.upstream.connect().await?,
            };
            let was_used = connection.was_used;
            let sent = self.upstream.send(connection, request, |_, _| false);
            match record.sending(sent, outcome_of).await {
                Ok(reply) => break reply,
                // The server may close a kept connection at any time.
                Err(SendError::Unsent(unsent)) if was_used => request = *unsent,
                Err(error) => return failed(error, warn),
            }
        };
        let hidden = self.context.is_read_only.then(|| censor::end_of_token(token));
        let reply = sanitize::reply(reply, Censor::of(hidden).map(Rc::new));
        Ok(reply.unwrap_or_else(|cause| replies::may_have_run(cause, warn)))
    }

    pub(super) fn unsent(&self, error: &Error) -> Reply {
        self.warn(&error.message);
        match error.code {
            ErrorCode::LoginRequired => replies::own(StatusCode::UNAUTHORIZED, &error.message),
            _ => replies::unsent(issuer::api_of(&self.identity.issuer), error),
        }
    }

    pub(super) fn warn(&self, message: &str) {
        self.context.warn(&self.identity.name, message);
    }
}

fn encoded(token: &str) -> String {
    form_urlencoded::byte_serialize(token.as_bytes()).collect()
}
