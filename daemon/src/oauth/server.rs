//! One MCP server with its settings, and the guarded way to every URL that it names.

use std::rc::Rc;

use bearerd_proto::{Action, Delivery, Error, HttpReply, OAuthRequest, Result};
use reqwest::StatusCode;
use reqwest::header::LOCATION;
use serde::de::DeserializeOwned;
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

    /// A metadata document, or `None` if there is none at `url`. A failing server is not taken for
    /// one without metadata: that would send the user down the wrong path.
    pub async fn metadata<T: DeserializeOwned>(&self, mut url: Url) -> Result<Option<T>> {
        for _ in 0..=http::MAX_REDIRECTS {
            let reply = self.send(&url, OAuthRequest::Metadata).await?;
            let location =
                reply.headers.get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            match location.filter(|_| reply.status.is_redirection()) {
                Some(next) => url = self.vet(next.as_str(), "redirect")?,
                None if reply.is_passing_failure() => return Err(reply.unusable()),
                None => return Ok(serde_json::from_value(reply.json).ok()),
            }
        }
        Ok(None)
    }

    /// Sends a `ping`, which has no effect, and gives the challenge if the server answers 401.
    pub async fn probe(&self, token: Option<&str>) -> Result<Option<Challenge>> {
        let token = token.map(Into::into);
        let reply = self.send(&self.address.url, OAuthRequest::Probe { token }).await?;
        let is_refused = reply.status == StatusCode::UNAUTHORIZED;
        Ok(is_refused.then(|| Challenge::parse(&http::challenge(&reply.headers))))
    }
}
