//! Decides what a request for a site is, and which account it is for. A call goes to the relay. The
//! endpoints that take keys are answered here, so that the program never causes an issuance of its own.

use std::rc::Rc;

use bearerd_proto::{CallKind, Error, ErrorCode, Result};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::http::request::Parts;

use super::account::Account;
use super::accounts::{Accounts, Admission};
use super::body::{Relayed, Reply};
use super::call::{self, Call};
use super::context::Progress;
use super::deadline::Deadline;
use super::inbound::ActiveRequest;
use super::keys::BroughtKeys;
use super::{headers, read_only, relay, replies};
use crate::clock::{self, SECOND};
use crate::issuer::{AuthEndpoint, ImitatedReply, Site};

/// Any user of the machine can send a request for a token, so little of it is read.
const LONGEST_AUTH_BODY: usize = 16 << 10;
const UNKNOWN_KEYS: &str = "a request came with keys that the daemon lacks for this origin, and was \
    not sent; check that the program, the account and your variables name the same market and base \
    URL, or set the keys as \
    bearerd names them and run `bearerd start`";
const NO_TOKEN: &str = "a call came with no token, and was not sent; the program must log in first";
const UNKNOWN_TOKEN: &str = "a call came with a token that may be another account's, and was not \
    sent; if the program does not now ask for a new one, delete the token that it has cached";

/// Answers the requests that are addressed to one site.
pub struct Router<'a> {
    pub accounts: &'a Accounts,
    pub site: &'a Site,
    /// Whether the caller has given the proxy's password.
    pub is_proven: bool,
}

