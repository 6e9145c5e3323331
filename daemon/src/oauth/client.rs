//! Who we are to an authorization server: where the client id comes from, and how it is proved.

use bearerd_proto::{Error, Result, printable};
use reqwest::{Method, RequestBuilder};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::discovery::lists;
use super::{Metadata, Record, Server, base64_url, device, random_text, tokens};
use crate::clock::{self, SECOND};
use crate::http;
use crate::secret::Secret;

const ASSERTION_SECONDS: i64 = 300;

/// The grant that a client is wanted for.
#[derive(Clone, Copy)]
pub enum Flavour<'a> {
    /// With this redirect URI.
    Browser(&'a str),
    Device,
}

pub struct Client {
    /// What goes into the document. A fixed client's secret is not in it.
    pub record: Record,
    /// The registration is from an earlier login, and the server may have deleted it since.
    pub reused: bool,
}

impl Client {
    /// The client that the settings name, if they do. Its secret goes to one issuer, and never to a second.
    pub fn fixed(
        server: &Server,
        metadata: &Metadata,
        stored: Option<&Record>,
    ) -> Result<Option<Self>> {
        let Some(id) = &server.settings.client_id else { return Ok(None) };
        let bound = stored
            .filter(|stored| stored.text("client_id") == Some(id))
            .and_then(|stored| stored.text("issuer"));
        if bound.is_some_and(|issuer| issuer != metadata.issuer) {
            return Err(Error::setup(format!(
                "the server has moved to another issuer, {}; if your `client_id` is registered there, log out and in again",
                printable(&metadata.issuer)
            )));
        }
        Ok(Some(Self::named(id, metadata)))
    }

    /// A fixed client, else a metadata document, else the stored registration, else a new one.
    pub async fn choose(
        server: &Server,
        metadata: &Metadata,
        stored: Option<&Record>,
        flavour: Flavour<'_>,
        scopes: &[String],
    ) -> Result<Self> {
        if let Some(fixed) = Self::fixed(server, metadata, stored)? {
            return Ok(fixed);
        }
        if let Some(url) = &server.settings.client_metadata_url
            && metadata.client_id_metadata_document_supported == Some(true)
        {
            return Ok(Self::named(url, metadata));
        }
        let scope = metadata.scope_parameter(scopes);
        match stored.filter(|stored| still_fits(stored, metadata, flavour, &scope)) {
            Some(stored) => Ok(Self { record: stored.clone(), reused: true }),
            None => Ok(Self {
                record: register(server, metadata, flavour, &scope).await?,
                reused: false,
            }),
        }
    }

    pub fn named(id: &str, metadata: &Metadata) -> Self {
        let mut record = Record::default();
        record.set("client_id", id);
        record.set("issuer", &metadata.issuer);
        Self { record, reused: false }
    }

    pub fn id(&self) -> &str {
        self.record.text("client_id").unwrap_or_default()
    }

    /// Puts `fields` and our proof on `request`.
    pub fn authenticate(
        &self,
        server: &Server,
        metadata: &Metadata,
        request: RequestBuilder,
        fields: &[(&str, &str)],
    ) -> Result<RequestBuilder> {
        let with = |request: RequestBuilder, proof: &[(&str, &str)]| {
            request.form(&[fields, proof].concat())
        };
        let id = ("client_id", self.id());
        if let Some(key) = server.settings.private_key()? {
            let kind =
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
            return Ok(with(
                request,
                &[id, kind, ("client_assertion", &self.assertion(&key, &metadata.issuer)?)],
            ));
        }
        let secret = server
            .settings
            .client_secret()?
            .or_else(|| self.record.text("client_secret").map(Secret::new));
        let registered = self.record.text("token_endpoint_auth_method");
        Ok(match (secret, registered.unwrap_or_else(|| secret_method(metadata))) {
            (None, _) | (_, "none") => with(request, &[id]),
            (Some(secret), "client_secret_post") => {
                with(request, &[id, ("client_secret", secret.expose())])
            }
            (Some(secret), _) => {
                with(http::with_client_secret(request, self.id(), secret.expose()), &[])
            }
        })
    }

