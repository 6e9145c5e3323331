//! Finds an app key and its secret in a request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use serde_json::{Map, Value};
use url::form_urlencoded;

use super::headers;
use crate::issuer::Api;
use crate::secret::{self, SealingKey, Secret};

/// What token endpoints call the two, in a query, a form or JSON.
const KEY_FIELDS: [&str; 2] = ["appkey", "client_id"];
const SECRET_FIELDS: [&str; 4] = ["appsecret", "appsecretkey", "secretkey", "client_secret"];

/// What a request holds that may be an account's keys.
pub struct BroughtKeys {
    values: Vec<Vec<u8>>,
    /// The key and the secret, if the request names them as such.
    named: Option<(Secret, Secret)>,
}

impl BroughtKeys {
    /// Those of a request to an endpoint that takes keys. Brokers and their client libraries
    /// differ on the place.
    pub fn anywhere_in(head: &Parts, body: &[u8]) -> Self {
        let basic = headers::authorization(&head.headers, "Basic");
        let basic = basic.and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default();
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let mut fields: Vec<_> = [body, query].into_iter().flat_map(fields_of).collect();
        // Libraries may or may not form-encode the two halves.
        let halves = || basic.splitn(2, |&byte| byte == b':');
        let decoded = halves().flat_map(form_urlencoded::parse).map(|(half, _)| half.into());
        fields.extend(["client_id", "client_secret"].map(String::from).into_iter().zip(decoded));
        let field = |names: &[&str]| {
            let is_wanted = |name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
            fields.iter().find(|(name, _)| is_wanted(name)).map(|(_, value)| Secret::new(value))
        };
        let named = field(&KEY_FIELDS).zip(field(&SECRET_FIELDS));

        let texts = [body, query].into_iter().chain(halves());
        let texts = texts.chain(head.headers.values().map(HeaderValue::as_bytes));
        let words = texts.flat_map(|it| it.split(|byte| !byte.is_ascii_alphanumeric()).chain([it]));
        let values = words.map(Vec::from).chain(fields.into_iter().map(|(_, value)| value.into()));
        Self { values: values.collect(), named }
    }

    /// Those of a call, at a broker whose calls carry them.
    pub fn in_headers(head: &Parts, api: &dyn Api) -> Option<Self> {
        let [key, secret] = api.key_headers()?.map(|name| head.headers.get(name)?.to_str().ok());
        let (key, secret) = key.zip(secret)?;
        let named = Some((Secret::new(key), Secret::new(secret)));
        Some(Self { values: vec![key.into(), secret.into()], named })
    }

    /// Whether both are among them.
    pub fn include(&self, (key, secret): (&str, &str)) -> bool {
        let has =
            |wanted: &str| self.values.iter().any(|it| secret::is_same(it, wanted.as_bytes()));
        has(key) && has(secret)
    }

    /// What the daemon knows these keys by, if it has them.
    pub fn one_way_key(&self) -> Option<SealingKey> {
        self.named.as_ref().map(|(key, secret)| SealingKey::derive(key, secret))
    }
}

/// The names and values of a form, or the texts of a JSON object.
fn fields_of(text: &[u8]) -> Vec<(String, String)> {
    let json: Map<String, Value> = serde_json::from_slice(text).unwrap_or_default();
    let texts = json.into_iter().filter_map(|(name, value)| Some((name, value.as_str()?.into())));
    texts.chain(form_urlencoded::parse(text).into_owned()).collect()
}
