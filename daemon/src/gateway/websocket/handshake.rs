//! Our handshake with the broker, which is the program's but for the token and the extensions.

use std::rc::Rc;

use bearerd_proto::{Error, ErrorCode, LONGEST_REFUSAL, Result};
use hyper::client::conn::http1;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde::de::IgnoredAny;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use url::{Position, Url, form_urlencoded};

use super::frames::{self, Peer, Reader, Writer};
use super::tokens::{self, Owners, Report};
use crate::errors::unavailable;
use crate::gateway::account::Account;
use crate::gateway::body::{Relayed, Reply};
use crate::gateway::{headers, replies, sanitize};
use crate::http::{self, Connector};
use crate::issuer::Rejection;

/// The SDK pydbsec has its token in the query too.
const TOKEN_PARAMETER: &str = "token";

/// An open websocket to the broker.
pub struct Connection {
    pub origin: Url,
    pub reader: Reader,
    pub writer: Writer,
}

pub enum Outcome {
    /// With those headers of the broker's reply that concern the program.
    Accepted(Connection, HeaderMap),
    Refused(Reply),
}

pub struct Handshake {
    pub head: Parts,
    /// The owner of the token in it, if it has one.
    pub account: Option<Rc<Account>>,
}

impl Handshake {
    pub async fn of_program(mut head: Parts, owners: Owners<'_>) -> Result<Self> {
        let has_stand_in = |text: &[u8]| owners.accounts.has_stand_in_in(text);
        if has_stand_in(head.uri.query().unwrap_or_default().as_bytes()) {
            let cause = "a websocket has a stand-in key in its URL, and was not opened";
            return Err(Error::new(ErrorCode::BadRequest, cause).remedy("send only the token"));
        }
        headers::reduce_to_path(&mut head, "");
        headers::drop_hop_by_hop(&mut head.headers);
        headers::drop_where(&mut head.headers, has_stand_in);
        // A token can be replaced, and a refusal recognized, only in plain text.
        for name in [header::SEC_WEBSOCKET_EXTENSIONS, header::ACCEPT_ENCODING] {
            head.headers.remove(name);
        }
        head.headers.remove(header::CONTENT_LENGTH);
        sanitize::ask_for_whole_reply(&mut head.headers);
        let in_query = head.uri.query().unwrap_or_default().split('&').find_map(token_in);
        let account = match headers::authorization(&head.headers, "Bearer").or(in_query.as_deref())
        {
            Some(token) => Some(owners.of(token).await?),
            None => None,
        };
        Ok(Self { head, account })
    }

    /// Makes it with `origin`, and once more if that refuses its token.
    pub async fn make(&self, origin: &Url) -> Result<Outcome> {
        let Some(account) = &self.account else { return self.send(origin, "").await };
        let attempt = async |token: String| {
            account.note_sending(&token);
            let outcome = self.send(origin, &token).await?;
            let is_dead =
                matches!(&outcome, Outcome::Refused(reply) if refuses_token(account, reply));
            Ok::<_, Error>((outcome, is_dead.then(|| Report::of(account, &token))))
        };
        let (outcome, report) = attempt(tokens::current(account).await?).await?;
        let Some(report) = report else { return Ok(outcome) };
        Ok(attempt(report.new_token().await?).await?.0)
    }

