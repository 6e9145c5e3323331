//! Which requests may use an account: those that show its keys, or a token of it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bearerd_proto::{Recognition, Result, Token};
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use super::daemon_link::DaemonLink;
use super::headers;
use crate::clock::{self, SECOND};

const LONGEST_TOKEN: usize = 16 << 10;

/// The tokens that the daemon has recognized as the account's, so that it is asked once for each.
pub struct AdmittedTokens {
    daemon: Rc<DaemonLink>,
    by_token: RefCell<HashMap<String, Recognition>>,
}

impl AdmittedTokens {
    pub fn new(daemon: Rc<DaemonLink>) -> Self {
        Self { daemon, by_token: RefCell::default() }
    }

    /// The current token, which is admitted for the rest of this run, or until a revocation.
    pub async fn hand_out(&self) -> Result<Token> {
        // A daemon that lost its cache between the two requests does not know the first token.
        for _ in 0..2 {
            let token = self.daemon.token(None).await?;
            if let Some(known) = self.ask_daemon(&token.access_token).await? {
                let lasting = Recognition { until: Some(i64::MAX), ..known };
                self.by_token.borrow_mut().insert(token.access_token.clone(), lasting);
                return Ok(token);
            }
        }
        self.daemon.token(None).await
    }

    /// What the daemon said of `token` earlier, if that still admits it.
    pub fn known(&self, token: &str) -> Option<Recognition> {
        let now = Some(clock::now().wall / SECOND);
        self.by_token.borrow().get(token).filter(|known| known.until > now).cloned()
    }

    /// `None` if `token` is not admitted.
    pub async fn ask_daemon(&self, token: &str) -> Result<Option<Recognition>> {
        if token.len() > LONGEST_TOKEN {
            return Ok(None);
        }
        let known = Some(self.daemon.recognize(token).await?).filter(|known| known.until.is_some());
        if let Some(known) = &known {
            self.by_token.borrow_mut().entry(token.into()).or_insert_with(|| known.clone());
        }
        Ok(known)
    }

    /// Stops admitting the tokens from before the revocation that ended `epoch`.
    pub fn end_epoch(&self, epoch: Option<&str>) {
        self.by_token.borrow_mut().retain(|_, known| known.epoch.as_deref() != epoch);
    }
}

/// Whether the key and the secret of one of `pairs` are both somewhere in the request. Brokers and
/// their client libraries differ on the place and on the names of the fields.
pub fn shows_keys(head: &Parts, body: &[u8], pairs: &[(&str, &str)]) -> bool {
    let basic = headers::authorization(&head.headers, "Basic");
    let basic = basic.and_then(|text| STANDARD.decode(text).ok()).unwrap_or_default();
    let mut texts = vec![body, &basic, head.uri.query().unwrap_or_default().as_bytes()];
    texts.extend(head.headers.values().map(HeaderValue::as_bytes));
    let values: Vec<_> = texts.into_iter().flat_map(possible_values).collect();
    let shows = |wanted: &str| {
        // Digests are compared, so that the time taken tells a guesser nothing.
        let digest = Sha256::digest(wanted);
        values.iter().any(|value| value.len() == wanted.len() && Sha256::digest(value) == digest)
    };
    pairs.iter().any(|(key, secret)| shows(key) && shows(secret))
}

/// What `text` may hold a key as: itself, a word, or a value of a form or of a JSON object.
fn possible_values(text: &[u8]) -> Vec<Vec<u8>> {
    let mut values = vec![text.to_vec()];
    values.extend(text.split(|byte| !byte.is_ascii_alphanumeric()).map(Vec::from));
    values.extend(form_urlencoded::parse(text).map(|(_, value)| value.as_bytes().into()));
    let json: Map<String, Value> = serde_json::from_slice(text).unwrap_or_default();
    values.extend(json.values().filter_map(Value::as_str).map(Vec::from));
    // The two halves of `Authorization: Basic`, which libraries may or may not form-encode.
    for half in text.splitn(2, |&byte| byte == b':') {
        values.extend(form_urlencoded::parse(half).map(|(name, _)| name.as_bytes().into()));
        values.push(half.into());
    }
    values
}
