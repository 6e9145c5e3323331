//! Who we are to an authorization server: where the client id comes from, and how it is proved.

use bearerd_proto::{Error, Result, printable};
use reqwest::RequestBuilder;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::registration::{Flavour, register, secret_method, still_fits};
use super::{Metadata, Record, Server, base64_url, random_text};
use crate::clock::{self, SECOND};
use crate::http;
use crate::secret::Secret;

const ASSERTION_SECONDS: i64 = 300;

pub struct Client {
    /// What goes into the document. A fixed client's secret is not in it.
    pub record: Record,
    /// The registration is from an earlier login, and the server may have deleted it since.
    pub reused: bool,
}

impl Client {
    /// The client that the settings name, if they do. Its secret goes to one issuer,
    /// and never to a second.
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
                "the server has moved to another issuer, {}; if your `client_id` is registered \
                 there, log out and in again",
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