    async fn send(&self, origin: &Url, token: &str) -> Result<Outcome> {
        let (key, connector) = (generate_key(), Connector::new(origin)?);
        let request = self.request(origin, &key, token).ok_or_else(|| {
            Error::setup("the daemon's token cannot go into a handshake")
                .remedy("run `bearerd restart`")
        })?;
        let stream = connector.connect().await.map_err(|error| explained(error, origin))?;
        let failed = |error| connector.failed(&error);
        let exchange = async {
            let mut client = http1::Builder::new();
            client.title_case_headers(true);
            let (mut sender, connection) = client.handshake(stream).await.map_err(failed)?;
            let connection = tokio::task::spawn_local(connection.without_shutdown());
            let (mut head, body) = sender.send_request(request).await.map_err(failed)?.into_parts();
            let censor = self.account.as_ref().and_then(|account| account.censor());
            if head.status != StatusCode::SWITCHING_PROTOCOLS {
                // The program would follow it, with its token, past the gateway.
                head.headers.remove(header::LOCATION);
                let body = Relayed::read_while(body, LONGEST_REFUSAL, |_| true).await;
                let reply = sanitize::reply(Reply::from_parts(head, body.map_err(failed)?), censor);
                let withheld = |cause| replies::own(StatusCode::BAD_GATEWAY, cause);
                return Ok(Outcome::Refused(reply.unwrap_or_else(withheld)));
            }
            headers::drop_hop_by_hop(&mut head.headers);
            if let Some(censor) = censor {
                censor.drop_headers(&mut head.headers);
            }
            let accept = head.headers.remove(header::SEC_WEBSOCKET_ACCEPT);
            if accept.is_none_or(|accept| accept != derive_accept_key(key.as_bytes()))
                || head.headers.contains_key(header::SEC_WEBSOCKET_EXTENSIONS)
            {
                return Err(no_websocket(origin, "its handshake is malformed"));
            }
            let parts = connection.await.map_err(|_| crate::errors::stopping())?.map_err(failed)?;
            let (reader, writer) =
                frames::split(Peer::Broker, TokioIo::new(parts.io), parts.read_buf);
            Ok(Outcome::Accepted(
                Connection { origin: origin.clone(), reader, writer },
                head.headers,
            ))
        };
        let outcome = timeout(http::TIMEOUT, exchange).await;
        outcome.map_err(|_| no_websocket(origin, "no answer came in time"))?
    }

    pub fn request(&self, origin: &Url, key: &str, token: &str) -> Option<Request<Relayed>> {
        let mut head = self.head.clone();
        if let Some(query) = head.uri.query() {
            let encoded: String = form_urlencoded::byte_serialize(token.as_bytes()).collect();
            let ours = format!("{TOKEN_PARAMETER}={encoded}");
            let replaced = |pair| if token_in(pair).is_some() { &ours } else { pair };
            let pairs: Vec<&str> = query.split('&').map(replaced).collect();
            head.uri = format!("{}?{}", head.uri.path(), pairs.join("&")).parse().ok()?;
        }
        let fields = &mut head.headers;
        if headers::authorization(fields, "Bearer").is_some() {
            let mut bearer = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
            bearer.set_sensitive(true);
            fields.insert(header::AUTHORIZATION, bearer);
        }
        for (name, value) in [
            (header::HOST, &origin[Position::BeforeHost..Position::AfterPort]),
            (header::CONNECTION, "Upgrade"),
            (header::UPGRADE, "websocket"),
            (header::SEC_WEBSOCKET_KEY, key),
        ] {
            fields.insert(name, value.parse().ok()?);
        }
        fields.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(http::USER_AGENT));
        Some(Request::from_parts(head, Relayed::default()))
    }
}

/// The value of one parameter of a query, if that is the token.
fn token_in(pair: &str) -> Option<String> {
    let (name, value) = form_urlencoded::parse(pair.as_bytes()).next()?;
    (name == TOKEN_PARAMETER).then(|| value.into())
}

/// A websocket's server need not explain its 401 in JSON, as the API's does.
fn refuses_token(account: &Account, reply: &Reply) -> bool {
    let (status, body) = (reply.status(), reply.body().start());
    account.api.rejection(status.as_u16(), body) == Some(Rejection::DeadToken)
        || (status == StatusCode::UNAUTHORIZED
            && serde_json::from_slice::<IgnoredAny>(body).is_err())
}

pub fn no_websocket(origin: &Url, cause: &str) -> Error {
    unavailable(format!("{} opened no websocket: {cause}", origin.authority()))
        .remedy("try again later")
}

/// NH's server omits its intermediate certificate. macOS and Windows fetch that, and Linux does not.
fn explained(error: Error, origin: &Url) -> Error {
    if !error.message.contains("UnknownIssuer") {
        return error;
    }
    let host = origin.authority();
    let error = Error::setup(format!(
        "the certificate of {host} has an unknown issuer, as when a server omits its intermediate \
         certificate"
    ));
    // The others have a verifier of their own, which reads no variable.
    if ["macos", "windows"].contains(&std::env::consts::OS) {
        return error.remedy("add that certificate to the system's certificate store");
    }
    error
        .remedy("add that certificate to a copy of the system's roots, and set SSL_CERT_FILE to the copy")
        .variable("SSL_CERT_FILE")
}
