//! The paths that take the key and the secret. They open to the stand-ins, and to the real ones.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bearerd_proto::{ErrorCode, Result};
use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use super::body::Relayed;
use super::call::unreadable;
use super::descriptors::ActiveRequest;
use super::upstream::{SendError, closed_early};
use super::{Gateway, Reply, headers, replies};
use crate::clock::{self, SECOND};
use crate::issuer::{AuthEndpoint, ImitatedReply};

/// Anyone on the machine can knock, so little is read.
const MOST_READ: usize = 16 << 10;

impl Gateway {
    pub(super) async fn enter(
        &self,
        endpoint: AuthEndpoint,
        head: Parts,
        body: Incoming,
        active: &ActiveRequest,
    ) -> Result<Reply> {
        let body = Relayed::read(body, MOST_READ).await.map_err(unreadable)?;
        if !self.has_keys(&head, body.start()) {
            self.tell(
                "a request came with keys that are neither the stand-ins nor this account's; if \
                 the server reads its keys from a file, correct them or take them out of it",
            );
            return Ok(replies::imitated(self.api, ImitatedReply::BadKeys));
        }
        match endpoint {
            AuthEndpoint::Token => {
                let token = match active.unless_shed(self.daemon.hand_out()).await {
                    Err(error) if error.code == ErrorCode::BadCredentials => {
                        self.tell(&error.message);
                        return Ok(replies::imitated(self.api, ImitatedReply::BadKeys));
                    }
                    token => token?,
                };
                let reply = self.api.token_reply(&token, clock::now().wall / SECOND);
                Ok(replies::json(StatusCode::OK, &reply))
            }
            // Others share the token.
            AuthEndpoint::Revocation => Ok(replies::imitated(self.api, ImitatedReply::Revoked)),
            AuthEndpoint::Approval => self.approve(head, active).await,
        }
    }

    /// Whether both are anywhere in the request: brokers and their clients differ on the place.
    pub(super) fn has_keys(&self, head: &Parts, body: &[u8]) -> bool {
        let basic = headers::authorization(&head.headers, "Basic");
        let basic = basic.and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default();
        let mut texts = vec![body, &basic, head.uri.query().unwrap_or_default().as_bytes()];
        texts.extend(head.headers.values().map(HeaderValue::as_bytes));
        self.stand_ins.are_among(&texts) || self.are_real_keys_among(&texts)
    }

    /// A server may read the real keys from a file of its own. Unlike stand-ins, they come encoded.
    fn are_real_keys_among(&self, texts: &[&[u8]]) -> bool {
        // Digests are compared, so that the time taken tells a guesser nothing.
        let mut values = HashSet::new();
        for text in texts {
            let form = form_urlencoded::parse(text).map(|(_, value)| Sha256::digest(&*value));
            let json: Map<String, Value> = serde_json::from_slice(text).unwrap_or_default();
            values.extend(form.chain(json.values().filter_map(Value::as_str).map(Sha256::digest)));
            values.insert(Sha256::digest(text));
            // The two halves of `Authorization: Basic`, which clients may or may not form-encode.
            for half in text.splitn(2, |&byte| byte == b':') {
                let decoded = form_urlencoded::parse(half).map(|(name, _)| Sha256::digest(&*name));
                values.extend(decoded.chain([Sha256::digest(half)]));
            }
        }
        let (key, secret) = self.key_pair.pair();
        [key, secret].iter().all(|wanted| values.contains(&Sha256::digest(wanted)))
    }

    /// Of the caller's request only the path is kept, as this one has the secret in it.
    async fn approve(&self, mut head: Parts, active: &ActiveRequest) -> Result<Reply> {
        let body = self.api.approval_request(&self.key_pair).unwrap_or_default().to_string();
        head.method = Method::POST;
        head.uri = head.uri.path().parse().unwrap_or_default();
        head.headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        self.upstream.address(&mut head.headers);
        active.unless_shed(active.take_call_permit()).await?;
        let connection = self.upstream.connect().await?;
        let request = Request::from_parts(head, Bytes::from(body).into());
        Ok(match connection.send(request, |_, _| false).await {
            Ok(reply) => self.pass_on(reply),
            Err(SendError::Unsent(_)) => return Err(closed_early()),
            Err(SendError::Broken(error)) => self.broken(&error),
        })
    }
}
