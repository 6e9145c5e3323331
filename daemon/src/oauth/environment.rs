//! Makes a login's requests with this process's variables, in the daemon and in a holder alike.
//!
//! This is the only place where a login's secrets are read. What it gives back may cross the socket.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bearerd_client::CredentialStore;
use bearerd_proto::{
    Action, Delivery, EnvironmentOffer, Error, HttpReply, OAuthClient, OAuthRequest, Outcome,
    Result,
};
use reqwest::header::{ACCEPT, CONTENT_TYPE, DATE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use url::Url;

use super::random::{base64_url, random_text};
use super::reply;
use super::server::vet;
use super::token_request::{self, Proof};
use crate::clock::{self, SECOND};
use crate::config::{self, ConfigFile, ServerAddress, ServerSettings, StoreChoice, StoreCommands};
use crate::errors::stopping;
use crate::http::{self, JsonReply};
use crate::keychain::Keychain;
use crate::lender::{Lender, Pending, unknown_action};
use crate::secret::{SealingKey, Secret};

const ASSERTION_SECONDS: i64 = 300;

pub struct LocalLender {
    config: Rc<ConfigFile>,
    /// By login. A document goes back to where it came from, whatever `store` has become since.
    loaded_with: RefCell<HashMap<String, StoreCommands>>,
}

impl LocalLender {
    pub fn new(config: Rc<ConfigFile>) -> Self {
        Self { config, loaded_with: RefCell::default() }
    }

    /// Tells a daemon of our route, and of those of the variables `names` that are set.
    pub fn offer<'a>(names: impl Iterator<Item = &'a str>) -> EnvironmentOffer {
        let digest = |name: &str| {
            let key = SealingKey::derive(&Secret::new(name), &config::secret(name).ok()?);
            Some((name.to_owned(), key.fingerprint().to_owned()))
        };
        EnvironmentOffer {
            route: http::route_digest(),
            variables: names.filter_map(digest).collect(),
        }
    }

    fn entry(&self, login: &str) -> Result<Entry> {
        let address = ServerAddress::parse(login, None)?;
        Ok(Entry { settings: self.config.server(&address)?, address })
    }

    fn commands(&self, login: &str) -> Result<StoreCommands> {
        match self.entry(login)?.settings.store {
            StoreChoice::Commands(commands) => Ok(commands),
            _ => Err(store_has_changed()),
        }
    }
}

fn store_has_changed() -> Error {
    Error::setup("the login's `store` has changed meanwhile").remedy("try again")
}

async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| stopping())?
}

impl Lender for LocalLender {
    fn perform(&self, action: Action) -> Pending<'_, Outcome> {
        Box::pin(async move {
            let mut outcome = Outcome::default();
            match action {
                Action::Send { login, url, request } => {
                    outcome.reply = Some(self.entry(&login)?.send(&url, request).await?);
                }
                Action::Load { login } => {
                    let keychain = Keychain(self.commands(&login)?);
                    self.loaded_with.borrow_mut().insert(login, keychain.0.clone());
                    outcome.text = in_background(move || keychain.load()).await?
                }
                Action::Save { login, text } => {
                    let loaded = self.loaded_with.borrow().get(&login).cloned();
                    let loaded = loaded.ok_or_else(store_has_changed)?;
                    // With the same `load` it is the same place, and `save` may have been mended.
                    let current = self.commands(&login).ok().filter(|it| it.load == loaded.load);
                    in_background(|| Keychain(current.unwrap_or(loaded)).save(text)).await?
                }
                _ => return Err(unknown_action()),
            }
            Ok(outcome)
        })
    }
}

/// One login, as our own `config.toml` has it.
struct Entry {
    address: ServerAddress,
    settings: ServerSettings,
}

