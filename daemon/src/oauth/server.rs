//! One MCP server with its settings, and the guarded way to every URL that it names.

use bearerd_proto::{Error, Result};
use reqwest::header::{ACCEPT, HeaderMap, LOCATION};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::Challenge;
use crate::config::{ServerAddress, ServerSettings};
use crate::http::{self, Route};

pub struct Server {
    pub address: ServerAddress,
    pub settings: ServerSettings,
}

impl Server {
    pub fn new(address: ServerAddress, settings: ServerSettings) -> Self {
        Self { address, settings }
    }

    fn route(&self, url: &Url) -> Route {
        self.settings.route(&self.address.url, url)
    }

    /// Reads a URL from metadata. `what` names it in the error.
    pub fn vet(&self, text: &str, what: &str) -> Result<Url> {
        let unfit = |reason: &str| Error::setup(format!("the server's {what} is {reason}"));
        let url = http::safe_url(text)
            .map_err(|_| unfit("not an https URL, so it was not used; tell its operator"))?;
        if self.route(&url).forbids(&url) {
            return Err(unfit(
                "a local address, to which a remote server may not send us; tell its operator",
            ));
        }
        Ok(url)
    }

    pub async fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let own = url.origin() == self.address.url.origin();
        let headers = if own { self.settings.headers()? } else { HeaderMap::new() };
        Ok(self.route(url).client(url).await?.request(method, url.clone()).headers(headers))
    }

    /// A metadata document, or `None` if there is none at `url`. A failing server is not taken for
    /// one without metadata: that would send the user down the wrong path.
    pub async fn metadata<T: DeserializeOwned>(&self, mut url: Url) -> Result<Option<T>> {
        for _ in 0..=http::MAX_REDIRECTS {
            let reply = http::send(
                self.request(Method::GET, &url).await?.header(ACCEPT, "application/json"),
            )
            .await?;
            let location =
                reply.headers.get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            match location.filter(|_| reply.status.is_redirection()) {
                Some(next) => url = self.vet(next.as_str(), "redirect")?,
                None if reply.is_passing_failure() => return Err(reply.unusable()),
                None => {
                    return Ok(serde_json::from_value(reply.json)
                        .ok()
                        .filter(|_| reply.status.is_success()));
                }
            }
        }
        Ok(None)
    }

    /// Sends a `ping`, which has no effect, and gives the challenge if the server answers 401.
    pub async fn probe(&self, token: Option<&str>) -> Result<Option<Challenge>> {
        let mut url = self.address.url.clone();
        let ping = json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" });
        for _ in 0..=http::MAX_REDIRECTS {
            let mut request = self.request(Method::POST, &url).await?.timeout(http::TIMEOUT);
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            let request = request.header(ACCEPT, "application/json, text/event-stream").json(&ping);
            let response = request.send().await.map_err(|error| http::failed(&url, &error))?;
            let Some(next) = http::redirection(&response) else {
                let refused = response.status() == StatusCode::UNAUTHORIZED;
                return Ok(refused.then(|| Challenge::parse(&http::challenge(response.headers()))));
            };
            url = next;
        }
        Ok(None)
    }

    /// `reason` says why there is no token.
    pub fn login_required(&self, reason: &str) -> Error {
        self.address.login_required(reason)
    }
}
