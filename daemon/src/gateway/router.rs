//! Decides what a request for an account is. A call goes to the relay. The endpoints that take the
//! key and the secret are answered here, so that the program never causes an issuance of its own.

use std::rc::Rc;

use bearerd_proto::{ErrorCode, Result};
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::http::request::Parts;

use super::account::Account;
use super::body::{Relayed, Reply};
use super::inbound::ActiveRequest;
use super::{relay, replies};
use crate::clock::{self, SECOND};
use crate::issuer::{AuthEndpoint, ImitatedReply};

/// Any user of the machine can send a request for a token, so little of it is read.
const LONGEST_AUTH_BODY: usize = 16 << 10;

/// The reply to a request whose target is a path at the account's origin.
pub async fn answer(
    account: &Rc<Account>,
    head: Parts,
    body: Incoming,
    active: &ActiveRequest,
) -> Reply {
    let path = head.uri.path();
    let token_url = account.key_pair.issuer.token_url().filter(|url| url.path() == path);
    let outcome = match token_url.map(|_| AuthEndpoint::Token).or(account.api.auth_endpoint(path)) {
        Some(endpoint) => Box::pin(answer_auth(account, endpoint, head, body, active)).await,
        None => relay::call(account, head, body, active).await,
    };
    outcome.unwrap_or_else(|error| {
        account.warn(&error.message);
        replies::unsent(account.api, &error)
    })
}

async fn answer_auth(
    account: &Account,
    endpoint: AuthEndpoint,
    head: Parts,
    body: Incoming,
    active: &ActiveRequest,
) -> Result<Reply> {
    let body = Relayed::of_request(body, LONGEST_AUTH_BODY).await?;
    let bad_keys = |warning: &str| {
        account.warn(warning);
        Ok(replies::imitated(account.api, ImitatedReply::BadKeys))
    };
    if !account.owns_keys_in(&head, body.start()) {
        return bad_keys(
            "a request came with keys that are neither the stand-ins nor this account's; if the \
             server reads its keys from a file, correct them or take them out of it",
        );
    }
    match endpoint {
        AuthEndpoint::Token => match active.unless_evicted(account.admitted.hand_out()).await {
            Err(error) if error.code == ErrorCode::BadCredentials => bad_keys(&error.message),
            token => {
                let reply = account.api.token_reply(&token?, clock::now().wall / SECOND);
                Ok(replies::json(StatusCode::OK, &reply))
            }
        },
        // Nothing is revoked, since other programs share the token.
        AuthEndpoint::Revocation => Ok(replies::imitated(account.api, ImitatedReply::Revoked)),
        AuthEndpoint::Approval => relay::approval(account, head.uri.path(), active).await,
    }
}