impl Entry {
    async fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let is_own = url.origin() == self.address.url.origin();
        let not_sent = |error: Error| error.delivery(Delivery::NotSent);
        let headers =
            if is_own { self.settings.headers().map_err(not_sent)? } else { HeaderMap::new() };
        let client =
            self.settings.route(&self.address.url, url).client(url).await.map_err(not_sent)?;
        Ok(client.request(method, url.clone()).headers(headers))
    }

    async fn send(&self, url: &str, request: OAuthRequest) -> Result<HttpReply> {
        let url = vet(&self.address, &self.settings, url, "URL")?;
        let to =
            async |method| Ok(self.request(method, &url).await?.header(ACCEPT, "application/json"));
        let reply = match request {
            OAuthRequest::Metadata => {
                http::send_and_read(to(Method::GET).await?, reply::fields_or_refusal).await?
            }
            OAuthRequest::Register { client } => {
                http::send_and_read(to(Method::POST).await?.json(&client), reply::fields).await?
            }
            OAuthRequest::Form { fields, client } => {
                let request = self.authenticate(to(Method::POST).await?, &client, &fields)?;
                http::send_and_read(request, reply::fields).await?
            }
            OAuthRequest::Probe { token } => self.probe(&url, token.as_deref()).await?,
        };
        Ok(without_secret(reply, self.settings.client_secret()?.as_ref()))
    }

    /// The head of the reply to a `ping`. A server of the HTTP+SSE transport takes only `GET` at its
    /// URL, and so may a web page or a plain API.
    async fn probe(&self, url: &Url, token: Option<&str>) -> Result<JsonReply> {
        let mut response = self.head(Method::POST, url.clone(), token).await?;
        let mut status = response.status();
        if status == StatusCode::NOT_FOUND && is_json_rpc(&mut response).await {
            // It is the method or the session that was not found, and not the URL.
            status = StatusCode::BAD_REQUEST;
        } else if http::may_be_sse(status)
            && let Ok(second) = self.head(Method::GET, url.clone(), token).await
            // A server that has understood the ping may well show a page to a `GET`.
            && (second.status() == StatusCode::UNAUTHORIZED
                || (second.status().is_success()
                    && ([StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED].contains(&status))))
        {
            (status, response) = (second.status(), second);
        }
        Ok(JsonReply { status, headers: response.headers().clone(), json: Value::Null })
    }

    /// The body is not read: it may be an event stream that never ends.
    async fn head(&self, method: Method, mut url: Url, token: Option<&str>) -> Result<Response> {
        let mut redirects = 0..http::MAX_REDIRECTS;
        loop {
            let mut request = self.request(method.clone(), &url).await?.timeout(http::TIMEOUT);
            if let Some(token) = token {
                request = http::with_token(request, self.settings.token_header.as_deref(), token);
            }
            if method == Method::POST {
                request = request.json(&json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" }));
            }
            let request = request.header(ACCEPT, "application/json, text/event-stream");
            let response = request.send().await.map_err(|error| http::failed(&url, &error))?;
            match http::redirection(&response).zip(redirects.next()) {
                Some((next, _)) => url = next,
                None => return Ok(response),
            }
        }
    }

    fn authenticate(
        &self,
        request: RequestBuilder,
        client: &OAuthClient,
        fields: &[(String, String)],
    ) -> Result<RequestBuilder> {
        let jwt = self.settings.private_key()?.map(|key| assertion(&key, client)).transpose()?;
        let own_secret = self.settings.client_secret()?;
        let secret =
            own_secret.as_ref().map(Secret::expose).or(client.registered_secret.as_deref());
        let proof = match (&jwt, secret, client.method.as_str()) {
            (Some(jwt), ..) => Proof::Assertion(jwt),
            (_, None, _) | (_, _, "none") => Proof::None,
            (_, Some(secret), "client_secret_post") => Proof::SecretInBody(secret),
            (_, Some(secret), _) => Proof::SecretInHeader(secret),
        };
        let mut fields: Vec<_> = fields.iter().map(|(name, value)| (&**name, &**value)).collect();
        // The Python SDK's server finds a client by the body alone. Okta refuses an id in both
        // places, but lets no client register itself.
        if matches!(proof, Proof::SecretInHeader(_)) && own_secret.is_none() {
            fields.push(("client_id", &client.id));
        }
        Ok(token_request::form(request, &client.id, proof, &fields))
    }
}

async fn is_json_rpc(response: &mut Response) -> bool {
    let start = response.chunk().await.ok().flatten().unwrap_or_default();
    serde_json::from_slice::<Value>(&start).is_ok_and(|body| body["jsonrpc"].is_string())
}

/// A failure keeps only its `error`, since the rest tends to repeat the request. So does a success
/// that repeats the secret, which makes it a failure.
fn without_secret(reply: JsonReply, secret: Option<&Secret>) -> HttpReply {
    let is_clean = |text: &str| !secret.is_some_and(|secret| secret.is_in(text));
    let whole =
        Some(reply.json.to_string()).filter(|body| reply.status.is_success() && is_clean(body));
    let error = reply.text("error").map(|word| if is_clean(word) { word } else { "****" });
    let header = |name| Some((reply.headers.get(&name)?.to_str().ok()?.to_owned(), name));
    let plain = [CONTENT_TYPE, DATE, LOCATION, RETRY_AFTER].into_iter().filter_map(header);
    let headers = plain.map(|(value, name)| (name.to_string(), value));
    let challenge = ("www-authenticate".to_owned(), http::challenge(&reply.headers));
    HttpReply {
        status: reply.status.as_u16(),
        headers: headers.chain([challenge]).filter(|(_, value)| is_clean(value)).collect(),
        body: whole.unwrap_or_else(|| json!({ "error": error }).to_string()),
    }
}

/// RFC 7523, signed with ES256.
fn assertion(pem: &Secret, client: &OAuthClient) -> Result<String> {
    let unfit =
        || Error::setup("the private key must be a P-256 key in PKCS #8 PEM (`BEGIN PRIVATE KEY`)");
    let random = SystemRandom::new();
    // A `.env` file or a host's JSON gives the line breaks as `\n`.
    let pem = Secret::new(&pem.expose().replace("\\n", "\n"));
    let der = PrivatePkcs8KeyDer::from_pem_slice(pem.expose().as_bytes()).map_err(|_| unfit())?;
    let key =
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der.secret_pkcs8_der(), &random);
    let now = clock::now().wall / SECOND;
    let claims = json!({
        "iss": client.id, "sub": client.id, "aud": client.issuer,
        "iat": now, "exp": now + ASSERTION_SECONDS, "jti": random_text(),
    });
    let signed =
        [r#"{"alg":"ES256","typ":"JWT"}"#.into(), claims.to_string()].map(base64_url).join(".");
    let signature =
        key.ok().and_then(|key| key.sign(&random, signed.as_bytes()).ok()).ok_or_else(unfit)?;
    Ok(format!("{signed}.{}", base64_url(signature)))
}