    /// RFC 7523, signed with ES256.
    fn assertion(&self, pem: &Secret, issuer: &str) -> Result<String> {
        let unfit = || {
            Error::setup("the private key must be a P-256 key in PKCS #8 PEM (`BEGIN PRIVATE KEY`)")
        };
        let random = SystemRandom::new();
        // A `.env` file or a host's JSON gives the line breaks as `\n`.
        let pem = Secret::new(&pem.expose().replace("\\n", "\n"));
        let der =
            PrivatePkcs8KeyDer::from_pem_slice(pem.expose().as_bytes()).map_err(|_| unfit())?;
        let key = EcdsaKeyPair::from_pkcs8(
            &ECDSA_P256_SHA256_FIXED_SIGNING,
            der.secret_pkcs8_der(),
            &random,
        );
        let now = clock::now().wall / SECOND;
        let claims = json!({
            "iss": self.id(), "sub": self.id(), "aud": issuer,
            "iat": now, "exp": now + ASSERTION_SECONDS, "jti": random_text(),
        });
        let signed = format!(
            "{}.{}",
            base64_url(r#"{"alg":"ES256","typ":"JWT"}"#),
            base64_url(claims.to_string())
        );
        let signature =
            key.ok().and_then(|key| key.sign(&random, signed.as_bytes()).ok()).ok_or_else(unfit)?;
        Ok(format!("{signed}.{}", base64_url(signature)))
    }
}

fn secret_method(metadata: &Metadata) -> &'static str {
    let offers = |method| lists(metadata.token_endpoint_auth_methods_supported.as_ref(), method);
    if offers("client_secret_post") && !offers("client_secret_basic") {
        "client_secret_post"
    } else {
        "client_secret_basic"
    }
}

fn still_fits(stored: &Record, metadata: &Metadata, flavour: Flavour<'_>, scope: &str) -> bool {
    let has = |field, value: &str| {
        stored
            .0
            .get(field)
            .and_then(Value::as_array)
            .is_some_and(|list| list.contains(&value.into()))
    };
    let secret_ends =
        stored.0.get("client_secret_expires_at").and_then(Value::as_i64).filter(|&time| time != 0);
    stored.text("issuer") == Some(&metadata.issuer)
        && !stored.stamp().doubted
        && secret_ends.is_none_or(|time| time > clock::now().wall / SECOND)
        && stored.text("scope").is_none_or(|allowed| {
            scope.split_whitespace().all(|scope| allowed.split(' ').any(|one| one == scope))
        })
        && match flavour {
            Flavour::Browser(redirect) => has("redirect_uris", redirect),
            Flavour::Device => has("grant_types", device::GRANT_TYPE),
        }
}

/// RFC 7591.
async fn register(
    server: &Server,
    metadata: &Metadata,
    flavour: Flavour<'_>,
    scope: &str,
) -> Result<Record> {
    let by_hand = "register a client by hand, and set its `client_id` in config.toml";
    let endpoint = metadata.registration_endpoint.as_ref();
    let endpoint = endpoint.ok_or_else(|| {
        Error::setup(format!("the server does not let clients register; {by_hand}"))
    })?;
    let offered = metadata.token_endpoint_auth_methods_supported.as_ref();
    let method =
        if offered.is_none() || lists(offered, "none") { "none" } else { secret_method(metadata) };
    let (grant, redirects, responses) = match flavour {
        Flavour::Browser(redirect) => ("authorization_code", vec![redirect], vec!["code"]),
        Flavour::Device => (device::GRANT_TYPE, Vec::new(), Vec::new()),
    };
    let mut wanted = json!({
        "client_name": "bearerd", "application_type": "native", "token_endpoint_auth_method": method,
        "grant_types": [grant, "refresh_token"], "redirect_uris": redirects, "response_types": responses,
    });
    // Some servers grant only scopes that were registered. Others refuse to register one that they do not list.
    let listed = metadata.scopes_supported.as_ref();
    if !scope.is_empty() && (listed.is_none() || scope.split(' ').all(|scope| lists(listed, scope)))
    {
        wanted["scope"] = scope.into();
    }
    let request =
        server.request(Method::POST, &server.vet(endpoint, "registration endpoint")?).await?;
    let reply = http::send(request.json(&wanted)).await?;
    if reply.is_passing_failure() {
        return Err(reply.unusable());
    }
    if !reply.status.is_success() || reply.text("client_id").is_none_or(str::is_empty) {
        return Err(Error::setup(format!(
            "the server refused to register us ({}); {by_hand}",
            tokens::complaint(&reply)
        )));
    }
    let mut record = Record(reply.json.as_object().cloned().unwrap_or_default());
    record.set("issuer", &metadata.issuer);
    Ok(record)
}
