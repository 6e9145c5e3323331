//! One fake issuer for every contender: LS's token endpoint, which is an OpenID provider's too.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hyper::StatusCode;
use hyper::header::{DATE, HeaderValue};
use serde_json::json;
use tokio_rustls::TlsAcceptor;

use crate::http::{self, JSON, Request, Response};
use crate::sample;

/// The account that every contender has.
pub const USUAL: &str = "usual";
/// An account whose token is ten times as long.
pub const LONG: &str = "long";

pub const TOKEN_BYTES: usize = 400;
/// Noon in Korea, far from the hour at which LS's tokens end.
const NOON: &str = "Mon, 05 Jan 2026 03:00:00 GMT";

pub struct Issuer {
    pub origin: String,
    calls: Arc<AtomicUsize>,
}

pub fn key(account: &str) -> String {
    format!("benchmark-key-{account}")
}

/// No two accounts have the same.
pub fn token(account: &str) -> String {
    let length = TOKEN_BYTES * if account == LONG { 10 } else { 1 };
    sample::token(&mut sample::random(account), length)
}

impl Issuer {
    pub fn start() -> Self {
        Self::over(None)
    }

    pub fn over(tls: Option<TlsAcceptor>) -> Self {
        Self::with_api(tls, |_| None)
    }

    /// One whose origin also has the paths that `api` answers.
    pub fn with_api(
        tls: Option<TlsAcceptor>,
        api: impl Fn(&Request) -> Option<Response> + Clone + Send + Sync + 'static,
    ) -> Self {
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        Self {
            origin: http::serve(tls, move |request| {
                api(request).unwrap_or_else(|| route(request, &counter))
            }),
            calls,
        }
    }

    /// Its `host:port`.
    pub fn address(&self) -> &str {
        self.origin.split_once("://").expect("it has a scheme").1
    }

    /// How often a token has been asked for.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }
}

fn route(request: &Request, calls: &AtomicUsize) -> Response {
    let document = match request.uri().path().trim_start_matches('/') {
        "oauth2/token" => {
            calls.fetch_add(1, Ordering::Relaxed);
            let form = String::from_utf8_lossy(request.body());
            let field = format!("appkey={}", key(""));
            let account = form.split('&').find_map(|pair| pair.strip_prefix(&field));
            let account = account.unwrap_or(USUAL);
            json!({"access_token": token(account), "token_type": "Bearer", "expires_in": 36_000})
        }
        ".well-known/openid-configuration" => {
            let origin = http::origin(request);
            json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/oauth2/token"),
                "scopes_supported": ["openid", "offline_access"],
                "grant_types_supported": ["refresh_token"],
                "response_types_supported": ["code"],
            })
        }
        _ => return http::empty(StatusCode::NOT_FOUND),
    };
    let mut response = http::typed(JSON, document.to_string());
    response.headers_mut().insert(DATE, HeaderValue::from_static(NOON));
    response
}
