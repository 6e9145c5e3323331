//! One authorization request with PKCE, and the check of its response. It lives in memory only.

use std::collections::HashMap;

use bearerd_proto::{Error, ErrorCode, Result, printable};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::discovery::{Metadata, lists};
use super::random::{base64_url, random_text};
use super::tokens::{TokenRequester, TokenResponse};

const OFFLINE_ACCESS: &str = "offline_access";
const MAX_QUOTED_CHARS: usize = 300;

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
        let requester = self.authorization_endpoint.as_deref();
        requester
            .filter(|_| lists(self.code_challenge_methods_supported.as_ref(), "S256"))
            .ok_or_else(|| {
                Error::setup(
                    "the authorization server does not offer a login with PKCE (S256), which MCP \
                     requires",
                )
                .remedy("tell its operator")
            })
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
        // Without it, OpenID servers silently give no refresh token.
        let consent =
            scope.split(' ').any(|scope| scope == OFFLINE_ACCESS) && !extra.contains_key("prompt");
        let own = requester.with_resource(&[
            ("response_type", "code"),
            ("client_id", client.id()),
            ("redirect_uri", redirect_uri),
            ("state", &state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("scope", &scope),
            ("prompt", if consent { "consent" } else { "" }),
        ]);
        url.query_pairs_mut().extend_pairs(own).extend_pairs(extra);
        Ok(Self { url, redirect_uri: redirect_uri.into(), state, verifier })
    }

    /// The code in a redirect's query, or `None` if that is no answer to this request.
    pub fn code(&self, query: &str, metadata: &Metadata) -> Option<Result<String>> {
        let fields: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        let field = |name: &str| fields.get(name).map(|value| &**value);
        field("state").filter(|&state| Sha256::digest(state) == Sha256::digest(&self.state))?;
        // The request's own address has the state too, and gets pasted by mistake.
        field("code").or(field("error"))?;
        let must_name_itself =
            metadata.authorization_response_iss_parameter_supported == Some(true);
        Some(match (field("iss"), field("error"), field("code")) {
            // RFC 9207: nothing else in such a response is to be believed, its error included.
            (issuer, _, _)
                if issuer.map_or(must_name_itself, |issuer| issuer != metadata.issuer) =>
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
                Err(Error::new(ErrorCode::LoginRequired, cause).remedy("log in again"))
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
        requester.request(&fields).await
    }
}