impl Router<'_> {
    /// The reply to a request whose target is a path.
    pub async fn answer(&self, head: Parts, body: Incoming, active: &ActiveRequest) -> Reply {
        let endpoint = self.site.auth_endpoint(head.uri.path());
        self.accounts.context.note(endpoint.map_or(Progress::Seen, |_| Progress::LoggedIn));
        let outcome = match endpoint {
            Some(endpoint) => Box::pin(self.answer_auth(endpoint, head, body, active)).await,
            None => self.answer_call(head, body, active).await,
        };
        outcome.unwrap_or_else(|error| {
            self.warn(&error.message);
            replies::unsent(self.site.api, &error)
        })
    }

    fn warn(&self, message: &str) {
        self.accounts.context.note(Progress::Seen);
        match &self.accounts.matching(|account| self.site.serves(account))[..] {
            [only] => only.warn(message),
            _ => self.accounts.context.warn(self.site.origin.authority(), message),
        }
    }

    fn refuse(&self, warning: &str, reply: ImitatedReply) -> Reply {
        self.warn(warning);
        replies::imitated(self.site.api, reply)
    }

    fn unsent(&self, account: &Account, error: &Error) -> Reply {
        account.warn(&error.message);
        replies::unsent(self.site.api, error)
    }

    async fn answer_call(
        &self,
        head: Parts,
        body: Incoming,
        active: &ActiveRequest,
    ) -> Result<Reply> {
        let name = call::name(self.site.api, &head);
        let deadline = Deadline::new(&self.site.api.lane(&name, false), active);
        if deadline.is_order {
            active.protect();
        }
        let Admission { account, epoch } =
            match deadline.bounded(self.admit(&head, &deadline)).await? {
                Ok(admission) => admission,
                Err(refusal) => return Ok(refusal),
            };
        let kind = self.site.api.call_kind(&head, &account.added_reads);
        if self.accounts.context.is_read_only && kind != CallKind::Read {
            let message = read_only::block_call(&account, &head, &name, kind);
            // A program that is still sending would see a reset in place of the reply.
            let _ = deadline.in_time(Relayed::of_request(body, relay::LONGEST_KEPT_BODY)).await;
            return Ok(replies::blocked(self.site.api, &message));
        }
        let record = match head.uri.path() {
            // It only prepares an order, whose headers programs often send along.
            path if self.site.api.needs_no_token(path) => {
                account.begin_record(&format!("{} {path}", head.method), CallKind::Read)
            }
            _ => account.begin_record(call::shown_name(&name, &account, &head), kind),
        };
        let call = Call::new(&account, name, &head, deadline, epoch, record);
        Ok(relay::call(call, head, body)
            .await
            .unwrap_or_else(|error| self.unsent(&account, &error)))
    }

    /// The account of a call, or the reply that refuses it.
    async fn admit(
        &self,
        head: &Parts,
        deadline: &Deadline<'_>,
    ) -> Result<Result<Admission, Reply>> {
        let Self { accounts, site, .. } = self;
        let lasting = |account: Rc<Account>| Admission { account, epoch: None };
        let keys = BroughtKeys::in_headers(head, site.api);
        let token = match self.is_proven {
            // Some libraries name the scheme before they have learnt it, as `None`.
            true => headers::last_word_of_authorization(&head.headers).filter(is_a_value),
            false => headers::authorization(&head.headers, "Bearer"),
        };
        if let Some(keys) = &keys
            && (token.is_some() || site.api.needs_no_token(head.uri.path()))
            && let Some(account) = accounts.by_keys(keys, |it| site.serves(it)).await?
        {
            return Ok(Ok(lasting(account)));
        }
        let admission = match token {
            // Keys that we do not know say that it means none of our accounts.
            Some(token) if self.is_proven && keys.is_none() => {
                let may_order = deadline.is_order && !accounts.context.is_read_only;
                accounts.for_proven_caller(site, token, may_order).await?.map(lasting)
            }
            Some(token) => accounts.by_token(site, token).await?,
            None => None,
        };
        Ok(admission.ok_or_else(|| {
            let has_accounts = !accounts.matching(|it| site.serves(it)).is_empty();
            match (self.is_proven, keys.is_none() && has_accounts) {
                (false, _) => replies::imitated(site.api, ImitatedReply::DeadToken),
                _ if token.is_none() => self.refuse(NO_TOKEN, ImitatedReply::DeadToken),
                (true, true) => self.refuse(UNKNOWN_TOKEN, ImitatedReply::DeadToken),
                (true, false) => self.refuse(UNKNOWN_KEYS, ImitatedReply::DeadToken),
            }
        }))
    }

    async fn answer_auth(
        &self,
        endpoint: AuthEndpoint,
        head: Parts,
        body: Incoming,
        active: &ActiveRequest,
    ) -> Result<Reply> {
        let Self { accounts, site, .. } = self;
        let body = Relayed::of_request(body, LONGEST_AUTH_BODY).await?;
        let keys = BroughtKeys::anywhere_in(&head, body.start());
        let find = async {
            match accounts.by_keys(&keys, |it| site.serves(it)).await? {
                None => accounts.by_keys(&keys, |it| site.only_issues_for(it)).await,
                found => Ok(found),
            }
        };
        let Some(account) = active.unless_evicted(find).await? else {
            if self.is_proven {
                accounts.note_unknown_keys(site);
            }
            return Ok(self.refuse(UNKNOWN_KEYS, ImitatedReply::BadKeys));
        };
        let outcome = match endpoint {
            AuthEndpoint::Token => active.unless_evicted(token_reply(&account)).await,
            // Nothing is revoked, since other programs share the token.
            AuthEndpoint::Revocation => Ok(replies::imitated(site.api, ImitatedReply::Revoked)),
            AuthEndpoint::Approval => {
                relay::approval(&account, head.uri.path(), body, active).await
            }
        };
        Ok(outcome.unwrap_or_else(|error| self.unsent(&account, &error)))
    }
}

/// A program whose login has failed may write its language's word for nothing.
fn is_a_value(token: &&str) -> bool {
    !["Bearer", "None", "null", "undefined", ""].iter().any(|word| word.eq_ignore_ascii_case(token))
}

async fn token_reply(account: &Account) -> Result<Reply> {
    match account.token_for_program().await {
        Err(error) if error.code == ErrorCode::BadCredentials => {
            account.warn(&error.message);
            Ok(replies::imitated(account.api, ImitatedReply::BadKeys))
        }
        token => {
            let reply = account.api.token_reply(&token?, clock::now().wall / SECOND);
            Ok(replies::json(StatusCode::OK, &reply))
        }
    }
}
