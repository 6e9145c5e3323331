//! One authorization request with PKCE, and the check of its response. It lives in memory only.

use std::collections::HashMap;
use std::time::Duration;

use bearerd_proto::{Error, ErrorCode, OAuthRequest, Result, printable};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::dialect::Dialect;
use super::metadata::{Metadata, lists};
use super::random::{base64_url, random_text};
use super::refusal::{about_settings, known_error, known_word};
use super::registration::redirect_advice;
use super::server::redirected_to;
use super::tokens::{TokenRequester, TokenResponse};

const OFFLINE_ACCESS: &str = "offline_access";
const MAX_QUOTED_CHARS: usize = 300;
const TRIAL_LIMIT: Duration = Duration::from_secs(3);

pub struct Authorization {
    /// Where the user is to go.
    pub url: Url,
    redirect_uri: String,
    state: String,
    verifier: String,
}

impl Metadata {
    /// `scopes` as one parameter, with what it takes to get a refresh token.
    pub(super) fn scope_parameter(&self, scopes: &[String]) -> String {
        let mut scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        if lists(self.scopes_supported.as_ref(), OFFLINE_ACCESS)
            && !scopes.contains(&OFFLINE_ACCESS)
        {
            scopes.push(OFFLINE_ACCESS);
        }
        scopes.join(" ")
    }

    /// Fails before anything is registered if a browser login cannot be made safely.
    pub fn authorization_endpoint(&self) -> Result<&str> {
        let Some(endpoint) = self.authorization_endpoint.as_deref() else {
            return Err(Error::setup("the authorization server offers no login in a browser")
                .remedy("set `machine = true` in config.toml, with a `client_id` and its secret"));
        };
        if self.does_s256 {
            return Ok(endpoint);
        }
        let registration = self
            .registration_endpoint
            .as_ref()
            .map(|url| format!("`registration_endpoint = {url:?}`, "));
        let remedy = format!(
            "if you know that it does, set {}`authorization_endpoint = {endpoint:?}` and \
             `token_endpoint = {:?}` in config.toml",
            registration.unwrap_or_default(),
            self.token_endpoint
        );
        let cause = "the authorization server does not offer PKCE (S256), which MCP requires";
        Err(Error::setup(cause).remedy(printable(&remedy)))
    }
}

impl Authorization {
    pub fn begin(
        requester: &TokenRequester<'_>,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Self> {
        let TokenRequester { server, metadata, client, .. } = requester;
        let mut url = server.vet(metadata.authorization_endpoint()?, "authorization endpoint")?;
        let (state, verifier) = (random_text(), random_text());
        let (scope, challenge) =
            (metadata.scope_parameter(scopes), base64_url(Sha256::digest(&verifier)));
        let extra = &server.settings.authorize_parameters;
        let dialect = Dialect::of(metadata);
        // Without it, OpenID servers silently give no refresh token, and Google gives only the first.
        let consent = match dialect {
            Dialect::Entra => false,
            Dialect::Google => true,
            _ => scope.split(' ').any(|scope| scope == OFFLINE_ACCESS),
        };
        let unless_set = |name: &str, is_needed: bool, value| {
            if is_needed && !extra.contains_key(name) { value } else { "" }
        };
        let own = requester.with_resource(&[
            ("response_type", "code"),
            ("client_id", client.id()),
            ("redirect_uri", redirect_uri),
            ("state", &state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("scope", &scope),
            ("prompt", unless_set("prompt", consent, "consent")),
            ("access_type", unless_set("access_type", dialect == Dialect::Google, "offline")),
        ]);
        url.query_pairs_mut().extend_pairs(own).extend_pairs(extra);
        Ok(Self { url, redirect_uri: redirect_uri.into(), state, verifier })
    }

    /// What the server would tell only the browser, if it plainly refuses the request. The trial has
    /// a state and a verifier of its own, which are dropped, so a code that it gets is of no use.
    pub async fn foresee_refusal(
        requester: &TokenRequester<'_>,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Option<Error> {
        let url = Self::begin(requester, redirect_uri, scopes).ok()?.url;
        let trial = requester.server.send(&url, OAuthRequest::Metadata);
        let reply = tokio::time::timeout(TRIAL_LIMIT, trial).await.ok()?.ok()?;
        let word = match redirected_to(&reply, &url) {
            Some(next) => known_word(&next.query_pairs().find(|(name, _)| name == "error")?.1)?,
            None => known_error(&reply).filter(|_| matches!(reply.status.as_u16(), 400 | 401))?,
        };
        let advice = redirect_advice(redirect_uri);
        let error = match word {
            "invalid_request" if reply.status.is_redirection() => return None,
            "invalid_client" | "unauthorized_client" | "invalid_request" => {
                Error::setup(format!("the server refuses the client or its redirect URI ({word})"))
                    .remedy(format!("check `client_id` in config.toml; or {advice}"))
            }
            "invalid_redirect_uri" => Error::setup("the server refuses the client's redirect URI")
                .remedy(format!(
                    "{advice} in config.toml; or set `redirect_host`, `redirect_port` and \
                     `redirect_path` to one that it has"
                )),
            word => about_settings(word)?,
        };
        Some(error)
    }

    /// The code in a redirect's query, or `None` if that is no answer to this request.
    pub fn code(&self, query: &str, metadata: &Metadata) -> Option<Result<String>> {
        let fields: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        let field = |name: &str| fields.get(name).map(|value| &**value);
        field("state").filter(|&state| Sha256::digest(state) == Sha256::digest(&self.state))?;
        // The request's own address has the state too, and gets pasted by mistake.
        field("code").or(field("error"))?;
        let must_name_itself = metadata.authorization_response_iss_parameter_supported;
        Some(match (field("iss"), field("error"), field("code")) {
            // RFC 9207: nothing else in such a response is to be believed, its error included.
            (issuer, _, _)
                if issuer.map_or(must_name_itself, |issuer| !metadata.is_named_by(issuer)) =>
            {
                Err(Error::setup(
                    "the response does not come from the authorization server that was asked, so \
                     it was not used",
                )
                .remedy("tell the server's operator"))
            }
            (_, None, Some(code)) if !code.is_empty() => Ok(code.into()),
            (_, error, _) => {
                let words =
                    [error.or(Some("no code")), field("error_description")].into_iter().flatten();
                let said: String =
                    words.collect::<Vec<_>>().join(": ").chars().take(MAX_QUOTED_CHARS).collect();
                let cause = format!("the login was not granted ({})", printable(&said));
                // Some servers give a general word, and name the parameter beside it.
                let blames_resource = error == Some("invalid_request") && said.contains("resource");
                let word = if blames_resource {
                    Some("invalid_target")
                } else {
                    error.and_then(known_word)
                };
                Err(match word.and_then(about_settings).and_then(|error| error.remedy) {
                    Some(remedy) => Error::setup(cause).remedy(remedy),
                    None => Error::new(ErrorCode::LoginRequired, cause).remedy("log in again"),
                })
            }
        })
    }

    pub async fn exchange(
        &self,
        requester: &TokenRequester<'_>,
        code: &str,
    ) -> Result<TokenResponse> {
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", &self.verifier),
        ];
        requester.first_request(&fields).await
    }
}
