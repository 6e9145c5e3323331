//! One MCP server with its settings, and the guarded way to every URL that it names.

use std::rc::Rc;

use bearerd_proto::{Action, Delivery, Error, HttpReply, OAuthRequest, Result};
use reqwest::StatusCode;
use reqwest::header::LOCATION;
use serde_json::Value;
use url::Url;

use super::challenge::Challenge;
use crate::config::{ServerAddress, ServerSettings};
use crate::http::{self, JsonReply};
use crate::lender::{Lender, unknown_action};

pub struct Server {
    pub address: ServerAddress,
    pub settings: Rc<ServerSettings>,
    /// Makes each request, with its own secrets and by its own route.
    pub lender: Rc<dyn Lender>,
}

/// Reads a URL that the server at `address` has named. `what` names it in the error.
pub fn vet(
    address: &ServerAddress,
    settings: &ServerSettings,
    text: &str,
    what: &str,
) -> Result<Url> {
    let unfit = |reason: &str| {
        Error::setup(format!("the server's {what} is {reason}")).remedy("tell its operator")
    };
    let url = address.safe_url(text, settings.allow_http);
    let url = url.map_err(|_| unfit("not an https URL, so it was not used"))?;
    if settings.route(&address.url, &url).forbids(&url) {
        return Err(unfit("a local address, to which a remote server may not send us"));
    }
    Ok(url)
}

impl Server {
    pub fn vet(&self, text: &str, what: &str) -> Result<Url> {
        vet(&self.address, &self.settings, text, what)
    }

    /// For a request that the server turned away unread, perhaps for the value of a header. Such an
    /// error has the keyring try other values, and a command lend its own.
    pub(super) fn suspect_headers(&self, error: Error) -> Error {
        let names: Vec<_> = self.settings.header_variables.values().map(String::as_str).collect();
        let Some(first) = names.first() else { return error };
        let otherwise =
            error.remedy.as_ref().map(|it| format!(", or else {it}")).unwrap_or_default();
        Error::new(error.code, error.cause())
            .remedy(format!("check the value of {}{otherwise}", names.join(" and ")))
            .variable(*first)
            .delivery(Delivery::NotSent)
    }

    pub async fn send(&self, url: &Url, request: OAuthRequest) -> Result<JsonReply> {
        let action =
            Action::Send { login: self.address.to_string(), url: url.to_string(), request };
        let reply = self.lender.perform(action).await?.reply;
        let HttpReply { status, headers, body } = reply.ok_or_else(unknown_action)?;
        let header = |(name, value): (String, String)| name.parse().ok().zip(value.parse().ok());
        Ok(JsonReply {
            status: StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY),
            headers: headers.into_iter().filter_map(header).collect(),
            json: serde_json::from_str(&body).unwrap_or_default(),
        })
    }

    /// What is at `url`, or `None` if no document is.
    async fn document(&self, mut url: Url) -> Result<Option<Value>> {
        for _ in 0..=http::MAX_REDIRECTS {
            let reply =
                self.send(&self.vet(url.as_str(), "metadata URL")?, OAuthRequest::Metadata).await?;
            match redirected_to(&reply, &url) {
                Some(next) => url = next,
                None if reply.is_passing_failure() => return Err(reply.unusable()),
                None => return Ok(reply.status.is_success().then_some(reply.json)),
            }
        }
        Ok(None)
    }

    /// Tries `candidates` until `read` takes a document. It gives `None` for what is no document
    /// of its kind, and an error for one that may not be used.
    pub(super) async fn search<T>(
        &self,
        candidates: impl IntoIterator<Item = Url>,
        read: impl Fn(&Value, &Url) -> Option<Result<T>>,
    ) -> Search<T> {
        let (mut tried, mut unreachable) = (Vec::new(), Vec::new());
        let (mut unfit, mut failure) = (None, None);
        for url in candidates {
            if tried.contains(&url) || unreachable.contains(&url.origin()) {
                continue;
            }
            match self.document(url.clone()).await.map(|found| read(&found?, &url)) {
                Ok(Some(Ok(found))) => return Search::Found(found),
                Ok(Some(Err(error))) => unfit = unfit.or(Some(error)),
                Ok(None) => {}
                Err(error) => {
                    let is_unsent = error.delivery == Some(Delivery::NotSent);
                    unreachable.extend(is_unsent.then(|| url.origin()));
                    failure = failure.or(Some(error));
                }
            }
            tried.push(url);
        }
        unfit.map(Search::Unfit).or(failure.map(Search::Failed)).unwrap_or(Search::Absent)
    }

    /// Sends a `ping`, which has no effect, and gives the head of the reply.
    pub(super) async fn ping(&self, token: Option<&str>) -> Result<JsonReply> {
        self.send(&self.address.url, OAuthRequest::Probe { token: token.map(Into::into) }).await
    }

    /// Sends a `ping`, and gives the challenge if the server answers 401.
    pub async fn probe(&self, token: Option<&str>) -> Result<Option<Challenge>> {
        Ok(challenge_in(&self.ping(token).await?))
    }
}

/// What came of looking for a document at several URLs.
pub enum Search<T> {
    Found(T),
    /// There is one, which may not be used.
    Unfit(Error),
    /// A URL that may have it could not be read.
    Failed(Error),
    Absent,
}

impl<T> Search<T> {
    pub fn outcome(self) -> Result<Option<T>> {
        match self {
            Self::Found(found) => Ok(Some(found)),
            Self::Unfit(error) | Self::Failed(error) => Err(error),
            Self::Absent => Ok(None),
        }
    }
}

pub fn challenge_in(reply: &JsonReply) -> Option<Challenge> {
    let is_refused = reply.status == StatusCode::UNAUTHORIZED;
    is_refused.then(|| Challenge::parse(&http::challenge(&reply.headers)))
}

/// Where the reply to a request for `url` sends us.
pub fn redirected_to(reply: &JsonReply, url: &Url) -> Option<Url> {
    let location = reply.headers.get(LOCATION).filter(|_| reply.status.is_redirection())?;
    url.join(location.to_str().ok()?).ok()
}

pub fn plain_path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

pub fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url.set_query(None);
    url
}
